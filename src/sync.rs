//! The switch between std and loom. The `loom-tests` crate compiles this file and the modules
//! that import it with `cfg(loom)`, so that the models run the code that ships.

#[cfg(loom)]
pub(crate) use loom::{
    sync::{Arc, Mutex, MutexGuard, atomic},
    thread,
};
#[cfg(not(loom))]
pub(crate) use std::{
    sync::{Arc, Mutex, MutexGuard, atomic},
    thread,
};

/// Locks despite poison: no lock of ours is held across a step that could be left half done.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Shows loom the accesses to raw memory, which it cannot see by itself. Free in other builds.
pub(crate) struct AccessCheck {
    #[cfg(loom)]
    cells: Vec<loom::cell::UnsafeCell<()>>,
    #[cfg(loom)]
    _reported_if_leaked: loom::alloc::Track<()>,
}

#[cfg(not(loom))]
impl AccessCheck {
    pub fn new(_cells: usize) -> Self {
        Self {}
    }
    pub fn read(&self, _cells: std::ops::Range<usize>) {}
    pub fn write(&self, _cells: std::ops::Range<usize>) {}
}

#[cfg(loom)]
impl AccessCheck {
    pub fn new(cells: usize) -> Self {
        let cells = (0..cells).map(|_| loom::cell::UnsafeCell::new(())).collect();
        Self { cells, _reported_if_leaked: loom::alloc::Track::new(()) }
    }
    pub fn read(&self, cells: std::ops::Range<usize>) {
        self.cells[cells].iter().for_each(|cell| cell.with(|_| ()));
    }
    pub fn write(&self, cells: std::ops::Range<usize>) {
        self.cells[cells].iter().for_each(|cell| cell.with_mut(|_| ()));
    }
}
