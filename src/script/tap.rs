//! A script as a tap's handler.

use std::sync::Arc;

use super::engine::{Job, Report};
use super::lambda::Lambda;
use crate::tap::{Delivery, Handler};

pub(super) struct ScriptTap(pub Arc<Lambda>);

impl Handler for ScriptTap {
    fn handle(&mut self, delivery: &mut Delivery) {
        let Report { completed, failure, failed_after_ms } =
            self.0.call(Job::Events(delivery.events().collect()));
        delivery.settle(completed, Ok(()));
        if let Some(error) = failure {
            delivery.fail_after(failed_after_ms, &error);
        }
    }

    fn emits(&self) -> bool {
        true
    }
}

impl Drop for ScriptTap {
    fn drop(&mut self) {
        self.0.finish();
    }
}
