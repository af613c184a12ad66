use std::time::Duration;

use serde_json::{Value, json};
use tempfile::tempdir;
use umbilical::spool::{self, Choice};
use umbilical::{Agent, Hub};

use crate::receiver::Receiver;
use crate::{config, counters, eventually, publish, with_state};

fn load(hub: &Hub, durable: bool, options: Value) -> Agent {
    hub.load(config("a", "builtin:webhook", durable, options)).unwrap()
}

#[test]
fn it_posts_batches_of_lines_with_the_headers() {
    let (receiver, hub) = (Receiver::start(|_, _| "204 No Content"), Hub::new());
    let headers = json!({"Authorization": "Bearer ${CARGO_PKG_NAME}"});
    let url = format!("{}/in?x=1", receiver.url);
    let agent = load(&hub, false, json!({"url": url, "headers": headers, "batch_bytes": 20_000}));
    publish(&agent, 0..5000);
    agent.flush().unwrap();
    assert_eq!(receiver.numbers(), Vec::from_iter(0..5000));
    for request in receiver.requests() {
        assert_eq!(request.path, "/in?x=1");
        assert_eq!(request.headers["content-type"], "application/x-ndjson");
        assert_eq!(request.headers["authorization"], "Bearer umbilical");
        assert!(request.body.len() <= 20_000 && request.body.ends_with(b"\n"));
    }
    assert_eq!(counters(&agent).delivered, 5000);
}

#[test]
fn it_retries_after_a_timeout_and_no_sooner_than_it_is_asked_to() {
    let answers = ["503 Busy", "429 Slow\r\nRetry-After: 1", "", "401 Who"];
    let receiver = Receiver::start(move |_, before| answers.get(before).unwrap_or(&"200 OK"));
    let hub = Hub::new();
    let options = json!({"url": receiver.url, "timeout_ms": 1000, "retry_for_ms": 100_000});
    let agent = load(&hub, false, options);
    publish(&agent, 0..1);
    agent.flush().unwrap();
    let requests = receiver.requests();
    assert!(requests[2].at - requests[1].at >= Duration::from_secs(1));
    assert_eq!((counters(&agent).delivered, receiver.numbers()[0]), (1, 0));
}

#[test]
fn without_a_spool_it_gives_up_in_time_and_never_repeats_a_secret() {
    for answer in ["500 Oops", "307 Go\r\nLocation: /elsewhere", "503 No\r\nRetry-After: 3000", ""]
    {
        let (receiver, hub) = (Receiver::start(move |_, _| answer), Hub::new());
        let url = receiver.url.replace("//", "//me:s3cret@") + "/s3cret?key=s3cret";
        let headers = json!({"x-key": "s3cret"});
        let options =
            json!({"url": url, "headers": headers, "retry_for_ms": 100, "timeout_ms": 300});
        let agent = load(&hub, false, options);
        let mut failures =
            agent.subscribe(umbilical::Tap::new("f").types(["lambda.failed"])).unwrap();
        for total in [10, 20] {
            publish(&agent, 0..10);
            agent.flush().unwrap();
            assert_eq!(counters(&agent).failed, total);
        }
        let told = format!("{:?} {:?} {:?}", agent.taps(), agent.logs(), failures.recv());
        assert!(told.contains(&receiver.url) && !told.contains("s3cret"), "{told}");
        assert!(receiver.requests().iter().all(|request| request.path != "/elsewhere"));
    }
}

#[test]
fn an_unload_ends_a_request_that_hangs() {
    let receiver = Receiver::start(|_, _| "");
    let hub = Hub::builder().drain_timeout(Duration::from_millis(50)).build();
    let agent = load(&hub, false, json!({"url": receiver.url, "timeout_ms": 3_600_000}));
    publish(&agent, 0..10);
    eventually(|| !receiver.requests().is_empty());
    assert!(!hub.shutdown());
    eventually(|| counters(&agent).overflowed == 10);
}

#[test]
fn only_the_events_that_are_refused_are_set_aside() {
    let is_bad = |n: &u64| [17, 600, 601].contains(n);
    let receiver = Receiver::start(move |request, _| {
        if request.numbers().iter().any(is_bad) { "400 Bad Request" } else { "200 OK" }
    });
    let folder = tempdir().unwrap();
    let hub = with_state(&folder).build();
    let agent = load(&hub, true, json!({"url": receiver.url}));
    publish(&agent, 0..2000);
    hub.shutdown();
    assert_eq!(receiver.numbers(), Vec::from_iter((0..2000).filter(|n| !is_bad(n))));
    assert_eq!(spool::list(&folder, Choice::default()).unwrap()[0].set_aside, 3);
    assert_eq!(counters(&agent).failed, 3);
}

#[test]
fn a_corrected_url_gets_the_backlog() {
    let (wrong, right) = (Receiver::start(|_, _| "404 No"), Receiver::start(|_, _| "200 OK"));
    let folder = tempdir().unwrap();
    let hub = with_state(&folder).build();
    let agent = load(&hub, true, json!({"url": wrong.url}));
    publish(&agent, 0..100);
    eventually(|| wrong.requests().len() > 1);
    agent.reconfigure(config("a", "builtin:webhook", true, json!({"url": right.url}))).unwrap();
    eventually(|| counters(&agent).delivered == 100);
    assert_eq!(right.numbers(), Vec::from_iter(0..100));
}

#[test]
fn bad_options_are_named_without_their_values() {
    let url = "http://127.0.0.1:1";
    for (lambda, options, fault) in [
        ("webhook", json!({}), "needs a url"),
        ("webhook", json!({"url": "ftp://s3cret"}), "options.url"),
        ("webhook", json!({"url": url, "headers": {"k": "s3cret\nx"}}), "options.headers"),
        ("webhook", json!({"url": url, "timeout_ms": "s3cret"}), "options.timeout_ms"),
        ("webhook", json!({"url": "${UMBILICAL_UNSET}"}), "UMBILICAL_UNSET"),
        ("otlp", json!({"url": url, "ca_file": "s3cret"}), "options.ca_file"),
        ("nats", json!({"url": "http://me:s3cret@host"}), "NATS URL"),
        ("nats", json!({"url": "nats://s3cret/x@host"}), "percent-encode"),
        ("nats", json!({"url": "nats://host", "password": "s3cret"}), "go together"),
    ] {
        let config = config("a", &format!("builtin:{lambda}"), false, options);
        let error = Hub::new().check(&config).unwrap_err().to_string();
        assert!(error.contains(fault) && !error.contains("s3cret"), "{error}");
    }
}
