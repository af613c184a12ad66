//! Readers that stall, leave and come back.

use std::collections::BTreeMap;
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use umbilical::{Agent, StreamItem};

use crate::Soak;
use crate::taps::everything;
use crate::traffic::{Order, number_of};

fn stall_at_times(rng: &mut Rng) {
    if rng.u8(..32) == 0 {
        thread::sleep(Duration::from_millis(rng.u64(..100)));
    }
}

/// Every cursor must be either read or announced as missed, until the hub shuts down.
pub fn follow_stream(soak: &Soak, mut rng: Rng) {
    let (mut reader, mut cursor) = (soak.hub.stream(0), 0);
    let mut orders = BTreeMap::<String, Order>::new();
    while let Some(item) = reader.recv() {
        match item {
            StreamItem::Events { first_cursor, events } => {
                assert_eq!(first_cursor, cursor + 1);
                cursor += events.len() as u64;
                let id = events.envelopes().next().and_then(|event| event.agent_id);
                let order = orders.entry(id.expect("an agent's events").into()).or_default();
                events.envelopes().for_each(|event| _ = order.see(event.seq));
            }
            StreamItem::Gap { requested_cursor, oldest_cursor, .. } => {
                assert!(requested_cursor == cursor && oldest_cursor > cursor + 1, "{item:?}");
                cursor = oldest_cursor - 1;
                soak.totals.stream_gaps.add(1);
            }
        }
        stall_at_times(&mut rng);
        if rng.u8(..64) == 0 {
            reader = soak.hub.stream(cursor);
            soak.totals.stream_reconnects.add(1);
        }
    }
    assert_eq!(cursor, *reader.buffered().end(), "the stream ended early");
}

/// Takes one subscription after another, until the agent is unloaded.
pub fn subscribe(agent: &Agent, mut rng: Rng) {
    let mut order = Order::default();
    while let Ok(mut subscription) = agent.subscribe(everything("subscriber")) {
        let mut received = 0;
        for _ in 0..rng.u32(..200) {
            let Some(events) = subscription.recv_batch() else { break };
            for event in events.envelopes() {
                order.see(event.seq);
                number_of(&event);
                received += 1;
            }
            stall_at_times(&mut rng);
        }
        let counters = agent.taps().into_iter().find(|tap| tap.name == "subscriber");
        assert_eq!(counters.map(|tap| tap.delivered), Some(received));
    }
}

/// A page that claims no gap must leave nothing out.
pub fn read_window(agent: &Agent, rng: &mut Rng) {
    let since = agent.counters().last_seq.saturating_sub(rng.u64(..3000)).max(1);
    let (page, mut order) = (agent.replay(Some(since), rng.usize(1..2000)), Order::default());
    order.see(since);
    for event in &page.events {
        assert!(order.see(event.seq()) == 0 || page.gap, "a silent gap before {event:?}");
        number_of(&event.envelope());
    }
}
