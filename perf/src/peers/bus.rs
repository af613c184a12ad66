//! bus: one publisher and one reader. It takes a single publisher, so only paced rows have it.

use std::rc::Rc;
use std::sync::Mutex;
use std::sync::mpsc::TryRecvError;

use anyhow::Result;
use bus::{Bus, BusReader};

use super::Threads;
use super::consumer::{Plain, Shared, Stamper};
use super::router::Parse;
use crate::contest::Contender;
use crate::job::{Item, Job, Pipe, Shape};
use crate::sink::Sink;

pub fn layouts(job: &Rc<Job>, may_spin: bool) -> Vec<Contender> {
    let layout =
        |name, polls| job.contender(name, move |shape, sinks| Ok(Line::start(polls, shape, sinks)));
    let polling = may_spin.then(|| layout("bus (polling)", true));
    polling.into_iter().chain([layout("bus (blocking)", false)]).collect()
}

struct Line {
    stamper: Stamper,
    /// Locked once for a whole run of publishes.
    bus: Mutex<Bus<Shared>>,
    _threads: Threads,
}

impl Line {
    fn start(polls: bool, shape: &Shape, sinks: Vec<Sink>) -> Self {
        let (mut bus, mut threads) = (Bus::new(4_096), Threads::default());
        for sink in sinks {
            let reader = bus.add_rx();
            threads.spawn(move || consume(reader, Plain::new(sink), polls));
        }
        let stamper = Stamper::new(&shape.taps, Parse::Never);
        Self { stamper, bus: Mutex::new(bus), _threads: threads }
    }
}

fn consume(mut reader: BusReader<Shared>, mut consumer: Plain, polls: bool) {
    if !polls {
        return reader.iter().for_each(|message| consumer.handle(&message));
    }
    loop {
        match reader.try_recv() {
            Ok(message) => consumer.handle(&message),
            Err(TryRecvError::Empty) => {}
            Err(TryRecvError::Disconnected) => return,
        }
    }
}

impl Pipe for Line {
    fn publish(&self, items: impl Iterator<Item = &'static Item>) -> Result<()> {
        let mut bus = self.bus.lock().expect("no publisher panics");
        self.stamper.each(items, |header, payload| {
            bus.broadcast(Shared::new(header, payload));
            Ok(())
        })
    }
}
