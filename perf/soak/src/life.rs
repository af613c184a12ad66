//! An agent from its load to its unload, and the audit after it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fastrand::Rng;
use umbilical::Agent;

use crate::taps::{Standing, check_sum, counting, everything, rare};
use crate::traffic::{PUBLISHERS, Publisher};
use crate::{Soak, readers};

/// Loads an agent of this id again and again until the lap is over, which shows what leaks when one
/// goes. Gives its latest `seq`.
pub fn come_and_go(soak: &Soak, id: &str, mut last_seq: u64, mut rng: Rng) -> u64 {
    while !soak.is_resting.load(Relaxed) {
        let mut life = Life::begin(soak, id, last_seq, &mut rng);
        life.is_cut_off = rng.bool();
        life.work(rng.u64(..40), rng.fork());
        last_seq = life.end();
    }
    last_seq
}

pub struct Life<'a> {
    soak: &'a Soak,
    agent: Agent,
    standing: Standing,
    publishers: [Publisher; PUBLISHERS],
    subscriber: JoinHandle<()>,
    /// The latest `seq` of the life before.
    last_seq: u64,
    /// It is unloaded while its publishers are at work.
    is_cut_off: bool,
}

impl<'a> Life<'a> {
    pub fn begin(soak: &'a Soak, id: &str, last_seq: u64, rng: &mut Rng) -> Self {
        let builder = soak.hub.agent(id).replay_window(rng.usize(1..2000));
        let (agent, standing) = Standing::load(builder);
        let publishers = std::array::from_fn(|place| Publisher::new(&agent, place));
        let (subscribed, rng) = (agent.clone(), rng.fork());
        let subscriber = thread::spawn(move || readers::subscribe(&subscribed, rng));
        Self { soak, agent, standing, publishers, subscriber, last_seq, is_cut_off: false }
    }

    /// Publishes, and meddles `steps` times or until the lap is over.
    pub fn work(&mut self, steps: u64, mut rng: Rng) {
        let (soak, is_cut_off, is_ending) = (self.soak, self.is_cut_off, &AtomicBool::new(false));
        thread::scope(|threads| {
            for publisher in &mut self.publishers {
                let mut rng = rng.fork();
                threads.spawn(move || {
                    let mut is_open = true;
                    while is_open && !is_ending.load(Relaxed) {
                        let before = publisher.accepted.count;
                        // A batch that an unload cuts off does not say how far it came.
                        is_open = publisher.burst(&mut rng, !is_cut_off);
                        soak.totals.accepted.add(publisher.accepted.count - before);
                    }
                });
            }
            for _ in (0..steps).take_while(|_| !soak.is_resting.load(Relaxed)) {
                thread::sleep(Duration::from_millis(rng.u64(..10)));
                meddle(soak, &self.agent, &self.standing, &mut rng);
            }
            if is_cut_off {
                soak.hub.unload(self.agent.id());
            }
            is_ending.store(true, Relaxed);
        });
    }

    /// Unloads the agent and audits it. Gives its latest `seq`.
    pub fn end(self) -> u64 {
        let Self { soak, agent, standing, publishers, subscriber, last_seq, is_cut_off } = self;
        soak.hub.unload(agent.id());
        subscriber.join().expect("a panic ends the process");

        let (seen, counters) = (standing.audit(&agent, &soak.totals), agent.counters());
        assert_eq!(seen.by_publisher, publishers.each_ref().map(|publisher| publisher.accepted));
        assert_eq!(seen.first_seq, last_seq + 1, "the first seq of a load");
        assert_eq!(counters.published, seen.events);
        assert_eq!(counters.published, agent.events_by_type().values().sum::<u64>());
        assert_eq!(counters.last_seq, last_seq + seen.events + seen.skipped);
        let refused = publishers.iter().map(|publisher| publisher.refused).sum();
        // Handlers' events are dropped too, and a drop that races the unload has no `seq` to skip.
        let least_skipped = if is_cut_off { 0 } else { refused };
        assert!(counters.dropped >= refused, "{refused} refused, {counters:?}");
        assert!(
            (least_skipped..=counters.dropped).contains(&seen.skipped),
            "{} skipped, {refused} refused, {counters:?}",
            seen.skipped
        );
        soak.totals.loads.add(1);
        soak.totals.published.add(counters.published);
        soak.totals.dropped.add(counters.dropped);
        soak.totals.dates_gone_back.add(seen.dates_gone_back);
        counters.last_seq
    }
}

/// One of the things that a host does to a running agent.
fn meddle(soak: &Soak, agent: &Agent, standing: &Standing, rng: &mut Rng) {
    match rng.u8(..8) {
        0 => agent.taps().iter().for_each(check_sum),
        1 => readers::read_window(agent, rng),
        2 => agent.flush().expect("no tap is durable"),
        3 | 4 => {
            standing.pass_relay_on(agent);
            soak.totals.tap_changes.add(1);
        }
        _ => {
            let name = format!("visitor-{}", rng.u8(..3));
            if !agent.remove_tap(&name) {
                let tap = if rng.u8(..4) == 0 { everything(&name) } else { rare(&name) };
                agent.tap(tap, counting(Arc::default(), |_, _| Ok(()))).expect("its name is free");
            }
            soak.totals.tap_changes.add(1);
        }
    }
}
