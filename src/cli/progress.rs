//! A progress bar that appears on a terminal once the input turns out to be long.

use std::io::{self, IsTerminal, Read};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

const PATIENCE: Duration = Duration::from_millis(500);
/// A pipe that has given less than this is more likely a live feed than a long job.
const LONG_PIPE_BYTES: u64 = 16 << 20;

static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Runs something that writes to the terminal, with the bar out of its way.
pub fn aside<T>(write: impl FnOnce() -> T) -> T {
    match BAR.get() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

pub fn clear() {
    if let Some(bar) = BAR.get() {
        bar.finish_and_clear();
    }
}

/// How far the reading of all inputs has come.
#[derive(Clone, Copy)]
pub struct Progress {
    started: Instant,
    total_bytes: Option<u64>,
}

impl Progress {
    /// `None` if there is no terminal to show it on.
    pub fn start(total_bytes: Option<u64>) -> Option<Self> {
        io::stderr().is_terminal().then(|| Self { started: Instant::now(), total_bytes })
    }

    /// Follows one input, which comes after `bytes_before` of others.
    pub fn watch(self, input: impl Read, bytes_before: u64) -> impl Read {
        Watched { input, progress: self, bytes_read: bytes_before }
    }

    fn reach(self, bytes_read: u64) {
        let is_long = self.total_bytes.is_some() || bytes_read >= LONG_PIPE_BYTES;
        if is_long && self.started.elapsed() >= PATIENCE {
            BAR.get_or_init(|| self.bar(bytes_read)).set_position(bytes_read);
        }
    }

    fn bar(self, bytes_read: u64) -> ProgressBar {
        let (bar, template) = match self.total_bytes {
            Some(total) => {
                (ProgressBar::new(total), "{wide_bar} {bytes} of {total_bytes}, {eta} left")
            }
            None => (ProgressBar::no_length(), "{bytes} read in {elapsed}"),
        };
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let bar = bar.with_style(style).with_elapsed(PATIENCE).with_position(bytes_read);
        bar.reset_eta();
        bar
    }
}

struct Watched<R> {
    input: R,
    progress: Progress,
    bytes_read: u64,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        self.bytes_read += count as u64;
        self.progress.reach(self.bytes_read);
        Ok(count)
    }
}
