//! Agent configs: what they say, what is refused, and what is warned of.

mod faults;
mod files;
mod settings;

use umbilical::config::{AgentConfig, ConfigError};

fn parse(text: &str) -> Result<AgentConfig, ConfigError> {
    AgentConfig::from_json("a", text)
}

/// A config with one tap that has these members beside its name and lambda.
fn with_tap(members: &str) -> String {
    format!(r#"{{"umbilical_taps": [{{"name": "t", "lambda": "builtin:stdout", {members}}}]}}"#)
}

const DB_WRITES: &str = r#""filter": {"event_types": ["db.write"]}"#;

#[track_caller]
fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    assert!(parts.iter().all(|part| text.contains(part)), "{text:?} lacks one of {parts:?}");
}
