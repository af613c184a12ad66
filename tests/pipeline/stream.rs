use std::time::Duration;

use umbilical::{Hub, StreamItem, StreamReader};

use crate::support::*;

/// The cursor, agent and `seq` of what can be read now, and the gaps' (requested, oldest).
type Read = (Vec<(u64, Option<String>, u64)>, Vec<(u64, u64)>);

fn read(reader: &mut StreamReader) -> Read {
    let (mut seen, mut gaps) = Read::default();
    while let Some(item) = reader.recv_timeout(Duration::ZERO) {
        match item {
            StreamItem::Events { first_cursor, events } => {
                let numbered = (first_cursor..).zip(events.envelopes());
                seen.extend(
                    numbered
                        .map(|(cursor, event)| (cursor, event.agent_id.map(Into::into), event.seq)),
                );
            }
            StreamItem::Gap { requested_cursor, oldest_cursor, .. } => {
                gaps.push((requested_cursor, oldest_cursor))
            }
        }
    }
    (seen, gaps)
}

#[test]
fn it_has_every_agents_events_and_the_daemons() {
    let (hub, agent) = hub_with_agent();
    hub.flush().unwrap();
    let mut live = hub.stream(u64::MAX);
    hub.daemon().publish("daemon.started", "{}").unwrap();
    hub.flush().unwrap();
    let mut batch = agent.batch();
    (0..3).for_each(|_| batch.push("custom.x", "{}").unwrap());
    batch.publish().unwrap();
    hub.flush().unwrap();
    let of_agent = |cursor, seq| (cursor, Some("a".to_owned()), seq);
    let all = [of_agent(1, 1), (2, None, 0), of_agent(3, 2), of_agent(4, 3), of_agent(5, 4)];
    assert_eq!(read(&mut live).0, all[1..]);
    for since in 0..=5 {
        assert_eq!(read(&mut hub.stream(since as u64)), (all[since..].to_vec(), vec![]));
    }
    hub.shutdown();
    assert!(live.recv().is_some() && live.recv().is_none(), "agent.unloaded, then the end");
}

#[test]
fn a_reader_that_falls_off_is_told_and_goes_on() {
    let hub = Hub::builder().stream_bytes(100_000).build();
    let mut reader = hub.stream(0);
    publish_numbers(&hub.agent("a").load().unwrap(), 0..9999);
    hub.flush().unwrap();
    let (seen, gaps) = read(&mut reader);
    assert_eq!(gaps, [(0, seen[0].0)]);
    assert!(seen.iter().map(|event| event.0).eq(seen[0].0..=10_000));
}
