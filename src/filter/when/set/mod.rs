//! Many expressions at once, as a decision tree over their leading clauses.

mod decisions;
mod walk;

use std::fmt;

use super::fields::{Fields, Paths, Slot};
use super::probe::Reading;
use super::run::Budget;
use super::{Throw, When};
use crate::event::{Envelope, Payload};
use crate::json::Outline;
use decisions::{Branch, Fork, Member};
use walk::Walk;

/// Expressions that are tested together, with the answers that each would give alone.
///
/// They share one look-up of each field. Equalities with constants are hashed, also as leading
/// operands of `&&`, so members that do not match cost nothing.
///
/// ```
/// use umbilical::{Envelope, Payload, filter::{When, WhenSet}};
///
/// let tools = ["fs_read", "fs_write", "sys_fetch"]
///     .map(|tool| When::compile(&format!("event.payload.name === '{tool}'")).unwrap());
/// let mut set = WhenSet::new(&tools);
///
/// let event = Envelope::new("tool.started", Payload::new(r#"{"name": "fs_write"}"#)?);
/// let mut matched = Vec::new();
/// set.evaluate(&event, |index, outcome| matched.extend(outcome.ok().map(|()| index)));
/// assert_eq!(matched, [1]);
/// # Ok::<(), umbilical::EventError>(())
/// ```
pub struct WhenSet {
    members: Vec<Member>,
    paths: Paths,
    root: Branch,
    /// The first forks that look at one top-level field, by its slot. They are not in `root`.
    forks_by_key: Vec<Vec<Fork>>,
    /// The places there of those that do not simply end when their field is absent.
    minding_absence: Vec<(Slot, usize)>,
    /// The places there of those that this event's outline did not settle.
    unsettled: Vec<(Slot, usize)>,
}

impl WhenSet {
    /// Members are numbered from 0, in the order given.
    pub fn new<'a>(members: impl IntoIterator<Item = &'a When>) -> Self {
        let mut paths = Paths::new();
        let member = |when: &When| Member { when: when.clone(), slots: paths.merge(&when.0.paths) };
        let members: Vec<Member> = members.into_iter().map(member).collect();
        let mut root = Branch::new(&members, (0..members.len()).collect(), 0);
        let (mut forks_by_key, mut minding_absence) = (Vec::<Vec<_>>::new(), Vec::new());
        for fork in std::mem::take(&mut root.forks) {
            let Some(probe) = &fork.probe else {
                root.forks.push(fork);
                continue;
            };
            forks_by_key.resize_with(forks_by_key.len().max(probe.slot + 1), Vec::new);
            if probe.when_absent != Ok(None) {
                minding_absence.push((probe.slot, forks_by_key[probe.slot].len()));
            }
            forks_by_key[probe.slot].push(fork);
        }
        Self { members, paths, root, forks_by_key, minding_absence, unsettled: Vec::new() }
    }

    /// Reports each member that matches and each that throws, once and in no particular order.
    pub fn evaluate(&mut self, event: &Envelope, report: impl FnMut(usize, Result<(), &Throw>)) {
        self.evaluate_lazily(event.payload, || *event, report);
    }

    /// [`evaluate`](Self::evaluate), which most often needs no more of the event than its payload.
    #[inline(always)]
    pub(crate) fn evaluate_lazily<'e>(
        &mut self,
        payload: Payload,
        event: impl FnOnce() -> Envelope<'e>,
        mut report: impl FnMut(usize, Result<(), &Throw>),
    ) {
        let (mut payload, mut outline) = (payload, None);
        if payload.outline.is_empty() && !self.forks_by_key.is_empty() {
            payload.outline = outline.insert(Outline::default()).of(payload.raw());
        }
        let is_outlined =
            !payload.outline.is_empty() && self.forks_by_key.len() <= u64::BITS as usize;
        if is_outlined {
            self.settle_by_outline(payload, &mut report);
            if self.unsettled.is_empty() && self.root.is_end() && self.root.matches.is_empty() {
                return;
            }
        }
        self.walk(&Envelope { payload, ..event() }, is_outlined, &mut report);
    }

    /// Takes the forks that are answered by one comparison, and notes the others.
    #[inline(always)]
    fn settle_by_outline(
        &mut self,
        payload: Payload,
        report: &mut impl FnMut(usize, Result<(), &Throw>),
    ) {
        self.unsettled.clear();
        let mut seen = 0u64;
        // Backwards, as the last of two equal keys counts.
        for nth in (0..payload.outline.len()).rev() {
            let Some((slot, value)) = self.paths.outlined(payload, nth) else { continue };
            let Some(forks) = self.forks_by_key.get(slot).filter(|_| seen >> slot & 1 == 0) else {
                continue;
            };
            seen |= 1 << slot;
            let value = Reading::of(Some(value));
            for (index, fork) in forks.iter().enumerate() {
                if fork.settle(value, report).is_none() {
                    self.unsettled.push((slot, index));
                }
            }
        }
        for &(slot, index) in &self.minding_absence {
            if seen >> slot & 1 == 0
                && self.forks_by_key[slot][index].settle(Reading::Absent, report).is_none()
            {
                self.unsettled.push((slot, index));
            }
        }
    }

    #[inline(never)]
    fn walk(
        &self,
        event: &Envelope,
        is_outlined: bool,
        report: &mut impl FnMut(usize, Result<(), &Throw>),
    ) {
        Fields::with(&self.paths, event, |fields| {
            let budget = Budget::of(event);
            let mut walk = Walk { members: &self.members, fields, report };
            walk.branch(&self.root, 0, budget);
            if is_outlined {
                for &(slot, index) in &self.unsettled {
                    walk.fork(&self.forks_by_key[slot][index], 0, budget);
                }
                return;
            }
            for &(slot, index) in &self.minding_absence {
                if walk.fields.get_top_level(slot).is_none() {
                    walk.fork(&self.forks_by_key[slot][index], 0, budget);
                }
            }
            let mut nth = 0;
            while !self.forks_by_key.is_empty()
                && let Some(slot) = walk.fields.top_level(nth)
            {
                for fork in self.forks_by_key.get(slot).into_iter().flatten() {
                    walk.fork(fork, 0, budget);
                }
                nth += 1;
            }
        });
    }
}

impl fmt::Debug for WhenSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.members.iter().map(|member| &member.when)).finish()
    }
}
