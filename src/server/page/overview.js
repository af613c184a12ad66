// The top row: the rate, the agents and the losses. All come from the daemon's counters, never from
// the events that reach the page.

import { html, part, update } from './dom.js';
import { count, short, sum, whole } from './format.js';
import { plot, WINDOW_MS } from './plot.js';
import { LOSSES, lostBy } from './taps.js';

/** @import { Agent, Status } from './api.js' */
/** @typedef {{events: number, lost: number}} Totals */
/** @typedef {{at: number, totals: Map<string, Totals>}} Reading By agent, and under '' for the daemon. */

const MAX_LISTED = 50;

/** @type {Reading[]} */
let readings = [];
let epoch = '';
/** @type {Map<string, {types: Record<string, number>, lately: string}>} */
let activity = new Map();

/** @param {Agent} agent */
function lostIn(agent) {
  return agent.dropped + sum(agent.taps, lostBy);
}

/** The type that it published most of, when it last published. @param {Agent} agent */
function activityOf({ agentId, types }) {
  const before = activity.get(agentId) ?? { types, lately: '' };
  const rises = Object.entries(types).map(([type, events]) => ({ type, by: events - (before.types[type] ?? 0) }));
  const [most] = rises.filter(({ by }) => by > 0).sort((a, b) => b.by - a.by);
  return { types, lately: most?.type ?? before.lately };
}

/** @param {Status} status */
export function record(status) {
  if (status.epoch !== epoch) [readings, epoch] = [[], status.epoch];
  const totals = new Map(status.agents.map((a) => [a.agentId, { events: a.published, lost: lostIn(a) }]));
  totals.set('', { events: status.events, lost: sum(status.agents, lostIn) });
  activity = new Map(status.agents.map((agent) => [agent.agentId, activityOf(agent)]));
  readings.push({ at: status.uptime_ms, totals });
  readings = readings.filter((_, index) => (readings[index + 1]?.at ?? Infinity) > status.uptime_ms - WINDOW_MS);
}

/** @param {Reading[]} among @param {string} agentId */
function spansOf(among, agentId) {
  return among.flatMap((reading, index) => {
    const earlier = among[index - 1];
    const [before, after] = [earlier?.totals.get(agentId), reading.totals.get(agentId)];
    if (!earlier || !before || !after || reading.at <= earlier.at) return [];
    // A counter falls when its agent or tap is loaded anew.
    /** @param {keyof Totals} key */
    const rate = (key) => (Math.max(after[key] - before[key], 0) * 1000) / (reading.at - earlier.at);
    return { from: earlier.at, to: reading.at, events: rate('events'), lost: rate('lost') };
  });
}

/** @param {Agent[]} agents @param {string} agentId The one that is picked, or ''. */
export function showOverview(agents, agentId) {
  const spans = spansOf(readings, agentId);
  const latest = spans.at(-1);
  update(part('rate'), latest ? whole(latest.events) : '–');
  update(part('rate-scope'), agentId || 'all agents');
  update(part('plot'), ...plot(spans));
  showAgents(agents, agentId);
  showLosses(agents.filter((agent) => !agentId || agent.agentId === agentId));
  update(part('loss-scope'), `${agentId || 'all agents'}, since loading`);
}

/** @param {Agent[]} agents @param {string} picked */
function showAgents(agents, picked) {
  const isCut = agents.length > MAX_LISTED;
  const listed = isCut ? agents.toSorted((a, b) => b.published - a.published).slice(0, MAX_LISTED) : agents;
  /** @param {Agent} agent */
  const row = (agent) => {
    const { agentId, published } = agent;
    const [rate, lost] = [spansOf(readings.slice(-2), agentId)[0]?.events ?? 0, lostIn(agent)];
    return html(
      'button',
      { class: 'agent', value: agentId, title: agentId, 'aria-pressed': agentId === picked },
      html('span', rate > 0 ? 'name is-busy' : 'name', agentId),
      html('code', { class: 'note', title: 'Its most frequent event of late' }, activity.get(agentId)?.lately),
      html('span', {}, `${short(Math.round(rate))}/s`),
      html('span', 'note', `${short(published)} in all`),
      html('span', lost ? 'bad' : 'note', `${short(lost)} lost`),
    );
  };
  const hint = 'None is loaded. Name a folder to umbilical serve, or try umbilical serve --demo.';
  update(part('agents'), ...listed.map(row), agents.length === 0 && html('p', 'empty', hint));
  const loaded = `${whole(agents.length)} loaded`;
  update(part('agent-count'), isCut ? `the busiest ${MAX_LISTED} of ${loaded}` : loaded);
}

/** @param {Agent[]} agents */
function showLosses(agents) {
  const taps = agents.flatMap((agent) => agent.taps);
  const dropped = { label: 'dropped', why: 'the agent’s backlog was full', total: sum(agents, (a) => a.dropped) };
  const reasons = [dropped, ...LOSSES.map((loss) => ({ ...loss, total: sum(taps, (tap) => tap[loss.key]) }))];
  const total = sum(reasons, (reason) => reason.total);
  /** @param {typeof dropped} reason */
  const row = ({ label, why, total }) =>
    html('li', total ? 'bad' : 'note', html('span', {}, label), html('span', 'note', why), html('b', {}, whole(total)));
  const losers = taps.filter((tap) => lostBy(tap) > 0).length;
  const link = losers > 0 && html('a', { href: '#outlets' }, `see ${count(losers, 'tap')}`);
  update(
    part('losses'),
    html('p', 'figure', html('span', total ? 'bad' : 'good', total ? whole(total) : 'None'), link),
    html('ul', {}, ...reasons.map(row)),
  );
}
