//! `umbilical completions`.

use clap_complete::Shell;

use super::exit::{Done, Outcome};
use super::terminal;

/// Print a script that lets a shell complete this command
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(umbilical completions bash)")]
pub struct Arguments {
    /// The shell that is to read it
    shell: Shell,
}

pub fn run(arguments: Arguments, mut command: clap::Command) -> Outcome {
    // The generator panics if it cannot write, as to a closed pipe.
    let (name, mut script) = (command.get_name().to_owned(), Vec::new());
    clap_complete::generate(arguments.shell, &mut command, name, &mut script);
    terminal::print_trusted(&script)?;
    Ok(Done::Cleanly)
}
