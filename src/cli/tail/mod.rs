//! `umbilical tail`.

mod daemon;
#[cfg(feature = "nats")]
mod fleet;
mod printer;

use self::printer::Printer;
use super::client::{Client, Target};
use super::exit::{Failure, Outcome};
use super::runtime;
use super::selection::Selection;
use super::terminal::output_closed;

/// Follow a daemon's events, or with a nats:// URL a fleet's, across reconnects
#[derive(clap::Args)]
#[command(after_help = "Example:\n  umbilical tail --agent shop --type 'tool.*'")]
pub struct Arguments {
    /// Keep only this agent's events
    #[arg(short, long, value_name = "ID")]
    agent: Option<String>,

    #[command(flatten)]
    selection: Selection,

    /// Print each event as a line of JSON, which `filter` and `run` can read
    #[arg(long)]
    json: bool,

    /// Start with the next event, and not with those that the daemon still has
    #[arg(long)]
    new: bool,

    #[command(flatten)]
    target: Target,
}

pub fn run(arguments: Arguments) -> Outcome {
    let Arguments { agent, selection, json, new, target } = arguments;
    let printer = Printer::new(agent, selection.compile()?, json);
    #[cfg(feature = "nats")]
    if let Some(url) = target.fleet_url() {
        return runtime::block_on(async {
            tokio::select! {
                Err(failure) = fleet::follow(url.as_str(), printer, new) => Err(failure),
                () = output_closed() => Err(Failure::ClosedPipe),
            }
        });
    }
    let client = Client::new(target)?;
    runtime::block_on(async {
        tokio::select! {
            failure = daemon::follow(client, printer, new) => Err(failure),
            () = output_closed() => Err(Failure::ClosedPipe),
        }
    })
}
