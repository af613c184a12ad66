//! tokio broadcast: a channel for each agent, and a task or a thread for each reader.

use std::rc::Rc;
use std::thread;

use anyhow::{Result, anyhow};
use bumpalo::Bump;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::broadcast::error::TryRecvError;
use tokio::sync::broadcast::{Receiver, Sender};

use super::Threads;
use super::consumer::{Plain, Reader, Shared, Stamper};
use super::router::Parse;
use crate::contest::Contender;
use crate::job::{Item, Job, Pipe, Shape, Taps};
use crate::sink::Sink;

#[derive(Debug, Clone, Copy)]
enum Readers {
    Tasks {
        workers: usize,
    },
    /// wirefilter's filters cannot move between threads, so they cannot be in a task.
    BlockingThread,
    PollingThread,
}

#[derive(Clone, Copy)]
struct Layout {
    capacity: usize,
    readers: Readers,
    parse: Parse,
}

pub fn layouts(job: &Rc<Job>, may_spin: bool) -> Vec<Contender> {
    let Shape { agents, ref taps, .. } = job.shape;
    let mut kinds = Vec::new();
    if matches!(taps, Taps::Plain(_)) {
        kinds.extend([1, 2].map(|workers| Readers::Tasks { workers }));
    }
    if agents == 1 && Reader::thread_counts(taps) == [1] {
        kinds.push(Readers::BlockingThread);
        kinds.extend(may_spin.then_some(Readers::PollingThread));
    }
    let capacities: &[_] = if agents == 1 { &[4_096] } else { &[16, 64, 256] };
    let mut contenders = Vec::new();
    for &parse in Parse::choices(taps) {
        for &readers in &kinds {
            contenders.extend(capacities.iter().map(|&capacity| {
                let name = format!("tokio broadcast{parse} ({capacity} slots, {readers:?})");
                let layout = Layout { capacity, readers, parse };
                job.contender(name, move |shape, sinks| Broadcast::start(layout, shape, sinks))
            }));
        }
    }
    contenders
}

struct Broadcast {
    stamper: Stamper,
    capacity: usize,
    publishers: usize,
    senders: Vec<Sender<Shared>>,
    _threads: Threads,
    _runtime: Option<Runtime>,
}

impl Broadcast {
    fn start(layout: Layout, shape: &Shape, sinks: Vec<Sink>) -> Result<Self> {
        let Layout { capacity, readers, parse } = layout;
        let senders: Vec<_> = (0..shape.agents).map(|_| Sender::new(capacity)).collect();
        let (mut threads, mut runtime) = (Threads::default(), None);
        if let Readers::Tasks { workers } = readers {
            let tasks =
                runtime.insert(Builder::new_multi_thread().worker_threads(workers).build()?);
            for (tap, sink) in sinks.into_iter().enumerate() {
                tasks.spawn(run_task(senders[tap / shape.taps.count()].subscribe(), sink));
            }
        } else {
            for reader in Reader::all(&shape.taps, sinks) {
                let receiver = senders[0].subscribe();
                let polls = matches!(readers, Readers::PollingThread);
                threads.spawn(move || run_thread(receiver, reader, polls));
            }
        }
        let (stamper, publishers) = (Stamper::new(&shape.taps, parse), shape.publishers);
        Ok(Self { stamper, capacity, publishers, senders, _threads: threads, _runtime: runtime })
    }
}

async fn run_task(mut receiver: Receiver<Shared>, sink: Sink) {
    let mut consumer = Plain::new(sink);
    while let Ok(message) = receiver.recv().await {
        consumer.handle(&message);
    }
}

fn run_thread(mut receiver: Receiver<Shared>, reader: Reader, polls: bool) {
    let arena = Bump::new();
    let mut consumer = reader.start(&arena);
    loop {
        match receiver.try_recv() {
            Ok(message) => consumer.handle(&message),
            Err(TryRecvError::Empty) if polls => thread::yield_now(),
            Err(TryRecvError::Empty) => match receiver.blocking_recv() {
                Ok(message) => consumer.handle(&message),
                Err(_) => return,
            },
            Err(_) => return,
        }
    }
}

impl Pipe for Broadcast {
    /// A broadcast overwrites what a slow reader has not seen. So that none is lost, a publisher
    /// makes sure of room for its next stretch of events.
    fn publish(&self, items: impl Iterator<Item = &'static Item>) -> Result<()> {
        let stretch = self.capacity / 2 / self.publishers;
        let (mut agent, mut lap) = (0, 0);
        self.stamper.each(items, |header, payload| {
            let sender = &self.senders[agent];
            while lap == 0 && sender.len() > self.capacity / 2 {
                thread::yield_now();
            }
            agent += 1;
            if agent == self.senders.len() {
                (agent, lap) = (0, if lap + 1 == stretch { 0 } else { lap + 1 });
            }
            let sent = sender.send(Shared::new(header, payload));
            sent.map(drop).map_err(|_| anyhow!("the consumers have gone"))
        })
    }
}
