//! Loads, reconfigures and unloads, one change at a time for each id.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::folder::{Edit, Folder};
use crate::agent::{Agent, LoadError};
use crate::config::{AgentConfig, ConfigError};
use crate::hub::Hub;
use crate::log::LogLevel;
use crate::server::error::ApiError;
use crate::sync::lock;
use crate::wait::{Signal, block_on};

pub(in crate::server) struct Roster {
    hub: Arc<Hub>,
    changing: Mutex<HashSet<String>>,
    settled: Signal,
    folders: Mutex<Vec<Folder>>,
}

/// The right to change one agent.
struct Turn<'a> {
    roster: &'a Roster,
    id: String,
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.roster.changing).remove(&self.id);
        self.roster.settled.notify();
    }
}

/// The `report` of `daemon.autostart.report`. An agent that cannot start stops the daemon, so the
/// last two lists are there only for clients that read them.
#[derive(Default, Serialize)]
pub(in crate::server) struct AutostartReport {
    scanned: usize,
    started: Vec<Started>,
    skipped: [(); 0],
    failed: [(); 0],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Started {
    agent_id: String,
    file_path: Option<String>,
    name: String,
}

impl Roster {
    pub fn new(hub: Arc<Hub>) -> Self {
        Self {
            hub,
            changing: Mutex::default(),
            settled: Signal::default(),
            folders: Mutex::default(),
        }
    }

    fn turn(&self, id: &str) -> Turn<'_> {
        block_on(self.settled.until(|| lock(&self.changing).insert(id.into()).then_some(())));
        Turn { roster: self, id: id.into() }
    }

    pub fn get(&self, id: &str) -> Result<Agent, ApiError> {
        self.hub.get(id).ok_or_else(|| ApiError::unknown_agent(id))
    }

    /// Loads or reconfigures, and says whether the agent is new. A config from outside names no
    /// folder: a new agent has none, and so no scripts, and a loaded one keeps its own.
    pub(super) fn put(&self, mut config: AgentConfig) -> Result<(Agent, bool), LoadError> {
        let _turn = self.turn(&config.id);
        let loaded = self.hub.get(&config.id);
        config.folder = loaded.as_ref().and_then(|agent| agent.config().folder.clone());
        check_files(&config)?;
        let is_new = loaded.is_none();
        Ok((self.apply(loaded, config)?, is_new))
    }

    pub(super) fn remove(&self, id: &str) -> Option<Agent> {
        let _turn = self.turn(id);
        self.hub.unload(id)
    }

    fn apply(&self, loaded: Option<Agent>, config: AgentConfig) -> Result<Agent, LoadError> {
        let agent = match loaded {
            Some(agent) => agent.reconfigure(config).map(|()| agent)?,
            None => self.hub.load(config)?,
        };
        for warning in &agent.config().warnings {
            agent.inbox().log.write(LogLevel::Warn, &warning.to_string());
        }
        // Whoever hears of the change next finds it in the stream and the replay window.
        let _ = block_on(agent.inbox().sequenced());
        Ok(agent)
    }

    /// Reads and checks each folder's config, and loads nothing.
    pub fn read_folders(
        &self,
        paths: &[impl AsRef<Path>],
    ) -> Result<Vec<(Folder, AgentConfig)>, LoadError> {
        let mut ids = HashSet::new();
        let read = |path: &Path| {
            let (folder, config) = Folder::open(path)?;
            self.hub.check(&config)?;
            if !ids.insert(config.id.clone()) {
                return Err(LoadError::AlreadyLoaded(config.id));
            }
            Ok((folder, config))
        };
        paths.iter().map(AsRef::as_ref).map(read).collect()
    }

    pub fn autostart(
        &self,
        folders: Vec<(Folder, AgentConfig)>,
    ) -> Result<AutostartReport, LoadError> {
        let mut report = AutostartReport { scanned: folders.len(), ..Default::default() };
        for (folder, config) in folders {
            let file_path = config.file_path();
            let started =
                Started { agent_id: config.id.clone(), name: config.name.clone(), file_path };
            self.apply(None, config)?;
            report.started.push(started);
            lock(&self.folders).push(folder);
        }
        Ok(report)
    }

    /// Looks at each folder, and says whether any has changed.
    pub fn scan_folders(&self) -> bool {
        lock(&self.folders).iter_mut().fold(false, |any, folder| folder.scan() | any)
    }

    /// Acts on the changes that have come to rest.
    pub fn follow_folders(&self) {
        for folder in lock(&self.folders).iter_mut() {
            let Some(edit) = folder.take_edit() else { continue };
            let (level, message) = match self.follow(folder, edit) {
                Ok(None) => continue,
                Ok(Some(done)) => (LogLevel::Info, done.into()),
                Err(error) => (LogLevel::Error, format!("the edit is not in force: {error}")),
            };
            match self.hub.get(&folder.agent_id) {
                Some(agent) => agent.inbox().log.write(level, &message),
                None => tracing::warn!(agent = folder.agent_id, "{message}"),
            }
        }
    }

    fn follow(&self, folder: &mut Folder, edit: Edit) -> Result<Option<&'static str>, LoadError> {
        if edit == Edit::Removed {
            return Ok(self.remove(&folder.agent_id).map(|_| "unloaded, as its config is gone"));
        }
        let config = folder.read()?;
        let _turn = self.turn(&folder.agent_id);
        let (id, old) = (config.id.clone(), self.hub.get(&folder.agent_id));
        let done = match old {
            Some(old) if old.id() != id => {
                self.apply(None, config)?;
                self.hub.unload(old.id());
                Some("loaded under its new id")
            }
            Some(old) if edit == Edit::Config && old.config().document == config.document => None,
            Some(old) => self.apply(Some(old), config).map(|_| Some("reconfigured"))?,
            None => self.apply(None, config).map(|_| Some("loaded"))?,
        };
        folder.note_in_force(id);
        Ok(done)
    }
}

/// Built-ins read the files that their `…_file` options name. A config from outside may name only
/// those in the agent's folder, and does not learn whether others exist.
fn check_files(config: &AgentConfig) -> Result<(), ConfigError> {
    let folder = config.folder.as_ref().and_then(|folder| folder.canonicalize().ok());
    let is_inside = |name: &str| {
        let holds = |folder: &PathBuf| {
            folder.join(name).canonicalize().is_ok_and(|file| file.starts_with(folder))
        };
        folder.as_ref().is_some_and(holds)
    };
    for tap in &config.taps {
        let options = tap.expanded_options().map_err(|error| config.tap_error(&tap.name, error))?;
        for (key, value) in options.iter().filter(|(key, _)| key.ends_with("_file")) {
            if !value.as_str().is_none_or(is_inside) {
                let rule = "a config sent over HTTP can name only files in the agent's folder";
                return Err(config.tap_error(&tap.name, format!("options.{key}: {rule}")));
            }
        }
    }
    Ok(())
}
