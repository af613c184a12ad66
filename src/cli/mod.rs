//! The command line: one module per subcommand, and what they share.

mod check;
mod client;
mod completions;
mod demo;
mod discovery;
mod emit;
mod exit;
mod filter;
mod input;
mod progress;
mod rejections;
mod run;
mod runtime;
mod selection;
mod serve;
mod signals;
#[cfg(feature = "durable")]
mod spool;
mod tail;
mod terminal;
mod types;

use clap::{CommandFactory, Parser};

const EXIT_CODES: &str = "\
Exit status:
  0  done
  1  done, but some lines were rejected
  2  bad usage, config or expression, or a file or the daemon could not be used
  130, 143  `run` was stopped by Ctrl-C or SIGTERM";

/// An event pipeline for AI-agent runtimes.
#[derive(Parser)]
#[command(name = "umbilical", version, after_help = EXIT_CODES)]
enum Command {
    Run(run::Arguments),
    Filter(filter::Arguments),
    Check(check::Arguments),
    Serve(serve::Arguments),
    Tail(tail::Arguments),
    Emit(emit::Arguments),
    #[cfg(feature = "durable")]
    Spool(spool::Arguments),
    Types(types::Arguments),
    Completions(completions::Arguments),
}

pub fn main() -> ! {
    let command = Command::parse();
    match command {
        Command::Serve(_) => terminal::show_daemon_log(),
        _ => terminal::show_warnings(),
    }
    terminal::exit_with(match command {
        Command::Run(arguments) => run::run(arguments),
        Command::Filter(arguments) => filter::run(arguments),
        Command::Check(arguments) => check::run(arguments),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Tail(arguments) => tail::run(arguments),
        Command::Emit(arguments) => emit::run(arguments),
        #[cfg(feature = "durable")]
        Command::Spool(arguments) => spool::run(arguments),
        Command::Types(arguments) => types::run(arguments),
        Command::Completions(arguments) => completions::run(arguments, Command::command()),
    })
}
