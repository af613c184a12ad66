//! Waiting for a person: approvals, questions and suspensions.

use crate::taxonomy::declare::*;

events! {
    /// A tool call waits for a person's approval.
    Stable paired "hil.requested" => HilRequested {
        /// The request.
        request_id: Str<'a>;
        /// The same as `request_id`.
        task_id: Str<'a>;
        /// The tool.
        tool: Str<'a>;
        /// Why it needs approval.
        reason: ApprovalReason;
        /// The arguments, without internal flags and with credentials redacted.
        input: Json<'a> as "Record<string, unknown>" = Json::EMPTY_OBJECT;
        /// Whether the person may approve it for good.
        can_always_approve: bool;
        /// Why they may not.
        always_approve_blocked_reason: Option<Str<'a>>;
    }

    /// An approval was given, refused or given up on.
    Stable paired "hil.resolved" => HilResolved {
        /// The request.
        request_id: Str<'a>;
        /// The same as `request_id`.
        task_id: Str<'a>;
        /// Whether the call may go ahead.
        approved: bool;
        /// What the person added.
        feedback: Option<Str<'a>>;
        /// True if nobody decided in time.
        timed_out: Option<bool>;
        /// True if an earlier process left the request open.
        orphaned: Option<bool>;
    }

    /// The agent asked its person a question.
    Stable paired "ask.requested" => AskRequested {
        /// The request.
        request_id: Str<'a>;
        /// The question.
        question: Str<'a>;
    }

    /// A question was answered or given up on. The whole answer is never carried.
    Stable derived_pair "ask.resolved" => AskResolved {
        /// The request.
        request_id: Str<'a>;
        /// Whether there is an answer that is not empty.
        has_response: bool;
        /// Its length in UTF-16 units, as JavaScript counts.
        response_length: u64;
        /// Its first 200 characters.
        preview: Option<Str<'a>>;
    }

    /// The agent waits for its owner to let it go on.
    Stable paired "suspend.requested" => SuspendRequested {
        /// The limit that it reached.
        reason: Str<'a>;
    }

    /// The owner decided, or the time to decide ran out.
    Stable paired "suspend.resolved" => SuspendResolved {
        /// True to go on, false to shut down.
        resumed: bool;
        /// True if nobody decided in time.
        timed_out: Option<bool>;
    }
}

open_enums! {
    /// Why a tool call needs approval.
    ApprovalReason {
        Restricted = "restricted",
        Protection = "protection",
        ShellGate = "shell_gate",
    }
}
