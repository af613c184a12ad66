//! What every peer does on either side of its channel.

use std::sync::Arc;

use anyhow::Result;
use bumpalo::Bump;
use quanta::Clock;

use super::router::{Parse, Route, Router};
use crate::job::{Item, Taps};
use crate::sink::Sink;
use crate::workload::Event;

const REPLAY_EVENTS: usize = 2_000;
const REPLAY_WHOLE_BYTES: usize = 4_096;
const REPLAY_PREVIEW_BYTES: usize = 4_000;

/// All of a message but its payload.
#[derive(Clone, Copy)]
pub struct Header {
    /// Type, source and turn travel as one pointer, as if the host had interned them.
    event: &'static Event<'static>,
    stamp: u64,
    route: Option<Route>,
}

impl Header {
    pub const BLANK: Self = Self {
        event: &Event { event_type: "", source: "", turn_id: None, payload: "" },
        stamp: 0,
        route: None,
    };
}

/// A message with its own copy of the payload: reused (`String`) or shared (`Arc<str>`).
#[derive(Clone)]
pub struct Message<B> {
    pub header: Header,
    pub payload: B,
}

pub type Shared = Message<Arc<str>>;

impl Shared {
    #[inline]
    pub fn new(header: Header, payload: &str) -> Self {
        Self { header, payload: payload.into() }
    }
}

pub trait Body: AsRef<str> + Default {
    /// Puts the first `bytes` bytes in a slot of the replay window, in the cheapest way.
    fn keep(&self, bytes: usize, slot: &mut Self);
}

impl Body for String {
    #[inline]
    fn keep(&self, bytes: usize, slot: &mut Self) {
        self[..bytes].clone_into(slot);
    }
}

impl Body for Arc<str> {
    #[inline]
    fn keep(&self, bytes: usize, slot: &mut Self) {
        *slot = if bytes == self.len() { Arc::clone(self) } else { self[..bytes].into() };
    }
}

/// The publishing side: stamps each event, and routes those that are its share.
pub struct Stamper {
    clock: Clock,
    taps: Taps,
    parse: Parse,
}

impl Stamper {
    pub fn new(taps: &Taps, parse: Parse) -> Self {
        Self { clock: Clock::new(), taps: taps.clone(), parse }
    }

    #[inline]
    pub fn each(
        &self,
        mut items: impl Iterator<Item = &'static Item>,
        mut send: impl FnMut(Header, &str) -> Result<()>,
    ) -> Result<()> {
        let mut send = |event: &'static Event, route| {
            send(Header { event, stamp: self.clock.raw(), route }, event.payload)
        };
        let Taps::Filtered(filters) = &self.taps else {
            return items.try_for_each(|item| send(&item.event, None));
        };
        let arena = Bump::new();
        let mut router = Router::new(filters, &arena)?;
        items.enumerate().try_for_each(|(index, Item { event, .. })| {
            let is_ours =
                self.parse == Parse::OnPublisher || self.parse == Parse::OnBoth && index % 2 == 0;
            send(event, is_ours.then(|| router.route(event)).transpose()?)
        })
    }
}

/// A reader of a channel, before it starts. Each plain tap has its own, which is what makes it
/// independent; filtered taps share one, so that an event is parsed once.
pub struct Reader {
    taps: Taps,
    sinks: Vec<Sink>,
}

impl Reader {
    pub fn all(taps: &Taps, sinks: Vec<Sink>) -> Vec<Self> {
        let reader = |sinks| Self { taps: taps.clone(), sinks };
        match taps {
            Taps::Plain(_) => sinks.into_iter().map(|sink| reader(vec![sink])).collect(),
            Taps::Filtered(_) => vec![reader(sinks)],
        }
    }

    /// How many threads to try: one for all readers, and one for each.
    pub fn thread_counts(taps: &Taps) -> Vec<usize> {
        match *taps {
            Taps::Plain(readers) if readers > 1 => vec![1, 2, readers],
            _ => vec![1],
        }
    }

    /// Deals readers, each with its end of the channel, out to `threads` threads.
    pub fn deal<R>(
        ends: impl IntoIterator<Item = (Self, R)>,
        threads: usize,
    ) -> Vec<Vec<(Self, R)>> {
        let mut hands: Vec<_> = (0..threads).map(|_| Vec::new()).collect();
        ends.into_iter().enumerate().for_each(|(index, end)| hands[index % threads].push(end));
        hands
    }

    pub fn start<B: Body>(mut self, arena: &Bump) -> Consumer<'_, B> {
        let Taps::Filtered(filters) = self.taps else {
            return Consumer::Plain(Plain::new(self.sinks.remove(0)));
        };
        let router = Router::new(&filters, arena).expect("the suite's filters compile");
        let blank = || (0, Message { header: Header::BLANK, payload: B::default() });
        let window = (0..REPLAY_EVENTS).map(|_| blank()).collect();
        Consumer::Routing(Routing { seq: 0, sinks: self.sinks, router, window, oldest: 0 })
    }
}

/// The receiving side. Numbering events here costs less than an atomic on the publisher.
pub enum Consumer<'a, B> {
    Plain(Plain),
    Routing(Routing<'a, B>),
}

impl<B: Body> Consumer<'_, B> {
    #[inline]
    pub fn handle(&mut self, message: &Message<B>) {
        match self {
            Self::Plain(plain) => plain.handle(message),
            Self::Routing(routing) => routing.handle(message),
        }
    }
}

pub struct Plain {
    seq: u64,
    sink: Sink,
}

impl Plain {
    pub fn new(sink: Sink) -> Self {
        Self { seq: 0, sink }
    }

    #[inline]
    pub fn handle(&mut self, Message { header, payload }: &Message<impl Body>) {
        self.seq += 1;
        let event = Event { payload: payload.as_ref(), ..*header.event };
        self.sink.deliver(self.seq, header.stamp, &event);
    }
}

pub struct Routing<'a, B> {
    seq: u64,
    sinks: Vec<Sink>,
    router: Router<'a>,
    window: Vec<(u64, Message<B>)>,
    oldest: usize,
}

impl<B: Body> Routing<'_, B> {
    fn handle(&mut self, Message { header, payload }: &Message<B>) {
        let route = || self.router.route(header.event).expect("the workload is valid JSON");
        let Route { mut taps, replayed } = header.route.unwrap_or_else(route);
        self.seq += 1;
        let text = payload.as_ref();
        let event = Event { payload: text, ..*header.event };
        while taps != 0 {
            self.sinks[taps.trailing_zeros() as usize].deliver(self.seq, header.stamp, &event);
            taps &= taps - 1;
        }
        if replayed {
            let (seq, slot) = &mut self.window[self.oldest];
            (*seq, slot.header) = (self.seq, *header);
            let is_whole = text.len() <= REPLAY_WHOLE_BYTES;
            let bytes =
                if is_whole { text.len() } else { text.floor_char_boundary(REPLAY_PREVIEW_BYTES) };
            payload.keep(bytes, &mut slot.payload);
            self.oldest = (self.oldest + 1) % REPLAY_EVENTS;
        }
    }
}
