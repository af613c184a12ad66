//! Tells what a state folder has lost from what it never had.
//!
//! Whatever must not silently start again gets an empty file of the same name below `had`.

use std::io;
use std::path::{Path, PathBuf};

use super::files::{create_private_folder, naming, private_file};

/// Call it once `item` is safely on disk. A note that a crash loses is made again the next time.
pub(crate) fn note(state: &Path, item: &Path) -> io::Result<()> {
    let note = note_of(state, item);
    note.parent().map_or(Ok(()), create_private_folder)?;
    private_file().create(true).append(true).open(&note).map(drop).map_err(naming(&note))
}

/// For an `item` that is absent or empty: fails unless that is because it is new.
pub(crate) fn never(state: &Path, item: &Path) -> io::Result<()> {
    let note = note_of(state, item);
    if !note.try_exists().map_err(naming(&note))? {
        return Ok(());
    }
    let fix = format!("restore it, or delete {} to start it afresh", note.display());
    Err(io::Error::new(io::ErrorKind::InvalidData, format!("it was deleted or emptied; {fix}")))
}

fn note_of(state: &Path, item: &Path) -> PathBuf {
    state.join("had").join(item.strip_prefix(state).expect("an item is inside its folder"))
}
