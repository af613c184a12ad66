//! How a command ends.

use std::io;

use umbilical::LoadError;
use umbilical::config::ConfigError;

use super::signals;

pub type Outcome = Result<Done, Failure>;

pub enum Done {
    Cleanly,
    WithRejectedLines,
    BySignal(signals::Status),
}

pub enum Failure {
    /// Whoever read our output has had enough.
    ClosedPipe,
    Message(String),
}

impl Failure {
    pub fn of(error: impl std::error::Error) -> Self {
        Self::Message(error.to_string())
    }

    pub fn of_output(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Self::Message(format!("cannot write to standard output: {error}")),
        }
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Self {
        error.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        Self::Message(error.to_string())
    }
}

impl From<LoadError> for Failure {
    fn from(error: LoadError) -> Self {
        match error {
            LoadError::Config(error) => error.into(),
            other => Self::of(other),
        }
    }
}
