use std::sync::Arc;

use super::bucket::Bucket;
use super::{Consumer, Lane, LaneSettings, Outlet};
use crate::filter::{Filter, PatternError, TypePattern, When, WhenError};
use crate::publish::Scope;

/// The default cap of a tap whose handler can emit events.
const DEFAULT_RATE: f64 = 100.0;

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

    /// Runs the handler on the dispatcher's thread, for the lowest latency. It then holds up other
    /// taps and agents for as long as it takes, and must never wait for the hub.
    pub fn inline(mut self) -> Self {
        self.inline = true;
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
        let source = format!("lambda:{}", self.lambda.as_ref().unwrap_or(&self.name));
        let has_handler = matches!(consumer, Consumer::Handler(_));
        let scope = Scope::root(settings.inbox.clone(), &source);
        let outlet = Arc::new(Outlet::new(self.name, scope, has_handler, settings.queue_bytes));
        let pool = (!self.inline).then(|| settings.pool.clone());
        let filter = Filter::new(types, when);
        Ok(Lane::new(
            outlet,
            filter,
            self.exclude_own_origin,
            rate.map(Bucket::new),
            consumer,
            pool,
        ))
    }
}
