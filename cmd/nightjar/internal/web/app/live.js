// Keeps the page that is shown up to date, and knows when it is not.
import { path } from './address.js';
import { messageOf } from './api.js';
import { update } from './render.js';

/** Not every change has an event: a job file, for one, can break at any time. */
const usualPollMs = 4000;
const retryMs = 2000;
const slowMs = 5000;

/** @typedef {{load: () => Promise<unknown>, pollMs?: () => number | undefined}} Loadable */

export const live = {
  connected: false,
  /** Why what is shown may be out of date, or ''. */
  problem: '',
  /** When the page last loaded; 0 if it never has. */
  loadedAt: 0,
  /** Drafts that need a person. */
  waiting: 0,
};

/** Loads one page again and again, never twice at once. */
class Loader {
  /** @param {Loadable} page */
  constructor(page) {
    this.page = page;
    this.timer = 0;
    /** No event starts a load before this time, so that a busy daemon is not asked without a pause. */
    this.restUntil = 0;
    this.changedMeanwhile = false;
    /** @type {Promise<void> | null} */
    this.running = null;
  }

  /** Resolves once a load that began after this call has ended. */
  async loadNow() {
    await this.running;
    this.running ??= this.load();
    await this.running;
  }

  loadSoon() {
    if (this.running) {
      this.changedMeanwhile = true;
    } else {
      this.schedule(this.restUntil - Date.now());
    }
  }

  /** @param {number} delayMs */
  schedule(delayMs) {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this === loader && !document.hidden && this.loadNow(), delayMs);
  }

  async load() {
    const began = Date.now();
    clearTimeout(this.timer);
    this.changedMeanwhile = false;
    const slow = setTimeout(() => this.report('The daemon is slow to answer.'), slowMs);

    let problem = '';
    try {
      await this.page.load();
    } catch (error) {
      problem = messageOf(error);
    }
    clearTimeout(slow);
    this.running = null;
    this.report(problem);

    const restMs = Math.min(Math.max(400, 3 * (Date.now() - began)), usualPollMs);
    this.restUntil = Date.now() + restMs;
    const pollMs = Math.max(this.page.pollMs?.() ?? usualPollMs, restMs);
    this.schedule(problem ? retryMs : this.changedMeanwhile ? restMs : pollMs);
  }

  /** @param {string} problem */
  report(problem) {
    if (this !== loader) return;
    live.problem = problem;
    if (!problem) live.loadedAt = Date.now();
    update();
  }
}

/** @type {Loader | undefined} */
let loader;

/**
 * Keeps page loaded from now on, in place of the one before.
 * @param {Loadable} page
 */
export function follow(page) {
  loader = new Loader(page);
  return loader.loadNow();
}

/** Loads the page now. It never fails: live.problem says what went wrong. */
export const refresh = async () => loader?.loadNow();

/** @type {EventSource | undefined} */
let stream;
let reconnectTimer = 0;

/** Opens the tab's event stream. A hidden tab gives it up, since a browser allows only six connections to a server. */
export function connect() {
  clearTimeout(reconnectTimer);
  stream?.close();
  if (document.hidden) return;

  stream = new EventSource(path('events'));
  for (const name of ['open', 'error', 'run', 'finding', 'outbox']) {
    stream.addEventListener(name, () => {
      live.connected = name !== 'error';
      loader?.loadSoon();
    });
  }
  stream.addEventListener('outbox', event => {
    const counts = JSON.parse(event.data);
    live.waiting = counts.held + counts.failed + counts.unknown;
    update();
  });
  stream.addEventListener('error', () => {
    stream?.close(); // its own retries end at the first refusal
    reconnectTimer = setTimeout(connect, retryMs);
    update();
  });
}

document.addEventListener('visibilitychange', connect);
