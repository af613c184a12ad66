//! Notices that an agent's folder has changed.
//!
//! It polls, which also works on network and container mounts, through swapped links, and for a
//! folder that is deleted and made again.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::{DirEntry, WalkDir};

use crate::config::{AgentConfig, ConfigError, FILE_NAMES};

const SCRIPT_ENDINGS: [&str; 4] = ["ts", "js", "mts", "mjs"];
const MAX_ENTRIES: usize = 10_000;

pub(in crate::server) struct Folder {
    /// The folder or its config file, as it was named.
    path: PathBuf,
    pub agent_id: String,
    /// Where its scripts are, if its config names any.
    script_root: Option<PathBuf>,
    /// At the latest scan, at the last edit that was taken, and as the running agent has them.
    seen: Files,
    taken: Files,
    scripts_in_force: Vec<Stamp>,
    /// Two scans in a row agree, so an editor is not halfway through saving.
    is_at_rest: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Edit {
    Config,
    /// And perhaps the config too.
    Scripts,
    Removed,
}

#[derive(Clone, Default, PartialEq, Eq)]
struct Files {
    config: Vec<Stamp>,
    scripts: Vec<Stamp>,
}

type Stamp = (PathBuf, u64, Option<SystemTime>);

impl Folder {
    pub(super) fn open(path: &Path) -> Result<(Self, AgentConfig), ConfigError> {
        // Before the read, so that an edit during it is not missed.
        let seen = Files { config: config_files(path), scripts: Vec::new() };
        let mut folder = Self {
            path: path.into(),
            agent_id: String::new(),
            script_root: None,
            taken: seen.clone(),
            seen,
            scripts_in_force: Vec::new(),
            is_at_rest: true,
        };
        let config = folder.read()?;
        folder.note_in_force(config.id.clone());
        Ok((folder, config))
    }

    /// Reads the config, and from now on watches the scripts if it names any.
    pub(super) fn read(&mut self) -> Result<AgentConfig, ConfigError> {
        let config = AgentConfig::from_folder(&self.path)?;
        let taps = config.taps.iter().map(|tap| &tap.lambda);
        let mut lambdas = taps.chain(config.ws_connections.iter().flat_map(|ws| &ws.lambda));
        if self.script_root.is_none() && lambdas.any(|lambda| names_a_script(lambda)) {
            self.script_root = config.folder.clone();
            self.seen.scripts = self.script_files();
            (self.taken, self.scripts_in_force) = (self.seen.clone(), self.seen.scripts.clone());
        }
        Ok(config)
    }

    pub(super) fn note_in_force(&mut self, agent_id: String) {
        (self.agent_id, self.scripts_in_force) = (agent_id, self.taken.scripts.clone());
    }

    /// Says whether there is an edit that has not been taken.
    pub(super) fn scan(&mut self) -> bool {
        let now = Files { config: config_files(&self.path), scripts: self.script_files() };
        self.is_at_rest = now == self.seen;
        self.seen = now;
        self.seen != self.taken
    }

    pub(super) fn take_edit(&mut self) -> Option<Edit> {
        if !self.is_at_rest || self.seen == self.taken {
            return None;
        }
        self.taken = self.seen.clone();
        Some(if self.taken.config.is_empty() {
            Edit::Removed
        } else if self.taken.scripts == self.scripts_in_force {
            Edit::Config
        } else {
            Edit::Scripts
        })
    }

    fn script_files(&self) -> Vec<Stamp> {
        let is_ours = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 0 || !(name.starts_with('.') || name == "node_modules")
        };
        let walk = |root| WalkDir::new(root).into_iter().filter_entry(is_ours).take(MAX_ENTRIES);
        let files = self.script_root.iter().flat_map(walk).flatten().map(DirEntry::into_path);
        let mut stamps: Vec<_> = files.filter(|file| is_script(file)).filter_map(stamp).collect();
        stamps.sort_unstable();
        stamps
    }
}

fn config_files(path: &Path) -> Vec<Stamp> {
    if !path.is_dir() {
        return stamp(path.into()).into_iter().collect();
    }
    FILE_NAMES.into_iter().filter_map(|name| stamp(path.join(name))).collect()
}

fn stamp(file: PathBuf) -> Option<Stamp> {
    match fs::metadata(&file) {
        Ok(facts) => Some((file, facts.len(), facts.modified().ok())),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => None,
        // A file that cannot be read is a broken edit, and no reason to unload.
        Err(_) => Some((file, 0, None)),
    }
}

fn names_a_script(lambda: &str) -> bool {
    is_script(Path::new(lambda.rsplit_once(':').map_or(lambda, |(file, _)| file)))
}

fn is_script(file: &Path) -> bool {
    file.extension().is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
}
