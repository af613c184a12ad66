//! Finds and reads the config file of an agent's folder.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::document::{MAX_BYTES, Syntax, TOO_LARGE};
use super::error::{ConfigError, Remark};

pub(crate) const FILE_NAMES: [&str; 4] = ["agent.jsonc", "agent.json", "agent.yaml", "agent.yml"];

pub(super) struct ConfigFile {
    /// The file's path as the user would write it.
    pub label: String,
    /// The absolute path of the folder that holds it.
    pub folder: PathBuf,
    pub text: String,
    pub syntax: Syntax,
}

/// Reads the config at `path`, which is the file or its folder.
pub(super) fn read(path: &Path) -> Result<ConfigFile, ConfigError> {
    let file = if path.is_dir() { only_config_in(path)? } else { path.to_owned() };
    let unreadable = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound => fault(&file, "not found; name an agent's folder or config file"),
        _ => fault(&file, format!("cannot be read: {error}")),
    };
    let (mut bytes, input) = (Vec::new(), File::open(&file).map_err(unreadable)?);
    let mut input = crate::lines::utf8(input).take(MAX_BYTES as u64 + 1);
    if input.read_to_end(&mut bytes).map_err(unreadable)? > MAX_BYTES {
        return Err(fault(&file, TOO_LARGE));
    }
    let text = String::from_utf8(bytes)
        .map_err(|_| fault(&file, "it is not UTF-8 text; save it as UTF-8"))?;
    let folder = file.parent().filter(|parent| *parent != "").unwrap_or(Path::new("."));
    let is_yaml = file
        .extension()
        .is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"));
    Ok(ConfigFile {
        label: file.display().to_string(),
        folder: absolute(folder).map_err(unreadable)?,
        text,
        syntax: if is_yaml { Syntax::Yaml } else { Syntax::Jsonc },
    })
}

/// Keeps a link's own name, which is the agent's default id; only `..` has to be resolved.
fn absolute(folder: &Path) -> io::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    if folder.file_name().is_some() { Ok(folder) } else { folder.canonicalize() }
}

fn only_config_in(folder: &Path) -> Result<PathBuf, ConfigError> {
    let found: Vec<_> = FILE_NAMES.into_iter().filter(|name| folder.join(name).exists()).collect();
    match found[..] {
        [name] => Ok(folder.join(name)),
        [] => Err(fault(folder, "no config here; add agent.jsonc, agent.json or agent.yaml")),
        _ => Err(fault(folder, format!("it has {}; keep only one", found.join(" and ")))),
    }
}

fn fault(path: &Path, message: impl Display) -> ConfigError {
    Remark::about_file(&path.display().to_string(), None, message).into()
}
