//! The taps that an agent has for its whole life, and what they must have seen by its end.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;
use std::{panic, thread};

use umbilical::{Agent, AgentBuilder, Event, HandlerResult, Tap, TapContext, TapCounters};

use crate::totals::{Count, Totals};
use crate::traffic::{Digest, Order, PUBLISHERS, RARE, number_of, publisher_of};

const ECHO: &str = "custom.echo";

pub fn everything(name: &str) -> Tap {
    Tap::new(name).allow_wildcard().max_rate_per_sec(None)
}

pub fn rare(name: &str) -> Tap {
    Tap::new(name).types([RARE]).max_rate_per_sec(None)
}

/// A handler that checks the order of its events and counts them, then does `more`.
pub fn counting<F: FnMut(&Event, &TapContext) -> HandlerResult>(
    calls: Arc<Count>,
    mut more: F,
) -> impl FnMut(&Event, &TapContext) -> HandlerResult + use<F> {
    let mut order = Order::default();
    move |event, context| {
        order.see(event.seq());
        calls.add(1);
        more(event, context)
    }
}

/// What an inline tap, which cannot overflow, has seen.
#[derive(Default)]
pub struct Testimony {
    pub events: u64,
    pub first_seq: u64,
    pub skipped: u64,
    pub by_publisher: [Digest; PUBLISHERS],
    pub rare: u64,
    pub rare_thirds: u64,
    pub dates_gone_back: u64,
    pub is_unloaded: bool,
}

/// Testifies when the hub drops it.
struct Witness {
    seen: Testimony,
    order: Order,
    numbers: [Order; PUBLISHERS],
    timestamp: u64,
    court: Sender<Testimony>,
}

impl Witness {
    fn see(&mut self, event: &Event) {
        let (seen, event) = (&mut self.seen, event.envelope());
        let skipped = self.order.see(event.seq);
        assert_eq!(seen.events == 0, event.event_type == "agent.loaded", "{event}");
        assert!(!seen.is_unloaded, "after agent.unloaded: {event}");
        match seen.events {
            0 => seen.first_seq = event.seq,
            _ => seen.skipped += skipped,
        }
        seen.events += 1;
        seen.is_unloaded = event.event_type == "agent.unloaded";
        seen.dates_gone_back += u64::from(event.timestamp + 3_600_000 < self.timestamp);
        self.timestamp = event.timestamp;
        let Some(number) = number_of(&event) else { return };
        self.numbers[publisher_of(number)].see(number + 1);
        seen.by_publisher[publisher_of(number)].add(number);
        if event.event_type == RARE {
            seen.rare += 1;
            seen.rare_thirds += u64::from(number.is_multiple_of(3));
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.court.send(std::mem::take(&mut self.seen)).expect("the audit waits for it");
    }
}

pub struct Standing {
    testimony: Receiver<Testimony>,
    /// How often each of the other taps' handlers was called.
    calls: Vec<Arc<Count>>,
    pub relayed: Arc<Count>,
}

type Behaviour = fn(&Event, &TapContext) -> HandlerResult;

impl Standing {
    pub fn load(agent: AgentBuilder) -> (Agent, Self) {
        let (court, testimony) = channel();
        let (seen, order, numbers) = Default::default();
        let mut witness = Witness { seen, order, numbers, timestamp: 0, court };
        let mut agent = agent.tap(everything("witness").inline(), move |event, _| {
            witness.see(event);
            Ok(())
        });
        let others: [(Tap, Behaviour); 5] = [
            (everything("all"), |_, _| Ok(())),
            (rare("faulty").when("event.payload.n % 3 === 0"), fail_at_times),
            (rare("capped").max_rate_per_sec(Some(50.0)), |_, _| Ok(())),
            (rare("slow"), dawdle),
            (rare("echo").types([RARE, ECHO]).exclude_own_origin(false), echo),
        ];
        let mut calls = Vec::new();
        for (tap, behaviour) in others {
            let count = Arc::<Count>::default();
            agent = agent.tap(tap, counting(count.clone(), behaviour));
            calls.push(count);
        }
        let standing = Self { testimony, calls, relayed: Arc::default() };
        let agent = agent.load().expect("the agent loads");
        standing.pass_relay_on(&agent);
        (agent, standing)
    }

    /// Replaces a tap, whose generations must between them get each of its events once.
    pub fn pass_relay_on(&self, agent: &Agent) {
        let handler = counting(self.relayed.clone(), |_, _| Ok(()));
        agent.replace_tap(rare("relay").inline(), handler).expect("the agent is loaded");
    }

    /// For an agent that has been unloaded.
    pub fn audit(self, agent: &Agent, totals: &Totals) -> Testimony {
        let (mut seen, taps) =
            (self.testimony.recv().expect("the witness testifies"), agent.taps());
        assert!(seen.is_unloaded, "no agent.unloaded");
        assert_eq!(self.relayed.get(), seen.rare, "events relayed");
        let calls = self.calls.iter().map(|calls| calls.get());
        let calls = [seen.events].into_iter().chain(calls);
        // The event that ends a chain is kept from every handler, the witness included.
        seen.events += taps[0].loop_cut;
        seen.skipped = seen.skipped.strict_sub(taps[0].loop_cut);
        for (tap, calls) in taps.iter().zip(calls) {
            check_sum(tap);
            assert_eq!((tap.delivered + tap.failed, tap.queued), (calls, 0), "{tap:?}");
            match tap.name.as_str() {
                "witness" | "all" => assert_eq!(tap.matched, seen.events, "{tap:?}"),
                "faulty" => assert_eq!(tap.matched, seen.rare_thirds, "{tap:?}"),
                "echo" => assert_eq!(tap.matched, seen.rare + count_of(agent, ECHO), "{tap:?}"),
                _ => assert_eq!(tap.matched, seen.rare, "{tap:?}"),
            }
            totals.delivered.add(tap.delivered);
            totals.failed.add(tap.failed);
            totals.rate_limited.add(tap.rate_limited);
            totals.overflowed.add(tap.overflowed);
            totals.loop_cut.add(tap.loop_cut);
        }
        seen
    }
}

fn count_of(agent: &Agent, event_type: &str) -> u64 {
    agent.events_by_type().get(event_type).copied().unwrap_or(0)
}

pub fn check_sum(tap: &TapCounters) {
    assert!(tap.queued <= tap.matched, "{tap:?}");
    assert_eq!(tap.matched, tap.delivered + tap.lost() + tap.queued, "{tap:?}");
}

fn fail_at_times(event: &Event, _: &TapContext) -> HandlerResult {
    match event.seq() % 16 {
        // Unlike `panic!`, this passes by the hook that ends the run.
        0 => panic::resume_unwind(Box::new("on purpose")),
        1 => Err("on purpose".into()),
        _ => Ok(()),
    }
}

fn dawdle(event: &Event, _: &TapContext) -> HandlerResult {
    if event.seq().is_multiple_of(1024) {
        thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

/// Starts a loop now and then, which only the cut ends.
fn echo(event: &Event, context: &TapContext) -> HandlerResult {
    if event.event_type() == ECHO || event.seq().is_multiple_of(64) {
        context.emit(ECHO, "{}")?;
    }
    Ok(())
}
