use std::sync::Arc;

use super::backlog::Pacer;
use super::bucket::Bucket;
use super::courier::Courier;
use super::task::Task;
use super::{Consumer, Lane, LaneSettings, Outlet, TapFilter};
use crate::filter::{Filter, PatternError, TypePattern, When, WhenError};
use crate::publish::Scope;

/// The default cap of a tap whose handler can emit events.
const DEFAULT_RATE: f64 = 100.0;
/// Beyond this much in a durable tap's queue, publishers who can wait let the disk catch up.
const MAX_UNCOMMITTED_BYTES: usize = 8 << 20;

const NO_SPOOL: &str = if cfg!(feature = "durable") {
    "a durable tap needs a state folder; give one with `--state DIR` or `HubBuilder::state`"
} else {
    "this build has no durable taps; turn on the `durable` feature"
};

/// Says which events a tap gets. Give it to [`Agent::tap`](crate::Agent::tap) with a handler, or
/// to [`Agent::subscribe`](crate::Agent::subscribe).
///
/// ```
/// use umbilical::Tap;
///
/// let slow_calls = Tap::new("slow").types(["llm.completed"]).when("event.payload.duration_ms > 5000");
/// let tools = Tap::new("tools").types(["tool.*"]).allow_wildcard().max_rate_per_sec(None);
/// let everything = Tap::new("all").allow_wildcard();
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Tap {
    name: String,
    lambda: Option<String>,
    types: Result<Vec<TypePattern>, PatternError>,
    when: Option<Result<When, WhenError>>,
    allow_wildcard: bool,
    exclude_own_origin: bool,
    max_rate_per_sec: Option<Option<f64>>,
    inline: bool,
    durable: bool,
}

/// Why a tap cannot be added.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TapError {
    /// One of its types is not a pattern.
    #[error("tap {0:?}: {1}")]
    Pattern(String, PatternError),
    /// Its `when` does not compile.
    #[error("tap {0:?}: {1}")]
    When(String, WhenError),
    /// It has a wildcard or no types, and has not opted in.
    #[error("tap {0:?} selects types by wildcard: name its `types`, or add `allow_wildcard()`")]
    Wildcard(String),
    /// Its rate is not above zero.
    #[error("tap {0:?}: max_rate_per_sec must be above 0, or `None` for no cap")]
    Rate(String),
    /// It is durable, and cannot have a spool.
    #[error("tap {0:?}: {1}")]
    Durable(String, String),
    /// The agent has a tap of this name.
    #[error("there is already a tap named {0:?}: choose another name, or use `replace_tap`")]
    Duplicate(String),
    /// The agent has been unloaded.
    #[error("the agent is unloaded")]
    Closed,
}

impl Tap {
    /// A tap for every type, which needs [`allow_wildcard`](Self::allow_wildcard) unless
    /// [`types`](Self::types) narrows it. The name is unique among its agent's taps.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            lambda: None,
            types: Ok(Vec::new()),
            when: None,
            allow_wildcard: false,
            exclude_own_origin: true,
            max_rate_per_sec: None,
            inline: false,
            durable: false,
        }
    }

    /// The types to select: exact (`db.write`), a namespace (`tool.*`) or `*`.
    pub fn types(mut self, patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.types = patterns.into_iter().map(|pattern| pattern.as_ref().parse()).collect();
        self
    }

    /// A JavaScript expression over `event` that must be truthy.
    pub fn when(mut self, expression: &str) -> Self {
        self.when = Some(When::compile(expression));
        self
    }

    /// Confirms that a wildcard is meant.
    pub fn allow_wildcard(mut self) -> Self {
        self.allow_wildcard = true;
        self
    }

    /// Whether its handler's own events, whose source is `lambda:<name>`, are kept from it. They
    /// are by default.
    pub fn exclude_own_origin(mut self, exclude: bool) -> Self {
        self.exclude_own_origin = exclude;
        self
    }

    /// Events a second beyond which matches are dropped and counted; `None` for no cap. The
    /// default is 100 for a handler, and none for a subscription.
    pub fn max_rate_per_sec(mut self, rate: Option<f64>) -> Self {
        self.max_rate_per_sec = Some(rate);
        self
    }

    /// Runs the handler as part of routing, for the lowest latency. It then holds up other taps
    /// and agents for as long as it takes, and must never wait for the hub.
    pub fn inline(mut self) -> Self {
        self.inline = true;
        self
    }

    /// Makes delivery at least once, `kill -9` included. Matches are committed to a spool in the
    /// hub's [state folder](crate::HubBuilder::state) under the tap's name, and stay there until
    /// the handler succeeds or they are [set aside](crate::HandlerError). The tap is paced by its
    /// rate instead of dropping events, and is never [inline](Self::inline).
    ///
    /// ```
    /// # #[cfg(feature = "durable")] {
    /// use umbilical::{Hub, StateFolder, Tap};
    ///
    /// # let path = tempfile::tempdir()?;
    /// let hub = Hub::builder().state(StateFolder::open(&path)?).build();
    /// let audit = Tap::new("audit").types(["file.deleted"]).durable();
    /// let agent = hub.agent("coder").tap(audit, |event, _| Ok(println!("{event}"))).load()?;
    /// agent.publish("file.deleted", r#"{"path":"a.md"}"#)?;
    /// agent.flush()?; // It is on disk.
    /// # }
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn durable(mut self) -> Self {
        self.durable = true;
        self
    }

    /// A tap for a config's `lambda`, whose filter has been checked already.
    pub(crate) fn for_lambda(
        name: &str,
        lambda: &str,
        filter: (Vec<TypePattern>, Option<When>),
    ) -> Self {
        let (types, when) = (Ok(filter.0), filter.1.map(Ok));
        Self { lambda: Some(lambda.into()), types, when, allow_wildcard: true, ..Self::new(name) }
    }

    /// Checks the tap and makes its parts. Nothing runs until the lane is in a router.
    pub(crate) fn into_lane(
        self,
        consumer: Consumer,
        settings: &LaneSettings,
    ) -> Result<Lane, TapError> {
        let name = || self.name.clone();
        let types = self.types.map_err(|error| TapError::Pattern(name(), error))?;
        let when = self.when.transpose().map_err(|error| TapError::When(name(), error))?;
        if !self.allow_wildcard && (types.is_empty() || types.iter().any(TypePattern::is_wildcard))
        {
            return Err(TapError::Wildcard(name()));
        }
        let rate = self.max_rate_per_sec.unwrap_or(consumer.emits().then_some(DEFAULT_RATE));
        if rate.is_some_and(|rate| rate.is_nan() || rate <= 0.0) {
            return Err(TapError::Rate(name()));
        }
        let shown = TapFilter {
            exclude_own_origin: self.exclude_own_origin,
            event_types: types.iter().map(TypePattern::to_string).collect(),
            when: when.as_ref().map(|when| when.source().into()),
            max_rate_per_sec: rate,
        };
        let source = format!("lambda:{}", self.lambda.as_ref().unwrap_or(&self.name));
        let has_handler = matches!(consumer, Consumer::Handler(_));
        let scope = Scope::root(settings.inbox.clone(), &source);
        let (emits, mut bucket) = (consumer.emits(), rate.map(Bucket::new));
        let outlet = Arc::new(if self.durable {
            // What was in the ring when publishers were told to wait must still fit.
            let byte_cap = settings.queue_bytes.saturating_add(settings.inbox.byte_cap);
            let hold_bytes = (settings.queue_bytes / 4).min(MAX_UNCOMMITTED_BYTES);
            Outlet::new(name(), shown, scope, has_handler, byte_cap).made_durable(hold_bytes)
        } else {
            Outlet::new(name(), shown, scope, has_handler, settings.queue_bytes)
        });
        let pool = settings.pool.clone();
        let courier = |handler, spooled| {
            let courier = Courier::new(outlet.clone(), handler, spooled);
            Task::for_courier(outlet.clone(), courier, settings.pool.clone())
        };
        let task = match consumer {
            Consumer::Subscription if self.durable => {
                let fault = "a subscription cannot be durable; give the tap a handler";
                return Err(TapError::Durable(name(), fault.into()));
            }
            Consumer::Subscription => None,
            Consumer::Handler(handler) if self.durable => {
                let spool = settings.spool.as_ref().ok_or_else(|| NO_SPOOL.into());
                let backlog = spool.and_then(|spool| spool.backlog(&outlet));
                let backlog = backlog.map_err(|fault| TapError::Durable(name(), fault))?;
                let pacer = Pacer::new(bucket.take(), settings.follow_timestamps);
                Some(courier(handler, Some((backlog, pacer))))
            }
            Consumer::Handler(handler) if handler.retries_for().is_some() => {
                Some(courier(handler, None))
            }
            Consumer::Handler(handler) => {
                Some(Task::new(outlet.clone(), handler, (!self.inline).then_some(pool)))
            }
        };
        let filter = Filter::new(types, when);
        Ok(Lane::new(outlet, filter, self.exclude_own_origin, bucket, emits, task))
    }
}
