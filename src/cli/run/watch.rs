//! Ends a run early: on a signal, or when nobody reads its output.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::task::spawn_blocking;
use tokio::time::sleep;
use umbilical::{Agent, Hub};

use super::feed::Cutter;
use super::player::is_durable;
use super::summary;
use crate::cli::exit::{Done, Failure};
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

/// What a run and its watch share.
pub struct Ending {
    pub signal: OnceLock<Status>,
    /// Whichever takes it shuts it down, and ends the process.
    hub: Mutex<Option<Hub>>,
}

impl Ending {
    pub fn take_hub(&self) -> Option<Hub> {
        self.hub.lock().expect("taking cannot panic").take()
    }
}

impl Watch {
    /// Signals wait from now on.
    pub fn new() -> Result<Self, Failure> {
        let runtime = runtime::new()?;
        let signals = runtime.block_on(async { Signals::listen() }).map_err(Failure::of)?;
        Ok(Self { runtime, signals })
    }

    pub fn start(self, hub: Hub, agent: Agent, input: Cutter, prints: bool) -> Arc<Ending> {
        let Self { runtime, mut signals } = self;
        let shared = Arc::new(Ending { signal: OnceLock::new(), hub: Mutex::new(Some(hub)) });
        let ending = shared.clone();
        let watch = async move {
            let outcome = tokio::select! {
                status = signals.next() => Ok(Done::BySignal(*ending.signal.get_or_init(|| status))),
                () = terminal::output_closed(), if prints => Err(Failure::ClosedPipe),
            };
            input.cut();
            if outcome.is_ok() {
                terminal::say("stopping once the taps have finished; Ctrl-C again to stop now\n");
            }
            let is_unloaded = tokio::select! {
                _ = signals.next() => false,
                is_unloaded = give_up(&agent, &ending) => is_unloaded,
            };
            if outcome.is_ok() {
                terminal::say(&summary::taps(&agent, is_unloaded));
            }
            terminal::exit_with(outcome)
        };
        thread::spawn(move || runtime.block_on(watch));
        shared
    }
}

/// Returns once the taps get nowhere, and says whether the agent could still be unloaded. A run
/// that a full spool holds back never comes to its own unload, which commits what is in memory.
async fn give_up(agent: &Agent, ending: &Ending) -> bool {
    stuck(agent).await;
    let has_backlog = agent.taps().iter().any(|tap| tap.queued > 0 && is_durable(agent, &tap.name));
    let Some(hub) = has_backlog.then(|| ending.take_hub()).flatten() else { return false };
    tokio::select! {
        _ = spawn_blocking(move || hub.shutdown()) => true,
        () = stuck(agent) => false,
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
