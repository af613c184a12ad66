//! Waiting until published events have been handled, for any number of agents at once.

use std::sync::Arc;

use crate::dispatch::Ledger;
use crate::publish::CommitError;
use crate::tap::{MAX_CHAIN, Outlet};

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
pub(super) async fn catch_up(ledgers: &[&Arc<Ledger>], is_awaited: impl Fn(&Outlet) -> bool) {
    let mut unsettled = ledgers.to_vec();
    // Each round sees one more link of every chain to its end, and chains are cut.
    for _ in 0..MAX_CHAIN + 2 {
        let mut asked = Vec::new();
        for ledger in unsettled.drain(..) {
            asked.push((ledger, ledger.inbox.caused(), ledger.inbox.sequenced()));
        }
        for (ledger, caused, sequenced) in asked {
            if sequenced.await.is_err() {
                ledger.finished().await;
            }
            for outlet in ledger.handlers().into_iter().filter(|outlet| is_awaited(outlet)) {
                outlet.caught_up().await;
            }
            if ledger.inbox.caused() != caused {
                unsettled.push(ledger);
            }
        }
    }
}
