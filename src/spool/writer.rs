//! Group commit: one thread writes what all taps have gathered since the last commit.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::task::Wake;
use std::thread;
use std::time::Duration;

use foldhash::HashMap;
use rusqlite::Connection;

use super::Fault;
use super::chunk::Chunk;
use super::shelf::{Committer, Shelf};
use super::store::{self, Extent, Label};
use crate::sync::lock;

const RETRY_AFTER: Duration = Duration::from_millis(200);
const IDLE_THREAD_LIFE: Duration = Duration::from_secs(2);

pub(super) struct Writer {
    folder: PathBuf,
    byte_cap: u64,
    disk: Mutex<Option<Disk>>,
    /// A connection of their own, so that readers never wait for a commit.
    pub reader: Mutex<Option<Connection>>,
    shelves: Mutex<Shelves>,
    list: Mutex<List>,
    called: Condvar,
}

struct Disk {
    connection: Connection,
    bytes: u64,
    set_aside_bytes: u64,
}

struct Shelves {
    by_name: HashMap<(Arc<str>, String), Arc<Shelf>>,
    last_id: i64,
    /// The number of shelves at which unused ones are next dropped.
    sweep_at: usize,
}

/// The shelves that may have something to write.
#[derive(Default)]
struct List {
    shelves: Vec<Arc<Shelf>>,
    has_thread: bool,
    is_waiting: bool,
}

impl Committer for Writer {
    fn call(self: Arc<Self>, shelf: Arc<Shelf>) {
        if shelf.is_listed.swap(true, AcqRel) {
            return;
        }
        let mut list = lock(&self.list);
        list.shelves.push(shelf);
        if std::mem::take(&mut list.is_waiting) {
            self.called.notify_one();
        } else if !list.has_thread {
            let (thread, writer) = (thread::Builder::new(), self.clone());
            let spawned = thread.name("umbilical-spool".into()).spawn(move || writer.work());
            list.has_thread = spawned
                .inspect_err(|error| tracing::error!("no thread for the spool: {error}"))
                .is_ok();
        }
    }
}

impl Writer {
    pub fn open(folder: &Path, byte_cap: u64) -> Result<Arc<Self>, Fault> {
        let connection = store::open_to_write(folder)?;
        store::forget_empty_taps(&connection)?;
        let (taps, reader) = (store::taps(&connection)?, store::connect(folder)?);
        let bytes = taps.iter().map(|(_, extent)| extent.bytes).sum();
        let set_aside_bytes = store::set_aside_bytes(&connection)?;
        let last_id = taps.iter().map(|(label, _)| label.id).max().unwrap_or(0);
        Ok(Arc::new_cyclic(|writer: &Weak<Self>| {
            let shelve = |(label, extent): (Label, Extent)| {
                let key = (label.agent_id.clone(), label.name.clone());
                (key, Shelf::new(label, extent, writer.clone()))
            };
            let by_name = taps.into_iter().map(shelve).collect();
            Self {
                folder: folder.into(),
                byte_cap,
                disk: Mutex::new(Some(Disk { connection, bytes, set_aside_bytes })),
                reader: Mutex::new(Some(reader)),
                shelves: Mutex::new(Shelves { by_name, last_id, sweep_at: 0 }),
                list: Mutex::default(),
                called: Condvar::new(),
            }
        }))
    }

    pub fn close(&self) {
        lock(&self.reader).take();
        lock(&self.disk).take();
    }

    pub fn describe(&self, fault: Fault) -> String {
        fault.in_folder(&self.folder).to_string()
    }

    pub fn shelf(self: &Arc<Self>, agent_id: Arc<str>, name: &str) -> Arc<Shelf> {
        let Shelves { by_name, last_id, sweep_at } = &mut *lock(&self.shelves);
        if by_name.len() >= *sweep_at {
            by_name.retain(|_, it| Arc::strong_count(it) > 1 || lock(&it.state).saved.bytes > 0);
            *sweep_at = 2 * by_name.len() + 64;
        }
        let shelf = by_name.entry((agent_id.clone(), name.into())).or_insert_with(|| {
            *last_id += 1;
            let label = Label { id: *last_id, agent_id, name: name.into() };
            Shelf::new(label, Extent::default(), Arc::downgrade(self) as _)
        });
        shelf.clone()
    }

    fn work(&self) {
        let (mut chunk, mut full) = (Chunk::default(), Vec::new());
        while let Some(shelves) = self.next_group(&mut full) {
            let Err(fault) = self.commit(&shelves, true, &mut chunk, &mut full) else { continue };
            // On a full disk, removing what has been delivered may be what makes room.
            let is_closed = matches!(fault, Fault::Closed);
            _ = self.commit(&shelves, false, &mut chunk, &mut full);
            let error = self.describe(fault);
            shelves.iter().for_each(|shelf| shelf.failed(&error));
            if !is_closed {
                thread::sleep(RETRY_AFTER);
                shelves.into_iter().for_each(Wake::wake);
            }
        }
    }

    /// Waits for shelves to be listed. `None` ends the thread.
    fn next_group(&self, full: &mut Vec<Arc<Shelf>>) -> Option<Vec<Arc<Shelf>>> {
        let mut has_shrunk = false;
        loop {
            // A full shelf has left no waker with its queue, so nothing tells us when that ends.
            full.extract_if(.., |shelf| shelf.is_ending()).for_each(Wake::wake);
            let patience = match (has_shrunk, full.is_empty()) {
                (true, _) => Duration::ZERO,
                (false, true) => IDLE_THREAD_LIFE,
                (false, false) => RETRY_AFTER,
            };
            let mut list = lock(&self.list);
            list.is_waiting = true;
            let waited = self.called.wait_timeout_while(list, patience, |it| it.shelves.is_empty());
            let mut list = waited.unwrap_or_else(PoisonError::into_inner).0;
            list.is_waiting = false;
            if !list.shelves.is_empty() {
                let shelves = std::mem::take(&mut list.shelves);
                shelves.iter().for_each(|shelf| _ = shelf.is_listed.swap(false, AcqRel));
                return Some(shelves);
            }
            drop(list);
            has_shrunk = self.tidy();
            let mut list = lock(&self.list);
            if !has_shrunk && full.is_empty() && list.shelves.is_empty() {
                list.has_thread = false;
                return None;
            }
        }
    }

    /// Says whether the file has shrunk.
    fn tidy(&self) -> bool {
        let disk = lock(&self.disk);
        let Some(Disk { connection, .. }) = &*disk else { return false };
        let tidied = store::forget_empty_taps(connection).and_then(|()| store::shrink(connection));
        tidied.unwrap_or(false)
    }

    /// `full` holds the shelves that wait for room.
    fn commit(
        &self,
        shelves: &[Arc<Shelf>],
        takes_events: bool,
        chunk: &mut Chunk,
        full: &mut Vec<Arc<Shelf>>,
    ) -> Result<(), Fault> {
        let mut guard = lock(&self.disk);
        let disk = guard.as_mut().ok_or(Fault::Closed)?;
        let transaction = disk.connection.transaction()?;
        let (mut bytes, mut set_aside_bytes) = (disk.bytes, disk.set_aside_bytes);
        let mut entries = Vec::with_capacity(shelves.len());
        for shelf in shelves {
            let mut entry = shelf.gather(takes_events.then(|| self.byte_cap.saturating_sub(bytes)));
            set_aside_bytes += shelf.write(&transaction, &mut entry, chunk)?;
            bytes = bytes + entry.after.bytes - entry.before.bytes;
            entries.push(entry);
        }
        let mut evicted = 0;
        if set_aside_bytes > disk.set_aside_bytes.max(self.byte_cap / 4) {
            evicted = store::halve_set_aside(&transaction)?;
            set_aside_bytes = store::set_aside_bytes(&transaction)?;
        }
        transaction.commit()?;
        (disk.bytes, disk.set_aside_bytes) = (bytes, set_aside_bytes);
        drop(guard);
        if evicted > 0 {
            tracing::warn!(
                "removed the {evicted} oldest set-aside events, to keep the spool's cap"
            );
        }
        for (shelf, entry) in shelves.iter().zip(&entries) {
            shelf.committed(entry, takes_events);
            if entry.is_full && !full.iter().any(|other| Arc::ptr_eq(other, shelf)) {
                full.push(shelf.clone());
            }
        }
        if entries.iter().any(|entry| entry.after.done > entry.before.done) {
            full.drain(..).for_each(Wake::wake);
        }
        Ok(())
    }
}
