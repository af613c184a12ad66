//! `umbilical emit`.

use std::fmt::Display;
use std::io::{self, Read};

use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;
use umbilical::Payload;
use umbilical::config::unknown_type_warning;

use super::client::{Client, Target};
use super::exit::{Done, Failure, Outcome};
use super::{runtime, terminal};

/// A payload at its limit, with room for white space around it.
const MAX_INPUT_BYTES: u64 = 17 << 20;

/// Publish one event to a daemon's agent
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbilical emit shop custom.deployed '{\"version\": 7}'")]
pub struct Arguments {
    /// The id of an agent that the daemon has loaded
    agent_id: String,

    /// The event's type
    #[arg(value_name = "TYPE")]
    event_type: String,

    /// A JSON object; `-` reads it from standard input
    #[arg(default_value = "{}")]
    payload: String,

    #[command(flatten)]
    target: Target,
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { agent_id, event_type, payload, target } = arguments;
    let payload = if payload == "-" { read_input()? } else { payload };
    let payload = Payload::new(payload.trim_start_matches('\u{feff}')).map_err(Failure::of)?;
    if let Some(warning) = event_type.parse().ok().as_ref().and_then(unknown_type_warning) {
        tracing::warn!("{warning}");
    }
    let (event_type, payload) = (Value::from(event_type), payload.as_str());
    let body = format!(r#"{{"event_type":{event_type},"payload":{payload}}}"#);
    let client = Client::new(target)?;
    let answer = runtime::block_on(async {
        let unreachable = |error| Failure::Message(client.unreachable(&error));
        let request =
            client.request(Method::POST, &["agents", &agent_id, "umbilical", "events"], &[]);
        let request = request.header(CONTENT_TYPE, "application/json").body(body);
        match request.send().await.map_err(unreachable)? {
            response if response.status().is_success() => {
                response.text().await.map_err(unreachable)
            }
            response => Err(Failure::Message(client.refusal(response).await)),
        }
    })?;
    if serde_json::from_str(&answer).is_ok_and(|answer: Value| answer["omitted"] == 1) {
        tracing::warn!(
            "not published: turn.delta needs `umbilical.stream_deltas` in the config, and \
             agent.loaded and agent.unloaded are the daemon's own"
        );
    }
    terminal::print(format!("{answer}\n").as_bytes())?;
    Ok(Done::Cleanly)
}

fn read_input() -> Result<String, Failure> {
    let unreadable = |why: &dyn Display| Failure::Message(format!("standard input: {why}"));
    let mut bytes = Vec::new();
    let read = io::stdin().take(MAX_INPUT_BYTES).read_to_end(&mut bytes);
    if read.map_err(|error| unreadable(&error))? as u64 == MAX_INPUT_BYTES {
        return Err(unreadable(&"a payload can be at most 16 MiB"));
    }
    String::from_utf8(bytes).map_err(|error| unreadable(&error))
}
