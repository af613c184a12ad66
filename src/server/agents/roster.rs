//! Loads, reconfigures and unloads, one change at a time for each id.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde::Serialize;

use super::folder::{Edit, Folder};
use crate::agent::{Agent, LoadError};
use crate::config::AgentConfig;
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

    async fn turn(&self, id: &str) -> Turn<'_> {
        self.settled.until(|| lock(&self.changing).insert(id.into()).then_some(())).await;
        Turn { roster: self, id: id.into() }
    }

    /// The agent with this id. If there is none just now, it first waits for a change under way.
    pub async fn get(&self, id: &str) -> Result<Agent, ApiError> {
        match self.hub.get(id) {
            Some(agent) => Ok(agent),
            None => self.get_settled(id).await.ok_or_else(|| ApiError::unknown_agent(id)),
        }
    }

    /// What took the place of an agent that was unloaded.
    pub async fn successor(&self, agent: &Agent) -> Option<Agent> {
        let is_another = |next: &Agent| !Arc::ptr_eq(next.ledger(), agent.ledger());
        self.get_settled(agent.id()).await.filter(is_another)
    }

    async fn get_settled(&self, id: &str) -> Option<Agent> {
        let _turn = self.turn(id).await;
        self.hub.get(id)
    }

    /// Loads or reconfigures, and says whether the agent is new. A config from outside names no
    /// folder: a new agent has none, and so no scripts, and a loaded one keeps its own.
    pub(super) fn put(&self, mut config: AgentConfig) -> Result<(Agent, bool), LoadError> {
        let _turn = block_on(self.turn(&config.id));
        let loaded = self.hub.get(&config.id);
        config.folder = loaded.as_ref().and_then(|agent| agent.config().folder.clone());
        let is_new = loaded.is_none();
        Ok((self.apply(loaded, config)?, is_new))
    }

    pub(super) fn remove(&self, id: &str) -> Option<Agent> {
        let _turn = block_on(self.turn(id));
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
            let file_path = super::snapshots::file_path(&config);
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
        let _turn = block_on(self.turn(&folder.agent_id));
        let (id, old) = (config.id.clone(), self.hub.get(&folder.agent_id));
        let done = match old {
            Some(old) if old.id() != id => {
                self.apply(None, config)?;
                self.hub.unload(old.id());
                Some("loaded under its new id")
            }
            Some(old) if edit == Edit::Scripts => {
                // A tap that a new config leaves as it was would keep its old code.
                self.hub.check(&config)?;
                self.hub.unload(old.id());
                self.apply(None, config).map(|_| Some("restarted, as its scripts changed"))?
            }
            Some(old) if old.config().document == config.document => None,
            Some(old) => self.apply(Some(old), config).map(|_| Some("reconfigured"))?,
            None => self.apply(None, config).map(|_| Some("loaded"))?,
        };
        folder.note_in_force(id);
        Ok(done)
    }
}
