use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;
use std::task::{Context, Waker};
use std::thread;
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use umbilical::guard::{Lambda, ToolCall};
use umbilical::taxonomy::{HilRequested, Json, ToolStarted};
use umbilical::{Clock, EventError, Hub, PublishError, Scope, Tap};

use crate::host::Host;

pub fn call(scope: &Scope) -> ToolCall {
    scope.tool_call(ToolStarted { name: "grep".into(), ..Default::default() })
}

fn request(id: &str) -> HilRequested<'_> {
    HilRequested { request_id: id.into(), tool: "rm".into(), ..Default::default() }
}

fn open_all(scope: &Scope) -> impl Send + 'static {
    let lambda = scope.lambda_call(Lambda::sys_code());
    (call(scope), lambda, scope.approval(request("r")), scope.ask("q", "Why?"), scope.suspend("s"))
}

#[track_caller]
fn expect_all_abandoned(host: &mut Host, why: &str) {
    let [.., tool, lambda, hil, ask, suspend] = host.expect([
        "lambda.started",
        "tool.started",
        "hil.requested",
        "ask.requested",
        "suspend.requested",
        "tool.failed",
        "lambda.failed",
        "hil.resolved",
        "ask.resolved",
        "suspend.resolved",
    ]);
    assert_eq!([&tool["result"]["content"], &lambda["error"]], [why; 2]);
    assert_eq!([&hil["approved"], &ask["has_response"], &suspend["resumed"]], [false; 3]);
    assert!([tool, lambda, hil, ask, suspend].iter().all(|payload| payload["abandoned"] == true));
}

#[test]
fn a_panic_closes_every_pair() {
    let mut host = Host::new();
    let work = || {
        let _guards = open_all(&host.agent);
        panic!("the tool broke");
    };
    assert!(catch_unwind(AssertUnwindSafe(work)).is_err());
    expect_all_abandoned(&mut host, "panicked");
}

#[test]
fn a_future_cancelled_on_another_thread_closes_every_pair() {
    let mut host = Host::new();
    let turn = host.agent.turn("t1");
    let mut work = Box::pin(async move {
        let _guards = open_all(&turn);
        pending::<()>().await;
    });
    assert!(work.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
    thread::spawn(move || drop(work)).join().unwrap();
    expect_all_abandoned(&mut host, "dropped before it ended");
}

#[test]
fn a_tool_call_repeats_its_names() {
    let mut host = Host::new();
    let (file_path, id) = (Some("a.adf".into()), Some("tü1".into()));
    let started = ToolStarted { file_path, name: "ls".into(), id, ..Default::default() };
    host.agent.tool_call(started).complete(Json::content("a.md")).unwrap();
    call(&host.agent).fail(Json::content("no")).unwrap();
    assert_eq!(
        host.expect(["tool.started", "tool.completed", "tool.started", "tool.failed"]),
        [
            json!({"filePath": "a.adf", "name": "ls", "id": "tü1", "input": {}}),
            json!({"filePath": "a.adf", "name": "ls", "id": "tü1", "result": {"content": "a.md"}, "isError": false}),
            json!({"filePath": null, "name": "grep", "input": {}}),
            json!({"filePath": null, "name": "grep", "result": {"content": "no"}, "isError": true}),
        ]
    );
}

#[test]
fn a_lambda_has_the_fields_of_its_kind_and_its_duration() {
    let clock = Clock::manual(1000);
    let mut host = Host::with(Hub::builder().clock(clock.clone()).build(), |agent| agent);
    let (ws, code) = (Lambda::ws("a.ts", "on", "c1"), Lambda::sys_code());
    let (ws, code) = (host.agent.lambda_call(ws), host.agent.lambda_call(code));
    clock.advance(Duration::from_micros(2500));
    ws.complete().unwrap();
    code.fail("bad").unwrap();
    let [.., ws, code] =
        host.expect(["lambda.started", "lambda.started", "lambda.completed", "lambda.failed"]);
    let expected = json!({"lambda_path": "a.ts", "function_name": "on", "kind": "ws", "connection_id": "c1", "duration_ms": 2.5});
    assert_eq!(ws, expected);
    assert_eq!(code, json!({"kind": "sys_code", "duration_ms": 2.5, "error": "bad"}));
}

#[test]
fn each_outcome_of_waiting_for_a_person() {
    let mut host = Host::new();
    let agent = host.agent.clone();
    agent.approval(request("r")).approve(None).unwrap();
    agent.approval(request("r")).deny(Some("no")).unwrap();
    agent.approval(request("r")).time_out().unwrap();
    agent.ask("q", "Why?").answer("So.").unwrap();
    agent.suspend("s").resume().unwrap();
    agent.suspend("s").shut_down().unwrap();
    agent.suspend("s").time_out().unwrap();
    let events = host.events();
    let closing: Vec<_> = events.chunks(2).map(|pair| pair[1].payload().as_str()).collect();
    let expected = [
        r#"{"request_id":"r","task_id":"r","approved":true}"#,
        r#"{"request_id":"r","task_id":"r","approved":false,"feedback":"no"}"#,
        r#"{"request_id":"r","task_id":"r","approved":false,"timed_out":true}"#,
        r#"{"request_id":"q","has_response":true,"response_length":3,"preview":"So."}"#,
        r#"{"resumed":true}"#,
        r#"{"resumed":false}"#,
        r#"{"resumed":false,"timed_out":true}"#,
    ];
    assert_eq!(closing, expected);
    assert_eq!(events[0].envelope().read::<HilRequested>().unwrap().task_id, "r");
}

#[test]
fn a_result_over_the_payload_limit_still_ends_the_call() {
    let mut host = Host::new();
    let huge = "é".repeat(10 << 20);
    let (content, elsewhere) = (json!({"content": huge, "code": 3}), json!({"blob": huge}));
    let mut published = |result| {
        call(&host.agent).complete(result).unwrap();
        let [_, mut completed] = host.expect(["tool.started", "tool.completed"]);
        completed["result"].take()
    };
    let cut = &huge[..16_384];
    assert_eq!(published(Json::content(&huge)), json!({"content": cut, "truncated": true}));
    assert_eq!(
        published(Json::of(&content)),
        json!({"content": cut, "code": 3, "truncated": true})
    );
    let start = format!("{{\"blob\":\"{}", &huge[..16_374]);
    assert_eq!(published(Json::of(&elsewhere)), json!({"content": start, "truncated": true}));
}

struct Unwritable {
    panics: bool,
}

impl Serialize for Unwritable {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        assert!(!self.panics);
        Err(serde::ser::Error::custom("locked"))
    }
}

#[test]
fn a_value_that_cannot_be_carried_costs_neither_event() {
    let mut host = Host::new();
    let deep = (0..200).fold(json!({"token": "hunter2"}), |inner, _| Value::Array(vec![inner]));
    for value in [Json::of(&Unwritable { panics: false }), Json::of(&deep)] {
        let started = ToolStarted { input: value.clone(), ..Default::default() };
        host.agent.tool_call(started).fail(value).unwrap();
        let [started, failed] = host.expect(["tool.started", "tool.failed"]);
        assert!(started["input"]["_omitted"].is_string() && started["truncated"] == true);
        assert!(!started.to_string().contains("hunter2"));
        assert_eq!(failed["result"]["truncated"], true);
    }
    let end = || call(&host.agent).complete(Json::of(&Unwritable { panics: true }));
    assert!(catch_unwind(AssertUnwindSafe(end)).is_err());
    host.expect(["tool.started", "tool.failed"]);
}

#[test]
fn texts_over_the_payload_limit_are_cut() {
    let mut host = Host::new();
    // Each takes six bytes in JSON.
    let huge = "\u{1}".repeat(3 << 20);
    host.agent.approval(request(&huge)).deny(Some(&huge)).unwrap();
    let [requested, resolved] = host.expect(["hil.requested", "hil.resolved"]);
    assert_eq!(requested["request_id"], resolved["request_id"]);
    assert!(resolved["feedback"] == huge[..16_384] && resolved["truncated"] == true);
    host.agent.ask("q", &huge).answer("").unwrap();
    host.expect(["ask.requested", "ask.resolved"]);
    host.agent.suspend(&huge).resume().unwrap();
    host.expect(["suspend.requested", "suspend.resolved"]);
    host.agent.lambda_call(Lambda::sys_code()).fail(&huge).unwrap();
    host.expect(["lambda.started", "lambda.failed"]);
}

#[test]
fn a_refusal_comes_from_the_closing_method() {
    let mut host = Host::new();
    let refused = call(&host.agent.with_source(&"s".repeat(3000))).complete(Json::NULL);
    assert_eq!(refused, Err(EventError::FieldTooLong("source").into()));
    host.expect([]);
    let open = call(&host.agent);
    host.hub.unload("scout");
    assert_eq!(open.complete(Json::NULL), Err(PublishError::Closed));
}

#[test]
fn a_full_backlog_never_splits_a_pair() {
    let mut host = Host::with(Hub::builder().backlog_bytes(4096).build(), |agent| agent);
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel());
    let hold_the_dispatcher = Tap::new("hold").types(["tool.started"]).inline();
    let tapped = host.agent.tap(hold_the_dispatcher, move |_, _| {
        entered.send(())?;
        Ok(released.recv()?)
    });
    tapped.unwrap();
    let admitted = call(&host.agent);
    has_entered.recv().unwrap();
    while host.agent.publish("custom.fill", "{}").is_ok() {}

    assert_eq!(call(&host.agent).fail(Json::NULL), Err(PublishError::Full { dropped: 2 }));
    assert_eq!(admitted.complete(Json::content(&"x".repeat(20_000))), Ok(()));
    release.send(()).unwrap();
    let events = host.events();
    let types = events.iter().map(|event| event.event_type()).filter(|name| *name != "custom.fill");
    assert_eq!(types.collect::<Vec<_>>(), ["tool.started", "tool.completed"]);
    let counters = host.agent.counters();
    assert_eq!((counters.dropped, counters.last_seq - counters.published), (3, 3));
}
