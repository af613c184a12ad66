// The Turn panel: a turn's calls on a timeline. It asks the daemon for the turn's own events, so
// it is whole even while the stream is filtered or sampled.

import { follow } from './api.js';
import { html, onPress, part, svg, update } from './dom.js';
import { amountOf, isModelCall, textOf, turnOf, usageOf } from './events.js';
import { count, dollars, duration, sum, whole } from './format.js';
import { showEvent } from './payload.js';

/** @import { Frame } from './api.js' */
/** @typedef {{tone: string, name: string, note: string, start: number, end?: number, frame: Frame}} Call */

/** For each type that opens a call, those that close it. */
const PAIRS = new Map([
  ['tool.started', ['tool.completed', 'tool.failed']],
  ['hil.requested', ['hil.resolved']],
  ['ask.requested', ['ask.resolved']],
]);
const TYPES = [...PAIRS].flat(2).concat('llm.completed', 'llm.failed', 'turn.completed', 'agent.error');
const MAX_EVENTS = 2000;
const PARTIAL = 'Calls may be missing, and the totals too low: the daemon may not have all of this turn.';

let reading = new AbortController();
let shown = '';
/** @type {Map<number, Frame>} */
let frames = new Map();

onPress(part('turn'), (cursor) => {
  const frame = frames.get(Number(cursor));
  if (frame) showEvent(frame);
});

/** @param {Frame} frame */
function keyOf({ epoch, event }) {
  return JSON.stringify([epoch, event.agent_id, turnOf(event)]);
}

/**
 * Shows and follows the turn of this event, if it has one.
 * @param {Frame} picked @param {Frame[]} known What the page holds, which the daemon may no longer.
 */
export async function showTurn(picked, known) {
  const [turnId, agentId, key] = [turnOf(picked.event), picked.event.agent_id ?? '', keyOf(picked)];
  if (key === shown) return;
  reading.abort();
  [reading, shown] = [new AbortController(), key];
  update(part('turn-name'), turnId !== undefined && `${agentId} · ${turnId}`);
  if (turnId === undefined) return update(part('turn'), html('p', 'empty', 'This event is not part of a turn.'));

  frames = new Map();
  /** @param {Frame} frame */
  const keep = (frame) => keyOf(frame) === key && TYPES.includes(frame.event.event_type) && frames.set(frame.cursor, frame);
  known.toReversed().forEach(keep);
  draw(false);

  const { signal } = reading;
  const when = `(event.turn_id ?? event.payload.turn_id) === ${JSON.stringify(turnId)}`;
  let [isPartial, isReplay, isDrawn] = [false, true, false];
  try {
    for await (const items of follow({ agentId, types: TYPES.join(), when, limit: String(MAX_EVENTS) }, {}, signal)) {
      for (const item of items) {
        if (item.kind === 'event') keep(item.frame);
        isDrawn &&= item.kind === 'caught_up';
        isPartial ||= item.kind === 'skipped' || (item.kind === 'gap' && !isReplay) || frames.size > MAX_EVENTS;
      }
      if (isDrawn || items.at(-1)?.kind !== 'caught_up') continue;
      frames = new Map([...frames].sort(([a], [b]) => a - b).slice(-MAX_EVENTS));
      isPartial ||= isReplay && !(await holdsStartOf([...frames.values()][0] ?? picked, signal));
      if (signal.aborted) return;
      [isReplay, isDrawn] = [false, true];
      draw(isPartial);
      // A browser has few connections to a host, for all of its tabs.
      if (hasEnded() && findCalls().every((call) => call.end !== undefined)) return;
    }
  } catch {
    if (!signal.aborted) draw(true);
  }
}

/**
 * No event opens a turn. The daemon has all of one if it still has an end of an earlier one.
 * @param {Frame} first @param {AbortSignal} signal
 */
async function holdsStartOf({ epoch, event }, signal) {
  const types = 'agent.loaded,turn.completed';
  const query = { agentId: event.agent_id ?? '', types, when: `event.seq < ${event.seq}`, limit: '1' };
  for await (const items of follow(query, {}, signal)) {
    const answer = items.find(({ kind }) => kind === 'event' || kind === 'caught_up');
    if (answer) return answer.kind === 'event' && answer.frame.epoch === epoch;
  }
  return false;
}

function hasEnded() {
  return [...frames.values()].some(({ event }) => ['turn.completed', 'agent.error'].includes(event.event_type));
}

/** A model call tells its length when it ends. Other calls are pairs of events. */
function findCalls() {
  /** @type {Call[]} */
  const calls = [];
  /** @type {Map<string, Call[]>} */
  const open = new Map();
  for (const frame of frames.values()) {
    const { event_type: type, timestamp, payload } = frame.event;
    const failure = type.endsWith('.failed') ? 'failed' : payload.approved === false ? 'refused' : '';
    if (isModelCall(frame.event)) {
      const [name, start] = [textOf(payload.model), timestamp - amountOf(payload.duration_ms)];
      const [tone, note] = failure ? ['bad', failure] : ['model', usageOf(frame.event)];
      calls.push({ tone, name, note, start, end: timestamp, frame });
    }
    const [opener] = [...PAIRS].find((pair) => pair.flat().includes(type)) ?? [];
    if (!opener) continue;
    const key = textOf([opener, payload.id ?? payload.request_id ?? payload.name]);
    const waiting = open.get(key) ?? [];
    open.set(key, waiting);
    const call = (type !== opener && waiting.shift()) || begin(opener, frame);
    if (call.frame === frame) calls.push(call);
    if (type === opener) waiting.push(call);
    else Object.assign(call, { end: timestamp, frame }, failure && { tone: 'bad', note: failure });
  }
  return calls.sort((a, b) => a.start - b.start);
}

/** @param {string} opener @param {Frame} frame @returns {Call} */
function begin(opener, frame) {
  const { event_type, timestamp: start, payload } = frame.event;
  const note = event_type === opener ? '' : 'start not seen';
  if (opener === 'tool.started') return { tone: 'tool', name: textOf(payload.name), note, start, frame };
  return { tone: 'person', name: opener === 'hil.requested' ? 'approval' : 'question', note, start, frame };
}

/** @param {boolean} isPartial */
function draw(isPartial) {
  const [calls, events] = [findCalls(), [...frames.values()].map((frame) => frame.event)];
  const start = calls[0]?.start ?? 0;
  const length = calls.length ? Math.max(...events.map((event) => event.timestamp - start)) : 0;
  const usage = events.filter(isModelCall).map((event) => event.payload);
  /** @param {string} field */
  const total = (field) => sum(usage, (payload) => amountOf(payload[field]));
  const priced = usage.filter((payload) => payload.cost_usd != null).length;
  const cost = priced > 0 && priced < usage.length ? `cost of ${count(priced, 'call')}` : 'cost';
  const totals = [
    [hasEnded() ? 'took' : 'so far', calls.length ? duration(length) : '–'],
    ['tokens in', whole(total('input_tokens'))],
    ['tokens out', whole(total('output_tokens'))],
    [cost, priced ? dollars(total('cost_usd')) : '–'],
  ];
  /** @param {number} ms */
  const share = (ms) => `${(ms / (length || 1)) * 99}%`;
  /** @param {Call} call */
  const row = ({ tone, name, note, start: from, end, frame }) => {
    const ms = Math.max((end ?? start + length) - from, 0);
    const bar = svg('rect', { x: share(from - start), width: share(ms + length / 100), y: 3, height: 12, rx: 3 });
    return html(
      'button',
      { class: end === undefined ? 'call is-open' : 'call', value: frame.cursor },
      html('span', `name ${tone}`, name),
      svg('svg', { class: tone, 'aria-hidden': true }, bar),
      html('span', {}, end === undefined ? 'open' : ms ? duration(ms) : '0 ms'),
      html('span', 'note', note),
    );
  };
  update(
    part('turn'),
    html('dl', 'totals', ...totals.map(([name, value]) => html('div', {}, html('dt', {}, name), html('dd', {}, value)))),
    isPartial && html('p', 'notice warn', PARTIAL),
    calls.length ? html('div', 'calls', ...calls.map(row)) : html('p', 'empty', 'No model or tool calls so far.'),
  );
}
