use std::path::PathBuf;
use std::{fs, io};

use serde_json::Value;

use crate::fixture::{SEQ_FILE, machine, with_checksums};
use crate::support::*;
use crate::{AUDITED, refusal};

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
    is_refused("spool.db", "upgrade", |bytes| bytes[SQLITE_USER_VERSION] = 3).await;
}

#[tokio::test]
async fn a_lost_seq_file_is_no_restart_from_1() {
    let machine = machine();
    fs::remove_file(machine.path().join("state").join(SEQ_FILE)).unwrap();
    let said = refusal(&machine, "Shop").await;
    assert!(said.contains(SEQ_FILE) && said.contains("missing"), "{said}");
}

#[tokio::test]
async fn what_the_folder_has_had_starts_afresh_only_when_that_is_asked_for() {
    type Loss = fn(PathBuf) -> io::Result<()>;
    let losses: [(_, Loss); 4] = [
        ("agents/%53hop", fs::remove_dir_all),
        ("cursor", fs::remove_file),
        ("spool.db", fs::remove_file),
        ("spool.db", |file| fs::write(file, "")),
    ];
    for (item, lose) in losses {
        let machine = machine();
        let state = machine.path().join("state");
        assert_eq!(machine.serve(&["Shop"]).await.1.terminate().await, Some(0));
        lose(state.join(item)).unwrap();
        for _ in 0..2 {
            let said = refusal(&machine, "Shop").await;
            assert!(said.contains(&format!("{item}: it was deleted or emptied")), "{said}");
            assert!(said.contains(&format!("had/{item} to start it afresh")), "{said}");
        }
        fs::remove_file(state.join("had").join(item)).unwrap();
        let (api, _daemon) = machine.serve(&["Shop"]).await;
        assert_eq!(api.publish("Shop", numbered(0..1, 0)).await == 2, item == "agents/%53hop");
    }
}

#[tokio::test]
async fn a_config_that_meets_a_damaged_spool_is_not_blamed() {
    let machine = Machine::new();
    machine.write("state/spool.db", &"no database".repeat(100));
    let (api, _daemon) = machine.serve(&[]).await;
    let (status, answer) = api.put("a", AUDITED).await;
    assert_eq!((status, answer["code"].as_str()), (500, Some("state_failure")), "{answer}");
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

fn change_spool(machine: &Machine, from: &str, to: &str) {
    let path = machine.path().join("state/spool.db");
    let mut bytes = fs::read(&path).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, from).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at..at + to.len()].copy_from_slice(to.as_bytes()));
    fs::write(&path, bytes).unwrap();
}

/// Runs the agent on no events. Gives the numbers that it delivers, and what it says.
async fn deliver(machine: &Machine) -> (Vec<u64>, String) {
    let (_, output, errors) = machine.run(&["run", "Shop", "--state", "state"]).await;
    let events = output.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    (events.filter_map(|event| event["payload"]["n"].as_u64()).collect(), errors)
}

#[tokio::test]
async fn without_a_checksum_a_payload_that_is_no_longer_json_is_not_handed_on() {
    let machine = machine();
    change_spool(&machine, r#"{"n":1,"#, "{\n");
    let (numbers, said) = deliver(&machine).await;
    assert!(numbers.is_empty() && said.contains("events are damaged"), "{numbers:?} {said}");
}

#[tokio::test]
async fn a_changed_digit_is_not_handed_on_and_only_its_chunk_is_discarded() {
    // Event 0 is queued again behind 1 and 2, in a chunk of its own.
    for (damaged, before, discarded, after) in
        [(r#"{"n":1,"#, &[][..], "2 events", &[0][..]), (r#"{"n":0"#, &[1, 2], "1 event", &[])]
    {
        let machine = with_checksums();
        assert_eq!(machine.run(&["spool", "state", "--retry"]).await.0, 0);
        change_spool(&machine, damaged, r#"{"n":7"#);
        let (numbers, said) = deliver(&machine).await;
        assert!(numbers == before && said.contains("--discard damaged"), "{numbers:?} {said}");
        let (_, _, said) = machine.run(&["spool", "state", "--discard", "damaged"]).await;
        assert_eq!(said, format!("deleted {discarded}\n"));
        let (numbers, said) = deliver(&machine).await;
        assert!(numbers == after && !said.contains("spool"), "{numbers:?} {said}");
    }
}

#[tokio::test]
async fn a_damaged_set_aside_event_can_be_discarded_alone() {
    let machine = with_checksums();
    change_spool(&machine, r#"{"n":0"#, r#"{"n":7"#);
    let (code, output, said) = machine.run(&["spool", "state", "--set-aside"]).await;
    assert!(code == 2 && output.is_empty() && said.contains("damaged"), "{output}{said}");
    assert_eq!(machine.run(&["spool", "state", "--discard", "damaged"]).await.0, 0);
    let (_, listed, _) = machine.run(&["spool", "state"]).await;
    assert_eq!(listed, "agent Shop, tap audit: 2 waiting, 0 set aside\n");
}
