//! Model checks of the shipped concurrency code, compiled from its own files.
#![cfg(test)]
// The models use only part of each module.
#![allow(dead_code, unused_imports)]

#[path = "../../src/tap/queue.rs"]
mod queue;
#[path = "../../src/ring/mod.rs"]
mod ring;
#[path = "../../src/sync.rs"]
mod sync;

mod queue_models;
mod ring_models;
mod wake_models;

/// Explores every interleaving with up to three preemptions, or `LOOM_MAX_PREEMPTIONS`.
fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(3);
    builder.check(body);
}
