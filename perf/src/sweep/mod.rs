//! Every public way in and out on many kinds of payload, and how costs grow with size. Nothing here
//! has a peer: a fault shows as a figure that stands out from its neighbours.

mod inputs;
mod load;
mod outputs;
mod scaling;

use anyhow::{Context, Result};

use self::load::Load;
use crate::report::Report;

/// The best one counts, as a try that gets fresh pages from the system mostly times that.
const TRIES: usize = 3;

/// A line of a table: its name, and how to measure the nanoseconds of one cell.
type Line<Case> = (&'static str, fn(&Case) -> Result<f64>);

/// Runs the lines whose name holds `wanted`.
pub fn run(wanted: &str, report: &mut Report) -> Result<()> {
    let loads = Load::all()?;
    let sizes = |sizes: &[usize]| Vec::from_iter(sizes.iter().map(|&it| (it.to_string(), it)));
    let mut sweep = Sweep { wanted, report };
    sweep.table("per event", &loads, &[inputs::WAYS, outputs::WAYS].concat())?;
    sweep.table("agents", &sizes(&[1, 10, 100, 1_000, 10_000]), scaling::BY_AGENTS)?;
    sweep.table("taps", &sizes(&[1, 10, 100, 1_000]), scaling::BY_TAPS)?;
    sweep.table("window", &sizes(&[2_000, 20_000, 200_000]), scaling::BY_WINDOW)
}

struct Sweep<'a> {
    wanted: &'a str,
    report: &'a mut Report,
}

impl Sweep<'_> {
    fn table<C>(&mut self, title: &str, cases: &[(String, C)], lines: &[Line<C>]) -> Result<()> {
        for (name, measure) in lines.iter().filter(|(name, _)| name.contains(self.wanted)) {
            let cells = cases.iter().map(|(label, case)| {
                let best =
                    (0..TRIES).try_fold(f64::MAX, |best, _| measure(case).map(|it| it.min(best)));
                Ok((label.as_str(), best.with_context(|| label.clone())?))
            });
            let cells = cells.collect::<Result<Vec<_>>>();
            let done = cells.and_then(|cells| self.report.sweep_line(title, name, &cells));
            self.report.note_failure(name, done)?;
        }
        Ok(())
    }
}
