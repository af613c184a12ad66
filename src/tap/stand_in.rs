//! A thread of the pool that empties the line quickly *stands in* for the dispatcher: it takes a
//! step, runs the handlers that this wakes, and so on. Events then cross one thread instead of two.
//! It hands the work back when handlers take long, and the dispatcher takes it back if one stalls.

use std::thread::ThreadId;
use std::time::{Duration, Instant};

/// How long a stand-in may spend in handlers between two steps.
pub(super) const QUICK: Duration = Duration::from_micros(100);
/// How long it may go without a step. The dispatcher wakes that often to look, which in a flood
/// takes a core from somebody who needs it.
const TERM: Duration = Duration::from_micros(500);
const FLOOD_TERM: Duration = Duration::from_millis(2);
/// How long a backlog is watched before it is blamed on handlers. An interrupt can pass for one.
const BACKLOG_TRIAL: Duration = Duration::from_millis(2);
/// How long handlers that got in the way are left to other threads.
const VACANCY: Duration = Duration::from_millis(100);

/// The dispatcher's work, as a thread of the pool does it.
pub(crate) trait StandIn: Send + Sync {
    /// Routes some events.
    fn step(&self, now: Instant) -> Due;

    fn pause(&self, due: Due);

    fn hand_back(&self);
}

/// When a dispatcher's next step is due, soonest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Due {
    Now,
    /// Traffic is so heavy that a nap could fill a ring.
    Shortly,
    /// Traffic is recent.
    Soon,
    /// Events wait for the store to reserve their numbers.
    AfterStall,
    /// When the bell rings, or it is time to tidy.
    Tidying,
    WhenRung,
    Never,
}

impl Due {
    pub fn is_busy(self) -> bool {
        self <= Self::Soon
    }
}

/// Where a thread's time went since it last asked for the post.
#[derive(Clone, Copy, Default)]
pub(super) struct Spent {
    pub in_steps: Duration,
    pub in_handlers: Duration,
}

/// The stand-in's place, which one thread at most holds.
#[derive(Default)]
pub(super) struct Post {
    /// With the end of its term.
    holder: Option<(ThreadId, Instant)>,
    vacant_until: Option<Instant>,
    while_behind: Spent,
}

impl Post {
    /// Takes or keeps the post, if that is wise, for one more step. `due` is from the last step
    /// that this thread took, if it has.
    pub fn ask(&mut self, me: ThreadId, now: Instant, due: Option<Due>, spent: Spent) -> bool {
        if self.holder.is_some_and(|(holder, _)| holder != me) {
            return false;
        }
        let mut total = std::mem::take(&mut self.while_behind);
        if due == Some(Due::Now) {
            total.in_steps += spent.in_steps;
            total.in_handlers += spent.in_handlers;
            if total.in_steps + total.in_handlers < BACKLOG_TRIAL {
                self.while_behind = total;
            } else if total.in_handlers > 2 * total.in_steps {
                self.vacant_until = Some(now + VACANCY);
            }
        }
        // In a flood, a long call more often means that the thread lost its core for a while.
        if due == Some(Due::Soon) && spent.in_handlers > QUICK {
            self.vacant_until = Some(now + VACANCY);
        }
        let is_granted = due.is_none_or(Due::is_busy)
            && spent.in_handlers <= QUICK
            && self.vacant_until.is_none_or(|until| now > until);
        if is_granted {
            let term = if matches!(due, Some(Due::Now | Due::Shortly)) { FLOOD_TERM } else { TERM };
            self.holder = Some((me, now + term));
        }
        is_granted
    }

    /// Says whether it held the post.
    pub fn resign(&mut self, me: ThreadId) -> bool {
        self.holder.take_if(|(holder, _)| *holder == me).is_some()
    }

    /// How much of its term the holder has left. One that has none is dismissed.
    pub fn time_left(&mut self, now: Instant) -> Option<Duration> {
        self.holder.take_if(|(_, end)| now >= *end);
        self.holder.map(|(_, end)| end - now)
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const SOON: Option<Due> = Some(Due::Soon);
    const BEHIND: Option<Due> = Some(Due::Now);

    fn spent(in_steps: u64, in_handlers: u64) -> Spent {
        let [in_steps, in_handlers] = [in_steps, in_handlers].map(Duration::from_micros);
        Spent { in_steps, in_handlers }
    }

    #[test]
    fn one_thread_holds_the_post_until_it_is_overdue() {
        let (mut post, now, me) = (Post::default(), Instant::now(), thread::current().id());
        let other = thread::spawn(|| ()).thread().id();
        assert!(post.ask(me, now, SOON, spent(5, 5)));
        assert!(!post.ask(other, now, SOON, spent(5, 5)));
        assert_eq!(post.time_left(now + QUICK), Some(TERM - QUICK));
        assert_eq!(post.time_left(now + TERM), None);
        assert!(!post.resign(me));
    }

    #[test]
    fn a_slow_call_in_light_traffic_is_remembered() {
        let (mut post, now, me) = (Post::default(), Instant::now(), thread::current().id());
        assert!(!post.ask(me, now, SOON, spent(5, 300)));
        assert!(!post.ask(me, now + VACANCY / 2, SOON, spent(5, 5)));
        assert!(post.ask(me, now + VACANCY * 2, SOON, spent(5, 5)));
    }

    #[test]
    fn only_a_lasting_backlog_is_blamed_on_handlers() {
        let (mut post, now, me) = (Post::default(), Instant::now(), thread::current().id());
        let mut ask = |now, due, spent| post.ask(me, now, due, spent);
        assert!((0..100).all(|_| ask(now, SOON, spent(5, 90))));
        assert!((0..1000).all(|n| ask(now, BEHIND, spent(5, if n % 50 == 0 { 90 } else { 5 }))));
        assert!(!(0..100).all(|_| ask(now, BEHIND, spent(5, 90))));
        assert!(!ask(now, BEHIND, spent(5, 5)));
        assert!(ask(now + 2 * VACANCY, BEHIND, spent(5, 5)));
    }
}
