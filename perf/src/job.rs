//! Carrying events from publishers to taps: the job, and how any contender is driven through it.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::{Arc, Barrier};
use std::time::{Duration, Instant};
use std::{hint, iter, thread};

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;
use quanta::Clock;
use umbilical::Payload;

use crate::contest::{Contender, Sample};
use crate::predicate::Predicate;
use crate::sink::{Gauge, Sink, Tally, digest};
use crate::workload::{Event, Events};

/// A burst stays under what a tap's queue holds by default, so that nothing is lost.
const BURST_EVENTS: usize = 100_000;
const BURST_BYTES: usize = 20 << 20;
pub const PACE: Duration = Duration::from_micros(10);
const PACED_WARM_UP: usize = 2_000;
const PATIENCE: Duration = Duration::from_secs(5);

/// An event to publish, and the proof that its payload is valid for the jobs that start from one.
pub struct Item {
    pub event: Event<'static>,
    pub valid: Payload<'static>,
    /// Its place in [`Job::origins`].
    pub origin: usize,
}

/// A running contender. Dropping it stops its threads.
pub trait Pipe: Sync {
    /// Publishes each item by a call of its own, to the job's agents in turn, and loses none.
    /// The clock starts when the first item is taken.
    fn publish(&self, items: impl Iterator<Item = &'static Item>) -> Result<()>;
}

#[derive(Clone)]
pub struct Filter {
    pub types: &'static [&'static str],
    pub when: Predicate,
}

impl Filter {
    /// The answer that every contender must give.
    pub fn takes(&self, event: &Event) -> Result<bool> {
        Ok(self.takes_type(event.event_type)
            && self.when.holds(&serde_json::from_str(event.payload)?))
    }

    pub fn takes_type(&self, event_type: &str) -> bool {
        self.types.iter().any(|pattern| match pattern.strip_suffix('*') {
            Some(namespace) => event_type.starts_with(namespace),
            None => *pattern == event_type,
        })
    }
}

#[derive(Clone)]
pub enum Taps {
    /// So many taps that each get every event, from a payload known to be valid.
    Plain(usize),
    /// A tap for each filter and a replay window, from raw JSON that has to be validated.
    Filtered(Arc<[Filter]>),
}

impl Taps {
    pub fn count(&self) -> usize {
        match self {
            Self::Plain(count) => *count,
            Self::Filtered(filters) => filters.len(),
        }
    }

    fn takes(&self, tap: usize, event: &Event) -> Result<bool> {
        match self {
            Self::Plain(_) => Ok(true),
            Self::Filtered(filters) => filters[tap].takes(event),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// Millions of events a second, from a burst's first publish to its last delivery.
    Throughput,
    /// Nanoseconds from the intended send time to the return of a paced publish, 99th percentile.
    PublishP99,
    /// Nanoseconds from the intended send time to the handler, median.
    DeliveryP50,
}

#[derive(Clone)]
pub struct Shape {
    pub publishers: usize,
    pub agents: usize,
    /// Of each agent.
    pub taps: Taps,
    pub measure: Measure,
}

impl Shape {
    pub const ONE_TO_ONE: Self =
        Self { publishers: 1, agents: 1, taps: Taps::Plain(1), measure: Measure::Throughput };
    pub const MANY_AGENTS: Self =
        Self { publishers: 1, agents: 1_000, taps: Taps::Plain(2), measure: Measure::Throughput };

    /// What each tap must get when `items` are published, agent by agent.
    fn expect(&self, items: &[&Item]) -> Result<Vec<Tally>> {
        let mut tallies = vec![Tally::default(); self.agents * self.taps.count()];
        for (item, agent) in items.iter().zip((0..self.agents).cycle()) {
            for tap in 0..self.taps.count() {
                if self.taps.takes(tap, &item.event)? {
                    tallies[agent * self.taps.count() + tap].add(digest(&item.event));
                }
            }
        }
        Ok(tallies)
    }
}

struct Burst {
    items: Vec<&'static Item>,
    expected: Vec<Tally>,
}

pub struct Job {
    pub shape: Shape,
    /// Each different source and turn.
    pub origins: Vec<(&'static str, Option<&'static str>)>,
    bursts: Vec<Burst>,
}

impl Job {
    pub fn new(events: Events, shape: Shape) -> Result<Rc<Self>> {
        let origin_of = |event: &Event<'static>| (event.source, event.turn_id);
        let origins = Vec::from_iter(events.iter().map(origin_of).collect::<BTreeSet<_>>());
        let item = |&event: &Event<'static>| {
            let origin = origins.partition_point(|origin| *origin < origin_of(&event));
            Ok(Item { event, valid: Payload::new(event.payload)?, origin })
        };
        let items: &[Item] = events.iter().map(item).collect::<Result<Vec<_>>>()?.leak();
        let mut supply = items.iter().cycle();
        let (mut bursts, mut taken) = (Vec::new(), 0);
        while taken < items.len() {
            let mut bytes = 0;
            let fill = iter::from_fn(|| {
                let item = (bytes < BURST_BYTES).then(|| supply.next())??;
                bytes += item.event.payload.len();
                Some(item)
            });
            let items: Vec<_> = fill.take(BURST_EVENTS).collect();
            taken += items.len();
            bursts.push(Burst { expected: shape.expect(&items)?, items });
        }
        Ok(Rc::new(Self { shape, origins, bursts }))
    }

    /// A contender that is started afresh for each round, with a sink for each tap of each agent.
    pub fn contender<P: Pipe>(
        self: &Rc<Self>,
        name: impl Into<String>,
        start: impl Fn(&Shape, Vec<Sink>) -> Result<P> + 'static,
    ) -> Contender {
        let job = Rc::clone(self);
        Contender::new(name, move |time| job.measure(time, &start))
    }

    pub fn measure<P: Pipe>(
        &self,
        time: Duration,
        start: impl FnOnce(&Shape, Vec<Sink>) -> Result<P>,
    ) -> Result<Sample> {
        let Shape { agents, ref taps, measure, .. } = self.shape;
        let paced = PACED_WARM_UP + time.div_duration_f64(PACE) as usize;
        let timed = if measure == Measure::DeliveryP50 { paced } else { 0 };
        let (sinks, gauges): (_, Vec<_>) =
            (0..agents * taps.count()).map(|_| Sink::new(timed)).unzip();
        let pipe = start(&self.shape, sinks)?;
        let ledger = Ledger { expected: vec![Tally::default(); gauges.len()], gauges };
        match measure {
            Measure::Throughput => self.flood(&pipe, ledger, time).map(Sample::from),
            _ => self.pace(&pipe, ledger, paced),
        }
    }

    fn flood(&self, pipe: &impl Pipe, mut ledger: Ledger, time: Duration) -> Result<f64> {
        let mut send = |burst: &Burst| -> Result<Duration> {
            let started = publish_together(pipe, &burst.items, self.shape.publishers)?;
            ledger.settle(&burst.expected)?;
            Ok(started.elapsed())
        };
        send(&self.bursts[0]).context("while warming up")?;
        let (mut events, mut spent) = (0, Duration::ZERO);
        while spent < time {
            for burst in &self.bursts {
                spent += send(burst)?;
                events += burst.items.len();
            }
        }
        Ok(events as f64 / spent.as_secs_f64() / 1e6)
    }

    fn pace(&self, pipe: &impl Pipe, mut ledger: Ledger, count: usize) -> Result<Sample> {
        let items: Vec<_> = self.bursts[0].items.iter().copied().cycle().take(count).collect();
        let expected = self.shape.expect(&items)?;
        let clock = Clock::new();
        let mut times = vec![Timing { intended: u64::MAX, returned: u64::MAX }; count];
        pipe.publish(paced(&items, &clock, &mut times))?;
        ledger.settle(&expected)?;
        let (ends, quantile): (Vec<_>, _) = match self.shape.measure {
            Measure::DeliveryP50 => (ledger.gauges[0].arrivals().collect(), 0.5),
            _ => (times.iter().map(|timing| timing.returned).collect(), 0.99),
        };
        let mut histogram = Histogram::<u64>::new(3)?;
        for (timing, end) in times.iter().zip(ends).skip(PACED_WARM_UP) {
            histogram.record(clock.delta_as_nanos(timing.intended, end))?;
        }
        let figure = histogram.value_at_quantile(quantile) as f64;
        Ok(Sample { figure, latencies: Some(histogram) })
    }
}

/// Shares `items` among publishers, this thread included. Says when the first one started.
fn publish_together(pipe: &impl Pipe, items: &[&'static Item], threads: usize) -> Result<Instant> {
    let mut shares = items.chunks(items.len().div_ceil(threads));
    let ready = Barrier::new(shares.len());
    let publish = |share: &[&'static Item]| -> Result<Instant> {
        ready.wait();
        let started = OnceCell::new();
        pipe.publish(share.iter().copied().inspect(|_| _ = started.get_or_init(Instant::now)))?;
        started.into_inner().context("nothing was published")
    };
    thread::scope(|scope| {
        let own = shares.next().unwrap_or_default();
        let others: Vec<_> = shares.map(|share| scope.spawn(|| publish(share))).collect();
        others.into_iter().try_fold(publish(own)?, |first, other| {
            Ok(first.min(other.join().expect("a publisher panicked")?))
        })
    })
}

/// Raw clock readings for one paced publish.
#[derive(Clone, Copy)]
struct Timing {
    intended: u64,
    returned: u64,
}

/// Yields each item when it is due. Being asked for the next means that a publish has returned.
fn paced<'a>(
    items: &'a [&'static Item],
    clock: &'a Clock,
    times: &'a mut [Timing],
) -> impl Iterator<Item = &'static Item> + 'a {
    const TICKS: u64 = 1 << 30;
    let step = TICKS * PACE.as_nanos() as u64 / clock.delta_as_nanos(0, TICKS);
    let mut next = 0usize;
    iter::from_fn(move || {
        let now = clock.raw();
        let last = next.checked_sub(1).map(|last| &mut times[last]);
        let intended = step
            + last.map_or(now, |last| {
                last.returned = now;
                last.intended
            });
        let item = *items.get(next)?;
        times[next].intended = intended;
        next += 1;
        while clock.raw() < intended {}
        Some(hint::black_box(item))
    })
}

/// What each tap should have had so far, beside what it has had.
struct Ledger {
    expected: Vec<Tally>,
    gauges: Vec<Arc<Gauge>>,
}

impl Ledger {
    /// Waits until every tap has had `more` too, and fails on any difference.
    fn settle(&mut self, more: &[Tally]) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        for (tap, (expected, gauge)) in self.expected.iter_mut().zip(&self.gauges).enumerate() {
            expected.merge(more[tap]);
            while gauge.tally().count < expected.count && Instant::now() < deadline {
                // Looking more often would take the sink's cache line from it.
                let pause = Instant::now();
                while pause.elapsed() < PACE {
                    thread::yield_now();
                }
            }
            let got = gauge.tally();
            ensure!(got == *expected, "tap {tap} got {got:?} and should have got {expected:?}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;

    /// Hands each event straight to the sink, after `tamper` has had it and its `seq`.
    struct Direct(Mutex<(u64, Sink)>, fn(&mut u64, &mut Event));

    impl Pipe for Direct {
        fn publish(&self, items: impl Iterator<Item = &'static Item>) -> Result<()> {
            let (count, sink) = &mut *self.0.lock().unwrap();
            for item in items {
                *count += 1;
                let (mut seq, mut event) = (*count, item.event);
                self.1(&mut seq, &mut event);
                sink.deliver(seq, 1, &event);
            }
            Ok(())
        }
    }

    #[test]
    fn one_wrong_delivery_fails_the_round() {
        let job = Job::new(crate::workload::small(), Shape::ONE_TO_ONE).unwrap();
        let passes = |tamper| {
            let start =
                |_: &Shape, mut sinks: Vec<_>| Ok(Direct((0, sinks.remove(0)).into(), tamper));
            job.measure(Duration::from_nanos(1), start).is_ok()
        };
        assert!(passes(|_, _| {}));
        assert!(!passes(|seq, event| if *seq == 7 {
            event.payload = "{}"
        }));
        assert!(!passes(|seq, event| if *seq == 7 {
            event.turn_id = None
        }));
        assert!(!passes(|seq, _| if *seq == 7 {
            *seq = 5
        }));
    }
}
