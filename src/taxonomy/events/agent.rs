//! The life of an agent and of the daemon.

use crate::taxonomy::declare::*;

events! {
    /// The agent, or the side loop that the envelope names, changed state.
    Stable standalone "agent.state.changed" => AgentStateChanged {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The new state.
        state: Str<'a>;
    }

    /// The agent met an error.
    Stable standalone "agent.error" => AgentError {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The error, as the runtime describes it.
        event: Json<'a>;
        /// The other chats that the failed turn had taken on.
        absorbed_turn_ids: Option<Vec<Str<'a>>>;
    }

    /// The agent was loaded. Its taps see this first.
    Stable standalone "agent.loaded" => AgentLoaded {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// Its name.
        name: Str<'a>;
        /// Its handle.
        handle: Option<Str<'a>>;
        /// Whether it starts with its runtime.
        autostart: bool;
    }

    /// The agent was unloaded. Its taps see this last.
    Stable standalone "agent.unloaded" => AgentUnloaded {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
    }

    /// A sign-in took a loop out of its error state.
    Stable standalone "agent.recovered" => AgentRecovered {
        /// The kind of error: `auth`.
        reason: Str<'a> = "auth".into();
        /// The new state: `idle`.
        state: Str<'a> = "idle".into();
        /// A message for the owner.
        notice: Str<'a>;
    }

    /// The agent's sealed credentials became readable.
    Stable standalone "agent.credentials.unlocked" => AgentCredentialsUnlocked {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// What unlocked them.
        reason: Str<'a>;
        /// The adapters that were restarted.
        adapters_restarted("adaptersRestarted"): Json<'a>;
        /// The MCP servers that connected without their credentials.
        mcp_restart_needed("mcpRestartNeeded"): Vec<Str<'a>>;
        /// A message for the owner.
        message: Str<'a>;
    }

    /// The agent's config was saved. Values are never carried.
    Stable derived "config.changed" => ConfigChanged {
        /// When, in ISO 8601.
        updated_at: Str<'a>;
        /// The top-level keys that differ.
        changed_keys: Vec<Str<'a>>;
    }

    /// The daemon is listening.
    Stable standalone "daemon.started" => DaemonStarted {
        /// Its address.
        host: Str<'a>;
        /// Its port.
        port: u64;
        /// Its settings file, if it has one.
        settings_path("settingsPath"): Option<Str<'a>> | null;
    }

    /// The daemon tried to start its agents.
    Stable standalone "daemon.autostart.report" => DaemonAutostartReport {
        /// What came of it.
        report: Json<'a>;
    }

    /// A signed marker over the agent's history.
    Reserved reserved "umbilical.checkpoint" => UmbilicalCheckpoint {}
}
