//! Events committed to a durable tap's spool, beside SQLite with a commit for each. Both use a
//! write-ahead log that is synced at every commit. Ours also reads them back and removes them.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rusqlite::Connection;
use umbilical::{Hub, StateFolder, Tap};

use super::Row;
use super::leaving::{Pace, UNIT, envelope, publish, rate};
use crate::contest::{Contender, Contest};
use crate::ours::carry_everything;
use crate::sink::{Sink, Tally, digest};
use crate::workload::{Event, Events, folder_on_disk};

pub const ROW: Row = Row { id: "durable", unit: UNIT, target: 20.0, contest };

fn contest(mix: Events) -> Result<Contest> {
    let ours = |name, agents| {
        let mut pace = Pace::new(200.0);
        Contender::new(name, move |time| Ok(pace.note(spool(mix, agents, pace.events(time))?)))
    };
    let peer = Contender::new("SQLite, a commit per event", move |time| commit_each(mix, time));
    Ok(Contest::new(ours("umbilical", 1), vec![peer]).aside(ours("umbilical, 100 agents", 100)))
}

fn spool(mix: Events, agent_count: usize, count: usize) -> Result<f64> {
    let folder = folder_on_disk()?;
    let builder = Hub::builder().drain_timeout(Duration::MAX);
    let hub = builder.state(StateFolder::open(&folder)?).build();
    let (mut agents, mut gauges) = (Vec::new(), Vec::new());
    for number in 0..agent_count {
        let agent = hub.load(carry_everything(&format!("agent-{number}"), false))?;
        let (mut sink, gauge) = Sink::new(0);
        let tap = Tap::new("durable").allow_wildcard().max_rate_per_sec(None).durable();
        agent.tap(tap, move |event, _| {
            let it = event.envelope();
            let (event_type, source, turn_id) = (it.event_type, it.source, it.turn_id);
            let seen = Event { event_type, source, turn_id, payload: it.payload.as_str() };
            (source != "system:lifecycle").then(|| sink.deliver(it.seq, it.timestamp, &seen));
            Ok(())
        })?;
        agents.push(agent);
        gauges.push(gauge);
    }
    hub.flush()?;
    let started = Instant::now();
    publish(&agents, mix, count)?;
    hub.flush()?;
    let rate = rate(count, started);
    hub.shutdown();
    let (mut expected, mut delivered) = (Tally::default(), Tally::default());
    mix.iter().cycle().take(count).for_each(|event| expected.add(digest(event)));
    gauges.iter().for_each(|gauge| delivered.merge(gauge.tally()));
    ensure!(delivered == expected, "delivered {delivered:?}, not {expected:?}");
    Ok(rate)
}

fn commit_each(mix: Events, time: Duration) -> Result<f64> {
    let folder = folder_on_disk()?;
    let connection = Connection::open(folder.path().join("peer.db"))?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
         CREATE TABLE events (seq INTEGER PRIMARY KEY, envelope BLOB NOT NULL)",
    )?;
    let mut insert = connection.prepare("INSERT INTO events VALUES (?, ?)")?;
    let (mut json, mut count, started) = (Vec::new(), 0, Instant::now());
    for event in mix.iter().cycle().take_while(|_| started.elapsed() < time) {
        count += 1;
        json.clear();
        envelope(event, count as u64, Some("agent-0"))?.write_json(&mut json);
        insert.execute((count, &json))?;
    }
    let rate = rate(count as usize, started);
    let stored: i64 = connection.query_row("SELECT count(*) FROM events", [], |row| row.get(0))?;
    ensure!(stored == count, "stored {stored} of {count}");
    Ok(rate)
}
