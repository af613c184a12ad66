//! Tells the user about lines that are not events.

use std::fmt::{Display, Write};
use std::io::{self, IsTerminal};

use super::exit::Done;
use super::terminal;

/// The wrong kind of file should not scroll the screen for minutes.
const MOST_ON_A_TERMINAL: u64 = 100;

pub struct Rejections {
    count: u64,
    most_shown: u64,
}

impl Rejections {
    pub fn new() -> Self {
        let most_shown = if io::stderr().is_terminal() { MOST_ON_A_TERMINAL } else { u64::MAX };
        Self { count: 0, most_shown }
    }

    /// Reports line numbers of `file`, each with its cause.
    pub fn report(&mut self, file: &str, lines: impl IntoIterator<Item = (u64, impl Display)>) {
        let mut text = String::new();
        for (number, cause) in lines {
            if self.count < self.most_shown {
                _ = writeln!(text, "{file}: line {number}: {cause}");
            } else if self.count == self.most_shown {
                text += "further bad lines are only counted; add 2>FILE to get them all\n";
            }
            self.count += 1;
        }
        if !text.is_empty() {
            terminal::say(&text);
        }
    }

    pub fn finish(self) -> Done {
        if self.count == 0 {
            return Done::Cleanly;
        }
        terminal::say(&format!("{} rejected\n", terminal::count(self.count, "line")));
        Done::WithRejectedLines
    }
}
