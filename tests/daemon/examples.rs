//! These need `python3`, and Node 22.18 or later: `cargo test --test daemon -- --ignored`.

use crate::support::*;

fn example(machine: &Machine, api: &Api, program: &str, file: &str) -> tokio::process::Command {
    let file = format!("{}/examples/{file}", env!("CARGO_MANIFEST_DIR"));
    let mut command = machine.program(program, &[&file, "coder"]);
    command.env("UMBILICAL_URL", api.url()).env("UMBILICAL_TOKEN", &api.token);
    command
}

#[tokio::test]
#[ignore = "needs python3"]
async fn the_python_publisher_publishes_a_turn() {
    let (machine, (api, _)) = (Machine::new(), Api::new().await);
    let mut reader = api.events("").await;
    for _ in 0..2 {
        let (code, _, stderr) =
            finish(&mut example(&machine, &api, "python3", "python/publish.py")).await;
        assert_eq!((code, stderr.as_str()), (0, ""));
        let started = reader.skip_to("tool.started").await;
        assert_eq!(started["event"]["payload"]["input"]["token"], "[redacted]");
        reader.expect("tool.completed").await;
    }
}

#[tokio::test]
#[ignore = "needs Node 22.18 or later"]
async fn the_typescript_observer_tails_and_snapshots_again_after_a_gap() {
    let (machine, (api, _)) = (Machine::new(), Api::new().await);
    api.load("coder", r#"{"umbilical": {"log": {"enabled": true, "max_events": 5}}}"#).await;
    let mut observer =
        Process::start(&mut example(&machine, &api, "node", "typescript/observe.mts"));
    assert!(observer.line().await.starts_with("snapshot of coder at seq 1"));
    api.publish("coder", numbered(0..1, 0)).await;
    assert!(observer.line().await.starts_with("2 custom.n"));
    api.publish("coder", numbered(0..50, 0)).await;
    assert_eq!(observer.line().await, "missed some events");
    assert!(observer.line().await.starts_with("snapshot of coder at seq 52"));
    api.publish("coder", numbered(0..1, 0)).await;
    assert!(observer.line().await.starts_with("53 custom.n"));
}
