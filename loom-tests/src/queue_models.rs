use std::collections::VecDeque;
use std::task::{Poll, Wake, Waker};

use loom::sync::{Arc, Notify};
use loom::thread;

use crate::model;
use crate::queue::{Parcel, Queue, Tally, TurnedAway};

struct Wakeup(Notify);

impl Wake for Wakeup {
    fn wake(self: std::sync::Arc<Self>) {
        self.0.notify();
    }
}

/// Parcels of 1, 2 and 4 events, each as large as the whole queue, so a sum tells which arrived.
fn produce(queue: &Queue<u64>) {
    for count in [1, 2, 4] {
        let turned_away = TurnedAway { rate_limited: 1, loop_cut: 0 };
        queue.push(
            Some(Parcel { events: count, count, bytes: 10, has_caused: false }),
            turned_away,
            false,
        );
    }
    queue.close();
}

fn consume(queue: &Queue<u64>) -> u64 {
    let wakeup = std::sync::Arc::new(Wakeup(Notify::new()));
    let (waker, mut taken, mut received) = (Waker::from(wakeup.clone()), VecDeque::new(), 0);
    loop {
        match queue.poll_take(&waker, 10, &mut taken) {
            Poll::Pending => wakeup.0.wait(),
            Poll::Ready(false) => return received,
            Poll::Ready(true) => {}
        }
        for events in taken.drain(..) {
            received += events;
            queue.count_delivered(events);
        }
    }
}

fn checked(tally: Tally) -> Tally {
    let Tally { matched, delivered, failed, rate_limited, overflowed, loop_cut, queued } = tally;
    assert_eq!(matched, delivered + failed + rate_limited + overflowed + loop_cut + queued);
    tally
}

fn with_producer_and_consumer(meanwhile: fn(&Queue<u64>)) {
    model(move || {
        let queue = Arc::new(Queue::new(10));
        let (for_producer, for_consumer) = (queue.clone(), queue.clone());
        let producer = thread::spawn(move || produce(&for_producer));
        let consumer = thread::spawn(move || consume(&for_consumer));
        meanwhile(&queue);
        producer.join().unwrap();
        let received = consumer.join().unwrap();
        let expected = Tally {
            matched: 10,
            delivered: received,
            overflowed: 7 - received,
            rate_limited: 3,
            ..Tally::default()
        };
        assert_eq!(checked(queue.tally()), expected);
    });
}

#[test]
fn received_and_overflowed_add_up_at_every_moment() {
    with_producer_and_consumer(|queue| _ = checked(queue.tally()));
}

#[test]
fn abandoning_accounts_for_what_was_queued() {
    with_producer_and_consumer(Queue::abandon);
}
