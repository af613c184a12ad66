//! The `umbilical` command, for the rows that run it as a process.

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// The command named by `UMBILICAL_BIN`, or else a release build that cargo brings up to date.
pub fn umbilical() -> Result<PathBuf> {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    match env::var_os("UMBILICAL_BIN").map(PathBuf::from).or_else(|| BUILT.get().cloned()) {
        Some(path) => Ok(path),
        None => build().map(|path| BUILT.get_or_init(|| path).clone()),
    }
}

fn build() -> Result<PathBuf> {
    let build = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args(["build", "--release", "--package", "umbilical", "--bin", "umbilical"])
        .arg("--message-format=json-render-diagnostics")
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot run cargo to build the command; set UMBILICAL_BIN to a built one")?;
    ensure!(build.status.success(), "cargo could not build the `umbilical` command");
    let messages = serde_json::Deserializer::from_slice(&build.stdout).into_iter::<Value>();
    let mut built =
        messages.filter_map(|message| Some(message.ok()?["executable"].as_str()?.into()));
    built.next().context("cargo named no executable")
}
