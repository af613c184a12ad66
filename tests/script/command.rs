use std::process::Command;

use serde_json::{Value, json};

use crate::{folder, tap};

/// Gives the exit code, standard output and standard error.
fn umbilical(arguments: &[&str], taps: Value, source: &str, events: &str) -> (i32, String, String) {
    let folder = folder(&json!({"umbilical_taps": taps}), &[("t.ts", source), ("in", events)]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_umbilical"));
    let output = command.args(arguments).current_dir(folder.path()).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
fn check_finds_a_syntax_error() {
    let taps = json!([tap("t", "t.ts:on", "custom.in")]);
    let (code, _, stderr) = umbilical(&["check", "."], taps, "\nexport function on( {}", "");
    assert!(code == 2 && stderr.contains("t.ts:2:"), "{stderr}");
}

#[test]
fn run_shows_the_console_as_text() {
    let source = r"export const on = () => console.log('a\x1b[2J\nerror: b')";
    let taps = json!([tap("t", "t.ts:on", "agent.loaded")]);
    let (code, stdout, stderr) = umbilical(&["run", ".", "in"], taps, source, "");
    assert_eq!((code, stdout.as_str()), (0, ""));
    assert!(stderr.contains(r"[2J\nerror: b") && !stderr.contains('\x1b'), "{stderr}");
}

#[test]
fn run_limits_emitted_events_no_more_than_they_would_be_live() {
    let mut print = tap("print", "builtin:stdout", "custom.out");
    print["max_rate_per_sec"] = json!(5);
    let taps = json!([tap("t", "t.ts:on", "custom.in"), print]);
    let source = "export const on = () => adf.emit_event({event_type: 'custom.out'})";
    let line =
        |n: u64| json!({"event_type": "custom.in", "timestamp": 1_790_000_000_000 + n * 250});
    let events: String = (0..200).map(|n| format!("{}\n", line(n))).collect();
    let (code, stdout, stderr) = umbilical(&["run", ".", "in"], taps, source, &events);
    assert_eq!((code, stdout.lines().count()), (0, 200), "{stderr}");
}
