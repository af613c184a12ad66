//! What an agent's publishers can know of its durable taps: how far each has committed, and
//! whether one of them needs them to wait.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::sync::lock;
use crate::wait::Signal;

/// Events that a durable tap matched are not in its spool, and a crash would lose them.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct CommitError(pub(crate) Arc<str>);

/// One durable tap's events, counted from its start.
#[derive(Default)]
pub(crate) struct Account {
    /// Let into its queue, and of those, on disk.
    pub admitted: u64,
    pub committed: u64,
    /// Given up on before they reached the disk.
    pub lost: u64,
    /// Why the latest commit failed, until one succeeds.
    pub failure: Option<CommitError>,
    /// The spool has no room for what is in its queue.
    pub is_full: bool,
    pub holds_publishers: bool,
}

pub(crate) type SharedAccount = Arc<Mutex<Account>>;

#[derive(Default)]
pub(crate) struct Commits {
    accounts: Mutex<Vec<SharedAccount>>,
    /// How many accounts hold publishers back.
    holds: AtomicUsize,
    lost: AtomicU64,
    lost_at_last_flush: AtomicU64,
}

impl Commits {
    #[cfg(feature = "durable")]
    pub fn open(&self, account: &SharedAccount) {
        lock(&self.accounts).push(account.clone());
    }

    #[cfg(feature = "durable")]
    pub fn close(&self, account: &SharedAccount) {
        lock(&self.accounts).retain(|other| !Arc::ptr_eq(other, account));
    }

    /// Notify the inbox's `progress` afterwards.
    pub fn update(&self, account: &SharedAccount, change: impl FnOnce(&mut Account)) {
        let mut account = lock(account);
        let (lost, held) = (account.lost, account.holds_publishers);
        change(&mut account);
        self.lost.fetch_add(account.lost - lost, Relaxed);
        match (held, account.holds_publishers) {
            (false, true) => _ = self.holds.fetch_add(1, Relaxed),
            (true, false) => _ = self.holds.fetch_sub(1, Relaxed),
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn holds_publishers(&self) -> bool {
        self.holds.load(Relaxed) > 0
    }

    /// Fails while a tap's commits do.
    pub(super) fn check(&self) -> Result<(), CommitError> {
        let failure = lock(&self.accounts).iter().find_map(|account| lock(account).failure.clone());
        failure.map_or(Ok(()), Err)
    }

    pub(super) fn lost(&self) -> u64 {
        self.lost.load(Relaxed)
    }

    /// Waits until all that has been sequenced is committed. Fails too if more than `lost_before`
    /// events have been lost, as there is no telling whose they were.
    pub(super) async fn wait(
        &self,
        progress: &Signal,
        lost_before: u64,
    ) -> Result<(), CommitError> {
        let with_target = |account: &SharedAccount| (account.clone(), lock(account).admitted);
        let targets: Vec<_> = lock(&self.accounts).iter().map(with_target).collect();
        for (account, target) in targets {
            let outcome = || match &*lock(&account) {
                account if account.committed >= target => Some(Ok(())),
                account => account.failure.clone().map(Err),
            };
            progress.until(outcome).await?;
        }
        match self.lost() - lost_before {
            0 => Ok(()),
            lost => Err(CommitError(
                format!("{lost} event(s) overflowed a durable tap before they were committed")
                    .into(),
            )),
        }
    }

    /// [`wait`](Self::wait), which answers for the losses since the last flush.
    pub async fn flush(&self, progress: &Signal) -> Result<(), CommitError> {
        let outcome = self.wait(progress, self.lost_at_last_flush.load(Relaxed)).await;
        if outcome.is_err() {
            self.lost_at_last_flush.fetch_max(self.lost(), Relaxed);
        }
        outcome
    }
}
