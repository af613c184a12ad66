//! Keeps a config's secrets out of snapshots.
//!
//! A full ADF config holds sections whose keys we do not know, so this goes by how secrets are
//! usually named and placed, and would rather mask too much.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::{Map, Value};

use crate::config::AgentConfig;
use crate::taxonomy::Rules;

const MASK: &str = "[redacted]";
/// A shorter secret is not looked for in logs, where it would match ordinary words.
const SHORTEST_SOUGHT: usize = 6;
/// Chat services put a webhook's secret in its path, as a part at least this long.
const SHORTEST_PATH_SECRET: usize = 20;

static SECRET_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let anywhere = "secret|passw|passphrase|credential|api.?key|private.?key|token([^i]|$)";
    let at_the_end = ".keys?|auth|authorization|cookie|pass|pwd|seed|jwt|dsn|creds|bearer";
    let sections = "headers|^env|env$|env.?vars|environment";
    pattern(&format!("(?i){anywhere}|({at_the_end})$|({sections})$"))
});

static URL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?x) (?<scheme> [A-Za-z][A-Za-z0-9+.-]*:// )
        (?: (?<user> [^\s"/?\#:]* (?: : [^\s"]* )? ) @ )? # People leave a password unescaped.
        (?<host> [^\s"/?\#]* ) (?<path> [^\s"?\#]* ) (?<query> [^\s"]* )"#,
    )
});

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is fixed")
}

pub(super) struct Secrets {
    pub masked_config: Value,
    /// Longest first, so that one that holds another goes whole.
    values: Vec<String>,
}

impl Secrets {
    pub fn of(config: &AgentConfig) -> Self {
        let rules = [Rules::new(None), Rules::new(config.redact_keys.as_deref())];
        let mut masker = Masker { rules, found: BTreeSet::new() };
        let mut masked_config = config.document.clone();
        masker.walk(&mut masked_config);
        for mut options in config.taps.iter().filter_map(|tap| tap.expanded_options().ok()) {
            masker.walk_members(&mut options);
        }
        if let Some(members) = masked_config.as_object_mut() {
            members.insert("id".into(), config.id.as_str().into());
            members.entry("name").or_insert(config.name.as_str().into());
        }
        let mut values = Vec::from_iter(masker.found);
        values.sort_by_key(|value| Reverse(value.len()));
        Self { masked_config, values }
    }

    /// Masks the config's secrets, and the credentials of any URL, in a log line or an error.
    pub fn scrub(&self, text: &mut String) {
        *text = mask_urls(text, |_| ());
        for value in &self.values {
            if text.contains(value) {
                *text = text.replace(value, MASK);
            }
        }
    }
}

struct Masker {
    rules: [Rules; 2],
    found: BTreeSet<String>,
}

impl Masker {
    fn is_secret_name(&self, name: &str) -> bool {
        name != "redact_keys" && (self.is_credential(name) || SECRET_NAME.is_match(name))
    }

    fn is_credential(&self, name: &str) -> bool {
        self.rules.iter().any(|rules| rules.is_credential_key(name))
    }

    fn walk(&mut self, value: &mut Value) {
        match value {
            Value::String(text) => *text = mask_urls(text, |secret| self.note(secret)),
            Value::Array(items) => self.walk_items(items),
            Value::Object(members) => self.walk_members(members),
            _ => {}
        }
    }

    /// A list may be a command's arguments: `--api-key X`, `--token=X` or `API_KEY=X`.
    fn walk_items(&mut self, items: &mut [Value]) {
        let mut follows_flag = false;
        for item in items {
            let text = item.as_str().unwrap_or_default().to_owned();
            let is_word = |name: &str| !name.contains([' ', '/']) && self.is_secret_name(name);
            let setting = text.split_once(['=', ':']).filter(|(name, _)| is_word(name));
            let is_flag = setting.is_none() && text.starts_with('-') && is_word(&text);
            if follows_flag {
                self.hide(item);
            } else if let Some((name, secret)) = setting {
                self.note(secret);
                *item = format!("{}{MASK}", &text[..=name.len()]).into();
            } else {
                self.walk(item);
            }
            follows_flag = is_flag;
        }
    }

    /// An object may be one setting: `{"key": "API_KEY", "value": X}`.
    fn walk_members(&mut self, members: &mut Map<String, Value>) {
        let is_setting = members.contains_key("value");
        let names_a_secret = |label| {
            members.get(label).and_then(Value::as_str).is_some_and(|name| self.is_secret_name(name))
        };
        let has_secret_value = names_a_secret("key") || names_a_secret("name");
        for (name, value) in members {
            let is_secret = match name.as_str() {
                "value" if has_secret_value => true,
                "key" => !is_setting,
                name if value.is_number() => self.is_credential(name),
                name => self.is_secret_name(name),
            };
            if is_secret { self.hide(value) } else { self.walk(value) }
        }
    }

    /// Masks every value inside, and keeps the names.
    fn hide(&mut self, value: &mut Value) {
        match value {
            Value::Null | Value::Bool(_) => {}
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide(item)),
            Value::Object(members) => {
                let is_setting = members.contains_key("value");
                let is_label = |name: &str| is_setting && matches!(name, "key" | "name");
                let values = members.iter_mut().filter(|(name, _)| !is_label(name));
                values.for_each(|(_, value)| self.hide(value));
            }
            _ => {
                self.note(value.as_str().unwrap_or_default());
                *value = MASK.into();
            }
        }
    }

    /// Also notes what follows a scheme such as `Bearer`.
    fn note(&mut self, secret: &str) {
        let forms = [secret.trim(), secret.rsplit(' ').next().unwrap_or_default()];
        let sought = forms.into_iter().filter(|form| form.len() >= SHORTEST_SOUGHT);
        self.found.extend(sought.map(String::from));
    }
}

fn mask_urls(text: &str, mut note: impl FnMut(&str)) -> String {
    let mut hide = |secret: &str| {
        note(secret);
        MASK
    };
    let masked = URL.replace_all(text, |url: &Captures| {
        let mut masked = url["scheme"].to_owned();
        if let Some(user) = url.name("user").map(|user| user.as_str()) {
            masked.extend([hide(user.split_once(':').map_or(user, |(_, password)| password)), "@"]);
        }
        masked += &url["host"];
        for part in url["path"].split('/').skip(1) {
            let is_wordy =
                part.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_.".contains(&byte));
            let is_secret = part.len() >= SHORTEST_PATH_SECRET && !is_wordy;
            masked.extend(["/", if is_secret { hide(part) } else { part }]);
        }
        for pair in url["query"].split_inclusive('&') {
            let value = pair.trim_end_matches('&');
            let name_len =
                value.find('=').map_or(usize::from(value.starts_with(['?', '#'])), |at| at + 1);
            masked.extend([&value[..name_len], hide(&value[name_len..]), &pair[value.len()..]]);
        }
        masked
    });
    masked.into_owned()
}
