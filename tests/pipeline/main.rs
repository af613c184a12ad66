//! The library from a host's side: publishing, taps, the replay window, the stream and state.

mod flush;
mod handlers;
mod lifecycle;
mod publishing;
mod replay;
mod routing;
mod state;
mod stream;
mod stress;
mod support;
