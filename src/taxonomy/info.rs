//! What describes an event type and its fields.

use std::fmt;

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
