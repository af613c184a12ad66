//! A payload as a JSON object: the declared fields, and all the others.

use std::borrow::Cow;

use super::field::write_token;
use super::{Field, Json, Mismatch};
use crate::event::EventError;
use crate::json::{Kind, Raw, write_string};
use crate::taxonomy::FieldInfo;

/// A payload's fields beyond the declared ones, in order.
///
/// Reading puts unknown fields here and writing puts them back. One with the name of a declared
/// field is never written, so it cannot overrule that field.
///
/// ```
/// use umbilical::taxonomy::{Extra, FileDeleted, Json};
///
/// let extra = Extra::default().with("reason", Json::string("expired"));
/// let json = serde_json::to_string(&FileDeleted { path: "a.md".into(), extra })?;
/// assert_eq!(json, r#"{"path":"a.md","reason":"expired"}"#);
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Extra<'a>(Vec<(Cow<'a, str>, Json<'a>)>);

impl<'a> Extra<'a> {
    /// Sets a field.
    #[must_use]
    pub fn with(mut self, name: impl Into<Cow<'a, str>>, value: Json<'a>) -> Self {
        let name = name.into();
        self.0.retain(|(other, _)| *other != name);
        self.0.push((name, value));
        self
    }

    /// The last field of this name.
    pub fn get(&self, name: &str) -> Option<&Json<'a>> {
        self.iter().rfind(|(other, _)| *other == name).map(|(_, value)| value)
    }

    /// Every field.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (&str, &Json<'a>)> {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    /// Ends the object at `out[start..]`, whose members were each written after a comma.
    #[inline]
    pub(in crate::taxonomy) fn finish_object(
        &self,
        declared: &[FieldInfo],
        start: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), EventError> {
        for (name, value) in self.iter() {
            if declared.iter().all(|field| field.name != name) {
                out.push(b',');
                write_string(out, name);
                out.push(b':');
                value.write(out)?;
            }
        }
        match out.get_mut(start) {
            Some(first_comma) => *first_comma = b'{',
            None => out.push(b'{'),
        }
        write_token(out, "}")
    }
}

/// The value of each declared field (the last, if it is repeated), and the other members.
pub(in crate::taxonomy) fn sort_members<'a, const N: usize>(
    object: Raw<'a>,
    declared: &[FieldInfo],
) -> Result<([Option<Raw<'a>>; N], Extra<'a>), Mismatch> {
    if object.kind() != Kind::Object {
        return Err(Mismatch::wrong_kind("an object", object));
    }
    let (mut found, mut extra) = ([None; N], Extra::default());
    for (name, value) in object.members() {
        let name = name.decode();
        match declared.iter().position(|field| field.name == name) {
            Some(index) => found[index] = Some(value),
            None => extra.0.push((name, Json::read(value)?)),
        }
    }
    Ok((found, extra))
}

/// Reads the next of the declared fields, paired with what [`sort_members`] found for them.
pub(in crate::taxonomy) fn read_next<'a, T: Field<'a>>(
    fields: &mut impl Iterator<Item = (&'static FieldInfo, Option<Raw<'a>>)>,
) -> Result<T, Mismatch> {
    let (field, value) = fields.next().expect("every field of a struct is declared");
    let read = value.map_or_else(T::read_absent, T::read);
    read.map_err(|mismatch| mismatch.inside(format_args!(".{}", field.name)))
}

pub(in crate::taxonomy) fn object_type(fields: &[FieldInfo]) -> String {
    let members: Vec<String> = fields.iter().map(FieldInfo::to_string).collect();
    format!("{{ {} }}", members.join("; "))
}
