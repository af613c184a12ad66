//! `/metrics`, `/status`, the sampled stream, and how the page is served. A browser tests the page
//! itself, in tests/page.

use reqwest::Method;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::net::TcpListener;
use umbilical::server::Server;
use umbilical::{Hub, Tap};

use crate::support::*;

async fn sample(api: &Api, query: &str) -> Reader {
    Reader::open(api.request(Method::GET, &format!("/events/sample?{query}"))).await
}

#[tokio::test]
async fn metrics_are_the_librarys_figures_and_labels_stay_text() {
    let (api, server) = Api::new().await;
    let capped = Tap::new("a \"b\"\\").types(["custom.n"]).max_rate_per_sec(Some(0.001));
    let throwing = Tap::new("throws").types(["custom.n"]).when("event.payload.no.such");
    let agent = server.hub().agent("a").tap(capped, |_, _| Ok(())).tap(throwing, |_, _| Ok(()));
    let agent = agent.load().unwrap();
    api.publish("a", numbered(0..5, 0)).await;
    eventually(async || agent.taps()[0].delivered == 1).await;

    let (status, text) = api.get("/metrics").await;
    let text = text.as_str().unwrap();
    assert_eq!((status, text), (200, &*server.metrics()));
    for line in [
        r#"umbilical_events_total{agent="a",type="custom.n"} 5"#,
        r#"umbilical_events_dropped_total{agent="a"} 0"#,
        r#"umbilical_tap_events_total{agent="a",tap="a \"b\"\\",outcome="delivered"} 1"#,
        r#"umbilical_tap_events_total{agent="a",tap="a \"b\"\\",outcome="rate_limited"} 4"#,
        r#"umbilical_tap_when_errors_total{agent="a",tap="throws"} 5"#,
        "umbilical_agents 1",
    ] {
        assert!(text.lines().any(|other| other == line), "{line} is not in {text}");
    }
    assert!(text.lines().all(|line| line.starts_with('#') || line.starts_with("umbilical_")));

    let status = api.get("/status").await.1;
    assert_eq!(status["events"], 6);
    assert_eq!(status["agents"][0]["types"], json!(agent.events_by_type()));
    assert_eq!(status["agents"][0]["taps"], json!(agent.taps()));
    assert_eq!(status["agents"][0]["taps"][1]["filter"]["when"], "event.payload.no.such");
}

#[tokio::test]
async fn made_up_types_cannot_grow_the_label_set() {
    let (api, server) = Api::new().await;
    api.load("a", "{}").await;
    let made_up: String =
        (0..5000).map(|n| format!("{{\"event_type\":\"custom.{n}\"}}\n")).collect();
    api.publish("a", made_up.repeat(2) + r#"{"event_type":"db.read"}"#).await;

    let agent = server.hub().get("a").unwrap();
    let types = agent.events_by_type();
    assert_eq!((types["custom.63"], types["other"], types["db.read"]), (2, 2 * (5000 - 64), 1));
    assert_eq!(types.values().sum::<u64>(), agent.counters().published);
    assert_eq!(server.metrics().matches("umbilical_events_total{").count(), 64 + 3);
}

#[tokio::test]
async fn a_sample_sends_or_counts_every_match() {
    let (api, server) = Api::new().await;
    api.load("a", "{}").await;
    api.publish("a", numbered(0..1000, 0)).await;
    let mut reader = sample(&api, "limit=10&types=custom.n&when=event.payload.n%252==1").await;
    assert_eq!(reader.expect("stream.skipped").await, json!({"count": 490, "replay": true}));
    for n in (981..1000).step_by(2) {
        assert_eq!(reader.expect("custom.n").await["event"]["payload"]["n"], n);
    }

    api.publish("a", numbered(1000..21_000, 0)).await;
    server.shutdown().await;
    let (mut next, mut sent) = (1001, 0);
    while let Some(frame) = reader.frame().await {
        let data: serde_json::Value = serde_json::from_str(&frame.data).unwrap();
        if frame.event == "stream.skipped" {
            next += 2 * data["count"].as_u64().unwrap();
            continue;
        }
        assert_eq!(data["event"]["payload"]["n"], next);
        (next, sent) = (next + 2, sent + 1);
    }
    assert!(next == 21_001 && (1..10_000).contains(&sent), "{next} {sent}");
}

#[tokio::test]
async fn a_sample_previews_large_payloads_and_reports_throws() {
    let (api, _server) = Api::new().await;
    api.load("a", "{}").await;
    let large = json!({"event_type": "custom.large", "payload": {"text": "é".repeat(20_000)}});
    api.publish("a", large.to_string()).await;
    let mut reader = sample(&api, "when=event.payload.text.length").await;
    let payload = &reader.expect("custom.large").await["event"]["payload"];
    let preview = format!("{{\"text\":\"{}", "é".repeat(1995));
    assert_eq!(*payload, json!({"_truncated": true, "preview": preview}));
    let threw = reader.expect("stream.threw").await;
    assert!(threw["count"] == 1 && threw["message"].as_str().unwrap().contains("'length'"));
}

#[tokio::test]
async fn the_page_is_open_and_its_data_is_not() {
    let (api, _server) = Api::new().await;
    let folder = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/server/page"));
    let names = folder.unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let files = names.filter(|name| name != "mod.rs" && name != "index.html");
    for path in files.map(|name| format!("/page/{name}")).chain(["/".into()]) {
        let response = api.anonymous(Method::GET, &path).send().await.unwrap();
        assert_eq!(response.status(), 200, "{path}");
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"));
    }
    for path in ["/status", "/metrics", "/openapi.json", "/events/sample"] {
        assert_eq!(send(api.anonymous(Method::GET, path)).await.0, 401, "{path}");
    }
}

#[tokio::test]
async fn a_host_keeps_its_own_root_and_the_description_follows_the_mount() {
    let server = Server::builder(Hub::new()).token(TOKEN).build().unwrap();
    let app = axum::Router::new().route("/", axum::routing::get(async || "the host's"));
    let app = app.merge(server.router()).nest("/inner", server.router());
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let api = Api::at(listener.local_addr().unwrap(), TOKEN);
    tokio::spawn(axum::serve(listener, app).into_future());

    assert_eq!(api.get("/").await.1, "the host's");
    assert!(api.get("/inner/page").await.1.as_str().unwrap().contains(r#"src="page/main.js""#));
    assert_eq!(api.get("/inner/page/main.js").await.0, 200);
    assert_eq!(api.get("/inner/openapi.json").await.1["servers"], json!([{"url": "/inner"}]));
}

#[tokio::test]
async fn a_lasting_token_stays_out_of_a_log() {
    let machine = Machine::new();
    let (api, mut daemon) = machine.serve(&["--demo"]).await;
    api.events("agentId=coder").await.skip_to("llm.completed").await;
    daemon.kill().await;
    let log = daemon.stderr().await;
    assert!(log.contains(&format!("live page: {}/ ", api.url())) && !log.contains(&api.token));
}

#[cfg(unix)]
#[tokio::test]
async fn the_demo_prints_a_link_that_signs_in_and_keeps_nothing() {
    let (machine, scratch) = (Machine::new(), tempfile::tempdir().unwrap());
    let mut command = machine.command(&["serve", "--demo", "--listen", "127.0.0.1:0"]);
    command.env_remove("UMBILICAL_STATE").env_remove("XDG_STATE_HOME");
    let mut daemon =
        Process::start(command.env("HOME", machine.path()).env("TMPDIR", scratch.path()));
    let address = daemon.address().await;
    let mut log = BufReader::new(daemon.child.stderr.take().unwrap()).lines();
    let line = soon(log.next_line()).await.unwrap().unwrap();
    let token = line.strip_prefix(&format!("live page: http://{address}/#token=")).unwrap();
    assert_eq!(Api::at(address, token).get("/agents").await.1.as_array().unwrap().len(), 3);
    assert_eq!(daemon.terminate().await, Some(0));
    assert_eq!(scratch.path().read_dir().unwrap().count(), 0);
}
