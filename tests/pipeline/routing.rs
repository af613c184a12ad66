use std::time::Duration;

use umbilical::{Clock, Envelope, Hub, Payload, Tap, TapError};

use crate::support::*;

#[test]
fn each_tap_gets_its_types_and_its_when() {
    let (_hub, agent) = hub_with_agent();
    let tools = || Tap::new("tools").types(["tool.*"]).allow_wildcard();
    let mut tools = agent.subscribe(tools()).unwrap();
    let mut big = agent
        .subscribe(Tap::new("big").types(["tool.a", "toolbox.a"]).when("event.payload.n > 3"))
        .unwrap();
    for (n, event_type) in
        ["tool", "tool.a", "tool.a.b", "toolbox.a", "tool.a", "toolbox.a", "x"].iter().enumerate()
    {
        agent.publish(event_type, numbered(n as u64)).unwrap();
    }
    assert!(drain(&agent, &mut tools).iter().map(number_in).eq([1, 2, 4]));
    assert!(drain(&agent, &mut big).iter().map(number_in).eq([4, 5]));
}

#[test]
fn endless_new_types_are_all_routed() {
    let (_hub, agent) = hub_with_agent();
    let mut odd = agent.subscribe(custom("odd").when("event.payload.n % 2")).unwrap();
    (0..5000).for_each(|n| agent.publish(&format!("custom.{n}"), numbered(n)).unwrap());
    assert!(drain(&agent, &mut odd).iter().map(number_in).eq((1..5000).step_by(2)));
}

#[test]
fn bad_taps_are_refused_with_their_name() {
    let (_hub, agent) = hub_with_agent();
    let _first = agent.subscribe(custom("t")).unwrap();
    let refusal = |tap| agent.subscribe(tap).unwrap_err();
    assert!(matches!(refusal(Tap::new("u")), TapError::Wildcard(_)));
    assert!(matches!(refusal(Tap::new("u").types(["tool.*"])), TapError::Wildcard(_)));
    assert!(matches!(refusal(Tap::new("u").types(["tool*"])), TapError::Pattern(..)));
    assert!(matches!(refusal(custom("u").max_rate_per_sec(Some(0.0))), TapError::Rate(_)));
    assert!(matches!(refusal(custom("t")), TapError::Duplicate(_)));
    assert!(refusal(custom("u").when("event.seq = 1")).to_string().starts_with("tap \"u\""));
    assert_eq!(agent.taps().len(), 1);
}

#[test]
fn a_throw_is_no_match_and_is_counted_unless_the_event_is_the_taps_own() {
    let (_hub, agent) = hub_with_agent();
    let _tap = agent.subscribe(custom("t").when("!event.payload.a.b")).unwrap();
    agent.publish("custom.x", r#"{"a":{}}"#).unwrap();
    agent.publish("custom.x", "{}").unwrap();
    agent.with_source("lambda:t").publish("custom.x", "{}").unwrap();
    agent.flush().unwrap();
    let tap = counters(&agent, "t");
    assert_eq!((tap.matched, tap.when_errors), (1, 1));
    assert!(tap.last_when_error.unwrap().contains("undefined"));
}

#[test]
fn the_bucket_allows_a_burst_and_then_the_rate() {
    let clock = Clock::manual(1_000_000);
    let hub = Hub::builder().clock(clock.clone()).build();
    let agent = hub.agent("a").load().unwrap();
    agent.tap(Tap::new("default").types(["custom.n"]), |_, _| Ok(())).unwrap();
    agent.tap(custom("half").max_rate_per_sec(Some(0.5)), |_, _| Ok(())).unwrap();
    let _uncapped = agent.subscribe(Tap::new("subscription").types(["custom.n"])).unwrap();
    for (wait_ms, delivered) in [(0, [100, 1]), (250, [125, 1]), (60_000, [225, 2])] {
        clock.advance(Duration::from_millis(wait_ms));
        publish_numbers(&agent, 0..300);
        agent.flush().unwrap();
        assert_eq!(["default", "half"].map(|name| counters(&agent, name).delivered), delivered);
    }
    assert_eq!(counters(&agent, "default").rate_limited, 675);
    assert_eq!(counters(&agent, "subscription").queued, 900);
    let lines = agent
        .logs()
        .into_iter()
        .filter(|line| line.message.starts_with("tap \"default\" has lost"));
    assert!((1..=2).contains(&lines.count()), "one warning, then totals");
}

#[test]
fn a_manual_clock_earns_exactly_one_token_per_step_at_any_date() {
    let clock = Clock::manual(1_790_000_000_001);
    let hub = Hub::builder().clock(clock.clone()).build();
    let agent = hub.agent("a").load().unwrap();
    agent.tap(custom("t").max_rate_per_sec(Some(1000.0)), |_, _| Ok(())).unwrap();
    publish_numbers(&agent, 0..1000);
    for _ in 0..50 {
        clock.advance(Duration::from_millis(1));
        publish_numbers(&agent, 0..1);
    }
    agent.flush().unwrap();
    assert_eq!(counters(&agent, "t").delivered, 1050);
}

#[test]
fn buckets_can_follow_a_recording() {
    let hub = Hub::builder().buckets_follow_timestamps(true).build();
    let agent = hub.agent("a").load().unwrap();
    agent.tap(custom("t").max_rate_per_sec(Some(2.0)), |_, _| Ok(())).unwrap();
    let mut batch = agent.batch();
    let second_recording = [5_000, 5_500, 6_000];
    for timestamp in
        [90_000, 90_000, 90_000, 90_499, 90_500, 99_000, 99_000].into_iter().chain(second_recording)
    {
        batch
            .push_envelope(&Envelope { timestamp, ..Envelope::new("custom.x", Payload::EMPTY) })
            .unwrap();
    }
    batch.publish_wait().unwrap();
    agent.flush().unwrap();
    assert_eq!((counters(&agent, "t").delivered, counters(&agent, "t").rate_limited), (7, 3));
}

#[test]
fn a_replaced_tap_hands_over_at_an_exact_event() {
    let (_hub, agent) = hub_with_agent();
    let generations: Vec<_> = (0..20).map(|_| Seen::default()).collect();
    agent.tap(custom("t"), generations[0].handler()).unwrap();
    std::thread::scope(|threads| {
        threads.spawn(|| publish_numbers(&agent, 0..50_000));
        for seen in &generations[1..] {
            std::thread::sleep(Duration::from_micros(500));
            agent.replace_tap(custom("t"), seen.handler()).unwrap();
        }
    });
    agent.flush().unwrap();
    assert!(generations.iter().flat_map(|seen| seen.map(number_in)).eq(0..50_000));
}

#[test]
fn a_tap_sees_what_is_published_between_its_adding_and_its_removal() {
    let (_hub, agent) = hub_with_agent();
    publish_numbers(&agent, 0..3);
    let mut tap = agent.subscribe(custom("t")).unwrap();
    publish_numbers(&agent, 3..6);
    assert!(agent.remove_tap("t") && !agent.remove_tap("t"));
    let successor = agent.subscribe(custom("t")).unwrap();
    publish_numbers(&agent, 6..9);
    assert!(tap.iter().map(|event| number_in(&event)).eq(3..6));
    drop(tap);
    assert_eq!(agent.taps().len(), 1, "dropping a subscription removes only its own tap");
    drop(successor);
    assert!(agent.taps().is_empty());
}

#[test]
fn a_full_queue_overflows_and_the_rest_adds_up() {
    let hub = Hub::builder().tap_queue_bytes(200_000).build();
    let agent = hub.agent("a").load().unwrap();
    let mut tap = agent.subscribe(custom("t")).unwrap();
    publish_numbers(&agent, 0..10_000);
    let received = drain(&agent, &mut tap);
    assert!(received.iter().map(number_in).is_sorted());
    let tap = counters(&agent, "t");
    assert!(tap.overflowed > 0);
    assert_eq!((tap.matched, tap.delivered, tap.queued), (10_000, received.len() as u64, 0));
}

#[test]
fn a_lagging_tap_is_not_charged_for_other_events() {
    let hub = Hub::builder().tap_queue_bytes(500_000).build();
    let agent = hub.agent("a").load().unwrap();
    let mut rare = agent.subscribe(custom("rare")).unwrap();
    let (mut batch, noise) = (agent.batch(), sized(1000));
    for n in 0..500 {
        batch.push("custom.n", numbered(n)).unwrap();
        (0..10).for_each(|_| batch.push("noise", &noise).unwrap());
        batch.publish_wait().unwrap();
    }
    assert!(drain(&agent, &mut rare).iter().map(number_in).eq(0..500));
}

#[test]
fn agents_are_isolated() {
    let (hub, first) = hub_with_agent();
    let second = hub.agent("b").load().unwrap();
    let mut tap = second.subscribe(custom("t")).unwrap();
    publish_numbers(&first, 0..10);
    publish_numbers(&second, 10..11);
    hub.flush().unwrap();
    assert!(
        drain(&second, &mut tap).iter().map(|event| (event.seq(), number_in(event))).eq([(2, 10)])
    );
}
