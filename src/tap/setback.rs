//! Why a delivery did not go through, and when to try again.

use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

const FIRST_DELAY: Duration = Duration::from_millis(50);
const MAX_DELAY: Duration = Duration::from_secs(10);
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);
/// How often a durable tap's handler may fail on one event.
const MAX_FAILURES: u32 = 8;
/// How long an unload waits for a durable tap that gets nowhere. A failing handler has time to use
/// up its tries on one event, as the next may well succeed.
const PATIENCE_WITH_RECEIVER: Duration = Duration::from_millis(3500);
const PATIENCE_WITH_HANDLER: Duration = Duration::from_secs(7);

/// An error by which a [durable](crate::Tap::durable) tap's handler says what to do with the
/// event. After any other error it is tried 8 times in all, and then set aside.
///
/// ```
/// use umbilical::{Event, HandlerError, HandlerResult, TapContext};
///
/// fn store(event: &Event, _: &TapContext) -> HandlerResult {
///     # let database_is_up = true;
///     if !database_is_up {
///         return Err(HandlerError::Unavailable("the database is down".into()).into());
///     }
///     Ok(())
/// }
/// ```
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HandlerError {
    /// The fault is not the event's. It is tried again for as long as it takes.
    #[error("{0}")]
    Unavailable(String),
    /// The event can never succeed. It is set aside at once.
    #[error("{0}")]
    Refused(String),
}

/// What stopped a delivery at its first unsettled event.
pub(crate) struct Setback {
    pub cause: Cause,
    pub error: String,
}

#[derive(Clone, Copy)]
pub(crate) enum Cause {
    /// The handler failed, and did not say whose fault that is.
    Failed { after_ms: Option<f64> },
    /// The receiver takes nothing now.
    Unavailable { retry_after: Option<Duration> },
    /// The receiver will never take these first events together.
    Refused { events: usize },
}

impl Setback {
    pub fn unavailable(error: impl ToString) -> Self {
        Self { cause: Cause::Unavailable { retry_after: None }, error: error.to_string() }
    }

    pub fn refused(events: usize, error: impl ToString) -> Self {
        Self { cause: Cause::Refused { events }, error: error.to_string() }
    }

    pub(super) fn failed(error: impl ToString, after_ms: Option<f64>) -> Self {
        Self { cause: Cause::Failed { after_ms }, error: error.to_string() }
    }

    pub(super) fn of(error: &(dyn Error + 'static)) -> Self {
        match error.downcast_ref() {
            Some(HandlerError::Unavailable(_)) => Self::unavailable(error),
            Some(HandlerError::Refused(_)) => Self::refused(1, error),
            None => Self::failed(error, None),
        }
    }
}

/// A run of setbacks with no delivery between them.
#[derive(Default)]
pub(super) struct Trouble {
    since: Option<Instant>,
    doublings: u32,
    /// Of the handler, on the event that is first in line.
    failures: u32,
    /// Many events in a row that use up their tries look like an outage, so each gets longer.
    exhausted: u32,
}

impl Trouble {
    pub fn has_begun(&self) -> bool {
        self.since.is_some()
    }

    pub fn age(&self) -> Duration {
        self.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Counts a failure of the handler, and says whether that was the event's last try.
    pub fn exhausts_event(&mut self) -> bool {
        self.failures += 1;
        let is_last = self.failures == MAX_FAILURES;
        if is_last {
            let exhausted = self.exhausted.saturating_add(1);
            *self = Self { exhausted, doublings: exhausted, ..Self::default() };
        }
        is_last
    }

    /// Counts a setback, and gives the time to wait before the next try.
    pub fn delay(&mut self, cause: Cause) -> Duration {
        self.since.get_or_insert_with(Instant::now);
        let longest = (FIRST_DELAY * (1 << self.doublings.min(16))).min(MAX_DELAY);
        self.doublings = self.doublings.saturating_add(1);
        // Taps that failed together must not all come back together.
        let jitter = RandomState::new().hash_one(()) % 256;
        let delay = longest.mul_f64(1.0 - jitter as f64 / 1024.0);
        match cause {
            Cause::Unavailable { retry_after: Some(asked) } => {
                delay.max(asked.min(MAX_RETRY_AFTER))
            }
            _ => delay,
        }
    }

    /// Whether an unload should rather leave the events in the spool than wait out `delay`.
    pub fn is_hopeless(&self, cause: Cause, delay: Duration) -> bool {
        let is_handlers = matches!(cause, Cause::Failed { .. });
        self.age() + delay
            > if is_handlers { PATIENCE_WITH_HANDLER } else { PATIENCE_WITH_RECEIVER }
    }
}
