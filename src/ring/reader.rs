//! The ring's one reader.

use super::tier::{Commit, Tier};
use super::{CELL, Ring, Tail};
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{Arc, thread};

/// In cells: how large chunks must lately have been for the reader to look at the tail.
const BUSY: u64 = 64;
/// In cells: how far ahead to fetch.
const LEAD: u64 = 128;

pub(crate) struct Reader<T> {
    ring: Arc<Ring<T>>,
    head: u64,
    /// The tail's position when it was last looked at, and the size of recent chunks.
    claimed: u64,
    recent_cells: u64,
    bank: usize,
    tier: usize,
}

/// Consecutive frames, copied out, each with its unused bytes last. A frame with an attachment
/// comes alone.
pub(crate) struct Chunk<T> {
    pub bytes: Vec<u8>,
    pub attachment: Option<Box<T>>,
    /// Whether it ends because the next frame was not committed.
    pub caught_up: bool,
}

impl<T> Reader<T> {
    pub(super) fn new(ring: Arc<Ring<T>>) -> Self {
        Self { ring, head: 0, claimed: 0, recent_cells: 0, bank: 0, tier: 0 }
    }

    /// Takes the next frame, and those after it that fit in `max_bytes`. Never waits: a frame
    /// that is claimed but not yet committed ends the chunk.
    ///
    /// `visit` sees each frame while later ones are on their way from the writers' cores, and says
    /// whether it can take another.
    #[inline]
    pub fn read(
        &mut self,
        max_bytes: usize,
        mut visit: impl FnMut(&[u8]) -> bool,
    ) -> Option<Chunk<T>> {
        let (mut start, mut last) = (self.head, self.first_commit()?);
        let max_end = start + (max_bytes / CELL) as u64;
        // Fetching past the tail would hold writers up, and so would looking at it often.
        if self.recent_cells >= BUSY && self.claimed < max_end {
            self.claimed = self.tail().position();
        }
        let tier = self.tier(self.tier)?;
        let (wrap, fetch_end) = (tier.wrap_after(start), self.claimed.saturating_sub(LEAD));
        tier.fetch(start, self.claimed.saturating_sub(start).min(LEAD));
        let caught_up = loop {
            if last.end <= fetch_end {
                tier.fetch_ahead(start, last.end - start, LEAD);
            }
            // SAFETY: the commit is that of `start`, which is not taken before the loop ends.
            let has_room = visit(unsafe { tier.content(start, last) });
            if !has_room || last.has_attachment || last.end >= wrap {
                break false;
            }
            match tier.commit_at(last.end) {
                Some(next) if !next.has_attachment && next.end <= max_end => {
                    (start, last) = (last.end, next);
                }
                next => break next.is_none(),
            }
        };
        // SAFETY: the loop took only committed frames from the head on, as `take` asks.
        let (bytes, attachment) = unsafe { tier.take(self.head, last) };
        self.recent_cells = (last.end - self.head).max(self.recent_cells * 3 / 4);
        self.head = last.end;
        // Release pairs with the Acquire in `Ring::tier_with_room`.
        self.ring.head.store(self.head, Release);
        Some(Chunk { bytes, attachment, caught_up })
    }

    /// Bytes claimed and not yet read. This takes the tail's cache line from the writers.
    pub fn unread(&self) -> usize {
        (self.tail().position().saturating_sub(self.head)) as usize * CELL
    }

    /// Whether the ring is closed and read to its end.
    pub fn is_finished(&self) -> bool {
        let tail = self.tail();
        tail.has(Tail::CLOSED) && tail.position() == self.head
    }

    /// Stops watching the ring if it is empty and open. The next writer is then told to wake the
    /// reader. The flag is in the word that claims change, so no claim can miss it.
    pub fn try_idle(&self) -> bool {
        let watched = Tail::new(self.head, self.bank, self.tier).0;
        let idle = watched | Tail::IDLE;
        self.ring
            .writers
            .tail
            .compare_exchange(watched, idle, Relaxed, Relaxed)
            .unwrap_or_else(|now| now)
            | Tail::IDLE
            == idle
    }

    /// Moves to the smallest tier that holds `bytes`, if the ring is empty and that is smaller.
    /// Says whether there is nothing left to give back.
    pub fn shrink(&mut self, bytes: usize) -> bool {
        let cells = (bytes / CELL) as u64;
        let smaller = (0..self.tier).find(|&tier| self.ring.capacity(tier) >= cells);
        let tail = self.tail();
        if let Some(tier) = smaller
            && tail.position() == self.head
        {
            let bank = 1 - self.bank;
            self.ring.provide_tier(bank, tier);
            let moved = Tail::new(self.head, bank, tier).0 | tail.0 & (Tail::IDLE | Tail::CLOSED);
            // Release pairs with the Acquire in `Ring::push`.
            if self.ring.writers.tail.compare_exchange(tail.0, moved, Release, Relaxed).is_ok() {
                // SAFETY: the ring was empty, and claims now go to the other bank. The old tail
                // cannot recur: returning to its tier takes a claim, which moves the position.
                unsafe { self.ring.free_bank(self.bank) };
                (self.bank, self.tier) = (bank, tier);
            }
        }
        self.tier == 0
    }

    fn first_commit(&mut self) -> Option<Commit> {
        self.tier(self.tier)?.commit_at(self.head).or_else(|| {
            let commit = self.tier(self.tier + 1)?.commit_at(self.head)?;
            (self.tier, self.recent_cells) = (self.tier + 1, BUSY);
            Some(commit)
        })
    }

    fn tier(&self, tier: usize) -> Option<&Tier<T>> {
        // SAFETY: while there is a reader only `shrink` frees tiers, and it takes `&mut self`.
        unsafe { self.ring.tiers.get(tier)?[self.bank].load(Acquire).as_ref() }
    }

    fn tail(&self) -> Tail {
        Tail(self.ring.writers.tail.load(Acquire))
    }
}

impl<T> Drop for Reader<T> {
    /// Drops the attachments that are still in the ring.
    fn drop(&mut self) {
        self.ring.close();
        while !self.is_finished() {
            if self.read(usize::MAX, |_| true).is_none() {
                thread::yield_now();
            }
        }
    }
}
