//! Follows `/events` across reconnects, and says when it has missed something.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use futures_util::StreamExt;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{Method, Response};
use serde::Deserialize;
use sse_stream::{Sse, SseByteStream};
use umbilical::lines::ParsedEvent;

use super::printer::Printer;
use crate::cli::client::{Client, root_cause};
use crate::cli::exit::Failure;

const LIVE_ONLY: u64 = (1 << 53) - 1;
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
const FRAMES_PER_WRITE: usize = 256;

struct Follower {
    client: Client,
    printer: Printer,
    cursor: u64,
    epoch: Option<String>,
}

/// Why a connection ended.
enum Break {
    /// It is worth trying again.
    Passing(String),
    Final(Failure),
}

/// The data of `stream.hello` and `stream.gap`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Control {
    reason: String,
    epoch: Option<String>,
    requested_cursor: u64,
    oldest_cursor: Option<u64>,
    latest_cursor: u64,
}

/// Ends only with a failure. A first connection that fails is one: the address may be wrong.
pub async fn follow(client: Client, printer: Printer, is_live_only: bool) -> Failure {
    let cursor = if is_live_only { LIVE_ONLY } else { 0 };
    let mut follower = Follower { client, printer, cursor, epoch: None };
    let mut connected = follower.connect().await;
    loop {
        let response = match connected {
            Ok(response) => response,
            Err(Break::Passing(cause)) => return Failure::Message(cause),
            Err(Break::Final(failure)) => return failure,
        };
        let Err(broken) = follower.read(response).await;
        match broken {
            Break::Passing(cause) => tracing::warn!("{cause}; reconnecting"),
            Break::Final(failure) => return failure,
        }
        connected = follower.reconnect().await;
    }
}

impl Follower {
    async fn reconnect(&mut self) -> Result<Response, Break> {
        let mut pause = FIRST_RETRY;
        loop {
            tokio::time::sleep(pause).await;
            pause = LONGEST_RETRY.min(pause * 2);
            if self.client.look_again() {
                match self.connect().await {
                    Err(Break::Passing(_)) => {}
                    settled => return settled,
                }
            }
        }
    }

    /// The server's filters only spare traffic. ADF's daemon has none for types.
    async fn connect(&self) -> Result<Response, Break> {
        let types: Vec<_> = self.printer.filter.types().iter().map(|kind| kind.as_str()).collect();
        let mut query = vec![
            ("since", self.cursor.to_string()),
            ("epoch", self.epoch.clone().unwrap_or_default()),
            ("agentId", self.printer.agent_id.clone().unwrap_or_default()),
            ("types", types.join(",")),
        ];
        query.retain(|(_, value)| !value.is_empty());
        let request = self.client.request(Method::GET, &["events"], &query);
        let sent = request.header(ACCEPT, "text/event-stream").send().await;
        let response = sent.map_err(|error| Break::Passing(self.client.unreachable(&error)))?;
        let status = response.status();
        let kind = response.headers().get(CONTENT_TYPE).map(|kind| kind.as_bytes());
        if status.is_server_error() || matches!(status.as_u16(), 408 | 429) {
            Err(Break::Passing(self.client.refusal(response).await))
        } else if !status.is_success() {
            Err(Break::Final(Failure::Message(self.client.refusal(response).await)))
        } else if kind.is_some_and(|kind| kind.starts_with(b"text/event-stream")) {
            Ok(response)
        } else {
            let fault = format!("{} is no daemon: /events is not a stream", self.client.place());
            Err(Break::Final(Failure::Message(fault)))
        }
    }

    async fn read(&mut self, response: Response) -> Result<Infallible, Break> {
        let frames = SseByteStream::new(response.bytes_stream());
        let mut arrivals = pin!(frames.ready_chunks(FRAMES_PER_WRITE));
        let mut cause = "it ended the stream".to_owned();
        while let Some(frames) = arrivals.next().await {
            for frame in frames {
                match frame {
                    Ok(frame) => self.take(frame).map_err(Break::Final)?,
                    Err(error) => cause = root_cause(&error),
                }
            }
            self.printer.flush().map_err(Break::Final)?;
        }
        Err(Break::Passing(format!("lost {}: {cause}", self.client.place())))
    }

    fn take(&mut self, frame: Sse) -> Result<(), Failure> {
        let Some(data) = &frame.data else { return Ok(()) };
        if let Some(name) = frame.event.as_ref().and_then(|name| name.strip_prefix("stream.")) {
            self.printer.flush()?;
            let control = serde_json::from_str(data).unwrap_or_default();
            match name {
                "hello" => self.greet(control),
                "gap" => self.report_gap(&control),
                _ => {}
            }
            return Ok(());
        }
        self.cursor = frame.id.and_then(|id| id.parse().ok()).unwrap_or(self.cursor);
        match ParsedEvent::parse(data) {
            Ok(event) => self.printer.show(&event.envelope())?,
            Err(error) => tracing::warn!("missed the event at cursor {}: {error}", self.cursor),
        }
        Ok(())
    }

    fn greet(&mut self, hello: Control) {
        if self.epoch.is_some() && self.epoch != hello.epoch {
            tracing::warn!("the daemon restarted, so events may have been missed");
            self.cursor = 0;
        }
        match self.cursor {
            LIVE_ONLY => self.cursor = hello.latest_cursor,
            0 => self.cursor = hello.oldest_cursor.map_or(hello.latest_cursor, |at| at.max(1) - 1),
            _ => {}
        }
        self.epoch = hello.epoch;
    }

    /// A restart was reported at its hello.
    fn report_gap(&mut self, gap: &Control) {
        if gap.reason == "epoch_changed" {
            return;
        }
        self.cursor = gap.oldest_cursor.map_or(gap.latest_cursor, |oldest| oldest.max(1) - 1);
        let missed = self.cursor.saturating_sub(gap.requested_cursor);
        tracing::warn!("missed up to {missed} events, which had left the daemon's buffer");
    }
}
