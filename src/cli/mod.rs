//! The command line: one module per subcommand, and what they share.

mod check;
mod exit;
mod filter;
mod input;
mod progress;
mod rejections;
mod run;
mod selection;
mod terminal;
mod types;

use clap::Parser;

const EXIT_CODES: &str = "\
Exit status:
  0  done
  1  done, but some lines were rejected
  2  bad usage, config or expression, or a file could not be read or written";

/// An event pipeline for AI-agent runtimes.
#[derive(Parser)]
#[command(name = "umbilical", version, after_help = EXIT_CODES)]
enum Command {
    Run(run::Arguments),
    Filter(filter::Arguments),
    Check(check::Arguments),
    Types(types::Arguments),
}

pub fn main() -> ! {
    let command = Command::parse();
    terminal::show_warnings();
    exit::with(match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Filter(arguments) => filter::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Types(arguments) => types::run(arguments),
    })
}
