// The Stream panel: the filter, and the newest events that pass it.

import { follow, Refusal } from './api.js';
import { byId, html, part, say, update } from './dom.js';
import { summaryOf, toneOf, truncationOf, turnOf } from './events.js';
import { clock, count, sum, whole } from './format.js';
import { showEvent } from './payload.js';
import { showTurn } from './turn.js';

/** @import { Filter, Frame, Item, Place } from './api.js' */

const MAX_ROWS = 600;
const MAX_AGENTS = 2000;
const TYPING_MS = 300;
const SAMPLE_WINDOW_MS = 3000;
/** How far each key moves the selection. */
const MOVES = new Map(Object.entries({ ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10, End: MAX_ROWS, Home: -MAX_ROWS }));

const [list, form] = [part('events'), byId('filter', HTMLFormElement)];
const fields = {
  agentId: byId('agent', HTMLSelectElement),
  types: byId('types', HTMLInputElement),
  when: byId('when', HTMLInputElement),
};

/** @type {WeakMap<Element, Frame>} */
const frameOf = new WeakMap();
/** The daemon's own agents, and those of a fleet that it follows. */
let [loadedAgents, seenAgents] = [new Set(['']), new Set([''])];
let [reading, isPaused, hasShownTurn, typing] = [new AbortController(), false, false, 0];
let view = emptyView(typedFilter());

/** What the list shows, and how far it has read. @param {Filter} filter */
function emptyView(filter) {
  return {
    filter,
    place: /** @type {Place} */ ({}),
    lastSeq: /** @type {Map<string | null, number>} */ (new Map()),
    recent: /** @type {{at: number, shown: number, skipped: number}[]} */ ([]),
    throws: 0,
    hasBegun: false,
  };
}

/** @returns {Filter} */
function typedFilter() {
  return { agentId: fields.agentId.value, types: fields.types.value.trim(), when: fields.when.value.trimEnd() };
}

export function pickedAgent() {
  return fields.agentId.value;
}

/** @param {Partial<Filter>} change */
export function setFilter(change) {
  const { agentId, types, when } = { ...typedFilter(), ...change };
  // A field drops line breaks, and a comment would then run on. U+2028 is one too, and it stays.
  [fields.agentId.value, fields.types.value, fields.when.value] = [agentId, types, when.replace(/[\r\n]+/g, '\u2028')];
  form.requestSubmit();
}

/** Offers these agents, and lets the sampling notice lapse. @param {string[]} ids */
export function refreshStream(ids) {
  loadedAgents = new Set(ids);
  const picked = pickedAgent();
  const offered = [...new Set([...ids, ...seenAgents, picked])].sort();
  if (offered.join('\n') !== [...fields.agentId.options].map((option) => option.value).join('\n')) {
    fields.agentId.replaceChildren(...offered.map((value) => html('option', { value }, value || 'All agents')));
    fields.agentId.value = picked;
  }
  showSampling();
}

/** Reads with the filter as it is typed. The list stays as it is unless the daemon accepts that. */
export async function startStream() {
  clearTimeout(typing);
  setPaused(false);
  list.scrollTop = 0;
  const filter = typedFilter();
  const next = JSON.stringify(filter) === JSON.stringify(view.filter) ? view : emptyView(filter);
  try {
    for await (const items of follow(filter, next.place, reading.signal)) {
      if (view !== next) {
        view = next;
        list.replaceChildren();
        list.removeAttribute('aria-activedescendant');
        say(part('throws'), '');
      }
      showFault('');
      add(items);
    }
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    // The page's own polling finds a wrong token.
    if (error.status !== 401) showFault(error.message);
  }
}

/** @param {boolean} value */
function setPaused(value) {
  reading.abort();
  [reading, isPaused] = [new AbortController(), value];
  part('paused').hidden = !value;
  update(part('pause'), value ? 'Resume' : 'Pause');
}

function togglePause() {
  return isPaused ? startStream() : setPaused(true);
}

/** @param {string} message It starts with the parameter at fault. */
function showFault(message) {
  say(part('filter-error'), message);
  list.classList.toggle('is-stale', message !== '');
  for (const [name, field] of Object.entries(fields)) field.ariaInvalid = String(message.startsWith(`${name}:`));
}

/** @param {Item[]} items */
function add(items) {
  const rows = items.flatMap(rowsFor);
  list.prepend(...rows.slice(-MAX_ROWS).reverse());
  while (list.childElementCount > MAX_ROWS) list.lastElementChild?.remove();

  const shown = items.filter((item) => item.kind === 'event');
  const skipped = sum(items, (item) => (item.kind === 'skipped' && !item.replay ? item.count : 0));
  view.recent.push({ at: performance.now(), shown: shown.length, skipped });
  showSampling();

  const turn = shown.findLast(({ frame }) => frame.event.event_type === 'turn.completed' && turnOf(frame.event));
  if (turn && !hasShownTurn) inspect(turn.frame);
}

function showSampling() {
  view.recent = view.recent.filter(({ at }) => at > performance.now() - SAMPLE_WINDOW_MS);
  const [shown, skipped] = [sum(view.recent, (round) => round.shown), sum(view.recent, (round) => round.skipped)];
  const share = skipped > shown && shown > 0 ? `about 1 event in ${whole((shown + skipped) / shown)}` : 'most events';
  say(part('sampling'), skipped > 0 ? `Showing a sample: ${share}` : '');
}

/** @param {Item} item @returns {HTMLElement[]} Oldest first. */
function rowsFor(item) {
  if (item.kind === 'gap' || item.kind === 'skipped') view.lastSeq.clear();
  view.hasBegun ||= item.kind === 'event' || item.kind === 'caught_up';
  switch (item.kind) {
    case 'event':
      return [...noteJump(item.frame), eventRow(item.frame)];
    case 'skipped':
      return [marker('skip', `${count(item.count, item.replay ? 'earlier event' : 'event')} not shown`)];
    case 'gap': {
      if (item.reason === 'epoch_changed') return [marker('gap', 'Gap: the daemon restarted')];
      // A busy daemon evicts its oldest events just as a new reader asks for them.
      if (!view.hasBegun) return [];
      const missed = count((item.oldestCursor ?? 0) - item.requestedCursor - 1, 'event');
      return [marker('gap', `Gap: ${missed} left the daemon’s buffer before this page read them`)];
    }
    case 'threw':
      view.throws += item.count;
      say(part('throws'), `“when” threw on ${count(view.throws, 'event')}, so no match: ${item.message}`);
  }
  return [];
}

/** An agent's `seq` skips the events that it dropped. A filter would skip others. @param {Frame} frame */
function noteJump({ event: { agent_id, event_type, seq } }) {
  if (agent_id === null) return [];
  if (!loadedAgents.has(agent_id)) {
    if (seenAgents.size < MAX_AGENTS) seenAgents.add(agent_id);
    return [];
  }
  const missing = seq - (view.lastSeq.get(agent_id) ?? Infinity) - 1;
  view.lastSeq.set(agent_id, seq);
  const isExpected = view.filter.types || view.filter.when || event_type === 'agent.loaded';
  return missing > 0 && !isExpected ? [marker('gap', `Gap: ${agent_id} dropped ${count(missing, 'event')}`)] : [];
}

/** @param {string} kind @param {string} text */
function marker(kind, text) {
  return html('div', { class: `marker ${kind}`, role: 'option', 'aria-disabled': true }, text);
}

/** @param {Frame} frame */
function eventRow(frame) {
  const { event, cursor, epoch } = frame;
  const row = html(
    'div',
    { class: 'event', role: 'option', id: `${epoch}-${cursor}` },
    html('time', 'note', clock(event.timestamp)),
    html('span', { title: event.agent_id ?? '' }, event.agent_id ?? 'daemon'),
    html('span', { class: toneOf(event), title: event.event_type }, event.event_type),
    html('span', 'summary', truncationOf(event) && html('span', 'badge warn', 'truncated'), summaryOf(event)),
  );
  frameOf.set(row, frame);
  return row;
}

/** @param {Frame} frame */
function inspect(frame) {
  hasShownTurn = true;
  showEvent(frame);
  showTurn(frame, [...list.children].flatMap((row) => frameOf.get(row) ?? []));
}

/** Picking pauses the list, or the row would run away. @param {Element | null | undefined} row */
function pick(row) {
  const frame = row && frameOf.get(row);
  if (!frame) return;
  setPaused(true);
  list.querySelector('[aria-selected]')?.removeAttribute('aria-selected');
  row.ariaSelected = 'true';
  list.setAttribute('aria-activedescendant', row.id);
  row.scrollIntoView({ block: 'nearest' });
  inspect(frame);
}

// On the press, as by the release the rows may have moved.
list.addEventListener('mousedown', ({ target }) => pick(target instanceof Element ? target.closest('.event') : null));
list.addEventListener('keydown', (press) => {
  const move = MOVES.get(press.key);
  if (move || press.key === ' ') press.preventDefault();
  if (press.key === ' ') togglePause();
  if (!move) return;
  const rows = [...list.querySelectorAll('.event')];
  const from = isPaused ? rows.findIndex((row) => row.ariaSelected) : -1;
  pick(rows[Math.max(Math.min(from + move, rows.length - 1), 0)]);
});
// A tab in the background gives up its connection, and catches up when it is back.
document.addEventListener('visibilitychange', () => {
  if (document.hidden) reading.abort();
  else if (!isPaused && view.place.epoch) startStream();
});
part('pause').addEventListener('click', togglePause);
part('clear').addEventListener('click', () => setFilter({ agentId: '', types: '', when: '' }));
form.addEventListener('input', ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(() => form.requestSubmit(), target === fields.agentId ? 0 : TYPING_MS);
});
form.addEventListener('submit', (submission) => {
  submission.preventDefault();
  startStream();
});
