use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::mpsc;
use std::thread;

use umbilical::{Hub, PublishError};

use crate::support::*;

const PUBLISHERS: u64 = 4;
const EACH: u64 = 40_000;

/// Publishers of every kind against a small cap, so that the ring wraps, grows and fills.
#[test]
fn order_holds_and_every_event_is_accounted_for() {
    let hub = Hub::builder().backlog_bytes(300_000).dispatchers(2).build();
    let agent = hub.agent("a").replay_window(100).load().unwrap();
    let (seen, mut all) = (Seen::default(), agent.subscribe(custom("all")).unwrap());
    agent.tap(custom("handler"), seen.handler()).unwrap();
    let (refused, padding) = (AtomicU64::new(0), " ".repeat(20_000));
    let publish = |publisher: u64| {
        let mut batch = agent.batch();
        for n in publisher * EACH..(publisher + 1) * EACH {
            let json = format!(
                r#"{{"n":{}{n}}}"#,
                &padding[..if n % 5000 == 0 { 20_000 } else { n as usize % 150 }]
            );
            let result = match publisher {
                0 | 1 => agent.publish("custom.n", json),
                2 => agent.publish_wait("custom.n", json),
                _ => batch
                    .push("custom.n", json)
                    .map_err(Into::into)
                    .and_then(|()| if n % 10 == 9 { batch.publish() } else { Ok(()) }),
            };
            match result {
                Err(PublishError::Full { dropped }) => _ = refused.fetch_add(dropped, SeqCst),
                other => other.unwrap(),
            }
        }
    };
    thread::scope(|threads| {
        (0..PUBLISHERS).for_each(|publisher| _ = threads.spawn(move || publish(publisher)))
    });
    agent.publish_wait("test.end", "{}").unwrap();
    let events = drain(&agent, &mut all);

    let (refused, counted) = (refused.into_inner(), agent.counters());
    assert_eq!((events.len() as u64 + refused, counted.dropped), (PUBLISHERS * EACH, refused));
    assert_eq!(counted.last_seq, PUBLISHERS * EACH + 2, "each drop skips one seq");
    assert!(events.is_sorted_by(|earlier, later| earlier.seq() < later.seq()));
    assert!(seen.map(|event| event.seq()).into_iter().eq(events.iter().map(|event| event.seq())));
    for publisher in 0..PUBLISHERS {
        let own: Vec<_> = events.iter().map(number_in).filter(|n| n / EACH == publisher).collect();
        assert!(own.is_sorted_by(|earlier, later| earlier < later));
        assert!(publisher != 2 || own.len() as u64 == EACH);
    }
}

#[test]
fn a_publish_that_follows_another_threads_has_the_higher_seq() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(custom("all")).unwrap();
    let ((to_odd, odd), (to_even, even)) = (mpsc::channel(), mpsc::channel());
    to_even.send(0).unwrap();
    let relay = |from: mpsc::Receiver<u64>, to: mpsc::Sender<u64>| {
        for n in from.iter().take_while(|&n| n < 4000) {
            agent.publish("custom.n", numbered(n)).unwrap();
            let _ = to.send(n + 1);
        }
    };
    thread::scope(|threads| {
        threads.spawn(|| relay(even, to_odd));
        threads.spawn(|| relay(odd, to_even));
        threads.spawn(|| (0..50_000).for_each(|_| agent.publish_wait("noise", "{}").unwrap()));
    });
    assert!(drain(&agent, &mut all).iter().map(number_in).eq(0..4000));
}

#[test]
fn agents_that_sleep_and_wake_miss_nothing() {
    let hub = Hub::new();
    let agents: Vec<_> = (0..200)
        .map(|n| hub.agent(n.to_string()).tap(custom("t"), |_, _| Ok(())).load().unwrap())
        .collect();
    for round in 1..=10 {
        thread::sleep(std::time::Duration::from_millis(round));
        agents.iter().for_each(|agent| publish_numbers(agent, 0..1));
        eventually("each has its event", || {
            agents.iter().all(|agent| counters(agent, "t").delivered == round)
        });
    }
}
