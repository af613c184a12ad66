use loom::sync::Arc;
use loom::thread;

use crate::model;
use crate::ring::{self, Bell, CELL, Cord, Flags, Pushed};
use crate::ring_models::{push, read_marks};

/// The dispatcher's loop, with no timer to cover for it. A lost wake-up is a deadlock.
fn reader_parks_until_it_has(publishers: u8) {
    model(move || {
        let (ring, mut reader) = ring::new::<()>(4 * CELL);
        let (bell, flags) = (Arc::new(Bell::new(thread::current())), Flags::default());
        assert!(reader.try_idle());
        for mark in 0..publishers {
            let (ring, cord) =
                (ring.clone(), Cord { bell: bell.clone(), flags: flags.clone(), flag: 3 });
            thread::spawn(move || {
                if push(&ring, 1, usize::MAX, mark) == Ok(Pushed::WakeReader) {
                    cord.pull();
                }
            });
        }
        let (mut unread, mut is_watched) = (usize::from(publishers), false);
        while unread > 0 {
            if bell.answer() {
                is_watched |= flags.take().eq([3]);
            }
            if is_watched {
                unread -= read_marks(&mut reader).len();
                is_watched = !reader.try_idle();
                thread::yield_now();
            } else {
                bell.sleep(thread::park);
            }
        }
    });
}

#[test]
fn one_publisher_wakes_the_parked_reader() {
    reader_parks_until_it_has(1);
}

#[test]
fn a_second_publisher_races_with_the_reader_parking_again() {
    reader_parks_until_it_has(2);
}
