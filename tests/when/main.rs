//! The `when` language, through the public API.

mod allocation;
mod cases;
mod corners;
mod docs;
mod filter;
mod limits;
mod refusals;
mod sets;
mod support;
