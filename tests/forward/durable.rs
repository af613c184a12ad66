use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tempfile::tempdir;
use umbilical::spool::{self, Choice};
use umbilical::{
    Agent, Clock, Event, HandlerError, HandlerResult, Hub, PublishError, StateFolder, Tap,
    TapContext,
};

use crate::{block_on, counters, eventually, number, publish, with_state};

fn tap() -> Tap {
    Tap::new("out").types(["custom.n"]).max_rate_per_sec(None).durable()
}

/// A handler that keeps what it is given, and can be down.
#[derive(Clone, Default)]
struct Store {
    is_down: Arc<AtomicBool>,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Store {
    fn down() -> Self {
        Self { is_down: Arc::new(true.into()), ..Self::default() }
    }

    fn handler(&self) -> impl FnMut(&Event, &TapContext) -> HandlerResult + use<> {
        let store = self.clone();
        move |event, _| {
            if store.is_down.load(SeqCst) {
                return Err(HandlerError::Unavailable("down".into()).into());
            }
            store.lines.lock().unwrap().push(event.to_string());
            Ok(())
        }
    }

    fn load(&self, hub: &Hub, id: &str) -> Agent {
        hub.agent(id).tap(tap(), self.handler()).load().unwrap()
    }

    fn numbers(&self) -> Vec<u64> {
        self.lines.lock().unwrap().iter().map(|line| number(line)).collect()
    }
}

#[test]
fn it_needs_a_state_folder_and_a_handler() {
    let hub = Hub::new();
    let error = hub.agent("a").tap(tap(), |_, _| Ok(())).load().unwrap_err();
    assert!(error.to_string().contains("needs a state folder"), "{error}");
    let folder = tempdir().unwrap();
    let hub = with_state(&folder).build();
    let error = hub.agent("a").load().unwrap().subscribe(tap()).unwrap_err();
    assert!(error.to_string().contains("subscription"), "{error}");
}

#[test]
fn events_come_back_from_the_spool_unchanged() {
    let (folder, store) = (tempdir().unwrap(), Store::default());
    let hub = with_state(&folder).build();
    let agent = store.load(&hub, "Ägent one");
    let mut live = agent.subscribe(Tap::new("live").types(["custom.n"])).unwrap();
    let large = format!("{{\"text\":\"{}\"}}", "é".repeat(1 << 20));
    for payload in [r#"{"n":12345678901234567890,"s":"\ud83d"}"#, "{\n}", &large] {
        agent.in_loop("").turn("t\"1").publish_wait("custom.n", payload).unwrap();
    }
    publish(&agent, 0..5000);
    hub.shutdown();
    let expected: Vec<_> = live.iter().map(|event| event.to_string()).collect();
    assert!(*store.lines.lock().unwrap() == expected);
    assert_eq!(spool::list(&folder, Choice::default()).unwrap(), []);
}

#[test]
fn a_flush_commits_without_the_receiver_and_the_next_load_delivers() {
    let (folder, store) = (tempdir().unwrap(), Store::down());
    let hub = with_state(&folder).drain_timeout(Duration::from_millis(100)).build();
    let agent = store.load(&hub, "a");
    publish(&agent, 0..3000);
    agent.flush().unwrap();
    assert_eq!(spool::list(&folder, Choice::default()).unwrap()[0].waiting, 3000);
    hub.shutdown();
    assert_eq!((counters(&agent).queued, counters(&agent).lost()), (3000, 0));
    drop((hub, agent));

    store.is_down.store(false, SeqCst);
    let hub = with_state(&folder).build();
    let agent = store.load(&hub, "a");
    publish(&agent, 3000..3010);
    hub.shutdown();
    assert_eq!(store.numbers(), Vec::from_iter(0..3010));
    assert_eq!((counters(&agent).matched, counters(&agent).delivered), (3010, 3010));
}

#[test]
fn a_tap_that_replaces_another_takes_over_its_backlog() {
    let (folder, old, new) = (tempdir().unwrap(), Store::default(), Store::default());
    let hub = with_state(&folder).build();
    let agent = old.load(&hub, "a");
    publish(&agent, 0..10);
    eventually(|| old.numbers().len() == 10);
    old.is_down.store(true, SeqCst);
    for round in 1..4 {
        publish(&agent, round * 10..round * 10 + 10);
        agent.replace_tap(tap(), if round < 3 { &old } else { &new }.handler()).unwrap();
    }
    publish(&agent, 40..50);
    hub.shutdown();
    assert_eq!(new.numbers(), Vec::from_iter(10..50));
    assert_eq!((counters(&agent).matched, counters(&agent).queued), (40, 0));
}

#[test]
fn an_event_that_never_succeeds_is_set_aside_and_can_be_queued_again() {
    let (folder, tries) = (tempdir().unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (hub, seen) = (with_state(&folder).build(), tries.clone());
    let handler = move |event: &Event, _: &TapContext| {
        let n = number(&event.to_string());
        seen.lock().unwrap().push(n);
        match n {
            1 => Err(HandlerError::Refused("too big".into()).into()),
            2 => Err("a bug".into()),
            _ => Ok(()),
        }
    };
    let agent = hub.agent("a").tap(tap(), handler).load().unwrap();
    publish(&agent, 0..4);
    eventually(|| counters(&agent).delivered == 2);
    hub.shutdown();
    assert_eq!(*tries.lock().unwrap(), [0, 1, 2, 2, 2, 2, 2, 2, 2, 2, 3]);
    assert_eq!(counters(&agent).failed, 2);
    let aside = spool::set_aside(&folder, Choice::default()).unwrap().map(Result::unwrap);
    let aside: Vec<_> = aside.map(|it| (it.event.seq(), it.error)).collect();
    assert_eq!(aside, [(3, "too big".into()), (4, "a bug".into())]);
    drop((hub, agent));

    let (state, store) = (StateFolder::open(&folder).unwrap(), Store::default());
    assert_eq!(spool::retry(&state, Choice { tap: Some("other"), agent_id: None }).unwrap(), 0);
    assert_eq!(spool::retry(&state, Choice::default()).unwrap(), 2);
    let hub = Hub::builder().state(state).build();
    store.load(&hub, "a");
    eventually(|| store.numbers() == [1, 2]);
}

#[test]
fn the_rate_paces_and_drops_nothing() {
    let (folder, store, clock) = (tempdir().unwrap(), Store::default(), Clock::manual(1000));
    let hub = with_state(&folder).clock(clock.clone()).drain_timeout(Duration::ZERO).build();
    let paced = tap().max_rate_per_sec(Some(50.0));
    let agent = hub.agent("a").tap(paced, store.handler()).load().unwrap();
    publish(&agent, 0..120);
    for allowed in [50, 100, 120] {
        eventually(|| counters(&agent).delivered >= allowed);
        assert_eq!(store.numbers(), Vec::from_iter(0..allowed));
        clock.advance(Duration::from_secs(1));
    }
    assert_eq!(counters(&agent).lost(), 0);
}

#[test]
fn a_chain_through_the_spool_is_still_cut() {
    let folder = tempdir().unwrap();
    let hub = with_state(&folder).build();
    let echo = |_: &Event, context: &TapContext| Ok(context.emit("custom.n", "{}")?);
    let agent = hub.agent("a").tap(tap().exclude_own_origin(false), echo).load().unwrap();
    publish(&agent, 0..1);
    eventually(|| counters(&agent).loop_cut == 1 && counters(&agent).queued == 0);
    assert_eq!(counters(&agent).delivered, 16);
}

fn small_hub(folder: &tempfile::TempDir) -> Hub {
    let builder = with_state(folder).spool_bytes(200_000);
    builder.tap_queue_bytes(256 << 10).backlog_bytes(64 << 10).build()
}

#[test]
fn at_the_cap_waiting_publishers_are_held_and_other_taps_go_on() {
    let (folder, stuck, other) = (tempdir().unwrap(), Store::down(), Store::default());
    let hub = small_hub(&folder);
    let (agent, neighbour) = (stuck.load(&hub, "a"), other.load(&hub, "b"));
    thread::scope(|scope| {
        let publisher = scope.spawn(|| publish(&agent, 0..30_000));
        eventually(|| agent.logs().iter().any(|it| it.message.contains("has filled its spool")));
        publish(&neighbour, 0..5000);
        eventually(|| counters(&neighbour).delivered == 5000);
        assert!(!publisher.is_finished());
        stuck.is_down.store(false, SeqCst);
    });
    eventually(|| counters(&agent).delivered + counters(&agent).lost() == 30_000);
    assert_eq!(stuck.numbers(), Vec::from_iter(0..30_000));
}

#[test]
fn at_the_cap_other_losses_are_counted_and_fail_the_flush() {
    let (folder, store) = (tempdir().unwrap(), Store::down());
    let hub = small_hub(&folder);
    let agent = store.load(&hub, "a");
    eventually(|| {
        (0..500).for_each(|_| _ = agent.publish("custom.n", r#"{"n":0}"#));
        counters(&agent).overflowed > 0
    });
    store.is_down.store(false, SeqCst);
    assert!(agent.flush().unwrap_err().to_string().contains("overflowed"));
    agent.flush().unwrap();
    hub.shutdown();
    assert_eq!(counters(&agent).delivered, store.numbers().len() as u64);
}

#[test]
fn at_the_cap_an_unload_commits_the_queue_of_a_stuck_handler() {
    let folder = tempdir().unwrap();
    let hub = with_state(&folder).spool_bytes(1).drain_timeout(Duration::from_millis(50)).build();
    let (_release, gate) = std::sync::mpsc::channel::<()>();
    let agent = hub.agent("a").tap(tap(), move |_, _| Ok(gate.recv()?)).load().unwrap();
    publish(&agent, 0..1);
    agent.flush().unwrap();
    (0..9).for_each(|_| agent.publish("custom.n", r#"{"n":1}"#).unwrap());
    eventually(|| agent.logs().iter().any(|it| it.message.contains("has filled its spool")));
    hub.shutdown();
    assert_eq!(spool::list(&folder, Choice::default()).unwrap()[0].waiting, 10);
}

#[test]
fn a_failed_commit_is_an_error_and_is_made_good_later() {
    let (folder, store) = (tempdir().unwrap(), Store::default());
    let hub = with_state(&folder).build();
    let agent = store.load(&hub, "a");
    let rival = rusqlite::Connection::open(folder.path().join("spool.db")).unwrap();
    rival.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut batch = agent.batch();
    batch.push("custom.n", r#"{"n":0}"#).unwrap();
    let confirmed = block_on(batch.publish_confirmed());
    assert!(matches!(confirmed, Err(PublishError::NotCommitted(_))), "{confirmed:?}");
    assert!(agent.flush().unwrap_err().to_string().contains("spool.db"));
    assert_eq!(store.numbers(), [0; 0]);
    drop(rival);
    eventually(|| agent.flush().is_ok());
    eventually(|| store.numbers() == [0]);
}

#[test]
fn a_stuck_handler_holds_up_neither_commits_nor_the_unload() {
    let folder = tempdir().unwrap();
    let hub = with_state(&folder).drain_timeout(Duration::from_millis(50)).build();
    let (release, gate) = std::sync::mpsc::channel::<()>();
    let agent = hub.agent("a").tap(tap(), move |_, _| Ok(gate.recv()?)).load().unwrap();
    publish(&agent, 0..10);
    agent.flush().unwrap();
    let started = Instant::now();
    assert!(!hub.shutdown());
    assert!(started.elapsed() < crate::PATIENCE);
    assert_eq!(spool::list(&folder, Choice::default()).unwrap()[0].waiting, 10);
    drop(release);
}

#[test]
fn a_spool_of_a_later_version_is_refused() {
    let folder = tempdir().unwrap();
    let file = rusqlite::Connection::open(folder.path().join("spool.db")).unwrap();
    file.pragma_update(None, "user_version", 99).unwrap();
    let hub = with_state(&folder).build();
    let error = hub.agent("a").tap(tap(), |_, _| Ok(())).load().unwrap_err();
    assert!(error.to_string().contains("format 99"), "{error}");
}
