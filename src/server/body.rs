//! Reading request bodies, within limits on each one's size and time and on their total size.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use futures_util::StreamExt;
use memmap2::MmapMut;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use super::error::{ApiError, Code};

const MAX_BODY_BYTES: usize = 64 << 20;
/// Bodies beyond this total wait unread, which holds their senders back.
const TOTAL_BYTES: usize = 68 << 20;
/// A body this small takes no more than its connection's buffer, and never waits.
const FREE_BYTES: usize = 128 << 10;
/// A larger body gets pages of its own. An allocator would keep them after it, beside the next one's.
const HEAP_BYTES: usize = 4 << 20;
/// A whole body may take this many times as long as one pause.
const PAUSES_PER_BODY: u32 = 8;

pub(super) struct Bodies {
    room: Arc<Semaphore>,
    longest_pause: Duration,
}

/// A whole body. It counts towards the total until it is dropped.
pub(super) struct HeldBody {
    store: Store,
    room: Option<OwnedSemaphorePermit>,
}

enum Store {
    Heap(Vec<u8>),
    Pages { pages: MmapMut, filled: usize },
}

impl Bodies {
    pub fn new(longest_pause: Duration) -> Self {
        Self { room: Arc::new(Semaphore::new(TOTAL_BYTES)), longest_pause }
    }

    pub async fn read(&self, body: Body) -> Result<HeldBody, ApiError> {
        let declared = body.size_hint().exact().map(|len| len.try_into().unwrap_or(usize::MAX));
        let mut held = HeldBody { store: Store::Heap(Vec::new()), room: None };
        let (mut chunks, mut began) = (body.into_data_stream(), Instant::now());
        let mut chunk = bytes::Bytes::new();
        loop {
            let size = declared.unwrap_or(held.len() + chunk.len());
            if size > MAX_BODY_BYTES {
                return Err(Code::BodyTooLarge.because("a body can be at most 64 MiB; split it"));
            }
            if size > FREE_BYTES && held.room.is_none() {
                // All at once: bodies that each held a part could wait for each other for ever.
                let most = declared.unwrap_or(MAX_BODY_BYTES);
                held.room = self.room.clone().acquire_many_owned(most as u32).await.ok();
                held.make_room_for(most);
                began = Instant::now();
            }
            held.append(&chunk);
            let in_all = self.longest_pause.saturating_mul(PAUSES_PER_BODY);
            let patience = in_all.saturating_sub(began.elapsed()).min(self.longest_pause);
            chunk = match timeout(patience, chunks.next()).await {
                Ok(Some(Ok(chunk))) => chunk,
                Ok(None) => return Ok(held.with_spare_room_returned()),
                Ok(Some(Err(error))) => {
                    return Err(Code::BadRequest.because(format!("the body broke off: {error}")));
                }
                Err(_) => {
                    let fault = "the body came too slowly, and none of it was used";
                    return Err(Code::RequestTimeout.because(fault));
                }
            };
        }
    }
}

impl HeldBody {
    fn make_room_for(&mut self, most: usize) {
        let Store::Heap(start) = &mut self.store else { return };
        let Some(pages) = (most > HEAP_BYTES).then(|| MmapMut::map_anon(most).ok()).flatten()
        else {
            return start.reserve_exact(most - start.len());
        };
        let start = std::mem::take(start);
        self.store = Store::Pages { pages, filled: 0 };
        self.append(&start);
    }

    fn append(&mut self, chunk: &[u8]) {
        match &mut self.store {
            Store::Heap(bytes) => bytes.extend_from_slice(chunk),
            Store::Pages { pages, filled } => {
                pages[*filled..][..chunk.len()].copy_from_slice(chunk);
                *filled += chunk.len();
            }
        }
    }

    fn with_spare_room_returned(mut self) -> Self {
        let len = self.len();
        if let Some(room) = &mut self.room {
            drop(room.split(room.num_permits().saturating_sub(len)));
        }
        self
    }
}

impl Deref for HeldBody {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.store {
            Store::Heap(bytes) => bytes,
            Store::Pages { pages, filled } => &pages[..*filled],
        }
    }
}
