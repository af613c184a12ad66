use std::time::Duration;

use umbilical::config::AgentConfig;
use umbilical::{Hub, LoadError, PublishError, Tap};

use crate::support::*;

fn config(taps: &[(&str, &str, &str)]) -> AgentConfig {
    let tap = |(name, lambda, event_type): &(&str, &str, &str)| serde_json::json!({"name": name, "lambda": lambda, "filter": {"event_types": [event_type]}});
    let document = serde_json::json!({"umbilical_taps": taps.iter().map(tap).collect::<Vec<_>>()});
    AgentConfig::from_json("a", &document.to_string()).unwrap()
}

#[test]
fn a_tap_sees_loaded_first_and_unloaded_last_even_when_its_bucket_is_empty() {
    let (hub, seen) = (Hub::builder().clock(umbilical::Clock::manual(0)).build(), Seen::default());
    let tap = Tap::new("all").allow_wildcard().max_rate_per_sec(Some(2.0));
    let agent = hub.agent("a").tap(tap, seen.handler()).load().unwrap();
    publish_numbers(&agent, 0..5);
    drop(hub);
    assert_eq!(seen.types(), ["agent.loaded", "custom.n", "agent.unloaded"]);
    assert_eq!(agent.publish("custom.x", "{}"), Err(PublishError::Closed));
    assert_eq!(agent.publish_wait("custom.x", "{}"), Err(PublishError::Closed));
    assert_eq!(counters(&agent, "all").rate_limited, 4);
    agent.flush().unwrap();
}

#[test]
fn every_publish_that_succeeds_during_an_unload_is_delivered() {
    for _ in 0..20 {
        let (hub, agent) = hub_with_agent();
        let mut all = agent.subscribe(Tap::new("all").allow_wildcard()).unwrap();
        let accepted = std::thread::scope(|threads| {
            let publish =
                || (0..20_000).take_while(|_| agent.publish("custom.x", "{}").is_ok()).count();
            let publishers = [threads.spawn(publish), threads.spawn(publish)];
            std::thread::sleep(Duration::from_millis(1));
            hub.unload("a").unwrap();
            publishers.map(|publisher| publisher.join().unwrap()).iter().sum::<usize>()
        });
        let events: Vec<_> = all.iter().collect();
        assert_eq!((events.len(), events[accepted].event_type()), (accepted + 1, "agent.unloaded"));
    }
}

#[test]
fn an_unload_gives_up_on_a_stuck_handler_and_counts_what_it_had_left() {
    let hub = Hub::builder().drain_timeout(Duration::from_secs(2)).build();
    let ((gate, stuck), seen) = (Gate::new(), Seen::default());
    let agent = hub
        .agent("a")
        .tap(custom("stuck"), stuck)
        .tap(Tap::new("all").allow_wildcard(), seen.handler());
    let agent = agent.load().unwrap();
    publish_numbers(&agent, 0..50);
    gate.wait_until_entered();
    assert!(!hub.shutdown());
    let logs = agent.logs();
    assert!(logs.iter().any(|entry| entry.message.contains("\"stuck\" missed the")), "{logs:?}");
    eventually("the healthy tap sees the end", || seen.types().len() == 52);
    drop(gate);
    eventually("the rest is counted", || counters(&agent, "stuck").queued == 0);
    assert_eq!(
        (counters(&agent, "stuck").delivered, counters(&agent, "stuck").overflowed),
        (1, 49)
    );
}

#[test]
fn an_id_is_loaded_once_and_goes_on_counting_when_loaded_again() {
    let (hub, first) = hub_with_agent();
    assert!(matches!(hub.agent("a").load(), Err(LoadError::AlreadyLoaded(_))));
    assert!(matches!(hub.agent("").load(), Err(LoadError::Id(_))));
    assert!(hub.unload("a").is_some() && hub.get("a").is_none() && hub.unload("a").is_none());
    assert!(matches!(
        hub.agent("a").tap(Tap::new("all"), |_, _| Ok(())).load(),
        Err(LoadError::Tap(_))
    ));
    let second = hub.agent("a").load().unwrap();
    second.flush().unwrap();
    assert_eq!((first.counters().last_seq, second.counters().last_seq), (2, 3));
    hub.shutdown();
    assert!(matches!(hub.agent("b").load(), Err(LoadError::Closed)));
}

#[test]
fn a_config_names_host_handlers_and_a_typo_gets_the_nearest() {
    let seen = Seen::default();
    let hub = Hub::builder().handler("audit", seen.handler()).build();
    let error = hub.load(config(&[("t", "audti", "custom.n")])).unwrap_err().to_string();
    assert!(
        error.contains("umbilical_taps[0]") && error.contains("did you mean \"audit\""),
        "{error}"
    );
    let agent = hub.load(config(&[("t", "audit", "custom.n")])).unwrap();
    agent.with_source("lambda:audit").publish("custom.n", numbered(0)).unwrap();
    publish_numbers(&agent, 1..3);
    agent.flush().unwrap();
    assert_eq!(seen.map(number_in), [1, 2]);
}

#[test]
fn reconfiguring_keeps_unchanged_taps_and_a_bad_config_changes_nothing() {
    let hub = Hub::builder().handler("h", |_, _| Ok(())).build();
    let agent = hub
        .load(config(&[
            ("same", "h", "custom.n"),
            ("edited", "h", "custom.n"),
            ("gone", "h", "custom.n"),
        ]))
        .unwrap();
    let mut changes = agent.subscribe(Tap::new("code").types(["config.changed"])).unwrap();
    publish_numbers(&agent, 0..3);
    assert!(agent.reconfigure(config(&[("new", "missing", "custom.n")])).is_err());
    assert!(agent.reconfigure(config(&[("code", "h", "custom.n")])).is_err());
    agent
        .reconfigure(config(&[("same", "h", "custom.n"), ("edited", "h", "custom.other")]))
        .unwrap();
    publish_numbers(&agent, 3..5);
    let changes = drain(&agent, &mut changes);
    assert!(
        changes.len() == 1
            && changes[0].payload().as_str().contains(r#""changed_keys":["umbilical_taps"]"#)
    );
    let taps: Vec<_> = agent.taps().into_iter().map(|tap| (tap.name, tap.delivered)).collect();
    assert_eq!(taps, [("same".into(), 5), ("code".into(), 1), ("edited".into(), 0)]);
}
