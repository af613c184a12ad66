//! What the `when` rows share: timing a matcher over the mix, and checking its answers.

use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bumpalo::Bump;
use umbilical::{Envelope, Outline, Payload};

use crate::contest::{Contender, Unit};
use crate::peers::wirefilter::{Matcher, Plan};
use crate::predicate::Predicate;
use crate::sink::Tally;
use crate::workload::{Event, Events};

pub const UNIT: Unit = Unit::Time("ns/event");

pub struct Matching {
    pub predicates: Vec<Predicate>,
    events: Vec<(Event<'static>, Payload<'static>)>,
    expected: Tally,
}

/// One event to match, and where its matches are reported.
pub struct Trial<'t> {
    pub event: &'t Event<'static>,
    valid: Payload<'static>,
    number: u64,
    tally: &'t mut Tally,
}

impl Trial<'_> {
    #[inline]
    pub fn matched(&mut self, predicate: usize) {
        self.tally.add(digest(self.number, predicate));
    }

    /// The event as ours takes it: checked here and now, or beforehand.
    #[inline]
    pub fn envelope<'a>(&self, validate: bool, outline: &'a mut Outline) -> Result<Envelope<'a>> {
        let payload =
            if validate { Payload::outlined(self.event.payload, outline)? } else { self.valid };
        Ok(Envelope::new(self.event.event_type, payload))
    }
}

#[inline]
fn digest(event: u64, predicate: usize) -> u64 {
    (event + 1).wrapping_mul(event ^ (predicate as u64 + 1) << 32)
}

pub fn our_name(validate: bool) -> &'static str {
    if validate { "umbilical" } else { "umbilical, on a payload already validated" }
}

impl Matching {
    pub fn new(mix: Events, predicates: Vec<Predicate>) -> Result<Rc<Self>> {
        let (mut events, mut expected) = (Vec::new(), Tally::default());
        for (number, event) in (0..).zip(mix) {
            let payload = serde_json::from_str(event.payload)?;
            let holding = (0..predicates.len()).filter(|&index| predicates[index].holds(&payload));
            holding.for_each(|index| expected.add(digest(number, index)));
            events.push((*event, Payload::new(event.payload)?));
        }
        Ok(Rc::new(Self { predicates, events, expected }))
    }

    /// `measure` prepares its matcher and calls [`time`](Self::time).
    pub fn contender(
        self: &Rc<Self>,
        name: &str,
        mut measure: impl FnMut(&Self, Duration) -> Result<f64> + 'static,
    ) -> Contender {
        let matching = Rc::clone(self);
        Contender::new(name, move |time| measure(&matching, time))
    }

    /// Nanoseconds for each event, over whole passes of the mix.
    pub fn time(&self, time: Duration, mut run: impl FnMut(Trial) -> Result<()>) -> Result<f64> {
        let (started, mut count) = (Instant::now(), 0);
        while count == 0 || started.elapsed() < time {
            let mut tally = Tally::default();
            for (number, (event, valid)) in (0..).zip(&self.events) {
                run(Trial { event, valid: *valid, number, tally: &mut tally })?;
            }
            ensure!(tally == self.expected, "matched {tally:?}, not {:?}", self.expected);
            count += self.events.len();
        }
        Ok(started.elapsed().as_nanos() as f64 / count as f64)
    }

    pub fn wirefilter(self: &Rc<Self>) -> Contender {
        self.contender("wirefilter + sonic-rs", |matching, time| {
            let arena = Bump::new();
            let mut matcher = Matcher::new(&matching.predicates, &arena)?;
            let plan = Plan::new(matching.predicates.iter().enumerate());
            matching.time(time, |mut trial| {
                matcher.run(&plan, trial.event.payload, |index| trial.matched(index))
            })
        })
    }
}
