//! A lambda that is given only what it reads must not be able to tell.

use serde_json::json;
use umbilical::Hub;

use crate::{Rig, tap};

const FUNCTIONS: [&str; 24] = [
    "(e) => [e.seq, e.event_type, e.timestamp, e.source, e.agent_id, e.loop, e.turn_id, e.sig, e.no]",
    "(e) => [e.payload.a, e.payload.n, e.payload.s, e.payload.toString === ({}).toString]",
    "(e) => [e.payload.a?.b, e.payload.a?.length, e.payload.s?.length, e?.payload?.é]",
    "(e) => e.payload.a.b.c",
    "(e) => e.payload.a?.hasOwnProperty('z')",
    "(e) => (e.payload?.hasOwnProperty)('n')",
    "(e) => e.payload.valueOf``",
    "(e) => ['n' in e.payload, e.payload.a]",
    "(e) => { const key = 'n'; return [e.payload[key], e.payload.a] }",
    "(e) => [e.payload.__proto__.x, e.payload.x]",
    "({ payload: { a: { b } = { b: 0 }, n = 5 } }) => [b, n]",
    "({ payload: { n, ...rest } }) => [n, rest]",
    "({ payload: { ['n']: n, 'é': e, 1: one } }) => [n, e, one]",
    "({ payload: { a: [first] } }) => first",
    "(e, f = e) => f.payload.n",
    "(...all) => all[0].payload.n",
    "(e) => { const { payload } = e, a = payload.a; return [a?.b, payload.n] }",
    "(e) => { var p = e.payload; var p = p.a; return [p?.z, p?.b] }",
    "(e) => { let p; p = e.payload; return p.n }",
    "(e) => { e.payload.n++; delete e.payload.s; return [e.payload.n, e.payload.s] }",
    "(e) => { const later = () => e.payload.a; return [typeof e.payload.n, later()] }",
    "(e) => { const { a } = e.payload; return { a, seq: e.seq } }",
    "(e) => eval('e.payload.n')",
    "(e) => { for (const key in e.payload.a) return [key, e.payload.a.b] }",
];

const PAYLOADS: [&str; 6] = [
    "{}",
    r#"{"a":{"z":1,"b":{"c":[1],"d":2}},"n":7,"s":"plain é","1":1}"#,
    r#"{ "n" : 1, "a": {"b": 1}, "n": -1.5e3, "a": {"z": null}, "s": "a\n\u00e9\u0000" }"#,
    r#"{"a":[3,4],"\u006e":4294967295,"\u00e9":true,"s":""}"#,
    r#"{"a":null,"n":12345678901234567890,"__proto__":{"x":1}}"#,
    r#"{"a":"text","n":-0}"#,
];

/// What `on` returns or throws for each payload, once as it is and once behind a function that
/// passes the whole event on.
fn assert_alike(module: &str) {
    let taps = [tap("part", "t.js:on", "custom.in"), tap("whole", "w.js:on", "custom.in")];
    let whole = "import { on as inner } from './t.js'; export const on = (event) => inner(event)";
    let files = [("t.js", module), ("w.js", whole)];
    let rig = Rig::new(Hub::builder(), json!({"umbilical_taps": taps}), &files);
    for (payload, scope) in PAYLOADS
        .into_iter()
        .zip([rig.agent.in_loop("l").turn("t"), (*rig.agent).clone()].iter().cycle())
    {
        scope.publish("custom.in", payload).unwrap();
    }
    let failures = rig.of_type("lambda.failed");
    let [part, whole] = ["part", "whole"].map(|name| {
        let own = failures.iter().map(|event| &event["payload"]).filter(|it| it["tap"] == name);
        own.map(|it| it["error"].as_str().unwrap().lines().next()).collect::<Vec<_>>()
    });
    assert_eq!(part.len(), PAYLOADS.len(), "{module}");
    assert_eq!(part, whole, "{module}");
}

#[test]
fn every_way_to_read_an_event_sees_the_same() {
    for function in FUNCTIONS {
        // The result is thrown, which gets it out without another use of the event.
        let (parameters, body) = function.split_once(" => ").unwrap();
        let throw = format!("{{ throw JSON.stringify([(() => {body})()]) }}");
        assert_alike(&format!("export const on = {parameters} => {throw}"));
    }
}

#[test]
fn a_payload_is_what_json_parse_makes_of_it_at_any_size() {
    let module = "const spelled = (it) => it && typeof it === 'object'
          ? [Object.getPrototypeOf(it) === Object.prototype, Object.entries(it).map(([k, v]) => [k, spelled(v)])]
          : [typeof it, Object.is(it, -0), String(it)]
        export const on = (event) => {
          const [given, parsed] = [event.payload, JSON.parse(event.payload.text)]
          delete given.text
          event.payload = 1
          return out(JSON.stringify(spelled(given)) === JSON.stringify(spelled(parsed))
            && event.payload === 1 && Object.keys(event).join())
        }";
    let awkward = r#"{"s":["\ud83d"],"half":"a\ud83d","pair":"\ud83d\ude00\ufffd","2":true,"1":false,
        "__proto__":{"\ud83d":1e400,"é":{"a":{"b":9007199254740993}}},"":"\"\/ é注"}"#;
    let (rig, mut sent) = (Rig::script(json!({}), module), 0);
    for payload in PAYLOADS.into_iter().skip(1).chain([awkward]) {
        for padding in [0, 40_000] {
            let text = json!(format!("{payload}{}", " ".repeat(padding)));
            let both = format!("{{\"text\":{text},{}", &payload[1..]);
            rig.agent.turn("t").publish("custom.in", both).unwrap();
            sent += 1;
        }
    }
    let fields = "seq,event_type,timestamp,source,agent_id,turn_id,payload";
    assert_eq!(rig.outputs(), vec![fields; sent]);
}

#[test]
fn the_function_that_is_followed_is_the_one_that_is_called() {
    for module in [
        "export function on(e) { throw JSON.stringify([arguments[0].payload, e.seq]) }",
        "export let on = (e) => e.seq; on = (e) => { throw JSON.stringify([e.payload.n]) }",
        "export var on = (e) => e.seq; var on = (e) => { throw JSON.stringify([e.payload.n]) }",
        "function on(e) { e.seq } function b(e) { throw JSON.stringify([e.payload.n]) } export { b as on }",
    ] {
        assert_alike(module);
    }
}
