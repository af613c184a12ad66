use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::document::{self, Places, Syntax};
use super::error::Remark;
use super::field::{Field, Warnings};
use super::pattern::read_pattern;
use super::{ConfigError, ConfigWarning, TapConfig, folder};
use crate::filter::TypePattern;

const TOP_KEYS: &[&str] = &[
    "id",
    "name",
    "handle",
    "autostart",
    "umbilical_taps",
    "umbilical",
    "timers",
    "ws_connections",
    "limits",
    "security",
];

/// Everything that sets up one agent.
#[derive(Debug, Clone)]
pub struct AgentConfig {
    /// The `agent_id` of its events. See [`check_agent_id`].
    pub id: String,
    /// A name for people; by default the id.
    pub name: String,
    /// A short name for addresses.
    pub handle: Option<String>,
    /// Reported in `agent.loaded`; starting agents is up to the host.
    pub autostart: bool,
    /// The absolute path of the folder that holds its config and lambdas.
    pub folder: Option<PathBuf>,
    /// `umbilical_taps`.
    pub taps: Vec<TapConfig>,
    /// `umbilical.stream_deltas`: whether `turn.delta` is published.
    pub stream_deltas: bool,
    /// `umbilical.redact_keys`: replaces the built-in list of credential keys.
    pub redact_keys: Option<Vec<String>>,
    /// `umbilical.log`.
    pub log: LogConfig,
    /// Timers that emit `timer.fired`.
    pub timers: Vec<TimerConfig>,
    /// WebSockets that are kept open.
    pub ws_connections: Vec<WsConfig>,
    /// `limits.execution_timeout_ms`: how long one script call may take.
    pub execution_timeout: Duration,
    /// `security.allow_local_fetch`: whether scripts may reach loopback and private addresses.
    pub allow_local_fetch: bool,
    /// The config as it was written, with the keys that we ignore.
    pub document: Value,
    /// Likely mistakes, for the caller to show.
    pub warnings: Vec<ConfigWarning>,
    file: Option<String>,
    places: Arc<Places>,
}

/// The replay window's settings.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogConfig {
    /// Whether there is a window.
    pub enabled: bool,
    /// How many events it keeps.
    pub max_events: usize,
    /// Types left out, on top of `turn.delta` and `binding.flow_summary`.
    pub exclude_types: Vec<TypePattern>,
}

impl Default for LogConfig {
    fn default() -> Self {
        Self { enabled: false, max_events: 2000, exclude_types: Vec::new() }
    }
}

/// One entry of `timers`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TimerConfig {
    /// Unique among the agent's timers.
    pub id: String,
    /// `every_ms`.
    pub every: Duration,
}

/// One entry of `ws_connections`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WsConfig {
    /// Unique among the agent's connections.
    pub id: String,
    /// A `ws://` or `wss://` address.
    pub url: String,
    /// What handles incoming messages.
    pub lambda: Option<String>,
}

/// Some text cannot be an agent's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("an agent id must be 1 to 128 bytes long, without control characters")]
pub struct InvalidAgentId;

/// Checks that `id` is 1 to 128 bytes long and has no control character.
pub fn check_agent_id(id: &str) -> Result<(), InvalidAgentId> {
    let is_valid = (1..=128).contains(&id.len()) && !id.contains(char::is_control);
    is_valid.then_some(()).ok_or(InvalidAgentId)
}

impl AgentConfig {
    /// An agent with no taps and every setting at its default.
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        Self {
            name: id.clone(),
            id,
            handle: None,
            autostart: false,
            folder: None,
            taps: Vec::new(),
            stream_deltas: false,
            redact_keys: None,
            log: LogConfig::default(),
            timers: Vec::new(),
            ws_connections: Vec::new(),
            execution_timeout: Duration::from_secs(60),
            allow_local_fetch: false,
            document: Value::Object(Default::default()),
            warnings: Vec::new(),
            file: None,
            places: Arc::default(),
        }
    }

    /// Reads the `agent.jsonc`, `agent.json` or `agent.yaml` in a folder. `path` may also be a
    /// config file itself. The id defaults to the folder's name.
    pub fn from_folder(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let file = folder::read(path.as_ref())?;
        let folder_name = file.folder.file_name().unwrap_or_default().to_string_lossy();
        let mut config = Self::parse(&file.label, &file.text, file.syntax, |root| {
            let id = root.optional("id", |id| checked_id(id.text()?, id, ""))?;
            let fix = "; the folder's name is not one, so add an `id`";
            id.map_or_else(|| checked_id(folder_name.into(), root, fix), Ok)
        })?;
        config.folder = Some(file.folder);
        config.file = Some(file.label);
        Ok(config)
    }

    /// Reads JSON or JSONC text as the config of the agent `id`, whatever id the text has.
    pub fn from_json(id: &str, text: &str) -> Result<Self, ConfigError> {
        Self::parse(&label(id), text, Syntax::Jsonc, |root| {
            if let Some(written) = root.written("id").filter(|written| written.value != id) {
                written.warn_if(|| Some(format!("ignored; this config is loaded as {id:?}")));
            }
            checked_id(id.into(), root, "")
        })
    }

    /// An error about the tap `tap_name`, placed where that tap is written. It is for faults that
    /// show only on loading, such as a lambda that does not exist.
    pub fn tap_error(&self, tap_name: &str, message: impl Display) -> ConfigError {
        self.entry_error(
            ["umbilical_taps", "name", tap_name],
            format!("tap {tap_name:?}: {message}"),
        )
    }

    /// The same for the entry `id` of `ws_connections`.
    pub fn ws_error(&self, id: &str, message: impl Display) -> ConfigError {
        self.entry_error(["ws_connections", "id", id], format!("connection {id:?}: {message}"))
    }

    /// Its folder, as events and snapshots give it.
    pub(crate) fn file_path(&self) -> Option<String> {
        self.folder.as_ref().map(|folder| folder.display().to_string())
    }

    /// An error about it as a whole.
    pub(crate) fn error(&self, message: impl Display) -> ConfigError {
        Remark::about_file(&self.label(), None, message).into()
    }

    fn label(&self) -> String {
        self.file.clone().unwrap_or_else(|| label(&self.id))
    }

    fn entry_error(&self, [list, key, name]: [&str; 3], message: String) -> ConfigError {
        let (file, warnings) = (self.label(), Warnings::default());
        let root = Field::root(&file, &self.document, &self.places, &warnings);
        let entries = root.written(list).and_then(|list| list.list(|entry| Ok(entry.clone())).ok());
        let entry = entries.iter().flatten().find(|entry| entry.value[key] == name);
        entry.unwrap_or(&root).error(message)
    }

    fn parse(
        file: &str,
        text: &str,
        syntax: Syntax,
        read_id: impl FnOnce(&Field) -> Result<String, ConfigError>,
    ) -> Result<Self, ConfigError> {
        let (document, places) = document::parse(file, text, syntax)?;
        let warnings = Warnings::default();
        let root = Field::root(file, &document, &places, &warnings);
        let outcome = read_id(&root).and_then(|id| Self::new(id).with_settings(&root));
        let warnings = warnings.into_inner();
        match outcome {
            Ok(config) => Ok(Self { document, warnings, places: Arc::new(places), ..config }),
            Err(mut error) => {
                error.warnings = warnings;
                Err(error)
            }
        }
    }

    fn with_settings(mut self, root: &Field) -> Result<Self, ConfigError> {
        root.shared_section(TOP_KEYS)?;
        if let Some(taps) = root.written("taps") {
            taps.warn_if(|| Some("unknown key, ignored; did you mean `umbilical_taps`?".into()));
        }
        set(&mut self.name, root.optional("name", Field::text)?);
        self.handle = root.optional("handle", Field::text)?;
        set(&mut self.autostart, root.optional("autostart", Field::flag)?);
        let taps =
            root.optional("umbilical_taps", |taps| taps.named_list("name", TapConfig::read))?;
        set(&mut self.taps, taps);
        root.optional("umbilical", |section| {
            section.section(&["stream_deltas", "redact_keys", "log"])?;
            set(&mut self.stream_deltas, section.optional("stream_deltas", Field::flag)?);
            self.redact_keys = section.optional("redact_keys", |keys| keys.list(Field::name))?;
            section.optional("log", |log| read_log(log, &mut self.log))
        })?;
        set(&mut self.timers, root.optional("timers", |list| list.named_list("id", read_timer))?);
        let sockets = root.optional("ws_connections", |list| list.named_list("id", read_ws))?;
        self.ws_connections = sockets.into_iter().flatten().flatten().collect();
        let timeout = host_setting(root, "limits", "execution_timeout_ms", read_millis)?;
        set(&mut self.execution_timeout, timeout);
        let allow_local_fetch = host_setting(root, "security", "allow_local_fetch", Field::flag)?;
        set(&mut self.allow_local_fetch, allow_local_fetch);
        Ok(self)
    }
}

/// What stands for the file's name when there is no file.
fn label(id: &str) -> String {
    format!("config of {id:?}")
}

fn checked_id(id: String, place: &Field, fix: &str) -> Result<String, ConfigError> {
    check_agent_id(&id).map_err(|rule| place.error(format!("{rule}{fix}")))?;
    Ok(id)
}

fn set<T>(setting: &mut T, written: Option<T>) {
    if let Some(value) = written {
        *setting = value;
    }
}

/// The one key that we read from a section of the host's.
fn host_setting<'a, T>(
    root: &Field<'a>,
    section: &str,
    key: &str,
    read: impl FnOnce(&Field<'a>) -> Result<T, ConfigError>,
) -> Result<Option<T>, ConfigError> {
    let setting = root.optional(section, |section| {
        section.shared_section(&[key])?;
        section.optional(key, read)
    })?;
    Ok(setting.flatten())
}

fn read_millis(field: &Field) -> Result<Duration, ConfigError> {
    field.count().map(Duration::from_millis)
}

fn read_log(section: &Field, log: &mut LogConfig) -> Result<(), ConfigError> {
    section.section(&["enabled", "max_events", "exclude_types"])?;
    set(&mut log.enabled, section.optional("enabled", Field::flag)?);
    let max_events = section.optional("max_events", Field::count)?;
    set(&mut log.max_events, max_events.map(|count| count.try_into().unwrap_or(usize::MAX)));
    set(&mut log.exclude_types, section.optional("exclude_types", |list| list.list(read_pattern))?);
    Ok(())
}

fn read_timer(timer: &Field) -> Result<TimerConfig, ConfigError> {
    timer.section(&["id", "every_ms"])?;
    Ok(TimerConfig {
        id: timer.required("id", "\"flush\"", Field::name)?,
        every: timer.required("every_ms", "1000", read_millis)?,
    })
}

/// `None` for a connection that is switched off.
fn read_ws(socket: &Field) -> Result<Option<WsConfig>, ConfigError> {
    socket.section(&["id", "url", "lambda", "enabled"])?;
    let read_url = |url: &Field| match url.name()? {
        text if text.starts_with("ws://") || text.starts_with("wss://") => Ok(text),
        _ => Err(url.error("the address must start with ws:// or wss://")),
    };
    let config = WsConfig {
        id: socket.required("id", "\"peer\"", Field::name)?,
        url: socket.required("url", "\"wss://example.com/events\"", read_url)?,
        lambda: socket.optional("lambda", Field::name)?,
    };
    Ok(socket.optional("enabled", Field::flag)?.unwrap_or(true).then_some(config))
}
