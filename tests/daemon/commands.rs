use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

use crate::support::*;

fn with_an_agent() -> Machine {
    let machine = Machine::new();
    machine.write("a/agent.json", "{}");
    machine
}

async fn next_event(tail: &mut Process) -> Value {
    serde_json::from_str(&tail.line().await).unwrap()
}

#[tokio::test]
async fn emit_and_tail_need_no_flags_and_tail_outlives_a_restart() {
    let machine = with_an_agent();
    let (_, mut daemon) = machine.serve(&["a", "--state", "elsewhere"]).await;
    let emit =
        async |n: u64| machine.run(&["emit", "a", "custom.n", &format!("{{\n\"n\":{n}}}")]).await;
    assert_eq!(
        emit(1).await,
        (0, "{\"accepted\":1,\"last_seq\":2,\"rejected\":[]}\n".into(), "".into())
    );
    let arguments =
        ["tail", "--json", "--agent", "a", "--type", "custom.*", "--when", "event.payload.n != 2"];
    let mut tail = Process::start(&mut machine.command(&arguments));
    assert_eq!(next_event(&mut tail).await["payload"], json!({"n": 1}));
    emit(2).await;
    emit(3).await;
    assert_eq!(next_event(&mut tail).await["payload"], json!({"n": 3}));

    daemon.kill().await;
    let _daemon = machine.serve(&["a", "--state", "elsewhere"]).await;
    emit(4).await;
    assert_eq!(next_event(&mut tail).await["payload"], json!({"n": 4}));
    tail.kill().await;
    assert!(tail.stderr().await.contains("restarted, so events may have been missed"));
}

#[tokio::test]
async fn tail_is_readable_keeps_text_harmless_and_ends_quietly_on_a_closed_pipe() {
    let machine = with_an_agent();
    let (api, _daemon) = machine.serve(&["a"]).await;
    let event =
        json!({"event_type": "db.write", "timestamp": 3_723_004, "payload": {"s": "\u{9b}2J"}});
    api.publish("a", event.to_string()).await;
    let mut tail = Process::start(machine.command(&["tail", "-t", "db.write"]).env("TZ", "UTC0"));
    assert_eq!(tail.line().await, r#"01:02:03.004 a #2 db.write {"s":"\u009b2J"}"#);
    drop(tail.lines);
    let output = soon(tail.child.wait_with_output()).await.unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[tokio::test]
async fn failures_are_status_2_with_their_cause() {
    let machine = with_an_agent();
    let fails = async |arguments: &[&str], cause: &str| {
        let (code, stdout, stderr) = machine.run(arguments).await;
        assert!(
            code == 2 && stdout.is_empty() && stderr.contains(cause),
            "{arguments:?}: {stderr}"
        );
    };
    fails(&["tail"], "no daemon is running").await;
    let (api, _daemon) = machine.serve(&["a", "--state", "one"]).await;
    fails(&["emit", "b", "custom.x"], "unknown agent \"b\"").await;
    fails(&["emit", "a", "custom x"], "white space").await;
    fails(&["emit", "a", "custom.x", "[1]"], "must be a JSON object").await;
    fails(&["tail", "--when", "event.x ="], "--when").await;
    let _second = machine.serve(&["--state", "two"]).await;
    fails(&["emit", "a", "custom.x"], "several daemons").await;
    fails(&["tail", "--url", &api.url(), "--state", "two"], "401").await;
    assert_eq!(machine.run(&["emit", "a", "custom.x", "--url", &api.url()]).await.0, 0);
    assert_eq!(machine.run(&["emit", "a", "custom.x", "--state", "one"]).await.0, 0);
}

#[tokio::test]
async fn tail_follows_a_daemon_without_filters_and_gives_it_no_token_of_ours() {
    let machine = Machine::new();
    let _ours = machine.serve(&[]).await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = listener.local_addr().unwrap().to_string();
    let mut tail = Process::start(
        &mut machine.command(&["tail", "--json", "--new", "-t", "db.*", "--url", &url]),
    );
    let frame = |cursor: u64, kind: &str| {
        let data = json!({"cursor": cursor, "event": {"seq": cursor, "event_type": kind}});
        format!("id: {cursor}\nevent: {kind}\ndata: {data}\n\n")
    };
    let gap = "event: stream.gap\ndata: {\"reason\":\"evicted\",\"requestedCursor\":9,\"oldestCursor\":20}\n\n";
    let turns = [
        ("since=9007199254740991", String::new()),
        ("since=7&epoch=e", frame(8, "db.read") + &frame(9, "file.read") + "id: 10\ndata: {\"cut"),
        ("since=9&epoch=e", gap.to_owned() + &frame(20, "db.write")),
    ];
    for (asked, frames) in turns {
        let (mut socket, _) = soon(listener.accept()).await.unwrap();
        let request = read_until(&mut socket, "\r\n\r\n").await;
        assert!(request.contains(asked) && !request.contains("Bearer"), "{request}");
        let head =
            "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n";
        let hello = "event: stream.hello\ndata: {\"epoch\":\"e\",\"oldestCursor\":1,\"latestCursor\":7}\n\n";
        socket.write_all([head, hello, &frames].concat().as_bytes()).await.unwrap();
    }
    assert_eq!(next_event(&mut tail).await["seq"], 8);
    assert_eq!(next_event(&mut tail).await["seq"], 20);
    tail.kill().await;
    assert!(tail.stderr().await.contains("missed up to 10 events"));
}
