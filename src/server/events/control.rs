//! The frames that are not events, and where a new reader starts.

use std::ops::RangeInclusive;

use serde::Serialize;

use super::Feed;

/// The `since` that asks for no replay: JavaScript's `Number.MAX_SAFE_INTEGER`.
const LIVE_ONLY: u64 = (1 << 53) - 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Hello<'a> {
    epoch: &'a str,
    oldest_cursor: Option<u64>,
    latest_cursor: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Gap<'a> {
    reason: Reason,
    epoch: &'a str,
    requested_cursor: u64,
    oldest_cursor: Option<u64>,
    latest_cursor: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reason {
    Evicted,
    EpochChanged,
}

impl<'a> Hello<'a> {
    fn new(feed: &'a Feed, buffered: &RangeInclusive<u64>) -> Self {
        let base = feed.cursors.base;
        Self {
            epoch: &feed.epoch,
            oldest_cursor: (!buffered.is_empty()).then(|| base + buffered.start()),
            latest_cursor: base + buffered.end(),
        }
    }
}

/// What a new reader is sent first, and the position after which it reads.
pub(super) fn greet(feed: &Feed, since: u64, epoch: Option<&str>) -> (Vec<u8>, u64) {
    let buffered = feed.gauge.buffered();
    let mut out = b": connected\n\n".to_vec();
    write(&mut out, "stream.hello", &Hello::new(feed, &buffered));
    let (whole_buffer, latest) = (buffered.start() - 1, *buffered.end());
    let is_our_epoch = epoch.is_none_or(|epoch| epoch == feed.epoch);
    let position = since.checked_sub(feed.cursors.base).filter(|position| *position <= latest);
    let after = match position {
        _ if since >= LIVE_ONLY => latest,
        // With our epoch, 0 can be a true cursor: that of a reader who came before any event.
        Some(position) if is_our_epoch && (since > 0 || epoch.is_some()) => position,
        _ if is_our_epoch && since == 0 => whole_buffer,
        _ => {
            write_gap(&mut out, feed, Reason::EpochChanged, since, &buffered);
            whole_buffer
        }
    };
    (out, after)
}

pub(super) fn write_gap(
    out: &mut Vec<u8>,
    feed: &Feed,
    reason: Reason,
    requested_cursor: u64,
    buffered: &RangeInclusive<u64>,
) {
    let Hello { epoch, oldest_cursor, latest_cursor } = Hello::new(feed, buffered);
    write(
        out,
        "stream.gap",
        &Gap { reason, epoch, requested_cursor, oldest_cursor, latest_cursor },
    );
}

pub(super) fn write(out: &mut Vec<u8>, name: &str, data: &impl Serialize) {
    let data = serde_json::to_string(data).expect("text and numbers are JSON");
    out.extend_from_slice(format!("event: {name}\ndata: {data}\n\n").as_bytes());
}
