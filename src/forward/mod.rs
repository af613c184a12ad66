//! The built-in lambdas, which take events out of the process.

mod stdout;

use crate::agent::Resolver;

/// The built-ins of this build.
pub(crate) fn builtins() -> Vec<Box<dyn Resolver>> {
    vec![Box::new(stdout::Stdout)]
}
