//! Turns, chats and the history that they make.

use crate::taxonomy::declare::*;

events! {
    /// A turn ended.
    Stable standalone "turn.completed" => TurnCompleted {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The assistant's final text.
        content: Str<'a>;
        /// The state that the agent goes to next.
        target_state("targetState"): Option<Str<'a>>;
        /// Details of the turn's model call.
        llm_call: Option<Json<'a>>;
        /// True if a chat or the owner cut it short.
        interrupted: Option<bool>;
        /// The other chats that it answered.
        absorbed_turn_ids: Option<Vec<Str<'a>>>;
    }

    /// Streamed output. Published only if `umbilical.stream_deltas` is true.
    Stable standalone "turn.delta" => TurnDelta {
        /// Whether it is the answer or the reasoning.
        kind: DeltaKind;
        /// Adjacent pieces of that kind, joined.
        text: Str<'a>;
    }

    /// Queued chats joined a turn.
    Stable standalone "chat.delivered" => ChatDelivered {
        /// Where in the turn they joined.
        delivery: ChatDelivery;
        /// How many, with or without an id.
        count: u64;
        /// The ids of those that have one.
        turn_ids: Vec<Str<'a>>;
    }

    /// Queued chats were dropped.
    Stable standalone "chat.discarded" => ChatDiscarded {
        /// What happened to the agent.
        reason: DiscardReason;
        /// How many, with or without an id.
        count: u64;
        /// The chats that were never delivered.
        turn_ids: Vec<Str<'a>>;
        /// The chats whose turn was cut off.
        unanswered_turn_ids: Option<Vec<Str<'a>>>;
    }

    /// Text was added to the conversation from outside it. The text is never carried.
    Stable derived "context.injected" => ContextInjected {
        /// The kind of text, such as `system_prompt`.
        category: Str<'a>;
        /// Who injected it.
        origin: Option<Str<'a>>;
        /// The injection's key.
        key: Option<Str<'a>>;
        /// How it is delivered.
        delivery: Option<Str<'a>>;
        /// Its size in UTF-8.
        bytes: Option<u64>;
    }

    /// The history was replaced by a summary.
    Stable standalone "loop.compacted" => LoopCompacted {
        /// What set it off.
        reason: Str<'a>;
        /// The size of the history now.
        new_token_count: u64;
    }

    /// No summary could be made, and the history is unchanged.
    Stable standalone "loop.compaction_failed" => LoopCompactionFailed {
        /// What went wrong.
        reason: Str<'a>;
        /// What set the compaction off.
        trigger: Str<'a>;
    }

    /// A summary came too late and was dropped.
    Stable standalone "loop.compaction_superseded" => LoopCompactionSuperseded {
        /// What set the compaction off.
        reason: Str<'a>;
        /// What changed meanwhile.
        detail: Str<'a>;
        /// The size of the history now.
        new_token_count: u64;
    }

    /// The history was wiped or rewritten.
    Stable standalone "loop.cleared" => LoopCleared {
        /// Which of the two.
        method: ClearMethod;
    }

    /// Work that an earlier process left unfinished was closed, not resumed.
    Stable standalone "loop.recovered" => LoopRecovered {
        /// What was found.
        reason: LoopRecovery;
        /// For `orphaned_tasks`: running tasks that were failed.
        running: Option<u64>;
        /// For `orphaned_tasks`: waiting tasks that were cancelled.
        awaiting_approval: Option<u64>;
    } unless recovered_flaw;
}

fn recovered_flaw(event: &LoopRecovered) -> Option<&'static str> {
    match (&event.reason, event.running, event.awaiting_approval) {
        (LoopRecovery::Other(_), ..) | (LoopRecovery::OrphanedTasks, Some(_), Some(_)) => None,
        (LoopRecovery::OrphanedTasks, ..) => {
            Some("`orphaned_tasks` takes `running` and `awaiting_approval`")
        }
        (_, None, None) => None,
        _ => Some("only `orphaned_tasks` takes `running` and `awaiting_approval`"),
    }
}

open_enums! {
    /// The kind of streamed output.
    DeltaKind {
        Text = "text",
        Thinking = "thinking",
    }

    /// Where queued chats joined a turn.
    ChatDelivery {
        TurnStart = "turn_start",
        NextStep = "next_step",
    }

    /// Why queued chats were dropped.
    DiscardReason {
        Stopped = "stopped",
        Off = "off",
    }

    /// How a history was cleared.
    ClearMethod {
        Clear = "clear",
        Replace = "replace",
    }

    /// What an earlier process left behind.
    LoopRecovery {
        StaleCheckpoint = "stale_checkpoint",
        MalformedCheckpoint = "malformed_checkpoint",
        OrphanedTasks = "orphaned_tasks",
    }
}
