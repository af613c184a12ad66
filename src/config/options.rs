//! `${ENV_NAME}` in a tap's options.

use serde_json::Value;

/// An option names an environment variable that has no usable value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("an option uses ${{{name}}}; set the environment variable {name}")]
pub struct MissingVariable {
    /// The variable's name.
    pub name: String,
}

pub(super) fn expand(value: &mut Value) -> Result<(), MissingVariable> {
    match value {
        Value::String(text) => *text = expand_text(text)?,
        Value::Array(items) => items.iter_mut().try_for_each(expand)?,
        Value::Object(members) => members.values_mut().try_for_each(expand)?,
        _ => {}
    }
    Ok(())
}

fn expand_text(text: &str) -> Result<String, MissingVariable> {
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mut parts = text.split("${");
    let mut expanded = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.split_once('}').filter(|(name, _)| is_name(name)) {
            Some((name, rest)) => {
                let value =
                    std::env::var(name).map_err(|_| MissingVariable { name: name.into() })?;
                expanded.extend([&value, rest]);
            }
            None => expanded.extend(["${", part]),
        }
    }
    Ok(expanded)
}
