// The daemon's API, and the token that opens it.

/**
 * @typedef {object} Envelope
 * @property {number} seq
 * @property {string} event_type
 * @property {number} timestamp
 * @property {string} source
 * @property {string | null} agent_id
 * @property {string} [loop]
 * @property {string} [turn_id]
 * @property {Record<string, unknown>} payload
 *
 * @typedef {{cursor: number, event: Envelope, json: string, epoch?: string}} Frame
 * @typedef {{agentId: string, types: string, when: string}} Filter
 *
 * @typedef {object} Tap
 * @property {string} name
 * @property {{event_types: string[], when: string | null, max_rate_per_sec: number | null}} filter
 * @property {number} matched
 * @property {number} delivered
 * @property {number} failed
 * @property {number} rate_limited
 * @property {number} overflowed
 * @property {number} loop_cut
 * @property {number} queued
 * @property {string | null} last_error
 * @property {number} when_errors
 * @property {string | null} last_when_error
 * @property {{p50_us: number, p90_us: number, p99_us: number, max_us: number}} latency
 *
 * @typedef {object} Agent
 * @property {string} agentId
 * @property {number} published
 * @property {number} dropped
 * @property {Record<string, number>} types
 * @property {Tap[]} taps
 *
 * @typedef {{epoch: string, uptime_ms: number, events: number, agents: Agent[]}} Status
 *
 * @typedef {{epoch: string, oldestCursor: number | null, latestCursor: number}} Buffered
 * @typedef {{kind: 'event', frame: Frame}
 *   | {kind: 'hello'} & Buffered
 *   | {kind: 'gap', reason: string, requestedCursor: number} & Buffered
 *   | {kind: 'caught_up', cursor: string}
 *   | {kind: 'skipped', count: number, replay: boolean}
 *   | {kind: 'threw', count: number, message: string}} Item
 *
 * @typedef {{since?: string, epoch?: string}} Place Where a stream goes on from.
 */

const ROOT = new URL('..', import.meta.url);
const RETRY_MS = 1000;
const STATUS_TIMEOUT_MS = 10_000;

/** An answer that asking again would not change. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

let token = '';

/** Keeps the token for as long as this tab is open. @param {string} value */
export function setToken(value) {
  token = value;
  try {
    sessionStorage.setItem(ROOT.href, value);
  } catch {
    // With storage blocked, it lasts until a reload.
  }
}

/** Moves a token out of the address bar, and says whether there is one to use. */
export function findToken() {
  // A token has no spaces, so one here was a `+` that nobody encoded.
  const given = new URLSearchParams(location.hash.slice(1)).get('token')?.replaceAll(' ', '+');
  if (given) {
    history.replaceState(null, '', location.pathname);
    setToken(given);
  }
  try {
    token ||= sessionStorage.getItem(ROOT.href) ?? '';
  } catch {
    // As above.
  }
  return token !== '';
}

/** @param {string} path @param {AbortSignal} signal */
async function get(path, signal) {
  if (!/^[!-~]+$/.test(token)) throw new Refusal(401, 'a token is printable ASCII');
  const headers = { authorization: `Bearer ${token}` };
  const response = await fetch(new URL(path, ROOT), { headers, signal, cache: 'no-store' });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  throw response.status < 500 ? new Refusal(response.status, error) : new Error(error);
}

/** @returns {Promise<Status>} */
export async function getStatus() {
  return (await get('status', AbortSignal.timeout(STATUS_TIMEOUT_MS))).json();
}

/**
 * Follows the sampled stream across reconnects, and keeps `place` up to date. It ends when `signal`
 * aborts, and throws a `Refusal` if the daemon does not take the query.
 * @param {Filter & {limit?: string}} query
 * @param {Place} place
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Item[]>}
 */
export async function* follow(query, place, signal) {
  while (!signal.aborted) {
    try {
      const parameters = new URLSearchParams({ ...query, ...place });
      for await (const items of read(await get(`events/sample?${parameters}`, signal))) {
        if (signal.aborted) return;
        items.forEach((item) => advance(place, item));
        yield items;
      }
    } catch (error) {
      if (error instanceof Refusal && !signal.aborted) throw error;
    }
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

/** @param {Place} place @param {Item} item */
function advance(place, item) {
  if (item.kind === 'event') [place.since, item.frame.epoch] = [String(item.frame.cursor), place.epoch];
  if (item.kind === 'caught_up') place.since = item.cursor;
  if (item.kind === 'gap' || (item.kind === 'hello' && !place.epoch)) {
    place.epoch = item.epoch;
    place.since = String(item.oldestCursor === null ? item.latestCursor : item.oldestCursor - 1);
  }
}

/** `EventSource` cannot send a token, so this reads the daemon's frames. @param {Response} response */
async function* read(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  try {
    for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
      const frames = (unfinished + chunk.value).split('\n\n');
      unfinished = frames.pop() ?? '';
      yield frames.flatMap(parse);
    }
  } finally {
    await reader?.cancel();
  }
}

/** @param {string} text @returns {Item[]} */
function parse(text) {
  const [, cursor, name, json] = /^(?:id: (\d+)\n?)?(?:event: (\S+)\ndata: (.*))?$/s.exec(text) ?? [];
  if (!name || !json) return cursor ? [{ kind: 'caught_up', cursor }] : [];
  if (name.startsWith('stream.')) return [{ ...JSON.parse(json), kind: name.slice('stream.'.length) }];
  return [{ kind: 'event', frame: { ...JSON.parse(json), json } }];
}
