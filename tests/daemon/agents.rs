use reqwest::Method;
use serde_json::{Value, json};
use umbilical::server::Server;
use umbilical::{Hub, StateFolder};

use crate::support::*;

fn with_tap(name: &str) -> String {
    let tap = json!({"name": name, "lambda": "sink", "filter": {"event_types": ["custom.n"]}});
    json!({"name": "Shop", "handle": "the-shop", "umbilical_taps": [tap]}).to_string()
}

async fn with_a_sink() -> (Api, Server) {
    Api::serving(Server::builder(Hub::builder().handler("sink", |_, _| Ok(())).build())).await
}

async fn tap_name(api: &Api) -> Value {
    api.get("/agents/a/umbilical/taps").await.1["taps"][0]["name"].clone()
}

#[tokio::test]
async fn routes_load_reconfigure_and_unload() {
    let (api, _) = with_a_sink().await;
    let mut reader = api.events("").await;
    assert_eq!(api.put("a", &with_tap("one")).await.1["created"], true);
    let listed = json!([{"id": "a", "filePath": null, "name": "Shop", "handle": "the-shop", "autostart": false}]);
    assert_eq!(api.get("/agents").await, (200, listed));
    assert_eq!(api.get("/agents/the-shop/config").await.1["agentId"], "a");

    for broken in ["{", &with_tap("two").replace("sink", "missing")] {
        assert_eq!(api.put("a", broken).await.1["code"], "invalid_config");
    }
    assert_eq!(tap_name(&api).await, "one");
    let (_, answer) =
        api.put("a", &with_tap("two").replace("\"filter\"", "\"durabel\":1,\"filter\"")).await;
    assert_eq!(answer["created"], false);
    assert!(answer["warnings"][0].as_str().unwrap().contains("durable"));
    assert_eq!(api.get("/agents/a/logs?limit=1").await.1["logs"][0]["level"], "warn");

    api.publish("a", numbered(0..1, 0)).await;
    let (status, last) = send(api.request(Method::DELETE, "/agents/a")).await;
    assert_eq!(
        (status, &last["taps"][0]["name"], &last["taps"][0]["delivered"]),
        (200, &json!("two"), &json!(1))
    );
    assert!(last["taps"][0]["latency"]["p99_us"].is_u64());
    for name in ["agent.loaded", "config.changed", "custom.n", "agent.unloaded"] {
        reader.expect(name).await;
    }
    assert_eq!(api.post("a", numbered(0..1, 0)).await.0, 404);
}

#[tokio::test]
async fn workers_that_all_put_the_same_agent_at_once_all_succeed() {
    let (api, _) = Api::new().await;
    let answers = futures_util::future::join_all((0..16).map(|_| api.put("a", "{}"))).await;
    assert!(answers.iter().all(|(status, _)| *status == 200));
    assert_eq!(answers.iter().filter(|(_, answer)| answer["created"] == true).count(), 1);
}

#[tokio::test]
async fn an_id_stays_inside_the_state_folder() {
    let machine = Machine::new();
    let state = StateFolder::open(machine.path().join("deep/state")).unwrap();
    let (api, _) = Api::serving(Server::builder(Hub::builder().state(state).build())).await;
    for id in ["..%2F..%2Fout", "a%2Fb", "A", "a", "%C3%A9%20x"] {
        api.load(id, "{}").await;
        assert_eq!(api.publish(id, numbered(0..1, 0)).await, 2);
    }
    let count = |folder: &str| std::fs::read_dir(machine.path().join(folder)).unwrap().count();
    assert_eq!([count(""), count("deep"), count("deep/state/agents")], [1, 1, 5]);
}

#[tokio::test]
async fn an_agent_follows_its_folder() {
    let (machine, (api, server)) = (Machine::new(), with_a_sink().await);
    let folder = machine.path().join("a");
    machine.write("a/agent.json", &with_tap("one"));
    server.start(api.address, &[&folder]).unwrap();
    let mut reader = api.events("").await;
    let started = &reader.expect("daemon.started").await["event"];
    assert_eq!((&started["seq"], &started["agent_id"]), (&json!(0), &Value::Null));
    assert_eq!(started["payload"]["port"], api.address.port());
    reader.expect("agent.loaded").await;
    let report = reader.expect("daemon.autostart.report").await;
    assert_eq!(report["event"]["payload"]["report"]["started"][0]["agentId"], "a");

    machine.write("a/agent.json", "{\n\"umbilical_taps\": 7}");
    let logs = async || api.get("/agents/a/logs").await.1.to_string();
    eventually(async || logs().await.contains("agent.json:2:")).await;
    assert_eq!(tap_name(&api).await, "one");
    machine.write("a/agent.json", &with_tap("second"));
    reader.expect("config.changed").await;
    assert_eq!(tap_name(&api).await, "second");

    let (_, put) = api.put("a", r#"{"folder": "/", "filePath": "/"}"#).await;
    assert_eq!(put["filePath"], folder.to_str().unwrap());
    reader.expect("config.changed").await;
    std::fs::remove_dir_all(&folder).unwrap();
    reader.expect("agent.unloaded").await;
    machine.write("a/agent.yaml", "name: Back");
    assert_eq!(reader.expect("agent.loaded").await["event"]["payload"]["name"], "Back");
    machine.write("a/agent.yaml", "id: renamed");
    assert_eq!(reader.expect("agent.loaded").await["event"]["agent_id"], "renamed");
    assert_eq!(reader.expect("agent.unloaded").await["event"]["agent_id"], "a");
}

#[tokio::test]
async fn snapshots_mask_secrets_and_nothing_else() {
    let failing = |_: &umbilical::Event, _: &umbilical::TapContext| {
        Err("no luck with SECRET-6 at https://u:SECRET-X@h.example/?k=SECRET-Y".into())
    };
    let hub = Hub::builder().handler("failing", failing).build();
    let (api, server) = Api::serving(Server::builder(hub)).await;
    let config = json!({
        "instructions": "Be brief. See https://docs.example/@guide/getting-started-quickly",
        "model": {"max_tokens": 4096, "params": [{"key": "api_key", "value": "SECRET-1"}, {"key": "top_k", "value": "5"}]},
        "providers": [{"id": "p", "apiKey": "SECRET-2", "baseUrl": "https://me:SECRET/3@api.example/v1"}],
        "adapters": {"telegram": {"enabled": true, "config": {"bot_token": "SECRET-4", "pin": "SECRET-A"}}},
        "mcp": {"servers": [{"env": {"ANY": "SECRET-5"}, "args": ["--port", "80", "--api-key", "SECRET-B", "--token=SECRET-C"]},
                            {"env": [{"key": "NAME", "value": "SECRET-D"}]}]},
        "ws_connections": [{"id": "w", "enabled": false, "url": "wss://peer.example/in?sig=SECRET-E&v=SECRET-F"}],
        "umbilical": {"redact_keys": ["pin"]},
        "umbilical_taps": [{
            "name": "t", "lambda": "failing", "filter": {"event_types": ["custom.n"]},
            "options": {"url": "https://hooks.example/T0/SECRET0123456789abcdefGH", "headers": {"X-Any": "Bearer SECRET-6"}}
        }]
    });
    api.load("a", &config.to_string()).await;
    api.publish("a", numbered(0..1, 0)).await;
    server.hub().get("a").unwrap().flush_async().await.unwrap();
    for (route, kept) in [
        ("", "Be brief"),
        ("/config", "X-Any"),
        ("/logs", "no luck"),
        ("/umbilical/taps", "no luck"),
    ] {
        let text = api.get(&format!("/agents/a{route}")).await.1.to_string();
        assert!(text.contains(kept) && !text.contains("SECRET"), "{route}: {text}");
    }
    let shown = &api.get("/agents/a/config").await.1["config"];
    for same in [
        "/instructions",
        "/model/max_tokens",
        "/model/params/1",
        "/mcp/servers/0/args/1",
        "/mcp/servers/1/env/0/key",
        "/umbilical",
        "/umbilical_taps/0/filter",
    ] {
        assert_eq!(shown.pointer(same), config.pointer(same));
    }
    assert_eq!(shown["providers"][0]["baseUrl"], "https://[redacted]@api.example/v1");
}

#[tokio::test]
async fn a_config_sent_over_http_names_no_file_outside_the_agents_folder() {
    let (machine, (api, server)) = (Machine::new(), with_a_sink().await);
    for file in ["a/agent.json", "a/ca.pem", "outside.pem"] {
        machine.write(file, "{}");
    }
    server.start(api.address, &[machine.path().join("a")]).unwrap();
    let outside = machine.path().join("outside.pem");
    let outside = outside.to_str().unwrap();
    let cases = [
        ("a", "ca.pem", 200),
        ("a", "../outside.pem", 400),
        ("a", outside, 400),
        ("b", outside, 400),
    ];
    for (id, file, expected) in cases {
        let mut config: Value = serde_json::from_str(&with_tap("t")).unwrap();
        config["umbilical_taps"][0]["options"] = json!({"ca_file": file});
        assert_eq!(api.put(id, &config.to_string()).await.0, expected, "{id}: {file}");
    }
}
