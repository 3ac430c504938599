// Numbers, times and states in words.
import { h } from './dom.js';

const statesByTone = {
  good: 'ok done sent added',
  busy: 'running queued approved sending held pending note changed',
  warn: 'blocked flagged partial interrupted missed paused caution denied',
  bad: 'failed timeout over_budget unknown parked blocker broken no_daemon job_error send_unknown send_failed deleted',
};

/**
 * The class that colours a state.
 * @param {string} state
 */
export const tone = state => Object.entries(statesByTone).find(([, states]) => states.split(' ').includes(state))?.[0] ?? 'idle';

/** @param {string} name */
export const words = name => name.replaceAll('_', ' ');

/** @param {number} n */
export const number = n => n.toLocaleString();

/**
 * @param {number} n
 * @param {string} noun
 */
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {number} share from 0 to 1 */
export const percent = share => `${100 * share}%`;

/** @param {Usage} usage */
export const tokens = usage => usage.input_tokens + usage.output_tokens;

/**
 * @param {string} text
 * @param {number} length
 */
export const clipped = (text, length) => (text.length > length ? `${text.slice(0, length)}…` : text);

/**
 * Is "3 done, 1 failed", without what is zero.
 * @param {Record<string, number>} counts
 */
export function tally(counts) {
  const present = Object.entries(counts).filter(([, n]) => n);
  return present.map(([name, n]) => `${number(n)} ${words(name)}`).join(', ');
}

/**
 * Never shows an unknown cost, or a small one, as zero.
 * @param {number | null} usd
 */
export function dollars(usd) {
  if (usd === null) return 'unknown';
  if (usd > 0 && usd < 0.0001) return '<$0.0001';
  return `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;
}

/** @param {Usage} usage */
export const cost = usage => (tokens(usage) ? dollars(usage.usd) : '');

/** @typedef {string | number | Date} Time */

/** @satisfies {Record<string, Intl.DateTimeFormatOptions>} */
const styles = {
  clock: { hour: 'numeric', minute: '2-digit' },
  zonedClock: { hour: 'numeric', minute: '2-digit', timeZoneName: 'short' },
  day: { weekday: 'short', day: 'numeric', month: 'short' },
  date: { dateStyle: 'medium' },
};

/** @type {Map<string, Intl.DateTimeFormat>} Making one takes far longer than using it. */
const formats = new Map();

/**
 * @param {Time} at
 * @param {keyof typeof styles} style
 * @param {string} [zone] The browser's own is used if there is none, or if it does not know this one.
 */
export function formatTime(at, style, zone) {
  const name = `${style} ${zone}`;
  let format = formats.get(name);
  if (!format) {
    try {
      format = new Intl.DateTimeFormat([], { ...styles[style], timeZone: zone });
    } catch {
      format = new Intl.DateTimeFormat([], styles[style]);
    }
    formats.set(name, format);
  }
  return format.format(new Date(at));
}

export const browserZone = new Intl.DateTimeFormat().resolvedOptions().timeZone;

/**
 * A day and a time, with the name of its zone.
 * @param {Time} at
 * @param {string} [zone]
 */
export function moment(at, zone) {
  const dayMs = 24 * 60 * 60 * 1000;
  const isFar = Math.abs(new Date(at).getTime() - Date.now()) > 180 * dayMs;
  let day = formatTime(at, isFar ? 'date' : 'day', zone);

  // "Today" in another zone need not be the reader's today.
  if (!zone || zone === browserZone) {
    const midnight = new Date(at).setHours(0, 0, 0, 0);
    const daysAhead = Math.round((midnight - new Date().setHours(0, 0, 0, 0)) / dayMs);
    day = ['Yesterday', 'Today', 'Tomorrow'][daysAhead + 1] ?? day;
  }
  return `${day} ${formatTime(at, 'zonedClock', zone)}`;
}

/**
 * @param {string | null | undefined} at
 * @param {string} [zone]
 */
export const when = (at, zone) => (at ? h('time', { datetime: at, title: new Date(at).toString() }, moment(at, zone)) : null);

/** @param {Run} run */
export function took(run) {
  if (!run.started_at || !run.ended_at || run.status === 'skipped') return '';
  return duration((Date.parse(run.ended_at) - Date.parse(run.started_at)) / 1000);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 0.1) return '<0.1 s';
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
