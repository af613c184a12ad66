//! Typed publishing beside what a host would do without it: serde_json, then a raw publish.
//! Both give the same bytes, and both wait for room, so that no event is dropped.

use divan::{Bencher, black_box};
use serde::Serialize;
use umbilical::taxonomy::{DeltaKind, Json, ToolStarted, TurnCompleted};
use umbilical::{Hub, Scope};

const CONTENT_BYTES: [usize; 3] = [40, 4 << 10, 256 << 10];

fn main() {
    divan::main();
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Plain<'a> {
    file_path: Option<&'a str>,
    content: &'a str,
    target_state: &'a str,
}

fn prose(bytes: usize) -> String {
    let line = "The build passes again, and the \"orders\" table has its index.\n";
    line.chars().cycle().take(bytes).collect()
}

fn in_a_turn(bench: impl FnOnce(&Scope)) {
    let hub = Hub::new();
    let agent = hub.agent("bench").load().unwrap();
    bench(&agent.turn("turn_1"));
    assert_eq!(agent.counters().dropped, 0);
}

#[divan::bench(args = CONTENT_BYTES, sample_size = 64, min_time = 0.3)]
fn typed(bencher: Bencher, bytes: usize) {
    let content = prose(bytes);
    in_a_turn(|turn| {
        bencher.bench_local(|| {
            let completed = TurnCompleted {
                content: black_box(content.as_str()).into(),
                target_state: Some("idle".into()),
                ..Default::default()
            };
            turn.emit_wait(&completed).unwrap();
        });
    });
}

/// A new buffer each time, which the hub takes over if it is large.
#[divan::bench(args = CONTENT_BYTES, sample_size = 64, min_time = 0.3)]
fn serde_json_new_buffer(bencher: Bencher, bytes: usize) {
    let content = prose(bytes);
    in_a_turn(|turn| {
        bencher.bench_local(|| {
            let plain =
                Plain { file_path: None, content: black_box(&content), target_state: "idle" };
            turn.publish_wait("turn.completed", serde_json::to_vec(&plain).unwrap()).unwrap();
        });
    });
}

#[divan::bench(args = CONTENT_BYTES, sample_size = 64, min_time = 0.3)]
fn serde_json_reused_buffer(bencher: Bencher, bytes: usize) {
    let (content, mut json) = (prose(bytes), Vec::new());
    in_a_turn(|turn| {
        bencher.bench_local(|| {
            let plain =
                Plain { file_path: None, content: black_box(&content), target_state: "idle" };
            json.clear();
            serde_json::to_writer(&mut json, &plain).unwrap();
            turn.publish_wait("turn.completed", &json).unwrap();
        });
    });
}

/// Both events of a pair.
#[divan::bench(sample_size = 64, min_time = 0.3)]
fn tool_call(bencher: Bencher) {
    let input = Json::new(r#"{"path":"notes/today.md"}"#).unwrap();
    in_a_turn(|turn| {
        bencher.bench_local(|| {
            let (name, id, input) = ("fs_read".into(), Some("toolu_01".into()), input.clone());
            let call = turn.tool_call(ToolStarted { name, id, input, ..Default::default() });
            call.complete(Json::content(black_box("Nothing planned."))).unwrap();
        });
    });
}

#[divan::bench]
fn delta_while_off(bencher: Bencher) {
    in_a_turn(|turn| {
        let mut deltas = turn.deltas();
        bencher.bench_local(|| deltas.push(DeltaKind::Text, black_box("token")));
    });
}
