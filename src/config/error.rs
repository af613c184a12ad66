use std::fmt;

/// A line and a column, both from 1.
pub(super) type Position = (usize, usize);

/// Something said about one place in a config.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Remark {
    pub file: String,
    pub position: Option<Position>,
    pub key_path: String,
    pub message: String,
}

impl Remark {
    pub fn about_file(file: &str, position: Option<Position>, message: impl fmt::Display) -> Self {
        Self { file: file.into(), position, key_path: String::new(), message: message.to_string() }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.file)?;
        if let Some((line, column)) = self.position {
            write!(f, ":{line}:{column}")?;
        }
        if !self.key_path.is_empty() {
            write!(f, ": {}", self.key_path)?;
        }
        write!(f, ": {}", self.message)
    }
}

/// Why a config cannot be used. It displays as `file:line:column: key.path: fault and fix`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{remark}")]
pub struct ConfigError {
    remark: Box<Remark>,
    pub(super) warnings: Vec<ConfigWarning>,
}

impl ConfigError {
    /// The line and column of the fault, both from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        self.remark.position
    }

    /// The keys that lead to the fault, such as `umbilical_taps[0].filter.when`.
    pub fn key_path(&self) -> &str {
        &self.remark.key_path
    }

    /// What was noticed before the fault. A misspelt key here is often its cause.
    pub fn warnings(&self) -> &[ConfigWarning] {
        &self.warnings
    }
}

impl From<Remark> for ConfigError {
    fn from(remark: Remark) -> Self {
        Self { remark: Box::new(remark), warnings: Vec::new() }
    }
}

/// A likely mistake that does not stop a config from loading. It displays like a [`ConfigError`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConfigWarning(pub(super) Remark);

impl fmt::Display for ConfigWarning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}
