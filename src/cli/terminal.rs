//! Standard output and standard error, where users' text must stay text.

use std::fmt;
use std::io::{self, IsTerminal, Write};
use std::sync::LazyLock;
use std::time::Duration;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::registry::LookupSpan;
pub use umbilical::lines::harmless;

use super::exit::{Done, Failure, Outcome};
use super::progress;

const CLOSED_PIPE_CHECK: Duration = Duration::from_millis(250);

pub fn output_is_terminal() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| io::stdout().is_terminal());
    *ANSWER
}

/// Whether the reader of standard output has gone. Built-in taps write there on their own, so
/// this is how the command finds out.
#[cfg(unix)]
pub fn output_is_closed() -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let stdout = io::stdout();
    let mut watched = [PollFd::new(&stdout, PollFlags::OUT)];
    poll(&mut watched, Some(&Timespec::default())).is_ok()
        && watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
}

#[cfg(not(unix))]
pub fn output_is_closed() -> bool {
    false
}

/// While there is nothing to print, no write would tell us.
pub async fn output_closed() {
    while !output_is_closed() {
        tokio::time::sleep(CLOSED_PIPE_CHECK).await;
    }
}

/// Writes results to standard output at once.
pub fn print(bytes: &[u8]) -> Result<(), Failure> {
    if !output_is_terminal() || bytes.is_empty() {
        return print_trusted(bytes);
    }
    let text = harmless(&String::from_utf8_lossy(bytes));
    progress::aside(|| print_trusted(text.as_bytes()))
}

/// For text with colours of ours, in which users' text is [`harmless`] already.
pub fn print_trusted(bytes: &[u8]) -> Result<(), Failure> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes).and_then(|()| stdout.flush()).map_err(Failure::of_output)
}

/// Writes to standard error. If that fails, there is nowhere left to say so.
pub fn say(text: &str) {
    progress::aside(|| _ = io::stderr().write_all(harmless(text).as_bytes()));
}

/// For users' text inside one line of ours.
pub fn one_line(text: impl fmt::Display) -> String {
    text.to_string().replace('\n', "\\n")
}

/// As in "1 line" and "2 lines".
pub fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Sends the library's warnings, ours and scripts' `console` to standard error.
pub fn show_warnings() {
    show_log(|| Stderr { ends_with_output: true });
}

/// A daemon also says what it does, and goes on when nobody reads its output.
pub fn show_daemon_log() {
    show_log(|| Stderr { ends_with_output: false });
}

fn show_log(writer: fn() -> Stderr) {
    let subscriber = tracing_subscriber::fmt().with_max_level(Level::INFO);
    subscriber.event_format(LevelAndMessage).with_writer(writer).init();
}

struct LevelAndMessage;

impl<S, N> FormatEvent<S, N> for LevelAndMessage
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<S, N>,
        mut out: Writer,
        event: &Event,
    ) -> fmt::Result {
        // It logs every failed try, and we say the same once.
        if event.metadata().target().starts_with("async_nats") {
            return Ok(());
        }
        let level = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => "info",
        };
        let mut message = String::new();
        context.format_fields(Writer::new(&mut message), event)?;
        writeln!(out, "{level}: {}", one_line(message))
    }
}

struct Stderr {
    ends_with_output: bool,
}

impl Write for Stderr {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A closed pipe ends a command quietly, without word of the writes that it failed.
        if !(self.ends_with_output && output_is_closed()) {
            say(&String::from_utf8_lossy(bytes));
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Ends the process from any thread, even while another waits for input.
pub fn exit_with(outcome: Outcome) -> ! {
    progress::clear();
    std::process::exit(match outcome {
        Ok(Done::Cleanly) | Err(Failure::ClosedPipe) => 0,
        Ok(Done::WithRejectedLines) => 1,
        Ok(Done::BySignal(status)) => status,
        Err(Failure::Message(message)) => {
            say(&format!("error: {message}\n"));
            2
        }
    })
}
