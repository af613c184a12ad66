//! Choosing an event's taps in a peer: a table by type, then wirefilter.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use bumpalo::Bump;
use foldhash::HashMap;

use super::wirefilter::{Matcher, Plan};
use crate::job::{Filter, Taps};
use crate::workload::Event;

/// Which thread validates and matches an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Parse {
    /// The job has no filters.
    Never,
    OnPublisher,
    OnConsumer,
    /// Each takes every other event, so that both cores parse.
    OnBoth,
}

impl Parse {
    pub fn choices(taps: &Taps) -> &'static [Self] {
        match taps {
            Taps::Plain(_) => &[Self::Never],
            Taps::Filtered(_) => &[Self::OnPublisher, Self::OnConsumer, Self::OnBoth],
        }
    }
}

impl fmt::Display for Parse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Never => "",
            Self::OnPublisher => " + wirefilter on the publisher",
            Self::OnConsumer => " + wirefilter on the consumer",
            Self::OnBoth => " + wirefilter on both threads",
        })
    }
}

/// Where an event goes.
#[derive(Clone, Copy)]
pub struct Route {
    /// A bit for each tap.
    pub taps: u16,
    pub replayed: bool,
}

pub struct Router<'a> {
    filters: Arc<[Filter]>,
    matcher: Matcher<'a>,
    plans: HashMap<&'static str, Plan>,
}

impl<'a> Router<'a> {
    pub fn new(filters: &Arc<[Filter]>, arena: &'a Bump) -> Result<Self> {
        let matcher = Matcher::new(filters.iter().map(|filter| &filter.when), arena)?;
        Ok(Self { filters: Arc::clone(filters), matcher, plans: HashMap::default() })
    }

    #[inline]
    pub fn route(&mut self, event: &Event<'static>) -> Result<Route> {
        let Event { event_type, payload, .. } = *event;
        let plan = self.plans.entry(event_type).or_insert_with(|| {
            let taps = self.filters.iter().enumerate();
            let taps = taps.filter(|(_, filter)| filter.takes_type(event_type));
            Plan::new(taps.map(|(tap, filter)| (tap, &filter.when)))
        });
        let mut taps = 0;
        self.matcher.run(plan, payload, |tap| taps |= 1 << tap)?;
        Ok(Route { taps, replayed: !matches!(event_type, "turn.delta" | "binding.flow_summary") })
    }
}
