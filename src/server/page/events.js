// What the page makes of an event. A publisher can put anything in a payload, so nothing is assumed.

import { dollars, duration, short } from './format.js';

/** @import { Envelope } from './api.js' */

const SUMMARY_LENGTH = 200;

/** @param {unknown} value @returns {Record<string, unknown>} */
function membersOf(value) {
  return typeof value === 'object' && value !== null ? /** @type {Record<string, unknown>} */ (value) : {};
}

/** @param {unknown} value */
export function textOf(value) {
  return typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
}

/** An amount, or else 0. @param {unknown} value */
export function amountOf(value) {
  return typeof value === 'number' && value > 0 && value < Infinity ? value : 0;
}

/** A model call's tokens and cost. @param {Envelope} event */
export function usageOf({ payload }) {
  const tokens = `${short(amountOf(payload.input_tokens))} → ${short(amountOf(payload.output_tokens))}`;
  return payload.cost_usd == null ? tokens : `${tokens} · ${dollars(amountOf(payload.cost_usd))}`;
}

/** @param {Envelope} event */
export function isModelCall({ event_type }) {
  return event_type === 'llm.completed' || event_type === 'llm.failed';
}

/** @param {Envelope} event */
export function turnOf(event) {
  const { turn_id } = event.payload;
  return event.turn_id ?? (isModelCall(event) && typeof turn_id === 'string' ? turn_id : undefined);
}

/** Why its payload is not whole, if it is not. @param {Envelope} event */
export function truncationOf({ payload }) {
  if (payload._truncated === true) return 'Only the start of this payload is shown. Taps and /events get it whole.';
  const isCut = payload.truncated === true || membersOf(payload.result).truncated === true;
  return isCut ? 'Part of this payload was cut when it was published.' : undefined;
}

/** The class that colours its type. @param {Envelope} event */
export function toneOf({ event_type }) {
  if (/(fail|error|dropped|discarded)/.test(event_type)) return 'bad';
  if (/^(hil|ask|suspend)\./.test(event_type)) return 'person';
  if (/^(llm|turn)\./.test(event_type)) return 'model';
  return /^(tool|lambda)\./.test(event_type) ? 'tool' : 'plain';
}

/** The payload in one line. @param {Envelope} event */
export function summaryOf(event) {
  return partsOf(event).map(textOf).filter(Boolean).join(' · ').slice(0, SUMMARY_LENGTH);
}

/** @param {Envelope} event @returns {unknown[]} */
function partsOf(event) {
  const { event_type, payload } = event;
  if (payload._truncated === true) return [payload.preview];
  if (isModelCall(event)) return [payload.model, usageOf(event), duration(amountOf(payload.duration_ms))];
  if (event_type === 'tool.started') return [payload.name, ...Object.values(membersOf(payload.input))];
  if (event_type.startsWith('tool.')) return [payload.name, membersOf(payload.result).content];
  if (event_type === 'turn.delta') return [payload.text];
  if (event_type === 'turn.completed') return [payload.content];
  const members = Object.entries(payload).filter(([key, value]) => key !== 'filePath' && value !== null);
  return members.slice(0, 8).map(([key, value]) => `${key}: ${textOf(value)}`);
}
