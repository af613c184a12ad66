//! A thousand agents with two taps each, published to in turn.

use anyhow::Result;

use super::{EVENT_RATE, Row};
use crate::workload;
use crate::contest::Contest;
use crate::job::{Job, Shape};
use crate::ours::Setup;
use crate::peers;

pub const ROW: Row =
    Row { id: "many_agents", unit: EVENT_RATE, target: 2.0, contest: |_| contest() };

fn contest() -> Result<Contest> {
    let job = Job::new(workload::small(), Shape::MANY_AGENTS)?;
    Ok(Contest::new(Setup::DEFAULT.contender(&job), peers::tokio(&job, false)))
}
