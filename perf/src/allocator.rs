//! mimalloc, with a count of one thread's allocations on request.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;

use mimalloc::MiMalloc;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    // Constant and without a destructor, so using it never allocates.
    static COUNT: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Runs `work` and says how many times it allocated on this thread.
pub fn count_allocations<T>(work: impl FnOnce() -> T) -> (T, u64) {
    COUNT.set(Some(0));
    (work(), COUNT.take().unwrap_or_default())
}

#[inline]
fn note_allocation() {
    if let Some(count) = COUNT.get() {
        COUNT.set(Some(count + 1));
    }
}

// SAFETY: every call goes to mimalloc unchanged, and counting neither allocates nor unwinds.
unsafe impl GlobalAlloc for Counting {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        note_allocation();
        // SAFETY: our caller's promises are the ones that mimalloc asks for.
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        note_allocation();
        // SAFETY: as in `alloc`.
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        note_allocation();
        // SAFETY: `block` came from this allocator, hence from mimalloc, with this layout.
        unsafe { MiMalloc.realloc(block, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as in `realloc`.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[test]
fn counts_only_what_the_work_allocates() {
    assert_eq!(count_allocations(|| std::hint::black_box(vec![1u8; 9])).1, 1);
    assert_eq!(count_allocations(|| 1 + 1).1, 0);
}
