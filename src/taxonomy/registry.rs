//! The event types as data.

use std::fmt;

use super::events::NAMESPACES;
use super::nearest_name;

/// How much of a type's payload can be relied on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stability {
    /// Fields may be added, but keep their names and meanings within a major version.
    Stable,
    /// The payload may still change.
    Provisional,
    /// The name is taken, but nothing publishes it yet.
    Reserved,
}

impl fmt::Display for Stability {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Stable => "stable",
            Self::Provisional => "provisional",
            Self::Reserved => "reserved",
        })
    }
}

/// One event type.
#[derive(Debug)]
#[non_exhaustive]
pub struct TypeInfo {
    /// The dotted name, such as `db.write`.
    pub name: &'static str,
    /// The name of its payload struct, such as `DbWrite`.
    pub struct_name: &'static str,
    /// How much of the payload can be relied on.
    pub stability: Stability,
    /// What the event says, in one line of Markdown.
    pub summary: &'static str,
    /// The payload's fields, in the order they are written.
    pub fields: &'static [FieldInfo],
}

/// One field of a payload.
#[derive(Debug)]
pub struct FieldInfo {
    /// Its name on the wire.
    pub name: &'static str,
    /// Whether it may be left out.
    pub optional: bool,
    /// What it holds, in one line of Markdown.
    pub doc: &'static str,
    pub(super) typescript: fn() -> String,
}

impl FieldInfo {
    /// Its type in TypeScript, such as `string | null`.
    pub fn typescript(&self) -> String {
        (self.typescript)()
    }
}

/// Displays as a member of a TypeScript type: `id?: string`.
impl fmt::Display for FieldInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}: {}", self.name, if self.optional { "?" } else { "" }, self.typescript())
    }
}

/// Every known type. Those of one namespace are next to each other.
pub fn types() -> impl Iterator<Item = &'static TypeInfo> + Clone {
    NAMESPACES.iter().copied().flatten()
}

/// The type of this name.
///
/// ```
/// let fields = umbilical::taxonomy::lookup("file.read").unwrap().fields;
/// assert_eq!(fields[1].to_string(), "bytes: number");
/// ```
pub fn lookup(name: &str) -> Option<&'static TypeInfo> {
    types().find(|info| info.name == name)
}

/// Whether `name` is a known type or in the open `custom.` namespace.
pub fn is_known(name: &str) -> bool {
    name.strip_prefix("custom.").is_some_and(|rest| !rest.is_empty()) || lookup(name).is_some()
}

/// The known type that `name` is most likely a misspelling of, if one is close.
///
/// ```
/// assert_eq!(umbilical::taxonomy::nearest("tool.complete"), Some("tool.completed"));
/// ```
pub fn nearest(name: &str) -> Option<&'static str> {
    nearest_name(name, types().map(|info| info.name))
}
