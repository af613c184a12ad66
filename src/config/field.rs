//! Typed reading of a document, where every complaint knows its place.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use serde_json::{Map, Value};

use super::document::Places;
use super::error::{ConfigError, ConfigWarning, Remark};
use crate::taxonomy::nearest_name;

/// More than anyone reads, and a bound on the work that a generated config can cause.
const MAX_WARNINGS: usize = 100;

pub(super) type Warnings = RefCell<Vec<ConfigWarning>>;
pub(super) type Result<T> = std::result::Result<T, ConfigError>;

/// One value of a document.
#[derive(Clone)]
pub(super) struct Field<'a> {
    pub value: &'a Value,
    places: &'a Places,
    key_path: String,
    file: &'a str,
    warnings: &'a Warnings,
}

impl<'a> Field<'a> {
    pub fn root(
        file: &'a str,
        value: &'a Value,
        places: &'a Places,
        warnings: &'a Warnings,
    ) -> Self {
        Self { value, places, key_path: String::new(), file, warnings }
    }

    pub fn error(&self, message: impl Display) -> ConfigError {
        self.remark(message).into()
    }

    /// Records the warning that `check` gives, if any.
    pub fn warn_if(&self, check: impl FnOnce() -> Option<String>) {
        let mut warnings = self.warnings.borrow_mut();
        if warnings.len() < MAX_WARNINGS {
            warnings.extend(check().map(|message| ConfigWarning(self.remark(message))));
        }
    }

    fn remark(&self, message: impl Display) -> Remark {
        let key_path = self.key_path.clone();
        Remark { key_path, ..Remark::about_file(self.file, self.places.position, message) }
    }

    fn child(&self, value: &'a Value, places: Option<&'a Places>, key_path: String) -> Self {
        Self { value, places: places.unwrap_or(self.places), key_path, ..*self }
    }

    /// The member `key`, even if it is `null`.
    pub fn written(&self, key: &str) -> Option<Self> {
        let value = self.value.get(key)?;
        let dot = if self.key_path.is_empty() { "" } else { "." };
        let key_path = format!("{}{dot}{}", self.key_path, key.escape_debug());
        Some(self.child(value, self.places.members.get(key), key_path))
    }

    /// Reads the member `key`. A `null` counts as left out.
    pub fn optional<T>(
        &self,
        key: &str,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<Option<T>> {
        self.written(key).filter(|field| !field.value.is_null()).as_ref().map(read).transpose()
    }

    pub fn required<T>(
        &self,
        key: &str,
        example: &str,
        read: impl FnOnce(&Self) -> Result<T>,
    ) -> Result<T> {
        let missing =
            || self.error(format!("`{key}` is missing; add it, as in \"{key}\": {example}"));
        self.optional(key, read)?.ok_or_else(missing)
    }

    pub fn expected(&self, wanted: &str) -> ConfigError {
        // Text is never echoed: it could be a secret in the wrong place.
        let found = match self.value {
            Value::String(text) if text.trim().is_empty() => "empty text".into(),
            Value::String(_) => "text".into(),
            Value::Array(_) => "a list".into(),
            Value::Object(_) => "an object".into(),
            scalar => scalar.to_string(),
        };
        self.error(format!("expected {wanted}, found {found}"))
    }

    pub fn object(&self) -> Result<&'a Map<String, Value>> {
        self.value.as_object().ok_or_else(|| self.expected("an object in { }"))
    }

    /// Checks that this is an object, and warns of each key that is not in `known`.
    pub fn section(&self, known: &[&str]) -> Result<()> {
        self.section_with_hints(known, |_| None)
    }

    /// Like [`section`](Self::section), where `hint` knows better than the nearest name.
    pub fn section_with_hints(
        &self,
        known: &[&str],
        hint: impl Fn(&str) -> Option<&'static str>,
    ) -> Result<()> {
        self.warn_of_keys(known, |key| {
            Some(match (hint(key), nearest_name(key, known.iter().copied())) {
                (Some(hint), _) => hint.into(),
                (_, Some(nearest)) => format!("did you mean `{nearest}`?"),
                _ => format!("the keys here are {}", known.join(", ")),
            })
        })
    }

    /// Checks an object that also holds the host's own settings: only a near miss is warned of.
    pub fn shared_section(&self, ours: &[&str]) -> Result<()> {
        self.warn_of_keys(ours, |key| {
            let is_near = |our: &&&str| {
                our.len().abs_diff(key.len()) <= 2
                    && strsim::osa_distance(&key.to_lowercase(), our) <= our.len() / 6
            };
            ours.iter().find(is_near).map(|our| format!("did you mean `{our}`?"))
        })
    }

    fn warn_of_keys(&self, known: &[&str], advice: impl Fn(&str) -> Option<String>) -> Result<()> {
        for key in self.object()?.keys().filter(|key| !known.contains(&key.as_str())) {
            if let Some(field) = self.written(key) {
                field.warn_if(|| Some(format!("unknown key, ignored; {}", advice(key)?)));
            }
        }
        Ok(())
    }

    pub fn list<T>(&self, mut read: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.as_array().ok_or_else(|| self.expected("a list in [ ]"))?;
        let read_item = |(index, item)| {
            let key_path = format!("{}[{index}]", self.key_path);
            read(&self.child(item, self.places.items.get::<usize>(index), key_path))
        };
        items.iter().enumerate().map(read_item).collect()
    }

    /// A list of objects that each have their own value for `key`.
    pub fn named_list<T>(&self, key: &str, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        let mut names = HashSet::new();
        self.list(|item| {
            let entry = read(item)?;
            match item.written(key) {
                Some(name) if !names.insert(name.value) => {
                    Err(name
                        .error(format!("{} is used twice; give each its own {key}", name.value)))
                }
                _ => Ok(entry),
            }
        })
    }

    pub fn text(&self) -> Result<String> {
        self.value.as_str().map(str::to_owned).ok_or_else(|| self.expected("text in quotes"))
    }

    /// Text that identifies something, so it is on one line and not blank.
    pub fn name(&self) -> Result<String> {
        match self.text()? {
            name if name.trim().is_empty() => Err(self.expected("a name")),
            name if name.contains(char::is_control) => {
                Err(self.error("it holds a line break or another control character; remove that"))
            }
            name => Ok(name),
        }
    }

    pub fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.expected("true or false, without quotes"))
    }

    /// A whole number from 1 to 2^53.
    pub fn count(&self) -> Result<u64> {
        match self.value.as_f64() {
            Some(number) if number.fract() == 0.0 && (1.0..=2f64.powi(53)).contains(&number) => {
                Ok(number as u64)
            }
            _ => Err(self.expected("a whole number from 1 to 2^53")),
        }
    }
}
