// The Event panel: one event, with its payload as a tree.

import { html, part, update } from './dom.js';
import { truncationOf } from './events.js';
import { clock, count } from './format.js';

/** @import { Frame } from './api.js' */

const OPEN_LEVELS = 2;
const OPEN_MEMBERS = 20;

/** A number as it was published. As a double, a long one would lose digits. */
class Digits {
  /** @param {string} text */
  constructor(text) {
    this.text = text;
  }
}

/** @param {string} _key @param {unknown} value @param {{source?: string}} [context] */
function keepDigits(_key, value, context) {
  return typeof value === 'number' ? new Digits(context?.source ?? String(value)) : value;
}

/** @param {Frame} frame */
export function showEvent({ event, json }) {
  const { seq, agent_id, source, loop, timestamp } = event;
  const facts = [agent_id ?? 'daemon', `seq ${seq}`, clock(timestamp), source, loop && `loop ${loop}`];
  const truncation = truncationOf(event);
  const { payload } = JSON.parse(json, keepDigits).event;
  update(part('event-name'), event.event_type);
  part('payload').replaceChildren(
    html('p', 'note', facts.filter(Boolean).join(' · ')),
    truncation ? html('p', 'notice warn', truncation) : '',
    html('div', 'tree', branch('payload', payload, 0)),
  );
}

/** @param {string} key @param {unknown} value @param {number} level @returns {HTMLElement} */
function branch(key, value, level) {
  const name = html('span', 'key', key);
  /** @param {string} kind @param {string} text */
  const leaf = (kind, text) => html('div', 'leaf', name, html('span', kind, text));
  if (value instanceof Digits) return leaf('number', value.text);
  if (typeof value === 'string') return leaf('string', `"${value}"`);
  if (typeof value !== 'object' || value === null) return leaf('number', String(value));

  const members = Object.entries(value);
  if (members.length === 0) return leaf('note', JSON.stringify(value));
  const size = count(members.length, Array.isArray(value) ? 'item' : 'field');
  const details = html('details', {}, html('summary', {}, name, html('span', 'note', size)));
  const grow = () => details.append(...members.map(([key, value]) => branch(key, value, level + 1)));
  details.open = level === 0 || (level < OPEN_LEVELS && members.length <= OPEN_MEMBERS);
  if (details.open) grow();
  else details.addEventListener('toggle', grow, { once: true });
  return details;
}
