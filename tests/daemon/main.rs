//! The daemon over real sockets. Each test has its own state folder and a port that the system picks.

mod access;
mod agents;
#[cfg(unix)]
mod commands;
#[cfg(unix)]
mod examples;
mod limits;
mod observing;
#[cfg(unix)]
mod process;
mod publish;
mod stream;
mod support;
