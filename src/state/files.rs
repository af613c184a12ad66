//! Small private files that survive a crash, with errors that name them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

pub(super) fn read_number(path: &Path) -> io::Result<Option<u64>> {
    let text = match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.map_err(naming(path))?,
    };
    // The line end shows that the number was not cut short.
    let number = text.strip_suffix('\n').and_then(|number| number.trim().parse::<u64>().ok());
    let fault = || damaged(path, "it should hold one number below 2^53 and a line end");
    number.filter(|&number| number < 1 << 53).map(Some).ok_or_else(fault)
}

pub(super) fn damaged(path: &Path, fault: &str) -> io::Error {
    naming(path)(io::Error::new(io::ErrorKind::InvalidData, format!("damaged: {fault}")))
}

pub(super) fn write_number(path: &Path, number: u64) -> io::Result<()> {
    write_line(path, &number.to_string())
}

/// After a crash the file holds the old line or the new one. Only its owner can read it.
pub(super) fn write_line(path: &Path, line: &str) -> io::Result<()> {
    let draft = path.with_extension("new");
    let write = || {
        let mut file = private_file().write(true).create(true).truncate(true).open(&draft)?;
        file.write_all(format!("{line}\n").as_bytes())?;
        file.sync_all()?;
        fs::rename(&draft, path)
    };
    write().map_err(naming(path))?;
    path.parent().map_or(Ok(()), sync_folder)
}

pub(crate) fn private_file() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options
}

pub(super) fn create_private_folder(path: &Path) -> io::Result<()> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path).map_err(naming(path))
}

pub(super) fn sync_folder(path: &Path) -> io::Result<()> {
    // Windows cannot open a folder as a file.
    if cfg!(unix) {
        File::open(path).and_then(|folder| folder.sync_all()).map_err(naming(path))
    } else {
        Ok(())
    }
}

pub(super) fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
