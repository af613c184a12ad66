//! Waiting until published events have been handled, for any number of agents at once.

use std::sync::Arc;

use crate::dispatch::Ledger;
use crate::publish::{CommitError, MAX_CHAIN};
use crate::tap::Outlet;

/// Waits for the handlers, and for a durable tap's commit instead of its handler.
pub(crate) async fn flush(ledgers: &[&Arc<Ledger>]) -> Result<(), CommitError> {
    catch_up(ledgers, |outlet| !outlet.is_durable()).await;
    let mut outcome = Ok(());
    for inbox in ledgers.iter().map(|ledger| &ledger.inbox) {
        outcome = outcome.and(inbox.commits.flush(&inbox.progress).await);
    }
    outcome
}

/// Waits for the handlers of the chosen taps, a durable tap's for as long as it gets anywhere.
///
/// Each round sees one more link of every chain handled. An event that is not that deep belongs to a
/// later chain, and waiting for those would never end on a busy agent.
pub(super) async fn catch_up(ledgers: &[&Arc<Ledger>], is_awaited: impl Fn(&Outlet) -> bool) {
    let mut seen: Vec<_> = ledgers.iter().map(|_| None).collect();
    for depth in 0..=MAX_CHAIN + 1 {
        let mut receipts = Vec::new();
        for (ledger, seen) in ledgers.iter().zip(&mut seen) {
            let links = &ledger.inbox.links;
            if seen.as_ref().is_none_or(|seen| links.have_grown(seen, depth - 1)) {
                *seen = Some(links.read());
                receipts.push((ledger, ledger.inbox.sequenced()));
            }
        }
        if receipts.is_empty() {
            return;
        }
        // Every tap's goal is set before the first wait, in which its queue would grow.
        let mut goals = Vec::new();
        for (ledger, receipt) in receipts {
            if receipt.await.is_err() {
                ledger.finished().await;
            }
            let handlers = ledger.handlers().into_iter().filter(|outlet| is_awaited(outlet));
            goals.extend(handlers.map(|outlet| outlet.caught_up(depth > 0)));
        }
        for goal in goals {
            goal.await;
        }
    }
}
