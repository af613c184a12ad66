//! Daemons as processes, with durable taps and a real server between them.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::command::{UMBILICAL, finish, umbilical};
use crate::nats_server::{NatsServer, Process};
use crate::receiver::Receiver;
use crate::{PATIENCE, document, eventually, lines};

struct Daemon {
    address: String,
    _process: Process,
}

impl Daemon {
    fn start(mut command: Command) -> Self {
        let command = command.env("UMBILICAL_TOKEN", "test-token").stderr(Stdio::null());
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let line = BufReader::new(process.0.stdout.as_mut().unwrap()).lines().next();
        Self {
            address: line.unwrap().unwrap().replace("listening on http://", ""),
            _process: process,
        }
    }

    fn serve(folder: &TempDir, arguments: &str) -> Self {
        let line = format!("serve --listen 127.0.0.1:0 --state state {arguments}");
        Self::start(umbilical(folder, &line))
    }

    /// In HTTP/1.0, so that the answer is not chunked.
    fn request(&self, line: &str, body: &str) -> io::Result<TcpStream> {
        let mut socket = TcpStream::connect(&self.address)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let (host, len) = (&self.address, body.len());
        let head =
            format!("host: {host}\r\nauthorization: Bearer test-token\r\ncontent-length: {len}");
        socket.write_all(format!("{line} HTTP/1.0\r\n{head}\r\n\r\n{body}").as_bytes())?;
        Ok(socket)
    }

    fn ask(&self, line: &str, body: &str) -> (u16, Value) {
        let mut answer = String::new();
        self.request(line, body).unwrap().read_to_string(&mut answer).unwrap();
        let body = answer.split_once("\r\n\r\n").unwrap().1;
        (answer[9..12].parse().unwrap(), serde_json::from_str(body).unwrap())
    }

    fn post(&self, agent_id: &str, numbers: std::ops::Range<u64>) -> (u16, Value) {
        self.ask(&format!("POST /agents/{agent_id}/umbilical/events"), &lines(numbers))
    }

    fn custom_events(&self) -> impl Iterator<Item = Numbered> + use<> {
        #[derive(Deserialize)]
        struct Frame {
            event: Numbered,
        }
        let lines = BufReader::new(self.request("GET /events?types=custom.n", "").unwrap()).lines();
        lines.map(Result::unwrap).filter_map(|line| {
            Some(serde_json::from_str::<Frame>(line.strip_prefix("data: ")?).ok()?.event)
        })
    }
}

#[derive(Debug, PartialEq, Deserialize)]
struct Numbered {
    agent_id: String,
    seq: u64,
    payload: BTreeMap<String, u64>,
}

fn agent_folder(id: &str, lambda: &str, options: Value) -> TempDir {
    let folder = tempdir().unwrap();
    let file = folder.path().join(id).join("agent.json");
    std::fs::create_dir(file.parent().unwrap()).unwrap();
    std::fs::write(file, document(lambda, true, options).to_string()).unwrap();
    folder
}

fn tail(folder: &Path, arguments: &str) -> (Process, impl Iterator<Item = Numbered> + use<>) {
    let mut command = umbilical(folder, &format!("tail --json {arguments}"));
    let mut process =
        Process(command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
    let lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    (process, lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()))
}

#[test]
#[ignore = "needs nats-server"]
fn every_accepted_event_arrives_once_and_in_order_though_the_server_and_a_daemon_are_killed() {
    const EVENTS: u64 = 100_000;
    const BODY: u64 = 1000;
    let mut server = NatsServer::start("");
    let ids = ["east", "west"];
    let folders = ids.map(|id| agent_folder(id, "builtin:nats", json!({"url": server.url})));
    let mut daemons = Vec::from_iter((0..2).map(|it| Daemon::serve(&folders[it], ids[it])));
    let (_tail, tailed) = tail(folders[0].path(), &format!("--url {}", server.url));
    let tailed = thread::spawn(move || Vec::from_iter(tailed.take(2 * EVENTS as usize)));

    let mut accepted = [Vec::new(), Vec::new()];
    for first in (0..EVENTS).step_by(BODY as usize) {
        for it in 0..2 {
            let (status, answer) = daemons[it].post(ids[it], first..first + BODY);
            assert_eq!((status, &answer["accepted"]), (200, &json!(BODY)));
            let last_seq = answer["last_seq"].as_u64().unwrap();
            accepted[it].extend((last_seq + 1 - BODY..).zip(first..first + BODY));
        }
        match first {
            25_000 => server.kill(),
            40_000 => server.restart(),
            // Once with a backlog while the server is down, and once in full flow.
            30_000 | 80_000 => {
                daemons.pop();
                daemons.push(Daemon::serve(&folders[1], ids[1]));
            }
            _ => {}
        }
    }
    for (daemon, id) in daemons.iter().zip(ids) {
        let taps = || daemon.ask(&format!("GET /agents/{id}/umbilical/taps"), "").1;
        eventually(|| taps()["taps"][0]["queued"] == 0);
    }

    let stored = server.messages("UMBILICAL").into_iter();
    let mut stored =
        Vec::from_iter(stored.map(|it| serde_json::from_slice::<Numbered>(&it.payload).unwrap()));
    let mut seen = std::collections::HashSet::new();
    stored.retain(|event| seen.insert((event.agent_id.clone(), event.seq)));
    for (id, accepted) in ids.iter().zip(accepted) {
        let own = stored.iter().filter(|event| event.agent_id == *id);
        assert!(own.map(|event| (event.seq, event.payload["n"])).eq(accepted), "{id} differs");
    }
    eventually(|| tailed.is_finished());
    assert!(tailed.join().unwrap() == stored);
}

#[test]
#[ignore = "needs nats-server"]
fn a_following_daemon_shows_each_event_once_and_forwards_none_back() {
    let server = NatsServer::start("");
    let [here, there] =
        ["here", "there"].map(|id| agent_folder(id, "builtin:nats", json!({"url": server.url})));
    let follower = Daemon::serve(&here, &format!("here --follow {}", server.url));
    let (other, mut events) = (Daemon::serve(&there, "there"), follower.custom_events());
    let mut next = || events.next().map(|event| (event.agent_id, event.seq)).unwrap();
    follower.post("here", 0..1);
    assert_eq!(next(), ("here".into(), 2));
    let (_tail, mut tailed) = tail(here.path(), &format!("--url {}", server.url));
    assert_eq!(tailed.next().unwrap().agent_id, "here");
    other.post("there", 0..2);
    assert_eq!([next(), next()], [("there".into(), 2), ("there".into(), 3)]);
    assert_eq!(server.messages("UMBILICAL").len(), 3);

    let (_tail, mut tailed) = tail(here.path(), &format!("--url {} --agent there", server.url));
    assert_eq!(tailed.next().unwrap().agent_id, "there");
}

#[test]
fn tail_says_when_no_fleet_is_there_and_keeps_the_password() {
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let text = finish(umbilical(".", &format!("tail --url nats://me:s3cret@{address}")), 2);
    assert!(text.contains("cannot follow") && !text.contains("s3cret"), "{text}");
}

#[test]
#[cfg(unix)]
fn a_daemon_answers_200_only_for_what_is_on_disk_and_shows_no_credential() {
    let receiver = Receiver::start(|_, _| "503 No\r\nRetry-After: 600");
    let url = receiver.url.replace("//", "//me:s3cret@") + "/in?key=s3cret";
    let folder =
        agent_folder("a", "builtin:webhook", json!({"url": url, "headers": {"x-k": "s3cret"}}));
    let mut limited = Command::new("sh");
    let line =
        "trap '' XFSZ; ulimit -f 2000; exec \"$0\" serve a --listen 127.0.0.1:0 --state state";
    limited.args(["-c", line, UMBILICAL]).current_dir(&folder);
    let daemon = Daemon::start(limited);
    let mut answers = (0..1000).map(|_| daemon.post("a", 0..1000)).enumerate();
    let (accepted, (status, refusal)) = answers.find(|(_, answer)| answer.0 != 200).unwrap();
    assert_eq!((status, &refusal["code"]), (500, &json!("state_failure")));
    for page in ["config", "logs", "umbilical/taps"] {
        let (status, page) = daemon.ask(&format!("GET /agents/a/{page}"), "");
        assert!(status == 200 && !page.to_string().contains("s3cret"), "{page}");
    }
    drop(daemon);
    let taps = umbilical::spool::list(folder.path().join("state"), Default::default()).unwrap();
    assert!(accepted > 0 && taps[0].waiting >= accepted as u64 * 1000);
}
