use serde::Serialize;

/// What became of a tap's events. At every moment `matched` is `delivered + failed +
/// rate_limited + overflowed + loop_cut + queued`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TapCounters {
    /// The tap's name.
    pub name: String,
    /// Which events it takes.
    pub filter: TapFilter,
    /// Events that passed its origin, type and `when` tests, and those that a durable tap found
    /// in its spool.
    pub matched: u64,
    /// Handled without an error, or taken from its subscription.
    pub delivered: u64,
    /// Its handler gave an error or panicked. For a durable tap: set aside.
    pub failed: u64,
    /// Dropped by its token bucket.
    pub rate_limited: u64,
    /// Dropped because its queue was full, or was still unread at the deadline of an unload.
    pub overflowed: u64,
    /// Dropped at the end of a chain of 16 events that taps caused.
    pub loop_cut: u64,
    /// Waiting, or being handled now. A durable tap's wait in its spool, also after an unload.
    pub queued: u64,
    /// The handler's latest error.
    pub last_error: Option<String>,
    /// Events on which `when` threw. They did not match.
    pub when_errors: u64,
    /// What `when` threw last.
    pub last_when_error: Option<String>,
    /// The time from publish to delivery.
    pub latency: Latency,
}

impl TapCounters {
    /// Events that matched and will never be delivered.
    pub fn lost(&self) -> u64 {
        self.failed + self.rate_limited + self.overflowed + self.loop_cut
    }
}

/// The tests that a tap puts each event to, in their order.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct TapFilter {
    /// Whether the events that its own handler causes are kept from it.
    pub exclude_own_origin: bool,
    /// Its type patterns. With none, every type passes.
    pub event_types: Vec<String>,
    /// Its expression.
    pub when: Option<String>,
    /// Its cap, if it has one.
    pub max_rate_per_sec: Option<f64>,
}

/// Percentiles in microseconds, to within 7%, of a sample of at least one event in 64.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "server", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Latency {
    /// The median.
    pub p50_us: u64,
    /// The 90th percentile.
    pub p90_us: u64,
    /// The 99th percentile.
    pub p99_us: u64,
    /// The longest sampled.
    pub max_us: u64,
}
