//! Event files: one JSON object per line, each an envelope or a `{cursor, event}` frame.
//!
//! A [`Reader`] cuts a stream into [`Block`]s of whole lines, and a block lends its events. A bad
//! line is an error of its own and costs no other line.
//!
//! ```
//! use umbilical::lines::{Block, Reader};
//!
//! let file = "{\"event_type\": \"db.write\"}\n{\"event_type\": NaN}\n";
//! let (mut reader, mut block) = (Reader::new(file.as_bytes()), Block::default());
//! while reader.read_block(&mut block)? {
//!     for line in block.lines() {
//!         match &line.event {
//!             Ok(event) => assert_eq!(event.envelope().event_type, "db.write"),
//!             Err(_) => assert_eq!(line.number, 2),
//!         }
//!     }
//! }
//! # Ok::<(), std::io::Error>(())
//! ```

mod body;
mod ending;
mod error;
mod harmless;
mod parse;
mod reader;
mod split;

pub use body::body;
pub use error::LineError;
pub use harmless::harmless;
pub use parse::ParsedEvent;
pub(crate) use reader::utf8;
pub use reader::{Block, Reader};
pub use split::{Line, Lines};
