//! All that an agent's publishers share: its ring, and the accounts around it.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use crossbeam_utils::CachePadded;

use super::{Commits, Handling, Links, PublishError};
use crate::clock::Clock;
use crate::event::{SharedText, Stamp};
use crate::log::Log;
use crate::ring::{self, Cord, Pushed, Reader, Refusal, Ring};
use crate::wait::Signal;

/// The ring of an idle agent. A frame can be three times this.
const FIRST_TIER_BYTES: usize = 8 << 10;

/// The most that a batch puts in one frame, unless that is a single record.
pub(super) const MAX_FRAME_BYTES: usize = 16 << 10;

/// Publishers who can wait do so at this backlog, which keeps the ring in the processor's cache.
pub(super) const WAITING_BACKLOG_BYTES: usize = 2 << 20;

/// What each publish reads comes first, to share a cache line.
#[repr(C, align(64))]
pub(crate) struct Inbox {
    ring: Arc<Ring<Extra>>,
    pub byte_cap: usize,
    /// Bytes of the payloads that are in the ring by reference.
    pub(super) large_bytes: AtomicUsize,
    /// Dropped events whose `seq` has not been skipped yet.
    pub(super) unskipped: AtomicU64,
    pub stream_deltas: AtomicBool,
    pub(super) closing: AtomicBool,
    pub clock: Clock,
    pub commits: Commits,
    cord: Cord,
    dropped: AtomicU64,
    pub agent_id: Option<Arc<str>>,
    pub log: Log,
    pub links: CachePadded<Links>,
    /// The sequencer has made room, signed a receipt or finished, or a spool has committed.
    pub progress: Signal,
}

/// What a frame can bring besides records.
#[derive(Default)]
pub(super) struct Extra {
    /// The payload of the frame's first record.
    pub large: Option<SharedText>,
    pub receipt: Option<Receipt>,
    /// An order for the sequencer, which takes effect at this place among the events.
    pub command: Option<Box<dyn Any + Send>>,
}

impl Extra {
    #[inline(always)]
    pub fn for_payload(large: Option<SharedText>) -> Option<Box<Self>> {
        large.map(|large| Box::new(Self { large: Some(large), ..Self::default() }))
    }

    pub fn large_bytes(&self) -> usize {
        self.large.as_ref().map_or(0, |text| text.as_str().len())
    }
}

/// Signed with the latest `seq` once all before it is in the taps' queues.
#[derive(Clone, Default)]
pub(crate) struct Receipt(Arc<OnceLock<u64>>);

impl Receipt {
    pub fn sign(self, last_seq: u64) {
        self.0.get_or_init(|| last_seq);
    }
}

/// How large a backlog a publisher is prepared to add to.
#[derive(Clone, Copy)]
pub(super) enum Room {
    ToTheCap,
    WillWait,
    PastTheCap,
}

impl Inbox {
    pub(super) fn new(
        agent_id: Option<Arc<str>>,
        clock: Clock,
        byte_cap: usize,
        cord: Cord,
    ) -> (Arc<Self>, Reader<Extra>) {
        let (ring, reader) = ring::new(FIRST_TIER_BYTES);
        let inbox = Arc::new(Self {
            ring,
            cord,
            byte_cap,
            large_bytes: AtomicUsize::new(0),
            unskipped: AtomicU64::new(0),
            dropped: AtomicU64::new(0),
            links: CachePadded::default(),
            closing: AtomicBool::new(false),
            stream_deltas: AtomicBool::new(false),
            log: Log::new(agent_id.clone(), clock.clone()),
            agent_id,
            clock,
            commits: Commits::default(),
            progress: Signal::default(),
        });
        (inbox, reader)
    }

    /// Puts a frame in the ring. `fill` writes whole records of `size` in all, and stamps them.
    #[inline(always)]
    pub(super) fn offer(
        &self,
        size: usize,
        room: Room,
        depth: u8,
        extra: &mut Option<Box<Extra>>,
        fill: impl FnOnce(&mut [u8], Stamp),
    ) -> Result<(), Refusal> {
        if matches!(room, Room::WillWait) && self.commits.holds_publishers() && self.holds(depth) {
            return Err(Refusal::Full);
        }
        let large = extra.as_ref().map_or(0, |extra| extra.large_bytes());
        let all_large = match large {
            0 => self.large_bytes.load(Relaxed),
            _ => self.large_bytes.fetch_add(large, Relaxed) + large,
        };
        let limit = match (room, self.byte_cap.saturating_sub(all_large)) {
            (Room::ToTheCap, limit) => limit,
            (Room::WillWait, limit) => limit.min(WAITING_BACKLOG_BYTES),
            (Room::PastTheCap, _) => usize::MAX,
        };
        let (ticks, depth) = (self.clock.ticks(), depth.max(Handling::depth()));
        let pushed = self.ring.push(
            size,
            limit,
            extra,
            #[inline(always)]
            |frame| {
                // Acquire pairs with the Release in `give_up`: `dropped` covers what is skipped.
                let skipped = match self.unskipped.load(Relaxed) {
                    0 => 0,
                    _ => self.unskipped.swap(0, Acquire).try_into().unwrap_or(u32::MAX),
                };
                fill(frame, Stamp { ticks, depth, skipped });
            },
        );
        match pushed {
            Ok(pushed) => self.wake_if_asked(pushed),
            Err(_) => _ = self.large_bytes.fetch_sub(large, Relaxed),
        }
        self.links.count(depth);
        pushed.map(drop)
    }

    /// A handler is never held back, as it may be the one that would make room.
    #[cold]
    fn holds(&self, depth: u8) -> bool {
        depth.max(Handling::depth()) == 0 && !self.is_closed()
    }

    /// Repeats an offer until there is room for it.
    pub(super) async fn wait_to(
        &self,
        mut offer: impl FnMut() -> Result<(), Refusal>,
    ) -> Result<(), PublishError> {
        let try_offer = || match offer() {
            Ok(()) => Some(Ok(())),
            Err(Refusal::Closed) => Some(Err(PublishError::Closed)),
            Err(Refusal::Full) if self.commits.holds_publishers() => {
                self.commits.check().err().map(|error| Err(error.into()))
            }
            Err(Refusal::Full) => {
                self.cord.bell.hurry();
                None
            }
        };
        self.progress.until(try_offer).await
    }

    #[cold]
    pub fn give_up(&self, refusal: Refusal, events: u64) -> PublishError {
        if refusal == Refusal::Closed {
            return PublishError::Closed;
        }
        self.count_dropped(events);
        self.unskipped.fetch_add(events, Release);
        PublishError::Full { dropped: events }
    }

    /// Sends the sequencer a command, or hands it back if the agent is unloaded. It is let in over
    /// the byte cap, so this never waits.
    pub fn command(&self, command: impl Any + Send) -> Result<(), impl Sized> {
        self.send(Extra { command: Some(Box::new(command)), ..Extra::default() })
    }

    /// Waits until all that is in the ring at this call has been sequenced, and gives the latest
    /// `seq`. It asks at once, so that many agents can be waited for in one round of a dispatcher.
    pub fn sequenced(&self) -> impl Future<Output = Result<u64, PublishError>> {
        let receipt = Receipt::default();
        let is_sent =
            self.send(Extra { receipt: Some(receipt.clone()), ..Extra::default() }).is_ok();
        async move { if is_sent { Ok(self.signed(receipt).await) } else { Err(PublishError::Closed) } }
    }

    pub(super) async fn signed(&self, receipt: Receipt) -> u64 {
        self.cord.bell.hurry();
        self.progress.until(|| receipt.0.get().copied()).await
    }

    fn send(&self, extra: Extra) -> Result<(), Option<Box<Extra>>> {
        let mut extra = Some(Box::new(extra));
        let pushed = self.ring.push(0, usize::MAX, &mut extra, |_| ());
        pushed.map(|pushed| self.wake_if_asked(pushed)).map_err(|_| extra)
    }

    #[inline(always)]
    fn wake_if_asked(&self, pushed: Pushed) {
        if pushed == Pushed::WakeReader {
            self.cord.pull();
        }
    }

    /// Has the dispatcher look after the pool's line.
    pub fn call_dispatcher(&self) {
        self.cord.bell.ring();
    }

    pub fn close(&self) {
        self.ring.close();
        self.closing.store(true, Release);
        self.cord.pull();
        self.cord.bell.hurry();
    }

    pub fn is_closed(&self) -> bool {
        self.ring.is_closed()
    }

    pub fn count_dropped(&self, events: u64) {
        self.dropped.fetch_add(events, Relaxed);
    }

    pub fn dropped(&self) -> u64 {
        self.dropped.load(Relaxed)
    }
}
