// Numbers and times, for people.

const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const PRECISE = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const CLOCK = new Intl.DateTimeFormat('en-GB', {
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  fractionalSecondDigits: 3,
});

export const whole = WHOLE.format;
export const short = SHORT.format;

/** As in "1 event" and "2 events". @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? '' : 's'}`;
}

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1) return `${whole(ms * 1000)} µs`;
  return ms < 1000 ? `${PRECISE.format(ms)} ms` : `${PRECISE.format(ms / 1000)} s`;
}

/** @param {number} usd */
export function dollars(usd) {
  return `$${usd >= 1 ? usd.toFixed(2) : PRECISE.format(usd)}`;
}

/** A publisher may give a timestamp that is no date. @param {number} timestamp */
export function clock(timestamp) {
  return Number.isNaN(new Date(timestamp).getTime()) ? String(timestamp) : CLOCK.format(timestamp);
}

/** @template T @param {T[]} items @param {(item: T) => number} figure */
export function sum(items, figure) {
  return items.reduce((total, item) => total + figure(item), 0);
}
