use serde_json::json;
use umbilical::Hub;
use umbilical::server::Server;

use crate::support::*;

#[tokio::test]
async fn each_form_of_body_gives_the_same_events() {
    let (api, _) = Api::new().await;
    api.load("a", "{}").await;
    let mut reader = api.events(LIVE).await;
    let event =
        json!({"event_type": "custom.x", "agent_id": "b", "seq": 77, "payload": {"k": [1, "é"]}});
    let pretty = serde_json::to_string_pretty(&event).unwrap();
    let bodies = [
        event.to_string(),
        format!("\u{feff}\r\n{event}\r\n\r\n"),
        pretty.replace('\n', "\r\n"),
        format!("[\n{pretty}\n]"),
        json!({"cursor": 9, "event": event}).to_string(),
    ];
    for (body, seq) in bodies.into_iter().zip(2..) {
        let verdict = json!({"accepted": 1, "last_seq": seq, "rejected": []});
        assert_eq!(api.post("a", body).await, (200, verdict));
        let got = &reader.expect("custom.x").await["event"];
        assert_eq!((&got["agent_id"], &got["seq"]), (&json!("a"), &json!(seq)));
        assert_eq!(got["payload"], event["payload"]);
    }
}

#[tokio::test]
async fn each_bad_line_gets_a_verdict_and_no_line_breaks_a_frame() {
    let (api, _) = Api::new().await;
    api.load("a", "{}").await;
    let mut reader = api.events(LIVE).await;
    let body = [
        r#"{"event_type":"custom.a","payload":{"x":NaN}}"#,
        r#"{"event_type":"custom.a\n\nevent: other"}"#,
        r#"{"event_type":"stream.gap"}"#,
        "",
        "{\"event_type\":\"custom.b\",\"source\":\"\\n\\nid: 1\",\"payload\":{\r\"n\":12345678901234567890123,\"s\":\"\\ud83d\"}}",
        r#"{"event_type":"custom.a","payload":[]}"#,
        r#"{"event_type":"turn.delta"}"#,
    ];
    let (status, answer) = api.post("a", body.join("\n")).await;
    assert_eq!((status, &answer["accepted"], &answer["omitted"]), (200, &json!(2), &json!(1)));
    let rejected = answer["rejected"].as_array().unwrap();
    assert_eq!(rejected.iter().map(|line| &line["line"]).collect::<Vec<_>>(), [1, 2, 3, 6]);
    assert!(rejected[0]["error"].as_str().unwrap().contains("NaN"));
    let frame = reader.frame().await.unwrap();
    assert_eq!(frame.event, "custom.b");
    assert!(frame.data.ends_with(r#""payload":{"n":12345678901234567890123,"s":"\ud83d"}}}"#));

    for (body, listed) in [(String::new(), 0), ("[]".into(), 0), ("x\n".repeat(10_005), 10_000)] {
        let (status, answer) = api.post("a", body).await;
        assert_eq!((status, &answer["code"]), (400, &json!("no_usable_events")));
        assert_eq!(answer["rejected"].as_array().unwrap().len(), listed);
        assert_eq!(answer["unlisted"] == 5, listed > 0);
    }
}

#[tokio::test]
async fn a_hosts_own_loaded_and_unloaded_are_left_out_and_counted() {
    let (api, _) = Api::new().await;
    api.load("a", "{}").await;
    let mut reader = api.events(LIVE).await;
    let body = ["agent.loaded", "agent.unloaded", "custom.x"].map(|it| json!({"event_type": it}));
    let verdict = json!({"accepted": 3, "last_seq": 2, "rejected": [], "omitted": 2});
    assert_eq!(api.post("a", json!(body).to_string()).await, (200, verdict));
    assert_eq!(reader.frame().await.unwrap().event, "custom.x");
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn publishers_wait_for_room_and_each_learns_its_own_last_seq() {
    let hub = Hub::builder().backlog_bytes(64 << 10).build();
    let (api, server) = Api::serving(Server::builder(hub)).await;
    api.load("a", "{}").await;
    let mut ends = api.events("types=custom.end").await;
    let posts = (0..4).map(async |id| {
        let end = json!({"event_type": "custom.end", "payload": {"id": id}});
        api.publish(
            "a",
            format!("{}{end}\n{{\"event_type\":\"turn.delta\"}}", numbered(0..5000, 50 * id)),
        )
        .await
    });
    let last_seqs = futures_util::future::join_all(posts).await;
    for _ in 0..4 {
        let event = &ends.expect("custom.end").await["event"];
        assert_eq!(event["seq"], last_seqs[event["payload"]["id"].as_u64().unwrap() as usize]);
    }
    let counters = server.hub().get("a").unwrap().counters();
    assert_eq!((counters.published, counters.dropped), (1 + 4 * 5001, 0));
}

#[tokio::test]
async fn the_replay_window_pages_and_says_what_it_lacks() {
    let (api, _) = Api::new().await;
    let page = async |query: &str| api.get(&format!("/agents/a/umbilical/events?{query}")).await.1;
    api.load("a", "{}").await;
    let off =
        json!({"agentId": "a", "events": [], "last_seq": null, "log_enabled": false, "gap": false});
    assert_eq!(page("since_seq=&limit=").await, off);

    api.load("a", WINDOW).await;
    api.publish("a", numbered(0..2100, 0)).await;
    let last = api.publish("a", numbered(0..1, 5000)).await;
    for (query, count) in
        [("", 500), ("limit=0", 1), ("limit=-3", 1), ("limit=99999999999999999999", 2000)]
    {
        assert_eq!(page(query).await["events"].as_array().unwrap().len(), count, "{query}");
    }
    let behind = page("since_seq=5").await;
    assert_eq!((&behind["gap"], &behind["oldest_seq"]), (&json!(true), &json!(last - 1999)));
    let end = page(&format!("since_seq={}", last - 2)).await;
    assert_eq!((&end["gap"], &end["last_seq"]), (&json!(false), &json!(last)));
    let [whole, cut] = [&end["events"][0], &end["events"][1]];
    assert_eq!((&whole["truncated"], &whole["payload"]["n"]), (&json!(false), &json!(2099)));
    assert_eq!((&cut["truncated"], &cut["payload"]["_truncated"]), (&json!(true), &json!(true)));
    let empty = page(&format!("since_seq={last}")).await;
    assert_eq!((&empty["events"], &empty["last_seq"]), (&json!([]), &json!(last)));
}
