//! One publisher, which waits for each answer, and the readers.

use std::cell::RefCell;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use umbilical::lines::ParsedEvent;

use crate::http::{self, Connection, LAST, Serving};
use crate::sink::{Tally, digest};
use crate::workload::{Event, Events};

const EVENTS_PER_POST: usize = 500;
/// A round is at most this many events, and this many bytes of payload to all readers together.
const ROUND_EVENTS: usize = 40_000;
const ROUND_BYTES: usize = 100 << 20;
const ROUND_BYTES_PER_READER: usize = 20 << 20;

pub struct Load {
    pub readers: usize,
    requests: Vec<Vec<u8>>,
    expected: Tally,
    /// Starts with all that the first reader got. The others must get as many bytes.
    kept: RefCell<Vec<u8>>,
}

impl Load {
    pub fn new(mix: Events, readers: usize) -> Result<Self> {
        let mut room = ROUND_BYTES_PER_READER.min(ROUND_BYTES / readers);
        let fits = |event: &Event| {
            let had_room = room > 0;
            room = room.saturating_sub(event.payload.len());
            had_room
        };
        let events: Vec<_> =
            mix.iter().copied().cycle().take(ROUND_EVENTS).take_while(fits).chain([LAST]).collect();
        let mut expected = Tally::default();
        for event in &events {
            expected.add(digest_of_value(event)?);
        }
        let requests: Vec<_> = events.chunks(EVENTS_PER_POST).map(http::post).collect();
        // Not zero, so that the pages are touched now and not while being timed.
        let kept = vec![1; 3 * requests.iter().map(Vec::len).sum::<usize>()].into();
        Ok(Self { readers, requests, expected, kept })
    }

    pub fn million_events_a_second(&self, server: &Serving) -> Result<f64> {
        let (spent, size) = self.round(server)?;
        let got = tally(str::from_utf8(&self.kept.borrow()[..size])?)?;
        ensure!(got == self.expected, "delivered {got:?}, not {:?}", self.expected);
        Ok(got.count as f64 / spent.as_secs_f64() / 1e6)
    }

    /// The time from the first POST until the last reader has the last event, and the bytes that
    /// each reader got.
    pub fn round(&self, server: &Serving) -> Result<(Duration, usize)> {
        let mut kept = self.kept.borrow_mut();
        let streams = (0..self.readers).map(|_| server.open_stream()).collect::<Result<Vec<_>>>()?;
        let (mut publisher, mut keeper) = (server.connect()?, Some(&mut *kept));
        thread::scope(|scope| {
            let start = |mut stream: Connection| {
                let kept = keeper.take();
                scope.spawn(move || stream.read_to_last(kept))
            };
            let readers: Vec<_> = streams.into_iter().map(start).collect();
            let began = Instant::now();
            for request in &self.requests {
                publisher.ask(request)?;
            }
            let sizes = readers.into_iter().map(|reader| reader.join().expect("a reader panicked"));
            let (sizes, spent) = (sizes.collect::<Result<Vec<_>>>()?, began.elapsed());
            ensure!(sizes.iter().all(|size| *size == sizes[0]), "the readers got {sizes:?} bytes");
            Ok((spent, sizes[0]))
        })
    }
}

fn tally(stream: &str) -> Result<Tally> {
    let (mut tally, mut last_seq) = (Tally::default(), None);
    for data in http::frames(stream) {
        let parsed = ParsedEvent::parse(data)?;
        let event = parsed.envelope();
        ensure!(
            last_seq.replace(event.seq).is_none_or(|last| last + 1 == event.seq),
            "out of order"
        );
        let (event_type, source, turn_id) = (event.event_type, event.source, event.turn_id);
        let payload = event.payload.as_str();
        tally.add(digest_of_value(&Event { event_type, source, turn_id, payload })?);
    }
    Ok(tally)
}

/// A server that parses payloads may order their keys and spell their escapes in its own way.
fn digest_of_value(event: &Event) -> Result<u64> {
    let mut value: serde_json::Value = serde_json::from_str(event.payload)?;
    value.sort_all_objects();
    Ok(digest(&Event { payload: &value.to_string(), ..*event }))
}
