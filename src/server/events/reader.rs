//! One open stream. It holds a position, and takes events only when its socket has room for them.

use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use tokio::task::yield_now;
use tokio::time::{Instant, sleep, timeout};

use super::Feed;
use super::control::{Reason, write_gap};
use super::frames::write_frames;
use crate::event::{Batch, Events};
use crate::filter::{Filter, Throw};
use crate::stream::{StreamItem, StreamReader};

/// Shorter runs of frames are copied together up to this size, which spares writes.
const CHUNK_BYTES: usize = 16 << 10;
/// How long a reader filters before it lets other connections have the worker.
const TURN: Duration = Duration::from_micros(500);
/// A write costs some microseconds however little it holds. So a reader that has caught up rests
/// this long for each open reader, and together they leave the workers time for publishers.
const REST_PER_READER: Duration = Duration::from_micros(25);
/// Timers are no finer, so a few readers never rest.
const SHORTEST_REST: Duration = Duration::from_millis(1);

pub(super) struct Wanted {
    pub agent_id: Option<String>,
    pub filter: Filter,
}

pub(super) struct Reader {
    pub feed: Arc<Feed>,
    pub stream: StreamReader,
    wanted: Wanted,
    /// What is to be sent next: bytes of its own, and after them frames that it shares.
    pub gathered: Vec<u8>,
    shared: Option<Bytes>,
    /// How often `when` has thrown, and what it threw last.
    pub throws: Option<(u64, Throw)>,
    last_heartbeat: Instant,
    turn_began: Instant,
}

impl Reader {
    pub fn new(feed: Arc<Feed>, stream: StreamReader, wanted: Wanted, greeting: Vec<u8>) -> Self {
        let (last_heartbeat, turn_began) = (Instant::now(), Instant::now());
        Self {
            feed,
            stream,
            wanted,
            gathered: greeting,
            shared: None,
            throws: None,
            last_heartbeat,
            turn_began,
        }
    }

    /// Whole frames, or `None` once the hub has shut down and all is sent.
    pub async fn next_chunk(&mut self) -> Option<Bytes> {
        self.turn_began = Instant::now();
        let mut rest = Some(REST_PER_READER * self.feed.readers() as u32);
        while self.shared.is_none() && self.gathered.len() < CHUNK_BYTES {
            let until_heartbeat = self.until_heartbeat();
            if until_heartbeat.is_zero() {
                self.heartbeat();
                break;
            }
            let item = match self.stream.try_recv() {
                Some(item) => item,
                None if !self.gathered.is_empty() => break,
                None if let Some(rest) = rest.take().filter(|rest| *rest >= SHORTEST_REST) => {
                    sleep(rest).await;
                    self.turn_began = Instant::now();
                    continue;
                }
                None => {
                    let received = timeout(until_heartbeat, self.stream.recv_async()).await;
                    self.turn_began = Instant::now();
                    let Ok(item) = received else { continue };
                    item?
                }
            };
            self.take(item).await;
        }
        if self.gathered.is_empty() {
            return self.shared.take();
        }
        Some(std::mem::take(&mut self.gathered).into())
    }

    pub fn until_heartbeat(&self) -> Duration {
        self.feed.heartbeat.saturating_sub(self.last_heartbeat.elapsed())
    }

    pub fn heartbeat(&mut self) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        let _ = write!(self.gathered, ": heartbeat {}\n\n", now.as_millis());
        self.last_heartbeat = Instant::now();
    }

    pub async fn take(&mut self, item: StreamItem) {
        let base = self.feed.cursors.base;
        match item {
            StreamItem::Events { first_cursor, events } => {
                self.take_events(base + first_cursor, &events).await;
            }
            StreamItem::Gap { requested_cursor, oldest_cursor, latest_cursor } => {
                let (requested, buffered) =
                    (base + requested_cursor, oldest_cursor..=latest_cursor);
                write_gap(&mut self.gathered, &self.feed, Reason::Evicted, requested, &buffered);
            }
        }
        self.share_the_worker().await;
    }

    /// `events` is the end of a batch, or all of it.
    async fn take_events(&mut self, first_cursor: u64, events: &Events) {
        let batch = &events.batch;
        let unread = batch.len() - events.len()..batch.len();
        let runs = self.select(batch, unread.clone()).await;
        if runs.is_empty() {
            return;
        }
        let first_cursor = first_cursor - unread.start as u64;
        // With nobody to share them, frames would only grow cold in the cache.
        if self.feed.readers() == 1 {
            return write_frames(&mut self.gathered, batch, first_cursor, &runs);
        }
        let frames = self.feed.frames.get(batch, first_cursor);
        for run in &runs {
            match frames.of(run.clone()) {
                long if runs.len() == 1 && long.len() >= CHUNK_BYTES => self.shared = Some(long),
                short => self.gathered.extend_from_slice(&short),
            }
        }
    }

    /// The runs of wanted events.
    pub async fn select(&mut self, batch: &Batch, among: Range<usize>) -> Vec<Range<usize>> {
        let Wanted { agent_id, filter } = &self.wanted;
        if agent_id.as_deref().is_some_and(|id| batch.agent_id() != Some(id)) {
            return Vec::new();
        }
        let has_when = filter.when().is_some();
        if !has_when && filter.types().is_empty() {
            return vec![among];
        }
        let mut runs: Vec<Range<usize>> = Vec::new();
        for index in among {
            match (self.wanted.filter.test(&batch.envelope(index)), runs.last_mut()) {
                (Ok(true), Some(run)) if run.end == index => run.end += 1,
                (Ok(true), _) => runs.push(index..index + 1),
                (Ok(false), _) => {}
                (Err(throw), _) => {
                    self.throws =
                        Some((self.throws.take().map_or(1, |(count, _)| count + 1), throw));
                }
            }
            if has_when {
                self.share_the_worker().await;
            }
        }
        runs
    }

    pub async fn share_the_worker(&mut self) {
        if self.turn_began.elapsed() > TURN {
            yield_now().await;
            self.turn_began = Instant::now();
        }
    }
}
