//! `umbilical check`.

use std::path::{Path, PathBuf};

use umbilical::Hub;
use umbilical::config::AgentConfig;

use super::exit::{Done, Failure, Outcome};
use super::terminal;

/// Validate an agent's config, filters and lambdas
#[derive(clap::Args)]
pub struct Arguments {
    /// The agent's folder, or its config file
    agent: PathBuf,
}

pub fn run(arguments: Arguments) -> Outcome {
    let config = read_config(&arguments.agent)?;
    Hub::new().check(&config)?;
    let taps = terminal::count(config.taps.len() as u64, "tap");
    terminal::print(format!("{}: ok, {taps}\n", config.id).as_bytes())?;
    Ok(Done::Cleanly)
}

/// Reads a config and shows its warnings.
pub fn read_config(path: &Path) -> Result<AgentConfig, Failure> {
    let config = AgentConfig::from_folder(path)?;
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    Ok(config)
}
