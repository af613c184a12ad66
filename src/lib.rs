//! An event pipeline for AI-agent runtimes.
#![warn(missing_docs)]

pub mod config;
mod event;
pub mod filter;
mod json;
pub mod lines;
pub mod taxonomy;

pub use event::{Envelope, EventError, Payload};
pub use json::JsonError;
