//! A lambda's modules: found inside the agent's folder, and stripped of their types.

mod reads;
mod transpile;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(super) use self::reads::Reads;
pub(super) use self::transpile::{Module, transpile};
use crate::sync::lock;

const EXTENSIONS: [&str; 4] = [".ts", ".js", ".mts", ".mjs"];
const MAX_SOURCE_BYTES: u64 = 8 << 20;
const EXAMPLE: &str = "\"lib/orders.ts:onEvent\"";

/// A lambda's code. Each file is read once, so a restarted engine runs what was checked.
pub(super) struct Program {
    /// The two halves of `path:function`.
    pub path: String,
    pub function: String,
    folder: PathBuf,
    /// By the path that was asked for, from the folder.
    found: Mutex<HashMap<String, Arc<Module>>>,
}

impl Program {
    /// Whether `lambda` is meant as a script, rightly written or not.
    pub fn is_named_by(lambda: &str) -> bool {
        let path = lambda.rsplit_once(':').map_or(lambda, |(path, _)| path);
        is_script(path) || path.contains('/')
    }

    pub fn open(lambda: &str, folder: Option<&Path>) -> Result<Self, String> {
        let is_name = |name: &str| {
            name.starts_with(|char: char| !char.is_ascii_digit())
                && name.chars().all(|char| char.is_alphanumeric() || matches!(char, '_' | '$'))
        };
        let Some((path, function)) = lambda.rsplit_once(':').filter(|(_, name)| is_name(name))
        else {
            return Err(format!("{lambda:?} must name a file and its function, as in {EXAMPLE}"));
        };
        let folder = folder.ok_or("a script needs an agent that is loaded from a folder")?;
        let folder = folder.canonicalize();
        let folder = folder.map_err(|error| format!("cannot open the agent's folder: {error}"))?;
        Ok(Self { path: path.into(), function: function.into(), folder, found: Mutex::default() })
    }

    /// The module that the lambda names.
    pub fn main(&self) -> Result<Arc<Module>, String> {
        self.find(Path::new(""), &self.path)
    }

    /// The module that the module `from` imports as `specifier`.
    pub fn import(&self, from: &str, specifier: &str) -> Result<Arc<Module>, String> {
        let found = if specifier.starts_with("./") || specifier.starts_with("../") {
            self.find(Path::new(from).parent().unwrap_or(Path::new("")), specifier)
        } else {
            Err("only files of the agent's folder can be imported, by a path that starts with \
                 ./ or ../"
                .into())
        };
        found.map_err(|fault| format!("{from} imports {specifier:?}: {fault}"))
    }

    pub fn module(&self, name: &str) -> Option<Arc<Module>> {
        lock(&self.found).values().find(|module| module.name == name).cloned()
    }

    pub fn has_changed(&self) -> bool {
        let modules: Vec<_> = lock(&self.found).values().cloned().collect();
        let text_of = |module: &Module| read(&self.folder.join(&module.name));
        !modules.iter().all(|module| text_of(module).is_ok_and(|text| module.is_made_from(&text)))
    }

    fn find(&self, base: &Path, relative: &str) -> Result<Arc<Module>, String> {
        let outside = || format!("{relative} is outside the agent's folder");
        let asked = normalized(&base.join(relative)).ok_or_else(outside)?;
        if let Some(module) = lock(&self.found).get(&asked) {
            return Ok(module.clone());
        }
        let file =
            candidates(&asked).map(|name| self.folder.join(name)).find(|file| file.is_file());
        let file =
            file.ok_or_else(|| format!("there is no script {asked} in the agent's folder"))?;
        let unreadable = |error: io::Error| format!("{asked} cannot be read: {error}");
        // A link may lead anywhere.
        let file = file.canonicalize().map_err(unreadable)?;
        let name = file.strip_prefix(&self.folder).ok().and_then(normalized).ok_or_else(outside)?;
        let module = match self.module(&name) {
            Some(module) => module,
            None => Arc::new(transpile(&name, &read(&file).map_err(unreadable)?)?),
        };
        lock(&self.found).insert(asked, module.clone());
        Ok(module)
    }

    /// Makes the stack frames in `text` name places in the files as they were written.
    pub fn with_true_places(&self, text: &str) -> String {
        let lines = text.trim_end_matches('\n').split('\n');
        let lines = lines.filter_map(|line| match line.strip_prefix("    at ") {
            Some(frame) if frame.contains("umbilical:") || frame.ends_with("(native)") => None,
            Some(frame) => Some(self.true_frame(frame).unwrap_or_else(|| line.into())),
            None => Some(line.into()),
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    /// A frame reads `function (file:line:column)`, or is only the place.
    fn true_frame(&self, frame: &str) -> Option<String> {
        let (function, place) = match frame.strip_suffix(')') {
            Some(frame) => frame.split_once(" (")?,
            None => ("<anonymous>", frame),
        };
        let mut parts = place.rsplitn(3, ':');
        let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        let module = self.module(parts.next()?)?;
        let (line, column) = module.written_place(line, column)?;
        Some(format!("    at {function} ({}:{line}:{column})", module.name))
    }
}

fn is_script(path: &str) -> bool {
    EXTENSIONS.iter().any(|extension| path.ends_with(extension))
}

/// `None` if the path leaves the folder that it starts in.
fn normalized(path: &Path) -> Option<String> {
    let mut parts = Vec::new();
    for component in path.components() {
        match component {
            Component::Normal(part) => parts.push(part.to_str()?),
            Component::ParentDir => _ = parts.pop()?,
            Component::CurDir => {}
            Component::RootDir | Component::Prefix(_) => return None,
        }
    }
    Some(parts.join("/"))
}

/// The files that a path can stand for, as TypeScript has it.
fn candidates(asked: &str) -> impl Iterator<Item = String> {
    let typescript = asked.strip_suffix("js").map(|stem| format!("{stem}ts"));
    let completed = [".ts", ".js", "/index.ts", "/index.js"].map(|end| format!("{asked}{end}"));
    let all = [asked.to_owned()].into_iter().chain(typescript).chain(completed);
    all.filter(|name| is_script(name)).map(|name| name.trim_start_matches('/').into())
}

fn read(file: &Path) -> io::Result<String> {
    let (file, mut text) = (File::open(file)?, String::new());
    if file.metadata()?.len() > MAX_SOURCE_BYTES {
        return Err(io::Error::other("a script can be at most 8 MiB"));
    }
    crate::lines::utf8(file).read_to_string(&mut text)?;
    Ok(text)
}
