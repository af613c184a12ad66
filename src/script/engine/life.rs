//! One engine, from its start to its end, and the mail between its thread and the others.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Instant;

use super::agenda::Id;
use super::bridge::Engine;
use super::job::{Job, Report};
use super::script::Script;
use super::watch::Watch;
use crate::script::io::Owned;
use crate::sync::lock;

pub(in crate::script) struct Life {
    pub(super) script: Arc<Script>,
    pub(super) watch: Arc<Watch>,
    /// How far the job has come, for its caller to read if the thread never reports.
    pub(super) completed: AtomicUsize,
    pub(super) is_in_call: AtomicBool,
    pub(super) calls: AtomicU64,
    pub(super) desk: Mutex<Desk>,
    pub(super) has_mail: Condvar,
    pub(super) has_report: Condvar,
}

#[derive(Default)]
pub(super) struct Desk {
    pub job: Option<Job>,
    pub report: Option<Report>,
    pub replies: VecDeque<(Id, String)>,
    /// How many of the replies came before the job. Neither can keep the other waiting.
    pub replies_ahead: usize,
    pub has_thread: bool,
    /// The engine while it has no thread, and the task that wakes it for its next timer.
    pub resting: Option<(Engine, Option<Owned>)>,
    pub ended: Option<String>,
}

pub(super) enum Mail {
    Job(Job),
    /// The answer to an `adf` call.
    Reply(Id, String),
    Ended(String),
}

impl Life {
    /// Waits for the job. An error says why the life ended before the job's first call.
    pub fn report(&self) -> Result<Report, String> {
        let is_working = |desk: &mut Desk| desk.report.is_none() && desk.ended.is_none();
        let desk = self.has_report.wait_while(lock(&self.desk), is_working);
        let mut desk = desk.unwrap_or_else(PoisonError::into_inner);
        if let Some(report) = desk.report.take() {
            return Ok(report);
        }
        let reason = desk.ended.clone().unwrap_or_default();
        match (self.completed.swap(0, Acquire), self.is_in_call.swap(false, Acquire)) {
            (0, false) => Err(reason),
            (completed, is_in_call) => Ok(Report {
                completed,
                failure: is_in_call.then_some(reason),
                failed_after_ms: None,
            }),
        }
    }

    /// Ends the life, without waiting for its thread.
    pub fn end(&self, reason: &str) {
        let mut desk = lock(&self.desk);
        desk.ended.get_or_insert_with(|| reason.into());
        // Under the lock, so that the thread that this interrupts finds the reason.
        self.watch.halt();
        let leftovers = (desk.resting.take(), desk.job.take());
        drop((desk, leftovers));
        self.has_mail.notify_one();
        self.has_report.notify_one();
    }

    pub(super) fn ending(&self) -> Option<String> {
        lock(&self.desk).ended.clone()
    }

    pub(super) fn is_alive(&self) -> bool {
        lock(&self.desk).ended.is_none() && !self.watch.is_given_up()
    }

    /// Gives the call's number, from 1.
    pub(super) fn begin_call(&self) -> u64 {
        self.is_in_call.store(true, Release);
        let number = self.calls.load(Relaxed) + 1;
        self.calls.store(number, Relaxed);
        number
    }

    pub(super) fn complete_call(&self) {
        self.is_in_call.store(false, Release);
        self.completed.store(self.completed.load(Relaxed) + 1, Release);
    }

    pub(super) fn finish_job(
        &self,
        failure: Option<String>,
        failed_after_ms: Option<f64>,
        is_last: bool,
    ) {
        let mut desk = lock(&self.desk);
        if desk.ended.is_none() && !self.watch.is_given_up() {
            self.is_in_call.store(false, Release);
            desk.ended = failure.clone().filter(|_| is_last);
            desk.report =
                Some(Report { completed: self.completed.load(Relaxed), failure, failed_after_ms });
            drop(desk);
            self.has_report.notify_one();
        }
    }

    /// Waits for mail until `until`. During a call there can be no job.
    pub(super) fn mail(&self, until: Instant, takes_jobs: bool) -> Option<Mail> {
        let mut desk = lock(&self.desk);
        loop {
            if let Some(reason) = &desk.ended {
                return Some(Mail::Ended(reason.clone()));
            }
            let is_next = takes_jobs && desk.replies_ahead == 0;
            if let Some(job) = desk.job.take_if(|_| is_next) {
                return Some(Mail::Job(job));
            }
            if let Some((id, answer)) = desk.replies.pop_front() {
                desk.replies_ahead = desk.replies_ahead.saturating_sub(1);
                return Some(Mail::Reply(id, answer));
            }
            let waited =
                self.has_mail.wait_timeout(desk, until.checked_duration_since(Instant::now())?);
            desk = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
