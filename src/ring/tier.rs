//! The memory of one size of ring.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::slice;

use super::CELL;
use crate::sync::AccessCheck;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{Acquire, Release};

/// In cells. A small tier, whose writers are slow, looks less far.
const FETCH_AHEAD: u64 = 128;

pub(super) struct Tier<T> {
    /// For the cell that a frame starts in: its end position, doubled, plus one if it has an
    /// attachment. Positions only rise, so old marks need no clearing.
    commits: Box<[AtomicU64]>,
    /// The cells, then slack: a frame that starts near the end runs on instead of wrapping.
    memory: Box<[UnsafeCell<u8>]>,
    /// Where the first cell starts. The allocator is not asked to align, because it would then
    /// zero a large tier by hand instead of mapping untouched pages.
    padding: usize,
    check: AccessCheck,
    attachments: PhantomData<Box<T>>,
}

#[derive(Clone, Copy)]
pub(super) struct Commit {
    pub end: u64,
    /// The frame's first cell holds a `Box<T>`.
    pub has_attachment: bool,
}

impl<T> Tier<T> {
    pub fn new(capacity: u64, largest_frame: u64) -> Box<Self> {
        let cells = (capacity + largest_frame.min(capacity)) as usize;
        // SAFETY: zero is a valid byte.
        let memory: Box<[UnsafeCell<u8>]> =
            unsafe { Box::new_zeroed_slice((cells + 1) * CELL).assume_init() };
        Box::new(Self {
            commits: zeroed_commits(capacity as usize),
            padding: memory.as_ptr().addr().wrapping_neg() % CELL,
            memory,
            check: AccessCheck::new(cells),
            attachments: PhantomData,
        })
    }

    /// Fills and commits a frame.
    ///
    /// # Safety
    /// The caller has claimed `cells` cells at `position` in this tier.
    #[inline(always)]
    pub unsafe fn write(
        &self,
        position: u64,
        cells: u64,
        attachment: Option<Box<T>>,
        fill: impl FnOnce(&mut [u8]),
    ) {
        let index = self.index(position);
        let reserved = usize::from(attachment.is_some());
        self.check.write(index..index + cells as usize);
        self.fetch_ahead(position, cells);
        // SAFETY: a frame is no longer than the slack, so it is inside `memory`. The claim makes
        // it exclusive. A cell is large and aligned enough for a box.
        unsafe {
            if let Some(attachment) = attachment {
                self.cell(index).cast::<Box<T>>().write(attachment);
            }
            let len = (cells as usize - reserved) * CELL;
            fill(slice::from_raw_parts_mut(self.cell(index + reserved), len));
        }
        // Release pairs with the Acquire in `commit_at`: the bytes are seen with their mark.
        self.commits[index].store((position + cells) << 1 | reserved as u64, Release);
    }

    /// The next claim is an atomic operation, and waits for this frame's stores. Those would each
    /// wait for the reader's core to give a line up, unless it was asked for well before.
    #[inline(always)]
    fn fetch_ahead(&self, position: u64, cells: u64) {
        let ahead = FETCH_AHEAD.min(self.commits.len() as u64 / 16);
        let first = self.index(position + cells.max(ahead));
        fetch_for_writing(&self.commits[self.index(position + cells + ahead)]);
        // In groups, so that frames of the usual sizes all take the same branches.
        let (mut next, end) = (first, first + cells.min(ahead) as usize);
        while next < end {
            (0..6).for_each(|ahead| fetch_for_writing(self.cell(next + ahead)));
            next += 6;
        }
    }

    /// The frame that starts at `position`, the first unread one, if it is committed here.
    #[inline(always)]
    pub fn commit_at(&self, position: u64) -> Option<Commit> {
        let mark = self.commits[self.index(position)].load(Acquire);
        (mark >> 1 > position).then_some(Commit { end: mark >> 1, has_attachment: mark & 1 == 1 })
    }

    /// The first position after `position` that is back at the first cell.
    pub fn wrap_after(&self, position: u64) -> u64 {
        (position | (self.commits.len() as u64 - 1)) + 1
    }

    /// Copies out the frames from `position` to `last.end`.
    ///
    /// # Safety
    /// They are committed, unread and all start before the wrap. One with an attachment is alone.
    pub unsafe fn take(&self, position: u64, last: Commit) -> (Vec<u8>, Option<Box<T>>) {
        let index = self.index(position);
        let cells = (last.end - position) as usize;
        let reserved = usize::from(last.has_attachment);
        self.check.read(index..index + cells);
        // SAFETY: such frames lie side by side in `memory`, and no writer touches them until the
        // head moves. The box was written by `write` and is read only this once.
        unsafe {
            let bytes =
                slice::from_raw_parts(self.cell(index + reserved), (cells - reserved) * CELL);
            (bytes.to_vec(), last.has_attachment.then(|| self.cell(index).cast::<Box<T>>().read()))
        }
    }

    #[inline(always)]
    fn index(&self, position: u64) -> usize {
        position as usize & (self.commits.len() - 1)
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> *mut u8 {
        UnsafeCell::raw_get(self.memory.as_ptr().wrapping_add(self.padding + index * CELL))
    }
}

#[inline(always)]
fn fetch_for_writing<T>(_line: *const T) {
    // SAFETY: a prefetch is a hint, which changes no memory and cannot fault.
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
    }
}

#[cfg(not(loom))]
fn zeroed_commits(len: usize) -> Box<[AtomicU64]> {
    // SAFETY: std's `AtomicU64` has the layout of a `u64`.
    unsafe { Box::new_zeroed_slice(len).assume_init() }
}

#[cfg(loom)]
fn zeroed_commits(len: usize) -> Box<[AtomicU64]> {
    (0..len).map(|_| AtomicU64::new(0)).collect()
}
