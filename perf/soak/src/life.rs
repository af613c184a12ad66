//! An agent from its load to its unload, and the audit after it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use umbilical::Agent;

use crate::taps::{Standing, check_sum, counting, everything, rare};
use crate::traffic::{PUBLISHERS, Publisher};
use crate::{Soak, readers};

#[derive(Clone, Copy, PartialEq)]
pub enum Span {
    /// Shows what leaks while an agent lives.
    WholeRun,
    /// Shows what leaks when one goes.
    Brief,
}

/// Loads an agent of this id again and again, until the run is over.
pub fn repeat(soak: &Soak, id: &str, span: Span, mut rng: Rng) {
    let mut last_seq = 0;
    while !soak.is_over.load(Relaxed) {
        last_seq = live(soak, id, span, last_seq, rng.fork());
    }
}

fn live(soak: &Soak, id: &str, span: Span, last_seq: u64, mut rng: Rng) -> u64 {
    let (agent, standing) = Standing::load(soak.hub.agent(id).replay_window(rng.usize(1..2000)));
    let (steps, is_cut_off) = match span {
        Span::WholeRun => (u64::MAX, false),
        Span::Brief => (rng.u64(..40), rng.bool()),
    };
    let (agent, is_ending) = (&agent, &AtomicBool::new(false));
    let publishers = thread::scope(|threads| {
        let publishers: [_; PUBLISHERS] = std::array::from_fn(|place| {
            let (mut publisher, mut rng) = (Publisher::new(agent, place), rng.fork());
            threads.spawn(move || {
                let mut is_open = true;
                while is_open && !is_ending.load(Relaxed) {
                    let before = publisher.accepted.count;
                    // A batch that an unload cuts off does not say how far it came.
                    is_open = publisher.burst(&mut rng, !is_cut_off);
                    soak.totals.accepted.add(publisher.accepted.count - before);
                }
                publisher
            })
        });
        let reader_rng = rng.fork();
        threads.spawn(move || readers::subscribe(agent, reader_rng));
        for _ in (0..steps).take_while(|_| !soak.is_over.load(Relaxed)) {
            thread::sleep(Duration::from_millis(rng.u64(..10)));
            meddle(soak, agent, &standing, &mut rng);
        }
        if is_cut_off {
            soak.hub.unload(id);
        }
        is_ending.store(true, Relaxed);
        let publishers = publishers.map(|thread| thread.join().expect("a panic ends the process"));
        soak.hub.unload(id);
        publishers
    });

    let (seen, counters) = (standing.audit(agent, &soak.totals), agent.counters());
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
