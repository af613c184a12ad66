use std::time::Duration;

use serde_json::{Value, json};
use umbilical::Hub;

use crate::{Rig, eventually, tap};

/// It takes years, and never asks the interrupt hook.
const STUCK: &str = "Array.prototype.reverse.call({length: 2 ** 53 - 1})";

fn timeout(millis: u64) -> Value {
    json!({"limits": {"execution_timeout_ms": millis}})
}

/// A good call, a bad one and a good one. Gives the error, and whether the state survived.
fn after(settings: Value, bad: &str) -> (String, bool) {
    let source = format!(
        "let calls = 0
        export async function on(event) {{
          calls++
          if (!event.payload.bad) return out(calls)
          {bad}
        }}"
    );
    let rig = Rig::script(settings, &source);
    [false, true, false].into_iter().for_each(|bad| rig.send(json!({"bad": bad})));
    let (outputs, mut errors) = (rig.outputs(), rig.errors());
    assert_eq!((outputs.len(), errors.len()), (2, 1), "{bad}: {errors:?}");
    assert_eq!((rig.counters("t").delivered, rig.counters("t").failed), (2, 1));
    (errors.remove(0), outputs[1] == 3)
}

#[test]
fn an_endless_loop_is_interrupted_where_it_stands() {
    let (error, is_warm) = after(timeout(500), "for (;;) try { for (;;); } catch {}");
    assert!(error.starts_with("timed out after 500 ms\n    at on (t.ts:"), "{error}");
    assert!(is_warm);
}

#[test]
fn every_other_way_to_take_for_ever_times_out() {
    let endless_query = "await adf.db_query({sql: 'WITH RECURSIVE n(i) AS \
        (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n'})";
    std::thread::scope(|scope| {
        for bad in [
            "for (;;) await 0",
            "for (;;) await new Promise((done) => setTimeout(done, 5))",
            "await new Promise((done) => setTimeout(done, 1e300))",
            ";/(a+)+$/.test('a'.repeat(64) + 'b')",
            "Array.prototype.indexOf.call({length: 2 ** 53 - 1}, 1)",
            endless_query,
        ] {
            scope.spawn(move || {
                let (error, _) = after(timeout(500), bad);
                assert!(error.starts_with("timed out after 500 ms"), "{bad}: {error}");
            });
        }
    });
}

#[test]
fn a_promise_that_nothing_can_settle_does_not_wait_for_the_timeout() {
    let (error, is_warm) = after(timeout(u64::MAX >> 12), "await new Promise(() => {})");
    assert!(error.contains("can never settle") && is_warm, "{error}");
}

#[test]
fn memory_and_the_stack_have_limits() {
    let (error, is_warm) = after(json!({}), "for (const all = [];;) all.push(new Uint8Array(1e6))");
    assert!(error.starts_with("out of memory") && !is_warm, "{error}");
    let (error, is_warm) = after(json!({}), "const dive = () => dive() + 1; dive()");
    assert!(error.starts_with("RangeError") && is_warm, "{error}");
}

#[test]
fn a_stuck_built_in_is_left_behind_but_not_without_end() {
    let source = format!("export const on = (event) => event.payload.bad ? {STUCK} : out(1)");
    let rig = Rig::script(timeout(500), &source);
    [true, false, true, true, false].into_iter().for_each(|bad| rig.send(json!({"bad": bad})));
    let errors = rig.errors();
    assert_eq!(errors[..3], ["timed out after 500 ms, inside a built-in function"; 3]);
    assert!(errors[3].starts_with("not called: 3 of its earlier calls"), "{errors:?}");
    assert_eq!(rig.outputs(), [1]);
    assert!(rig.hub.shutdown());
}

#[test]
fn a_timer_that_takes_for_ever_costs_no_event() {
    for bad in ["for (;;);", STUCK] {
        let source = format!(
            "export const on = (event) => event.payload.bad ? void setInterval(() => {{
              out('stuck'); {bad} }}) : out('fine')"
        );
        let rig = Rig::script(timeout(500), &source);
        rig.send(json!({"bad": true}));
        eventually(|| rig.outputs() == ["stuck"]);
        rig.send(json!({}));
        assert_eq!(rig.outputs(), ["stuck", "fine"]);
        assert!(rig.errors().concat().starts_with("timed out"));
        assert_eq!(rig.counters("t").failed, 0);
    }
}

#[test]
fn neither_other_taps_nor_a_shutdown_wait_for_a_stuck_script() {
    let mut config = timeout(3_600_000);
    config["umbilical_taps"] = ["spin", "stuck", "fine"]
        .map(|name| tap(name, &format!("t.ts:{name}"), "custom.in"))
        .into();
    let source = format!(
        "export function spin() {{ for (;;); }} export const stuck = () => {STUCK}, fine = () => 1"
    );
    let hub = Hub::builder().drain_timeout(Duration::from_millis(100));
    let rig = Rig::new(hub, config, &[("t.ts", &source)]);
    (0..3).for_each(|_| rig.send(json!({})));
    eventually(|| rig.counters("fine").delivered == 3);
    assert!(!rig.hub.shutdown());
    eventually(|| rig.counters("spin").queued + rig.counters("stuck").queued == 0);
}

#[test]
fn a_timer_that_an_unload_cuts_off_has_not_timed_out() {
    for bad in ["for (;;);", STUCK] {
        let source =
            format!("export const on = () => void setTimeout(() => {{ out('in'); {bad} }})");
        let hub = Hub::builder().drain_timeout(Duration::from_millis(100));
        let rig = Rig::script_on(hub, timeout(3_600_000), &source);
        rig.send(json!({}));
        eventually(|| rig.outputs() == ["in"]);
        rig.hub.unload("a");
        // Nothing marks the end of the engine's thread, or of the watchdog's grace.
        std::thread::sleep(Duration::from_millis(500));
        let logs = rig.agent.logs();
        assert!(!logs.iter().any(|entry| entry.message.starts_with("[t]")), "{bad}: {logs:?}");
    }
}
