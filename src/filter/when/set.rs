//! Many expressions at once, as a decision tree over their leading clauses.

use std::fmt;

use foldhash::HashMap;

use super::constant::Constants;
use super::fields::{Fields, Paths, Slot};
use super::probe::{Probe, Way};
use super::run::{Arena, Budget, Machine};
use super::tree::{Coercion, Expr, Kind};
use super::{Throw, When};
use crate::event::Envelope;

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
    /// Forks that nothing passes unless the payload has a certain top-level key, by its slot.
    forks_by_key: Vec<Vec<Fork>>,
}

struct Member {
    when: When,
    /// The set's slot for each of the expression's own.
    slots: Box<[Slot]>,
    clause_count: usize,
}

/// The members that have passed the same number of clauses by the same way.
#[derive(Default)]
struct Branch {
    forks: Vec<Fork>,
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
        let member = |when: &When| Member {
            when: when.clone(),
            slots: paths.merge(&when.0.paths),
            clause_count: when.0.clauses.len(),
        };
        let members: Vec<Member> = members.into_iter().map(member).collect();
        let mut root = Branch::new(&members, (0..members.len()).collect(), 0);
        let mut forks_by_key = Vec::new();
        root.fork_all_by_key(&mut forks_by_key);
        Self { members, paths, root, forks_by_key }
    }

    /// Reports each member that matches and each that throws, once and in no particular order.
    pub fn evaluate(
        &mut self,
        event: &Envelope,
        mut report: impl FnMut(usize, Result<(), &Throw>),
    ) {
        Fields::with(&self.paths, event, |fields| {
            let budget = Budget::of(event);
            let mut walk = Walk { members: &self.members, fields, report: &mut report };
            walk.branch(&self.root, 0, budget);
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

    fn fork_all_by_key(&mut self, by_key: &mut Vec<Vec<Fork>>) {
        for fork in std::mem::take(&mut self.forks) {
            match fork.probe {
                Some(Probe { slot, when_absent: Ok(None), .. }) => {
                    by_key.resize_with(by_key.len().max(slot + 1), Vec::new);
                    by_key[slot].push(fork);
                }
                _ => self.forks.push(fork),
            }
        }
    }
}

impl Fork {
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
        for &member in &branch.singles {
            if depth == self.members[member].clause_count {
                (self.report)(member, Ok(()));
            } else {
                self.single(member, depth, budget);
            }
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
        let way = match fork.probe.as_ref().and_then(|probe| probe.way(self.fields, &fork.choices))
        {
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
