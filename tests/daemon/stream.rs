use std::time::Duration;

use serde_json::json;
use umbilical::Hub;
use umbilical::server::Server;

use crate::support::*;

fn number(value: &serde_json::Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no count"))
}

#[tokio::test]
async fn the_wire_has_exactly_this_form() {
    let state = tempfile::tempdir().unwrap();
    let hub = Hub::builder().state(umbilical::StateFolder::open(state.path()).unwrap()).build();
    let (api, _) = Api::serving(Server::builder(hub).heartbeat(Duration::from_millis(20))).await;
    let empty = api.events("").await.hello;
    assert_eq!(empty, json!({"epoch": empty["epoch"], "oldestCursor": null, "latestCursor": 0}));
    api.load("a", "{}").await;
    api.publish("a", r#"{"event_type":"db.write","timestamp":5,"turn_id":"t","payload":{"n":1}}"#)
        .await;

    let mut response = api.request(reqwest::Method::GET, "/events?since=1").send().await.unwrap();
    let headers = response.headers();
    assert_eq!(headers["content-type"], "text/event-stream; charset=utf-8");
    assert_eq!(headers["cache-control"], "no-cache, no-transform");
    assert_eq!(headers["x-accel-buffering"], "no");
    let mut text = String::new();
    while !(text.contains("id: 2") && text.matches(": heartbeat ").count() >= 2) {
        text += str::from_utf8(&soon(response.chunk()).await.unwrap().unwrap()).unwrap();
    }
    let (beats, frames): (Vec<_>, Vec<_>) =
        text.split_terminator("\n\n").partition(|frame| frame.starts_with(": heartbeat "));
    assert!(beats[0][12..].parse::<u64>().unwrap() > 1_700_000_000_000);
    let hello = format!(r#"{{"epoch":{},"oldestCursor":1,"latestCursor":2}}"#, empty["epoch"]);
    let event = r#"{"seq":2,"event_type":"db.write","timestamp":5,"source":"system:ingest","agent_id":"a","turn_id":"t","payload":{"n":1}}"#;
    let event = format!("id: 2\nevent: db.write\ndata: {{\"cursor\":2,\"event\":{event}}}");
    assert_eq!(frames, [": connected", &format!("event: stream.hello\ndata: {hello}"), &event]);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn resuming_at_every_cursor_under_concurrent_publishing_gives_no_duplicate_and_no_hole() {
    const EACH: u64 = 200;
    let (api, _) = Api::new().await;
    let base = number(&api.events("").await.hello["latestCursor"]);
    let publishers = ["a", "b", "c"].map(|id| {
        let api = api.clone();
        tokio::spawn(async move {
            api.load(id, "{}").await;
            for start in (0..EACH).step_by(5) {
                api.publish(id, numbered(start..start + 5, 0)).await;
                tokio::time::sleep(Duration::from_millis(10)).await;
            }
        })
    });
    let (mut whole, mut seqs) = (api.events("").await, std::collections::HashMap::new());
    let end = base + 3 * (EACH + 1);
    let mut resumed: Vec<Reader> = Vec::new();
    for cursor in base..end {
        resumed.push(match cursor % 2 {
            0 => api.resume("", cursor).await,
            _ => api.events(&format!("since={cursor}")).await,
        });
        let expected = whole.frame().await.unwrap();
        assert_eq!(expected.id, (cursor + 1).to_string());
        let event = &serde_json::from_str::<serde_json::Value>(&expected.data).unwrap()["event"];
        let seq = seqs.entry(event["agent_id"].to_string()).or_insert(0);
        *seq += 1;
        assert_eq!(event["seq"], *seq);
        // Each reader stays for several events, to cross from its replay into the live stream.
        resumed.drain(..resumed.len().saturating_sub(8));
        for reader in &mut resumed {
            assert_eq!(reader.frame().await.unwrap(), expected);
        }
    }
    for publisher in publishers {
        publisher.await.unwrap();
    }
}

#[tokio::test]
async fn where_a_reader_starts() {
    let (api, _) = Api::new().await;
    api.load("a", "{}").await;
    api.publish("a", numbered(0..3, 0)).await;
    let mut live = api.events(LIVE).await;
    let (first, epoch) = (number(&live.hello["oldestCursor"]), live.hello["epoch"].clone());
    for query in ["", "since=", "since=0"] {
        assert_eq!(api.events(query).await.expect("agent.loaded").await["cursor"], first);
    }
    let query = format!("since={}&epoch={}", first + 2, epoch.as_str().unwrap());
    assert_eq!(api.resume(&query, first).await.expect("custom.n").await["cursor"], first + 3);

    for (since, named) in [(first + 2, "other"), (first - 2, ""), (first + 99, "")] {
        let mut reader = api.events(&format!("since={since}&epoch={named}")).await;
        let gap = json!({"reason": "epoch_changed", "epoch": epoch, "requestedCursor": since,
                         "oldestCursor": first, "latestCursor": first + 3});
        assert_eq!(reader.expect("stream.gap").await, gap);
        reader.expect("agent.loaded").await;
    }
    api.publish("a", numbered(3..4, 0)).await;
    assert_eq!(live.expect("custom.n").await["cursor"], first + 4);
}

#[tokio::test]
async fn a_restart_without_a_state_folder_is_noticed() {
    let mut last_cursor = None;
    for _ in 0..2 {
        let (api, _) = Api::new().await;
        api.load("a", "{}").await;
        api.publish("a", numbered(0..3, 0)).await;
        if let Some(cursor) = last_cursor {
            let gap = api.resume("", cursor).await.expect("stream.gap").await;
            assert!(gap["reason"] == "epoch_changed" && number(&gap["oldestCursor"]) > cursor);
        }
        last_cursor = api.events("").await.hello["latestCursor"].as_u64();
    }
}

#[tokio::test]
async fn an_evicted_cursor_gets_a_gap_and_a_full_buffer_replays_without_one() {
    let (api, _) =
        Api::serving(Server::builder(Hub::builder().stream_bytes(100_000).build())).await;
    api.load("a", "{}").await;
    let start = number(&api.events("").await.hello["latestCursor"]);
    for n in 0..40 {
        api.publish("a", numbered(n * 20..n * 20 + 20, 200)).await;
    }
    let mut whole = api.events("").await;
    let (oldest, latest) =
        (number(&whole.hello["oldestCursor"]), number(&whole.hello["latestCursor"]));
    for cursor in oldest..=latest {
        assert_eq!(whole.expect("custom.n").await["cursor"], cursor);
    }
    assert_eq!(api.resume("", oldest - 1).await.expect("custom.n").await["cursor"], oldest);
    for since in [start + 1, oldest - 2] {
        let mut late = api.resume("", since).await;
        let gap = json!({"reason": "evicted", "epoch": whole.hello["epoch"], "requestedCursor": since,
                         "oldestCursor": oldest, "latestCursor": latest});
        assert_eq!(late.expect("stream.gap").await, gap);
        assert_eq!(late.expect("custom.n").await["cursor"], oldest);
    }
}

#[tokio::test]
async fn a_stalled_reader_holds_up_nobody_and_is_told_exactly_what_it_missed() {
    let (api, _) =
        Api::serving(Server::builder(Hub::builder().stream_bytes(1 << 20).build())).await;
    api.load("a", "{}").await;
    let mut stalled = api.request(reqwest::Method::GET, "/events").send().await.unwrap();
    let mut prompt = api.events("types=custom.mark").await;
    let mut expected = number(&prompt.hello["oldestCursor"]);
    // More than the sockets' own buffers hold.
    for _ in 0..100 {
        api.publish("a", numbered(0..4, 100_000) + r#"{"event_type":"custom.mark"}"#).await;
        prompt.expect("custom.mark").await;
    }
    api.publish("a", r#"{"event_type":"custom.end"}"#).await;
    let mut text = Vec::new();
    while !text.ends_with(b"\"payload\":{}}}\n\n")
        || !String::from_utf8_lossy(&text[text.len() - 150..]).contains("custom.end")
    {
        text.extend_from_slice(&soon(stalled.chunk()).await.unwrap().unwrap());
    }
    let mut gaps = 0;
    for frame in str::from_utf8(&text).unwrap().split("\n\n") {
        if let Some(gap) = frame.strip_prefix("event: stream.gap\ndata: ") {
            let gap: serde_json::Value = serde_json::from_str(gap).unwrap();
            assert_eq!(gap["requestedCursor"], expected - 1);
            (expected, gaps) = (number(&gap["oldestCursor"]), gaps + 1);
        } else if frame.starts_with("id: ") {
            assert!(frame.starts_with(&format!("id: {expected}\n")));
            expected += 1;
        }
    }
    assert!(gaps > 0);
}

#[tokio::test]
async fn filters_run_on_the_server() {
    let (api, server) = Api::new().await;
    let lines = r#"{"event_type":"db.write","payload":{"sql":"orders"}}
                   {"event_type":"db.read"}
                   {"event_type":"dbx.read","payload":{"sql":"orders"}}
                   {"event_type":"file.read"}"#;
    for id in ["a", "b"] {
        api.load(id, "{}").await;
        api.publish(id, lines).await;
    }
    let cases = [
        ("agentId=b&types=db.*", "b:db.write b:db.read"),
        ("types=file.read,db.read", "a:db.read a:file.read b:db.read b:file.read"),
        ("agentId=a&when=event.payload.sql.includes('ord')", "a:db.write a:dbx.read"),
        ("agentId=c", ""),
    ];
    let mut readers = Vec::new();
    for (query, _) in cases {
        readers.push(api.events(query).await);
    }
    server.shutdown().await;
    for (mut reader, (query, expected)) in readers.into_iter().zip(cases) {
        let mut seen = Vec::new();
        while let Some(frame) = reader.frame().await {
            let data: serde_json::Value = serde_json::from_str(&frame.data).unwrap();
            seen.push(format!("{}:{}", data["event"]["agent_id"].as_str().unwrap(), frame.event));
        }
        assert_eq!(seen.join(" "), expected, "{query}");
    }
}
