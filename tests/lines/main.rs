//! Event files and request bodies.

mod body;
mod fields;
mod reader;
