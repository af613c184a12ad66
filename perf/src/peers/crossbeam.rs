//! crossbeam-channel: a bounded channel for each reader, and one shared copy of each payload.

use std::rc::Rc;
use std::thread;

use anyhow::{Result, anyhow};
use bumpalo::Bump;
use crossbeam_channel::{Receiver, Sender, TryRecvError, bounded};

use super::Threads;
use super::consumer::{Reader, Shared, Stamper};
use super::router::Parse;
use crate::contest::Contender;
use crate::job::{Item, Job, Pipe, Shape};
use crate::sink::Sink;

const CAPACITY: usize = 4_096;

#[derive(Clone, Copy)]
struct Layout {
    threads: usize,
    polls: bool,
    parse: Parse,
}

pub fn layouts(job: &Rc<Job>, may_spin: bool) -> Vec<Contender> {
    let counts = Reader::thread_counts(&job.shape.taps);
    let mut contenders = Vec::new();
    for &parse in Parse::choices(&job.shape.taps) {
        // A thread can block only if it serves one channel.
        let blocking = counts.last().map(|&threads| Layout { threads, polls: false, parse });
        let polling = may_spin.then_some(Layout { threads: 1, polls: true, parse });
        for layout in blocking.into_iter().chain(polling) {
            let wait = if layout.polls { "polling" } else { "blocking" };
            let name = format!("crossbeam-channel{parse} ({wait}, threads: {})", layout.threads);
            let start = move |shape: &Shape, sinks| Ok(Channels::start(layout, shape, sinks));
            contenders.push(job.contender(name, start));
        }
    }
    contenders
}

struct Channels {
    stamper: Stamper,
    senders: Vec<Sender<Shared>>,
    _threads: Threads,
}

impl Channels {
    fn start(layout: Layout, shape: &Shape, sinks: Vec<Sink>) -> Self {
        let readers = Reader::all(&shape.taps, sinks);
        let (senders, ends): (_, Vec<_>) = readers.iter().map(|_| bounded(CAPACITY)).unzip();
        let mut threads = Threads::default();
        for hand in Reader::deal(readers.into_iter().zip(ends), layout.threads) {
            threads.spawn(move || consume(hand, layout.polls));
        }
        Self { stamper: Stamper::new(&shape.taps, layout.parse), senders, _threads: threads }
    }
}

fn consume(hand: Vec<(Reader, Receiver<Shared>)>, polls: bool) {
    let arena = Bump::new();
    let mut hand: Vec<_> = hand.into_iter().map(|(one, end)| (one.start(&arena), end)).collect();
    if !polls {
        let (consumer, receiver) = &mut hand[0];
        return receiver.iter().for_each(|message| consumer.handle(&message));
    }
    loop {
        for (consumer, receiver) in &mut hand {
            for _ in 0..CAPACITY / 4 {
                match receiver.try_recv() {
                    Ok(message) => consumer.handle(&message),
                    Err(TryRecvError::Empty) => break,
                    Err(TryRecvError::Disconnected) => return,
                }
            }
        }
        thread::yield_now();
    }
}

impl Pipe for Channels {
    fn publish(&self, items: impl Iterator<Item = &'static Item>) -> Result<()> {
        let (last, others) = self.senders.split_last().expect("a job has a tap");
        self.stamper.each(items, |header, payload| {
            let message = Shared::new(header, payload);
            let sent = others.iter().try_for_each(|sender| sender.send(message.clone()));
            sent.and_then(|()| last.send(message)).map_err(|_| anyhow!("a consumer has gone"))
        })
    }
}
