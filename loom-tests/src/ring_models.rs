use loom::alloc::Track;
use loom::thread;

use crate::model;
use crate::ring::{self, CELL, MARK, Pushed, Reader, Refusal, Ring};

const NO_LIMIT: usize = usize::MAX;

pub fn push<T>(ring: &Ring<T>, cells: usize, limit: usize, mark: u8) -> Result<Pushed, Refusal> {
    ring.push(cells * CELL, limit, &mut None, |frame| frame.fill(mark))
}

/// The mark in each cell that can be read now. A cell must be whole.
pub fn read_marks<T>(reader: &mut Reader<T>) -> Vec<u8> {
    let chunks = std::iter::from_fn(|| reader.read(NO_LIMIT, |_| true));
    let bytes: Vec<u8> = chunks.flat_map(|chunk| chunk.bytes).collect();
    assert!(bytes.chunks(CELL).all(|cell| cell[..CELL - MARK].iter().all(|byte| *byte == cell[0])));
    bytes.into_iter().step_by(CELL).collect()
}

#[test]
fn two_publishers_and_the_reader_cross_the_wrap() {
    model(|| {
        let (ring, mut reader) = ring::new::<()>(4 * CELL);
        push(&ring, 3, NO_LIMIT, 9).map(drop).unwrap();
        let (first, second) = (ring.clone(), ring.clone());
        let first =
            thread::spawn(move || [1, 2].map(|mark| push(&first, 1, NO_LIMIT, mark).is_ok()));
        let second = thread::spawn(move || push(&second, 2, NO_LIMIT, 7).is_ok());
        let mut marks = read_marks(&mut reader);
        assert_eq!((first.join().unwrap(), second.join().unwrap()), ([true; 2], true));
        marks.extend(read_marks(&mut reader));
        let orders = [[9, 9, 9, 7, 7, 1, 2], [9, 9, 9, 1, 7, 7, 2], [9, 9, 9, 1, 2, 7, 7]];
        assert!(orders.iter().any(|order| *order == *marks), "{marks:?}");
    });
}

/// The second cell of the first frame comes to hold the mark of the last.
#[test]
fn what_a_frame_left_in_its_cells_never_passes_for_a_commit() {
    model(|| {
        let (ring, mut reader) = ring::new::<()>(2 * CELL);
        let publisher = thread::spawn(move || {
            [(2, 1), (1, 2), (1, 3)].map(|(cells, mark)| push(&ring, cells, NO_LIMIT, mark).is_ok())
        });
        let mut marks = read_marks(&mut reader);
        marks.extend(read_marks(&mut reader));
        assert_eq!(publisher.join().unwrap(), [true; 3]);
        marks.extend(read_marks(&mut reader));
        assert_eq!(marks, [1, 1, 2, 3]);
    });
}

#[test]
fn a_full_ring_refuses_and_what_it_took_arrives() {
    model(|| {
        let (ring, mut reader) = ring::new::<()>(2 * CELL);
        push(&ring, 1, NO_LIMIT, 9).map(drop).unwrap();
        let publishers = [1, 2].map(|mark| {
            let ring = ring.clone();
            thread::spawn(move || push(&ring, 1, 2 * CELL, mark).map(|_| mark))
        });
        let mut marks = read_marks(&mut reader);
        let results = publishers.map(|publisher| publisher.join().unwrap());
        marks.extend(read_marks(&mut reader));
        marks[1..].sort_unstable();
        let taken: Vec<u8> = [9].into_iter().chain(results.into_iter().flatten()).collect();
        assert_eq!(marks, taken);
        assert!(taken.len() >= 2, "there was room for one");
        assert!(!results.contains(&Err(Refusal::Closed)));
    });
}

#[test]
fn growing_races_with_shrinking() {
    model(|| {
        let (ring, mut reader) = ring::new::<()>(CELL);
        push(&ring, 2, NO_LIMIT, 9).map(drop).unwrap();
        assert_eq!(read_marks(&mut reader), [9, 9]);
        let publishers = [1, 2].map(|mark| {
            let ring = ring.clone();
            thread::spawn(move || push(&ring, 3, NO_LIMIT, mark).is_ok())
        });
        reader.shrink(0);
        let mut marks = read_marks(&mut reader);
        reader.shrink(0);
        assert_eq!(publishers.map(|publisher| publisher.join().unwrap()), [true; 2]);
        marks.extend(read_marks(&mut reader));
        assert!(marks == [1, 1, 1, 2, 2, 2] || marks == [2, 2, 2, 1, 1, 1], "{marks:?}");
        assert!(reader.shrink(0), "an empty ring goes back to its first size");
    });
}

#[test]
fn closing_during_a_publish_loses_nothing() {
    model(|| {
        let (ring, mut reader) = ring::new::<()>(2 * CELL);
        let publisher = ring.clone();
        let publisher = thread::spawn(move || push(&publisher, 1, NO_LIMIT, 1));
        ring.close();
        let mut marks = Vec::new();
        while !reader.is_finished() {
            marks.extend(read_marks(&mut reader));
            thread::yield_now();
        }
        match publisher.join().unwrap() {
            Ok(_) => assert_eq!(marks, [1]),
            Err(refusal) => assert_eq!((refusal, marks), (Refusal::Closed, vec![])),
        }
    });
}

/// Loom fails the model if a `Track` is never dropped, and each tier holds one too.
#[test]
fn dropping_the_reader_during_a_publish_leaks_nothing() {
    model(|| {
        let (ring, reader) = ring::new::<Track<u8>>(CELL);
        let publisher = thread::spawn(move || {
            let mut attachment = Some(Box::new(Track::new(1)));
            let pushed = ring.push(CELL, NO_LIMIT, &mut attachment, |frame| frame.fill(1));
            assert_eq!(
                pushed.is_err(),
                attachment.is_some(),
                "a refused attachment is handed back"
            );
        });
        drop(reader);
        publisher.join().unwrap();
    });
}
