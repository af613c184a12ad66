//! The mix, posted over loopback and read from `/events` by 1 and by 50 readers.

mod clients;
mod plain;

use std::net::SocketAddr;
use std::rc::Rc;

use anyhow::Result;
use tokio::net::TcpListener;
use tokio::runtime::Runtime;
use umbilical::Hub;
use umbilical::server::Server;

use self::clients::Load;
use self::plain::Layout;
use super::{EVENT_RATE, Row};
use crate::contest::{Contender, Contest};
use crate::workload::Events;

pub const ROW: Row = Row { id: "sse", unit: EVENT_RATE, target: 3.0, contest };

const AGENT: &str = "coder";
const TOKEN: &str = "benchmark";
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
    let ours = contender("umbilical", &load, &warm_up, |listener| {
        let server = Server::builder(Hub::new()).token(TOKEN).build()?;
        server.hub().agent(AGENT).stream_deltas().load()?.flush()?;
        tokio::spawn(async move { server.serve(listener, std::future::pending()).await });
        Ok(())
    })?;
    let peer = |name, layout| {
        contender(name, &load, &warm_up, move |listener| plain::start(listener, layout))
    };
    let peers = vec![
        peer("axum Sse + broadcast, payloads as Value", Layout::Values)?,
        peer("axum Sse + broadcast", Layout::Sse)?,
        peer("axum body + broadcast of frames", Layout::Frames)?,
    ];
    Ok(Contest::new(ours, peers)
        .aside(peer("axum body + broadcast of whole requests", Layout::Requests)?))
}

/// Each server has a runtime of its own, with tokio's defaults.
fn contender(
    name: &str,
    load: &Rc<Load>,
    warm_up: &Load,
    start: impl FnOnce(TcpListener) -> Result<()>,
) -> Result<Contender> {
    let (runtime, load) = (Runtime::new()?, load.clone());
    let address: SocketAddr = runtime.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        start(listener).map(|()| address)
    })?;
    for _ in 0..WARM_UP_ROUNDS {
        warm_up.round(address)?;
    }
    Ok(Contender::new(format!("{name}, {} reading", load.readers), move |_| {
        let _serving = &runtime;
        load.million_events_a_second(address)
    }))
}
