//! The spool of a state folder, where [durable](crate::Tap::durable) taps' events wait.
//!
//! A hub uses it by itself. This module is for looking into it, which works while a hub runs, and
//! for dealing with what was set aside, which takes the folder.
//!
//! ```
//! use umbilical::spool::{self, Choice};
//!
//! # let folder = tempfile::tempdir()?;
//! # umbilical::StateFolder::open(&folder)?;
//! for tap in spool::list(&folder, Choice::default())? {
//!     println!("{} of {}: {} waiting", tap.name, tap.agent_id, tap.waiting);
//! }
//! for aside in spool::set_aside(&folder, Choice::default())? {
//!     let aside = aside?;
//!     println!("{}: {}", aside.error, aside.event);
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chunk;
mod claim;
mod inspect;
mod mend;
mod shelf;
mod store;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use self::inspect::{Choice, SetAside, SpooledTap, list, set_aside};
pub use self::mend::{discard, discard_damaged, retry};
use self::writer::Writer;
use crate::state::StateFolder;
use crate::sync::lock;
use crate::tap::{Backlog, Outlet, Spool};

/// Why a spool cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("cannot use the spool {}: {fault}", path.display())]
pub struct SpoolError {
    path: PathBuf,
    fault: Fault,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error("it has format {0}, which this version does not know; upgrade umbilical")]
    Newer(i64),
    #[error("some of its events are damaged; `umbilical spool DIR --discard damaged` deletes them")]
    Damaged,
    #[error("its list of taps is damaged")]
    Inconsistent,
    #[error("its hub has shut down")]
    Closed,
}

impl Fault {
    fn in_folder(self, folder: &Path) -> SpoolError {
        SpoolError { path: store::path(folder), fault: self }
    }
}

/// A hub's spool. The file is opened for the first durable tap.
pub(crate) fn in_folder(folder: StateFolder, byte_cap: u64) -> Arc<dyn Spool> {
    Arc::new(Lazy { folder, byte_cap, writer: Mutex::default() })
}

struct Lazy {
    folder: StateFolder,
    byte_cap: u64,
    writer: Mutex<Option<Arc<Writer>>>,
}

impl Spool for Lazy {
    fn backlog(&self, outlet: &Arc<Outlet>) -> Result<Box<dyn Backlog>, String> {
        let folder = self.folder.path();
        let mut slot = lock(&self.writer);
        let writer = match slot.take() {
            Some(writer) => writer,
            None => Writer::open(folder, self.byte_cap)
                .map_err(|fault| fault.in_folder(folder).to_string())?,
        };
        Ok(Box::new(claim::Claim::new(slot.insert(writer).clone(), outlet.clone())))
    }
}

/// A stuck handler can outlive its hub, and must not write to a folder that is another's by then.
impl Drop for Lazy {
    fn drop(&mut self) {
        lock(&self.writer).iter().for_each(|writer| writer.close());
    }
}
