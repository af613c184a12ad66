use serde_json::{Value, json};
use umbilical::{Envelope, Hub, LogLevel, Payload};

use crate::{Rig, eventually};

#[test]
fn calls_are_awaited_in_order_and_share_the_module() {
    let rig = Rig::script(
        json!({}),
        "let count: number = 0, busy = false
        export async function on(event: UmbilicalEvent): Promise<void> {
          if (busy) throw new Error('overlap')
          busy = true
          await new Promise((done) => setTimeout(done, event.payload.n % 3))
          busy = false
          await out([event.payload.n, count++])
        }",
    );
    (0..50).for_each(|n| rig.send(json!({"n": n})));
    assert_eq!(rig.outputs(), (0..50).map(|n| json!([n, n])).collect::<Vec<_>>());
}

#[test]
fn the_state_outlasts_an_idle_time_and_a_timer_ends_one() {
    let source = "let n = 0; export function on() { n++; setTimeout(() => out(n), 300) }";
    let rig = Rig::script(json!({}), source);
    for count in 1..=2 {
        rig.send(json!({}));
        eventually(|| rig.outputs().last() == Some(&json!(count)));
    }
}

#[test]
fn the_event_is_a_plain_object_that_can_be_kept() {
    let rig = Rig::script(
        json!({}),
        "const kept = []
        export function on(event) {
          if (kept.push(event) < 4) return
          const { payload } = event
          payload.seen = true
          const same = event.payload === payload
          event.payload = 7
          return out([kept.slice(0, 3).map((it) => JSON.stringify({ ...it })), same, event.payload])
        }",
    );
    let payload = Payload::new(r#"{"a":[1,{"é":"😀\n"}]}"#).unwrap();
    rig.agent.publish("custom.in", payload).unwrap();
    rig.agent.turn("t1").publish("custom.in", payload).unwrap();
    let mut batch = rig.agent.batch();
    let (loop_name, turn_id, sig) = (Some("side"), Some("t2"), Some("signed"));
    let plain = Envelope::new("custom.in", payload);
    batch.push_envelope(&Envelope { loop_name, turn_id, sig, ..plain }).unwrap();
    batch.publish().unwrap();
    rig.send(json!({}));
    let output = rig.outputs().remove(0);
    let copies = output[0].as_array().unwrap().iter();
    let copies: Vec<Value> = copies.map(|it| it.as_str().unwrap().parse().unwrap()).collect();
    assert_eq!(copies, rig.of_type("custom.in")[..3]);
    assert_eq!((&output[1], &output[2]), (&json!(true), &json!(7)));
}

#[test]
fn what_a_call_causes_is_stamped_with_its_lambda_loop_and_turn() {
    let source =
        "export async function on() { await adf.db_query({sql: 'SELECT 1'}); await out(1) }";
    let rig = Rig::script(json!({}), source);
    rig.agent.in_loop("side").turn("t1").publish("custom.in", "{}").unwrap();
    let events = rig.events().split_off(2);
    let types: Vec<_> = events.iter().map(|event| event["event_type"].as_str().unwrap()).collect();
    let expected = "lambda.started tool.started db.read tool.completed custom.out lambda.completed";
    assert_eq!(types.join(" "), expected);
    for event in &events {
        let stamp = json!([event["source"], event["loop"], event["turn_id"]]);
        assert_eq!(stamp, json!(["lambda:t.ts:on", "side", "t1"]));
    }
    let mut lambda =
        json!({"lambda_path": "t.ts", "function_name": "on", "kind": "tap", "tap": "t"});
    assert_eq!(events[0]["payload"], lambda);
    lambda["duration_ms"] = events[5]["payload"]["duration_ms"].clone();
    assert!(lambda["duration_ms"].is_number());
    assert_eq!(events[5]["payload"], lambda);
    assert_eq!(events[1]["payload"]["input"], json!({"sql": "SELECT 1"}));
    assert_eq!(events[1]["payload"].get("id"), None);
}

#[test]
fn a_timer_keeps_the_turn_of_the_call_that_set_it() {
    let rig = Rig::script(
        json!({}),
        "export function on(event) {
          const never = setTimeout(() => out('cleared'), 1)
          clearTimeout(never)
          let left = 2
          const id = setInterval((turn) => { out(turn); --left || clearInterval(id) }, 5, event.turn_id)
        }",
    );
    for turn in ["t1", "t2"] {
        rig.agent.turn(turn).publish("custom.in", "{}").unwrap();
    }
    eventually(|| rig.outputs().len() == 4);
    assert!(rig.of_type("custom.out").iter().all(|it| it["turn_id"] == it["payload"]["v"]));
}

#[test]
fn an_error_names_the_typescript_line_and_spares_the_state() {
    let rig = Rig::script(
        json!({}),
        "interface Order {
          id: number
        }
        enum Level { Low, High }
        let calls = 0
        export async function on(event: UmbilicalEvent) {
          calls++
          if (event.payload.bad) throw new RangeError(`level ${Level.High}`)
          await out(calls)
        }",
    );
    [false, true, false].into_iter().for_each(|bad| rig.send(json!({"bad": bad})));
    assert_eq!(rig.outputs(), [1, 3]);
    let error = rig.errors().concat();
    assert!(error.starts_with("RangeError: level 1\n    at on (t.ts:8:"), "{error}");
    assert_eq!(error.lines().count(), 2, "{error}");
    assert_eq!((rig.counters("t").delivered, rig.counters("t").failed), (2, 1));
    assert_eq!(rig.of_type("lambda.started").len(), 3);
}

#[test]
fn errors_outside_any_call_are_reported() {
    let source = "export function on() {
        adf.db_query({sql: 'nonsense'})
        setTimeout(() => { throw new Error('late') })
    }";
    let rig = Rig::script(json!({}), source);
    rig.send(json!({}));
    eventually(|| rig.errors().len() == 2);
    let errors = rig.errors();
    assert!(errors[0].starts_with("unhandled rejection: Error [SQL_ERROR]"), "{errors:?}");
    assert!(errors[0].contains("t.ts:2:") && errors[1].contains("late"), "{errors:?}");
    assert_eq!(rig.counters("t").delivered, 1);
}

#[test]
fn only_custom_events_can_be_emitted() {
    let rig = Rig::caller(Hub::builder(), json!({}));
    assert_eq!(rig.call("emit_event", json!({"event_type": "custom.a"})), "Emitted custom.a.");
    assert_eq!(rig.of_type("custom.a")[0]["payload"], json!({}));
    for event_type in [json!("db.write"), json!("custom."), json!("custom.a b"), json!(1)] {
        let refusal = rig.call("emit_event", json!({"event_type": event_type}));
        assert_eq!(refusal["code"], "INVALID_EVENT_TYPE");
    }
    for input in [json!({"event_type": "custom.a", "payload": [1]}), json!("custom.a")] {
        assert_eq!(rig.call("emit_event", input)["code"], "INVALID_INPUT");
    }
    assert!(rig.of_type("tool.started").is_empty());
}

#[test]
fn half_a_surrogate_pair_goes_everywhere() {
    let source = "export async function on() {
        const half = '😀'.slice(0, 1)
        console.log(half)
        await out([half, (await adf.db_query({sql: 'SELECT ? AS it', params: [half]}))[0].it])
        throw new Error(half)
    }";
    let rig = Rig::script(json!({}), source);
    rig.send(json!({}));
    assert_eq!(rig.outputs(), [json!(["?", "\u{fffd}"])]);
    assert!(rig.errors()[0].starts_with("Error: \u{fffd}"));
}

#[test]
fn the_console_writes_to_the_log() {
    let source = "export function on() {
        const cycle = {}; cycle.self = cycle
        console.log('%s has %d', 'cart', 2, {a: [1n]}, null, undefined)
        console.warn('100%', cycle)
        console.error(new Error('oh'))
    }";
    let rig = Rig::script(json!({}), source);
    rig.send(json!({}));
    rig.agent.flush().unwrap();
    let logs = rig.agent.logs();
    let levels: Vec<_> = logs.iter().map(|entry| entry.level).collect();
    assert_eq!(levels, [LogLevel::Info, LogLevel::Warn, LogLevel::Error]);
    assert_eq!(logs[0].message, r#"[t] cart has 2 {"a":["1n"]} null undefined"#);
    assert_eq!(logs[1].message, "[t] 100% [object Object]");
    assert!(logs[2].message.starts_with("[t] Error: oh\n    at on (t.ts:5:"), "{logs:?}");
}

#[test]
fn a_host_adds_calls_of_its_own() {
    let hub = Hub::builder().adf_call("double", |input, scope| {
        scope.publish("file.deleted", input)?;
        let input: Value = input.as_str().parse()?;
        assert!(input["n"] != 13, "unlucky");
        Ok(json!(input["n"].as_i64().ok_or("no n")? * 2))
    });
    let rig = Rig::caller(hub, json!({}));
    assert_eq!(rig.call("double", json!({"n": 2})), 4);
    assert_eq!(rig.call("double", json!({})), json!({"code": "TOOL_ERROR", "message": "no n"}));
    assert_eq!(rig.call("double", json!({"n": 13}))["code"], "TOOL_ERROR");
    assert_eq!(rig.field("tool.completed", "result"), [json!({"content": "4"})]);
    assert_eq!(rig.field("tool.failed", "name"), ["double", "double"]);
    assert_eq!(rig.of_type("file.deleted")[0]["source"], "lambda:t.ts:on");
}

#[test]
fn an_unload_waits_for_calls_that_were_not_awaited() {
    let (sender, noted) = std::sync::mpsc::channel();
    let hub = Hub::builder().adf_call("note", move |_, _| {
        std::thread::sleep(std::time::Duration::from_millis(30));
        Ok(json!(sender.send(()).is_ok()))
    });
    let rig = Rig::script_on(
        hub,
        json!({}),
        "export function on() { adf.note().then(() => adf.note()) }",
    );
    rig.send(json!({}));
    assert!(rig.hub.shutdown());
    assert_eq!(noted.try_iter().count(), 2);
}

#[test]
fn a_failed_call_says_how_long_it_ran() {
    let source = "export const on = () => new Promise((_, fail) => setTimeout(fail, 20, 'no'))";
    let rig = Rig::script(json!({}), source);
    rig.send(json!({}));
    assert!(rig.field("lambda.failed", "duration_ms")[0].as_f64().unwrap() >= 20.0);
}
