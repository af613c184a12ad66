//! The event files named on the command line, read one after another.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::PathBuf;
use std::sync::Arc;

use umbilical::lines::{Block, Reader};

use super::exit::Failure;
use super::progress::Progress;
use super::terminal;

type Stream = Box<dyn Read + Send>;

pub struct Inputs {
    waiting: VecDeque<Input>,
    current: Option<(Arc<str>, Reader<Stream>)>,
    progress: Option<Progress>,
    bytes_before: u64,
}

struct Input {
    /// `None` is standard input.
    path: Option<PathBuf>,
    name: Arc<str>,
    /// Known for regular files.
    size: Option<u64>,
}

impl Inputs {
    /// Fails now, before any work, if one of the files cannot be read.
    pub fn check(mut paths: Vec<PathBuf>) -> Result<Self, Failure> {
        if paths.is_empty() {
            paths.push("-".into());
        }
        let waiting = paths.into_iter().map(Input::check).collect::<Result<_, _>>()?;
        Ok(Self { waiting, current: None, progress: None, bytes_before: 0 })
    }

    pub fn show_progress(&mut self) {
        self.progress = Progress::start(self.waiting.iter().map(|input| input.size).sum());
    }

    /// Fills `block` with the next lines and gives the name of their file, or `None` at the end.
    pub fn read_block(&mut self, block: &mut Block) -> Result<Option<Arc<str>>, Failure> {
        loop {
            if let Some((name, reader)) = &mut self.current
                && reader.read_block(block).map_err(|error| unreadable(name, error))?
            {
                return Ok(Some(name.clone()));
            }
            let Some(input) = self.waiting.pop_front() else { return Ok(None) };
            let mut bytes = input.open()?;
            if let Some(progress) = self.progress {
                bytes = Box::new(progress.watch(bytes, self.bytes_before));
            }
            self.bytes_before += input.size.unwrap_or(0);
            self.current = Some((input.name, Reader::new(bytes)));
        }
    }
}

impl Input {
    fn check(path: PathBuf) -> Result<Self, Failure> {
        if path.as_os_str() == "-" {
            return Ok(Self { path: None, name: "standard input".into(), size: None });
        }
        let name: Arc<str> = terminal::one_line(path.display()).into();
        let metadata = path.metadata().map_err(|error| unreadable(&name, error))?;
        if metadata.is_dir() {
            return Err(Failure::Message(format!(
                "{name} is a folder; name the event files in it"
            )));
        }
        let input =
            Self { path: Some(path), name, size: metadata.is_file().then_some(metadata.len()) };
        // Opening a named pipe would wait for its writer, and closing it would cut that writer off.
        if metadata.is_file() {
            input.open()?;
        }
        Ok(input)
    }

    fn open(&self) -> Result<Stream, Failure> {
        let Some(path) = &self.path else {
            if io::stdin().is_terminal() {
                terminal::say("reading events from the keyboard, one JSON object per line\n");
            }
            return Ok(Box::new(io::stdin()));
        };
        Ok(Box::new(File::open(path).map_err(|error| unreadable(&self.name, error))?))
    }
}

fn unreadable(name: &str, error: io::Error) -> Failure {
    Failure::Message(format!("cannot read {name}: {error}"))
}
