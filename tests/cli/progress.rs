//! The progress bar, on a pseudo-terminal.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use rustix::fs::{Mode, OFlags, open};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::*;

/// Filters a file of 8 MiB whose output goes unread for longer than the bar takes to appear.
fn filter_slowly(errors: Stdio) -> Finished {
    let (file, line) = (tempfile::NamedTempFile::new().unwrap(), numbered(1));
    let lines = format!("{:1023}\n", line.trim_end()).repeat(8 << 10);
    std::fs::write(&file, &lines).unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_umbilical"))
        .args(["filter".as_ref(), file.path()])
        .env("TERM", "xterm")
        .stdout(Stdio::piped())
        .stderr(errors)
        .spawn()
        .unwrap();
    let mut first = [0];
    child.stdout.as_mut().unwrap().read_exact(&mut first).unwrap();
    thread::sleep(Duration::from_millis(600));
    let finished = finish(child);
    assert!(finished.expect(0, &[]) == &lines[1..], "the output has changed");
    finished
}

#[test]
fn a_long_input_shows_a_bar_on_a_terminal_and_clears_it() {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&screen).and_then(|()| unlockpt(&screen)).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let terminal = open(ptsname(&screen, []).unwrap(), flags, Mode::empty()).unwrap();
    let watcher = thread::spawn(|| {
        let mut shown = Vec::new();
        // On Linux a terminal's end is an error.
        let _ = File::from(screen).read_to_end(&mut shown);
        String::from_utf8(shown).unwrap()
    });
    filter_slowly(terminal.into());
    let shown = watcher.join().unwrap();
    const ERASE_LINE: &str = "\x1b[2K";
    assert!(shown.contains(" of 8.00 MiB, ") && shown.ends_with(ERASE_LINE), "{shown:?}");
}

#[test]
fn a_log_gets_no_bar() {
    assert_eq!(filter_slowly(Stdio::piped()).stderr, "");
}
