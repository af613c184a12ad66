//! The event types, through the public API.

mod deltas;
mod guards;
mod helpers;
mod host;
mod payloads;
mod provenance;
mod reference;
mod registry;
mod ways_in;

use umbilical::taxonomy::{EventPayload, FromPayload, ReadError};
use umbilical::{Envelope, Payload};

/// The payload's JSON, which must be valid and the same by both ways of writing it.
fn written(payload: &impl EventPayload) -> String {
    let mut out = b"before".to_vec();
    payload.write_json(&mut out).unwrap();
    let json = Payload::from_bytes(out.strip_prefix(b"before").unwrap()).unwrap().to_string();
    assert_eq!(serde_json::to_string(payload).unwrap(), json);
    json
}

fn read<'a, T: FromPayload<'a>>(json: &'a str) -> Result<T, ReadError> {
    Envelope::new(T::TYPE, Payload::new(json).unwrap()).read()
}
