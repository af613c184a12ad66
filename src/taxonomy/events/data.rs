//! Tables, files and messages.

use crate::taxonomy::declare::*;

events! {
    /// The agent ran a query.
    Stable standalone "db.read" => DbRead {
        /// The statement.
        sql: Str<'a>;
        /// The values bound to it.
        params: Json<'a> as "unknown[]" = Json::EMPTY_ARRAY;
        /// How many rows it gave.
        row_count: u64;
    }

    /// The agent changed its database.
    Stable standalone "db.write" => DbWrite {
        /// The statement.
        sql: Str<'a>;
        /// The values bound to it.
        params: Json<'a> as "unknown[]" = Json::EMPTY_ARRAY;
        /// How many rows it changed.
        changes: u64;
    }

    /// The agent read a file.
    Stable standalone "file.read" => FileRead {
        /// The file.
        path: Str<'a>;
        /// Its size.
        bytes: u64;
    }

    /// A file of the agent was written.
    Stable standalone "file.written" => FileWritten {
        /// The file.
        path: Str<'a>;
        /// Its size.
        bytes: u64;
    }

    /// A file of the agent was deleted.
    Stable standalone "file.deleted" => FileDeleted {
        /// The file.
        path: Str<'a>;
    }

    /// A message reached the inbox.
    Stable standalone "message.received" => MessageReceived {
        /// The message.
        message_id: Str<'a>;
        /// Its sender.
        from: Str<'a>;
        /// Its media type, if it has one.
        content_type: Option<Str<'a>> | null;
        /// The size of its content.
        size: u64;
    }

    /// A message entered the outbox.
    Stable standalone "message.queued" => MessageQueued {
        /// The message.
        message_id: Str<'a>;
        /// Its recipient.
        to: Str<'a>;
    }

    /// A message was delivered.
    Stable standalone "message.sent" => MessageSent {
        /// The message.
        message_id: Str<'a>;
        /// The transport's status, if it gave one.
        status_code: Option<i64> | null;
    }

    /// The one attempt to deliver a message failed.
    Stable standalone "message.delivery_failed" => MessageDeliveryFailed {
        /// The message.
        message_id: Str<'a>;
        /// The transport's status, if it gave one.
        status_code: Option<i64> | null;
    }
}
