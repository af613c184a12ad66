//! Model checks of the shipped concurrency code.
