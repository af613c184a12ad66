// Rates over the last minute.

import { html, svg } from './dom.js';
import { short, whole } from './format.js';

/** @typedef {{from: number, to: number, events: number, lost: number}} Span Rates between two readings. */

export const WINDOW_MS = 60_000;

/** The least of 2, 4, 6, 8, 10, 20, 40… that leaves room above `peak`. @param {number} peak */
function ceiling(peak) {
  const step = 2 * 10 ** Math.floor(Math.log10(Math.max(peak, 1)));
  return (Math.floor(peak / step) + 1) * step;
}

/** @param {Span[]} spans Oldest first. */
export function plot(spans) {
  const now = spans.at(-1)?.to ?? 0;
  const peak = Math.max(0, ...spans.map((span) => span.events));
  const top = ceiling(Math.max(peak, ...spans.map((span) => span.lost)));
  /** @param {number} time */
  const x = (time) => Math.max(0, 100 - ((now - time) / WINDOW_MS) * 100);
  /** @param {'events' | 'lost'} series */
  const bars = (series) =>
    spans.map((span) => {
      const [height, width] = [(span[series] / top) * 100, Math.max(x(span.to) - x(span.from) - 0.3, 0)];
      return svg('rect', { class: series, x: x(span.from), y: 100 - height, width, height });
    });
  const label = `Events per second over the last minute, at most ${whole(peak)}`;
  const lines = svg('path', { class: 'grid', d: 'M0 0H100M0 50H100M0 100H100' });
  const attributes = { viewBox: '0 0 100 100', preserveAspectRatio: 'none', role: 'img', 'aria-label': label };
  const legend = html('span', 'legend', html('span', 'events', 'published'), html('span', 'lost', 'lost'));
  return [
    svg('svg', attributes, lines, ...bars('events'), ...bars('lost')),
    html('div', 'y-axis', ...[top, top / 2, 0].map((value) => html('span', {}, short(value)))),
    html('div', 'x-axis', html('span', {}, '60 s ago'), legend, html('span', {}, 'now')),
  ];
}
