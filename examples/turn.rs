//! A whole agent turn through the typed API. One tap prints every event, and another watches token
//! use and suggests compacting.

use std::error::Error;

use serde_json::json;
use umbilical::guard::Lambda;
use umbilical::taxonomy::*;
use umbilical::{Event, HandlerResult, Hub, PublishError, Scope, Tap, TapContext};

const CONTEXT_WINDOW: u64 = 200_000;

fn main() -> Result<(), Box<dyn Error>> {
    let hub = Hub::new();
    let agent = hub
        .agent("shop")
        .stream_deltas()
        .tap(Tap::new("print").allow_wildcard().max_rate_per_sec(None), |event, _| {
            println!("{event}");
            Ok(())
        })
        .tap(Tap::new("token_watch").types([LlmCompleted::TYPE]), suggest_compacting)
        .load()?;

    let turn = agent.turn("turn_1");
    turn.emit(&ContextInjected::new("system_prompt", "You look after the shop's orders."))?;
    call_model(&turn, DeltaKind::Thinking, "The supplier knows what is stale.", 120_000)?;
    fetch_stale_orders(&turn)?;
    delete_orders(&turn)?;
    let answer = "I deleted 3 stale orders.";
    call_model(&turn, DeltaKind::Text, answer, 170_000)?;
    turn.emit(&TurnCompleted {
        content: answer.into(),
        target_state: Some("idle".into()),
        ..Default::default()
    })?;
    agent.flush()?;
    Ok(())
}

fn suggest_compacting(event: &Event, context: &TapContext) -> HandlerResult {
    let call = event.envelope().read::<LlmCompleted>()?;
    let used = call.input_tokens + call.output_tokens;
    if used > CONTEXT_WINDOW * 4 / 5 {
        context.emit("custom.compact_suggested", json!({"used": used, "of": CONTEXT_WINDOW}))?;
    }
    Ok(())
}

/// Plays a model that streams `output` word by word.
fn call_model(
    turn: &Scope,
    kind: DeltaKind,
    output: &str,
    input_tokens: u64,
) -> Result<(), PublishError> {
    let mut deltas = turn.deltas();
    for word in output.split_inclusive(' ') {
        deltas.push(kind.clone(), word)?;
    }
    deltas.flush()?;
    turn.emit(&LlmCompleted {
        provider: "example".into(),
        model: "example-large".into(),
        input_tokens,
        output_tokens: 40,
        duration_ms: 850.0,
        stop_reason: if kind == DeltaKind::Text { "end_turn" } else { "tool_use" }.into(),
        ..Default::default()
    })
}

/// Observers see `"authorization":"[redacted]"`.
fn fetch_stale_orders(turn: &Scope) -> Result<(), PublishError> {
    let input =
        json!({"url": "https://example.com/stale", "headers": {"authorization": "Bearer abc"}});
    let call = turn.tool_call(ToolStarted {
        name: "sys_fetch".into(),
        id: Some("call_1".into()),
        input: Json::of(&input),
        ..Default::default()
    });
    call.complete(Json::content("[4, 8, 15]"))
}

/// An early return from here would still close each guard that is open.
fn delete_orders(turn: &Scope) -> Result<(), PublishError> {
    let input = json!({"source": "lib/orders.ts:prune"});
    let approval = turn.approval(HilRequested {
        request_id: "task_1".into(),
        tool: "sys_lambda".into(),
        reason: ApprovalReason::Restricted,
        input: Json::of(&input),
        ..Default::default()
    });
    approval.approve(Some("Only the stale ones."))?;

    let call = turn.tool_call(ToolStarted {
        name: "sys_lambda".into(),
        id: Some("call_2".into()),
        input: Json::of(&input),
        ..Default::default()
    });
    let lambda = turn.lambda_call(Lambda::sys_lambda("lib/orders.ts", "prune"));
    lambda.scope().emit(&DbWrite {
        sql: "DELETE FROM local_orders WHERE id IN (?, ?, ?)".into(),
        params: Json::of(&[4, 8, 15]),
        changes: 3,
        ..Default::default()
    })?;
    lambda.complete()?;
    call.complete(Json::content("3 deleted"))
}
