//! How commands find a daemon on this machine.
//!
//! A daemon writes its URL to `address` in its state folder, and keeps that file locked while it
//! lives. In the default folder it leaves `running/<port>`, which names its state folder.

use std::env;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use reqwest::Url;

use super::exit::Failure;

pub const DEFAULT_ADDRESS: &str = "127.0.0.1:7385";

pub fn token_from_environment() -> Option<String> {
    let token = env::var("UMBILICAL_TOKEN").ok()?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

pub fn state_from_environment() -> Option<PathBuf> {
    env::var_os("UMBILICAL_STATE").filter(|path| !path.is_empty()).map(PathBuf::from)
}

pub fn default_state() -> Result<PathBuf, Failure> {
    let per_user = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("umbilical"));
    let homeless = || Failure::Message("this user has no home folder; give --state DIR".into());
    state_from_environment().or_else(per_user).ok_or_else(homeless)
}

fn pointer_folder() -> Option<PathBuf> {
    Some(default_state().ok()?.join("running"))
}

/// A daemon that is running now.
pub struct Running {
    pub url: Url,
    pub state: PathBuf,
}

impl Running {
    /// A file that a killed daemon left does not count: its port may be another program's by now.
    pub fn in_folder(state: &Path) -> Option<Self> {
        let file = File::open(state.join("address")).ok()?;
        matches!(file.try_lock(), Err(TryLockError::WouldBlock)).then_some(())?;
        let url = io::read_to_string(file).ok()?.trim().parse().ok()?;
        Some(Self { url, state: state.into() })
    }

    /// This user's daemons.
    pub fn all() -> Vec<Self> {
        let mut all: Vec<_> = pointers().filter_map(|pointer| Self::named_by(&pointer)).collect();
        all.sort_by(|a, b| a.state.cmp(&b.state));
        all.dedup_by(|a, b| a.state == b.state);
        all
    }

    fn named_by(pointer: &Path) -> Option<Self> {
        Self::in_folder(fs::read_to_string(pointer).ok()?.as_ref())
    }
}

fn pointers() -> impl Iterator<Item = PathBuf> {
    let entries = pointer_folder().and_then(|folder| fs::read_dir(folder).ok());
    entries.into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Where this machine reaches a daemon that listens on `address`.
pub fn reachable(mut address: SocketAddr) -> SocketAddr {
    match address {
        _ if !address.ip().is_unspecified() => {}
        SocketAddr::V4(_) => address.set_ip(Ipv4Addr::LOCALHOST.into()),
        SocketAddr::V6(_) => address.set_ip(Ipv6Addr::LOCALHOST.into()),
    }
    address
}

/// Lets commands find this daemon until it is dropped.
pub struct Announcement {
    _address: File,
    pointer: Option<PathBuf>,
}

impl Announcement {
    pub fn new(state: &Path, address: SocketAddr) -> io::Result<Self> {
        let draft = state.join("address.new");
        let mut file = File::create(&draft)?;
        writeln!(file, "http://{}", reachable(address))?;
        file.lock_shared()?;
        fs::rename(draft, state.join("address"))?;
        // A service often has no home to write to. Its clients then name the state folder.
        Ok(Self { _address: file, pointer: leave_pointer(state, address.port()) })
    }
}

fn leave_pointer(state: &Path, port: u16) -> Option<PathBuf> {
    for stale in
        pointers().filter(|old| old.extension().is_none() && Running::named_by(old).is_none())
    {
        let _ = fs::remove_file(stale);
    }
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let folder = pointer_folder()?;
    builder.recursive(true).create(&folder).ok()?;
    let (draft, pointer) = (folder.join(format!("{port}.new")), folder.join(port.to_string()));
    fs::write(&draft, state.to_str()?).and_then(|()| fs::rename(draft, &pointer)).ok()?;
    Some(pointer)
}

impl Drop for Announcement {
    fn drop(&mut self) {
        self.pointer.iter().for_each(|pointer| _ = fs::remove_file(pointer));
    }
}
