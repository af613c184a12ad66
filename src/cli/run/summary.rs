//! What `umbilical run` says at the end.

use std::fmt::Write;

use umbilical::{Agent, TapCounters};

use super::player::{Tally, is_durable};
use crate::cli::terminal::{count, one_line};

pub fn describe(agent: &Agent, tally: &Tally) -> String {
    let mut text = format!("agent {}: published {}\n", agent.id(), count(tally.published, "event"));
    if tally.deltas > 0 {
        _ = writeln!(
            text,
            "  left out {} turn.delta, as umbilical.stream_deltas is off",
            tally.deltas
        );
    }
    if tally.lifecycle > 0 {
        _ = writeln!(
            text,
            "  left out {} recorded agent.loaded or agent.unloaded, as this run has its own",
            tally.lifecycle
        );
    }
    text + &taps(agent, true)
}

pub fn taps(agent: &Agent, is_unloaded: bool) -> String {
    let mut text = String::new();
    for tap in agent.taps() {
        let TapCounters {
            name,
            matched,
            delivered,
            failed,
            rate_limited,
            overflowed,
            loop_cut,
            ..
        } = &tap;
        _ = writeln!(
            text,
            "tap {name}: matched {matched}, delivered {delivered}, failed {failed}, \
             rate-limited {rate_limited}, overflowed {overflowed}, loop-cut {loop_cut}"
        );
        if tap.queued > 0 {
            let fate = match (is_durable(agent, name), is_unloaded) {
                (true, true) => "left in the spool for the next run",
                (true, false) => "not handled; `umbilical spool` shows how many were kept",
                (false, _) => "not handled",
            };
            _ = writeln!(text, "  {} {fate}", count(tap.queued, "event"));
        }
        if let Some(error) = &tap.last_error {
            _ = writeln!(text, "  last failure: {}", one_line(error));
        }
        if let Some(throw) = &tap.last_when_error {
            let events = count(tap.when_errors, "event");
            _ = writeln!(text, "  `when` threw on {events}; the last was {}", one_line(throw));
        }
    }
    text
}
