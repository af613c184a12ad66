//! Guards, which publish the events that come in pairs, and the batcher of streamed output.
//!
//! A [`Scope`](crate::Scope) starts a guard, which publishes the opening event. The guard
//! publishes the closing event when one of its methods consumes it, or else when it is dropped:
//! on an early return, in a panic, or with a cancelled future. An event that a drop published has
//! `abandoned: true`. Guards own what they need, so they can be stored or sent to another thread.
//!
//! ```
//! use umbilical::taxonomy::{Json, ToolStarted};
//!
//! # let hub = umbilical::Hub::new();
//! # let agent = hub.agent("coder").load()?;
//! let call = agent.turn("t1").tool_call(ToolStarted {
//!     name: "fs_read".into(),
//!     input: Json::new(r#"{"path":"a.md"}"#)?,
//!     ..Default::default()
//! });
//! call.complete(Json::content("# Notes"))?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Starting a guard never fails, so that it cannot keep the host from its work. A payload that is
//! over a limit or cannot be written is published in a shortened form. If the opening event is
//! refused for another reason, such as a full backlog, the closing event is left out too, and the
//! closing method gives that refusal.
//!
//! `agent.unloaded` is an agent's last event, so it also ends the pairs that are still open. Their
//! closing methods then give [`PublishError::Closed`](crate::PublishError::Closed).
//!
//! A pair cannot end twice:
//!
//! ```compile_fail,E0382
//! # use umbilical::{guard::ToolCall, taxonomy::Json};
//! fn end(call: ToolCall) {
//!     let _ = call.complete(Json::content("done"));
//!     let _ = call.fail(Json::content("or not"));
//! }
//! ```
//!
//! A guard cannot be copied:
//!
//! ```compile_fail,E0599
//! fn copy(approval: umbilical::guard::Approval) {
//!     let _ = approval.clone();
//! }
//! ```
//!
//! Neither half can be emitted without one:
//!
//! ```compile_fail,E0277
//! fn open(scope: umbilical::Scope) {
//!     let _ = scope.emit(&umbilical::taxonomy::HilRequested::default());
//! }
//! ```
//!
//! And ignoring one draws a warning:
//!
//! ```compile_fail
//! #![deny(unused_must_use)]
//! fn suspend(scope: umbilical::Scope) {
//!     scope.suspend("max_active_turns");
//! }
//! ```

mod deltas;
mod human;
mod lambda;
mod names;
mod pair;
mod shorten;
mod tool;

pub use deltas::Deltas;
pub use human::{Approval, Ask, Suspend};
pub use lambda::{Lambda, LambdaCall};
pub use tool::ToolCall;
