//! The rows. To add one, write a file with a `ROW` in it and name the file in the list below.

mod leaving;
mod matching;

use anyhow::Result;

use crate::contest::{Contest, Unit};
use crate::job::{Job, Shape};
use crate::ours::Setup;
use crate::peers::{self, Idle};
use crate::workload::Events;

macro_rules! rows {
    ($($name:ident,)*) => {
        $(mod $name;)*
        pub const ALL: &[Row] = &[$($name::ROW),*];
    };
}

rows! {
    pipeline,
    one_to_one,
    contended,
    fan_out,
    many_agents,
    publish_p99,
    latency_p50,
    when_one,
    when_100,
    filter_cli,
    sse,
    script,
    durable,
    nats,
}

pub struct Row {
    pub id: &'static str,
    pub unit: Unit,
    /// The ratio to the best peer that we aim for.
    pub target: f64,
    /// Sets the row up, given the mix of events.
    pub contest: fn(Events) -> Result<Contest>,
}

const EVENT_RATE: Unit = Unit::Rate("M events/s");

/// Ours with default settings against every layout of the three channels.
fn against_channels(events: Events, shape: Shape) -> Result<Contest> {
    let job = Job::new(events, shape)?;
    let contest = Contest::new(Setup::DEFAULT.contender(&job), peers::channels(&job, Idle::ANY));
    Ok(contest.aside(Setup { inline: true, ..Setup::DEFAULT }.contender(&job)))
}
