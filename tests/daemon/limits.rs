use std::time::Duration;

use reqwest::Method;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use umbilical::Hub;
use umbilical::server::Server;

use crate::support::*;

const POST: &str = "POST /agents/a/umbilical/events";

#[tokio::test]
async fn a_body_over_the_limit_is_refused_and_its_sender_can_read_why() {
    let (api, server) = Api::new().await;
    api.load("a", "{}").await;
    let mebibyte = numbered(0..1, 1 << 20);
    let mut declared = api.raw(POST, &format!("Content-Length: {}\r\n", (64 << 20) + 1)).await;
    for _ in 0..16 {
        declared.write_all(mebibyte.as_bytes()).await.unwrap();
    }
    assert!(read_until(&mut declared, "body_too_large").await.starts_with("HTTP/1.1 413"));

    let mut chunked = api.raw(POST, "Transfer-Encoding: chunked\r\n").await;
    let chunk = format!("{:x}\r\n{mebibyte}\r\n", mebibyte.len());
    for _ in 0..65 {
        chunked.write_all(chunk.as_bytes()).await.unwrap();
    }
    read_until(&mut chunked, "body_too_large").await;
    assert_eq!(server.hub().get("a").unwrap().counters().published, 1);
}

#[tokio::test]
async fn a_large_body_of_unknown_length_arrives_whole() {
    let (api, _) = Api::new().await;
    api.load("a", "{}").await;
    let lines = (0..50).map(|n| Ok::<_, std::io::Error>(numbered(n..n + 1, 100_000)));
    let body = reqwest::Body::wrap_stream(futures_util::stream::iter(lines));
    assert_eq!(api.publish("a", body).await, 51);
}

#[tokio::test]
async fn a_large_body_that_is_slow_to_come_holds_up_no_small_one() {
    let (api, _) = Api::new().await;
    api.load("a", "{}").await;
    let length = format!("Content-Length: {}\r\n", 64 << 20);
    let _slow = [api.raw(POST, &length).await, api.raw(POST, &length).await];
    assert_eq!(api.publish("a", numbered(0..10, 0)).await, 11);
}

#[tokio::test]
async fn a_slow_request_is_ended_but_a_quiet_stream_is_not() {
    let builder = Server::builder(Hub::new()).request_timeout(Duration::from_secs(1));
    let (api, server) = Api::serving(builder).await;
    let agent = server.hub().agent("a").load().unwrap();
    let mut reader = api.events("types=custom.late").await;
    let mut head = TcpStream::connect(api.address).await.unwrap();
    head.write_all(b"GET /health HTTP/1.1\r\nHo").await.unwrap();
    let mut body = api.raw(POST, "Content-Length: 100\r\n").await;
    body.write_all(b"{\"event_type\":\"custom.late\"}\n").await.unwrap();
    assert!(read_until(&mut body, "request_timeout").await.starts_with("HTTP/1.1 408"));
    soon(head.read_to_end(&mut Vec::new())).await.unwrap();
    agent.publish("custom.late", "{}").unwrap();
    assert_eq!(reader.expect("custom.late").await["event"]["seq"], 2);
}

#[tokio::test]
async fn connections_are_limited_and_streams_leave_room_for_publishers() {
    let (api, server) = Api::serving(Server::builder(Hub::new()).max_connections(8)).await;
    server.hub().agent("a").load().unwrap();
    let mut readers = Vec::new();
    for _ in 0..7 {
        readers.push(api.events(LIVE).await);
    }
    let mut eighth = api.raw("GET /events", "").await;
    read_until(&mut eighth, "too many open streams").await;
    read_until(&mut api.raw("GET /health", "").await, "too many connections").await;
    drop(eighth);
    eventually(async || api.post("a", numbered(0..1, 0)).await.0 == 200).await;
    readers.clear();
    eventually(async || api.request(Method::GET, "/events").send().await.unwrap().status() == 200)
        .await;
}
