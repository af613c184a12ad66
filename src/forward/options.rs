//! Reads a built-in's `options`. Any value may be a credential, so no message repeats one.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::agent::TapSite;
use crate::taxonomy::nearest_name;

pub(super) struct Options<'a> {
    site: &'a TapSite<'a>,
    values: Map<String, Value>,
    /// The keys that have been asked for.
    known: Vec<&'static str>,
}

impl<'a> Options<'a> {
    pub fn of(site: &'a TapSite) -> Result<Self, String> {
        let values = site.tap.expanded_options().map_err(|error| error.to_string())?;
        Ok(Self { site, values, known: Vec::new() })
    }

    pub fn get<T>(
        &mut self,
        key: &'static str,
        expected: &str,
        read: impl FnOnce(&Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        self.known.push(key);
        let value = self.values.get(key).filter(|value| !value.is_null());
        value.map(|it| read(it).ok_or(format!("options.{key} must be {expected}"))).transpose()
    }

    pub fn url(&mut self, example: &str) -> Result<String, String> {
        let lambda = &self.site.tap.lambda;
        self.text("url")?.ok_or_else(|| {
            format!("{lambda} needs a url: add \"options\": {{\"url\": {example:?}}}")
        })
    }

    pub fn text(&mut self, key: &'static str) -> Result<Option<String>, String> {
        self.get(key, "a string", |value| value.as_str().map(Into::into))
    }

    /// Also takes digits in a string, which is what `${NAME}` gives.
    pub fn number(&mut self, key: &'static str, least: u64) -> Result<Option<u64>, String> {
        self.get(key, &format!("a whole number from {least} to 2^53 - 1"), |value| {
            let number = value.as_u64().or_else(|| value.as_str()?.parse().ok())?;
            (least..1 << 53).contains(&number).then_some(number)
        })
    }

    pub fn millis(
        &mut self,
        key: &'static str,
        least: u64,
        default: u64,
    ) -> Result<Duration, String> {
        Ok(Duration::from_millis(self.number(key, least)?.unwrap_or(default)))
    }

    /// The time that one try may take.
    pub fn timeout(&mut self) -> Result<Duration, String> {
        self.millis("timeout_ms", 1, 10_000)
    }

    /// How long a tap that is not durable keeps trying.
    pub fn retry_for(&mut self) -> Result<Duration, String> {
        self.millis("retry_for_ms", 0, 15_000)
    }

    /// A file that can be read, from the agent's folder.
    pub fn file(&mut self, key: &'static str) -> Result<Option<PathBuf>, String> {
        let Some(name) = self.text(key)? else { return Ok(None) };
        let path = self.site.config.folder.clone().unwrap_or_default().join(name);
        std::fs::File::open(&path)
            .map_err(|error| format!("cannot read options.{key}: {error}"))?;
        Ok(Some(path))
    }

    /// Warns of the keys that nobody asked for.
    pub fn finish(self) {
        let (agent, tap) = (&self.site.config.id, &self.site.tap.name);
        for key in self.values.keys().filter(|key| !self.known.contains(&key.as_str())) {
            let hint = match nearest_name(key, self.known.iter().copied()) {
                Some(nearest) => format!("did you mean {nearest:?}?"),
                None => format!("the known ones are: {}", self.known.join(", ")),
            };
            tracing::warn!(agent, "tap {tap:?}: unknown option {key:?}; {hint}");
        }
    }
}
