use std::io::{self, BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use umbilical::{Hub, SeqStore, StateError, StateFolder, Tap};

use crate::support::*;

fn first_seq(folder: &std::path::Path, id: &str) -> Result<u64, Box<dyn std::error::Error>> {
    let hub = Hub::builder().state(StateFolder::open(folder)?).build();
    let agent = hub.agent(id).load()?;
    agent.flush().unwrap();
    Ok(agent.counters().last_seq)
}

#[test]
fn a_clean_restart_goes_on_without_a_jump_and_any_id_stays_inside() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("state");
    for expected in [1, 3] {
        for id in ["a", "A", "%41", "..", "../../x", "/tmp/x", "a/seq", &"é".repeat(64)] {
            assert_eq!(first_seq(&folder, id).unwrap(), expected, "{id}");
        }
    }
    assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), 1);
}

#[test]
fn a_folder_in_use_damaged_or_newer_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let open = StateFolder::open(&folder).unwrap();
    assert!(matches!(StateFolder::open(&folder), Err(StateError::InUse(_))));
    drop(open);
    first_seq(folder.path(), "a").unwrap();
    for damage in ["", "12", "x\n"] {
        std::fs::write(folder.path().join("agents/a/seq"), damage).unwrap();
        assert!(first_seq(folder.path(), "a").unwrap_err().to_string().contains("seq: damaged"));
    }
    std::fs::write(folder.path().join("format"), "2\n").unwrap();
    assert!(matches!(StateFolder::open(&folder), Err(StateError::Newer(_, 2))));
}

/// A state folder with blocks so small that a short run crosses many.
struct SmallBlocks(StateFolder);

impl SeqStore for SmallBlocks {
    fn load(&self, agent_id: &str) -> io::Result<u64> {
        self.0.load(agent_id)
    }
    fn save(&self, agent_id: &str, seq: u64) -> io::Result<()> {
        self.0.save(agent_id, seq)
    }
    fn block_size(&self) -> u64 {
        1
    }
}

const CHILD_FOLDER: &str = "UMBILICAL_TEST_CHILD_FOLDER";

fn publish_until_killed(folder: &str) -> ! {
    let hub = Hub::builder().seq_store(SmallBlocks(StateFolder::open(folder).unwrap())).build();
    let print = Tap::new("print").allow_wildcard().max_rate_per_sec(None).inline();
    let agent = hub.agent("a").tap(print, |event, _| {
        Ok(io::Write::write_all(&mut io::stdout(), format!("seq {}\n", event.seq()).as_bytes())?)
    });
    let agent = agent.load().unwrap();
    (0..10_000_000).for_each(|_| agent.publish_wait("custom.x", "{}").unwrap());
    std::process::exit(1)
}

#[test]
fn no_seq_is_reused_after_a_kill() {
    if let Ok(folder) = std::env::var(CHILD_FOLDER) {
        publish_until_killed(&folder);
    }
    let (folder, mut latest) = (tempfile::tempdir().unwrap(), 0);
    for round in 0..8 {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child
            .args(["--exact", "state::no_seq_is_reused_after_a_kill"])
            .env(CHILD_FOLDER, folder.path());
        let mut child = child.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut count = 0;
        for seq in lines.filter_map(|line| line.unwrap().rsplit_once("seq ")?.1.parse::<u64>().ok())
        {
            assert!(seq > latest, "{seq} after {latest}");
            (latest, count) = (seq, count + 1);
            if count == 1 + round * 1500 {
                child.kill().unwrap();
            }
        }
        assert!(!child.wait().unwrap().success() && count > round * 1500);
    }
}

#[derive(Clone, Default)]
struct FlakyStore(Arc<(AtomicU64, AtomicBool)>);

impl SeqStore for FlakyStore {
    fn load(&self, _: &str) -> io::Result<u64> {
        Ok(self.0.0.load(SeqCst))
    }
    fn save(&self, _: &str, seq: u64) -> io::Result<()> {
        if self.0.1.load(SeqCst) {
            return Err(io::Error::other("disk full"));
        }
        self.0.0.store(seq, SeqCst);
        Ok(())
    }
    fn block_size(&self) -> u64 {
        5000
    }
}

#[test]
fn while_the_store_fails_events_wait_and_no_unsaved_seq_is_used() {
    let store = FlakyStore::default();
    let (saved, is_failing) = (&store.0.0, &store.0.1);
    let hub = Hub::builder().seq_store(store.clone()).build();
    let agent = hub.agent("a").load().unwrap();
    is_failing.store(true, SeqCst);
    publish_numbers(&agent, 0..20_000);
    eventually("the fault is logged", || {
        agent.logs().iter().any(|line| line.message.contains("disk full"))
    });
    assert!(!agent.flush_timeout(Duration::from_millis(50)));
    assert!(agent.counters().last_seq <= saved.load(SeqCst));
    is_failing.store(false, SeqCst);
    agent.flush().unwrap();
    assert_eq!(agent.counters().last_seq, 20_001);
}

#[test]
fn unloading_while_the_store_fails_counts_what_could_not_be_numbered() {
    let store = FlakyStore::default();
    let hub =
        Hub::builder().seq_store(store.clone()).drain_timeout(Duration::from_millis(300)).build();
    let agent = hub.agent("a").load().unwrap();
    store.0.1.store(true, SeqCst);
    publish_numbers(&agent, 0..20_000);
    hub.unload("a");
    agent.flush().unwrap();
    assert_eq!(agent.counters().published + agent.counters().dropped, 20_001);
}
