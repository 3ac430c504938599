// Controls whose values live in the page's address.
import { currentAddress, link, path } from './address.js';
import { get, isOperator, maxLimit, session } from './api.js';
import { h } from './dom.js';
import { field, select } from './parts.js';

/** @import { Option } from './parts.js' */

const typingPauseMs = 300;

/** @param {Query} change */
function addressWith(change) {
  const { name, id, query } = currentAddress();
  const parts = [name || (isOperator() ? 'night' : 'outbox'), id].filter(Boolean);
  return link(parts, { ...query, ...change });
}

/**
 * @param {string} name of the parameter
 * @param {string} label
 * @param {Option[]} options
 */
export function filter(name, label, options) {
  const chosen = currentAddress().query[name] ?? '';
  return field(
    label,
    select(options, chosen, value => location.assign(addressWith({ [name]: value }))),
  );
}

/** @type {string | null} What is in the search box, until the address has it. */
let typing = null;
let typingTimer = 0;

/** @param {string} placeholder */
export function searchBox(placeholder) {
  /** @param {{target: HTMLInputElement}} event */
  function oninput({ target }) {
    typing = target.value;
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => {
      if (target.isConnected) location.replace(addressWith({ search: target.value }));
      typing = null;
    }, typingPauseMs);
  }
  const value = typing ?? currentAddress().query.search ?? '';
  return h('label.field.search', h('span', 'Search'), h('input', { type: 'search', placeholder, value, oninput }));
}

/** @returns {Promise<string[]>} the jobs that the signed-in person can see */
export async function jobNames() {
  if (!isOperator()) return session.jobs;
  /** @type {Job[]} */
  const jobs = await get(path('jobs'), { limit: maxLimit });
  return jobs.map(job => job.name);
}

/** @param {string[]} names */
export const jobFilter = names => filter('job', 'Job', [['', 'All jobs'], ...names]);
