//! The threads between rings and taps, and the sequencer that they run for each agent.

mod census;
mod dispatcher;
mod ledger;
mod numbering;
mod rounds;
mod sequencer;

pub(crate) use dispatcher::Dispatcher;
pub(crate) use ledger::Ledger;
pub(crate) use numbering::Numbering;
pub(crate) use sequencer::{Change, Sequencer, Settings};
