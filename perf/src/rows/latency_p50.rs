//! From publish to handler at a steady pace, when consumers may spin.

use anyhow::Result;

use super::{Row};
use crate::workload;
use crate::contest::{Contest, Unit};
use crate::job::{Job, Measure, Shape};
use crate::ours::Setup;
use crate::peers::{self, Idle};

pub const ROW: Row =
    Row { id: "latency_p50", unit: Unit::Time("ns"), target: 1.5, contest: |_| contest() };

fn contest() -> Result<Contest> {
    let job = Job::new(workload::small(), Shape { measure: Measure::DeliveryP50, ..Shape::ONE_TO_ONE })?;
    let mut peers = peers::channels(&job, &[Idle::Spin, Idle::Yield]);
    peers.extend(peers::bus(&job, true));
    Ok(Contest::new(Setup { spin: true, inline: true }.contender(&job), peers))
}
