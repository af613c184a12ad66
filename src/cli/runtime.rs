//! Async work on the calling thread.

use tokio::runtime::{Builder, Runtime};

use super::exit::Failure;

pub fn new() -> Result<Runtime, Failure> {
    Builder::new_current_thread().enable_all().build().map_err(Failure::of)
}

pub fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    new()?.block_on(work)
}
