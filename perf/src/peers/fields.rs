//! One validating sonic-rs pass over a payload, which keeps the wanted fields and skips the rest.

use std::fmt;

use bumpalo::Bump;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::predicate::Field;

/// A set of fields.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Wanted(u16);

impl Wanted {
    pub fn with(self, field: Field) -> Self {
        Self(self.0 | 1 << field as u16)
    }

    pub fn includes(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    fn has(self, field: Field) -> bool {
        self.0 & 1 << field as u16 != 0
    }
}

#[derive(Clone, Copy)]
pub enum Scalar<'a> {
    Text(&'a str),
    Number(f64),
    Bool(bool),
}

pub type Found<'a> = [Option<Scalar<'a>>; Field::ALL.len()];

/// Texts are borrowed from `json`, or from `arena` if they had escapes.
#[inline]
pub fn read<'a>(json: &'a str, wanted: Wanted, arena: &'a Bump) -> sonic_rs::Result<Found<'a>> {
    let mut found = [None; Field::ALL.len()];
    let mut parser = sonic_rs::Deserializer::from_str(json);
    parser.deserialize_map(Reader { place: Place::Payload, wanted, arena, found: &mut found })?;
    parser.end()?;
    Ok(found)
}

#[derive(Clone, Copy)]
enum Place {
    Payload,
    Input,
    Result,
    Leaf(Field),
}

impl Place {
    #[inline]
    fn child(self, key: &str, wanted: Wanted) -> Option<Self> {
        let leaf = |field| (field, Self::Leaf(field));
        let (field, place) = match (self, key) {
            (Self::Payload, "name") => leaf(Field::Name),
            (Self::Payload, "id") => leaf(Field::Id),
            (Self::Payload, "kind") => leaf(Field::Kind),
            (Self::Payload, "state") => leaf(Field::State),
            (Self::Payload, "model") => leaf(Field::Model),
            (Self::Payload, "sql") => leaf(Field::Sql),
            (Self::Payload, "duration_ms") => leaf(Field::DurationMs),
            (Self::Payload, "isError") => leaf(Field::IsError),
            (Self::Payload, "input") => (Field::Command, Self::Input),
            (Self::Payload, "result") => (Field::Content, Self::Result),
            (Self::Input, "command") => leaf(Field::Command),
            (Self::Result, "content") => leaf(Field::Content),
            _ => return None,
        };
        wanted.has(field).then_some(place)
    }
}

/// Reads the value at `place`.
struct Reader<'r, 'a> {
    place: Place,
    wanted: Wanted,
    arena: &'a Bump,
    found: &'r mut Found<'a>,
}

impl<'a> Reader<'_, 'a> {
    #[inline]
    fn keep<E>(self, value: Scalar<'a>) -> Result<(), E> {
        if let Place::Leaf(field) = self.place {
            self.found[field as usize] = Some(value);
        }
        Ok(())
    }
}

impl<'a> DeserializeSeed<'a> for Reader<'_, 'a> {
    type Value = ();

    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Reader<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a JSON value")
    }

    #[inline]
    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(child) = map.next_key_seed(Key(self.place, self.wanted))? {
            match child {
                Some(place) => map.next_value_seed(Reader { place, found: self.found, ..self })?,
                None => _ = map.next_value::<IgnoredAny>()?,
            }
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'a>>(self, items: S) -> Result<(), S::Error> {
        IgnoredAny.visit_seq(items).map(drop)
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<(), E> {
        self.keep(Scalar::Text(text))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        let text = self.arena.alloc_str(text);
        self.keep(Scalar::Text(text))
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        self.keep(Scalar::Number(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.keep(Scalar::Number(number as f64))
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.keep(Scalar::Number(number as f64))
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.keep(Scalar::Bool(flag))
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }
}

/// Reads a key of the object at this place, and says where it leads if that is wanted.
struct Key(Place, Wanted);

impl<'a> DeserializeSeed<'a> for Key {
    type Value = Option<Place>;

    #[inline]
    fn deserialize<D: Deserializer<'a>>(self, parser: D) -> Result<Self::Value, D::Error> {
        parser.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Key {
    type Value = Option<Place>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a key")
    }

    #[inline]
    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        Ok(self.0.child(key, self.1))
    }
}
