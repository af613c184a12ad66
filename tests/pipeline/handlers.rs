use std::time::Duration;

use umbilical::taxonomy::LambdaFailed;
use umbilical::{Clock, Hub, PublishError, Tap};

use crate::support::*;

#[test]
fn errors_and_panics_fail_one_event_and_emit_lambda_failed() {
    let (_hub, agent) = hub_with_agent();
    let mut failures = agent.subscribe(Tap::new("failures").types(["lambda.failed"])).unwrap();
    let flaky = |event: &umbilical::Event, _: &umbilical::TapContext| match number_in(event) {
        1 => Err("no route".into()),
        3 => panic!("out of {}", "range"),
        _ => Ok(()),
    };
    agent.tap(custom("flaky"), flaky).unwrap();
    (0..5).for_each(|n| agent.turn("t1").publish("custom.n", numbered(n)).unwrap());
    let failures = drain(&agent, &mut failures);
    let errors: Vec<_> = failures
        .iter()
        .map(|event| event.envelope().read::<LambdaFailed>().unwrap().error)
        .collect();
    assert_eq!(errors, ["no route", "panicked: out of range"]);
    assert_eq!(
        (failures[0].envelope().source, failures[0].envelope().turn_id),
        ("lambda:flaky", Some("t1"))
    );
    let tap = counters(&agent, "flaky");
    assert_eq!(
        (tap.delivered, tap.failed, tap.last_error.as_deref()),
        (3, 2, Some("panicked: out of range"))
    );
}

#[test]
fn an_error_that_panics_when_it_is_shown_fails_only_its_event() {
    #[derive(Debug)]
    struct Unprintable;
    impl std::fmt::Display for Unprintable {
        fn fmt(&self, _: &mut std::fmt::Formatter) -> std::fmt::Result {
            panic!("cannot be shown")
        }
    }
    impl std::error::Error for Unprintable {}

    let (_hub, agent) = hub_with_agent();
    let tap = custom("odd");
    agent
        .tap(tap, |event, _| if number_in(event) == 1 { Err(Unprintable)? } else { Ok(()) })
        .unwrap();
    publish_numbers(&agent, 0..5);
    agent.flush().unwrap();
    let tap = counters(&agent, "odd");
    assert_eq!((tap.delivered, tap.failed, tap.queued), (4, 1, 0));
}

#[test]
fn stuck_handlers_hold_up_no_other_tap() {
    let (_hub, agent) = hub_with_agent();
    let stick = |n| {
        let (gate, handler) = Gate::new();
        agent.tap(custom(&format!("stuck{n}")), handler).unwrap();
        gate
    };
    let gates: Vec<_> = (0..40).map(stick).collect();
    agent.tap(custom("healthy"), |_, _| Ok(())).unwrap();
    publish_numbers(&agent, 0..1000);
    gates.iter().for_each(Gate::wait_until_entered);
    eventually("the healthy tap has all", || counters(&agent, "healthy").delivered == 1000);
    assert!(!agent.flush_timeout(Duration::from_millis(20)));
    assert_eq!(counters(&agent, "stuck0").queued, 1000);
    drop(gates);
    agent.flush().unwrap();
    assert_eq!(counters(&agent, "stuck0").delivered, 1000);
}

/// While a handler is quick its thread also routes, and somebody must take that over from it.
#[test]
fn a_quick_handler_that_stalls_holds_up_no_subscription() {
    for quick_calls in 0..60 {
        let (_hub, agent) = hub_with_agent();
        let (gate, mut stall) = Gate::new();
        let handler = move |event: &umbilical::Event, context: &umbilical::TapContext| {
            if number_in(event) == quick_calls { stall(event, context) } else { Ok(()) }
        };
        agent.tap(custom("moody"), handler).unwrap();
        let mut subscription = agent.subscribe(custom("steady")).unwrap();
        for n in 0..quick_calls + 3 {
            publish_numbers(&agent, n..n + 1);
            assert_eq!(number_in(&subscription.recv_timeout(PATIENCE).unwrap()), n);
            // Some pauses are long enough for the dispatcher to fall asleep.
            std::thread::sleep(Duration::from_micros(if n % 20 == 19 {
                3000 + 10 * quick_calls
            } else {
                0
            }));
        }
        gate.wait_until_entered();
    }
}

#[test]
fn a_handler_emits_custom_events_only_and_does_not_get_them_back() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(custom("all")).unwrap();
    let echo = agent.tap(custom("echo"), |_, context| {
        assert_eq!(context.emit("db.write", "{}"), Err(PublishError::NotCustom));
        Ok(context.emit("custom.echo", "{}")?)
    });
    echo.unwrap();
    agent.in_loop("side").turn("t1").publish("custom.x", "{}").unwrap();
    let events = drain(&agent, &mut all);
    let echo = events.last().unwrap().envelope();
    assert_eq!(
        (events.len(), echo.source, echo.loop_name, echo.turn_id),
        (2, "lambda:echo", Some("side"), Some("t1"))
    );
    assert_eq!((counters(&agent, "echo").matched, counters(&agent, "echo").failed), (1, 0));
}

#[test]
fn a_chain_is_cut_after_16_links_whichever_handle_it_goes_through() {
    let (_hub, agent) = hub_with_agent();
    let mut all = agent.subscribe(custom("all")).unwrap();
    let host = agent.clone();
    agent
        .tap(Tap::new("ping").types(["custom.ping"]), move |_, _| {
            Ok(host.publish("custom.pong", "{}")?)
        })
        .unwrap();
    let from_another_thread = agent.tap(Tap::new("pong").types(["custom.pong"]), |_, context| {
        let emitter = context.emitter();
        Ok(std::thread::spawn(move || emitter.emit("custom.ping", "{}")).join().unwrap()?)
    });
    from_another_thread.unwrap();
    agent.publish("custom.ping", "{}").unwrap();
    assert_eq!(drain(&agent, &mut all).len(), 17);
    assert_eq!((counters(&agent, "ping").delivered, counters(&agent, "ping").loop_cut), (8, 1));
    assert!(agent.logs()[0].message.contains("1 cut from a chain"));
}

#[test]
fn two_failing_taps_do_not_feed_each_other_for_ever() {
    let (_hub, agent) = hub_with_agent();
    for name in ["a", "b"] {
        agent
            .tap(Tap::new(name).allow_wildcard().max_rate_per_sec(None), |_, _| Err("no".into()))
            .unwrap();
    }
    agent.publish("custom.x", "{}").unwrap();
    agent.flush().unwrap();
    assert_eq!((counters(&agent, "a").failed, counters(&agent, "a").loop_cut), (16, 1));
}

#[test]
fn a_handler_can_flush_its_own_agent() {
    let (_hub, agent) = hub_with_agent();
    let own = agent.clone();
    agent
        .tap(
            custom("t"),
            move |_, _| if own.flush_timeout(PATIENCE) { Ok(()) } else { Err("stuck".into()) },
        )
        .unwrap();
    publish_numbers(&agent, 0..3);
    agent.flush().unwrap();
    assert_eq!(counters(&agent, "t").delivered, 3);
}

#[test]
fn latency_runs_from_the_publish() {
    let clock = Clock::manual(1000);
    let hub = Hub::builder().clock(clock.clone()).build();
    let agent = hub.agent("a").load().unwrap();
    agent.tap(custom("handler"), |_, _| Ok(())).unwrap();
    let mut subscription = agent.subscribe(custom("subscription")).unwrap();
    let gate = Gate::on_dispatcher(&agent);
    publish_numbers(&agent, 0..200);
    clock.advance(Duration::from_millis(30));
    drop(gate);
    drain(&agent, &mut subscription);
    for name in ["handler", "subscription"] {
        assert!((30_000..32_100).contains(&counters(&agent, name).latency.p50_us));
    }
}
