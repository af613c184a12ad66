//! What this machine takes for the steps that no pipeline can do without.

use std::hint::black_box;
use std::io::{Read, Seek, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::AcqRel;
use std::thread;
use std::time::{Instant, SystemTime};

use anyhow::Result;
use crossbeam_utils::CachePadded;
use umbilical::{Outline, Payload};

use super::Figure;
use crate::contest::Spread;
use crate::round_trip::round_trip;
use crate::workload::{self, Events};

const TRIES: usize = 11;
const MANY: u64 = 1_000_000;

pub fn floors() -> Result<Vec<Figure>> {
    let (clock, count) = (quanta::Clock::new(), CachePadded::new(AtomicU64::new(0)));
    let add = || nanos_each(MANY, || count.fetch_add(1, AcqRel));
    let copy = |bytes: usize, times| {
        let (from, mut to) = (vec![1u8; bytes], vec![2u8; bytes]);
        move || Ok(nanos_each(times, || black_box(&mut to).copy_from_slice(black_box(&from))))
    };
    let (mut large_copy, mix) = (copy(256 << 20, 1), workload::mix());
    [
        median("ns to read the processor's counter", || Ok(nanos_each(MANY, || clock.raw()))),
        median("ns to read the system's clock", || Ok(nanos_each(MANY, SystemTime::now))),
        median("ns for an atomic add", || Ok(add())),
        median("ns for an atomic add while another thread adds too", || Ok(beside(add, add))),
        median("ns to copy 200 bytes", copy(200, MANY)),
        median("GB/s copied in main memory", || Ok(f64::from(256 << 20) / large_copy()?)),
        median("ns to validate a payload of the mix", || validation(mix)),
        median("ns from core to core and back", || Ok(round_trip())),
        median("µs to write 4 KiB and sync it", disk_sync),
        median("GB/s through a loopback socket", loopback),
    ]
    .into_iter()
    .collect()
}

fn median(what: &str, mut measure: impl FnMut() -> Result<f64>) -> Result<Figure> {
    let figures = (0..TRIES).map(|_| measure()).collect::<Result<_>>()?;
    Ok(Figure::new(what, Spread::of(figures).median))
}

fn nanos_each<T>(times: u64, mut step: impl FnMut() -> T) -> f64 {
    let started = Instant::now();
    (0..times).for_each(|_| _ = black_box(step()));
    started.elapsed().as_nanos() as f64 / times as f64
}

/// Runs `own` while another thread runs `other`.
fn beside<T, U: Send>(other: impl FnOnce() -> U + Send, own: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        scope.spawn(other);
        own()
    })
}

fn validation(mix: Events) -> Result<f64> {
    let (mut outline, started) = (Outline::default(), Instant::now());
    for event in mix {
        black_box(Payload::outlined(event.payload, &mut outline)?);
    }
    Ok(started.elapsed().as_nanos() as f64 / mix.len() as f64)
}

fn disk_sync() -> Result<f64> {
    let folder = workload::folder_on_disk()?;
    let mut file = tempfile::tempfile_in(&folder)?;
    let mut sync = || file.rewind().and(file.write_all(&[1; 4096])).and(file.sync_data());
    // The first write also has to find a place for the file.
    sync()?;
    let started = Instant::now();
    (0..20).try_for_each(|_| sync())?;
    Ok(started.elapsed().as_secs_f64() * 1e6 / 20.0)
}

fn loopback() -> Result<f64> {
    const WRITES: usize = 1_000;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let (mut from, mut to) = (TcpStream::connect(listener.local_addr()?)?, listener.accept()?.0);
    let (sent, mut received, started) = (vec![1; 256 << 10], vec![1; 256 << 10], Instant::now());
    let send = move || (0..WRITES).try_for_each(|_| from.write_all(&sent));
    beside(send, || (0..WRITES).try_for_each(|_| to.read_exact(&mut received)))?;
    Ok((WRITES * received.len()) as f64 / started.elapsed().as_nanos() as f64)
}
