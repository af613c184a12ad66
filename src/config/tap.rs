use serde_json::{Map, Value};

use super::field::{Field, Result};
use super::options::{self, MissingVariable};
use super::pattern::read_pattern;
use crate::filter::{TypePattern, When};

const TAP_KEYS: &[&str] =
    &["name", "lambda", "filter", "exclude_own_origin", "max_rate_per_sec", "durable", "options"];
const FILTER_KEYS: &[&str] = &["event_types", "when", "allow_wildcard"];

/// One entry of `umbilical_taps`.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct TapConfig {
    /// Unique among the agent's taps.
    pub name: String,
    /// What handles the events: `file:function`, a registered handler's name, or `builtin:…`.
    pub lambda: String,
    /// The types that it selects. A config file cannot leave this empty.
    pub event_types: Vec<TypePattern>,
    /// A further test on each event.
    pub when: Option<When>,
    /// Whether events that its own lambda caused are kept from it.
    pub exclude_own_origin: bool,
    /// `None` is the default for its kind of lambda, and `Some(None)` is no cap.
    pub max_rate_per_sec: Option<Option<f64>>,
    /// Whether delivery is at least once, through a spool in the state folder.
    pub durable: bool,
    /// A built-in's settings as written. See [`expanded_options`](Self::expanded_options).
    pub options: Map<String, Value>,
}

impl TapConfig {
    /// A tap with every other setting at its default.
    pub fn new(
        name: impl Into<String>,
        lambda: impl Into<String>,
        event_types: Vec<TypePattern>,
    ) -> Self {
        Self {
            name: name.into(),
            lambda: lambda.into(),
            event_types,
            when: None,
            exclude_own_origin: true,
            max_rate_per_sec: None,
            durable: false,
            options: Map::new(),
        }
    }

    /// The options, with each `${NAME}` in a string at any depth replaced from the environment.
    pub fn expanded_options(&self) -> std::result::Result<Map<String, Value>, MissingVariable> {
        let mut expanded = self.options.clone();
        expanded.values_mut().try_for_each(options::expand)?;
        Ok(expanded)
    }

    pub(super) fn read(tap: &Field) -> Result<Self> {
        tap.section_with_hints(TAP_KEYS, |key| {
            FILTER_KEYS.contains(&key).then_some("move it inside `filter`")
        })?;
        let name = tap.required("name", "\"audit\"", Field::name)?;
        let lambda = tap.required("lambda", "\"builtin:stdout\"", Field::name)?;
        let (event_types, when) = tap.optional("filter", read_filter)?.ok_or_else(|| {
            tap.error(
                "a tap without `filter` gets every event; add \"filter\": {\"event_types\": [...]} \
                 to choose, or \"filter\": {\"allow_wildcard\": true} to get them all",
            )
        })?;
        Ok(Self {
            name,
            lambda,
            event_types,
            when,
            exclude_own_origin: tap.optional("exclude_own_origin", Field::flag)?.unwrap_or(true),
            max_rate_per_sec: tap
                .written("max_rate_per_sec")
                .as_ref()
                .map(read_rate)
                .transpose()?,
            durable: tap.optional("durable", Field::flag)?.unwrap_or(false),
            options: tap.optional("options", Field::object)?.cloned().unwrap_or_default(),
        })
    }
}

fn read_filter(filter: &Field) -> Result<(Vec<TypePattern>, Option<When>)> {
    filter.section_with_hints(FILTER_KEYS, |key| {
        TAP_KEYS.contains(&key).then_some("move it out of `filter`, beside `lambda`")
    })?;
    let allow_wildcard = filter.optional("allow_wildcard", Field::flag)?.unwrap_or(false);
    let event_types = filter.optional("event_types", |list| read_types(list, allow_wildcard))?;
    let event_types = match event_types {
        Some(event_types) => event_types,
        None if allow_wildcard => vec!["*".parse().expect("`*` is a pattern")],
        None => {
            return Err(filter.error(
                "`event_types` defaults to the wildcard [\"*\"]; list the types that you want, \
                 or add \"allow_wildcard\": true to the filter",
            ));
        }
    };
    Ok((event_types, filter.optional("when", read_when)?.flatten()))
}

fn read_types(list: &Field, allow_wildcard: bool) -> Result<Vec<TypePattern>> {
    let patterns = list.list(|item| match read_pattern(item)? {
        pattern if pattern.is_wildcard() && !allow_wildcard => Err(item.error(format!(
            "\"{pattern}\" is a wildcard; add \"allow_wildcard\": true to the filter, \
             or list exact types"
        ))),
        pattern => Ok(pattern),
    })?;
    if patterns.is_empty() {
        return Err(list.error("an empty list matches nothing; name a type such as \"db.write\""));
    }
    Ok(patterns)
}

/// A blank expression is no test, as in the TypeScript runtime.
fn read_when(when: &Field) -> Result<Option<When>> {
    let source = Some(when.text()?).filter(|source| !source.trim().is_empty());
    source.map(|source| When::compile(&source).map_err(|error| when.error(error))).transpose()
}

fn read_rate(rate: &Field) -> Result<Option<f64>> {
    match rate.value.as_f64() {
        Some(per_second) if per_second > 0.0 => Ok(Some(per_second)),
        _ if rate.value.is_null() => Ok(None),
        _ => Err(rate.expected("a number above 0, or null for no cap")),
    }
}
