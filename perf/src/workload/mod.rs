//! The events that rows are timed on. They live as long as the process.

mod runs;
mod text;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use tempfile::TempDir;

const SEED: u64 = 0x756D_6269_6C69_6361;
const MIX_EVENTS: usize = 40_000;
const SMALL_EVENTS: usize = 1_024;
const SMALL_BYTES: usize = 200;

/// What a host publishes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Event<'a> {
    pub event_type: &'a str,
    pub source: &'a str,
    pub turn_id: Option<&'a str>,
    pub payload: &'a str,
}

pub type Events = &'static [Event<'static>];

/// A coding agent's turns: the same on every run.
pub fn mix() -> Events {
    side_by_side(runs::generate(Rng::with_seed(SEED), MIX_EVENTS))
}

/// Events of one type and one turn, whose payloads differ but all have 200 bytes.
pub fn small() -> Events {
    let mut rng = Rng::with_seed(SEED);
    let event = |step| {
        let (head, tail) = (r#"{"note":""#, format!(r#"","step":{step}}}"#));
        let note: String =
            (head.len() + tail.len()..SMALL_BYTES).map(|_| rng.alphanumeric()).collect();
        Event {
            event_type: "custom.progress",
            source: "agent:turn_001",
            turn_id: Some("turn_001"),
            payload: [head, &note, &tail].concat().leak(),
        }
    };
    (0..SMALL_EVENTS).map(event).collect::<Vec<_>>().leak()
}

/// The events of an event file, with redaction and cuts already applied so that every contender
/// delivers the same bytes.
pub fn load(path: &Path) -> Result<Events> {
    let events = crate::ours::read_settled(path).with_context(|| path.display().to_string())?;
    ensure!(!events.is_empty(), "{} holds no events", path.display());
    Ok(side_by_side(events))
}

/// Not the system's temporary folder, which may be in memory.
pub fn folder_on_disk() -> Result<TempDir> {
    Ok(TempDir::new_in(std::env::current_exe()?.with_file_name(""))?)
}

/// Lays the payloads out in the order that they are published. A host's payload is in its cache,
/// having just been made; scattered ones would time the memory's latency, for every contender.
fn side_by_side(mut events: Vec<Event<'static>>) -> Events {
    let mut rest: &str = events.iter().map(|event| event.payload).collect::<String>().leak();
    for event in &mut events {
        (event.payload, rest) = rest.split_at(event.payload.len());
    }
    events.leak()
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn the_mix_is_repeatable_valid_and_varied() {
        let events = runs::generate(Rng::with_seed(SEED), 3_000);
        assert_eq!(events, runs::generate(Rng::with_seed(SEED), 3_000));
        assert!(events.iter().all(|event| umbilical::Payload::new(event.payload).is_ok()));
        let payloads: HashSet<_> = events.iter().map(|event| event.payload).collect();
        assert!(payloads.len() > 2_000);
        assert!(payloads.iter().any(|payload| payload.len() > 4_096));
        assert!(payloads.iter().any(|payload| !payload.is_ascii()));
        assert!(payloads.iter().any(|payload| payload.contains("\\u00")));
    }

    #[test]
    fn small_payloads_have_200_bytes() {
        assert!(small().iter().all(|event| event.payload.len() == 200));
    }
}
