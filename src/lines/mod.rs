//! Event files: one JSON object per line.

use std::io::Read;

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

/// Drops a byte-order mark, and transcodes if it says UTF-16. Other bytes pass unchecked.
pub(crate) fn utf8<R: Read>(bytes: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
