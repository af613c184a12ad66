//! What the made-up agents do in a turn.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use serde_json::json;
use tokio::time::sleep;
use umbilical::taxonomy::*;
use umbilical::{Agent, PublishError, Scope};

use self::Step::*;

type Played = Result<(), PublishError>;

/// Made-up prices, in dollars a token.
const INPUT_PRICE: f64 = 3e-6;
const OUTPUT_PRICE: f64 = 15e-6;

pub enum Step {
    /// A model call that gives this text. The turn's last one is its answer.
    Model(&'static str),
    /// Tool calls, side by side.
    Tools(&'static [Tool]),
    /// A person approves a call of this tool.
    Approval(&'static str),
}

pub struct Tool {
    name: &'static str,
    input: (&'static str, &'static str),
    result: Result<&'static str, &'static str>,
    usual_ms: u64,
}

const fn tool(
    name: &'static str,
    input: (&'static str, &'static str),
    result: Result<&'static str, &'static str>,
    usual_ms: u64,
) -> Tool {
    Tool { name, input, result, usual_ms }
}

pub const CODING: &[Step] = &[
    Model("The failing test is about rounding, so I will read it and the code."),
    Tools(&[
        tool("fs_read", ("path", "tests/invoice.rs"), Ok("assert_eq!(total(&lines), 1999);"), 120),
        tool("fs_read", ("path", "src/invoice.rs"), Ok("lines.map(round).sum()"), 180),
    ]),
    Model("Each line is rounded before the sum. It should be rounded once."),
    Tools(&[tool("fs_write", ("path", "src/invoice.rs"), Ok("Written."), 150)]),
    Tools(&[tool("shell", ("command", "cargo test invoice"), Ok("12 passed"), 1300)]),
    Model("The total is now rounded once, and the tests pass."),
];

pub const SUPPORT: &[Step] = &[
    Model("I will look up the order and its parcel."),
    Tools(&[
        tool("db_query", ("sql", "SELECT * FROM local_orders WHERE id = 48"), Ok("1 row"), 90),
        tool("sys_fetch", ("url", "https://example.com/parcels/48"), Err("504 Timeout"), 600),
    ]),
    Model("The parcel cannot be traced, so a refund is due."),
    Approval("db_execute"),
    Tools(&[tool("db_execute", ("sql", "UPDATE local_orders SET refunded = 1"), Ok("1 row"), 90)]),
    Model("I refunded order 48."),
];

pub const RESEARCH: &[Step] = &[
    Model("I will search the notes and two sites."),
    Tools(&[
        tool("fs_search", ("query", "tidal power"), Ok("4 notes match"), 1000),
        tool("sys_fetch", ("url", "https://example.org/tides"), Ok("<h1>Tides</h1>"), 700),
        tool("sys_fetch", ("url", "https://example.net/turbines"), Ok("<h1>Turbines</h1>"), 400),
    ]),
    Model("There is enough for a summary."),
    Tools(&[tool("fs_write", ("path", "reports/tidal.md"), Ok("Written."), 150)]),
    Model("The summary is in reports/tidal.md."),
];

/// Plays the turn again and again, until the agent is unloaded.
pub async fn play(agent: Agent, steps: &'static [Step]) -> Played {
    for number in 1_u64.. {
        play_turn(&agent.turn(&format!("turn_{number}")), steps).await?;
        pause(1200).await;
    }
    Ok(())
}

async fn play_turn(turn: &Scope, steps: &[Step]) -> Played {
    let state =
        |state: &'static str| AgentStateChanged { state: state.into(), ..Default::default() };
    turn.emit(&state("active"))?;
    let (mut context, mut answer) = (about(24_000), "");
    for (number, step) in steps.iter().enumerate() {
        match step {
            Model(text) => {
                answer = text;
                call_model(turn, text, context, number + 1 == steps.len()).await?;
            }
            Tools(tools) => {
                let calls = (1..).zip(*tools);
                try_join_all(calls.map(|(n, tool)| call(turn, tool, format!("call_{number}_{n}"))))
                    .await?;
            }
            Approval(tool) => ask_approval(turn, tool).await?,
        }
        context += about(4000);
    }
    turn.emit(&TurnCompleted { content: answer.into(), ..Default::default() })?;
    turn.emit(&state("idle"))
}

async fn call_model(turn: &Scope, text: &str, input_tokens: u64, is_answer: bool) -> Played {
    let (began, mut deltas) = (Instant::now(), turn.deltas());
    pause(500).await;
    for words in text.split_inclusive([',', '.']) {
        deltas.push(if is_answer { DeltaKind::Text } else { DeltaKind::Thinking }, words)?;
        deltas.flush()?;
        pause(150).await;
    }
    let output_tokens = about(300);
    turn.emit(&LlmCompleted {
        provider: "demo".into(),
        model: "demo-large".into(),
        input_tokens,
        output_tokens,
        duration_ms: began.elapsed().as_millis() as f64,
        cost_usd: Some(
            ((input_tokens as f64 * INPUT_PRICE + output_tokens as f64 * OUTPUT_PRICE) * 1e6)
                .round()
                / 1e6,
        ),
        stop_reason: if is_answer { "end_turn" } else { "tool_use" }.into(),
        ..Default::default()
    })
}

async fn call(turn: &Scope, tool: &Tool, id: String) -> Played {
    let (key, value) = tool.input;
    let call = turn.tool_call(ToolStarted {
        name: tool.name.into(),
        id: Some(id.into()),
        input: Json::of(&json!({key: value})),
        ..Default::default()
    });
    pause(tool.usual_ms).await;
    let file = |path: &str| json!({"path": path, "bytes": about(4000)});
    match tool.name {
        "fs_read" => turn.publish("file.read", file(value))?,
        "fs_write" => turn.publish("file.written", file(value))?,
        "fs_search" => (1..about(22))
            .try_for_each(|note| turn.publish("file.read", file(&format!("notes/{note}.md"))))?,
        "db_query" => {
            turn.publish("db.read", json!({"sql": value, "params": [], "row_count": 1}))?
        }
        "db_execute" => {
            turn.publish("db.write", json!({"sql": value, "params": [], "changes": 1}))?
        }
        _ => {}
    }
    match tool.result {
        Ok(content) => call.complete(Json::content(content)),
        Err(error) => call.fail(Json::content(error)),
    }
}

async fn ask_approval(turn: &Scope, tool: &str) -> Played {
    let approval = turn.approval(HilRequested {
        request_id: format!("approval_{}", turn.turn_id().unwrap_or_default()).into(),
        tool: tool.into(),
        reason: ApprovalReason::Restricted,
        input: Json::of(&json!({"order": 48})),
        ..Default::default()
    });
    pause(900).await;
    approval.approve(None)
}

async fn pause(usual_ms: u64) {
    sleep(Duration::from_millis(about(usual_ms))).await;
}

/// From half of `usual` to one and a half times it.
fn about(usual: u64) -> u64 {
    usual / 2 + RandomState::new().hash_one(()) % usual
}
