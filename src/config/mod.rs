//! An agent's settings, from its folder or from code.
//!
//! ```
//! use umbilical::config::AgentConfig;
//!
//! let config = AgentConfig::from_json("coder", r#"{
//!     "umbilical_taps": [
//!         {"name": "sql", "lambda": "builtin:stdout", "filter": {"event_types": ["db.write"]}}
//!     ]
//! }"#)?;
//! assert_eq!(config.taps[0].name, "sql");
//! # Ok::<(), umbilical::config::ConfigError>(())
//! ```

mod agent;
mod document;
mod error;
mod field;
mod folder;
mod options;
mod pattern;
mod tap;

pub use agent::{AgentConfig, InvalidAgentId, LogConfig, TimerConfig, WsConfig, check_agent_id};
pub use error::{ConfigError, ConfigWarning};
#[cfg(feature = "server")]
pub(crate) use folder::FILE_NAMES;
pub use options::MissingVariable;
pub use pattern::unknown_type_warning;
pub use tap::TapConfig;
