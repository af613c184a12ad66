//! Going down the decision tree with the general evaluator at hand.

use super::decisions::{Branch, Fork, Member};
use crate::filter::when::Throw;
use crate::filter::when::constant::Way;
use crate::filter::when::fields::Fields;
use crate::filter::when::probe::Reading;
use crate::filter::when::run::{Arena, Budget, Machine};

/// One event's way through the tree. Each member is charged for the clauses that it shares.
pub(super) struct Walk<'w, 'e, Report> {
    pub members: &'w [Member],
    pub fields: &'w mut Fields<'e>,
    pub report: &'w mut Report,
}

impl<Report: FnMut(usize, Result<(), &Throw>)> Walk<'_, '_, Report> {
    #[inline(always)]
    pub fn branch(&mut self, branch: &Branch, depth: usize, budget: Budget) {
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

    pub fn fork(&mut self, fork: &Fork, depth: usize, mut budget: Budget) {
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
