//! A lock-free byte ring for many writers and one reader, which grows and shrinks.
//!
//! A writer *claims* a run of 64-byte *cells* (a *frame*), fills it and *commits* it. A *position*
//! counts cells from the ring's creation and never wraps. Frames are read in position order.
//!
//! The cells live in a *tier*. The claim that finds its tier full moves all later claims to one
//! four times as large, and the reader follows once it has read up to that position. To shrink,
//! the reader points an empty ring at a small tier of the other *bank* and frees the old bank.
//! Position, tier and bank share one word, so a claim that succeeds names memory that is alive.
#![allow(unsafe_code)]

mod bell;
mod cells;
mod fetch;
mod reader;
mod tier;

use std::ptr;

use crossbeam_utils::{Backoff, CachePadded};

pub(crate) use self::bell::{Bell, Cord, Flags};
pub(crate) use self::reader::{Chunk, Reader};
use self::tier::Tier;
use crate::sync::Arc;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicPtr, AtomicU64};

pub(crate) const CELL: usize = 64;
/// The bytes of a frame that the ring keeps for itself.
pub(crate) const MARK: usize = 4;
const TIERS: usize = 10;
const BACKOFF_STEPS: usize = 4;

/// The size of a frame that holds `len` bytes.
#[inline(always)]
pub(crate) const fn frame_size(len: usize) -> usize {
    (len + MARK + CELL - 1) & !(CELL - 1)
}

/// The writers' end. A frame may bring a `T` along.
pub(crate) struct Ring<T> {
    writers: CachePadded<Writers>,
    /// The position of the first unread cell.
    head: CachePadded<AtomicU64>,
    /// Cells in the smallest tier, a power of two. A frame has at most three times as many.
    first_tier: u64,
    /// By tier, then bank.
    tiers: [[AtomicPtr<Tier<T>>; 2]; TIERS],
}

/// A cache line that the reader seldom looks at, as each look makes the next claim wait.
struct Writers {
    /// A [`Tail`]: where the next claim goes.
    tail: AtomicU64,
    /// The head, as some writer last saw it.
    known_head: AtomicU64,
}

// SAFETY: each `T` is moved from one writer to the reader and never shared. The cells are guarded
// by claim and commit.
unsafe impl<T: Send> Send for Ring<T> {}
// SAFETY: as above.
unsafe impl<T: Send> Sync for Ring<T> {}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Refusal {
    Full,
    Closed,
}

/// What the writer of a frame owes the reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(crate) enum Pushed {
    ReaderIsWatching,
    /// The reader has stopped looking at this ring, and this writer alone was told.
    WakeReader,
}

#[derive(Clone, Copy)]
struct Tail(u64);

impl Tail {
    const TIER: u64 = 0b1111;
    const BANK: u64 = 1 << 4;
    const IDLE: u64 = 1 << 5;
    const CLOSED: u64 = 1 << 6;
    const POSITION_SHIFT: u32 = 7;

    fn new(position: u64, bank: usize, tier: usize) -> Self {
        Self((position << Self::POSITION_SHIFT) | (bank as u64 * Self::BANK) | tier as u64)
    }
    fn advanced(self, cells: u64) -> Self {
        Self(self.0 + (cells << Self::POSITION_SHIFT))
    }
    fn position(self) -> u64 {
        self.0 >> Self::POSITION_SHIFT
    }
    fn bank(self) -> usize {
        usize::from(self.has(Self::BANK))
    }
    fn tier(self) -> usize {
        (self.0 & Self::TIER) as usize
    }
    fn has(self, flag: u64) -> bool {
        self.0 & flag != 0
    }
}

/// Makes a ring whose smallest tier has `first_tier` bytes, a power of two.
pub(crate) fn new<T>(first_tier: usize) -> (Arc<Ring<T>>, Reader<T>) {
    assert!(first_tier.is_power_of_two() && first_tier >= CELL);
    let writers = Writers { tail: AtomicU64::new(0), known_head: AtomicU64::new(0) };
    let ring = Arc::new(Ring {
        writers: CachePadded::new(writers),
        head: CachePadded::new(AtomicU64::new(0)),
        first_tier: (first_tier / CELL) as u64,
        tiers: [(); TIERS].map(|()| [(); 2].map(|()| AtomicPtr::new(ptr::null_mut()))),
    });
    ring.provide_tier(0, 0);
    (ring.clone(), Reader::new(ring))
}

impl<T> Ring<T> {
    /// Adds a frame of `size` bytes, which is 0 or a [`frame_size`], unless that would leave more
    /// than `limit` bytes unread. An empty ring takes any frame. `attachment` is taken only on
    /// success.
    ///
    /// `fill` is given all but [`MARK`] of the bytes. It runs between claim and commit, so it must
    /// be quick and must not panic.
    #[inline(always)]
    pub fn push(
        &self,
        size: usize,
        limit: usize,
        attachment: &mut Option<Box<T>>,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Pushed, Refusal> {
        let cells = (size / CELL + usize::from(attachment.is_some())) as u64;
        assert!(cells > 0 && cells <= self.largest_frame());
        let limit = (limit / CELL) as u64;
        // Acquire, here and below, pairs with the Release in `Reader::shrink`: a new bank's
        // tiers, and the nulls that its last use left, are seen with it.
        let tail = Tail(self.writers.tail.load(Acquire));
        // Acquire pairs with the Release in `tier_with_room`, which passes the reader's on.
        let unread = tail.position().wrapping_sub(self.writers.known_head.load(Acquire));
        let room = limit.min(self.capacity(tail.tier())).saturating_sub(unread);
        if room < 2 * cells {
            // The next claim will need the head, and should not have to wait for it.
            fetch::for_reading(&self.head);
        }
        let is_easy = cells <= room && !tail.has(Tail::CLOSED | Tail::IDLE);
        let claim = if is_easy && self.try_claim(tail, tail.advanced(cells)) {
            tail
        } else {
            self.claim(cells, limit, is_easy)?
        };
        // SAFETY: the tier was provided before the claim, and the reader frees a bank only after
        // it has read every frame claimed in it, which it cannot before this one is committed.
        // The claim gives these cells to this writer alone, and they were found to fit.
        unsafe {
            let tier = &*self.slot(claim.bank(), claim.tier()).load(Acquire);
            tier.write(claim.position(), cells, attachment.take(), fill);
        }
        Ok(if claim.has(Tail::IDLE) { Pushed::WakeReader } else { Pushed::ReaderIsWatching })
    }

    /// Claims `cells` whatever state the ring is in. Gives their place, and the old `IDLE`.
    #[cold]
    fn claim(&self, cells: u64, limit: u64, mut has_collided: bool) -> Result<Tail, Refusal> {
        let backoff = Backoff::new();
        loop {
            // Writers that take turns at once spend their time passing the tail's line around.
            if std::mem::replace(&mut has_collided, true) {
                (0..BACKOFF_STEPS).for_each(|_| backoff.spin());
            }
            let tail = Tail(self.writers.tail.load(Acquire));
            let start =
                Tail::new(tail.position(), tail.bank(), self.tier_with_room(tail, cells, limit)?);
            if self.try_claim(tail, start.advanced(cells)) {
                return Ok(Tail(start.0 | tail.0 & Tail::IDLE));
            }
        }
    }

    #[inline(always)]
    fn try_claim(&self, tail: Tail, after: Tail) -> bool {
        // Release hands the tier, and the head that made room in it, to later claims.
        self.writers.tail.compare_exchange(tail.0, after.0, AcqRel, Relaxed).is_ok()
    }

    /// Refuses all later frames. The caller must wake the reader.
    pub fn close(&self) {
        self.writers.tail.fetch_or(Tail::CLOSED, Release);
    }

    pub fn is_closed(&self) -> bool {
        Tail(self.writers.tail.load(Relaxed)).has(Tail::CLOSED)
    }

    fn tier_with_room(&self, tail: Tail, cells: u64, limit: u64) -> Result<usize, Refusal> {
        if tail.has(Tail::CLOSED) {
            return Err(Refusal::Closed);
        }
        // Acquire pairs with the Release in `Reader::read`: it is done with the cells below head.
        let head = self.head.load(Acquire);
        // Racing writers may put an older head back, which only understates the room.
        self.writers.known_head.store(head, Release);
        // Head is past the tail only if `tail` is stale, and then the claim fails.
        let unread = tail.position().saturating_sub(head);
        if unread + cells > limit && unread > 0 {
            Err(Refusal::Full)
        } else if unread + cells <= self.capacity(tail.tier()) {
            Ok(tail.tier())
        } else if tail.tier() + 1 < TIERS {
            self.provide_tier(tail.bank(), tail.tier() + 1);
            Ok(tail.tier() + 1)
        } else {
            Err(Refusal::Full)
        }
    }

    /// Racing writers each allocate, and all but one give theirs back: nobody waits.
    #[cold]
    fn provide_tier(&self, bank: usize, tier: usize) {
        let slot = self.slot(bank, tier);
        if slot.load(Acquire).is_null() {
            let fresh = Box::into_raw(Tier::new(self.capacity(tier), self.largest_frame()));
            // Release pairs with the Acquire of whoever loads the slot.
            if slot.compare_exchange(ptr::null_mut(), fresh, AcqRel, Acquire).is_err() {
                // SAFETY: `fresh` came from a box just above and was never shared.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }

    /// # Safety
    /// No claim in `bank` may be unread, and none may succeed until this returns.
    unsafe fn free_bank(&self, bank: usize) {
        for slots in &self.tiers {
            let tier = slots[bank].swap(ptr::null_mut(), AcqRel);
            if !tier.is_null() {
                // SAFETY: slots hold boxes, and without a claim nobody follows a slot.
                drop(unsafe { Box::from_raw(tier) });
            }
        }
    }

    #[inline(always)]
    fn slot(&self, bank: usize, tier: usize) -> &AtomicPtr<Tier<T>> {
        &self.tiers[tier][bank]
    }

    fn capacity(&self, tier: usize) -> u64 {
        self.first_tier << (2 * tier)
    }

    /// Any such frame fits in the next tier, on top of a full one.
    fn largest_frame(&self) -> u64 {
        3 * self.first_tier
    }
}

impl<T> Drop for Ring<T> {
    fn drop(&mut self) {
        // SAFETY: no writer is left, and the reader read everything when it was dropped.
        unsafe { (0..2).for_each(|bank| self.free_bank(bank)) }
    }
}
