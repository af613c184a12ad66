//! The `when` language, through the public API.

mod cases;
mod support;
