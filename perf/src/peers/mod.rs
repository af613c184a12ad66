//! The jobs, done with other libraries, in each layout that is worth trying.

mod bus;
mod consumer;
mod crossbeam;
mod disruptor;
pub mod fields;
mod router;
mod tokio;
pub mod wirefilter;

use std::rc::Rc;
use std::thread::{self, JoinHandle};

use crate::contest::Contender;
use crate::job::Job;

pub use self::bus::layouts as bus;
pub use self::disruptor::Idle;
pub use self::tokio::layouts as tokio;

/// disruptor (waiting in each of the `idle` ways), crossbeam-channel and tokio broadcast.
pub fn channels(job: &Rc<Job>, idle: &[Idle]) -> Vec<Contender> {
    let spin = idle.iter().any(|idle| *idle != Idle::Sleep);
    let all = [disruptor::layouts(job, idle), crossbeam::layouts(job, spin), tokio(job, spin)];
    all.into_iter().flatten().collect()
}

/// Consumer threads, joined on drop. Declare it after the senders whose drop ends them.
#[derive(Default)]
struct Threads(Vec<JoinHandle<()>>);

impl Threads {
    fn spawn(&mut self, work: impl FnOnce() + Send + 'static) {
        self.0.push(thread::spawn(work));
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // A consumer that panicked has said why, and the tallies have failed the round.
        self.0.drain(..).for_each(|thread| _ = thread.join());
    }
}
