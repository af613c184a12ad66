// Runs in each engine before the script does. It makes the script's globals out of the few functions
// that the host gives it, and gives the host a driver. The script can reach neither.

type Level = "info" | "warn" | "error";
type Answer = { value: unknown } | { code: string; message: string };

interface Host {
  callNames: string[];
  /** Gives an `Answer` as JSON, or nothing if that will come through `wake`. */
  call(id: number, name: string, input: string): string | undefined;
  log(level: Level, text: string): void;
  setTimer(id: number, millis: number, repeats: boolean): void;
  clearTimer(id: number): void;
}

interface Driver {
  /** Kept here by the host once the script's module has been evaluated. */
  lambda?: (argument: unknown) => unknown;
  /** Gives the event a `payload` that is parsed when it is first read. */
  deferPayload(event: object, json: string): void;
  /** A timer is due, or a call has its answer. */
  wake(id: number, answer?: string): void;
  /** Says whether any rejection is now unhandled. */
  track(promise: unknown, reason: unknown, isHandled: boolean): boolean;
  takeUnhandled(): string | undefined;
  describe(thrown: unknown): string;
}

const { parse, stringify } = JSON;
const { defineProperty } = Object;
const MAX_TEXT = 4096;

function cut(text: string): string {
  return text.slice(0, MAX_TEXT).toWellFormed();
}

function showPart(_key: string, part: unknown): unknown {
  if (typeof part === "bigint") return `${part}n`;
  if (part instanceof Error) return String(part);
  return part instanceof Map || part instanceof Set ? [...part] : part;
}

function show(value: unknown): string {
  try {
    if (value instanceof Error) {
      const code = "code" in value ? ` [${value.code}]` : "";
      const message = String(value.message).slice(0, MAX_TEXT / 4);
      return `${value.name}${code}: ${message}\n${value.stack ?? ""}`.trimEnd();
    }
    return typeof value === "object" ? stringify(value, showPart) : String(value);
  } catch {
    return Object.prototype.toString.call(value);
  }
}

function format(values: unknown[]): string {
  const [first, ...rest] = values;
  if (typeof first !== "string" || rest.length === 0) return values.map(show).join(" ");
  const fill = (mark: string): string => (mark === "%%" ? "%" : rest.length ? show(rest.shift()) : mark);
  const filled = first.replace(/%[sdifjoO%]/g, fill);
  return [filled, ...rest.map(show)].join(" ");
}

export function install(host: Host): Driver {
  const timers = new Map<unknown, () => void>();
  const calls = new Map<number, (answer: string) => void>();
  const unhandled = new Map<unknown, unknown>();
  let lastId = 0;

  const failure = (error: Error, code: string, message: string): Error =>
    Object.assign(error, { code, message });

  const call = (name: string) => async (input: unknown = {}): Promise<unknown> => {
    const id = ++lastId;
    let json: string;
    try {
      json = stringify(input) ?? "null";
    } catch (cause) {
      throw failure(new Error(), "INVALID_INPUT", `the argument cannot be written as JSON: ${cause}`);
    }
    const atOnce = host.call(id, name, json);
    // Made before the wait, so that its stack shows the script's line.
    const error = atOnce === undefined ? new Error() : undefined;
    const answer: Answer = parse(atOnce ?? (await new Promise<string>((take) => calls.set(id, take))));
    if ("value" in answer) return answer.value;
    throw failure(error ?? new Error(), answer.code, answer.message);
  };

  const setTimer = (repeats: boolean) =>
    (callback: (...values: unknown[]) => void, millis?: unknown, ...values: unknown[]): number => {
      if (typeof callback !== "function") throw new TypeError("a timer needs a function to call");
      const id = ++lastId;
      timers.set(id, () => {
        if (!repeats) timers.delete(id);
        callback(...values);
      });
      host.setTimer(id, Number(millis), repeats);
      return id;
    };

  const clearTimer = (id: number): void => {
    if (timers.delete(id)) host.clearTimer(id);
  };

  const log = (level: Level) => (...values: unknown[]): void => host.log(level, cut(format(values)));
  const info = log("info");

  Object.assign(globalThis, {
    adf: Object.fromEntries(host.callNames.map((name) => [name, call(name)])),
    console: { log: info, info, debug: info, trace: info, warn: log("warn"), error: log("error") },
    setTimeout: setTimer(false),
    setInterval: setTimer(true),
    clearTimeout: clearTimer,
    clearInterval: clearTimer,
  });

  return {
    deferPayload(event, json) {
      let payload: unknown;
      defineProperty(event, "payload", {
        get: (): unknown => (json ? ((payload = parse(json)), (json = ""), payload) : payload),
        set: (value: unknown): void => void ((payload = value), (json = "")),
        enumerable: true,
        configurable: true,
      });
    },
    wake(id, answer) {
      if (answer === undefined) return timers.get(id)?.();
      calls.get(id)?.(answer);
      calls.delete(id);
    },
    track(promise, reason, isHandled) {
      if (isHandled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
      return unhandled.size > 0;
    },
    takeUnhandled() {
      const reasons = [...unhandled.values()];
      unhandled.clear();
      const count = reasons.length > 1 ? ` (the first of ${reasons.length})` : "";
      return reasons.length ? cut(`unhandled rejection${count}: ${show(reasons[0])}`) : undefined;
    },
    describe: (thrown) => cut(show(thrown)),
  };
}
