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
mod reader;
mod tier;

use std::ptr;

use crossbeam_utils::CachePadded;

pub(crate) use self::bell::{Bell, Cord, Flags};
pub(crate) use self::reader::{Chunk, Reader};
use self::tier::Tier;
use crate::sync::Arc;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicPtr, AtomicU64};

pub(crate) const CELL: usize = 64;
const TIERS: usize = 10;

/// The writers' end. A frame may bring a `T` along.
pub(crate) struct Ring<T> {
    /// A [`Tail`]: where the next claim goes.
    tail: CachePadded<AtomicU64>,
    /// The position of the first unread cell.
    head: CachePadded<AtomicU64>,
    banks: [[AtomicPtr<Tier<T>>; TIERS]; 2],
    /// Cells in the smallest tier, a power of two. A frame has at most three times as many.
    first_tier: u64,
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
    let ring = Arc::new(Ring {
        tail: CachePadded::new(AtomicU64::new(0)),
        head: CachePadded::new(AtomicU64::new(0)),
        banks: [(); 2].map(|()| [(); TIERS].map(|()| AtomicPtr::new(ptr::null_mut()))),
        first_tier: (first_tier / CELL) as u64,
    });
    ring.provide_tier(0, 0);
    (ring.clone(), Reader::new(ring))
}

impl<T> Ring<T> {
    /// Adds a frame of `len` bytes, rounded up to whole cells, unless that would leave more than
    /// `limit` bytes unread. An empty ring takes any frame. `attachment` is taken only on success.
    ///
    /// `fill` runs between claim and commit, so it must be quick and must not panic.
    #[inline(always)]
    pub fn push(
        &self,
        len: usize,
        limit: usize,
        attachment: &mut Option<Box<T>>,
        fill: impl FnOnce(&mut [u8]),
    ) -> Result<Pushed, Refusal> {
        let cells = (len.div_ceil(CELL) + usize::from(attachment.is_some())) as u64;
        assert!(cells > 0 && cells <= self.largest_frame());
        // Acquire, here and below, pairs with the Release in `Reader::shrink`: a new bank's
        // tiers, and the nulls that its last use left, are seen with it.
        let mut tail = Tail(self.tail.load(Acquire));
        let tier = loop {
            let tier = self.tier_with_room(tail, cells, (limit / CELL) as u64)?;
            let claimed = Tail::new(tail.position() + cells, tail.bank(), tier);
            // Release hands the tier, and the head that made room in it, to later claims.
            match self.tail.compare_exchange_weak(tail.0, claimed.0, AcqRel, Acquire) {
                Ok(_) => break tier,
                Err(current) => tail = Tail(current),
            }
        };
        // SAFETY: the tier was provided before the claim, and the reader frees a bank only after
        // it has read every frame claimed in it, which it cannot before this one is committed.
        // The claim gives these cells to this writer alone, and they were found to fit.
        unsafe {
            let tier = &*self.banks[tail.bank()][tier].load(Acquire);
            tier.write(tail.position(), cells, attachment.take(), fill);
        }
        Ok(if tail.has(Tail::IDLE) { Pushed::WakeReader } else { Pushed::ReaderIsWatching })
    }

    /// Refuses all later frames. The caller must wake the reader.
    pub fn close(&self) {
        self.tail.fetch_or(Tail::CLOSED, Release);
    }

    pub fn is_closed(&self) -> bool {
        Tail(self.tail.load(Relaxed)).has(Tail::CLOSED)
    }

    #[inline(always)]
    fn tier_with_room(&self, tail: Tail, cells: u64, limit: u64) -> Result<usize, Refusal> {
        if tail.has(Tail::CLOSED) {
            return Err(Refusal::Closed);
        }
        // Acquire pairs with the Release in `Reader::read`: it is done with the cells below head.
        // Head is past the tail only if `tail` is stale, and then the claim fails.
        let unread = tail.position().saturating_sub(self.head.load(Acquire));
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
        let slot = &self.banks[bank][tier];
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
        for slot in &self.banks[bank] {
            let tier = slot.swap(ptr::null_mut(), AcqRel);
            if !tier.is_null() {
                // SAFETY: slots hold boxes, and without a claim nobody follows a slot.
                drop(unsafe { Box::from_raw(tier) });
            }
        }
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
