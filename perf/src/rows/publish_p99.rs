//! What one publish costs its caller at a steady pace, when no consumer spins.

use anyhow::Result;

use super::{Row};
use crate::workload;
use crate::contest::{Contest, Unit};
use crate::job::{Job, Measure, Shape};
use crate::ours::Setup;
use crate::peers::{self, Idle};

pub const ROW: Row =
    Row { id: "publish_p99", unit: Unit::Time("ns"), target: 2.0, contest: |_| contest() };

fn contest() -> Result<Contest> {
    let job = Job::new(workload::small(), Shape { measure: Measure::PublishP99, ..Shape::ONE_TO_ONE })?;
    let mut peers = peers::channels(&job, &[Idle::Sleep]);
    peers.extend(peers::bus(&job, false));
    Ok(Contest::new(Setup::DEFAULT.contender(&job), peers))
}
