//! `serve --demo`: made-up agents, with taps that work and taps that go wrong in the usual ways.
//! Their events take the same way as any host's.

mod turns;

use std::time::Duration;

use serde_json::json;
use umbilical::taxonomy::LlmCompleted;
use umbilical::{Event, HandlerResult, Hub, LoadError, Tap, TapContext};

/// Loads the agents, which play until the hub shuts down.
pub fn start(hub: &Hub) -> Result<(), LoadError> {
    let large_calls =
        Tap::new("cost_watch").types(["llm.completed"]).when("event.payload.input_tokens > 40000");
    // Only some tools' inputs have a `path`, so this throws on the others.
    let test_edits = Tap::new("test_edits")
        .types(["tool.started"])
        .when("event.payload.input.path.startsWith('tests/')");
    let coder = hub.agent("coder").stream_deltas().tap(large_calls, warn_of_cost);
    let coder = coder.tap(test_edits, take).load()?;

    let orders =
        Tap::new("orders").types(["db.write"]).when("event.payload.sql.includes('local_orders')");
    let pager = Tap::new("pager").types(["tool.failed", "llm.failed"]);
    let support = hub.agent("support").tap(orders, take).tap(pager, page_someone()).load()?;

    // The agent reads its files in bursts that are over this rate.
    let indexer = Tap::new("indexer").types(["file.read"]).max_rate_per_sec(Some(20.0));
    let researcher = hub.agent("researcher").tap(indexer, take).load()?;

    tokio::spawn(turns::play(coder, turns::CODING));
    tokio::spawn(turns::play(support, turns::SUPPORT));
    tokio::spawn(turns::play(researcher, turns::RESEARCH));
    Ok(())
}

fn take(_: &Event, _: &TapContext) -> HandlerResult {
    Ok(())
}

fn warn_of_cost(event: &Event, context: &TapContext) -> HandlerResult {
    let call = event.envelope().read::<LlmCompleted>()?;
    Ok(context.emit("custom.large_prompt", json!({"input_tokens": call.input_tokens}))?)
}

/// Plays a service that is slow, and fails one call in three.
fn page_someone() -> impl FnMut(&Event, &TapContext) -> HandlerResult {
    let mut calls = 0_u64;
    move |_, _| {
        std::thread::sleep(Duration::from_millis(40));
        calls += 1;
        match calls % 3 {
            1 => Err("the paging service answered 503 Service Unavailable".into()),
            _ => Ok(()),
        }
    }
}
