//! The cost of a publish, a match and a truncation, each on a small and on larger payloads.

use divan::{Bencher, black_box};
use umbilical::filter::{When, WhenSet};
use umbilical::{Agent, Bytes, Envelope, Hub, Payload};

const PAYLOAD_BYTES: [usize; 4] = [50, 4 << 10, 16 << 10, 1 << 20];

fn main() {
    divan::main();
}

/// A tool's result of about this size, with an escape on each line.
fn payload(bytes: usize) -> String {
    let lines = "    total += order.quantity * order.price\n".chars().cycle();
    let content: String = lines.take(bytes - 40).collect();
    serde_json::json!({"result": {"content": content}, "name": "fs_read"}).to_string()
}

fn with_agent(replay_window: usize, bench: impl FnOnce(&Agent)) {
    let hub = Hub::new();
    bench(&hub.agent("bench").replay_window(replay_window).load().unwrap());
}

#[divan::bench_group(min_time = 0.2, sample_size = 256, max_time = 1)]
mod publish {
    use super::*;

    #[divan::bench(args = PAYLOAD_BYTES)]
    fn text(bencher: Bencher, bytes: usize) {
        let json = payload(bytes);
        with_agent(0, |agent| {
            bencher.bench_local(|| agent.publish_wait("custom.x", black_box(&json)).unwrap())
        });
    }

    #[divan::bench(args = PAYLOAD_BYTES)]
    fn bytes(bencher: Bencher, bytes: usize) {
        let json = Bytes::from(payload(bytes));
        with_agent(0, |agent| {
            bencher.bench_local(|| agent.publish_wait("custom.x", json.clone()).unwrap())
        });
    }

    #[divan::bench(args = PAYLOAD_BYTES)]
    fn checked(bencher: Bencher, bytes: usize) {
        let json = payload(bytes);
        let checked = Payload::new(&json).unwrap();
        with_agent(0, |agent| {
            bencher.bench_local(|| agent.publish_wait("custom.x", black_box(checked)).unwrap())
        });
    }
}

#[divan::bench_group(min_time = 0.2)]
mod matching {
    use super::*;

    fn with_event(bytes: usize, bench: impl FnOnce(&Envelope)) {
        bench(&Envelope::new("tool.completed", Payload::new(&payload(bytes)).unwrap()));
    }

    #[divan::bench(args = PAYLOAD_BYTES)]
    fn substring(bencher: Bencher, bytes: usize) {
        let when = When::compile("event.payload.result.content.includes('Traceback')").unwrap();
        with_event(bytes, |event| bencher.bench_local(|| when.test(black_box(event)).unwrap()));
    }

    #[divan::bench(args = [1, 100, 1000])]
    fn equalities(bencher: Bencher, taps: usize) {
        let compile =
            |tool| When::compile(&format!("event.payload.name === 'tool_{tool}'")).unwrap();
        let mut set = WhenSet::new(&(0..taps).map(compile).collect::<Vec<_>>());
        with_event(200, |event| {
            bencher.bench_local(|| set.evaluate(black_box(event), |tap, _| _ = black_box(tap)))
        });
    }
}

#[divan::bench_group(min_time = 0.2, max_time = 1)]
mod truncation {
    use super::*;

    /// Beside `publish::bytes`, this is what keeping a preview adds.
    #[divan::bench(args = PAYLOAD_BYTES, sample_size = 256)]
    fn into_the_window(bencher: Bencher, bytes: usize) {
        let json = Bytes::from(payload(bytes));
        with_agent(2000, |agent| {
            bencher.bench_local(|| agent.publish_wait("custom.x", json.clone()).unwrap())
        });
    }

    #[divan::bench(args = PAYLOAD_BYTES)]
    fn page_of_100(bencher: Bencher, bytes: usize) {
        let json = Bytes::from(payload(bytes));
        with_agent(100, |agent| {
            (0..100).for_each(|_| agent.publish_wait("custom.x", json.clone()).unwrap());
            agent.flush().unwrap();
            let length = |event: &umbilical::ReplayEvent| event.envelope().payload.as_str().len();
            bencher
                .bench_local(|| agent.replay(None, 100).events.iter().map(length).sum::<usize>());
        });
    }
}
