//! `GET /events/sample`: as much of the stream as a person can watch, and counts of the rest.
//!
//! It goes in rounds. Each filters all that is new, and encodes only the newest matches that its
//! allowance covers. So a reader is never behind, and an event left out costs next to nothing.

use std::collections::VecDeque;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};
use utoipa::IntoParams;

use super::frames::write_frame;
use super::reader::Reader;
use super::{StreamQuery, control, open, respond};
use crate::event::{Batch, Envelope, Payload};
use crate::replay;
use crate::server::Daemon;
use crate::server::error::ApiError;
use crate::server::params::{Integer, Params};
use crate::stream::StreamItem;

const ROUND: Duration = Duration::from_millis(200);
/// The allowance, in events: 200 a second, of which `limit` can be saved up for a burst.
const EARNED_PER_ROUND: usize = 40;
const DEFAULT_LIMIT: usize = 500;
const MAX_LIMIT: usize = 2000;
/// An event counts once more for each of these that is sent of its payload.
const BYTES_PER_EVENT: usize = 16 << 10;
/// Room for a tool's result, which has been cut already.
const WHOLE_PAYLOAD_BYTES: usize = 32 << 10;

#[derive(Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
#[serde(default)]
pub(in crate::server) struct SampleQuery {
    /// The most events in the replay or in a burst: from 1 to 2,000, and 500 by default.
    #[param(value_type = Option<i64>)]
    limit: Integer,
}

#[derive(Serialize)]
struct Skipped {
    count: usize,
    /// They were in the buffer before the reader came.
    replay: bool,
}

#[derive(Serialize)]
struct Threw {
    count: u64,
    message: String,
}

/// Follow a sample of the events
///
/// Like `/events`, but it sends the newest 200 matches a second at most. `stream.skipped` counts
/// the others, and `stream.threw` those on which `when` threw. A payload over 32 KiB is a preview.
#[utoipa::path(get, path = "/events/sample", params(StreamQuery, SampleQuery), responses(
    (status = 200, description = "Server-sent events", body = String, content_type = "text/event-stream"),
))]
pub(in crate::server) async fn sample(
    State(daemon): State<Arc<Daemon>>,
    Params(query): Params<StreamQuery>,
    Params(SampleQuery { limit }): Params<SampleQuery>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let (reader, seat) = open(&daemon, query, &headers)?;
    let limit = limit.count_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
    let sampler =
        Sampler { reader, limit, allowance: limit, is_replay: true, matches: Matches::default() };
    let chunks = futures_util::stream::unfold(sampler, async |mut sampler| {
        Some((sampler.next_chunk().await?, sampler))
    });
    Ok(respond(chunks, seat))
}

struct Sampler {
    reader: Reader,
    limit: usize,
    allowance: usize,
    is_replay: bool,
    matches: Matches,
}

/// The newest matches that are not sent yet.
#[derive(Default)]
struct Matches {
    runs: VecDeque<Run>,
    in_runs: usize,
    older: usize,
}

struct Run {
    batch: Arc<Batch>,
    /// That of the batch's first event.
    first_cursor: u64,
    indexes: Range<usize>,
}

impl Sampler {
    async fn next_chunk(&mut self) -> Option<Bytes> {
        loop {
            let (mut is_open, before) = (true, self.reader.stream.cursor());
            if !self.is_replay {
                sleep(ROUND).await;
                self.allowance = self.limit.min(self.allowance + EARNED_PER_ROUND);
                // Only waiting tells the end of the stream from a lull.
                match timeout(Duration::ZERO, self.reader.stream.recv_async()).await {
                    Ok(Some(item)) => self.take(item).await,
                    Ok(None) => is_open = false,
                    Err(_) => {}
                }
            }
            self.round().await;
            let position = self.reader.stream.cursor();
            if position > before || !self.reader.gathered.is_empty() {
                // An `id` alone moves the reader's place past what did not match.
                let cursor = self.reader.feed.cursors.base + position;
                let _ = write!(self.reader.gathered, "id: {cursor}\n\n");
                return Some(std::mem::take(&mut self.reader.gathered).into());
            }
            is_open.then_some(())?;
        }
    }

    async fn round(&mut self) {
        // A filter that is slower than the publishers would otherwise never end its round.
        let end = self.reader.feed.position();
        while self.reader.stream.cursor() < end
            && let Some(item) = self.reader.stream.try_recv()
        {
            self.take(item).await;
        }
        self.write_matches();
        if std::mem::take(&mut self.is_replay) {
            self.allowance = self.limit;
        }
        if let Some((count, throw)) = self.reader.throws.take() {
            let threw = Threw { count, message: throw.to_string() };
            control::write(&mut self.reader.gathered, "stream.threw", &threw);
        }
        if self.reader.until_heartbeat().is_zero() {
            self.reader.heartbeat();
        }
    }

    async fn take(&mut self, item: StreamItem) {
        let StreamItem::Events { first_cursor, events } = item else {
            self.write_matches();
            return self.reader.take(item).await;
        };
        let batch = &events.batch;
        let unread = batch.len() - events.len()..batch.len();
        let first_cursor = self.reader.feed.cursors.base + first_cursor - unread.start as u64;
        for indexes in self.reader.select(batch, unread).await {
            self.matches.push(Run { batch: batch.clone(), first_cursor, indexes }, self.allowance);
        }
        self.reader.share_the_worker().await;
    }

    fn write_matches(&mut self) {
        let Matches { runs, in_runs, older } = std::mem::take(&mut self.matches);
        let events = runs.iter().flat_map(|run| {
            let event = |index| (run.first_cursor + index as u64, run.batch.envelope(index));
            run.indexes.clone().map(event)
        });
        let affordable = |(_, event): &(u64, Envelope)| {
            let bytes = event.payload.as_str().len().min(WHOLE_PAYLOAD_BYTES);
            let is_affordable = self.allowance > 0;
            self.allowance = self.allowance.saturating_sub(1 + bytes / BYTES_PER_EVENT);
            is_affordable
        };
        let newest_first: Vec<_> = events.rev().take_while(affordable).collect();
        let (out, count) = (&mut self.reader.gathered, older + in_runs - newest_first.len());
        if count > 0 {
            control::write(out, "stream.skipped", &Skipped { count, replay: self.is_replay });
        }
        for (cursor, event) in newest_first.into_iter().rev() {
            let json = event.payload.as_str();
            let stand_in = (json.len() > WHOLE_PAYLOAD_BYTES).then(|| replay::stand_in(json));
            let payload = stand_in.as_deref().map_or(event.payload, Payload::trusted);
            write_frame(out, cursor, &Envelope { payload, ..event });
        }
    }
}

impl Matches {
    /// Lets go of the runs that are not needed to have `keep` events.
    fn push(&mut self, run: Run, keep: usize) {
        self.in_runs += run.indexes.len();
        self.runs.push_back(run);
        while let Some(oldest) =
            self.runs.pop_front_if(|run| self.in_runs - run.indexes.len() >= keep)
        {
            self.in_runs -= oldest.indexes.len();
            self.older += oldest.indexes.len();
        }
    }
}
