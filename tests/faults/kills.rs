//! `UMBILICAL_KILL_ROUNDS` sets how many times the daemon is killed.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use reqwest::Method;
use serde_json::Value;
use tokio::io::AsyncReadExt;
use tokio::time::{sleep, timeout};

use crate::AUDITED;
use crate::support::*;

#[derive(Default)]
struct Books {
    next_number: u64,
    last_confirmed_seq: u64,
    /// The numbers that were confirmed and have not been printed since.
    owed: BTreeSet<u64>,
    confirmed: u64,
    printed: BTreeMap<u64, String>,
}

impl Books {
    /// Gives `false` if the daemon died before it answered.
    async fn publish(&mut self, api: &Api, count: u64) -> bool {
        let numbers = self.next_number..self.next_number + count;
        self.next_number = numbers.end;
        let request = api.request(Method::POST, "/agents/a/umbilical/events");
        let request = request.body(numbered(numbers.clone(), 100));
        let Ok(answer) = async { request.send().await?.text().await }.await else { return false };
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(answer["accepted"], count, "{answer}");
        let seq = answer["last_seq"].as_u64().unwrap();
        assert!(
            seq >= self.last_confirmed_seq + count,
            "{answer} after {}",
            self.last_confirmed_seq
        );
        (self.last_confirmed_seq, self.confirmed) = (seq, self.confirmed + count);
        self.owed.extend(numbers);
        true
    }

    fn read(&mut self, line: &str) {
        let event: Value = serde_json::from_str(line).unwrap();
        let seq = event["seq"].as_u64().unwrap();
        match self.printed.get(&seq) {
            Some(earlier) => assert_eq!(earlier, line, "two events have one seq"),
            None => {
                assert!(self.printed.range(seq..).next().is_none(), "out of order: {line}");
                self.printed.insert(seq, line.into());
            }
        }
        event["payload"]["n"].as_u64().map(|number| self.owed.remove(&number));
    }
}

#[tokio::test]
async fn no_seq_is_reused_and_no_confirmed_event_is_lost() {
    let rounds = std::env::var("UMBILICAL_KILL_ROUNDS").map_or(12, |text| text.parse().unwrap());
    let (machine, mut books) = (Machine::new(), Books::default());
    let mut rng = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut below = |limit: u64| rng.next_u64() % limit;
    machine.write("a/agent.json", AUDITED);
    for round in 0..rounds {
        let mut output = Vec::new();
        let delay = Duration::from_micros(below(60_000));
        let mut daemon = if round % 4 == 0 {
            // This kill can come at any step of the start, the folder's first one included.
            let mut command = machine.command(&["serve", "--listen", "127.0.0.1:0", "a"]);
            let mut daemon = Process::start(&mut command);
            sleep(delay).await;
            daemon.kill().await;
            daemon
        } else {
            let (api, mut daemon) = machine.serve(&["a"]).await;
            assert!(soon(books.publish(&api, 1)).await);
            let publishing = async { while books.publish(&api, 1 + below(200)).await {} };
            let killing = async {
                // Unread output blocks the tap, so that the kill finds a backlog.
                if round % 4 == 1 {
                    sleep(delay).await;
                } else {
                    let pipe = daemon.lines.get_mut();
                    let reading = async { while pipe.read_buf(&mut output).await.unwrap() > 0 {} };
                    timeout(delay, reading).await.expect_err("the daemon ended by itself");
                }
                daemon.kill().await;
            };
            soon(async { tokio::join!(publishing, killing) }).await;
            daemon
        };
        daemon.lines.get_mut().read_to_end(&mut output).await.unwrap();
        assert_eq!(daemon.child.wait().await.unwrap().code(), None, "{}", daemon.stderr().await);
        let output = String::from_utf8(output).unwrap();
        let is_whole_event = |line: &&str| line.starts_with('{') && line.ends_with('\n');
        output
            .split_inclusive('\n')
            .filter(is_whole_event)
            .for_each(|line| books.read(line.trim_end()));
    }
    let (_, mut daemon) = machine.serve(&["a"]).await;
    while !books.owed.is_empty() {
        books.read(&daemon.line().await);
    }
    println!(
        "{rounds} kills, {} events confirmed, {} printed",
        books.confirmed,
        books.printed.len()
    );
}
