//! Finding a payload's fields: each object is scanned once per event, for all the keys wanted of it.

use std::cell::Cell;

use super::names::Names;
use crate::event::{Envelope, Payload};
use crate::json::{self, Initials, Raw, Text};

/// A thread keeps a decoding buffer up to this size between events.
const KEPT_BYTES: usize = 256 << 10;

/// A place in [`Paths`].
pub(super) type Slot = usize;

/// The payload itself.
pub(super) const ROOT: Slot = 0;

/// The constant paths into the payload that some expressions read, as a tree of slots.
pub(super) struct Paths(Vec<Path>);

#[derive(Default)]
struct Path {
    parent: Slot,
    key: Box<str>,
    children: Names,
    /// Sieves out most other keys by their first two bytes.
    initials: Initials,
}

impl Paths {
    pub fn new() -> Self {
        Self(vec![Path::default()])
    }

    pub fn add(&mut self, parent: Slot, key: &str) -> Slot {
        let next = self.0.len();
        self.0[parent].initials.add(key);
        let slot = self.0[parent].children.add(key, next);
        if slot == next {
            self.0.push(Path { parent, key: key.into(), ..Path::default() });
        }
        slot
    }

    /// The slot and the value of the payload's `nth` member by its outline, if that is wanted.
    #[inline(always)]
    pub fn outlined<'p>(&self, payload: Payload<'p>, nth: usize) -> Option<(Slot, Raw<'p>)> {
        let root = &self.0[ROOT];
        let (key, value) = json::member_at(payload.raw(), payload.outline, nth, root.initials)?;
        Some((root.children.find(key)?, value))
    }

    /// Adds all of `other`, and gives the slot here of each slot there.
    pub fn merge(&mut self, other: &Self) -> Box<[Slot]> {
        let mut slots = vec![ROOT];
        for path in &other.0[1..] {
            slots.push(self.add(slots[path.parent], &path.key));
        }
        slots.into()
    }
}

/// Working memory. It belongs to the thread, so that an idle agent's filters hold none.
#[derive(Default)]
struct Scratch {
    /// Counts events, so that nothing needs clearing between them.
    now: u64,
    marks: Vec<Mark>,
    top_level: Vec<Slot>,
    decoded: String,
    /// The event, address and length of the text in `decoded`.
    decoded_from: (u64, usize, usize),
}

#[derive(Default, Clone, Copy)]
struct Mark {
    scanned_at: u64,
    found_at: u64,
    start: usize,
    end: usize,
}

thread_local! {
    static SCRATCH: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// One event, and what has been found in it so far.
pub(super) struct Fields<'e> {
    pub event: &'e Envelope<'e>,
    paths: &'e [Path],
    scratch: &'e mut Scratch,
}

impl<'e> Fields<'e> {
    #[inline(always)]
    pub fn with<T>(paths: &Paths, event: &Envelope, read: impl FnOnce(&mut Fields) -> T) -> T {
        let mut scratch = SCRATCH.try_with(Cell::take).ok().flatten().unwrap_or_default();
        scratch.now += 1;
        if scratch.marks.len() < paths.0.len() {
            scratch.marks.resize(paths.0.len(), Mark::default());
        }
        let result = read(&mut Fields { event, paths: &paths.0, scratch: &mut scratch });
        if scratch.decoded.capacity() > KEPT_BYTES {
            scratch.decoded = String::new();
        }
        // A thread that is ending has nowhere to keep it.
        _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
        result
    }

    /// The value at `slot`. `object` is the value at its parent.
    #[inline(always)]
    pub fn get(&mut self, slot: Slot, object: Raw) -> Option<Raw<'e>> {
        self.scan_once(self.paths[slot].parent, object);
        self.found(slot)
    }

    #[inline(always)]
    fn found(&self, slot: Slot) -> Option<Raw<'e>> {
        let mark = &self.scratch.marks[slot];
        if mark.found_at != self.scratch.now {
            return None;
        }
        self.event.payload.as_str().get(mark.start..mark.end).map(Raw::trusted)
    }

    /// The value at a slot right under the root.
    #[inline(always)]
    pub fn get_top_level(&mut self, slot: Slot) -> Option<Raw<'e>> {
        self.scan_once(ROOT, self.event.payload.raw());
        self.found(slot)
    }

    /// The `nth` of the slots right under the root that this payload has.
    #[inline]
    pub fn top_level(&mut self, nth: usize) -> Option<Slot> {
        self.scan_once(ROOT, self.event.payload.raw());
        self.scratch.top_level.get(nth).copied()
    }

    #[inline(always)]
    fn scan_once(&mut self, slot: Slot, object: Raw) {
        if self.scratch.marks[slot].scanned_at != self.scratch.now {
            self.scan(slot, object);
        }
    }

    #[inline(never)]
    fn scan(&mut self, slot: Slot, object: Raw) {
        let Scratch { now, marks, top_level, .. } = &mut *self.scratch;
        let (path, origin) = (&self.paths[slot], self.event.payload.as_str().as_ptr().addr());
        marks[slot].scanned_at = *now;
        let object = if slot == ROOT {
            top_level.clear();
            self.event.payload
        } else {
            Payload::trusted(object.json())
        };
        object.each_member(
            path.initials,
            #[inline(always)]
            |key, value| {
                let Some(child) = path.children.find(key) else { return };
                let mark = &mut marks[child];
                if slot == ROOT && mark.found_at != *now {
                    top_level.push(child);
                }
                mark.found_at = *now;
                mark.start = value.json().as_ptr().addr() - origin;
                mark.end = mark.start + value.json().len();
            },
        );
    }

    /// `text` decoded, until the next call. Readers of one field in a row share the work.
    pub fn decode<'t>(&'t mut self, text: Text<'t>) -> &'t str {
        let (escaped, scratch) = (text.escaped(), &mut *self.scratch);
        let source = (scratch.now, escaped.as_ptr().addr(), escaped.len());
        // Other text may be freed, and its address used again, within one event.
        let payload = self.event.payload.as_str().as_bytes().as_ptr_range();
        if source != scratch.decoded_from || !payload.contains(&escaped.as_ptr()) {
            if !text.has_escapes() {
                return escaped;
            }
            scratch.decoded.clear();
            text.decode_into(&mut scratch.decoded);
            scratch.decoded_from = source;
        }
        &scratch.decoded
    }
}
