//! A config's `timers`.

use std::time::Duration;

use tokio::time::{Instant, MissedTickBehavior, interval_at};

use super::io::{Owned, bounded};
use super::world::World;
use crate::config::TimerConfig;
use crate::taxonomy::{Json, TimerFired};

pub(super) fn start(timer: TimerConfig, world: &World) -> Owned {
    let scope = world.scope_of("system:timer");
    let every = bounded(timer.every).max(Duration::from_millis(1));
    world.commons.io.spawn(async move {
        let mut ticks = interval_at(Instant::now() + every, every);
        // A machine that wakes from sleep must not fire a night's worth at once.
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        for run_count in 1.. {
            let late_ms = ticks.tick().await.elapsed().as_millis() as u64;
            // A full ring counts the drop itself.
            let _ = scope.emit(&TimerFired {
                timer_id: Json::string(&timer.id),
                run_count,
                scheduled_at: scope.inbox().clock.unix_ms().saturating_sub(late_ms),
                ..Default::default()
            });
        }
    })
}
