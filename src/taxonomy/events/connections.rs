//! WebSockets, stream bindings, channel adapters and MCP servers.

use crate::taxonomy::declare::*;

events! {
    /// A WebSocket opened.
    Provisional standalone "ws.opened" => WsOpened {
        /// The connection.
        connection_id: Str<'a>;
        /// `inbound` or `outbound`.
        direction: Str<'a>;
        /// The peer's identity, if it is known.
        remote_did: Option<Str<'a>> | null;
        /// The parameters of its URL.
        url_params: Json<'a> as "Record<string, unknown>" = Json::EMPTY_OBJECT;
    }

    /// A WebSocket closed.
    Provisional standalone "ws.closed" => WsClosed {
        /// The connection.
        connection_id: Str<'a>;
        /// `inbound` or `outbound`.
        direction: Str<'a>;
        /// The peer's identity, if it is known.
        remote_did: Option<Str<'a>> | null;
        /// The close code, if there was one.
        code: Option<u64> | null;
        /// The close reason, if there was one.
        reason: Option<Str<'a>> | null;
        /// How long it was open.
        duration_ms: f64;
    }

    /// A WebSocket waits to connect again.
    Reserved reserved "ws.reconnecting" => WsReconnecting {}

    /// Two streams were bound together.
    Provisional standalone "binding.created" => BindingCreated {
        /// The binding.
        binding_id: Str<'a>;
        /// A summary of one endpoint.
        a: Json<'a>;
        /// A summary of the other.
        b: Json<'a>;
        /// Whether bytes flow both ways.
        bidirectional: bool;
        /// Whether the config or a call made it.
        origin: BindingOrigin;
        /// Its entry in the config, if it has one.
        declaration_id: Option<Str<'a>> | null;
        /// Its options.
        options: Json<'a> = Json::EMPTY_OBJECT;
    }

    /// A binding from the config became live.
    Provisional standalone "binding.materialized" => BindingMaterialized {
        /// The binding.
        binding_id: Str<'a>;
        /// Its entry in the config, if it has one.
        declaration_id: Option<Str<'a>> | null;
    }

    /// A binding from the config cannot be made yet.
    Provisional standalone "binding.pending" => BindingPending {
        /// The binding.
        binding_id: Str<'a>;
        /// Its entry in the config, if it has one.
        declaration_id: Option<Str<'a>> | null;
        /// A summary of one endpoint.
        a: Json<'a>;
        /// A summary of the other.
        b: Json<'a>;
        /// What it waits for.
        reason: Str<'a>;
    }

    /// A binding from the config is being made again.
    Provisional standalone "binding.reconnecting" => BindingReconnecting {
        /// The binding.
        binding_id: Str<'a>;
        /// Its entry in the config, if it has one.
        declaration_id: Option<Str<'a>> | null;
        /// Why it broke.
        reason: Str<'a>;
    }

    /// An endpoint of a binding, or the copy between them, failed.
    Provisional derived "binding.error" => BindingError {
        /// The binding.
        binding_id: Str<'a>;
        /// The endpoint that failed. Not given with `direction`.
        endpoint: Option<BindingEndpoint>;
        /// The copy that failed. Not given with `endpoint`.
        direction: Option<BindingDirection>;
        /// What went wrong.
        error: Str<'a>;
    }

    /// A binding passed one of its limits.
    Provisional standalone "binding.threshold_exceeded" => BindingThresholdExceeded {
        /// The binding.
        binding_id: Str<'a>;
        /// Which one.
        threshold: BindingThreshold;
        /// What was measured.
        observed: f64;
        /// What was allowed.
        limit: f64;
    }

    /// How much a binding has carried.
    Provisional standalone "binding.flow_summary" => BindingFlowSummary {
        /// The binding.
        binding_id: Str<'a>;
        /// Bytes from `a` to `b`.
        bytes_a_to_b: u64;
        /// Bytes from `b` to `a`.
        bytes_b_to_a: u64;
        /// The time between summaries.
        interval_ms: f64;
        /// The binding's status.
        status: Str<'a>;
    }

    /// A binding ended.
    Provisional standalone "binding.terminated" => BindingTerminated {
        /// The binding.
        binding_id: Str<'a>;
        /// Why.
        reason: Str<'a>;
        /// Whether the config or a call made it.
        origin: BindingOrigin;
        /// Its entry in the config, if it has one.
        declaration_id: Option<Str<'a>> | null;
    }

    /// A channel adapter changed status.
    Stable standalone "adapter.status.changed" => AdapterStatusChanged {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The adapter.
        adapter_type("type"): Str<'a>;
        /// The new status.
        status: Str<'a>;
        /// What went wrong.
        error: Option<Str<'a>>;
    }

    /// A channel adapter logged a line.
    Stable standalone "adapter.log" => AdapterLog {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The adapter.
        adapter_type("type"): Str<'a>;
        /// The line.
        entry: AdapterLogEntry<'a>;
    }

    /// An MCP server changed status.
    Stable standalone "mcp.status.changed" => McpStatusChanged {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The server.
        name: Str<'a>;
        /// The new status.
        status: Str<'a>;
        /// What went wrong.
        error: Option<Str<'a>>;
    }

    /// An MCP server listed its tools.
    Stable standalone "mcp.tools.discovered" => McpToolsDiscovered {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The server.
        name: Str<'a>;
        /// How many it has.
        tool_count("toolCount"): u64;
    }

    /// An MCP server logged a line.
    Stable standalone "mcp.log" => McpLog {
        /// Where the agent is stored, if it is.
        file_path("filePath"): Option<Str<'a>> | null;
        /// The server.
        name: Str<'a>;
        /// The line.
        entry: McpLogEntry<'a>;
    }
}

record! {
    nested
    /// A line of a channel adapter's log.
    AdapterLogEntry {
        /// When it was logged, in milliseconds since 1970.
        timestamp: u64;
        /// How serious it is.
        level: Str<'a>;
        /// What it says.
        message: Str<'a>;
    }
}

record! {
    nested
    /// A line of an MCP server's log.
    McpLogEntry {
        /// When it was logged, in milliseconds since 1970.
        timestamp: u64;
        /// Where it was written, such as `stderr`.
        stream: Str<'a>;
        /// What it says.
        message: Str<'a>;
    }
}

open_enums! {
    /// What made a binding: the config, or a call.
    BindingOrigin {
        Declarative = "declarative",
        Imperative = "imperative",
    }

    /// One end of a binding.
    BindingEndpoint {
        A = "a",
        B = "b",
    }

    /// One way through a binding.
    BindingDirection {
        AToB = "a_to_b",
        BToA = "b_to_a",
    }

    /// A limit of a binding.
    BindingThreshold {
        MaxBytes = "max_bytes",
        MaxDurationMs = "max_duration_ms",
        IdleTimeoutMs = "idle_timeout_ms",
    }
}
