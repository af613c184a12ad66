//! `format-1` is a state folder as version 0.1 left it. Every later version must open it, so it
//! is never made anew: a new format gets a folder of its own beside it.
//!
//! Its agent `Shop` has a table, and its tap `audit` has set event 0 aside, with 1 and 2 waiting.
//! `spool-2.db` holds the same in the spool's second format, and is never made anew either.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;
use crate::{AUDITED, next_numbered};

pub const SEQ_FILE: &str = "agents/%53hop/seq";
const LAST_SEQ: u64 = 15;
const LAST_CURSOR: u64 = 17;

/// With a copy of the fixture as its state folder.
pub fn machine() -> Machine {
    let machine = Machine::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/format-1");
    let copied =
        Command::new("cp").args(["-R", fixture]).arg(machine.path().join("state")).status();
    assert!(copied.unwrap().success());
    machine.write("Shop/agent.json", AUDITED);
    machine
}

/// The same, with the spool that has checksums.
pub fn with_checksums() -> Machine {
    let machine = machine();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/faults/spool-2.db");
    std::fs::copy(fixture, machine.path().join("state/spool.db")).unwrap();
    machine
}

#[tokio::test]
async fn a_daemon_goes_on_with_its_token_cursor_seq_and_backlog() {
    for machine in [machine(), with_checksums()] {
        let (api, mut daemon) = machine.serve(&["Shop"]).await;
        assert_eq!(api.token, "not-a-secret");
        let mut reader = api.events("").await;
        assert_eq!(reader.expect("daemon.started").await["cursor"], LAST_CURSOR + 2);
        assert_eq!(reader.expect("agent.loaded").await["event"]["seq"], LAST_SEQ + 1);
        let waiting = json!({
            "seq": 3, "event_type": "custom.n", "timestamp": 1_790_000_000_001_u64, "source": "agent:t1",
            "agent_id": "Shop", "loop": "side", "turn_id": "t1", "payload": {"n": 1, "text": "é"}, "sig": "s",
        });
        assert_eq!(next_numbered(&mut daemon).await, waiting);
        assert_eq!(next_numbered(&mut daemon).await["payload"]["n"], 2);
    }
}

#[tokio::test]
async fn its_set_aside_event_can_be_read_and_queued_again() {
    for machine in [machine(), with_checksums()] {
        let (_, listed, _) = machine.run(&["spool", "state"]).await;
        assert_eq!(listed, "agent Shop, tap audit: 2 waiting, 1 set aside\n");
        let (_, aside, _) = machine.run(&["spool", "state", "--set-aside"]).await;
        let aside: Value = serde_json::from_str(&aside).unwrap();
        assert!(aside["error"].as_str().unwrap().contains("422"), "{aside}");
        assert_eq!(machine.run(&["spool", "state", "--retry"]).await.0, 0);
        let (_, mut daemon) = machine.serve(&["Shop"]).await;
        for number in [1, 2] {
            assert_eq!(next_numbered(&mut daemon).await["payload"]["n"], number);
        }
        assert_eq!(next_numbered(&mut daemon).await, aside["event"]);
    }
}

#[tokio::test]
async fn a_script_finds_its_table() {
    let machine = machine();
    let filter = json!({"event_types": ["agent.loaded"]});
    let config =
        json!({"umbilical_taps": [{"name": "read", "lambda": "read.js:on", "filter": filter}]});
    machine.write("Shop/agent.json", &config.to_string());
    machine.write(
        "Shop/read.js",
        "export async function on() {
            const rows = await adf.db_query({ sql: 'SELECT * FROM local_orders' });
            await adf.emit_event({ event_type: 'custom.rows', payload: { rows } });
        }",
    );
    let (api, _daemon) = machine.serve(&["Shop"]).await;
    let found = api.events("").await.skip_to("custom.rows").await;
    assert_eq!(found["event"]["payload"]["rows"], json!([{"id": 1, "item": "tea"}]));
}
