//! The method: audition the peers, then interleave the best of them with ours.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hdrhistogram::Histogram;

use crate::round_trip::round_trip;

const AUDITIONS: usize = 2;
const AUDITION_TIME: Duration = Duration::from_millis(40);
const FINALISTS: usize = 3;
const ROUNDS: usize = 11;
const ROUND_TIME: Duration = Duration::from_millis(100);
const LONG_ROUND_TIME: Duration = Duration::from_millis(400);

/// What a row's figures measure.
#[derive(Clone, Copy)]
pub enum Unit {
    /// More is better.
    Rate(&'static str),
    /// Less is better.
    Time(&'static str),
}

impl Unit {
    pub fn name(self) -> &'static str {
        let (Self::Rate(name) | Self::Time(name)) = self;
        name
    }

    /// How many times better `figure` is than `other`.
    fn lead(self, figure: f64, other: f64) -> f64 {
        match self {
            Self::Rate(_) => figure / other,
            Self::Time(_) => other / figure,
        }
    }
}

/// What one round gives.
pub struct Sample {
    pub figure: f64,
    /// In a paced row, the nanoseconds that the figure is a percentile of.
    pub latencies: Option<Histogram<u64>>,
}

impl From<f64> for Sample {
    fn from(figure: f64) -> Self {
        Self { figure, latencies: None }
    }
}

/// One way to do a row's job.
pub struct Contender {
    measure: Box<dyn FnMut(Duration) -> Result<Sample>>,
    score: Score,
}

impl Contender {
    /// `measure` works for about the given time, checks what was delivered, and gives one figure.
    pub fn new<S: Into<Sample>>(
        name: impl Into<String>,
        mut measure: impl FnMut(Duration) -> Result<S> + 'static,
    ) -> Self {
        let measure = Box::new(move |time| measure(time).map(Into::into));
        Self { measure, score: Score::new(name.into()) }
    }

    fn run(&mut self, time: Duration) -> Result<()> {
        let sample = (self.measure)(time).with_context(|| self.score.name.clone())?;
        self.score.figures.push(sample.figure);
        Ok(sample.latencies.map_or(Ok(()), |latencies| self.score.latencies.add(latencies))?)
    }
}

/// A contender's figure in each round.
pub struct Score {
    pub name: String,
    pub figures: Vec<f64>,
    /// Those of all rounds together.
    pub latencies: Histogram<u64>,
}

impl Score {
    fn new(name: String) -> Self {
        let latencies = Histogram::new(3).expect("three digits are allowed");
        Self { name, figures: Vec::new(), latencies }
    }

    /// The name without the layout.
    pub fn library(&self) -> &str {
        self.name.split([' ', ',']).next().unwrap_or_default()
    }

    pub fn spread(&self) -> Spread {
        Spread::of(self.figures.clone())
    }
}

/// A median between its quartiles.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    pub fn of(mut figures: Vec<f64>) -> Self {
        figures.sort_by(f64::total_cmp);
        let at = |share: f64| {
            let place = share * (figures.len() - 1) as f64;
            let (below, above) = (figures[place.floor() as usize], figures[place.ceil() as usize]);
            below + (above - below) * place.fract()
        };
        Self { low: at(0.25), median: at(0.5), high: at(0.75) }
    }
}

/// Ours against its peers on one job.
pub struct Contest {
    ours: Contender,
    peers: Vec<Contender>,
    asides: Vec<Contender>,
    rounds: usize,
}

/// How a contest went.
pub struct Outcome {
    pub ours: Score,
    /// The best peer.
    pub peer: Score,
    /// Our lead over it, round by round.
    pub ratio: Spread,
    pub others: Vec<Score>,
    /// In nanoseconds, after each round.
    pub round_trip: Spread,
}

impl Contest {
    pub fn new(ours: Contender, peers: Vec<Contender>) -> Self {
        Self { ours, peers, asides: Vec::new(), rounds: ROUNDS }
    }

    /// Adds a contender that does a slightly different job: it is shown, but sets no ratio.
    pub fn aside(mut self, mut aside: Contender) -> Self {
        aside.score.name.push_str(" (not counted)");
        self.asides.push(aside);
        self
    }

    /// For a job whose single run is long.
    pub fn rounds(self, rounds: usize) -> Self {
        Self { rounds, ..self }
    }

    pub fn run(self, unit: Unit) -> Result<Outcome> {
        let Self { mut ours, mut peers, asides, rounds } = self;
        let merit = |figure| unit.lead(figure, 1.0);
        let mut others = Vec::new();
        if peers.len() > FINALISTS {
            audition(&mut peers, unit)?;
            others = peers.split_off(FINALISTS);
            start_afresh(&mut peers);
        }
        let finalists = peers.len();
        let mut field: Vec<_> = peers.into_iter().chain(asides).chain([ours]).collect();
        let mut round_trips = Vec::new();
        for round in 0..rounds {
            play(&mut field, round, ROUND_TIME)?;
            round_trips.push(round_trip());
        }
        ours = field.pop().context("ours ran")?;
        rank(&mut field[..finalists], |score| merit(score.spread().median));
        let mut scores = field.into_iter().chain(others).map(|contender| contender.score);
        let peer = scores.next().context("the row has no peer")?;
        let pairs = ours.score.figures.iter().zip(&peer.figures);
        let ratio = Spread::of(pairs.map(|(&ours, &peer)| unit.lead(ours, peer)).collect());
        let round_trip = Spread::of(round_trips);
        Ok(Outcome { ours: ours.score, peer, ratio, others: scores.collect(), round_trip })
    }

    /// Runs ours and the best layout of each library.
    pub fn run_each_library(self, unit: Unit) -> Result<Vec<Score>> {
        let (mut field, mut libraries) = (self.peers, HashSet::new());
        audition(&mut field, unit)?;
        field.retain(|peer| libraries.insert(peer.score.library().to_owned()));
        start_afresh(&mut field);
        field.push(self.ours);
        interleave(&mut field, self.rounds, LONG_ROUND_TIME)?;
        Ok(field.into_iter().map(|contender| contender.score).collect())
    }

    /// Runs only the contenders whose name starts with `name`.
    pub fn run_solo(self, name: &str) -> Result<Vec<Score>> {
        let all = [self.ours].into_iter().chain(self.peers);
        let mut chosen: Vec<_> = all.filter(|one| one.score.name.starts_with(name)).collect();
        ensure!(!chosen.is_empty(), "no contender's name starts with {name:?}");
        interleave(&mut chosen, self.rounds, LONG_ROUND_TIME)?;
        Ok(chosen.into_iter().map(|contender| contender.score).collect())
    }
}

/// Puts the best first. Its best try counts, so that one unlucky try does not put a peer out.
fn audition(peers: &mut [Contender], unit: Unit) -> Result<()> {
    interleave(peers, AUDITIONS, AUDITION_TIME)?;
    rank(peers, |score| score.figures.iter().map(|&f| unit.lead(f, 1.0)).fold(0.0, f64::max));
    Ok(())
}

fn start_afresh(field: &mut [Contender]) {
    field.iter_mut().for_each(|one| one.score = Score::new(one.score.name.clone()));
}

fn interleave(field: &mut [Contender], rounds: usize, time: Duration) -> Result<()> {
    (0..rounds).try_for_each(|round| play(field, round, time))
}

/// Each round starts with another contender, so that none always follows the same one.
fn play(field: &mut [Contender], round: usize, time: Duration) -> Result<()> {
    (0..field.len()).try_for_each(|turn| field[(round + turn) % field.len()].run(time))
}

fn rank(field: &mut [Contender], merit: impl Fn(&Score) -> f64) {
    field.sort_by(|a, b| merit(&b.score).total_cmp(&merit(&a.score)));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contest() -> Contest {
        let fixed = |figure: f64| Contender::new(figure.to_string(), move |_| Ok(figure));
        Contest::new(fixed(4.0), [3.0, 8.0, 2.0, 5.0, 6.0].map(fixed).into()).aside(fixed(99.0))
    }

    #[test]
    fn the_best_peer_sets_the_ratio_and_an_aside_never_does() {
        let rate = contest().run(Unit::Rate("/s")).unwrap();
        assert_eq!((rate.peer.name.as_str(), rate.ratio.median), ("8", 0.5));
        let time = contest().run(Unit::Time("ns")).unwrap();
        assert_eq!((time.peer.name.as_str(), time.ratio.median), ("2", 0.5));
    }

    #[test]
    fn each_library_runs_in_its_best_layout() {
        let fixed = |(name, figure): (&str, f64)| Contender::new(name, move |_| Ok(figure));
        let peers = [("a (1)", 5.0), ("b, x", 9.0), ("a (2)", 4.0)].map(fixed).into();
        let scores = Contest::new(fixed(("ours", 1.0)), peers).run_each_library(Unit::Time("ns"));
        let names: Vec<_> = scores.unwrap().into_iter().map(|score| score.name).collect();
        assert_eq!(names, ["a (2)", "b, x", "ours"]);
    }

    #[test]
    fn a_spread_is_the_quartiles() {
        let spread = Spread::of(vec![9.0, 1.0, 3.0, 2.0, 100.0]);
        assert_eq!(spread, Spread { low: 2.0, median: 3.0, high: 9.0 });
    }
}
