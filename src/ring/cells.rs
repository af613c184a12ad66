//! Shows loom the accesses to a tier's raw memory, which it cannot see by itself. Free in other
//! builds.

use std::ops::Range;

use crate::sync::atomic::AtomicU32;

pub(super) struct RawCells {
    #[cfg(loom)]
    cells: Vec<(AtomicU32, loom::cell::UnsafeCell<()>)>,
    #[cfg(loom)]
    _reported_if_leaked: loom::alloc::Track<()>,
}

#[cfg(not(loom))]
impl RawCells {
    pub fn new(_cells: usize) -> Self {
        Self {}
    }
    pub fn read(&self, _cells: Range<usize>) {}
    pub fn write(&self, _cells: Range<usize>) {}

    /// The first word of cell `_index`, which is at `start`.
    ///
    /// # Safety
    /// As for [`AtomicU32::from_ptr`].
    #[inline(always)]
    pub unsafe fn word(&self, _index: usize, start: *mut u8) -> &AtomicU32 {
        // SAFETY: the caller's promise.
        unsafe { AtomicU32::from_ptr(start.cast()) }
    }
}

#[cfg(loom)]
impl RawCells {
    pub fn new(cells: usize) -> Self {
        let cells = (0..cells).map(|_| Default::default()).collect();
        Self { cells, _reported_if_leaked: loom::alloc::Track::new(()) }
    }
    pub fn read(&self, cells: Range<usize>) {
        self.cells[cells].iter().for_each(|(_, cell)| cell.with(|_| ()));
    }

    /// A frame's bytes cover the first word of all its cells but one, and may look like a mark.
    pub fn write(&self, cells: Range<usize>) {
        for (place, (word, cell)) in self.cells[cells].iter().enumerate() {
            cell.with_mut(|_| ());
            if place > 0 {
                word.store(2, crate::sync::atomic::Ordering::Relaxed);
            }
        }
    }

    pub unsafe fn word(&self, index: usize, _start: *mut u8) -> &AtomicU32 {
        &self.cells[index].0
    }
}
