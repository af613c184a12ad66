//! Matches a batch against all of an agent's taps at once.
//!
//! A type's route is worked out when the type is first seen. After that an event costs one
//! look-up, and one pass over its payload if any of its taps has a `when`.

use std::sync::Arc;

use foldhash::HashMap;

use super::lane::Survey;
use super::{Lane, Outlet};
use crate::clock::Clock;
use crate::event::{Batch, Record, Selection};
use crate::filter::WhenSet;

/// Hosts can make up types without end, so the table starts over at this size.
const MAX_ROUTES: usize = 1024;

/// `N` is what the caller notes about each type, so that it needs no look-up of its own.
pub(crate) struct Router<N> {
    lanes: Vec<Lane>,
    /// A guess at a type's route by a hash of its first bytes, which the route then confirms.
    guesses: Box<[u16; 1024]>,
    route_by_type: HashMap<Box<str>, usize>,
    routes: Vec<Route<N>>,
    /// Types that have the same conditional taps share their compiled set.
    conditions: Vec<Conditions>,
    follow_timestamps: bool,
    /// The routes and lanes that the current batch has touched.
    busy_routes: Vec<usize>,
    busy_lanes: Busy,
    from_lambdas: Option<Selection>,
    caused: Option<Selection>,
}

struct Route<N> {
    note: N,
    /// No type is empty, so all zeros stands for a long one.
    short_type: [u64; 4],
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
            guesses: Box::new([0; _]),
            route_by_type: HashMap::default(),
            routes: Vec::new(),
            conditions: Vec::new(),
            follow_timestamps,
            busy_routes: Vec::new(),
            busy_lanes: Busy::default(),
            from_lambdas: None,
            caused: None,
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

    /// Files the next batch's event at `index` under its type.
    #[inline(always)]
    pub fn sort(&mut self, index: usize, record: Record, note_for: &impl Fn(&str) -> N) {
        let route_index = record.header.short_type().and_then(|short| {
            let guess = usize::from(self.guesses[place_of(short)]);
            let difference = |route: &Route<N>| {
                (0..4).fold(0, |any, word| any | route.short_type[word] ^ short[word])
            };
            (self.routes.get(guess).map(difference) == Some(0)).then_some(guess)
        });
        let route_index = route_index.unwrap_or_else(|| self.route_of(record, note_for));
        if record.header.is_from_lambda() {
            self.from_lambdas.get_or_insert_default().insert(index);
        }
        if record.header.depth() > 0 {
            self.caused.get_or_insert_default().insert(index);
        }
        let route = &mut self.routes[route_index];
        route.events.insert(index);
        if !route.is_busy {
            route.is_busy = true;
            self.busy_routes.push(route_index);
        }
    }

    /// Forgets the events that were sorted, whose batch will not be delivered.
    pub fn discard(&mut self) {
        (self.from_lambdas, self.caused) = (None, None);
        self.busy_routes.clear();
        self.forget_routes();
    }

    /// Each type of the batch just sorted: its note, and its events.
    pub fn sorted(&self) -> impl Iterator<Item = (N, &Selection)> {
        self.busy_routes.iter().map(|&route| (self.routes[route].note, &self.routes[route].events))
    }

    #[inline(never)]
    fn route_of(&mut self, record: Record, note_for: &impl Fn(&str) -> N) -> usize {
        let event_type = record.event_type();
        let route = self
            .route_by_type
            .get(event_type)
            .copied()
            .unwrap_or_else(|| self.add_route(event_type, note_for));
        if let Some(short) = record.header.short_type() {
            (self.guesses[place_of(short)], self.routes[route].short_type) = (route as u16, short);
        }
        route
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
            short_type: [0; 4],
            note,
            plain,
            conditions,
            events: Selection::default(),
            is_busy: false,
        });
        self.route_by_type.insert(event_type.into(), self.routes.len() - 1);
        self.routes.len() - 1
    }

    /// Hands the batch just sorted to its taps. Going type by type keeps the branches predictable.
    pub fn deliver(&mut self, batch: &Arc<Batch>, clock: &Clock, is_last: bool) {
        for route in self.busy_routes.drain(..) {
            let route = &mut self.routes[route];
            let events = std::mem::take(&mut route.events);
            route.is_busy = false;
            for &lane in &route.plain {
                self.busy_lanes.insert(lane);
                self.lanes[lane].matches.add(&events);
            }
            let Some(conditions) = route.conditions else { continue };
            let Conditions { lanes, set } = &mut self.conditions[conditions];
            for index in events {
                let event = || batch.envelope(index);
                set.evaluate_lazily(batch.payload(index), event, |member, verdict| {
                    let lane = lanes[member];
                    self.busy_lanes.insert(lane);
                    match verdict {
                        Ok(()) => self.lanes[lane].matches.insert(index),
                        Err(throw) => self.lanes[lane].threw(&event(), throw),
                    }
                });
            }
        }
        let survey = Survey {
            batch,
            weight: batch.weight(),
            from_lambdas: self.from_lambdas.take(),
            caused: self.caused.take(),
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
        if self.routes.len() > MAX_ROUTES {
            self.forget_routes();
        }
    }
}

#[inline(always)]
fn place_of([a, b, c, d]: [u64; 4]) -> usize {
    ((a ^ b.rotate_left(13) ^ c.rotate_left(26) ^ d.rotate_left(39))
        .wrapping_mul(0x9e37_79b9_7f4a_7c15)
        >> 54) as usize
}
