//! Looking up the known event types.

use super::events::NAMESPACES;
use super::info::TypeInfo;
use super::nearest::nearest_name;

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
