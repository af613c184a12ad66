//! The table, or its lines of JSON.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Map, json};

use crate::checks::Figure;
use crate::contest::{Outcome, Score, Spread};
use crate::rows::Row;

const ROW_HEADING: &str = "row                ours       peer  unit            ratio  quartiles     target       round trip  best peer";
const CHECK_HEADING: &str = "check              measured      limit         what";

pub struct Report {
    json: bool,
    verbose: bool,
    heading: String,
    failed: bool,
}

impl Report {
    pub fn new(json: bool, verbose: bool) -> Self {
        Self { json, verbose, heading: String::new(), failed: false }
    }

    pub fn row(&mut self, row: &Row, outcome: &Outcome) -> Result<()> {
        let Row { id, target, .. } = *row;
        let (unit, peer_name) = (row.unit.name(), &outcome.peer.name);
        let (ours, peer) = (outcome.ours.spread().median, outcome.peer.spread().median);
        let Spread { low, median: ratio, high } = outcome.ratio;
        let met = ratio >= target;
        let object = json!({
            "id": id, "unit": unit, "ours": ours, "peer": peer, "peer_name": peer_name,
            "ratio": ratio, "ratio_low": low, "ratio_high": high, "target": target, "met": met,
            "round_trip_ns": outcome.round_trip.median,
        });
        let (quartiles, verdict) = (format!("{low:.2}-{high:.2}"), verdict(met));
        let trip = format!("{:.0}-{:.0} ns", outcome.round_trip.low, outcome.round_trip.high);
        let line = format!(
            "{id:<12} {ours:>10.2} {peer:>10.2}  {unit:<14} {ratio:>6.2}  {quartiles:<12} \
             {target:>4} {verdict:<7}  {trip:<10}  {peer_name}"
        );
        self.print(ROW_HEADING, &line, &object)?;
        if self.verbose {
            for score in [&outcome.ours, &outcome.peer].into_iter().chain(&outcome.others) {
                eprintln!("{}", describe(row, score));
            }
        }
        Ok(())
    }

    pub fn solo(&self, row: &Row, scores: &[Score]) -> Result<()> {
        Ok(scores
            .iter()
            .try_for_each(|score| writeln!(io::stdout(), "{}", describe(row, score)))?)
    }

    pub fn check(&mut self, id: &str, figures: &[Figure]) -> Result<()> {
        for Figure { what, measured, limit } in figures {
            let met = limit.map(|limit| *measured <= limit);
            let object =
                json!({"id": id, "what": what, "measured": measured, "limit": limit, "met": met});
            let limit = limit.map(|limit| limit.to_string()).unwrap_or_default();
            let verdict = met.map(verdict).unwrap_or_default();
            let line = format!("{id:<16} {measured:>10.2} {limit:>10} {verdict:<7} {what}");
            self.print(CHECK_HEADING, &line, &object)?;
        }
        Ok(())
    }

    /// Each cell is a column's label and its nanoseconds.
    pub fn sweep_line(&mut self, title: &str, name: &str, cells: &[(&str, f64)]) -> Result<()> {
        let (mut heading, mut line) = (format!("\n{title:<26}"), format!("{name:<26}"));
        for (label, nanos) in cells {
            heading += &format!("{label:>10}");
            line += &format!("{:>10}", with_unit(*nanos));
        }
        let nanos: Map<_, _> = cells.iter().map(|&(label, it)| (label.into(), it.into())).collect();
        self.print(&heading, &line, &json!({"id": name, "ns": nanos}))
    }

    /// A failure is told and the other rows still run, unless nobody reads our output any more.
    pub fn note_failure(&mut self, id: &str, result: Result<()>) -> Result<()> {
        let Err(error) = result else { return Ok(()) };
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return Err(error);
        }
        eprintln!("{id} FAILED: {error:#}");
        self.failed = true;
        Ok(())
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }

    fn print(&mut self, heading: &str, line: &str, json: &serde_json::Value) -> Result<()> {
        let mut out = io::stdout();
        if self.json {
            return Ok(writeln!(out, "{json}")?);
        }
        if std::mem::replace(&mut self.heading, heading.into()) != heading {
            writeln!(out, "{heading}")?;
        }
        Ok(writeln!(out, "{line}")?)
    }
}

fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "MISSED" }
}

/// To three digits.
fn with_unit(nanos: f64) -> String {
    let (figure, unit) = match nanos {
        ..1e3 => (nanos, "ns"),
        ..1e6 => (nanos / 1e3, "µs"),
        _ => (nanos / 1e6, "ms"),
    };
    format!("{figure:.*} {unit}", usize::from(figure < 10.0) + usize::from(figure < 100.0))
}

fn describe(row: &Row, score: &Score) -> String {
    let Spread { low, median, high } = score.spread();
    let (unit, rounds, name) = (row.unit.name(), score.figures.len(), &score.name);
    format!("{median:>23.2} {unit} ({low:.2}-{high:.2}, {rounds} rounds)  {name}")
}
