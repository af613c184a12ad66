//! What wakes an agent: triggers, timers, retries and recovery.

use crate::taxonomy::declare::*;

events! {
    /// A trigger woke the agent or a lambda.
    Stable standalone "trigger.fired" => TriggerFired {
        /// The trigger.
        trigger_type: Str<'a>;
        /// Where it is handled, such as `agent` or `system`.
        scope: Str<'a>;
        /// The lambda that it calls, if any.
        target_lambda: Option<Str<'a>> | null;
    }

    /// Triggers were dropped before the agent saw them.
    Stable standalone "trigger.dropped" => TriggerDropped {
        /// The trigger, unless a whole backlog went.
        trigger_type: Option<Str<'a>>;
        /// Why.
        reason: DropReason;
        /// For `hibernate`: how many.
        dropped: Option<u64>;
    } unless dropped_flaw;

    /// A timer came due.
    Stable standalone "timer.fired" => TimerFired {
        /// The timer.
        timer_id: Json<'a> as "string | number";
        /// Where it is handled.
        scope: Json<'a> as "string | string[]" = Json::string("system");
        /// How often it has fired.
        run_count: u64;
        /// When it was due, in milliseconds since 1970.
        scheduled_at: u64;
    }

    /// A failed model call will be tried again.
    Stable standalone "provider.retry_scheduled" => ProviderRetryScheduled {
        /// Which attempt this is.
        attempt: u64;
        /// How many are allowed.
        max_attempts: u64;
        /// The wait.
        delay_ms: f64;
        /// When the wait ends, in milliseconds since 1970.
        next_retry_at: f64;
    }

    /// A failed model call is being tried again.
    Stable standalone "provider.retry_started" => ProviderRetryStarted {
        /// Which attempt this is.
        attempt: u64;
        /// How many are allowed.
        max_attempts: u64;
    }

    /// A planned retry will not happen.
    Stable standalone "provider.retry_cancelled" => ProviderRetryCancelled {
        /// What came in between.
        reason: CancelReason;
    }

    /// A trigger is being used to get the agent out of its error state.
    Stable standalone "error.recovery_trigger" => ErrorRecoveryTrigger {
        /// The kind of error.
        reason: ErrorReason;
        /// The trigger.
        trigger: Str<'a>;
        /// Whether the attempts had run out and the cooldown has passed.
        after_cooldown: bool;
    }

    /// Recovery attempts ran out, and triggers are dropped for now.
    Stable standalone "error.recovery_suppressed" => ErrorRecoverySuppressed {
        /// The kind of error.
        reason: ErrorReason;
        /// The trigger that was dropped.
        trigger: Str<'a>;
        /// How many were made.
        attempts: u64;
        /// How many are allowed.
        max_attempts: u64;
    }
}

fn dropped_flaw(event: &TriggerDropped) -> Option<&'static str> {
    match (&event.reason, &event.trigger_type, event.dropped) {
        (DropReason::Other(_), ..) | (DropReason::Hibernate, None, Some(_)) => None,
        (DropReason::Hibernate, ..) => Some("`hibernate` takes `dropped`, and no `trigger_type`"),
        (_, Some(_), None) => None,
        _ => Some("this reason takes `trigger_type`, and no `dropped`"),
    }
}

open_enums! {
    /// Why triggers were dropped.
    DropReason {
        Interval = "interval",
        Superseded = "superseded",
        Hibernate = "hibernate",
    }

    /// Why a retry was cancelled.
    CancelReason {
        Superseded = "superseded",
        Abort = "abort",
        Hibernate = "hibernate",
        StateTransition = "state_transition",
        Disabled = "disabled",
        AgentState = "agent_state",
    }

    /// Why an agent is in its error state.
    ErrorReason {
        TurnError = "turn_error",
        ToolMismatch = "tool_mismatch",
        Auth = "auth",
    }
}
