//! `umbilical spool`.

use std::path::PathBuf;

use serde_json::Value;
use umbilical::StateFolder;
use umbilical::spool::{self, Choice};

use super::exit::{Done, Failure, Outcome};
use super::terminal::{self, count, one_line};

/// Show what durable taps have waiting or set aside in a state folder
#[derive(clap::Args)]
pub struct Arguments {
    /// The state folder
    #[arg(value_name = "DIR")]
    state: PathBuf,

    /// Only this agent's taps
    #[arg(long, value_name = "ID")]
    agent: Option<String>,

    /// Only taps of this name
    #[arg(long, value_name = "NAME")]
    tap: Option<String>,

    /// Print the set-aside events, one {tap, error, event} per line
    #[arg(long, group = "action")]
    set_aside: bool,

    /// Queue the set-aside events again; the folder must not be in use
    #[arg(long, group = "action")]
    retry: bool,

    /// Delete events; the folder must not be in use
    #[arg(long, group = "action", value_name = "WHICH")]
    discard: Option<Discard>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Discard {
    /// The set-aside events
    SetAside,
    /// Those and the waiting ones
    All,
    /// Only those that can no longer be read
    Damaged,
}

pub fn run(arguments: Arguments) -> Outcome {
    let choice = Choice { agent_id: arguments.agent.as_deref(), tap: arguments.tap.as_deref() };
    let taps = spool::list(&arguments.state, choice).map_err(Failure::of)?;
    let folder = || StateFolder::open(&arguments.state).map_err(Failure::of);
    if taps.is_empty() {
        terminal::say("nothing is waiting or set aside\n");
    } else if arguments.retry {
        let events = spool::retry(&folder()?, choice).map_err(Failure::of)?;
        terminal::say(&format!("queued {} again\n", count(events, "event")));
    } else if let Some(which) = arguments.discard {
        let events = match which {
            Discard::SetAside => spool::discard(&folder()?, choice, false),
            Discard::All => spool::discard(&folder()?, choice, true),
            Discard::Damaged => spool::discard_damaged(&folder()?, choice),
        };
        terminal::say(&format!("deleted {}\n", count(events.map_err(Failure::of)?, "event")));
    } else if arguments.set_aside {
        for aside in spool::set_aside(&arguments.state, choice).map_err(Failure::of)? {
            let aside = aside.map_err(Failure::of)?;
            let (tap, error, event) =
                (Value::from(aside.tap), Value::from(aside.error), aside.event);
            let line = format!("{{\"tap\":{tap},\"error\":{error},\"event\":{event}}}\n");
            terminal::print(line.as_bytes())?;
        }
    } else {
        for tap in taps {
            let (agent, name) = (tap.agent_id, one_line(tap.name));
            let (waiting, set_aside) = (tap.waiting, tap.set_aside);
            let line =
                format!("agent {agent}, tap {name}: {waiting} waiting, {set_aside} set aside\n");
            terminal::print(line.as_bytes())?;
        }
    }
    Ok(Done::Cleanly)
}
