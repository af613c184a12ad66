use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

/// An agent `a` with one tap `t` that prints every event, and has these settings besides.
fn agent(settings: Value) -> TempDir {
    let mut tap =
        json!({"name": "t", "lambda": "builtin:stdout", "filter": {"allow_wildcard": true}});
    tap.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    let folder = tempfile::tempdir().unwrap();
    fs::write(
        folder.path().join("agent.json"),
        json!({"id": "a", "umbilical_taps": [tap]}).to_string(),
    )
    .unwrap();
    folder
}

fn path(folder: &TempDir) -> &str {
    folder.path().to_str().unwrap()
}

fn column(output: &str, pointer: &str) -> Vec<Value> {
    let cell = |line| serde_json::from_str::<Value>(line).unwrap().pointer(pointer).cloned();
    output.lines().filter_map(cell).collect()
}

#[test]
fn the_example_checks_and_runs() {
    let checked = umbilical(&["check", "examples/agent"], "");
    assert_eq!((checked.expect(0, &[]), checked.stderr.as_str()), ("shop: ok, 3 taps\n", ""));
    let output = umbilical(&["run", "examples/agent", EVENTS], "");
    let counters = [
        "published 12 events",
        "tap orders: matched 1, delivered 1,",
        "tap requests: matched 2, delivered 2,",
        "tap large_prompts: matched 2, delivered 1, failed 0, rate-limited 1,",
    ];
    assert_eq!(
        column(output.expect(0, &counters), "/payload/input/headers/Authorization"),
        ["[redacted]"]
    );
}

#[test]
fn events_become_the_agents_own_between_one_load_and_one_unload() {
    let input = r#"{"event_type":"agent.unloaded"}
        {"event_type":"agent.loaded"}
        {"seq":70,"event_type":"custom.a","timestamp":5,"source":"agent:t","agent_id":"other","turn_id":"t"}
        {"event_type":"turn.delta"}
        oops
        {"event_type":"custom.b"}"#;
    let output = umbilical(&["run", path(&agent(json!({})))], input);
    let stdout = output.expect(1, &["line 5:", "published 2 events", "1 turn.delta", "2 recorded"]);
    assert_eq!(
        column(stdout, "/event_type"),
        ["agent.loaded", "custom.a", "custom.b", "agent.unloaded"]
    );
    let kept = r#"{"seq":2,"event_type":"custom.a","timestamp":5,"source":"agent:t","agent_id":"a","turn_id":"t","payload":{}}"#;
    assert_eq!(stdout.lines().nth(1), Some(kept));
}

#[test]
fn buckets_follow_the_recording() {
    let agent = agent(json!({"filter": {"event_types": ["custom.a"]}, "max_rate_per_sec": 2}));
    let at = |ms: u64| format!("{{\"event_type\":\"custom.a\",\"timestamp\":{ms}}}\n");
    let input: String = [0, 0, 0, 499, 500, 60_000, 60_000, 60_000].map(at).concat();
    let output = umbilical(&["run", path(&agent)], &input);
    assert_eq!(
        column(output.expect(0, &["rate-limited 3"]), "/timestamp"),
        [0, 0, 500, 60_000, 60_000]
    );
}

#[test]
fn seq_goes_on_only_with_a_state_folder() {
    let (agent, state) = (agent(json!({})), tempfile::tempdir().unwrap());
    let seqs = |options: &[&str]| {
        column(umbilical(&[&["run", path(&agent)], options].concat(), "").expect(0, &[]), "/seq")
    };
    assert_eq!([seqs(&[]), seqs(&[])], [[1, 2], [1, 2]]);
    assert_eq!(fs::read_dir(agent.path()).unwrap().count(), 1);
    assert_eq!(seqs(&["--state", path(&state)]), [1, 2]);
    assert!(seqs(&["--state", path(&state)])[0].as_u64().unwrap() > 2);
}

#[test]
fn a_slow_tap_holds_the_input_back_and_loses_nothing() {
    const LINES: usize = 200;
    let agent = agent(json!({"filter": {"event_types": ["custom.big"]}}));
    let mut child = start(&["run", path(&agent)]);
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let line = format!(
        "{}\n",
        json!({"event_type": "custom.big", "payload": {"text": "x".repeat(100_000)}})
    );
    let (written, progress) = std::sync::mpsc::channel();
    thread::spawn(move || {
        (0..LINES).for_each(|_| written.send(stdin.write_all(line.as_bytes())).unwrap())
    });
    // Nothing is read until the writer stalls. A slow machine only makes that seem to happen sooner.
    let wait = || progress.recv_timeout(std::time::Duration::from_millis(500)).ok();
    assert!(std::iter::from_fn(wait).count() < LINES / 2);
    assert_eq!(BufReader::new(stdout).lines().count(), LINES);
    finish(child).expect(0, &["matched 200, delivered 200"]);
}

#[test]
fn a_live_pipe_is_delivered_line_by_line_and_a_closed_one_ends_it_quietly() {
    let agent = agent(json!({"filter": {"event_types": ["custom.n"]}}));
    assert_live_then_quiet(start(&["run", path(&agent)]));
}

#[test]
fn a_throwing_filter_is_explained() {
    let agent =
        agent(json!({"filter": {"event_types": ["custom.n"], "when": "event.payload.a.b"}}));
    umbilical(&["run", path(&agent)], &numbered(3))
        .expect(0, &["threw on 3 events", "reading 'b'"]);
}

#[test]
fn a_bad_agent_is_refused_before_anything_is_done() {
    for (settings, parts) in [
        (json!({"lambda": "builtin:stdot"}), &["agent.json:1:", "builtin:stdout"][..]),
        (json!({"filter": {"event_types": ["tool.*"]}}), &["agent.json:1:", "allow_wildcard"]),
        (
            json!({"filter": {"event_type": ["db.write"]}}),
            &["warning: ", "mean `event_types`", "error: "],
        ),
    ] {
        for command in ["check", "run"] {
            assert_eq!(
                umbilical(&[command, path(&agent(settings.clone()))], "").expect(2, parts),
                ""
            );
        }
    }
    assert_eq!(
        umbilical(&["run", path(&agent(json!({}))), "absent"], "").expect(2, &["absent"]),
        ""
    );
}

#[test]
fn a_warning_does_not_fail_the_check() {
    let agent = agent(json!({"filter": {"event_types": ["db.wirte"]}}));
    umbilical(&["check", path(&agent)], "").expect(0, &["warning: ", "`db.write`"]);
}

#[test]
fn a_closed_output_ends_it_while_the_input_is_silent() {
    let agent = agent(json!({}));
    let mut child = start(&["run", path(&agent)]);
    let (_stdin, stdout) = (child.stdin.take(), child.stdout.take().unwrap());
    BufReader::new(stdout).read_line(&mut String::new()).unwrap();
    let output = finish(child);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
}

/// Sends `signal` once a line with `cue` is out, and keeps the input open. Gives the later lines.
#[cfg(unix)]
fn stopped(agent: &TempDir, cue: &str, signal: &str) -> Finished {
    let mut child = start(&["run", path(agent)]);
    let (mut stdin, stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    stdin.write_all(numbered(3).as_bytes()).unwrap();
    let mut lines = BufReader::new(stdout).lines().map(Result::unwrap);
    lines.find(|line| line.contains(cue)).unwrap();
    let kill = format!("kill -s {signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    Finished { stdout: lines.collect::<Vec<_>>().join("\n"), ..finish(child) }
}

#[cfg(unix)]
#[test]
fn a_signal_unloads_the_agent_and_prints_the_counters() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let output = stopped(&agent(json!({})), r#"{"n":2}"#, signal);
        let stdout = output.expect(code, &["published 3 events", "matched 5, delivered 5"]);
        assert_eq!(column(stdout, "/event_type"), ["agent.unloaded"]);
    }
}

/// An agent whose tap `s` runs `source` on one type, and which prints `lambda.started`.
#[cfg(feature = "script")]
fn scripted(mut config: Value, event_type: &str, source: &str) -> TempDir {
    let tap = |name, lambda, event_type| {
        let filter = json!({"event_types": [event_type]});
        json!({"name": name, "lambda": lambda, "filter": filter, "max_rate_per_sec": null})
    };
    config["umbilical_taps"] =
        json!([tap("s", "s.ts:on", event_type), tap("t", "builtin:stdout", "lambda.started")]);
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("agent.json"), config.to_string()).unwrap();
    fs::write(folder.path().join("s.ts"), source).unwrap();
    folder
}

#[cfg(all(unix, feature = "script"))]
#[test]
fn a_signal_does_not_wait_for_a_stuck_script() {
    let source = "export const on = () => new Promise((done) => setTimeout(done, 1e9))";
    stopped(&scripted(json!({}), "custom.n", source), "lambda.started", "INT")
        .expect(130, &["tap s: matched 3, delivered 0", "3 events not handled"]);
}

#[cfg(feature = "script")]
#[test]
fn a_timer_that_outpaces_its_tap_does_not_keep_the_run_going() {
    let source = "export const on = () => new Promise((done) => setTimeout(done, 15))";
    let agent = scripted(json!({"timers": [{"id": "x", "every_ms": 5}]}), "timer.fired", source);
    let mut child = start(&["run", path(&agent)]);
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    drop(child.stdin.take());
    lines.for_each(drop);
    finish(child).expect(0, &["tap s: ", "overflowed 0"]);
}

#[cfg(feature = "script")]
#[test]
fn a_bucket_refills_for_timers_while_the_input_is_silent() {
    let filter = json!({"event_types": ["timer.fired"]});
    let tap =
        json!({"name": "t", "lambda": "builtin:stdout", "filter": filter, "max_rate_per_sec": 5});
    let config = json!({"timers": [{"id": "x", "every_ms": 10}], "umbilical_taps": [tap]});
    let agent = tempfile::tempdir().unwrap();
    fs::write(agent.path().join("agent.json"), config.to_string()).unwrap();
    let mut child = start(&["run", path(&agent)]);
    let (_stdin, stdout) = (child.stdin.take(), child.stdout.take().unwrap());
    assert_eq!(BufReader::new(stdout).lines().take(8).count(), 8);
    finish(child).expect(0, &[]);
}
