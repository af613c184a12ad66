//! The input, read on a thread of its own, so that a run can end while a read waits.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use umbilical::lines::Block;

use crate::cli::exit::Failure;
use crate::cli::input::Inputs;

/// One is filled while the other is played.
const BLOCKS: usize = 2;

/// Lines and the name of their file, or `None` at the end.
type Next = Result<Option<(Arc<str>, Block)>, Failure>;

pub struct Feed {
    filled: Receiver<Next>,
    played: Sender<Block>,
}

/// Ends a feed after the blocks that have been read.
pub struct Cutter(Sender<Next>);

impl Feed {
    pub fn start(mut inputs: Inputs) -> (Self, Cutter) {
        let ((sender, filled), (played, empty)) = (mpsc::channel(), mpsc::channel());
        let cutter = Cutter(sender.clone());
        thread::spawn(move || {
            for mut block in (0..BLOCKS).map(|_| Block::default()).chain(empty) {
                let next = inputs.read_block(&mut block).map(|file| file.zip(Some(block)));
                let is_last = !matches!(next, Ok(Some(_)));
                if sender.send(next).is_err() || is_last {
                    return;
                }
            }
        });
        (Self { filled, played }, cutter)
    }

    pub fn next(&self) -> Next {
        self.filled.recv().unwrap_or(Ok(None))
    }

    pub fn give_back(&self, block: Block) {
        let _ = self.played.send(block);
    }
}

impl Cutter {
    pub fn cut(&self) {
        let _ = self.0.send(Ok(None));
    }
}
