//! The `umbilical` command, run as a process.

mod filter;
#[cfg(unix)]
mod progress;
mod run;
mod types;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::thread;

const EVENTS: &str = "examples/events.jsonl";

#[derive(Debug)]
struct Finished {
    code: i32,
    stdout: String,
    stderr: String,
}

fn start(arguments: &[&str]) -> Child {
    Command::new(env!("CARGO_BIN_EXE_umbilical"))
        .args(arguments)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap()
}

fn finish(child: Child) -> Finished {
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Finished {
        code: output.status.code().unwrap(),
        stdout: text(output.stdout),
        stderr: text(output.stderr),
    }
}

fn umbilical(arguments: &[&str], input: &str) -> Finished {
    let mut child = start(arguments);
    let mut stdin = child.stdin.take().unwrap();
    thread::scope(|scope| {
        // A command that fails at once does not read its input.
        scope.spawn(move || _ = stdin.write_all(input.as_bytes()));
        finish(child)
    })
}

/// Each `custom.n` line must come out before the next goes in. Once nobody reads, the command must
/// end without a word, although its input stays open.
fn assert_live_then_quiet(mut child: Child) {
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut replies = BufReader::new(stdout).lines();
    for (n, line) in numbered(3).lines().enumerate() {
        writeln!(stdin, "{line}").unwrap();
        assert!(replies.next().unwrap().unwrap().contains(&format!("{{\"n\":{n}}}")));
    }
    drop(replies);
    while stdin.write_all(numbered(1).as_bytes()).is_ok() {}
    let output = finish(child);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
}

/// Lines of `custom.n` events whose payloads count up from 0.
fn numbered(count: u64) -> String {
    (0..count)
        .map(|n| format!("{{\"event_type\":\"custom.n\",\"payload\":{{\"n\":{n}}}}}\n"))
        .collect()
}

impl Finished {
    #[track_caller]
    fn expect(&self, code: i32, in_stderr: &[&str]) -> &str {
        assert_eq!(self.code, code, "{}", self.stderr);
        for part in in_stderr {
            assert!(self.stderr.contains(part), "{:?} lacks {part:?}", self.stderr);
        }
        &self.stdout
    }
}

#[test]
fn bad_usage_is_status_2() {
    for arguments in [&[][..], &["filtre"], &["filter", "--nope"], &["filter", "--type", "a*"]] {
        assert_eq!(umbilical(arguments, "").expect(2, &["help"]), "");
    }
}

#[test]
fn emit_refuses_a_payload_over_the_limit_as_such_wherever_the_limit_cuts_it() {
    for key in ["a", "ab"] {
        let payload = format!(r#"{{"{key}": "{}"}}"#, "é".repeat(9 << 20));
        let arguments = ["emit", "a", "custom.x", "-", "--state", "no/such/folder"];
        umbilical(&arguments, &payload).expect(2, &["at most 16 MiB"]);
    }
}

#[test]
fn completions_know_the_subcommands_and_their_options() {
    for shell in ["bash", "fish", "zsh"] {
        let output = umbilical(&["completions", shell], "");
        assert!(["serve", "listen"].iter().all(|word| output.expect(0, &[]).contains(word)));
    }
    umbilical(&["completions", "csh"], "").expect(2, &["bash"]);
}
