//! The decision tree over the members' leading clauses.

use foldhash::HashMap;

use crate::filter::when::constant::{Constants, Way};
use crate::filter::when::fields::Slot;
use crate::filter::when::probe::{Probe, Reading};
use crate::filter::when::tree::{Coercion, Expr, Kind};
use crate::filter::when::{Throw, When};

/// How many of an expression's leading clauses can be shared with others.
const MAX_SHARED_CLAUSES: usize = 8;

pub(super) struct Member {
    pub when: When,
    /// The set's slot for each of the expression's own.
    pub slots: Box<[Slot]>,
}

/// The members that have passed the same number of clauses by the same way.
#[derive(Default)]
pub(super) struct Branch {
    pub forks: Vec<Fork>,
    /// Those that have no clause left.
    pub matches: Vec<usize>,
    /// Those that go on alone.
    pub singles: Vec<usize>,
}

/// Members whose next clauses look at the same value.
pub(super) struct Fork {
    pub members: Vec<usize>,
    /// For equalities, the constant that leads to each branch. Other clauses have one branch.
    pub choices: Constants,
    pub branches: Vec<Branch>,
    pub probe: Option<Probe>,
}

impl Member {
    pub fn clauses(&self) -> &[Expr] {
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
    pub fn new(all: &[Member], members: Vec<usize>, depth: usize) -> Self {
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
    pub fn is_end(&self) -> bool {
        self.forks.is_empty() && self.singles.is_empty()
    }
}

impl Fork {
    /// Reports all its members' outcomes if its field's `value` is enough for that, or else none.
    #[inline(always)]
    pub fn settle(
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
    pub fn or_report(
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
