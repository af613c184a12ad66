//! What the daemon keeps in the state folder: its token, and how far its cursors may have come.

use std::fs;
use std::io;
use std::path::Path;

use super::files::{naming, read_number, write_line, write_number};
use super::{StateFolder, had};

const TOKEN_FILE: &str = "token";
const CURSOR_FILE: &str = "cursor";

impl StateFolder {
    /// The token that a daemon minted into the folder at `path`, which may be in use.
    pub fn token_in(path: impl AsRef<Path>) -> io::Result<Option<String>> {
        let file = path.as_ref().join(TOKEN_FILE);
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            read => read.map_err(naming(&file))?,
        };
        let token = text.trim_start_matches('\u{feff}').trim();
        Ok((!token.is_empty()).then(|| token.into()))
    }

    /// The saved token, or else `fresh`. It is saved anew either way, which makes its file private.
    pub(crate) fn token_or(&self, fresh: String) -> io::Result<String> {
        let token = Self::token_in(self.path())?.unwrap_or(fresh);
        write_line(&self.path().join(TOKEN_FILE), &token)?;
        Ok(token)
    }

    /// The highest cursor that an earlier daemon may have used.
    pub(crate) fn load_cursor(&self) -> io::Result<Option<u64>> {
        let file = self.path().join(CURSOR_FILE);
        match read_number(&file)? {
            None => had::never(self.path(), &file).map(|()| None).map_err(naming(&file)),
            cursor => Ok(cursor),
        }
    }

    pub(crate) fn save_cursor(&self, cursor: u64) -> io::Result<()> {
        let file = self.path().join(CURSOR_FILE);
        write_number(&file, cursor)?;
        had::note(self.path(), &file)
    }
}
