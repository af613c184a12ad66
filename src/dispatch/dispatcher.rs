//! The thread that sees to it that its agents' rounds are made, and its pool's line is served.
//!
//! Waking a thread costs the waker a system call. So while traffic is recent the dispatcher naps
//! on a short timer and polls, and only then sleeps until a publisher rings. While handlers are
//! quick, a thread of the pool [stands in](StandIn) for it, and the dispatcher only watches.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use super::Sequencer;
use super::rounds::{Desk, Rounds, TIDY_PERIOD};
use crate::clock::Clock;
use crate::ring::{Bell, Cord};
use crate::sync::lock;
use crate::tap::{Due, Pool, StandIn};
use crate::wait::linger;

/// The pause in a flood, which is spent awake.
const BREATH: Duration = Duration::from_micros(20);
const NAP: Duration = Duration::from_micros(50);
const STALLED_NAP: Duration = Duration::from_millis(1);

pub(crate) struct Dispatcher {
    duty: Arc<Duty>,
    desk: Arc<Mutex<Desk>>,
    pub pool: Arc<Pool>,
}

struct Duty {
    rounds: Mutex<Rounds>,
    bell: Arc<Bell>,
    spin: bool,
}

impl Dispatcher {
    /// `cores` is how many threads its pool may keep busy.
    pub fn start(clock: Clock, cores: usize, spin: bool) -> Self {
        let (send, receive) = mpsc::channel::<(Arc<Duty>, Arc<Pool>)>();
        let run = move || receive.recv().map(|(duty, pool)| duty.run(&pool));
        let thread = Pool::spawn("umbilical", run).expect("failed to spawn thread");
        let (bell, desk) = (Arc::new(Bell::new(thread)), Arc::default());
        let rounds = Mutex::new(Rounds::new(bell.clone(), Arc::clone(&desk), clock, spin));
        let duty = Arc::new(Duty { rounds, bell, spin });
        let pool = Pool::new(cores, Arc::downgrade(&duty) as _);
        let _ = send.send((duty.clone(), pool.clone()));
        Self { duty, desk, pool }
    }

    /// See [`Desk::seat`].
    pub fn seat<T>(&self, make: impl FnOnce(Cord) -> (Sequencer, T)) -> T {
        let made = lock(&self.desk).seat(&self.duty.bell, make);
        self.duty.bell.ring();
        made
    }

    /// The thread ends once its last agent has.
    pub fn close(&self) {
        self.pool.close();
        lock(&self.desk).closed = true;
        self.duty.bell.ring();
    }
}

impl Duty {
    fn run(&self, pool: &Arc<Pool>) {
        loop {
            let now = Instant::now();
            if let Some(left) = pool.stood_in_for(now) {
                thread::park_timeout(left);
                continue;
            }
            let due = lock(&self.rounds).step(now);
            let handlers_wait = pool.supervise(now);
            match due {
                Due::Now | Due::Shortly | Due::Soon => self.pause_between_steps(due, nap),
                _ if handlers_wait => nap(),
                Due::AfterStall => thread::park_timeout(STALLED_NAP),
                Due::Tidying => self.bell.sleep(|| thread::park_timeout(TIDY_PERIOD)),
                Due::WhenRung => self.bell.sleep(thread::park),
                Due::Never => return,
            }
        }
    }

    fn pause_between_steps(&self, due: Due, nap: impl FnOnce()) {
        match due {
            Due::Now => {}
            _ if self.spin => std::hint::spin_loop(),
            Due::Shortly => _ = linger(BREATH, || false),
            _ => nap(),
        }
    }
}

fn nap() {
    thread::park_timeout(NAP);
}

impl StandIn for Duty {
    fn step(&self, now: Instant) -> Due {
        lock(&self.rounds).step_if_busy(now)
    }

    fn pause(&self, due: Due) {
        self.pause_between_steps(due, || self.bell.nap_in_sleepers_place(nap));
    }

    fn hand_back(&self) {
        self.bell.hurry();
    }
}
