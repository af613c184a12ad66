//! An event whose payload is scanned once, however many of its fields a span takes.

use std::cell::OnceCell;
use std::ops::Deref;

use crate::event::Envelope;
use crate::json::{Raw, Text};

const MAX_NAME_BYTES: usize = 256;

pub(super) struct Observed<'a> {
    envelope: Envelope<'a>,
    members: OnceCell<Vec<(Text<'a>, Raw<'a>)>>,
}

impl<'a> Observed<'a> {
    pub fn new(envelope: Envelope<'a>) -> Self {
        Self { envelope, members: OnceCell::new() }
    }

    pub fn in_turn(self, turn_id: Option<&'a str>) -> Self {
        Self { envelope: Envelope { turn_id, ..self.envelope }, ..self }
    }

    /// The payload's last member of that name.
    pub fn get(&self, key: &str) -> Option<Raw<'a>> {
        let members = self.members.get_or_init(|| self.payload.raw().members().collect());
        members.iter().rfind(|(name, _)| name.is(key)).map(|(_, value)| *value)
    }

    /// A string that serves as a name.
    pub fn name(&self, key: &str) -> Option<String> {
        let name = self.get(key)?.as_text()?.decode();
        Some(name[..name.floor_char_boundary(MAX_NAME_BYTES)].into())
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        let number = self.get(key)?.json().parse().ok();
        number.filter(|number: &f64| number.is_finite() && *number >= 0.0)
    }

    pub fn nanos(&self) -> u64 {
        self.timestamp.saturating_mul(1_000_000)
    }
}

impl<'a> Deref for Observed<'a> {
    type Target = Envelope<'a>;

    fn deref(&self) -> &Envelope<'a> {
        &self.envelope
    }
}
