//! What a state folder must come through: kills, damage, a bad disk and later versions.
#![cfg(unix)]

mod damage;
#[cfg(target_os = "linux")]
mod disk;
mod fixture;
mod kills;
#[allow(dead_code, reason = "the daemon's tests use the rest")]
#[path = "../daemon/support.rs"]
mod support;

use serde_json::Value;

use crate::support::{Machine, Process};

/// An agent whose every event is spooled and then printed.
const AUDITED: &str = r#"{"umbilical_taps": [
    {"name": "audit", "lambda": "builtin:stdout", "durable": true, "filter": {"allow_wildcard": true}}
]}"#;

/// Gives the next `custom.n` that a daemon prints.
async fn next_numbered(daemon: &mut Process) -> Value {
    loop {
        let event: Value = serde_json::from_str(&daemon.line().await).unwrap();
        if event["event_type"] == "custom.n" {
            return event;
        }
    }
}

/// A daemon for this agent must refuse to start. Gives what it said.
async fn refusal(machine: &Machine, agent: &str) -> String {
    let (code, output, errors) = machine.run(&["serve", "--listen", "127.0.0.1:0", agent]).await;
    assert_eq!((code, output.as_str()), (2, ""), "{errors}");
    errors
}
