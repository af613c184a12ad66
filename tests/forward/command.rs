//! Durable taps through the `umbilical` command.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;
use tempfile::TempDir;
use umbilical::spool::{self, Choice};

use crate::nats_server::Process;
use crate::receiver::Receiver;
use crate::{document, eventually, lines};

pub const UMBILICAL: &str = env!("CARGO_BIN_EXE_umbilical");

/// A folder with `agent/`, which has a durable webhook, and `events`.
fn workplace(receiver: &Receiver, events: u64) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let document = document("builtin:webhook", true, json!({"url": receiver.url}));
    std::fs::create_dir(folder.path().join("agent")).unwrap();
    std::fs::write(folder.path().join("agent/agent.json"), document.to_string()).unwrap();
    std::fs::write(folder.path().join("events"), lines(0..events)).unwrap();
    folder
}

pub fn umbilical(folder: impl AsRef<Path>, line: &str) -> Command {
    let mut command = Command::new(UMBILICAL);
    command.args(line.split(' ')).current_dir(folder);
    command
}

/// Gives all that it printed.
#[track_caller]
pub fn finish(mut command: Command, code: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

#[test]
fn what_was_committed_survives_kill_9() {
    let is_up = Arc::new(AtomicBool::new(false));
    let flag = is_up.clone();
    let receiver = Receiver::start(move |_, _| if flag.load(SeqCst) { "200 OK" } else { "503 No" });
    let folder = workplace(&receiver, 0);
    let mut command = umbilical(&folder, "run agent --state state");
    let mut run = Process(command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    run.0.stdin.as_ref().unwrap().write_all(lines(0..5000).as_bytes()).unwrap();
    let waiting = || spool::list(folder.path().join("state"), Choice::default()).ok()?.pop();
    eventually(|| waiting().is_some_and(|tap| tap.waiting == 5000));
    run.0.kill().and_then(|()| run.0.wait()).unwrap();
    assert!(finish(umbilical(&folder, "spool state"), 0).contains("tap out: 5000 waiting"));

    is_up.store(true, SeqCst);
    let summary = finish(umbilical(&folder, "run agent --state state"), 0);
    assert!(summary.contains("matched 5000, delivered 5000"), "{summary}");
    assert_eq!(receiver.numbers(), Vec::from_iter(0..5000));
}

#[test]
fn a_run_leaves_what_it_cannot_deliver_and_shows_what_it_set_aside() {
    let receiver = Receiver::start(|request, _| match request.numbers()[0] {
        0 => "422 No",
        _ => "503 Later\r\nRetry-After: 600",
    });
    let folder = workplace(&receiver, 3);
    assert!(finish(umbilical(&folder, "run agent events"), 2).contains("--state"));
    assert!(finish(umbilical(&folder, "check agent"), 0).contains("ok"));
    let summary = finish(umbilical(&folder, "run agent events --state state"), 0);
    assert!(summary.contains("failed 1") && summary.contains("2 events left"), "{summary}");
    let aside = finish(umbilical(&folder, "spool state --set-aside"), 0);
    let aside: serde_json::Value = serde_json::from_str(&aside).unwrap();
    assert_eq!((&aside["tap"], &aside["event"]["payload"]), (&json!("out"), &json!({"n": 0})));
    assert!(finish(umbilical(&folder, "spool state --discard all"), 0).contains("deleted 3"));
    assert!(finish(umbilical(&folder, "spool state"), 0).contains("nothing"));
    finish(umbilical(&folder, "spool nowhere"), 2);
}

#[test]
#[cfg(unix)]
fn a_disk_that_takes_no_more_is_an_error() {
    let receiver = Receiver::start(|_, _| "503 No\r\nRetry-After: 600");
    let folder = workplace(&receiver, 50_000);
    let mut limited = Command::new("sh");
    let line = "trap '' XFSZ; ulimit -f 1000; exec \"$0\" run agent events --state state";
    limited.args(["-c", line, UMBILICAL]).current_dir(&folder);
    let text = finish(limited, 2);
    assert!(text.contains("cannot use the spool"), "{text}");
}

#[test]
#[cfg(unix)]
#[ignore = "it writes 1 GiB"]
fn a_run_that_is_stopped_at_a_full_spool_keeps_what_it_says_it_keeps() {
    use std::io::{BufRead, BufReader};

    let receiver = Receiver::start(|_, _| "503 No\r\nRetry-After: 600");
    let folder = workplace(&receiver, 100_000);
    finish(umbilical(&folder, "run agent /dev/null --state state"), 0);
    let fill = "PRAGMA journal_mode = OFF;
        INSERT INTO taps VALUES (1, 'other', 'other', 0);
        INSERT INTO chunks VALUES (1, 1, 0, zeroblob(1 << 29)), (1, 2, 0, zeroblob(1 << 29))";
    let file = folder.path().join("state/spool.db");
    rusqlite::Connection::open(file).unwrap().execute_batch(fill).unwrap();

    let mut command = umbilical(&folder, "run agent events --state state");
    let mut run = Process(command.stderr(Stdio::piped()).spawn().unwrap());
    let mut said = BufReader::new(run.0.stderr.take().unwrap()).lines().map(Result::unwrap);
    said.find(|line| line.contains("has filled its spool")).unwrap();
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill {}", run.0.id())])
            .status()
            .unwrap()
            .success()
    );
    let said = said.collect::<Vec<_>>().join("\n");
    assert_eq!(run.0.wait().unwrap().code(), Some(143), "{said}");
    let choice = Choice { tap: Some("out"), ..Choice::default() };
    let kept = spool::list(folder.path().join("state"), choice).unwrap()[0].waiting;
    assert!(said.contains(&format!(" {kept} events left in the spool")), "{kept}: {said}");
}

#[test]
#[cfg(feature = "script")]
fn a_durable_script_is_called_again_after_it_throws() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("agent.json", &document("tap.js:on", true, json!({})).to_string());
    write("events", &lines(0..3));
    write(
        "tap.js",
        "let calls = 0; export function on() { if (++calls == 2) throw Error('once') }",
    );
    let summary = finish(umbilical(&folder, "run agent.json events --state state"), 0);
    assert!(summary.contains("delivered 3, failed 0") && summary.contains("once"), "{summary}");
}
