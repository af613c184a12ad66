//! One payload, many times over, and the checks that each copy arrived whole.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};
use umbilical::lines::ParsedEvent;
use umbilical::{Agent, Payload, Scope, Tap};

use crate::workload::Event;

pub const TYPE: &str = "db.write";
/// One try stays under what a tap's queue holds by default.
const MOST_EVENTS: usize = 50_000;
const MOST_BYTES: usize = 16 << 20;

/// The fields of `db.write`, so that the typed way can publish the same bytes.
#[derive(Serialize)]
pub struct Fields {
    sql: String,
    params: Vec<Value>,
    changes: u64,
    #[serde(flatten)]
    others: Map<String, Value>,
}

pub struct Load {
    pub fields: Fields,
    pub json: &'static str,
    pub count: usize,
}

impl Load {
    pub fn all() -> Result<Vec<(String, Self)>> {
        let text = |piece: &str, bytes| Self::text(piece, bytes);
        let member = |number| (format!("key_{number:03}"), json!(number));
        let wide = Fields { others: (0..290).map(member).collect(), ..text("x", 50) };
        let level = |inner, _| json!({"inner": inner, "note": "one level down"});
        let deep = Fields { params: vec![(0..120).fold(json!(0), level)], ..text("x", 50) };
        let kinds = [
            ("50 B", text("x", 50)),
            ("4 KB", text("some words ", 4_000)),
            ("16 KB", text("some words ", 16_000)),
            ("1 MB", text("some words ", 1_000_000)),
            ("escapes", text("\"a\"\n\t\\b\u{1b}[0m ", 4_000)),
            ("non-ASCII", text("é注文🙂 заказ", 4_000)),
            ("wide", wide),
            ("deep", deep),
        ];
        kinds.into_iter().map(|(name, fields)| Ok((name.into(), Self::of(fields)?))).collect()
    }

    pub fn small() -> Result<Self> {
        Self::of(Self::text("x", 200))
    }

    /// Repeats `piece` until the payload has about so many bytes.
    fn text(piece: &str, bytes: usize) -> Fields {
        let around = r#"{"sql":"","params":[],"changes":1}"#.len();
        let sql = piece.repeat((bytes - around) / (json!(piece).to_string().len() - 2));
        Fields { sql, params: Vec::new(), changes: 1, others: Map::new() }
    }

    fn of(fields: Fields) -> Result<Self> {
        let json = serde_json::to_string(&fields)?.leak();
        Ok(Self { count: MOST_EVENTS.min(MOST_BYTES / json.len()), fields, json })
    }

    pub fn events(&self) -> Vec<Event<'static>> {
        let (source, payload) = ("system:host", self.json);
        vec![Event { event_type: TYPE, source, turn_id: None, payload }; self.count]
    }

    /// The cheapest way in, for timing a way out.
    pub fn publish(&self, scope: &Scope, event_type: &str) -> Result<()> {
        let payload = Payload::new(self.json)?;
        Ok((0..self.count).try_for_each(|_| scope.publish_wait(event_type, payload))?)
    }

    /// Gives the nanoseconds that `work` took for each event.
    pub fn time(&self, work: impl FnOnce() -> Result<()>) -> Result<f64> {
        nanos_each(self.count, work)
    }

    /// Adds a tap, and gives its count of the events that had this payload.
    pub fn count_at(&self, agent: &Agent, tap: Tap) -> Result<Count> {
        let (json, count) = (self.json, Arc::new(AtomicUsize::new(0)));
        let own = Arc::clone(&count);
        agent.tap(tap.allow_wildcard().max_rate_per_sec(None), move |event, _| {
            own.store(own.load(Relaxed) + usize::from(event.payload().as_str() == json), Relaxed);
            Ok(())
        })?;
        Ok(Count(count))
    }

    pub fn check(&self, whole: usize) -> Result<()> {
        ensure!(whole == self.count, "{whole} of {} events arrived whole", self.count);
        Ok(())
    }

    /// Each text is an envelope or a frame's data.
    pub fn check_envelopes<'a>(&self, texts: impl Iterator<Item = &'a str>) -> Result<()> {
        let is_whole = |event: ParsedEvent| event.envelope().payload.as_str() == self.json;
        self.check(texts.filter(|text| ParsedEvent::parse(text).is_ok_and(is_whole)).count())
    }
}

pub struct Count(Arc<AtomicUsize>);

impl Count {
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }
}

pub fn nanos_each(count: usize, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work()?;
    Ok(started.elapsed().as_nanos() as f64 / count as f64)
}
