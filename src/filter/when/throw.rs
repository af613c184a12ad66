use std::fmt;
use std::sync::Arc;

use super::error::excerpt;

/// What an expression threw on an event. It displays as JavaScript's message would.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Throw(Cause);

#[derive(Debug, Clone, PartialEq, Eq)]
enum Cause {
    Fixed(&'static str),
    ReadOfUndefined(Arc<str>),
    ReadOfNull(Arc<str>),
    Worded(Arc<str>),
}

impl Throw {
    pub(super) const fn fixed(message: &'static str) -> Self {
        Self(Cause::Fixed(message))
    }

    pub(super) fn worded(message: String) -> Self {
        Self(Cause::Worded(message.into()))
    }

    /// What reading `key` throws on `undefined` and on `null`.
    pub(super) fn reading(key: &str) -> [Self; 2] {
        let key = Arc::<str>::from(excerpt(key));
        [Self(Cause::ReadOfUndefined(key.clone())), Self(Cause::ReadOfNull(key))]
    }
}

impl fmt::Display for Throw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (of, key) = match &self.0 {
            Cause::Fixed(message) => return f.write_str(message),
            Cause::Worded(message) => return f.write_str(message),
            Cause::ReadOfUndefined(key) => ("undefined", key),
            Cause::ReadOfNull(key) => ("null", key),
        };
        write!(f, "TypeError: Cannot read properties of {of} (reading '{key}')")
    }
}

impl std::error::Error for Throw {}
