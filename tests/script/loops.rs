use serde_json::json;
use umbilical::{Clock, Hub};

use crate::{Rig, eventually, tap};

#[test]
fn the_universal_observer_sees_all_but_itself() {
    let filter = json!({
        "event_types": ["*"],
        "allow_wildcard": true,
        "when": "!event.event_type.startsWith('lambda.')"
    });
    let observer = json!({"name": "observer", "lambda": "lib/trace.ts:onEvent", "filter": filter});
    let source = "export const onEvent = (event) =>
        adf.emit_event({event_type: 'custom.out', payload: {v: event.event_type}})";
    let config = json!({"umbilical_taps": [observer]});
    let rig = Rig::new(Hub::builder(), config, &[("lib/trace.ts", source)]);
    rig.send(json!({}));
    assert_eq!(rig.outputs(), ["agent.loaded", "custom.in"]);
    assert!(rig.hub.shutdown());
    // It sees `agent.unloaded` too, after which nothing can be emitted. That fails no call.
    let counters = rig.counters("observer");
    assert_eq!((counters.delivered, counters.last_error), (3, None));
    let logs = rig.agent.logs();
    assert!(logs.iter().any(|entry| entry.message.contains("dropped custom.out")), "{logs:?}");
}

#[test]
fn two_wildcard_taps_are_stopped_by_their_buckets() {
    let wild = |name: &str| json!({"name": name, "lambda": format!("t.ts:{name}"), "filter": {"allow_wildcard": true}});
    let config = json!({"umbilical_taps": [wild("a"), wild("b")]});
    let hub = Hub::builder().clock(Clock::manual(1));
    let rig = Rig::new(hub, config, &[("t.ts", "export function a() {} export function b() {}")]);
    rig.agent.flush().unwrap();
    for counters in ["a", "b"].map(|name| rig.counters(name)) {
        assert!(counters.delivered == 100 && counters.rate_limited > 0, "{counters:?}");
    }
}

#[test]
fn slow_taps_that_feed_each_other_are_cut_after_sixteen_links() {
    for pass_on in [
        "await new Promise((done) => setTimeout(done, 2)); await emit()",
        "setTimeout(() => setTimeout(emit))",
        "await new Promise((done) => waiting.push(done)); await emit()",
    ] {
        let source = format!(
            "const waiting = []
            setInterval(() => waiting.pop()?.(), 2)
            const feed = (event_type) => async () => {{
              const emit = () => adf.emit_event({{event_type}})
              {pass_on}
            }}
            export const a = feed('custom.back'), b = feed('custom.in')"
        );
        let taps = [tap("a", "t.ts:a", "custom.in"), tap("b", "t.ts:b", "custom.back")];
        let rig = Rig::new(Hub::builder(), json!({"umbilical_taps": taps}), &[("t.ts", &source)]);
        rig.send(json!({}));
        eventually(|| rig.counters("a").loop_cut == 1);
        rig.agent.flush().unwrap();
        assert_eq!(["a", "b"].map(|name| rig.counters(name).delivered), [8, 8], "{pass_on}");
    }
}
