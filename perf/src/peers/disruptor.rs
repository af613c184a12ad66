//! disruptor: a multi-producer ring of reused buffers, with a poller for each reader.

use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{hint, thread};

use anyhow::Result;
use bumpalo::Bump;
use crossbeam_utils::Backoff;
use disruptor::{
    BusySpin, EventPoller, MultiConsumerBarrier, MultiProducer, MultiProducerBarrier, Polling,
    Producer, build_multi_producer,
};

use super::Threads;
use super::consumer::{Header, Message, Reader, Stamper};
use super::router::Parse;
use crate::contest::Contender;
use crate::job::{Item, Job, Measure, Pipe, Shape, Taps};
use crate::sink::Sink;

const SMALL_BATCH: usize = 64;

/// What a consumer thread does when it has caught up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Idle {
    Spin,
    /// Stays off the publisher's cache lines for 4 µs after a small batch.
    Pause,
    Yield,
    /// For 50 µs.
    Sleep,
}

impl Idle {
    pub const ANY: &[Self] = &[Self::Spin, Self::Pause, Self::Yield, Self::Sleep];

    #[inline]
    fn after(self, batch: usize) {
        match self {
            Self::Pause if batch < SMALL_BATCH => {
                let paused = Instant::now();
                while paused.elapsed() < Duration::from_micros(4) {
                    hint::spin_loop();
                }
            }
            Self::Yield if batch < SMALL_BATCH => thread::yield_now(),
            Self::Sleep if batch == 0 => thread::sleep(Duration::from_micros(50)),
            _ => {}
        }
    }
}

/// A cache line of its own, so that neighbours do not contend.
#[repr(align(64))]
struct Slot(Message<String>);

#[derive(Clone, Copy)]
struct Layout {
    slots: usize,
    threads: usize,
    idle: Idle,
    parse: Parse,
}

pub fn layouts(job: &Rc<Job>, idle: &[Idle]) -> Vec<Contender> {
    let Shape { publishers, ref taps, measure, .. } = job.shape;
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let sizes: &[_] = match (measure, taps) {
        (Measure::Throughput, Taps::Plain(_)) => &[1_024, 8_192, 32_768],
        (Measure::Throughput, Taps::Filtered(_)) => &[1_024, 8_192],
        _ => &[128, 1_024],
    };
    let mut layouts = Vec::new();
    for &parse in Parse::choices(taps) {
        for threads in Reader::thread_counts(taps) {
            // Spinning only wastes time slices when threads outnumber cores.
            let has_cores = publishers + threads <= cores;
            let suits = |idle: &&Idle| has_cores || matches!(idle, Idle::Yield | Idle::Sleep);
            for &idle in idle.iter().filter(suits) {
                layouts.extend(sizes.iter().map(|&slots| Layout { slots, threads, idle, parse }));
            }
        }
    }
    let contender = |layout: Layout| {
        let Layout { slots, threads, idle, parse } = layout;
        let name = format!("disruptor{parse} ({slots} slots, {idle:?}, threads: {threads})");
        job.contender(name, move |shape, sinks| Ok(Ring::start(layout, shape, sinks)))
    };
    layouts.into_iter().map(contender).collect()
}

struct Ring {
    stamper: Stamper,
    producer: MultiProducer<Slot, MultiConsumerBarrier>,
    _threads: Threads,
}

impl Ring {
    fn start(layout: Layout, shape: &Shape, sinks: Vec<Sink>) -> Self {
        let slot = || Slot(Message { header: Header::BLANK, payload: String::with_capacity(256) });
        let mut builder = build_multi_producer(layout.slots, slot, BusySpin).with_multi_consumer();
        let mut ends = Vec::new();
        for reader in Reader::all(&shape.taps, sinks) {
            let poller;
            (poller, builder) = builder.new_event_poller();
            ends.push((reader, poller));
        }
        let mut threads = Threads::default();
        for hand in Reader::deal(ends, layout.threads) {
            threads.spawn(move || consume(hand, layout));
        }
        let stamper = Stamper::new(&shape.taps, layout.parse);
        Self { stamper, producer: builder.build(), _threads: threads }
    }
}

fn consume(hand: Vec<(Reader, EventPoller<Slot, MultiProducerBarrier>)>, layout: Layout) {
    let arena = Bump::new();
    let mut hand: Vec<_> = hand.into_iter().map(|(one, end)| (one.start(&arena), end)).collect();
    loop {
        let mut batch = 0;
        for (consumer, poller) in &mut hand {
            // A part of the ring at a time, so that the publisher gets slots back meanwhile.
            match poller.take(layout.slots as u64 / 4) {
                Ok(mut slots) => {
                    let slots = &mut slots;
                    batch = batch.max(slots.len());
                    slots.for_each(|slot| consumer.handle(&slot.0));
                }
                Err(Polling::NoEvents) => {}
                Err(Polling::Shutdown) => return,
            }
        }
        layout.idle.after(batch);
    }
}

impl Pipe for Ring {
    fn publish(&self, items: impl Iterator<Item = &'static Item>) -> Result<()> {
        let mut producer = self.producer.clone();
        self.stamper.each(items, |header, payload| {
            let fill = |Slot(message): &mut Slot| {
                message.header = header;
                payload.clone_into(&mut message.payload);
            };
            // Its own `publish` spins on a full ring, which starves a consumer on the same core.
            let backoff = Backoff::new();
            while producer.try_publish(fill).is_err() {
                backoff.snooze();
            }
            Ok(())
        })
    }
}
