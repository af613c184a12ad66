//! The events. Each follows from its number, so that a reader can tell whether it is intact.

use std::ops::Range;
use std::sync::LazyLock;

use fastrand::Rng;
use umbilical::{Envelope, PublishError, Scope};

pub const PUBLISHERS: usize = 2;
pub const COMMON: &str = "custom.common";
pub const RARE: &str = "custom.rare";

const BEFORE_NUMBER: &str = r#"{"n":"#;
const BEFORE_FILL: &str = r#","fill":""#;
const END: &str = r#""}"#;

static LETTERS: LazyLock<String> = LazyLock::new(|| {
    let mut rng = Rng::with_seed(0);
    (0..1 << 17).map(|_| rng.alphanumeric()).collect()
});

/// Stands for a set of event numbers.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Digest {
    pub count: u64,
    sum: u64,
}

impl Digest {
    pub fn add(&mut self, number: u64) {
        self.count += 1;
        self.sum = self.sum.wrapping_add(number.wrapping_mul(number));
    }
}

fn type_of(number: u64) -> &'static str {
    if number.is_multiple_of(251) { RARE } else { COMMON }
}

/// Mostly short; now and then long, or too long to be copied into the ring.
fn fill_of(number: u64) -> &'static str {
    let mixed = (number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 24) as usize;
    let longest = match mixed >> 28 {
        0 => 1 << 16,
        1..16 => 1 << 11,
        _ => 1 << 6,
    };
    &LETTERS[number as usize % 4096..][..mixed % longest]
}

fn write_payload(number: u64, text: &mut String) -> &str {
    text.clear();
    text.extend([
        BEFORE_NUMBER,
        itoa::Buffer::new().format(number),
        BEFORE_FILL,
        fill_of(number),
        END,
    ]);
    text
}

/// The number of a publisher's event, which must be intact. `None` for any other event.
pub fn number_of(event: &Envelope) -> Option<u64> {
    let rest = event.payload.as_str().strip_prefix(BEFORE_NUMBER)?;
    let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    let number = digits.parse().expect("a payload starts with its number");
    let fill = rest.strip_prefix(BEFORE_FILL).and_then(|rest| rest.strip_suffix(END));
    assert!(
        fill == Some(fill_of(number)) && event.event_type == type_of(number),
        "damaged: {event}"
    );
    Some(number)
}

/// Which publisher uses this number. Each counts upwards.
pub fn publisher_of(number: u64) -> usize {
    number as usize % PUBLISHERS
}

pub struct Publisher {
    scope: Scope,
    place: u64,
    attempts: u64,
    text: String,
    pub accepted: Digest,
    pub refused: u64,
}

impl Publisher {
    pub fn new(agent: &Scope, place: usize) -> Self {
        let (scope, accepted) = (agent.turn(&format!("t{place}")), Digest::default());
        Self { scope, place: place as u64, attempts: 0, text: String::new(), accepted, refused: 0 }
    }

    /// Publishes some events in one of the four ways. `false` means that the agent is unloaded.
    pub fn burst(&mut self, rng: &mut Rng, may_batch: bool) -> bool {
        let waits = rng.u8(..32) > 0;
        let first = self.attempts;
        self.attempts += rng.u64(1..if waits { 2000 } else { 20_000 });
        if may_batch && rng.bool() {
            self.together(first..self.attempts, waits);
            return true;
        }
        (first..self.attempts).all(|attempt| self.alone(self.number(attempt), waits))
    }

    fn number(&self, attempt: u64) -> u64 {
        attempt * PUBLISHERS as u64 + self.place
    }

    fn alone(&mut self, number: u64, waits: bool) -> bool {
        let (event_type, payload) = (type_of(number), write_payload(number, &mut self.text));
        let outcome = match waits {
            true => self.scope.publish_wait(event_type, payload),
            false => self.scope.publish(event_type, payload),
        };
        match outcome {
            Ok(()) => self.accepted.add(number),
            Err(PublishError::Full { dropped: 1 }) if !waits => self.refused += 1,
            Err(PublishError::Closed) => return false,
            Err(error) => panic!("publish: {error}"),
        }
        true
    }

    fn together(&mut self, attempts: Range<u64>, waits: bool) {
        let mut batch = self.scope.batch();
        for attempt in attempts.clone() {
            let number = self.number(attempt);
            batch
                .push(type_of(number), write_payload(number, &mut self.text))
                .expect("it is valid");
        }
        let dropped = match if waits { batch.publish_wait() } else { batch.publish() } {
            Ok(()) => 0,
            Err(PublishError::Full { dropped }) if !waits => dropped,
            Err(error) => panic!("publish a batch: {error}"),
        };
        self.refused += dropped;
        (attempts.start..attempts.end - dropped)
            .for_each(|attempt| self.accepted.add(self.number(attempt)));
    }
}

/// Checks that one observer's `seq` only rises.
#[derive(Default)]
pub struct Order(u64);

impl Order {
    /// Gives how many numbers were left out before this one.
    #[track_caller]
    pub fn see(&mut self, seq: u64) -> u64 {
        assert!(seq > self.0, "seq {seq} came after {}", self.0);
        seq - std::mem::replace(&mut self.0, seq) - 1
    }
}
