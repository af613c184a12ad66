use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::sync::mpsc::{self, Receiver};
use std::thread;

use serde_json::{Value, json};
use umbilical::Hub;

use crate::Rig;

/// Answers every request alike, or with an empty `head` not at all, and tells what it was sent.
fn mock(head: String) -> (SocketAddr, Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, (sender, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
    thread::spawn(move || {
        let mut unanswered = Vec::new();
        for stream in listener.incoming() {
            let (mut stream, mut request) = (BufReader::new(stream.unwrap()), String::new());
            while stream.read_line(&mut request).unwrap() > 2 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
            let length = length.map_or(0, |length| length.parse().unwrap());
            stream.by_ref().take(length).read_to_string(&mut request).unwrap();
            let _ = sender.send(request);
            if head.is_empty() {
                unanswered.push(stream);
            } else {
                write!(stream.get_mut(), "HTTP/1.1 {head}\r\nconnection: close\r\n\r\nhé").unwrap();
            }
        }
    });
    (address, requests)
}

fn local_rig() -> Rig {
    Rig::caller(Hub::builder(), json!({"security": {"allow_local_fetch": true}}))
}

fn get(rig: &Rig, url: String) -> Value {
    rig.call("sys_fetch", json!({"url": url}))
}

#[test]
fn a_request_is_made_and_its_credential_kept_out_of_events() {
    let (rig, (address, requests)) =
        (local_rig(), mock("404 Not Found\r\nX-A: 1\r\nX-A: 2".into()));
    let (url, headers) = (format!("http://{address}/p?q"), json!({"Authorization": "Bearer k"}));
    let response = rig
        .call("sys_fetch", json!({"url": url, "method": "put", "headers": headers, "body": "b"}));
    let headers = json!({"x-a": "1, 2", "connection": "close"});
    let expected =
        json!({"status": 404, "statusText": "Not Found", "headers": headers, "body": "hé"});
    assert_eq!(response, expected);
    let request = requests.recv().unwrap();
    assert!(request.starts_with("PUT /p?q ") && request.ends_with("\r\n\r\nb"), "{request}");
    assert!(request.contains("authorization: Bearer k"), "{request}");
    assert_eq!(rig.field("tool.started", "input")[0]["headers"]["Authorization"], "[redacted]");
}

#[test]
fn loopback_needs_permission_under_any_name() {
    let (rig, (address, requests)) = (local_rig(), mock("200 OK".into()));
    let url = |host| format!("http://{host}:{}/", address.port());
    assert_eq!(get(&rig, url("127.0.0.1"))["status"], 200);
    rig.reconfigure(crate::one_tap(json!({}))).unwrap();
    for host in ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"] {
        let refusal = get(&rig, url(host));
        assert_eq!(refusal["code"], "FETCH_BLOCKED", "{host}: {refusal}");
    }
    assert_eq!(requests.try_iter().count(), 1);
}

#[test]
fn the_daemon_is_not_reached_even_by_a_redirect() {
    let (rig, (daemon, requests)) = (local_rig(), mock("200 OK".into()));
    rig.hub.listens_on(daemon);
    for url in [format!("http://{daemon}/"), format!("http://localhost:{}/", daemon.port())] {
        let (detour, _) = mock(format!("302 Found\r\nlocation: {url}"));
        for refusal in [get(&rig, url), get(&rig, format!("http://{detour}/"))] {
            assert!(
                refusal["message"].as_str().unwrap().ends_with("it is this daemon"),
                "{refusal}"
            );
        }
    }
    assert_eq!(requests.try_iter().count(), 0);
}

#[test]
fn a_redirect_takes_no_credential_to_another_origin() {
    let (rig, (target, requests)) = (local_rig(), mock("200 OK".into()));
    for (status, expected) in [(303, "GET /"), (307, "POST /")] {
        let (first, _) = mock(format!("{status} Moved\r\nlocation: http://{target}/"));
        let (url, headers) = (format!("http://{first}/"), json!({"X-Api-Key": "secret"}));
        let input = json!({"url": url, "method": "POST", "headers": headers, "body": "b"});
        assert_eq!(rig.call("sys_fetch", input)["status"], 200);
        let request = requests.recv().unwrap();
        assert!(request.starts_with(expected) && !request.contains("secret"), "{request}");
    }
}

#[test]
fn failures_have_codes() {
    let rig = local_rig();
    let ((silent, _), (circle, _)) = (mock(String::new()), mock("302 Found\r\nlocation: /".into()));
    let input = json!({"url": format!("http://{silent}/"), "timeout_ms": 200});
    assert_eq!(rig.call("sys_fetch", input)["code"], "TIMEOUT");
    assert_eq!(get(&rig, format!("http://{circle}/"))["message"], "more than 10 redirects");
    for url in [format!("ftp://{circle}/"), "no address".into()] {
        assert_eq!(get(&rig, url)["code"], "INVALID_INPUT");
    }
}
