//! `umbilical filter`. Threads take turns to read a block, sift it on their own, and print in the
//! order in which they read.

use std::path::PathBuf;
use std::sync::{Condvar, Mutex, MutexGuard};
use std::thread;

use umbilical::filter::Filter;
use umbilical::lines::{Block, LineError};

use super::exit::{Failure, Outcome};
use super::input::Inputs;
use super::rejections::Rejections;
use super::selection::Selection;
use super::{progress, terminal};

/// Beyond this, reading is the limit.
const MAX_THREADS: usize = 4;

/// Print the lines of event files that match, unchanged
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  umbilical filter --type 'tool.*' --when \"event.payload.name === 'bash'\" events.jsonl")]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,

    /// Event files, one JSON object per line; `-` or none is standard input
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
}

pub fn run(arguments: Arguments) -> Outcome {
    let filter = arguments.selection.compile()?;
    let mut inputs = Inputs::check(arguments.files)?;
    inputs.show_progress();
    let output = Output { turn: 0, rejections: Rejections::new(), throws: 0, first_throw: None };
    let job = Job {
        filter,
        input: Mutex::new((inputs, 0)),
        output: Mutex::new(output),
        turn_passed: Condvar::new(),
    };
    // A failure ends the process on the spot, as another thread may be waiting on a live pipe.
    let work = || job.work().unwrap_or_else(|failure| terminal::exit_with(Err(failure)));
    thread::scope(|scope| {
        for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS) {
            scope.spawn(work);
        }
        work();
    });
    progress::clear();
    let output = job.output.into_inner().expect(NO_PANIC);
    if let Some(first) = output.first_throw {
        let events = terminal::count(output.throws, "event");
        tracing::warn!("--when threw on {events}, which counts as no match; the first was {first}");
    }
    Ok(output.rejections.finish())
}

const NO_PANIC: &str = "no thread panics while it holds a lock";

struct Job {
    filter: Filter,
    /// The files, and the turn of the next block that is read.
    input: Mutex<(Inputs, u64)>,
    output: Mutex<Output>,
    turn_passed: Condvar,
}

struct Output {
    turn: u64,
    rejections: Rejections,
    throws: u64,
    first_throw: Option<String>,
}

/// What came of one block.
#[derive(Default)]
struct Sifted {
    matches: Vec<u8>,
    rejected: Vec<(u64, LineError)>,
    throws: u64,
    first_throw: Option<String>,
}

impl Job {
    fn work(&self) -> Result<(), Failure> {
        let (mut block, mut sifted) = (Block::default(), Sifted::default());
        loop {
            let (file, turn) = {
                let (inputs, next_turn) = &mut *self.input.lock().expect(NO_PANIC);
                *next_turn += 1;
                (inputs.read_block(&mut block), *next_turn - 1)
            };
            match file {
                Ok(Some(file)) => {
                    sifted.sift(&file, &block, &self.filter);
                    self.wait_for(turn).take(&file, &mut sifted)?;
                    self.turn_passed.notify_all();
                }
                Ok(None) => return Ok(()),
                Err(failure) => {
                    drop(self.wait_for(turn));
                    return Err(failure);
                }
            }
        }
    }

    fn wait_for(&self, turn: u64) -> MutexGuard<'_, Output> {
        let output = self.output.lock().expect(NO_PANIC);
        self.turn_passed.wait_while(output, |output| output.turn != turn).expect(NO_PANIC)
    }
}

impl Sifted {
    fn sift(&mut self, file: &str, block: &Block, filter: &Filter) {
        for line in block.lines() {
            match line.event.as_ref().map(|event| filter.test(&event.envelope())) {
                Ok(Ok(false)) => {}
                Ok(Ok(true)) => {
                    self.matches.extend_from_slice(line.bytes);
                    self.matches.push(b'\n');
                }
                Ok(Err(throw)) => {
                    self.throws += 1;
                    self.first_throw
                        .get_or_insert_with(|| format!("{file}: line {}: {throw}", line.number));
                }
                Err(error) => self.rejected.push((line.number, error.clone())),
            }
        }
    }
}

impl Output {
    /// Prints a block's results, empties `sifted`, and passes the turn on.
    fn take(&mut self, file: &str, sifted: &mut Sifted) -> Result<(), Failure> {
        terminal::print(&sifted.matches)?;
        sifted.matches.clear();
        self.rejections.report(file, sifted.rejected.drain(..));
        self.throws += std::mem::take(&mut sifted.throws);
        self.first_throw = self.first_throw.take().or(sifted.first_throw.take());
        self.turn += 1;
        Ok(())
    }
}
