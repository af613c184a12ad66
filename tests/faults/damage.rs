use std::fs;

use crate::fixture::{SEQ_FILE, machine};
use crate::refusal;
use crate::support::*;

/// The daemon must name the file and the cause, and leave the file for someone to mend.
async fn is_refused(file: &str, cause: &str, damage: impl FnOnce(&mut Vec<u8>)) {
    let machine = machine();
    let path = machine.path().join("state").join(file);
    let mut bytes = fs::read(&path).unwrap();
    damage(&mut bytes);
    fs::write(&path, &bytes).unwrap();
    let said = refusal(&machine, "Shop").await;
    assert!(said.contains(file) && said.contains(cause), "{file}: {said}");
    assert!(fs::read(&path).unwrap() == bytes, "{file} was changed");
}

#[tokio::test]
async fn a_damaged_number_is_refused() {
    for file in ["format", "cursor", SEQ_FILE] {
        for text in ["", "1", "\0\0\0", "-1\n", "18446744073709551615\n"] {
            is_refused(file, "damaged", |bytes| *bytes = text.into()).await;
        }
    }
}

#[tokio::test]
async fn a_damaged_token_or_spool_is_refused() {
    is_refused("token", "UTF-8", |bytes| bytes.fill(0xff)).await;
    is_refused("spool.db", "not a database", |bytes| bytes.fill(0xff)).await;
    is_refused("spool.db", "malformed", |bytes| bytes.truncate(bytes.len() / 2)).await;
}

#[tokio::test]
async fn a_newer_folder_or_spool_is_refused() {
    const SQLITE_USER_VERSION: usize = 63;
    is_refused("format", "upgrade", |bytes| *bytes = "2\n".into()).await;
    is_refused("spool.db", "upgrade", |bytes| bytes[SQLITE_USER_VERSION] = 2).await;
}

#[tokio::test]
async fn a_lost_seq_file_is_no_restart_from_1() {
    let machine = machine();
    fs::remove_file(machine.path().join("state").join(SEQ_FILE)).unwrap();
    let said = refusal(&machine, "Shop").await;
    assert!(said.contains(SEQ_FILE) && said.contains("missing"), "{said}");
}

#[tokio::test]
async fn what_a_crash_leaves_half_written_is_no_damage() {
    let machine = machine();
    for draft in ["cursor.new", "agents/%53hop/seq.new", "agents/fresh.new/seq.new"] {
        machine.write(&format!("state/{draft}"), "12345678");
    }
    machine.write("fresh/agent.json", "{}");
    let (api, _daemon) = machine.serve(&["Shop", "fresh"]).await;
    assert_eq!(api.publish("fresh", numbered(0..1, 0)).await, 2);
}

#[tokio::test]
async fn a_spooled_payload_that_is_no_longer_json_is_not_handed_on() {
    let machine = machine();
    let path = machine.path().join("state/spool.db");
    let mut bytes = fs::read(&path).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, r#"{"n":1,"#).collect();
    places.into_iter().for_each(|place| bytes[place + 1] = b'\n');
    fs::write(&path, bytes).unwrap();
    let (_, output, errors) = machine.run(&["run", "Shop", "--state", "state"]).await;
    assert!(output.is_empty() && errors.contains("events are damaged"), "{output}{errors}");
}
