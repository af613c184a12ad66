//! Waiting for a person: approvals, questions and suspensions.

use std::borrow::Cow;

use super::names::Names;
use super::pair::{Pair, abandoned};
use crate::publish::{PublishError, Scope};
use crate::taxonomy::{AskRequested, AskResolved, Extra, HilRequested, HilResolved};
use crate::taxonomy::{SuspendRequested, SuspendResolved};

/// A tool call that waits for approval, from [`Scope::approval`]. Dropping it denies the call.
#[derive(Debug)]
#[must_use = "dropping it at once publishes a denial"]
pub struct Approval {
    pair: Pair,
    id: Names<1>,
}

/// A question that waits for its answer, from [`Scope::ask`]. Dropping it means no answer.
#[derive(Debug)]
#[must_use = "dropping it at once publishes that there was no answer"]
pub struct Ask {
    pair: Pair,
    id: Names<1>,
}

/// An agent that waits to be let go on, from [`Scope::suspend`]. Dropping it means not resumed.
#[derive(Debug)]
#[must_use = "dropping it at once publishes that the agent was not resumed"]
pub struct Suspend(Pair);

impl Scope {
    /// Publishes `hil.requested`. Its `task_id` is set to its `request_id`.
    pub fn approval(&self, request: HilRequested) -> Approval {
        let id = Names::keep([Some(&request.request_id)]);
        let requested = HilRequested { request_id: only(&id), task_id: only(&id), ..request };
        Approval { pair: Pair::open(self.clone(), requested), id }
    }

    /// Publishes `ask.requested`.
    pub fn ask(&self, request_id: &str, question: &str) -> Ask {
        let id = Names::keep([Some(request_id)]);
        let (question, extra) = (question.into(), Extra::default());
        let requested = AskRequested { request_id: only(&id), question, extra };
        Ask { pair: Pair::open(self.clone(), requested), id }
    }

    /// Publishes `suspend.requested`.
    pub fn suspend(&self, reason: &str) -> Suspend {
        let requested = SuspendRequested { reason: reason.into(), extra: Extra::default() };
        Suspend(Pair::open(self.clone(), requested))
    }
}

fn only(id: &Names<1>) -> Cow<'_, str> {
    let [id] = id.get();
    id.unwrap_or_default()
}

impl Approval {
    /// Publishes `hil.resolved` with `approved: true`, and what the person added.
    pub fn approve(mut self, feedback: Option<&str>) -> Result<(), PublishError> {
        let feedback = feedback.map(Cow::from);
        self.close(HilResolved { approved: true, feedback, ..Default::default() })
    }

    /// Publishes `hil.resolved` with `approved: false`, and what the person added.
    pub fn deny(mut self, feedback: Option<&str>) -> Result<(), PublishError> {
        self.close(HilResolved { feedback: feedback.map(Cow::from), ..Default::default() })
    }

    /// Publishes `hil.resolved` with `approved: false` and `timed_out: true`.
    pub fn time_out(mut self) -> Result<(), PublishError> {
        self.close(HilResolved { timed_out: Some(true), ..Default::default() })
    }

    fn close(&mut self, outcome: HilResolved) -> Result<(), PublishError> {
        let (request_id, task_id) = (only(&self.id), only(&self.id));
        self.pair.close(HilResolved { request_id, task_id, ..outcome })
    }
}

impl Drop for Approval {
    fn drop(&mut self) {
        if self.pair.is_open() {
            let _ = self.close(HilResolved { extra: abandoned(), ..Default::default() });
        }
    }
}

impl Ask {
    /// Publishes `ask.resolved`, with the answer's length and first 200 characters. No answer is
    /// an empty one.
    pub fn answer(mut self, answer: &str) -> Result<(), PublishError> {
        self.pair.close(AskResolved::new(only(&self.id), answer))
    }
}

impl Drop for Ask {
    fn drop(&mut self) {
        if self.pair.is_open() {
            let _ = self.pair.close(AskResolved::new(only(&self.id), "").with_extra(abandoned()));
        }
    }
}

impl Suspend {
    /// Publishes `suspend.resolved` with `resumed: true`.
    pub fn resume(mut self) -> Result<(), PublishError> {
        self.0.close(SuspendResolved { resumed: true, ..Default::default() })
    }

    /// Publishes `suspend.resolved` with `resumed: false`.
    pub fn shut_down(mut self) -> Result<(), PublishError> {
        self.0.close(SuspendResolved::default())
    }

    /// Publishes `suspend.resolved` with `resumed: false` and `timed_out: true`.
    pub fn time_out(mut self) -> Result<(), PublishError> {
        self.0.close(SuspendResolved { timed_out: Some(true), ..Default::default() })
    }
}

impl Drop for Suspend {
    fn drop(&mut self) {
        if self.0.is_open() {
            let _ = self.0.close(SuspendResolved { extra: abandoned(), ..Default::default() });
        }
    }
}
