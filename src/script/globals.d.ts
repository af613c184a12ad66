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
