//! One QuickJS engine per lambda, and the thread that runs it.
//!
//! No caller ever runs JavaScript itself, because some built-ins ignore the interrupt hook and
//! their thread has to be given up. A [`Life`] takes a thread while it has work, and a watchdog
//! ends it if that thread overstays a deadline.

mod agenda;
mod argument;
mod bridge;
mod job;
mod life;
mod loader;
mod script;
mod session;
mod thread;
mod values;
mod watch;

pub(super) use self::job::{Data, Job, Report, UNLOADED};
pub(super) use self::life::Life;
pub(super) use self::loader::check;
pub(super) use self::script::{Role, Script};
