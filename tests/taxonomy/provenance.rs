use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::thread;

use umbilical::guard::Lambda;
use umbilical::taxonomy::{FileDeleted, HilRequested, Json};
use umbilical::{Event, PublishError, Tap};

use crate::guards::call;
use crate::host::Host;

fn origins(events: &[Event]) -> Vec<String> {
    let origin = |event: &Event| {
        let event = event.envelope();
        let (loop_name, turn) = (event.loop_name.unwrap_or("-"), event.turn_id.unwrap_or("-"));
        format!("{} {} {loop_name} {turn}", event.event_type, event.source)
    };
    events.iter().map(origin).collect()
}

#[test]
fn the_innermost_source_wins_across_threads_and_awaits() {
    let mut host = Host::new();
    let turn = host.agent.in_loop("side").turn("t1");
    let mut work = Box::pin(async move {
        let outer = turn.lambda_call(Lambda::sys_lambda("a.ts", "outer"));
        let inner = outer.scope().lambda_call(Lambda::middleware("b.ts", "inner"));
        let mut polls = [Poll::Pending, Poll::Ready(())].into_iter();
        poll_fn(|_| polls.next().unwrap()).await;
        call(inner.scope()).complete(Json::NULL)?;
        inner.complete()?;
        outer.scope().emitter().emit("custom.done", "{}")?;
        outer.complete()?;
        turn.emit_async(&FileDeleted::default()).await
    });
    let mut poll = move || work.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    assert!(poll().is_pending());
    assert_eq!(thread::spawn(poll).join().unwrap(), Poll::Ready(Ok(())));
    let expected = [
        "lambda.started lambda:a.ts:outer side t1",
        "lambda.started lambda:b.ts:inner side t1",
        "tool.started lambda:b.ts:inner side t1",
        "tool.completed lambda:b.ts:inner side t1",
        "lambda.completed lambda:b.ts:inner side t1",
        "custom.done lambda:a.ts:outer side t1",
        "lambda.completed lambda:a.ts:outer side t1",
        "file.deleted agent:t1 side t1",
    ];
    assert_eq!(origins(&host.events()), expected);
}

#[test]
fn an_approval_resolved_turns_later_keeps_its_own_turn() {
    let mut host = Host::new();
    let approval = host.agent.turn("t1").approval(HilRequested::default());
    host.agent.turn("t2").emit(&FileDeleted::default()).unwrap();
    thread::spawn(move || approval.approve(None)).join().unwrap().unwrap();
    let expected =
        ["hil.requested agent:t1 - t1", "file.deleted agent:t2 - t2", "hil.resolved agent:t1 - t1"];
    assert_eq!(origins(&host.events()), expected);
}

#[test]
fn agent_code_and_handlers_emit_custom_events_only() {
    let mut host = Host::new();
    let watch = Tap::new("watch").types(["custom.first"]);
    let tapped = host.agent.tap(watch, |_, context| {
        assert_eq!(context.emit("tool.completed", "{}"), Err(PublishError::NotCustom));
        Ok(context.emit("custom.second", r#"{"source":"system:host"}"#)?)
    });
    tapped.unwrap();
    let emitter = host.agent.turn("t1").emitter();
    for event_type in ["tool.started", "custom", "custom.", "customs.a", "Custom.a", ""] {
        assert_eq!(emitter.emit(event_type, "{}"), Err(PublishError::NotCustom));
    }
    assert!(matches!(emitter.emit("custom.a\nb", "{}"), Err(PublishError::Invalid(_))));
    emitter.emit("custom.first", "{}").unwrap();
    let expected = ["custom.first agent:t1 - t1", "custom.second lambda:watch - t1"];
    assert_eq!(origins(&host.events()), expected);
}
