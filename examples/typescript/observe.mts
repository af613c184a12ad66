// Snapshot, then tail: follows one agent through its replay window, and starts over after a gap.
// Node 22.18 and later run it as it is:
//
//     UMBILICAL_TOKEN=$(cat ~/.local/state/umbilical/token) node observe.mts coder

interface Envelope {
  seq: number;
  event_type: string;
  payload: Record<string, unknown>;
  truncated: boolean;
}

interface Page {
  events: Envelope[];
  last_seq: number | null;
  log_enabled: boolean;
  gap: boolean;
}

const url = process.env.UMBILICAL_URL ?? "http://127.0.0.1:7385";
const agentId = process.argv[2] ?? "coder";

async function get<T>(path: string): Promise<T> {
  const response = await fetch(`${url}/agents/${encodeURIComponent(agentId)}${path}`, {
    headers: { authorization: `Bearer ${process.env.UMBILICAL_TOKEN}` },
  });
  if (!response.ok) throw new Error(`${response.status}: ${await response.text()}`);
  return (await response.json()) as T;
}

/** Gives the `seq` to tail from. That is read first, so no later change can fall between the two. */
async function snapshot(): Promise<number> {
  const { last_seq } = await get<{ last_seq: number }>("/umbilical/taps");
  const { config } = await get<{ config: { name: string } }>("/config");
  const { logs } = await get<{ logs: unknown[] }>("/logs");
  console.log(`snapshot of ${config.name} at seq ${last_seq}, with ${logs.length} log entries`);
  return last_seq;
}

let since = await snapshot();
for (;;) {
  const page = await get<Page>(`/umbilical/events?since_seq=${since}`);
  if (!page.log_enabled) throw new Error(`${agentId} needs umbilical.log.enabled in its config`);
  if (page.gap) {
    console.log("missed some events");
    since = await snapshot();
    continue;
  }
  for (const event of page.events) {
    console.log(`${event.seq} ${event.event_type} ${JSON.stringify(event.payload)}`);
  }
  since = page.last_seq ?? since;
  if (page.events.length === 0) await new Promise((resolve) => setTimeout(resolve, 250));
}
