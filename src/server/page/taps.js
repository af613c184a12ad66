// The Taps panel: each tap's filter beside its counters, and what they say about it.

import { html, part, update } from './dom.js';
import { count, duration, sum, whole } from './format.js';

/** @import { Agent, Filter, Tap } from './api.js' */

const MAX_LISTED = 100;
const TONES = ['good', 'warn', 'bad'];
const COLUMNS = ['Tap', 'Filter', 'Matched', 'Delivered', 'Lost', 'Queued', 'p50', 'p90', 'p99', 'Max'];

export const LOSSES = /** @type {const} */ ([
  { key: 'failed', label: 'failed', why: 'a tap’s handler gave an error' },
  { key: 'rate_limited', label: 'rate-limited', why: 'over a tap’s rate' },
  { key: 'overflowed', label: 'overflowed', why: 'a tap’s queue was full' },
  { key: 'loop_cut', label: 'loop-cut', why: 'taps set each other off' },
]);

/** @param {Tap} tap */
export function lostBy(tap) {
  return sum([...LOSSES], ({ key }) => tap[key]);
}

/** An index into `TONES`. @param {Tap} tap */
function troubleOf(tap) {
  return lostBy(tap) > 0 ? 2 : Number(tap.last_error !== null || tap.when_errors > 0 || tap.matched === 0);
}

/** @param {Agent[]} agents */
export function showTaps(agents) {
  const taps = agents.flatMap((agent) => agent.taps.map((tap) => ({ agent, tap })));
  const isCut = taps.length > MAX_LISTED && agents.length > 1;
  const listed = taps.sort((a, b) => troubleOf(b.tap) - troubleOf(a.tap)).slice(0, isCut ? MAX_LISTED : undefined);
  const scope = isCut ? `${MAX_LISTED} of ${whole(taps.length)}; pick an agent for the rest` : whole(taps.length);
  update(part('tap-count'), taps.length > 0 && `${scope} · troubled ones first · times from publish to delivery`);
  const head = html('thead', {}, html('tr', {}, ...COLUMNS.map((name) => html('th', { scope: 'col' }, name))));
  const table = html('table', {}, head, ...listed.map(({ agent, tap }) => rows(agent, tap)));
  update(part('taps'), taps.length ? table : html('p', 'empty', 'No taps. List them in umbilical_taps in a config.'));
}

/** @param {Agent} agent @param {Tap} tap */
function rows(agent, tap) {
  const { event_types, when, max_rate_per_sec: cap } = tap.filter;
  /** @type {Filter} */
  const filter = { agentId: agent.agentId, types: event_types.join(', '), when: when ?? '' };
  const tryIt = { class: 'link', value: JSON.stringify(filter), 'aria-label': `Try the filter of ${tap.name}` };
  const { p50_us, p90_us, p99_us, max_us } = tap.latency;
  const hasLatency = tap.delivered + tap.failed > 0;
  const figures = [
    ...[tap.matched, tap.delivered, lostBy(tap), tap.queued].map(whole),
    ...[p50_us, p90_us, p99_us, max_us].map((micros) => (hasLatency ? duration(micros / 1000) : '–')),
  ];
  const cells = COLUMNS.slice(2).map((name, index) => {
    const tone = name === 'Lost' && lostBy(tap) > 0 ? 'bad' : '';
    return html('td', { class: `count ${tone}`, 'data-column': name }, figures[index]);
  });
  const notes = findings(agent, tap);
  const dot = html('span', `dot ${TONES[troubleOf(tap)]}`);
  const name = html('th', { scope: 'row' }, dot, tap.name, html('span', 'note', agent.agentId));
  const tests = html(
    'td',
    'tests',
    html('code', 'types', filter.types || '*'),
    when && html('code', {}, html('span', 'note', 'when '), when),
    cap !== null && html('span', 'note', `at most ${cap}/s`),
    html('button', tryIt, 'try'),
  );
  const why = notes.length > 0 && html('tr', 'findings', html('td', {}), html('td', { colspan: 9 }, ...notes));
  return html('tbody', {}, html('tr', {}, name, tests, ...cells), why);
}

/** @param {Agent} agent @param {Tap} tap */
function findings(agent, tap) {
  /** @param {string} tone @param {string} text @param {string | null} [quote] */
  const line = (tone, text, quote) => html('p', {}, html('span', tone, text), quote && html('code', {}, quote));
  const losses = LOSSES.filter(({ key }) => tap[key] > 0).map(({ key, label }) => `${whole(tap[key])} ${label}`);
  return [
    tap.matched === 0 && line('warn', whyNoMatch(agent, tap)),
    losses.length > 0 && line('bad', `Lost: ${losses.join(', ')}.`),
    tap.last_error !== null && line('bad', 'Latest error:', tap.last_error),
    tap.when_errors > 0 &&
      line('warn', `“when” threw on ${count(tap.when_errors, 'event')}, so no match:`, tap.last_when_error),
  ].filter((note) => note !== false);
}

/** @param {Agent} agent @param {Tap} tap */
function whyNoMatch({ types }, { filter }) {
  /** @param {string} type */
  const isWanted = (type) =>
    filter.event_types.length === 0 ||
    filter.event_types.some((wanted) => (wanted.endsWith('*') ? type.startsWith(wanted.slice(0, -1)) : type === wanted));
  const seen = sum(Object.entries(types), ([type, events]) => (isWanted(type) ? events : 0));
  // With `other`, not every type has a count of its own.
  if (seen === 0) return `No match yet${'other' in types ? '' : ': the agent has published no event of these types'}.`;
  const cause = filter.when ? 'none that reached this tap passed “when”' : 'all before this tap was added, or by itself';
  return `No match yet: the agent has published ${count(seen, 'event')} of these types, ${cause}.`;
}
