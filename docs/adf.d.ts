// What an umbilical script sees. Copy this file into the folder of the agent. The sandbox is neither
// a browser nor Node, so give tsconfig.json `"lib": ["es2024"]` and `"types": []`.

/** An event. Name its type, as in `UmbilicalEvent<"db.write">`, to have the payload typed. */
type UmbilicalEvent<Type extends string = string> = Type extends unknown
  ? {
      /** Its place among its agent's events. */
      seq: number;
      event_type: Type;
      /** Milliseconds since 1970. */
      timestamp: number;
      /** `agent:<turn>`, `lambda:<file>:<function>` or `system:<subsystem>`. */
      source: string;
      agent_id: string;
      loop?: string;
      turn_id?: string;
      payload: Type extends keyof UmbilicalPayloads ? UmbilicalPayloads[Type] : Record<string, unknown>;
      sig?: string;
    }
  : never;

/** Any event of a known type. A test of `event_type` narrows its payload. */
type KnownUmbilicalEvent = UmbilicalEvent<keyof UmbilicalPayloads>;

/** What the lambda of a `ws_connections` entry is called with. */
interface WsMessage {
  connection_id: string;
  /** A string for a text message, and bytes for a binary one. */
  data: string | Uint8Array;
}

/** What an `adf` call rejects with. */
interface AdfError extends Error {
  code: string;
}

interface AdfStatement {
  /** One statement, on `local_*` tables. */
  sql: string;
  params?: readonly (string | number | boolean | null)[];
}

/** A host's own calls can be declared in another `interface Adf`. */
interface Adf {
  /** Publishes an event, and gives `"Emitted <type>."`. */
  emit_event(event: { event_type: `custom.${string}`; payload?: object }): Promise<string>;
  /** Runs a statement. It is committed when the promise resolves. */
  db_execute(statement: AdfStatement): Promise<{ changes: number }>;
  /** Runs a statement that only reads, and gives its rows. */
  db_query<Row = Record<string, string | number | number[] | null>>(statement: AdfStatement): Promise<Row[]>;
  /** Writes a text message to an open connection, and gives `"Sent."`. */
  ws_send(message: { connection_id: string; data: string }): Promise<string>;
  /** Makes an HTTP request. Any status resolves. */
  sys_fetch(request: {
    url: string;
    method?: string;
    headers?: Record<string, string>;
    body?: string;
    timeout_ms?: number;
  }): Promise<{ status: number; statusText: string; headers: Record<string, string>; body: string }>;
}

declare const adf: Adf;

/** Writes to the agent's log. */
declare const console: Record<
  "log" | "info" | "debug" | "trace" | "warn" | "error",
  (...values: unknown[]) => void
>;

declare function setTimeout<Values extends unknown[]>(
  callback: (...values: Values) => void,
  millis?: number,
  ...values: Values
): number;
declare function setInterval<Values extends unknown[]>(
  callback: (...values: Values) => void,
  millis?: number,
  ...values: Values
): number;
declare function clearTimeout(id: number | undefined): void;
declare function clearInterval(id: number | undefined): void;
declare function queueMicrotask(callback: () => void): void;
declare function atob(base64: string): string;
declare function btoa(text: string): string;
declare const performance: { now(): number };

/** The payload of each known event type. */
interface UmbilicalPayloads {
  /** A tool was called. (stable) */
  "tool.started": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The tool. */
    name: string;
    /** The model's id for the call. Calls from code or a shell have none. */
    id?: string;
    /** The arguments, without internal flags and with credentials redacted. */
    input: Record<string, unknown>;
  };
  /** A tool call succeeded. (stable) */
  "tool.completed": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The tool. */
    name: string;
    /** The model's id for the call. Calls from code or a shell have none. */
    id?: string;
    /** What it gave. `content` is cut to 16,384 bytes, and `truncated` then says so. */
    result: { content?: unknown; truncated?: boolean; [key: string]: unknown };
    /** Always false. */
    isError: false;
  };
  /** A tool call failed, was refused or never ended. (stable) */
  "tool.failed": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The tool. */
    name: string;
    /** The model's id for the call. Calls from code or a shell have none. */
    id?: string;
    /** What it gave. `content` is cut to 16,384 bytes, and `truncated` then says so. */
    result: { content?: unknown; truncated?: boolean; [key: string]: unknown };
    /** Always true. */
    isError: true;
  };
  /** A model call ended. (stable) */
  "llm.completed": {
    /** Who serves the model. */
    provider: string;
    /** The model. */
    model: string;
    /** Tokens sent. */
    input_tokens: number;
    /** Tokens received. */
    output_tokens: number;
    /** Tokens read from the provider's cache. */
    cache_read_tokens?: number;
    /** Tokens written to the provider's cache. */
    cache_write_tokens?: number;
    /** Tokens spent on reasoning. */
    reasoning_tokens?: number;
    /** How long the call took. */
    duration_ms: number;
    /** Its cost in US dollars. */
    cost_usd?: number;
    /** The turn that it served. */
    turn_id?: string;
    /** What it was made for. */
    call_source: "turn" | "compaction" | "model_invoke" | (string & {});
    /** Why the model stopped. */
    stop_reason: string;
  };
  /** A model call failed. (stable) */
  "llm.failed": {
    /** Who serves the model. */
    provider: string;
    /** The model. */
    model: string;
    /** Tokens sent. */
    input_tokens: number;
    /** Tokens received. */
    output_tokens: number;
    /** Tokens read from the provider's cache. */
    cache_read_tokens?: number;
    /** Tokens written to the provider's cache. */
    cache_write_tokens?: number;
    /** Tokens spent on reasoning. */
    reasoning_tokens?: number;
    /** How long the call took. */
    duration_ms: number;
    /** Its cost in US dollars. */
    cost_usd?: number;
    /** The turn that it served. */
    turn_id?: string;
    /** What it was made for. */
    call_source: "turn" | "compaction" | "model_invoke" | (string & {});
    /** Always `error`. */
    stop_reason: "error";
  };
  /** A lambda was called. (stable) */
  "lambda.started": {
    /** Its file. Inline code (`sys_code`) has none. */
    lambda_path?: string;
    /** Its function. Inline code has none. */
    function_name?: string;
    /** What it was called as. */
    kind: "sys_lambda" | "sys_code" | "ws" | "middleware" | "api_route" | "system_scope" | "tap" | (string & {});
    /** For `ws`: the connection. */
    connection_id?: string;
    /** For `system_scope`: the trigger. */
    trigger?: string;
    /** For `tap`: the tap's name. */
    tap?: string;
  };
  /** A lambda returned. (stable) */
  "lambda.completed": {
    /** Its file. Inline code (`sys_code`) has none. */
    lambda_path?: string;
    /** Its function. Inline code has none. */
    function_name?: string;
    /** What it was called as. */
    kind: "sys_lambda" | "sys_code" | "ws" | "middleware" | "api_route" | "system_scope" | "tap" | (string & {});
    /** For `ws`: the connection. */
    connection_id?: string;
    /** For `system_scope`: the trigger. */
    trigger?: string;
    /** For `tap`: the tap's name. */
    tap?: string;
    /** How long it ran. */
    duration_ms: number;
  };
  /** A lambda or a tap's handler failed. (stable) */
  "lambda.failed": {
    /** Its file. Inline code (`sys_code`) has none. */
    lambda_path?: string;
    /** Its function. Inline code has none. */
    function_name?: string;
    /** What it was called as. */
    kind: "sys_lambda" | "sys_code" | "ws" | "middleware" | "api_route" | "system_scope" | "tap" | (string & {});
    /** For `ws`: the connection. */
    connection_id?: string;
    /** For `system_scope`: the trigger. */
    trigger?: string;
    /** For `tap`: the tap's name. */
    tap?: string;
    /** How long it ran, if it started. */
    duration_ms?: number;
    /** What went wrong. */
    error: string;
  };
  /** A turn ended. (stable) */
  "turn.completed": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The assistant's final text. */
    content: string;
    /** The state that the agent goes to next. */
    targetState?: string;
    /** Details of the turn's model call. */
    llm_call?: unknown;
    /** True if a chat or the owner cut it short. */
    interrupted?: boolean;
    /** The other chats that it answered. */
    absorbed_turn_ids?: string[];
  };
  /** Streamed output. Published only if `umbilical.stream_deltas` is true. (stable) */
  "turn.delta": {
    /** Whether it is the answer or the reasoning. */
    kind: "text" | "thinking" | (string & {});
    /** Adjacent pieces of that kind, joined. */
    text: string;
  };
  /** Queued chats joined a turn. (stable) */
  "chat.delivered": {
    /** Where in the turn they joined. */
    delivery: "turn_start" | "next_step" | (string & {});
    /** How many, with or without an id. */
    count: number;
    /** The ids of those that have one. */
    turn_ids: string[];
  };
  /** Queued chats were dropped. (stable) */
  "chat.discarded": {
    /** What happened to the agent. */
    reason: "stopped" | "off" | (string & {});
    /** How many, with or without an id. */
    count: number;
    /** The chats that were never delivered. */
    turn_ids: string[];
    /** The chats whose turn was cut off. */
    unanswered_turn_ids?: string[];
  };
  /** Text was added to the conversation from outside it. The text is never carried. (stable) */
  "context.injected": {
    /** The kind of text, such as `system_prompt`. */
    category: string;
    /** Who injected it. */
    origin?: string;
    /** The injection's key. */
    key?: string;
    /** How it is delivered. */
    delivery?: string;
    /** Its size in UTF-8. */
    bytes?: number;
  };
  /** The history was replaced by a summary. (stable) */
  "loop.compacted": {
    /** What set it off. */
    reason: string;
    /** The size of the history now. */
    new_token_count: number;
  };
  /** No summary could be made, and the history is unchanged. (stable) */
  "loop.compaction_failed": {
    /** What went wrong. */
    reason: string;
    /** What set the compaction off. */
    trigger: string;
  };
  /** A summary came too late and was dropped. (stable) */
  "loop.compaction_superseded": {
    /** What set the compaction off. */
    reason: string;
    /** What changed meanwhile. */
    detail: string;
    /** The size of the history now. */
    new_token_count: number;
  };
  /** The history was wiped or rewritten. (stable) */
  "loop.cleared": {
    /** Which of the two. */
    method: "clear" | "replace" | (string & {});
  };
  /** Work that an earlier process left unfinished was closed, not resumed. (stable) */
  "loop.recovered": {
    /** What was found. */
    reason: "stale_checkpoint" | "malformed_checkpoint" | "orphaned_tasks" | (string & {});
    /** For `orphaned_tasks`: running tasks that were failed. */
    running?: number;
    /** For `orphaned_tasks`: waiting tasks that were cancelled. */
    awaiting_approval?: number;
  };
  /** The agent, or the side loop that the envelope names, changed state. (stable) */
  "agent.state.changed": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The new state. */
    state: string;
  };
  /** The agent met an error. (stable) */
  "agent.error": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The error, as the runtime describes it. */
    event: unknown;
    /** The other chats that the failed turn had taken on. */
    absorbed_turn_ids?: string[];
  };
  /** The agent was loaded. Its taps see this first. (stable) */
  "agent.loaded": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** Its name. */
    name: string;
    /** Its handle. */
    handle?: string;
    /** Whether it starts with its runtime. */
    autostart: boolean;
  };
  /** The agent was unloaded. Its taps see this last. (stable) */
  "agent.unloaded": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
  };
  /** A sign-in took a loop out of its error state. (stable) */
  "agent.recovered": {
    /** The kind of error: `auth`. */
    reason: string;
    /** The new state: `idle`. */
    state: string;
    /** A message for the owner. */
    notice: string;
  };
  /** The agent's sealed credentials became readable. (stable) */
  "agent.credentials.unlocked": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** What unlocked them. */
    reason: string;
    /** The adapters that were restarted. */
    adaptersRestarted: unknown;
    /** The MCP servers that connected without their credentials. */
    mcpRestartNeeded: string[];
    /** A message for the owner. */
    message: string;
  };
  /** The agent's config was saved. Values are never carried. (stable) */
  "config.changed": {
    /** When, in ISO 8601. */
    updated_at: string;
    /** The top-level keys that differ. */
    changed_keys: string[];
  };
  /** The daemon is listening. (stable) */
  "daemon.started": {
    /** Its address. */
    host: string;
    /** Its port. */
    port: number;
    /** Its settings file, if it has one. */
    settingsPath: string | null;
  };
  /** The daemon tried to start its agents. (stable) */
  "daemon.autostart.report": {
    /** What came of it. */
    report: unknown;
  };
  /** A signed marker over the agent's history. (reserved) */
  "umbilical.checkpoint": {
  };
  /** The agent ran a query. (stable) */
  "db.read": {
    /** The statement. */
    sql: string;
    /** The values bound to it. */
    params: unknown[];
    /** How many rows it gave. */
    row_count: number;
  };
  /** The agent changed its database. (stable) */
  "db.write": {
    /** The statement. */
    sql: string;
    /** The values bound to it. */
    params: unknown[];
    /** How many rows it changed. */
    changes: number;
  };
  /** The agent read a file. (stable) */
  "file.read": {
    /** The file. */
    path: string;
    /** Its size. */
    bytes: number;
  };
  /** A file of the agent was written. (stable) */
  "file.written": {
    /** The file. */
    path: string;
    /** Its size. */
    bytes: number;
  };
  /** A file of the agent was deleted. (stable) */
  "file.deleted": {
    /** The file. */
    path: string;
  };
  /** A message reached the inbox. (stable) */
  "message.received": {
    /** The message. */
    message_id: string;
    /** Its sender. */
    from: string;
    /** Its media type, if it has one. */
    content_type: string | null;
    /** The size of its content. */
    size: number;
  };
  /** A message entered the outbox. (stable) */
  "message.queued": {
    /** The message. */
    message_id: string;
    /** Its recipient. */
    to: string;
  };
  /** A message was delivered. (stable) */
  "message.sent": {
    /** The message. */
    message_id: string;
    /** The transport's status, if it gave one. */
    status_code: number | null;
  };
  /** The one attempt to deliver a message failed. (stable) */
  "message.delivery_failed": {
    /** The message. */
    message_id: string;
    /** The transport's status, if it gave one. */
    status_code: number | null;
  };
  /** A trigger woke the agent or a lambda. (stable) */
  "trigger.fired": {
    /** The trigger. */
    trigger_type: string;
    /** Where it is handled, such as `agent` or `system`. */
    scope: string;
    /** The lambda that it calls, if any. */
    target_lambda: string | null;
  };
  /** Triggers were dropped before the agent saw them. (stable) */
  "trigger.dropped": {
    /** The trigger, unless a whole backlog went. */
    trigger_type?: string;
    /** Why. */
    reason: "interval" | "superseded" | "hibernate" | (string & {});
    /** For `hibernate`: how many. */
    dropped?: number;
  };
  /** A timer came due. (stable) */
  "timer.fired": {
    /** The timer. */
    timer_id: string | number;
    /** Where it is handled. */
    scope: string | string[];
    /** How often it has fired. */
    run_count: number;
    /** When it was due, in milliseconds since 1970. */
    scheduled_at: number;
  };
  /** A failed model call will be tried again. (stable) */
  "provider.retry_scheduled": {
    /** Which attempt this is. */
    attempt: number;
    /** How many are allowed. */
    max_attempts: number;
    /** The wait. */
    delay_ms: number;
    /** When the wait ends, in milliseconds since 1970. */
    next_retry_at: number;
  };
  /** A failed model call is being tried again. (stable) */
  "provider.retry_started": {
    /** Which attempt this is. */
    attempt: number;
    /** How many are allowed. */
    max_attempts: number;
  };
  /** A planned retry will not happen. (stable) */
  "provider.retry_cancelled": {
    /** What came in between. */
    reason: "superseded" | "abort" | "hibernate" | "state_transition" | "disabled" | "agent_state" | (string & {});
  };
  /** A trigger is being used to get the agent out of its error state. (stable) */
  "error.recovery_trigger": {
    /** The kind of error. */
    reason: "turn_error" | "tool_mismatch" | "auth" | (string & {});
    /** The trigger. */
    trigger: string;
    /** Whether the attempts had run out and the cooldown has passed. */
    after_cooldown: boolean;
  };
  /** Recovery attempts ran out, and triggers are dropped for now. (stable) */
  "error.recovery_suppressed": {
    /** The kind of error. */
    reason: "turn_error" | "tool_mismatch" | "auth" | (string & {});
    /** The trigger that was dropped. */
    trigger: string;
    /** How many were made. */
    attempts: number;
    /** How many are allowed. */
    max_attempts: number;
  };
  /** A tool call waits for a person's approval. (stable) */
  "hil.requested": {
    /** The request. */
    request_id: string;
    /** The same as `request_id`. */
    task_id: string;
    /** The tool. */
    tool: string;
    /** Why it needs approval. */
    reason: "restricted" | "protection" | "shell_gate" | (string & {});
    /** The arguments, without internal flags and with credentials redacted. */
    input: Record<string, unknown>;
    /** Whether the person may approve it for good. */
    can_always_approve: boolean;
    /** Why they may not. */
    always_approve_blocked_reason?: string;
  };
  /** An approval was given, refused or given up on. (stable) */
  "hil.resolved": {
    /** The request. */
    request_id: string;
    /** The same as `request_id`. */
    task_id: string;
    /** Whether the call may go ahead. */
    approved: boolean;
    /** What the person added. */
    feedback?: string;
    /** True if nobody decided in time. */
    timed_out?: boolean;
    /** True if an earlier process left the request open. */
    orphaned?: boolean;
  };
  /** The agent asked its person a question. (stable) */
  "ask.requested": {
    /** The request. */
    request_id: string;
    /** The question. */
    question: string;
  };
  /** A question was answered or given up on. The whole answer is never carried. (stable) */
  "ask.resolved": {
    /** The request. */
    request_id: string;
    /** Whether there is an answer that is not empty. */
    has_response: boolean;
    /** Its length in UTF-16 units, as JavaScript counts. */
    response_length: number;
    /** Its first 200 characters. */
    preview?: string;
  };
  /** The agent waits for its owner to let it go on. (stable) */
  "suspend.requested": {
    /** The limit that it reached. */
    reason: string;
  };
  /** The owner decided, or the time to decide ran out. (stable) */
  "suspend.resolved": {
    /** True to go on, false to shut down. */
    resumed: boolean;
    /** True if nobody decided in time. */
    timed_out?: boolean;
  };
  /** A WebSocket opened. (provisional) */
  "ws.opened": {
    /** The connection. */
    connection_id: string;
    /** `inbound` or `outbound`. */
    direction: string;
    /** The peer's identity, if it is known. */
    remote_did: string | null;
    /** The parameters of its URL. */
    url_params: Record<string, unknown>;
  };
  /** A WebSocket closed. (provisional) */
  "ws.closed": {
    /** The connection. */
    connection_id: string;
    /** `inbound` or `outbound`. */
    direction: string;
    /** The peer's identity, if it is known. */
    remote_did: string | null;
    /** The close code, if there was one. */
    code: number | null;
    /** The close reason, if there was one. */
    reason: string | null;
    /** How long it was open. */
    duration_ms: number;
  };
  /** A WebSocket waits to connect again. (reserved) */
  "ws.reconnecting": {
  };
  /** Two streams were bound together. (provisional) */
  "binding.created": {
    /** The binding. */
    binding_id: string;
    /** A summary of one endpoint. */
    a: unknown;
    /** A summary of the other. */
    b: unknown;
    /** Whether bytes flow both ways. */
    bidirectional: boolean;
    /** Whether the config or a call made it. */
    origin: "declarative" | "imperative" | (string & {});
    /** Its entry in the config, if it has one. */
    declaration_id: string | null;
    /** Its options. */
    options: unknown;
  };
  /** A binding from the config became live. (provisional) */
  "binding.materialized": {
    /** The binding. */
    binding_id: string;
    /** Its entry in the config, if it has one. */
    declaration_id: string | null;
  };
  /** A binding from the config cannot be made yet. (provisional) */
  "binding.pending": {
    /** The binding. */
    binding_id: string;
    /** Its entry in the config, if it has one. */
    declaration_id: string | null;
    /** A summary of one endpoint. */
    a: unknown;
    /** A summary of the other. */
    b: unknown;
    /** What it waits for. */
    reason: string;
  };
  /** A binding from the config is being made again. (provisional) */
  "binding.reconnecting": {
    /** The binding. */
    binding_id: string;
    /** Its entry in the config, if it has one. */
    declaration_id: string | null;
    /** Why it broke. */
    reason: string;
  };
  /** An endpoint of a binding, or the copy between them, failed. (provisional) */
  "binding.error": {
    /** The binding. */
    binding_id: string;
    /** The endpoint that failed. Not given with `direction`. */
    endpoint?: "a" | "b" | (string & {});
    /** The copy that failed. Not given with `endpoint`. */
    direction?: "a_to_b" | "b_to_a" | (string & {});
    /** What went wrong. */
    error: string;
  };
  /** A binding passed one of its limits. (provisional) */
  "binding.threshold_exceeded": {
    /** The binding. */
    binding_id: string;
    /** Which one. */
    threshold: "max_bytes" | "max_duration_ms" | "idle_timeout_ms" | (string & {});
    /** What was measured. */
    observed: number;
    /** What was allowed. */
    limit: number;
  };
  /** How much a binding has carried. (provisional) */
  "binding.flow_summary": {
    /** The binding. */
    binding_id: string;
    /** Bytes from `a` to `b`. */
    bytes_a_to_b: number;
    /** Bytes from `b` to `a`. */
    bytes_b_to_a: number;
    /** The time between summaries. */
    interval_ms: number;
    /** The binding's status. */
    status: string;
  };
  /** A binding ended. (provisional) */
  "binding.terminated": {
    /** The binding. */
    binding_id: string;
    /** Why. */
    reason: string;
    /** Whether the config or a call made it. */
    origin: "declarative" | "imperative" | (string & {});
    /** Its entry in the config, if it has one. */
    declaration_id: string | null;
  };
  /** A channel adapter changed status. (stable) */
  "adapter.status.changed": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The adapter. */
    type: string;
    /** The new status. */
    status: string;
    /** What went wrong. */
    error?: string;
  };
  /** A channel adapter logged a line. (stable) */
  "adapter.log": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The adapter. */
    type: string;
    /** The line. */
    entry: { timestamp: number; level: string; message: string };
  };
  /** An MCP server changed status. (stable) */
  "mcp.status.changed": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The server. */
    name: string;
    /** The new status. */
    status: string;
    /** What went wrong. */
    error?: string;
  };
  /** An MCP server listed its tools. (stable) */
  "mcp.tools.discovered": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The server. */
    name: string;
    /** How many it has. */
    toolCount: number;
  };
  /** An MCP server logged a line. (stable) */
  "mcp.log": {
    /** Where the agent is stored, if it is. */
    filePath: string | null;
    /** The server. */
    name: string;
    /** The line. */
    entry: { timestamp: number; stream: string; message: string };
  };
}
