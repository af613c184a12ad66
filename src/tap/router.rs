//! Matches a batch against all of an agent's taps at once.
//!
//! A type's route is worked out when the type is first seen. After that an event costs one
//! look-up, and one pass over its payload if any of its taps has a `when`.

use std::sync::Arc;

use foldhash::HashMap;

use super::lane::Survey;
use super::{Lane, MAX_CHAIN, Outlet};
use crate::clock::Clock;
use crate::event::{Batch, Selection};
use crate::filter::WhenSet;

/// Hosts can make up types without end, so the table starts over at this size.
const MAX_ROUTES: usize = 1024;

/// `N` is what the caller notes about each type, so that it needs no look-up of its own.
pub(crate) struct Router<N> {
    lanes: Vec<Lane>,
    route_by_type: HashMap<Box<str>, usize>,
    routes: Vec<Route<N>>,
    /// Types that have the same conditional taps share their compiled set.
    conditions: Vec<Conditions>,
    follow_timestamps: bool,
    /// The routes and lanes that the current batch has touched.
    busy_routes: Vec<usize>,
    busy_lanes: Busy,
    from_lambdas: Option<Selection>,
    deep: Option<Selection>,
}

struct Route<N> {
    note: N,
    /// Lanes that take every event of the type.
    plain: Vec<usize>,
    conditions: Option<usize>,
    /// The current batch's events of the type.
    events: Selection,
    is_busy: bool,
}

struct Conditions {
    lanes: Vec<usize>,
    set: WhenSet,
}

/// A set of lanes that can be walked without visiting the others.
#[derive(Default)]
struct Busy {
    lanes: Vec<usize>,
    is_listed: Vec<bool>,
}

impl Busy {
    #[inline(always)]
    fn insert(&mut self, lane: usize) {
        if !std::mem::replace(&mut self.is_listed[lane], true) {
            self.lanes.push(lane);
        }
    }
}

impl<N: Copy> Router<N> {
    pub fn new(follow_timestamps: bool) -> Self {
        Self {
            lanes: Vec::new(),
            route_by_type: HashMap::default(),
            routes: Vec::new(),
            conditions: Vec::new(),
            follow_timestamps,
            busy_routes: Vec::new(),
            busy_lanes: Busy::default(),
            from_lambdas: None,
            deep: None,
        }
    }

    /// Closes the lanes of `removed` and opens `added`. Every type's note is forgotten.
    pub fn change(&mut self, removed: &[Arc<Outlet>], added: Vec<Lane>) {
        if !removed.is_empty() {
            self.lanes
                .retain(|lane| !removed.iter().any(|outlet| Arc::ptr_eq(outlet, &lane.outlet)));
        }
        for mut lane in added {
            lane.open();
            self.lanes.push(lane);
        }
        self.busy_lanes.is_listed.resize(self.lanes.len(), false);
        self.forget_routes();
    }

    pub fn close_all(&mut self) {
        self.lanes.clear();
        self.forget_routes();
    }

    fn forget_routes(&mut self) {
        self.route_by_type.clear();
        self.routes.clear();
        self.conditions.clear();
    }

    /// Finds each event's taps. `prepare` may change an event before any `when` reads it.
    #[inline]
    pub fn select(
        &mut self,
        batch: &mut Batch,
        note_for: impl Fn(&str) -> N,
        mut prepare: impl FnMut(&mut Batch, usize, N),
    ) {
        if self.routes.len() > MAX_ROUTES {
            self.forget_routes();
        }
        for index in 0..batch.len() {
            let record = batch.record(index);
            let route_index = match self.route_by_type.get(record.event_type()) {
                Some(&route) => route,
                None => self.add_route(record.event_type(), &note_for),
            };
            if record.source().starts_with("lambda:") {
                self.from_lambdas.get_or_insert_default().insert(index);
            }
            if record.header.depth() >= MAX_CHAIN {
                self.deep.get_or_insert_default().insert(index);
            }
            let route = &mut self.routes[route_index];
            route.events.insert(index);
            if !std::mem::replace(&mut route.is_busy, true) {
                self.busy_routes.push(route_index);
            }
            prepare(batch, index, route.note);
            if let Some(conditions) = route.conditions {
                self.test_conditions(conditions, batch, index);
            }
        }
    }

    fn test_conditions(&mut self, conditions: usize, batch: &Batch, index: usize) {
        let Conditions { lanes, set } = &mut self.conditions[conditions];
        let event = batch.envelope(index);
        set.evaluate(&event, |member, verdict| {
            let lane = lanes[member];
            self.busy_lanes.insert(lane);
            match verdict {
                Ok(()) => self.lanes[lane].matches.insert(index),
                Err(throw) => self.lanes[lane].threw(event.source, throw),
            }
        });
    }

    #[cold]
    fn add_route(&mut self, event_type: &str, note_for: &impl Fn(&str) -> N) -> usize {
        let (conditional, plain): (Vec<_>, Vec<_>) = (0..self.lanes.len())
            .filter(|&lane| self.lanes[lane].filter.matches_type(event_type))
            .partition(|&lane| self.lanes[lane].filter.when().is_some());
        let conditions = (!conditional.is_empty()).then(|| {
            self.conditions.iter().position(|known| known.lanes == conditional).unwrap_or_else(
                || {
                    let set = WhenSet::new(
                        conditional.iter().filter_map(|&lane| self.lanes[lane].filter.when()),
                    );
                    self.conditions.push(Conditions { lanes: conditional, set });
                    self.conditions.len() - 1
                },
            )
        });
        let note = note_for(event_type);
        self.routes.push(Route {
            note,
            plain,
            conditions,
            events: Selection::default(),
            is_busy: false,
        });
        self.route_by_type.insert(event_type.into(), self.routes.len() - 1);
        self.routes.len() - 1
    }

    /// The events of the batch just selected whose type's note passes `test`.
    pub fn events_noted(&self, test: impl Fn(N) -> bool) -> Selection {
        let mut events = Selection::default();
        let routes = self.busy_routes.iter().map(|&route| &self.routes[route]);
        routes.filter(|route| test(route.note)).for_each(|route| events.add(&route.events));
        events
    }

    /// Hands the batch just selected to its taps.
    pub fn deliver(&mut self, batch: &Arc<Batch>, clock: &Clock, is_last: bool) {
        for route in self.busy_routes.drain(..) {
            let route = &mut self.routes[route];
            for &lane in &route.plain {
                self.busy_lanes.insert(lane);
                self.lanes[lane].matches.add(&route.events);
            }
            (route.events, route.is_busy) = (Selection::default(), false);
        }
        let survey = Survey {
            batch,
            weight: batch.weight(),
            from_lambdas: self.from_lambdas.take(),
            deep: self.deep.take(),
            clock,
            follow_timestamps: self.follow_timestamps,
            is_last,
        };
        for lane in self.busy_lanes.lanes.drain(..) {
            self.busy_lanes.is_listed[lane] = false;
            self.lanes[lane].deliver(&survey);
        }
        if self.follow_timestamps {
            self.lanes.iter_mut().for_each(|lane| lane.pass_recorded_time(&survey));
        }
    }
}
