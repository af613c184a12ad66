//! What a sequencer and its agent's handle both see.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::Numbering;
use super::census::Census;
use crate::log::LogLevel;
use crate::publish::Inbox;
use crate::replay::Window;
use crate::sync::lock;
use crate::tap::{Outlet, Pool};

const LOSS_REPORT_PERIOD: Duration = Duration::from_secs(10);

pub(crate) struct Ledger {
    pub inbox: Arc<Inbox>,
    /// Its dispatcher's, which runs the agent's handlers.
    pub pool: Arc<Pool>,
    pub window: Mutex<Window>,
    pub census: Mutex<Census>,
    pub(super) published: AtomicU64,
    pub(super) latest_seq: AtomicU64,
    books: Mutex<Books>,
    finished: AtomicBool,
}

#[derive(Default)]
struct Books {
    /// The open taps, and removed ones whose handlers are still at work.
    taps: Vec<TapBook>,
    dropped: Reported,
    /// Left by the sequencer for whoever unloads the agent, who can afford to wait for a disk.
    numbering: Option<Numbering>,
}

struct TapBook {
    outlet: Arc<Outlet>,
    is_removed: bool,
    lost: Reported,
}

/// How much of one kind of loss has been logged, and when.
#[derive(Default)]
struct Reported {
    total: u64,
    at: Option<Instant>,
}

impl Reported {
    /// The first loss is due at once, and later ones once a period.
    fn is_due(&mut self, total: u64, is_final: bool) -> bool {
        let is_due = total > self.total
            && (is_final || self.at.is_none_or(|at| at.elapsed() >= LOSS_REPORT_PERIOD));
        if is_due {
            *self = Self { total, at: Some(Instant::now()) };
        }
        is_due
    }
}

impl Ledger {
    pub fn new(inbox: Arc<Inbox>, pool: Arc<Pool>, latest_seq: u64) -> Self {
        Self {
            inbox,
            pool,
            window: Mutex::new(Window::new(latest_seq)),
            census: Mutex::default(),
            published: AtomicU64::new(0),
            latest_seq: AtomicU64::new(latest_seq),
            books: Mutex::default(),
            finished: AtomicBool::new(false),
        }
    }

    pub fn published(&self) -> u64 {
        self.published.load(Relaxed)
    }

    pub fn latest_seq(&self) -> u64 {
        self.latest_seq.load(Relaxed)
    }

    pub(super) fn change_taps<'a>(
        &self,
        removed: &[Arc<Outlet>],
        added: impl Iterator<Item = &'a Arc<Outlet>>,
    ) {
        let taps = &mut lock(&self.books).taps;
        for outlet in removed {
            taps.iter_mut()
                .filter(|tap| Arc::ptr_eq(&tap.outlet, outlet))
                .for_each(|tap| tap.is_removed = true);
        }
        taps.extend(added.map(|outlet| TapBook {
            outlet: outlet.clone(),
            is_removed: false,
            lost: Reported::default(),
        }));
    }

    /// The taps whose handlers may have work left.
    pub fn handlers(&self) -> Vec<Arc<Outlet>> {
        let books = lock(&self.books);
        books
            .taps
            .iter()
            .map(|tap| &tap.outlet)
            .filter(|outlet| !outlet.is_finished())
            .cloned()
            .collect()
    }

    /// Logs the losses that are due, and says whether there will be more to do without new events.
    pub fn report_losses(&self, is_final: bool) -> bool {
        let mut lines = Vec::new();
        let mut books = lock(&self.books);
        let dropped = self.inbox.dropped();
        if books.dropped.is_due(dropped, is_final) {
            lines.push(format!(
                "{dropped} events dropped so far, because the agent's backlog was at its byte cap"
            ));
        }
        let mut is_pending = dropped > books.dropped.total;
        books.taps.retain_mut(|tap| {
            let is_gone = tap.is_removed && tap.outlet.is_finished();
            let lost = tap.outlet.lost();
            if tap.lost.is_due(lost, is_final || is_gone) {
                lines.push(describe_losses(&tap.outlet));
            }
            is_pending |= lost > tap.lost.total || (tap.is_removed && !is_gone);
            !is_gone
        });
        drop(books);
        lines.iter().for_each(|line| self.inbox.log.write(LogLevel::Warn, line));
        is_pending
    }

    pub(super) fn finish(&self, numbering: Option<Numbering>) {
        lock(&self.books).numbering = numbering;
        self.finished.store(true, Release);
        self.inbox.progress.notify();
    }

    pub fn is_finished(&self) -> bool {
        self.finished.load(Acquire)
    }

    /// Waits until the sequencer has routed the agent's last event.
    pub async fn finished(&self) {
        self.inbox.progress.until(|| self.is_finished().then_some(())).await;
    }

    pub fn close_numbering(&self) {
        let numbering = lock(&self.books).numbering.take();
        if let Some(Err(error)) = numbering.map(Numbering::close) {
            self.inbox
                .log
                .write(LogLevel::Warn, &format!("seq will jump ahead at the next load: {error}"));
        }
    }
}

fn describe_losses(outlet: &Outlet) -> String {
    let tap = outlet.counters();
    let reasons = [
        (tap.failed, "failed"),
        (tap.rate_limited, "over max_rate_per_sec"),
        (tap.overflowed, "overflowed its queue"),
        (tap.loop_cut, "cut from a chain of 16 taps' events"),
    ];
    let reasons: Vec<_> = reasons
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, why)| format!("{count} {why}"))
        .collect();
    let error = tap
        .last_error
        .as_ref()
        .map(|error| format!("; latest error: {error:?}"))
        .unwrap_or_default();
    format!(
        "tap {:?} has lost {} of {} events: {}{error}",
        tap.name,
        tap.lost(),
        tap.matched,
        reasons.join(", ")
    )
}
