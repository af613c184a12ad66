use std::fmt::Write as _;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::files::{
    create_private_folder, damaged, naming, read_number, sync_folder, write_number,
};
use super::{SeqStore, had};

const VERSION: u64 = 1;
const SEQ_FILE: &str = "seq";

/// The most bytes of an escaped agent id in one folder name.
const NAME_BYTES: usize = 200;

/// A folder in which a hub keeps what must survive it. One process has it at a time.
///
/// ```
/// # let path = tempfile::tempdir()?;
/// let hub = umbilical::Hub::builder().state(umbilical::StateFolder::open(path.path())?).build();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct StateFolder {
    path: PathBuf,
    /// The system releases it when the process ends, however it ends.
    _lock: Arc<Lock>,
}

#[derive(Debug)]
struct Lock(File);

impl Drop for Lock {
    /// Closing is not enough: a child process that the host is starting has the file open too.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Why a state folder cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// Another hub has it open.
    #[error("the state folder {} is in use by another process; give each its own", .0.display())]
    InUse(PathBuf),
    /// It has a format that this version does not know.
    #[error("the state folder {} has format {}, and this version reads format {VERSION}; upgrade umbilical", .0.display(), .1)]
    Newer(PathBuf, u64),
    /// It cannot be read or written. The message names the file.
    #[error("cannot use the state folder: {0}")]
    Io(#[from] io::Error),
}

impl StateFolder {
    /// Opens the folder, and makes it if it is missing.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, StateError> {
        let path = std::path::absolute(&path).map_err(naming(path.as_ref()))?;
        create_private_folder(&path)?;
        let lock_path = path.join("lock");
        let lock = File::options()
            .create(true)
            .append(true)
            .open(&lock_path)
            .map_err(naming(&lock_path))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(StateError::InUse(path)),
            Err(TryLockError::Error(error)) => return Err(naming(&lock_path)(error).into()),
        }
        match read_number(&path.join("format"))? {
            Some(version) if version > VERSION => return Err(StateError::Newer(path, version)),
            Some(_) => {}
            None => write_number(&path.join("format"), VERSION)?,
        }
        Ok(Self { path, _lock: Arc::new(Lock(lock)) })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The folder of one agent's files. Any id gives a place of its own below `agents`, also on a
    /// file system that ignores case.
    pub(crate) fn agent_path(&self, agent_id: &str) -> PathBuf {
        let (mut path, mut name) = (self.path.join("agents"), String::new());
        for byte in agent_id.bytes() {
            if name.len() >= NAME_BYTES {
                path.push(std::mem::take(&mut name) + "+");
            }
            match byte {
                b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => name.push(byte.into()),
                _ => _ = write!(name, "%{byte:02x}"),
            }
        }
        path.join(name)
    }

    /// The folder appears with its `seq` in it, so one without has lost it.
    fn create_agent_folder(&self, folder: &Path, seq: u64) -> io::Result<()> {
        // No escaped id has a dot.
        let draft = folder.with_extension("new");
        create_private_folder(&draft)?;
        write_number(&draft.join(SEQ_FILE), seq)?;
        fs::rename(&draft, folder).map_err(naming(folder))?;
        let mut above = folder.ancestors().skip(1).take_while(|up| up.starts_with(&self.path));
        above.try_for_each(sync_folder)
    }
}

impl SeqStore for StateFolder {
    fn load(&self, agent_id: &str) -> io::Result<u64> {
        let folder = self.agent_path(agent_id);
        let file = folder.join(SEQ_FILE);
        match read_number(&file)? {
            Some(seq) => Ok(seq),
            None if folder.is_dir() => Err(damaged(&file, "it is missing from its agent's folder")),
            None => had::never(&self.path, &folder).map(|()| 0).map_err(naming(&folder)),
        }
    }

    fn save(&self, agent_id: &str, seq: u64) -> io::Result<()> {
        let folder = self.agent_path(agent_id);
        if folder.is_dir() {
            write_number(&folder.join(SEQ_FILE), seq)?;
        } else {
            self.create_agent_folder(&folder, seq)?;
        }
        had::note(&self.path, &folder)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_of_the_descriptor_as_a_child_has_does_not_keep_the_lock() {
        let path = tempfile::tempdir().unwrap();
        let folder = StateFolder::open(&path).unwrap();
        let _in_child = folder._lock.0.try_clone().unwrap();
        drop(folder);
        StateFolder::open(&path).unwrap();
    }
}
