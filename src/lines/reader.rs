//! A stream to blocks of whole lines.

use std::io::{self, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::ending::Ending;
use super::split::Lines;
use crate::event::MAX_PAYLOAD_BYTES;

/// Few enough system calls, and small enough to be still in the cache when it is parsed.
const READ_BYTES: usize = 128 << 10;
/// The largest payload, and room for an envelope with every field full of escapes.
const MAX_LINE_BYTES: usize = MAX_PAYLOAD_BYTES + (128 << 10);

/// Drops a byte-order mark, and transcodes if it says UTF-16. Other bytes pass unchecked.
pub(crate) fn utf8<R: Read>(bytes: R) -> DecodeReaderBytes<R, Vec<u8>> {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// Reads an event file in constant memory. It does its own buffering.
#[derive(Debug)]
pub struct Reader<R> {
    input: DecodeReaderBytes<R, Vec<u8>>,
    /// The start of a line whose end has not arrived.
    unfinished: Vec<u8>,
    ending: Ending,
    lines_read: u64,
    /// Whether the rest of the current line is thrown away, as it was already refused.
    skipping: bool,
    /// A terminal can be read again after its end, and would make the user end it twice.
    ended: bool,
}

/// Some whole lines, and a buffer to use again for the next ones.
///
/// Lines are parsed as they are asked for, so several threads can each work on a block.
#[derive(Debug, Default)]
pub struct Block {
    buffer: Vec<u8>,
    filled: usize,
    ending: Ending,
    lines_before: u64,
    is_too_long: bool,
}

impl Block {
    /// Its lines that are not blank.
    pub fn lines(&self) -> Lines<'_> {
        Lines::new(&self.buffer[..self.filled], self.ending, self.lines_before, self.is_too_long)
    }

    /// The next `bytes` of the buffer.
    fn room(&mut self, bytes: usize) -> &mut [u8] {
        let end = self.filled + bytes;
        if self.buffer.len() < end {
            self.buffer.resize(end, 0);
        }
        &mut self.buffer[self.filled..end]
    }
}

impl<R: Read> Reader<R> {
    /// Starts at line 1 of `input`.
    pub fn new(input: R) -> Self {
        Self {
            input: utf8(input),
            unfinished: Vec::new(),
            ending: Ending::default(),
            lines_read: 0,
            skipping: false,
            ended: false,
        }
    }

    /// Fills `block` with the next lines, or returns `false` at the end of the input.
    ///
    /// It returns as soon as it has one whole line, so a live pipe is never held up. A line that
    /// is too long is refused on reaching the limit, and the rest of it is not kept.
    pub fn read_block(&mut self, block: &mut Block) -> io::Result<bool> {
        (block.filled, block.lines_before, block.is_too_long) = (0, self.lines_read, false);
        block.ending = self.ending;
        block.room(self.unfinished.len()).copy_from_slice(&self.unfinished);
        block.filled = self.unfinished.len();
        self.unfinished.clear();
        while !self.ended {
            let mut start = block.filled;
            let count = self.read_more(block).inspect_err(|_| {
                self.unfinished.extend_from_slice(&block.buffer[..start]);
                block.filled = 0;
            })?;
            let end = start + count;
            if self.lines_read == 0 && Ending::of(&block.buffer[..end], start) == Ending::Either {
                (self.ending, block.ending, start) = (Ending::Either, Ending::Either, 0);
            }
            let fresh = &block.buffer[start..end];
            if let Some(last_break) = self.ending.last(fresh) {
                self.lines_read += self.ending.count(fresh);
                self.unfinished.extend_from_slice(&fresh[last_break + 1..]);
                block.filled = start + last_break + 1;
                return Ok(true);
            }
            block.filled = end;
            if block.filled > MAX_LINE_BYTES {
                (block.filled, block.is_too_long, self.skipping) = (0, true, true);
                return Ok(true);
            }
        }
        Ok(block.filled > 0)
    }

    /// Reads once into the block's free room, and says how many bytes are to be kept.
    fn read_more(&mut self, block: &mut Block) -> io::Result<usize> {
        let room = block.room(READ_BYTES);
        let count = match self.input.read(room) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(0),
            outcome => outcome?,
        };
        self.ended = count == 0;
        if !self.skipping {
            return Ok(count);
        }
        // The refused line's own break is kept: it counts as a blank line with that number.
        let skipped = self.ending.first(&room[..count]).unwrap_or(count);
        self.skipping = skipped == count;
        room.copy_within(skipped..count, 0);
        Ok(count - skipped)
    }
}
