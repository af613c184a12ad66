use std::process::Command;

use async_nats::jetstream::stream;
use serde_json::{Value, json};
use tempfile::tempdir;
use umbilical::spool::{self, Choice};
use umbilical::{Agent, Fleet, FleetItem, Hub};

use crate::nats_server::NatsServer;
use crate::{PATIENCE, block_on, config, counters, eventually, number, publish, with_state};

fn load(hub: &Hub, id: &str, durable: bool, options: Value) -> Agent {
    hub.load(config(id, "builtin:nats", durable, options)).unwrap()
}

fn numbers(messages: &[async_nats::Message]) -> Vec<u64> {
    messages.iter().map(|it| number(str::from_utf8(&it.payload).unwrap())).collect()
}

#[test]
#[ignore = "needs nats-server"]
fn it_makes_the_stream_and_no_name_poses_as_another() {
    let (server, hub) = (NatsServer::start(""), Hub::new());
    for id in ["a", "a.custom", "*", "b >"] {
        let agent = load(&hub, id, false, json!({"url": server.url}));
        agent.publish("custom.>.", "{}").unwrap();
        agent.flush().unwrap();
    }
    let messages = server.messages("UMBILICAL");
    let subjects =
        ["a", "a%2Ecustom", "%2A", "b%20%3E"].map(|id| format!("umbilical.{id}.custom.%3E%2E"));
    assert_eq!(Vec::from_iter(messages.iter().map(|it| it.subject.to_string())), subjects);
    assert_eq!(
        messages[1].headers.as_ref().unwrap().get("Nats-Msg-Id").unwrap().as_str(),
        "a.custom:2"
    );
}

#[test]
#[ignore = "needs nats-server"]
fn a_restart_without_a_state_folder_loses_nothing_to_deduplication() {
    let server = NatsServer::start("");
    for run in [0..50, 50..150, 150..160] {
        let hub = Hub::new();
        publish(&load(&hub, "a", false, json!({"url": server.url})), run);
    }
    assert_eq!(numbers(&server.messages("UMBILICAL")), Vec::from_iter(0..160));
}

#[test]
#[ignore = "needs nats-server"]
fn events_over_a_size_limit_are_set_aside_and_an_existing_stream_is_used() {
    let (server, folder) = (NatsServer::start("max_payload: 8192"), tempdir().unwrap());
    let (name, subjects) = ("OURS".into(), vec!["umbilical.>".into()]);
    let ours = stream::Config { name, subjects, max_message_size: 2000, ..Default::default() };
    server.with_client(async |jetstream| drop(jetstream.create_stream(ours).await.unwrap()));
    let hub = with_state(&folder).build();
    let agent = load(&hub, "a", true, json!({"url": server.url}));
    for (round, size) in [(0, 9000), (1, 3000)] {
        agent.publish("custom.big", &*json!({"text": "x".repeat(size)}).to_string()).unwrap();
        publish(&agent, round * 50..round * 50 + 50);
    }
    hub.shutdown();
    assert_eq!(numbers(&server.messages("OURS")), Vec::from_iter(0..100));
    let aside = spool::set_aside(&folder, Choice::default()).unwrap();
    let errors: Vec<_> = aside.map(|it| it.unwrap().error).collect();
    assert!(
        errors[0].contains("max_payload of 8192") && errors[1].contains("max_msg_size"),
        "{errors:?}"
    );
}

#[test]
#[ignore = "needs nats-server"]
fn order_holds_while_the_server_is_killed_again_and_again() {
    let (mut server, hub) = (NatsServer::start(""), Hub::new());
    let agent = load(&hub, "a", false, json!({"url": server.url, "retry_for_ms": 120_000}));
    for round in 0..4 {
        publish(&agent, round * 5000..round * 5000 + 5000);
        eventually(|| counters(&agent).delivered > round * 5000);
        server.restart();
    }
    agent.flush().unwrap();
    assert!(numbers(&server.messages("UMBILICAL")) == Vec::from_iter(0..20_000));
}

#[test]
#[ignore = "needs nats-server"]
fn many_busy_agents_share_a_connection() {
    let (server, hub) = (NatsServer::start(""), Hub::new());
    let load = |n| load(&hub, &format!("a{n}"), false, json!({"url": server.url}));
    let agents: Vec<_> = (0..200).map(load).collect();
    agents.iter().for_each(|agent| publish(agent, 0..100));
    eventually(|| agents.iter().all(|agent| counters(agent).delivered == 100));
}

/// The error, if one event does not get through.
fn try_once(mut options: Value) -> Option<String> {
    options["retry_for_ms"] = 0.into();
    let hub = Hub::new();
    let agent = load(&hub, "a", false, options);
    publish(&agent, 0..1);
    agent.flush().unwrap();
    (counters(&agent).delivered == 0).then(|| counters(&agent).last_error.unwrap())
}

#[test]
#[ignore = "needs nats-server"]
fn it_signs_in_by_password_token_or_nkey() {
    let server = NatsServer::start(r#"authorization { user: me, password: "s3/cret" }"#);
    let at = |server: &NatsServer, who: &str| server.url.replace("//", &format!("//{who}@"));
    assert_eq!(try_once(json!({"url": at(&server, "me:s3%2Fcret")})), None);
    assert_eq!(try_once(json!({"url": server.url, "user": "me", "password": "s3/cret"})), None);
    let error = try_once(json!({"url": at(&server, "me:hunter2")})).unwrap();
    assert!(error.contains("authorization") && !error.contains("hunter2"), "{error}");

    let server = NatsServer::start("authorization { token: t0ken }");
    assert_eq!(try_once(json!({"url": at(&server, "t0ken")})), None);
    assert_eq!(try_once(json!({"url": server.url, "token": "t0ken"})), None);

    let key = nkeys::KeyPair::new_user();
    let server =
        NatsServer::start(&format!("authorization {{ users: [{{nkey: {}}}] }}", key.public_key()));
    assert_eq!(try_once(json!({"url": server.url, "nkey": key.seed().unwrap()})), None);
}

#[test]
#[ignore = "needs nats-server and openssl"]
fn it_speaks_mutual_tls() {
    let folder = tempdir().unwrap();
    let file = |name: &str| folder.path().join(name).display().to_string();
    let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    let leaf = "-CA ca.pem -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for (name, more) in [("ca", ""), ("leaf", leaf)] {
        let line = format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.pem {more}");
        let made =
            Command::new("openssl").args(line.split_whitespace()).current_dir(&folder).output();
        assert!(made.unwrap().status.success());
    }
    let (ca, cert, key) = (file("ca.pem"), file("leaf.pem"), file("leaf.key"));
    let tls = format!(
        "tls {{ cert_file: {cert:?}, key_file: {key:?}, ca_file: {ca:?}, verify: true, timeout: 30 }}"
    );
    let server = NatsServer::start(&tls);
    let url = server.url.replace("nats:", "tls:");
    assert_eq!(
        try_once(json!({"url": url, "ca_file": ca, "cert_file": cert, "key_file": key})),
        None
    );
    assert!(try_once(json!({"url": url, "cert_file": cert, "key_file": key})).is_some());
}

/// The next events' agents and `seq`, and what else the fleet said of missed or skipped ones.
fn read(fleet: &mut Fleet, count: usize) -> Vec<String> {
    let mut seen = Vec::new();
    while seen.len() < count {
        match block_on(async { tokio::time::timeout(PATIENCE, fleet.recv_async()).await }).unwrap()
        {
            FleetItem::Events(events) => seen.extend(
                events
                    .envelopes()
                    .map(|event| format!("{}:{}", event.agent_id.unwrap(), event.seq)),
            ),
            FleetItem::Missed(count) => seen.push(format!("missed {count:?}")),
            FleetItem::Skipped(_) => seen.push("skipped".into()),
            _ => {}
        }
    }
    seen
}

#[test]
#[ignore = "needs nats-server"]
fn a_follower_goes_on_across_a_restart_without_repeats_and_tells_of_gaps() {
    let (mut server, hub) = (NatsServer::start(""), Hub::new());
    let [a, b] = ["a", "b"].map(|id| load(&hub, id, false, json!({"url": server.url})));
    let send = |agent: &Agent| (publish(agent, 0..1), agent.flush().unwrap());
    let mut fleet = Fleet::follow(&server.url, None).unwrap();
    _ = (send(&a), send(&b));
    assert_eq!(read(&mut fleet, 2), ["a:2", "b:2"]);
    assert_eq!(read(&mut Fleet::follow(&server.url, Some("b")).unwrap(), 1), ["b:2"]);

    let repeat = server.messages("UMBILICAL").remove(0);
    server.with_client(async |jetstream| {
        for subject in ["umbilical.a.custom.n", "umbilical.b.custom.n"] {
            jetstream.publish(subject, repeat.payload.clone()).await.unwrap().await.unwrap();
        }
    });
    send(&a);
    assert_eq!(read(&mut fleet, 2), ["skipped", "a:3"]);

    server.restart();
    _ = (send(&a), send(&b));
    server.with_client(async |jetstream| {
        jetstream.get_stream("UMBILICAL").await.unwrap().purge().keep(1).await.unwrap();
    });
    assert_eq!(read(&mut fleet, 2), ["missed Some(1)", "b:3"]);
}
