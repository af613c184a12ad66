//! Times umbilical beside its peers. `perf/README.md` describes the rows and the method.

mod allocator;
mod binary;
mod checks;
mod contest;
mod http;
mod job;
mod nats_server;
mod ours;
mod peers;
mod plot;
mod predicate;
mod report;
mod round_trip;
mod rows;
mod sink;
mod sweep;
mod workload;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use clap::builder::PossibleValuesParser;

use report::Report;
use workload::Events;

/// Times umbilical beside its peers. A ratio over 1 means that umbilical leads.
#[derive(Parser)]
struct Args {
    /// Run this row or check alone (repeatable)
    #[arg(long, value_name = "ID", value_parser = ids())]
    only: Vec<String>,
    /// An event file to use in place of the generated mix
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Print a line of JSON for each result
    #[arg(long)]
    json: bool,
    /// Check the absolute limits, which have no peer, in place of the rows
    #[arg(long)]
    checks: bool,
    /// Draw the paced rows' latencies by percentile, as SVG, in place of the rows
    #[arg(long, value_name = "FILE", conflicts_with_all = ["only", "checks", "json"])]
    plot: Option<PathBuf>,
    /// Time every way in and out, and scaling, in place of the rows; or the lines with TEXT in their name
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["only", "checks", "input", "plot"])]
    sweep: Option<Option<String>>,
    /// Show every layout that was tried, on standard error
    #[arg(long, short)]
    verbose: bool,
    /// Run only the contenders whose name starts with this (`umbilical`, say), for a profiler
    #[arg(long, value_name = "NAME", requires = "only", conflicts_with_all = ["checks", "json"])]
    solo: Option<String>,
    /// Run one check in this process and print its figures
    #[arg(long, hide = true)]
    child: Option<String>,
}

fn ids() -> PossibleValuesParser {
    let rows = rows::ALL.iter().map(|row| row.id);
    PossibleValuesParser::new(rows.chain(checks::ALL.iter().map(|check| check.id)))
}

impl Args {
    fn selects(&self, id: &str, by_default: bool) -> bool {
        if self.only.is_empty() { by_default } else { self.only.iter().any(|only| only == id) }
    }

    fn mix(&self) -> Result<Events> {
        self.input.as_deref().map_or_else(|| Ok(workload::mix()), workload::load)
    }
}

fn main() -> Result<ExitCode> {
    let args = Args::parse();
    if let Some(id) = &args.child {
        return checks::run_here(id).map(|()| ExitCode::SUCCESS);
    }
    if cfg!(debug_assertions) {
        eprintln!("warning: this is a debug build; time one made with --release");
    }
    let mix = args.mix()?;
    if let Some(file) = &args.plot {
        return plot::draw(file, mix).map(|()| ExitCode::SUCCESS);
    }
    let mut report = Report::new(args.json, args.verbose);
    if let Some(wanted) = &args.sweep {
        return sweep::run(wanted.as_deref().unwrap_or(""), &mut report)
            .map(|()| report.exit_code());
    }
    for row in rows::ALL.iter().filter(|row| args.selects(row.id, !args.checks)) {
        let done = (row.contest)(mix).and_then(|contest| match &args.solo {
            Some(name) => report.solo(row, &contest.run_solo(name)?),
            None => report.row(row, &contest.run(row.unit)?),
        });
        report.note_failure(row.id, done)?;
    }
    for check in checks::ALL.iter().filter(|check| args.selects(check.id, args.checks)) {
        let done = check.run_in_child().and_then(|figures| report.check(check.id, &figures));
        report.note_failure(check.id, done)?;
    }
    Ok(report.exit_code())
}
