//! Publishes a recording as an agent's own events, no faster than its slowest tap takes them.

use std::time::Duration;

use tokio::runtime::Runtime;
use tokio::time::sleep;
use umbilical::config::{AgentConfig, TapConfig};
use umbilical::lines::{LineError, ParsedEvent};
use umbilical::taxonomy::{AgentLoaded, AgentUnloaded, EventPayload};
use umbilical::{Agent, PublishBatch};

use super::feed::Feed;
use crate::cli::exit::Failure;
use crate::cli::rejections::Rejections;
use crate::cli::{runtime, terminal};

/// How much is published before the taps must catch up.
const MAX_BYTES_AHEAD: usize = 4 << 20;
/// About what an event takes in a queue beyond its text.
const EVENT_OVERHEAD_BYTES: usize = 128;
/// Where it matters when a script's events come, the taps catch up this often in recorded time.
const STEP_MS: u64 = 50;
const COUNTER_CHECK: Duration = Duration::from_millis(50);
/// As milliseconds these are all in early 1970; as seconds they are 2001 to 2286.
const LIKELY_SECONDS: std::ops::Range<u64> = 1_000_000_000..10_000_000_000;

/// What became of the recording's events.
#[derive(Default)]
pub struct Tally {
    pub published: u64,
    pub deltas: u64,
    pub lifecycle: u64,
}

pub struct Player<'a> {
    pub tally: Tally,
    pub rejections: Rejections,
    agent: &'a Agent,
    runtime: Runtime,
    batch: PublishBatch,
    stream_deltas: bool,
    stdout_taps: Vec<String>,
    warned_of_seconds: bool,
    /// The recorded time at which the taps last caught up; `None` if they need not keep step.
    in_step_at: Option<u64>,
}

impl<'a> Player<'a> {
    pub fn new(agent: &'a Agent) -> Result<Self, Failure> {
        let config = agent.config();
        let stdout_taps = config.taps.iter().filter(|tap| tap.lambda == "builtin:stdout");
        Ok(Self {
            runtime: runtime::new()?,
            tally: Tally::default(),
            rejections: Rejections::new(),
            agent,
            batch: agent.batch(),
            stream_deltas: config.stream_deltas,
            stdout_taps: stdout_taps.map(|tap| tap.name.clone()).collect(),
            warned_of_seconds: false,
            in_step_at: limits_emitted_events(&config).then_some(0),
        })
    }

    /// Whether a tap writes to standard output.
    pub fn prints(&self) -> bool {
        !self.stdout_taps.is_empty()
    }

    pub fn play(&mut self, feed: &Feed) -> Result<(), Failure> {
        let (mut rejected, mut bytes_ahead) = (Vec::new(), 0);
        while let Some((file, block)) = feed.next()? {
            for line in block.lines() {
                bytes_ahead += line.bytes.len() + EVENT_OVERHEAD_BYTES;
                if let Ok(event) = &line.event {
                    self.keep_step(event.envelope().timestamp)?;
                }
                if let Err(error) = line.event.and_then(|event| self.add(&event)) {
                    rejected.push((line.number, error));
                }
            }
            feed.give_back(block);
            self.batch.publish_wait().map_err(Failure::of)?;
            self.rejections.report(&file, rejected.drain(..));
            self.check_reader()?;
            if bytes_ahead >= MAX_BYTES_AHEAD {
                self.let_taps_catch_up()?;
                self.check_output()?;
                bytes_ahead = 0;
            }
        }
        self.let_taps_catch_up()
    }

    /// A tap that timers or sockets keep busy is never quiet, so there it is enough that it has
    /// handled what it had.
    fn let_taps_catch_up(&self) -> Result<(), Failure> {
        let config = self.agent.config();
        if config.timers.is_empty() && config.ws_connections.is_empty() {
            return self.agent.flush().map_err(Failure::of);
        }
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                flushed = self.agent.flush_async() => flushed.map_err(Failure::of),
                () = backlog_handled(self.agent) => Ok(()),
            }
        })
    }

    /// What a script emits counts against buckets at the time that the recording has reached. If
    /// the recording ran ahead, an hour's events would come in one moment.
    fn keep_step(&mut self, timestamp: u64) -> Result<(), Failure> {
        if self.in_step_at.is_some_and(|last| last.abs_diff(timestamp) >= STEP_MS) {
            self.batch.publish_wait().map_err(Failure::of)?;
            self.let_taps_catch_up()?;
            self.in_step_at = Some(timestamp);
        }
        Ok(())
    }

    fn add(&mut self, event: &ParsedEvent) -> Result<(), LineError> {
        let event = event.envelope();
        match event.event_type {
            // This run has its own pair, which taps rely on seeing once, first and last.
            AgentLoaded::TYPE | AgentUnloaded::TYPE => self.tally.lifecycle += 1,
            "turn.delta" if !self.stream_deltas => self.tally.deltas += 1,
            _ => {
                self.batch.push_envelope(&event)?;
                self.tally.published += 1;
            }
        }
        if LIKELY_SECONDS.contains(&event.timestamp) && !self.warned_of_seconds {
            self.warned_of_seconds = true;
            tracing::warn!(
                "timestamp {} looks like seconds; rate limits read it as milliseconds",
                event.timestamp
            );
        }
        Ok(())
    }

    fn check_reader(&self) -> Result<(), Failure> {
        if self.prints() && terminal::output_is_closed() {
            Err(Failure::ClosedPipe)
        } else {
            Ok(())
        }
    }

    /// Fails if `builtin:stdout` could not write.
    pub fn check_output(&self) -> Result<(), Failure> {
        self.check_reader()?;
        let mut taps = self.agent.taps().into_iter();
        match taps.find(|tap| tap.failed > 0 && self.stdout_taps.contains(&tap.name)) {
            Some(tap) => {
                Err(Failure::of_output(std::io::Error::other(tap.last_error.unwrap_or_default())))
            }
            None => Ok(()),
        }
    }
}

/// Waits for the handlers to get through what is queued for them. As in a flush, that leaves out
/// durable taps.
async fn backlog_handled(agent: &Agent) {
    let taps = || agent.taps().into_iter().filter(|tap| !is_durable(agent, &tap.name));
    sleep(COUNTER_CHECK).await;
    let goals: Vec<_> = taps().map(|tap| tap.delivered + tap.failed + tap.queued).collect();
    loop {
        sleep(COUNTER_CHECK).await;
        let now: Vec<_> = taps().collect();
        let is_through =
            now.iter().zip(&goals).all(|(tap, &goal)| tap.delivered + tap.failed >= goal);
        // With nothing queued the flush is about to end, or waits for a commit.
        if is_through && now.iter().any(|tap| tap.queued > 0) {
            return;
        }
    }
}

pub fn is_durable(agent: &Agent, name: &str) -> bool {
    agent.config().taps.iter().any(|tap| tap.durable && tap.name == name)
}

/// Whether a tap with a rate cap can get events that a script causes.
fn limits_emitted_events(config: &AgentConfig) -> bool {
    let is_script = |tap: &TapConfig| !tap.lambda.starts_with("builtin:");
    let is_capped =
        |tap: &TapConfig| tap.max_rate_per_sec.map_or(is_script(tap), |rate| rate.is_some());
    let takes_emitted = |tap: &TapConfig| {
        let mut patterns = tap.event_types.iter().map(ToString::to_string);
        let starts = ["*", "custom.", "db.", "lambda.", "tool."];
        patterns.any(|pattern| starts.iter().any(|start| pattern.starts_with(start)))
    };
    let hears = |tap: &TapConfig, script: &TapConfig| {
        is_script(script) && (script.lambda != tap.lambda || !tap.exclude_own_origin)
    };
    let mut limited = config.taps.iter().filter(|tap| is_capped(tap) && takes_emitted(tap));
    limited.any(|tap| config.taps.iter().any(|script| hears(tap, script)))
}
