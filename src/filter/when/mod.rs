//! The `when` language: JavaScript expressions over `event`, answered from the payload's text.
//!
//! `syntax` parses the source into a `tree`, `plan` prepares that tree for speed, and `run`
//! evaluates it. `set` shares the work of many expressions.

mod constant;
mod error;
mod escape;
mod fields;
mod inherited;
mod names;
mod needle;
mod number;
mod plan;
mod probe;
mod regex;
mod run;
mod set;
mod syntax;
mod throw;
mod tree;
mod utf16;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use error::WhenError;
pub use set::WhenSet;
pub use throw::Throw;

use crate::event::Envelope;
use crate::json::Outline;
use fields::Fields;
use plan::Program;
use probe::Reading;
use run::{Budget, Machine};
use tree::Expr;

/// A compiled `when` expression. It gives JavaScript's answer, or it does not compile.
///
/// ```
/// use umbilical::{Envelope, Payload, filter::When};
///
/// let when = When::compile("event.payload.sql.includes('local_orders')")?;
/// let write = Payload::new(r#"{"sql": "DELETE FROM local_orders"}"#)?;
/// assert!(when.test(&Envelope::new("db.write", write))?);
///
/// let throw = when.test(&Envelope::new("agent.loaded", Payload::EMPTY)).unwrap_err();
/// assert_eq!(
///     throw.to_string(),
///     "TypeError: Cannot read properties of undefined (reading 'includes')"
/// );
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct When(Arc<Program>);

impl When {
    /// Compiles an expression of at most 16 KiB and 64 levels.
    pub fn compile(source: &str) -> Result<Self, WhenError> {
        let program = syntax::parse(source).and_then(|tree| plan::plan(source, tree));
        program.map(|program| Self(Arc::new(program))).map_err(|error| error.quoting(source))
    }

    /// Whether the expression is truthy for this event. A throw means no match.
    pub fn test(&self, event: &Envelope) -> Result<bool, Throw> {
        let program = &*self.0;
        let Some((probe, choices)) = &program.first_probe else {
            return self.test_clauses(&program.clauses, event);
        };
        let (mut payload, mut outline) = (event.payload, None);
        if payload.outline.is_empty() {
            payload.outline = outline.insert(Outline::default()).of(payload.raw());
        }
        let members = (0..payload.outline.len()).rev();
        let mut wanted = members.filter_map(|nth| program.paths.outlined(payload, nth));
        let value = wanted.find(|&(slot, _)| slot == probe.slot).map(|(_, value)| value);
        let left =
            match probe.way(Reading::of(value), choices).filter(|_| !payload.outline.is_empty()) {
                Some(Ok(Some(_))) => &program.clauses[1..],
                Some(Ok(None)) => return Ok(false),
                Some(Err(throw)) => return Err(throw.clone()),
                None => &program.clauses,
            };
        if left.is_empty() {
            Ok(true)
        } else {
            self.test_clauses(left, &Envelope { payload, ..*event })
        }
    }

    #[inline(never)]
    fn test_clauses(&self, clauses: &[Expr], event: &Envelope) -> Result<bool, Throw> {
        Fields::with(&self.0.paths, event, |fields| {
            let mut budget = Budget::of(event);
            for clause in clauses {
                let arena = run::Arena::default();
                let mut machine = Machine::new(fields, None, &arena, &mut budget);
                if !machine.test(clause).map_err(Throw::clone)? {
                    return Ok(false);
                }
            }
            Ok(true)
        })
    }

    /// The expression as it was written.
    pub fn source(&self) -> &str {
        &self.0.source
    }
}

impl FromStr for When {
    type Err = WhenError;

    fn from_str(source: &str) -> Result<Self, WhenError> {
        Self::compile(source)
    }
}

/// Expressions are equal if they are written alike.
impl PartialEq for When {
    fn eq(&self, other: &Self) -> bool {
        self.source() == other.source()
    }
}

impl fmt::Debug for When {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("When").field(&self.source()).finish()
    }
}
