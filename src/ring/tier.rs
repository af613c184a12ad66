//! The memory of one size of ring.

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::slice;

use super::cells::RawCells;
use super::{CELL, MARK, fetch};
use crate::sync::atomic::AtomicU32;
use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// In cells: how far ahead to fetch.
const WRITERS_LEAD: u64 = 64;
/// Where in its cell an attachment is.
const ATTACHMENT: usize = 8;

/// A frame's first cell starts with its *mark*: its length in cells, doubled, plus one if it has an
/// attachment. The reader zeroes that place in every cell that it has read, so that only a commit
/// can pass for one. Those writes also make the cache line the reader's alone, and a writer on a
/// distant core takes such a line back four times as fast as one that they share.
pub(super) struct Tier<T> {
    /// The cells, then slack: a frame that starts near the end runs on instead of wrapping.
    memory: Box<[UnsafeCell<u8>]>,
    /// Where the first cell starts. The allocator is not asked to align, because it would then
    /// zero a large tier by hand instead of mapping untouched pages.
    padding: usize,
    capacity: u64,
    writers_lead: u64,
    cells: RawCells,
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
            unsafe { Box::new_zeroed_slice((cells + 1) * CELL + MARK).assume_init() };
        Box::new(Self {
            padding: memory.as_ptr().addr().wrapping_neg() % CELL,
            memory,
            capacity,
            // A small tier's writers are slow, and what they fetched far ahead would not last.
            writers_lead: (capacity / 64).min(WRITERS_LEAD),
            cells: RawCells::new(cells),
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
        let (index, reserved) = (self.index(position), usize::from(attachment.is_some()));
        let first = self.cell(index);
        self.cells.write(index..index + cells as usize);
        self.fetch_ahead(position, cells, self.writers_lead);
        // SAFETY: a frame is no longer than the slack, so it is inside `memory`. The claim makes
        // it exclusive but for its mark. A cell is large and aligned enough for a box.
        unsafe {
            if let Some(attachment) = attachment {
                first.add(ATTACHMENT).cast::<Box<T>>().write(attachment);
            }
            if let Some(len) = ((cells as usize - reserved) * CELL).checked_sub(MARK) {
                fill(slice::from_raw_parts_mut(first.add(reserved * CELL + MARK), len));
            }
            // Release pairs with the Acquire in `commit_at`: the bytes are seen with their mark.
            self.cells.word(index, first).store((cells as u32) << 1 | reserved as u32, Release);
        }
    }

    /// Asks for as many cells as a frame has, `lead` cells after it. A writer's next claim is an
    /// atomic operation, and waits for this frame's stores; the reader learns from one mark where
    /// the next is. So both would otherwise wait for the other's core line by line.
    #[inline(always)]
    pub fn fetch_ahead(&self, position: u64, cells: u64, lead: u64) {
        let first = self.index(position) + cells.max(lead) as usize;
        fetch::for_writing(self.cell(first), cells.min(lead));
    }

    pub fn fetch(&self, position: u64, cells: u64) {
        if cells > 0 {
            fetch::for_writing(self.cell(self.index(position)), cells);
        }
    }

    /// The frame that starts at `position`, the first unread one, if it is committed here.
    #[inline(always)]
    pub fn commit_at(&self, position: u64) -> Option<Commit> {
        // SAFETY: no frame runs over the start of an unread one, so a writer only marks this cell.
        let mark = unsafe { self.mark(self.index(position)) }.load(Acquire);
        let end = position + u64::from(mark >> 1);
        (mark != 0).then_some(Commit { end, has_attachment: mark & 1 == 1 })
    }

    /// The first position after `position` that is back at the first cell.
    pub fn wrap_after(&self, position: u64) -> u64 {
        (position | (self.capacity - 1)) + 1
    }

    /// What the writer filled in the frame at `position`.
    ///
    /// # Safety
    /// It is unread and has this commit, and is not taken while the bytes are in use.
    #[inline(always)]
    pub unsafe fn content(&self, position: u64, commit: Commit) -> &[u8] {
        let (index, reserved) = (self.index(position), usize::from(commit.has_attachment));
        let cells = (commit.end - position) as usize;
        self.cells.read(index..index + cells);
        let len = ((cells - reserved) * CELL).saturating_sub(MARK);
        // SAFETY: no writer touches the frame until the head moves. An empty content starts
        // inside `memory` too, which has a cell to spare.
        unsafe { slice::from_raw_parts(self.cell(index + reserved).add(MARK), len) }
    }

    /// Copies out the frames from `position` to `last.end`, and clears their cells.
    ///
    /// # Safety
    /// They are committed, unread and all start before the wrap. One with an attachment is alone.
    pub unsafe fn take(&self, position: u64, last: Commit) -> (Vec<u8>, Option<Box<T>>) {
        let index = self.index(position);
        let cells = index..index + (last.end - position) as usize;
        // SAFETY: such frames lie side by side, like the content of one. The box was written by
        // `write` and is read only this once.
        unsafe {
            let content = self.content(position, last);
            let bytes =
                if content.is_empty() { Vec::new() } else { [content, &[0; MARK]].concat() };
            let attachment = self.cell(index).add(ATTACHMENT).cast::<Box<T>>();
            let attachment = last.has_attachment.then(|| attachment.read());
            cells.for_each(|index| self.mark(index).store(0, Relaxed));
            (bytes, attachment)
        }
    }

    /// # Safety
    /// `index` is one of the cells, and no writer is filling it as the middle of a frame.
    #[inline(always)]
    unsafe fn mark(&self, index: usize) -> &AtomicU32 {
        // SAFETY: a cell is aligned, and the caller rules out plain writes.
        unsafe { self.cells.word(index, self.cell(index)) }
    }

    #[inline(always)]
    fn index(&self, position: u64) -> usize {
        (position & (self.capacity - 1)) as usize
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> *mut u8 {
        UnsafeCell::raw_get(self.memory.as_ptr().wrapping_add(self.padding + index * CELL))
    }
}
