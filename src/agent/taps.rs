//! Adding, replacing and removing an agent's taps while its events flow.

use std::sync::Arc;

use super::Agent;
use super::registry::Registered;
use crate::dispatch::Change;
use crate::event::Event;
use crate::sync::lock;
use crate::tap::{
    Consumer, EachEvent, HandlerResult, Lane, LaneSettings, Outlet, Subscription, Tap, TapContext,
    TapError,
};

impl Agent {
    /// Adds a tap, whose handler gets the matching events published from now on: in order, one
    /// call at a time, on a shared thread. A handler that blocks, fails or panics harms only its
    /// own tap.
    pub fn tap(
        &self,
        tap: Tap,
        handler: impl FnMut(&Event, &TapContext) -> HandlerResult + Send + 'static,
    ) -> Result<(), TapError> {
        self.add(tap, Consumer::Handler(Box::new(EachEvent(handler))), false).map(drop)
    }

    /// Like [`tap`](Self::tap), but takes the place of a tap of the same name. Each event goes
    /// to exactly one of the two, and the old handler still gets what was queued for it.
    pub fn replace_tap(
        &self,
        tap: Tap,
        handler: impl FnMut(&Event, &TapContext) -> HandlerResult + Send + 'static,
    ) -> Result<(), TapError> {
        self.add(tap, Consumer::Handler(Box::new(EachEvent(handler))), true).map(drop)
    }

    /// Adds a tap that you read yourself.
    pub fn subscribe(&self, tap: Tap) -> Result<Subscription, TapError> {
        let outlet = self.add(tap, Consumer::Subscription, false)?;
        let (agent, own) = (Arc::downgrade(&self.0), outlet.clone());
        Ok(Subscription::new(outlet, move || {
            agent.upgrade().map(|agent| Agent(agent).remove(|outlet| Arc::ptr_eq(outlet, &own)));
        }))
    }

    /// Removes a tap, and says whether there was one. It still gets what was published before.
    pub fn remove_tap(&self, name: &str) -> bool {
        self.remove(|outlet| outlet.name == name)
    }

    pub(super) fn lane(&self, tap: Tap, consumer: Consumer) -> Result<Lane, TapError> {
        let runtime = &self.0.runtime;
        let settings = LaneSettings {
            inbox: self.inbox().clone(),
            pool: self.0.ledger.pool.clone(),
            queue_bytes: runtime.tap_queue_bytes,
            spool: runtime.spool.clone(),
            follow_timestamps: runtime.follow_timestamps,
        };
        tap.into_lane(consumer, &settings)
    }

    pub(super) fn add(
        &self,
        tap: Tap,
        consumer: Consumer,
        may_replace: bool,
    ) -> Result<Arc<Outlet>, TapError> {
        let lane = self.lane(tap, consumer)?;
        let outlet = lane.outlet.clone();
        let mut registry = lock(&self.0.registry);
        let namesake = registry.outlets().position(|other| other.name == outlet.name);
        if namesake.is_some() && !may_replace {
            return Err(TapError::Duplicate(outlet.name.clone()));
        }
        let removed = namesake.iter().map(|&place| registry.taps[place].outlet.clone()).collect();
        if let Err(refused) =
            self.inbox().command(Change { removed, added: vec![lane], settings: None })
        {
            // The handler may own a subscription, whose drop takes this lock.
            drop((registry, refused));
            return Err(TapError::Closed);
        }
        let registered = Registered { outlet: outlet.clone(), config: None };
        match namesake {
            Some(place) => registry.taps[place] = registered,
            None => registry.taps.push(registered),
        }
        Ok(outlet)
    }

    fn remove(&self, is_it: impl Fn(&Arc<Outlet>) -> bool) -> bool {
        let mut registry = lock(&self.0.registry);
        let Some(place) = registry.outlets().position(is_it) else { return false };
        let removed = vec![registry.taps[place].outlet.clone()];
        let is_removed = self.inbox().command(Change { removed, ..Change::default() }).is_ok();
        if is_removed {
            registry.taps.remove(place);
        }
        is_removed
    }
}
