//! The absolute limits, which have no peer. Each check gets a process of its own, so that it
//! sees only its own memory, threads and CPU time.

mod floors;
mod footprint;
mod speed;

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub const ALL: &[Check] = &[
    Check { id: "allocations", run: speed::allocations },
    Check { id: "idle_agents", run: footprint::idle_agents },
    Check { id: "busy_agents", run: footprint::busy_agents },
    Check { id: "default_delivery", run: speed::default_delivery },
    Check { id: "unmatched_taps", run: speed::unmatched_taps },
    Check { id: "replay_memory", run: footprint::replay_memory },
    Check { id: "floors", run: floors::floors },
];

pub struct Check {
    pub id: &'static str,
    run: fn() -> Result<Vec<Figure>>,
}

#[derive(Serialize, Deserialize)]
pub struct Figure {
    pub what: String,
    pub measured: f64,
    /// The most that is allowed.
    pub limit: Option<f64>,
}

impl Figure {
    fn new(what: impl Into<String>, measured: f64) -> Self {
        Self { what: what.into(), measured, limit: None }
    }

    fn at_most(self, limit: f64) -> Self {
        Self { limit: Some(limit), ..self }
    }
}

impl Check {
    pub fn run_in_child(&self) -> Result<Vec<Figure>> {
        let mut child = Command::new(env::current_exe()?);
        let output = child.args(["--child", self.id]).stderr(Stdio::inherit()).output()?;
        ensure!(output.status.success(), "it ended with {}", output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }
}

pub fn run_here(id: &str) -> Result<()> {
    let check = ALL.iter().find(|check| check.id == id).context("no such check")?;
    println!("{}", serde_json::to_string(&(check.run)()?)?);
    Ok(())
}
