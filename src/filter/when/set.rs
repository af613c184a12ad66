//! Many expressions at once, as a decision tree over their leading clauses.

use std::fmt;

use foldhash::HashMap;

use super::constant::Constants;
use super::fields::{Fields, Paths, Slot};
use super::probe::{Probe, Reading, Way};
use super::run::{Arena, Budget, Machine};
use super::tree::{Coercion, Expr, Kind};
use super::{Throw, When};
use crate::event::{Envelope, Payload};
use crate::json::Outline;

/// How many of an expression's leading clauses can be shared with others.
const MAX_SHARED_CLAUSES: usize = 8;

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

struct Member {
    when: When,
    /// The set's slot for each of the expression's own.
    slots: Box<[Slot]>,
}

/// The members that have passed the same number of clauses by the same way.
#[derive(Default)]
struct Branch {
    forks: Vec<Fork>,
    /// Those that have no clause left.
    matches: Vec<usize>,
    /// Those that go on alone.
    singles: Vec<usize>,
}

/// Members whose next clauses look at the same value.
struct Fork {
    members: Vec<usize>,
    /// For equalities, the constant that leads to each branch. Other clauses have one branch.
    choices: Constants,
    branches: Vec<Branch>,
    probe: Option<Probe>,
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

impl Member {
    fn clauses(&self) -> &[Expr] {
        &self.when.0.clauses
    }

    /// What a clause looks at. The same source text has the same value on the same event.
    fn subject(&self, depth: usize) -> Option<(&str, Option<Coercion>)> {
        let clause = self.clauses().get(depth).filter(|_| depth < MAX_SHARED_CLAUSES)?;
        let (subject, coercion) = match &clause.kind {
            Kind::OneOf(one_of) => (&one_of.subject, Some(one_of.coercion)),
            _ => (clause, None),
        };
        Some((&self.when.source()[subject.span.clone()], coercion))
    }
}

impl Branch {
    fn new(all: &[Member], members: Vec<usize>, depth: usize) -> Self {
        let mut branch = Self::default();
        let mut groups = HashMap::<_, Vec<usize>>::default();
        for member in members {
            match all[member].subject(depth) {
                Some(subject) => groups.entry(subject).or_default().push(member),
                None if depth == all[member].clauses().len() => branch.matches.push(member),
                None => branch.singles.push(member),
            }
        }
        let mut groups: Vec<_> = groups.into_values().collect();
        groups.sort_unstable();
        for group in groups {
            match group[..] {
                [only] if depth > 0 || all[only].when.0.first_probe.is_none() => {
                    branch.singles.push(only);
                }
                _ => branch.forks.push(Fork::new(all, group, depth)),
            }
        }
        branch
    }

    #[inline(always)]
    fn is_end(&self) -> bool {
        self.forks.is_empty() && self.singles.is_empty()
    }
}

impl Fork {
    /// Reports all its members' outcomes if its field's `value` is enough for that, or else none.
    #[inline(always)]
    fn settle(
        &self,
        value: Reading,
        report: &mut impl FnMut(usize, Result<(), &Throw>),
    ) -> Option<()> {
        let way = self.probe.as_ref()?.way(value, &self.choices)?;
        if let Some(way) = self.or_report(way, report) {
            let branch = Some(&self.branches[way]).filter(|branch| branch.is_end())?;
            branch.matches.iter().for_each(|&member| report(member, Ok(())));
        }
        Some(())
    }

    /// A throw is every member's.
    #[inline(always)]
    fn or_report(
        &self,
        way: Result<Way, &Throw>,
        report: &mut impl FnMut(usize, Result<(), &Throw>),
    ) -> Way {
        way.unwrap_or_else(|throw| {
            self.members.iter().for_each(|&member| report(member, Err(throw)));
            None
        })
    }

    fn new(all: &[Member], members: Vec<usize>, depth: usize) -> Self {
        let mut choices = Constants::default();
        // For each branch, the members that may fork again and those that may not.
        let mut ways: Vec<[Vec<usize>; 2]> = vec![Default::default()];
        for &member in &members {
            let Kind::OneOf(one_of) = &all[member].clauses()[depth].kind else {
                ways[0][0].push(member);
                continue;
            };
            // Lists within lists would multiply the size of the tree.
            let stops =
                one_of.choices.len() > 1 && all[member].clauses()[..depth].iter().any(is_list);
            for way in one_of.choices.iter().filter_map(|choice| choices.add(choice)) {
                ways.resize_with(ways.len().max(way + 1), Default::default);
                let takers = &mut ways[way][usize::from(stops)];
                if takers.last() != Some(&member) {
                    takers.push(member);
                }
            }
        }
        let branch = |[forking, stopping]: [Vec<usize>; 2]| {
            let mut branch = Branch::new(all, forking, depth + 1);
            branch.singles.extend(stopping);
            branch
        };
        let first = &all[members[0]];
        let mut probe = Probe::new(&first.clauses()[depth], &first.when.0.paths, &choices);
        probe.iter_mut().for_each(|probe| probe.slot = first.slots[probe.slot]);
        Self { members, choices, branches: ways.into_iter().map(branch).collect(), probe }
    }
}

fn is_list(clause: &Expr) -> bool {
    matches!(&clause.kind, Kind::OneOf(one_of) if one_of.choices.len() > 1)
}

/// One event's way through the tree. Each member is charged for the clauses that it shares.
struct Walk<'w, 'e, Report> {
    members: &'w [Member],
    fields: &'w mut Fields<'e>,
    report: &'w mut Report,
}

impl<Report: FnMut(usize, Result<(), &Throw>)> Walk<'_, '_, Report> {
    #[inline(always)]
    fn branch(&mut self, branch: &Branch, depth: usize, budget: Budget) {
        for &member in &branch.matches {
            (self.report)(member, Ok(()));
        }
        for &member in &branch.singles {
            self.single(member, depth, budget);
        }
        for fork in &branch.forks {
            self.fork(fork, depth, budget);
        }
    }

    #[inline(never)]
    fn single(&mut self, index: usize, depth: usize, mut budget: Budget) {
        let member = &self.members[index];
        for clause in &member.clauses()[depth..] {
            let arena = Arena::default();
            match Machine::new(self.fields, Some(&member.slots), &arena, &mut budget).test(clause) {
                Ok(true) => {}
                Ok(false) => return,
                Err(throw) => return (self.report)(index, Err(throw)),
            }
        }
        (self.report)(index, Ok(()));
    }

    fn fork(&mut self, fork: &Fork, depth: usize, mut budget: Budget) {
        let way = match fork.probe.as_ref().and_then(|probe| {
            probe.way(Reading::of(self.fields.get_top_level(probe.slot)), &fork.choices)
        }) {
            Some(way) => fork.or_report(way, self.report),
            None => self.evaluate(fork, depth, &mut budget),
        };
        if let Some(way) = way {
            self.branch(&fork.branches[way], depth + 1, budget);
        }
    }

    #[inline(never)]
    fn evaluate(&mut self, fork: &Fork, depth: usize, budget: &mut Budget) -> Way {
        let (first, arena) = (&self.members[fork.members[0]], Arena::default());
        let mut machine = Machine::new(self.fields, Some(&first.slots), &arena, budget);
        fork.or_report(machine.way(&first.clauses()[depth], &fork.choices), self.report)
    }
}
