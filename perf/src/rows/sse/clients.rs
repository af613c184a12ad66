//! One publisher and the readers, on blocking sockets. They do as little as they can while the
//! clock runs, so that the server is what is timed.

use std::cell::RefCell;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;
use umbilical::lines::ParsedEvent;

use super::{AGENT, TOKEN};
use crate::sink::{Tally, digest};
use crate::workload::{Event, Events};

const EVENTS_PER_POST: usize = 500;
/// A round is at most this many events, and this many bytes of payload to all readers together.
const ROUND_EVENTS: usize = 40_000;
const ROUND_BYTES: usize = 100 << 20;
const ROUND_BYTES_PER_READER: usize = 20 << 20;
const READ_BYTES: usize = 128 << 10;
const PATIENCE: Duration = Duration::from_secs(20);
/// Each round's last event. A reader has everything once its input ends with it.
const LAST: Event = Event {
    event_type: "custom.last",
    source: "system:host",
    turn_id: None,
    payload: r#"{"is_the_last_of_the_round":true}"#,
};

pub struct Load {
    pub readers: usize,
    requests: Vec<Vec<u8>>,
    expected: Tally,
    /// All that the first reader got. The others must get as many bytes.
    kept: RefCell<Vec<u8>>,
}

impl Load {
    pub fn new(mix: Events, readers: usize) -> Result<Self> {
        let mut room = ROUND_BYTES_PER_READER.min(ROUND_BYTES / readers);
        let fits = |event: &&Event| {
            let had_room = room > 0;
            room = room.saturating_sub(event.payload.len());
            had_room
        };
        let events: Vec<_> =
            mix.iter().cycle().take(ROUND_EVENTS).take_while(fits).chain([&LAST]).collect();
        let mut expected = Tally::default();
        for event in &events {
            expected.add(digest_of_value(event)?);
        }
        let requests = events.chunks(EVENTS_PER_POST).map(request).collect::<Result<_>>()?;
        Ok(Self { readers, requests, expected, kept: RefCell::default() })
    }

    pub fn million_events_a_second(&self, server: SocketAddr) -> Result<f64> {
        let spent = self.round(server)?;
        let got = tally(str::from_utf8(&self.kept.borrow())?)?;
        ensure!(got == self.expected, "delivered {got:?}, not {:?}", self.expected);
        Ok(got.count as f64 / spent.as_secs_f64() / 1e6)
    }

    /// The time from the first POST until the last reader has the last event.
    pub fn round(&self, server: SocketAddr) -> Result<Duration> {
        let mut kept = self.kept.borrow_mut();
        kept.clear();
        let streams = (0..self.readers).map(|_| open_stream(server)).collect::<Result<Vec<_>>>()?;
        let (mut publisher, mut keeper) = (connect(server)?, Some(&mut *kept));
        let (spent, sizes) = thread::scope(|scope| -> Result<_> {
            let start = |stream| {
                let kept = keeper.take();
                scope.spawn(move || read_to_last(stream, kept))
            };
            let readers: Vec<_> = streams.into_iter().map(start).collect();
            let began = Instant::now();
            for request in &self.requests {
                publisher.get_mut().write_all(request)?;
                let length = read_head(&mut publisher)?;
                publisher.read_exact(&mut vec![0; length])?;
            }
            let sizes = readers
                .into_iter()
                .map(|reader| reader.join().map_err(|_| anyhow!("it panicked"))?);
            let sizes = sizes.collect::<Result<Vec<_>>>()?;
            Ok((began.elapsed(), sizes))
        })?;
        ensure!(sizes.iter().all(|size| *size == kept.len()), "the readers got {sizes:?} bytes");
        Ok(spent)
    }
}

fn request(events: &[&Event]) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    for Event { event_type, source, turn_id, payload } in events {
        let fields =
            json!({"event_type": event_type, "source": source, "turn_id": turn_id}).to_string();
        writeln!(body, r#"{},"payload":{payload}}}"#, &fields[..fields.len() - 1])?;
    }
    let head = format!(
        "POST /agents/{AGENT}/umbilical/events HTTP/1.1\r\nHost: localhost\r\n\
         Authorization: Bearer {TOKEN}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    );
    Ok([head.as_bytes(), &body].concat())
}

fn connect(server: SocketAddr) -> Result<BufReader<TcpStream>> {
    let socket = TcpStream::connect(server)?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    Ok(BufReader::new(socket))
}

/// With HTTP/1.0 the reply is not chunked, which spares a server with many small writes the most.
fn open_stream(server: SocketAddr) -> Result<BufReader<TcpStream>> {
    let mut stream = connect(server)?;
    let head = format!(
        "GET /events?since=9007199254740991 HTTP/1.0\r\nHost: localhost\r\n\
         Authorization: Bearer {TOKEN}\r\n\r\n"
    );
    stream.get_mut().write_all(head.as_bytes())?;
    read_head(&mut stream)?;
    Ok(stream)
}

/// Gives the length of the body.
fn read_head(stream: &mut BufReader<TcpStream>) -> Result<usize> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        ensure!(stream.read_line(&mut head)? > 0, "the server closed the connection");
    }
    ensure!(head.split(' ').nth(1) == Some("200"), "the server answered {head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    Ok(length.unwrap_or("0").parse()?)
}

fn read_to_last(mut stream: impl Read, mut kept: Option<&mut Vec<u8>>) -> Result<usize> {
    let ending = format!("{}}}}}\n\n", LAST.payload).into_bytes();
    let (mut buffer, mut total) = (vec![0; ending.len() + READ_BYTES], 0);
    // The buffer starts with the latest bytes of the reads before.
    while !buffer.starts_with(&ending) {
        let count = stream.read(&mut buffer[ending.len()..])?;
        ensure!(count > 0, "the stream ended");
        kept.iter_mut().for_each(|kept| kept.extend_from_slice(&buffer[ending.len()..][..count]));
        buffer.copy_within(count..count + ending.len(), 0);
        total += count;
    }
    Ok(total)
}

fn tally(stream: &str) -> Result<Tally> {
    let (mut tally, mut last_seq) = (Tally::default(), None);
    for frame in stream.split("\n\n").filter(|frame| frame.starts_with("id: ")) {
        let parsed = ParsedEvent::parse(frame.split_once("\ndata: ").context("no data")?.1)?;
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
