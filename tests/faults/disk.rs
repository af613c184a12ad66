//! On a small file system of their own, which also holds back root.
//!
//! `unshare --map-root-user --mount cargo test --test faults -- --ignored --test-threads 1` runs
//! them. Beside another test, a file that its fork holds open could make a remount fail.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;
use crate::{AUDITED, next_numbered, refusal};

struct Disk(PathBuf);

impl Disk {
    fn for_state_of(machine: &Machine) -> Self {
        let disk = Self(machine.path().join("state"));
        fs::create_dir(&disk.0).unwrap();
        disk.mount(&["-t", "tmpfs", "-o", "size=2m", "tmpfs"]);
        machine.write("a/agent.json", AUDITED);
        disk
    }

    fn mount(&self, arguments: &[&str]) {
        assert!(Command::new("mount").args(arguments).arg(&self.0).status().unwrap().success());
    }

    fn fill(&self) {
        fs::write(self.0.join("filler"), vec![1; 3 << 20]).unwrap_err();
    }

    fn make_room(&self) {
        fs::remove_file(self.0.join("filler")).unwrap();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}

async fn seq_of_a_short_life(machine: &Machine) -> u64 {
    let (api, mut daemon) = machine.serve(&["a"]).await;
    let seq = api.publish("a", numbered(0..1, 0)).await;
    assert_eq!(daemon.terminate().await, Some(0));
    seq
}

#[tokio::test]
#[ignore = "needs the right to mount"]
async fn a_full_or_read_only_disk_stops_the_start_and_harms_nothing() {
    let machine = Machine::new();
    let disk = Disk::for_state_of(&machine);
    for seq in [2, 5] {
        disk.fill();
        assert!(refusal(&machine, "a").await.contains("No space left"));
        disk.make_room();
        disk.mount(&["-o", "remount,ro", "tmpfs"]);
        assert!(refusal(&machine, "a").await.contains("Read-only"));
        disk.mount(&["-o", "remount,rw", "tmpfs"]);
        assert_eq!(seq_of_a_short_life(&machine).await, seq);
    }
}

#[tokio::test]
#[ignore = "needs the right to mount"]
async fn a_daemon_confirms_nothing_on_a_full_disk_and_recovers() {
    let machine = Machine::new();
    let disk = Disk::for_state_of(&machine);
    let (api, mut daemon) = machine.serve(&["a"]).await;
    api.publish("a", numbered(0..1, 0)).await;
    disk.fill();
    let (status, answer) = api.post("a", numbered(1..2, 100_000)).await;
    assert_eq!((status, answer["code"].as_str()), (500, Some("state_failure")), "{answer}");
    let (status, answer) = api.put("new", "{}").await;
    assert!(status == 500 && answer.to_string().contains("No space left"), "{answer}");

    disk.make_room();
    // The event that it could not confirm is committed now.
    for number in 0..2 {
        assert_eq!(next_numbered(&mut daemon).await["payload"]["n"], number);
    }
    api.load("new", "{}").await;
    let seq = api.publish("a", numbered(2..3, 0)).await;

    // A stop that cannot give its numbers back skips them.
    disk.fill();
    daemon.terminate().await;
    disk.make_room();
    assert!(seq_of_a_short_life(&machine).await > seq + 2);
}
