//! examples/replication, with both of its processes killed again and again.

#[allow(dead_code, reason = "its `main` takes a fixed port")]
#[path = "../../examples/replication/receiver.rs"]
mod receiver;

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs, thread};

use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use rusqlite::Connection;

use crate::{eventually, write};

const KILLS: usize = 16;

/// It is killed when dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[test]
#[ignore = "the receiver's process, which the test below starts"]
fn receiver_process() {
    let [Ok(address), Ok(database)] = ["RECEIVER_ADDRESS", "RECEIVER_DATABASE"].map(env::var)
    else {
        return;
    };
    let mut listener = None;
    eventually(|| TcpListener::bind(&address).map(|bound| listener = Some(bound)).is_ok());
    receiver::serve(listener.unwrap(), &database).unwrap();
}

fn start(command: &mut Command) -> Process {
    Process(
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(),
    )
}

fn texts(database: &Connection, sql: &str) -> Vec<String> {
    let mut statement = database.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn each_enqueued_row_is_applied_exactly_once() {
    let (folder, example) =
        (tempfile::tempdir().unwrap(), Path::new("examples/replication/sender"));
    let path = |name| folder.path().join(name);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    for name in ["agent.jsonc", "lib/orders.ts", "lib/replication.ts"] {
        let text = fs::read_to_string(example.join(name)).unwrap();
        write(&path(name), &text.replace("127.0.0.1:7390", &address));
    }
    // The queue forgets its rows, so a trigger keeps a copy of each.
    fs::create_dir_all(path("state/agents/shop")).unwrap();
    fs::write(path("state/agents/shop/seq"), "0\n").unwrap();
    let tables = Connection::open(path("state/agents/shop/tables.sqlite")).unwrap();
    let schema = "PRAGMA journal_mode = WAL;
        CREATE TABLE local_replication_queue (seq INTEGER PRIMARY KEY, payload_json, enqueued_at);
        CREATE TABLE local_enqueued (item);
        CREATE TRIGGER copy AFTER INSERT ON local_replication_queue
        BEGIN INSERT INTO local_enqueued VALUES (new.payload_json ->> '$.params[0]'); END";
    tables.execute_batch(schema).unwrap();
    let enqueued = || texts(&tables, "SELECT item FROM local_enqueued WHERE item NOT NULL");

    let mut run = Command::new(env!("CARGO_BIN_EXE_umbilical"));
    run.arg("run").arg(folder.path()).arg("--state").arg(path("state"));
    let mut receive = Command::new(env::current_exe().unwrap());
    receive.args(["--ignored", "--exact", "replication::receiver_process"]);
    receive.env("RECEIVER_ADDRESS", &address).env("RECEIVER_DATABASE", path("replica"));
    let (mut receiver, mut sender) = (start(&mut receive), start(&mut run));
    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    for round in 0..=KILLS {
        let before = enqueued().len();
        for n in 0..60 {
            let order =
                format!(r#"{{"event_type":"custom.order","payload":{{"item":"{round}.{n}"}}}}"#);
            writeln!(sender.0.stdin.as_mut().unwrap(), "{order}").unwrap();
        }
        eventually(|| enqueued().len() > before);
        thread::sleep(Duration::from_millis(random.random_range(0..250)));
        if round == KILLS {
            break;
        } else if random.random() {
            drop(sender);
            sender = start(&mut run);
        } else {
            drop(receiver);
            receiver = start(&mut receive);
        }
    }

    eventually(|| enqueued().last() == Some(&format!("{KILLS}.59")));
    eventually(|| texts(&tables, "SELECT payload_json FROM local_replication_queue").is_empty());
    let replica = Connection::open(path("replica")).unwrap();
    assert_eq!(texts(&replica, "SELECT item FROM local_orders ORDER BY rowid"), enqueued());
}
