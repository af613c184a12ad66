use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

const PRINTING: &str = r#"{"umbilical_taps": [{"name": "all", "lambda": "builtin:stdout", "filter": {"allow_wildcard": true}}]}"#;

#[tokio::test]
async fn after_kill_9_neither_seq_nor_cursors_are_reused_and_readers_are_told() {
    let machine = Machine::new();
    machine.write("a/agent.json", WINDOW);
    let mut before: Option<(u64, u64, String)> = None;
    for is_killed in [true, true, false, true] {
        let (api, mut daemon) = machine.serve(&["a"]).await;
        let seq = api.publish("a", numbered(0..3, 0)).await;
        let hello = api.events(LIVE).await.hello;
        if let Some((old_seq, old_cursor, token)) = before {
            assert_eq!(token, api.token);
            let mut reader = api.resume("", old_cursor).await;
            assert_eq!(reader.expect("stream.gap").await["reason"], "epoch_changed");
            assert!(reader.expect("daemon.started").await["cursor"].as_u64().unwrap() > old_cursor);
            assert!(
                reader.expect("agent.loaded").await["event"]["seq"].as_u64().unwrap() > old_seq
            );
        }
        before = Some((seq, hello["latestCursor"].as_u64().unwrap(), api.token.clone()));
        match is_killed {
            true => daemon.kill().await,
            false => assert_eq!(daemon.terminate().await, Some(0)),
        }
    }
}

#[tokio::test]
async fn sigterm_drains_taps_and_tells_readers_although_one_has_stalled() {
    let machine = Machine::new();
    machine.write("a/agent.json", PRINTING);
    machine.write("b/agent.json", "{}");
    let (api, Process { mut child, mut lines }) = machine.serve(&["a", "b"]).await;
    let _stalled = api.raw("GET /events", "").await;
    let _idle = tokio::net::TcpStream::connect(api.address).await.unwrap();
    let mut reader = api.events("agentId=a&types=agent.*").await;
    api.publish("b", numbered(0..20, 1 << 20)).await;
    // More than the pipe holds, so the tap is still behind at the signal.
    api.publish("a", numbered(0..2000, 100)).await;
    let printed = async {
        let mut printed = Vec::new();
        while let Some(line) = lines.next_line().await.unwrap() {
            printed.push(line);
        }
        printed
    };
    let (code, printed) = tokio::join!(terminate(&mut child), printed);
    assert_eq!((code, printed.len()), (Some(0), 2002));
    assert!(printed[2001].contains("agent.unloaded"));
    reader.expect("agent.loaded").await;
    reader.expect("agent.unloaded").await;
    assert!(reader.frame().await.is_none());
}

#[tokio::test]
async fn sigterm_is_not_held_up_by_a_stuck_tap_and_says_what_was_lost() {
    let machine = Machine::new();
    machine.write("a/agent.json", PRINTING);
    let (api, mut daemon) = machine.serve(&["a"]).await;
    let mut reader = api.events("types=agent.unloaded").await;
    api.publish("a", numbered(0..5000, 100)).await;
    assert_eq!(daemon.terminate().await, Some(0));
    reader.expect("agent.unloaded").await;
    assert!(daemon.stderr().await.contains("tap \"all\" has lost"));
}

#[tokio::test]
async fn the_token_is_private_and_the_environment_overrides_it() {
    let machine = Machine::new();
    let (minted, mut daemon) = machine.serve(&[]).await;
    let mode = machine.path().join("state/token").metadata().unwrap().permissions().mode();
    assert_eq!((mode & 0o777, minted.token.len()), (0o600, 64));
    daemon.kill().await;

    let mut command = machine.command(&["serve", "--listen", "127.0.0.1:0"]);
    let mut daemon = Process::start(command.env("UMBILICAL_TOKEN", "chosen"));
    let address = daemon.address().await;
    assert_eq!(Api::at(address, "chosen").get("/agents").await, (200, json!([])));
    assert_eq!(Api::at(address, &minted.token).get("/agents").await.0, 401);
}

#[tokio::test]
async fn a_daemon_that_cannot_start_says_why() {
    let machine = Machine::new();
    machine.write("a/agent.json", PRINTING);
    machine.write("broken/agent.json", "{");
    let (api, _daemon) = machine.serve(&[]).await;
    let taken = api.address.to_string();
    let cases: [(&[&str], &str); 4] = [
        (&["--listen", "127.0.0.1:0"], "in use by another process"),
        (&["--listen", &taken, "--state", "other"], "cannot listen on"),
        (&["--listen", "127.0.0.1:0", "--state", "other", "a", "broken"], "broken/agent.json:1"),
        (&["--listen", "127.0.0.1:0", "--state", "other", "a", "a"], "already loaded"),
    ];
    for (arguments, cause) in cases {
        let (code, stdout, stderr) = machine.run(&[&["serve"], arguments].concat()).await;
        assert!(code == 2 && stdout.is_empty() && stderr.contains(cause), "{stdout}{stderr}");
    }
    assert_eq!(api.get("/agents").await.0, 200);
}

#[cfg(target_os = "linux")]
#[tokio::test]
#[ignore = "it publishes 400 MB, which takes long in a debug build"]
async fn the_largest_bodies_and_a_stalled_reader_stay_under_200_mib() {
    let machine = Machine::new();
    machine.write("a/agent.json", "{}");
    let (api, daemon) = machine.serve(&["a"]).await;
    let _stalled = api.raw("GET /events", "").await;
    let body = umbilical::Bytes::from(numbered(0..32_000, 2000));
    for _ in 0..3 {
        tokio::join!(api.publish("a", body.clone()), api.publish("a", body.clone()));
    }
    let status = std::fs::read_to_string(format!("/proc/{}/status", daemon.child.id().unwrap()));
    let status = status.unwrap();
    let kib = |field: &str| -> u64 {
        let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
        value.trim().trim_end_matches(" kB").parse().unwrap()
    };
    // A debug build's code is large, so the code is given a fixed 20 MiB.
    assert!(kib("VmHWM:") - kib("RssFile:") < 180 << 10, "{status}");
}
