//! `builtin:stdout`: one envelope per line.

use std::io::{self, Write};

use crate::agent::{Resolver, TapSite};
use crate::tap::{Delivery, Handler};

const NAME: &str = "builtin:stdout";

pub(super) struct Stdout;

impl Resolver for Stdout {
    fn resolve(&self, site: &TapSite) -> Option<Result<Box<dyn Handler>, String>> {
        (site.tap.lambda == NAME).then(|| Ok(Box::new(Self) as _))
    }

    fn name(&self) -> Option<&str> {
        Some(NAME)
    }
}

impl Handler for Stdout {
    fn handle(&mut self, delivery: &mut Delivery) {
        let mut lines = Vec::with_capacity(
            delivery.envelopes().map(|event| event.payload.as_str().len() + 192).sum(),
        );
        for event in delivery.envelopes() {
            event.write_json(&mut lines);
            lines.push(b'\n');
        }
        // One write under the lock keeps several taps' lines whole.
        match io::stdout().write_all(&lines) {
            Ok(()) => delivery.settle(delivery.len(), Ok(())),
            Err(error) => delivery.settle(delivery.len(), Err(&error)),
        }
    }

    fn emits(&self) -> bool {
        false
    }
}
