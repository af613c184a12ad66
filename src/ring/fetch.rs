//! Asks for cache lines before they are needed. Stable Rust has no portable way to.

use super::CELL;

macro_rules! hint {
    ($line:expr, $($instruction:literal),*) => {
        let _line = $line;
        // SAFETY: a prefetch is a hint, which changes no memory and cannot fault.
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        unsafe {
            std::arch::asm!($($instruction,)* in(reg) _line, options(nostack, readonly, preserves_flags));
        }
    };
}

#[inline(always)]
pub(super) fn for_reading<T>(value: &T) {
    hint!(value, "prefetcht0 [{}]");
}

/// Asks for at least `cells` cells: eight at a time, so that frames of the usual sizes all take
/// the same branches.
#[inline(always)]
pub(super) fn for_writing(mut next: *const u8, cells: u64) {
    let end = next.wrapping_add(cells as usize * CELL);
    loop {
        hint!(next, ".irp cell, 0, 1, 2, 3, 4, 5, 6, 7", r"prefetchw [{} + 64 * \cell]", ".endr");
        next = next.wrapping_add(8 * CELL);
        if next >= end {
            return;
        }
    }
}
