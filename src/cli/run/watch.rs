//! Ends a run early: on a signal, or when nobody reads its output.

use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::sleep;
use umbilical::Agent;

use super::feed::Cutter;
use super::summary;
use crate::cli::exit::{self, Done, Failure};
use crate::cli::signals::{Signals, Status};
use crate::cli::{runtime, terminal};

/// How long a stopped run waits for taps that finish nothing. In steps, so that a machine that was
/// suspended meanwhile does not take its taps for stuck.
const PATIENCE_STEP: Duration = Duration::from_millis(100);
const PATIENCE_STEPS: u32 = 30;

pub struct Watch {
    runtime: Runtime,
    signals: Signals,
}

impl Watch {
    /// Signals wait from now on.
    pub fn new() -> Result<Self, Failure> {
        let runtime = runtime::new()?;
        let signals = runtime.block_on(async { Signals::listen() }).map_err(Failure::of)?;
        Ok(Self { runtime, signals })
    }

    /// Gives the place where a signal will be noted.
    pub fn start(self, agent: Agent, input: Cutter, prints: bool) -> Arc<OnceLock<Status>> {
        let Self { runtime, mut signals } = self;
        let stopped_by = Arc::new(OnceLock::new());
        let note = stopped_by.clone();
        let watch = async move {
            let outcome = tokio::select! {
                status = signals.next() => Ok(Done::BySignal(*note.get_or_init(|| status))),
                () = terminal::output_closed(), if prints => Err(Failure::ClosedPipe),
            };
            input.cut();
            if outcome.is_ok() {
                terminal::say("stopping once the taps have finished; Ctrl-C again to stop now\n");
            }
            tokio::select! {
                _ = signals.next() => {}
                () = stuck(&agent) => {}
            }
            if outcome.is_ok() {
                terminal::say(&summary::taps(&agent));
            }
            exit::with(outcome)
        };
        thread::spawn(move || runtime.block_on(watch));
        stopped_by
    }
}

async fn stuck(agent: &Agent) {
    let finished = || agent.taps().iter().map(|tap| tap.delivered + tap.failed).sum::<u64>();
    let (mut latest, mut idle_steps) = (finished(), 0);
    while idle_steps < PATIENCE_STEPS {
        sleep(PATIENCE_STEP).await;
        let before = std::mem::replace(&mut latest, finished());
        idle_steps = if latest == before { idle_steps + 1 } else { 0 };
    }
}
