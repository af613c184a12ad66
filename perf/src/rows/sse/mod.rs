//! The mix, posted over loopback and read from `/events` by 1 and by 50 readers.

mod clients;
mod plain;

use std::rc::Rc;

use anyhow::Result;
use umbilical::Hub;

use self::clients::Load;
use self::plain::Layout;
use super::{EVENT_RATE, Row};
use crate::contest::{Contender, Contest};
use crate::http::{AGENT, Serving};
use crate::workload::Events;

pub const ROW: Row = Row { id: "sse", unit: EVENT_RATE, target: 3.0, contest };

/// Enough to fill a 64 MiB buffer, after which a server touches no fresh memory.
const WARM_UP_ROUNDS: usize = 8;

/// Tries both numbers of readers, and gives the contest in which we do worse.
fn contest(mix: Events) -> Result<Contest> {
    let mut ratios = Vec::new();
    for readers in [1, 50] {
        let trial = with_readers(mix, readers)?.rounds(3).run(ROW.unit)?;
        let (ours, ratio) = (trial.ours.spread().median, trial.ratio.median);
        eprintln!(
            "sse, trial with {readers} reading: {ours:.3} {}, ratio {ratio:.2}",
            ROW.unit.name()
        );
        ratios.push((ratio, readers));
    }
    with_readers(mix, if ratios[0].0 < ratios[1].0 { ratios[0].1 } else { ratios[1].1 })
}

fn with_readers(mix: Events, readers: usize) -> Result<Contest> {
    let (load, warm_up) = (Rc::new(Load::new(mix, readers)?), Load::new(mix, 1)?);
    let contender = |name: &str, server: Serving| -> Result<_> {
        (0..WARM_UP_ROUNDS).try_for_each(|_| warm_up.round(&server).map(drop))?;
        let (name, load) = (format!("{name}, {readers} reading"), load.clone());
        Ok(Contender::new(name, move |_| load.million_events_a_second(&server)))
    };
    let hub = Hub::new();
    hub.agent(AGENT).stream_deltas().load()?.flush()?;
    let ours = contender("umbilical", Serving::daemon(hub.into())?)?;
    let peer = |name, layout| contender(name, Serving::start(|it| plain::serve(it, layout))?);
    let peers = vec![
        peer("axum Sse + broadcast, payloads as Value", Layout::Values)?,
        peer("axum Sse + broadcast", Layout::Sse)?,
        peer("axum body + broadcast of frames", Layout::Frames)?,
    ];
    let contest = Contest::new(ours, peers)
        .aside(peer("axum body + broadcast of whole requests", Layout::Requests)?);
    // Its frames are those of the warm-up, which has one reader.
    Ok(match readers {
        1 => contest.aside(peer("the floor: axum with its frames made ahead", Layout::Canned)?),
        _ => contest,
    })
}
