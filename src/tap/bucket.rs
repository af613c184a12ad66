//! A token bucket whose burst is one second of its rate.

const SECOND: u64 = 1_000_000_000;

/// Counts in nanoseconds of credit, so that no rounding builds up.
pub(super) struct Bucket {
    cost: u64,
    credit: u64,
    latest: Option<u64>,
}

impl Bucket {
    pub fn new(per_second: f64) -> Self {
        let cost = (SECOND as f64 / per_second) as u64;
        Self { cost, credit: cost.max(SECOND), latest: None }
    }

    /// Adds the credit earned up to `now`, in nanoseconds from any start.
    #[inline]
    pub fn refill(&mut self, now: u64) {
        let latest = self.latest.unwrap_or(now);
        // Under one a second, the bucket must still hold a whole token.
        let capacity = self.cost.max(SECOND);
        self.credit = self.credit.saturating_add(now.saturating_sub(latest)).min(capacity);
        // Threads' stamps interleave a little. A long step back is the start of another recording.
        self.latest = Some(if latest.saturating_sub(now) > SECOND { now } else { latest.max(now) });
    }

    #[inline]
    pub fn take(&mut self) -> bool {
        self.credit.checked_sub(self.cost).map(|left| self.credit = left).is_some()
    }

    pub fn until_next(&self) -> std::time::Duration {
        std::time::Duration::from_nanos(self.cost.saturating_sub(self.credit))
    }
}
