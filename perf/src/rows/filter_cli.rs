//! `umbilical filter` and jq, as processes, on a 100 MB event file.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::rc::Rc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tempfile::TempDir;
use umbilical::{Envelope, Payload};

use super::Row;
use crate::contest::{Contender, Contest, Unit};
use crate::job::Filter;
use crate::predicate::{Field, Predicate};
use crate::sink::Tally;
use crate::workload::Events;

pub const ROW: Row = Row { id: "filter_cli", unit: Unit::Rate("MB/s"), target: 15.0, contest };

const FILE_BYTES: usize = 100_000_000;
const JQ_PROGRAM: &str =
    r#"select((.event_type | startswith("tool.")) and .payload.name == "edit")"#;

fn contest(mix: Events) -> Result<Contest> {
    let version = Command::new("jq").arg("--version").output();
    let version = version.context("jq is this row's peer; install it and put it on the PATH")?;
    let filter = Filter { types: &["tool.*"], when: Predicate::equals(Field::Name, "edit") };
    let mut ours = Command::new(crate::binary::umbilical()?);
    ours.args(["filter", "--type", filter.types[0], "--when", &filter.when.javascript()]);
    let mut jq = Command::new("jq");
    jq.args(["--compact-output", JQ_PROGRAM]);
    let file = Rc::new(EventFile::write(mix, &filter)?);
    let jq = file.contender(String::from_utf8_lossy(&version.stdout).trim(), jq);
    Ok(Contest::new(file.contender("umbilical", ours), vec![jq]).rounds(3))
}

struct EventFile {
    folder: TempDir,
    bytes: usize,
    /// Of the `seq` of each event that matches.
    expected: Tally,
}

impl EventFile {
    fn write(mix: Events, filter: &Filter) -> Result<Self> {
        let mut file = Self { folder: TempDir::new()?, bytes: 0, expected: Tally::default() };
        let mut out = BufWriter::new(File::create(file.path())?);
        let mut line = Vec::new();
        for (seq, event) in (1..).zip(mix.iter().cycle()) {
            let envelope = Envelope {
                seq,
                timestamp: 1_790_000_000_000 + 37 * seq,
                source: event.source,
                agent_id: Some("coder"),
                turn_id: event.turn_id,
                ..Envelope::new(event.event_type, Payload::new(event.payload)?)
            };
            line.clear();
            envelope.write_json(&mut line);
            line.push(b'\n');
            out.write_all(&line)?;
            if filter.takes(event)? {
                file.expected.add(seq);
            }
            file.bytes += line.len();
            if file.bytes >= FILE_BYTES {
                break;
            }
        }
        out.flush()?;
        Ok(file)
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("events.jsonl")
    }

    fn contender(self: &Rc<Self>, name: &str, mut command: Command) -> Contender {
        let file = Rc::clone(self);
        command.arg(file.path()).stdin(Stdio::null());
        Contender::new(name, move |_| {
            let matches = tempfile::NamedTempFile::new_in(&file.folder)?;
            command.stdout(matches.reopen()?);
            let started = Instant::now();
            let status = command.status()?;
            let spent = started.elapsed();
            ensure!(status.success(), "it ended with {status}");
            let printed = tally(matches.path())?;
            ensure!(printed == file.expected, "printed {printed:?}, not {:?}", file.expected);
            Ok(file.bytes as f64 / spent.as_secs_f64() / 1e6)
        })
    }
}

fn tally(matches: &Path) -> Result<Tally> {
    let mut tally = Tally::default();
    for line in fs::read_to_string(matches)?.lines() {
        tally.add(serde_json::from_str::<Value>(line)?["seq"].as_u64().context("no seq")?);
    }
    Ok(tally)
}
