use serde_json::Value;

use super::*;

fn seqs(output: &str) -> Vec<u64> {
    output
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["seq"].as_u64().unwrap())
        .collect()
}

#[test]
fn types_and_when_both_apply() {
    let select = |options: &[&str]| {
        seqs(umbilical(&[&["filter", EVENTS], options].concat(), "").expect(0, &[]))
    };
    assert_eq!(select(&["--type", "tool.*", "--type", "db.write"]), [4, 5, 7, 8, 9, 10]);
    assert_eq!(
        select(&["--type", "db.write,turn.completed", "--when", "-event.seq < -8"]),
        [10, 12]
    );
    assert_eq!(select(&["--type", "db.read"]), [0; 0]);
}

#[test]
fn lines_come_out_unchanged() {
    let frame = r#" { "cursor": 1, "event": {"event_type": "tool.started", "payload": {"input": {"token": "\u00e9"}}} }"#;
    let output = umbilical(
        &["filter", "--type", "tool.started"],
        &format!("\u{feff}{frame}\r\n\r\n{frame}"),
    );
    assert_eq!(output.expect(0, &[]), format!("{frame}\n{frame}\n"));
    assert_eq!(output.stderr, "");
}

#[test]
fn a_long_input_keeps_its_order_and_line_numbers() {
    let good = numbered(50_000);
    let input = format!("{good}{{\"event_type\":\"a\",\"payload\":{{\"x\":NaN}}}}\n{good}");
    let output = umbilical(&["filter", "-"], &input);
    let causes = ["standard input: line 50001: not valid JSON: NaN", "1 line rejected"];
    assert!(output.expect(1, &causes) == good.repeat(2));
}

#[test]
fn files_follow_one_another() {
    let output = umbilical(
        &["filter", "--when", "event.seq < 2", EVENTS, "-", EVENTS],
        r#"{"seq":0,"event_type":"a"}"#,
    );
    assert_eq!(seqs(output.expect(0, &[])), [1, 0, 1]);
}

#[test]
fn throws_are_summed_up_with_the_first() {
    let output =
        umbilical(&["filter", "--when", "!event.payload.sql.includes('local_orders')", EVENTS], "");
    let summary = ["threw on 10 events", "events.jsonl: line 1: ", "includes"];
    assert_eq!(seqs(output.expect(0, &summary)), [10]);
}

#[test]
fn nothing_is_done_after_a_bad_expression_or_file() {
    assert_eq!(
        umbilical(&["filter", "--when", "event.seq = 1", EVENTS], "").expect(2, &["^", "==="]),
        ""
    );
    assert_eq!(umbilical(&["filter", EVENTS, "absent"], "").expect(2, &["cannot read absent"]), "");
    assert_eq!(umbilical(&["filter", EVENTS, "examples"], "").expect(2, &["is a folder"]), "");
}

#[test]
fn a_misspelt_type_is_a_warning() {
    umbilical(&["filter", "--type", "db.writes", EVENTS], "").expect(0, &["warning", "`db.write`"]);
}

#[test]
fn users_text_cannot_steer_the_terminal() {
    let input = r#"{"event_type":"a","payload":{"key":"\u001b[2J\u009b\nerror: fake"}}"#;
    let thrown = umbilical(&["filter", "--when", "event.payload.no[event.payload.key]"], input);
    let missing = umbilical(&["filter", "\u{1b}[2J\n"], "");
    for stderr in [thrown.stderr, missing.stderr] {
        assert!(
            stderr.contains("[2J") && !stderr.trim_end().contains(char::is_control),
            "{stderr:?}"
        );
    }
}

#[test]
fn a_live_pipe_is_answered_line_by_line_and_a_closed_one_ends_it_quietly() {
    assert_live_then_quiet(start(&["filter"]));
}

#[test]
fn every_when_case_has_the_answer_of_v8() {
    for line in include_str!("../when/cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let when = case["when"].as_str().unwrap();
        let output = umbilical(&["filter", "--when", when, "tests/when/events.jsonl"], "");
        // Some events hold what serde_json refuses, so `seq` is read from the start of the line.
        let seq =
            |line: &str| line["{\"seq\":".len()..line.find(',').unwrap()].trim().parse().unwrap();
        let matches: Vec<u64> = output.expect(0, &[]).lines().map(seq).collect();
        assert_eq!(Value::from(matches), case["matches"], "{when}");
    }
}
