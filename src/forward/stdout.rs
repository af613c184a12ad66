//! `builtin:stdout`: one envelope per line.

use std::io::{self, IsTerminal, Write};

use crate::lines::harmless;
use crate::tap::{Delivery, Handler};

pub(super) struct Stdout;

impl Handler for Stdout {
    fn handle(&mut self, delivery: &mut Delivery) {
        let mut lines = Vec::with_capacity(
            delivery.envelopes().map(|event| event.payload.as_str().len() + 192).sum(),
        );
        for event in delivery.envelopes() {
            event.write_json(&mut lines);
            lines.push(b'\n');
        }
        if io::stdout().is_terminal() {
            lines = harmless(&String::from_utf8_lossy(&lines)).into_bytes();
        }
        // One write under the lock keeps several taps' lines whole.
        match io::stdout().write_all(&lines) {
            Ok(()) => delivery.settle(delivery.len(), Ok(())),
            Err(error) => delivery.unavailable(&error),
        }
    }

    fn emits(&self) -> bool {
        false
    }
}
