// Lists of runs: on a page of their own, as a job's history, and those under way.
import { button } from './actions.js';
import { link, path } from './address.js';
import { get, send } from './api.js';
import { confirmed } from './dialog.js';
import { h } from './dom.js';
import { filter, jobFilter, jobNames } from './filters.js';
import { clipped, cost, counted, moment, tally, took, when, words } from './format.js';
import { List } from './list.js';
import { badge, empty, heading, section, table } from './parts.js';

/** @import { Address, Page } from './main.js' */
/** @import { Column, Option } from './parts.js' */

const statuses = 'running queued ok skipped blocked flagged partial failed timeout over_budget interrupted canceled'.split(' ');
const openRunsShown = 20;

/**
 * @param {Query} query
 * @param {number} pageSize
 * @returns {List<Run>}
 */
export function runList(query, pageSize) {
  const status = query.status || statuses.join(); // the API leaves queued runs out unless they are asked for
  return new List(path('runs'), { ...query, status }, pageSize, run => run.id);
}

/** @param {Run} run */
function outcome(run) {
  if (run.status !== 'queued') return clipped(run.reason || tally(run.items) || run.output.trim().split('\n')[0], 110);

  const what = run.attempt > 1 ? `Retry, attempt ${run.attempt}` : 'Waits its turn';
  return run.not_before ? `${what}, at ${moment(run.not_before)}` : what;
}

/** @type {Column<Run>} */
const jobColumn = ['Job', '', run => run.job];

/**
 * @param {string} [zone]
 * @returns {Column<Run>[]}
 */
const firstColumns = zone => [
  ['Started', '', run => h('a', { href: link(['runs', run.id]) }, when(run.started_at, zone) ?? 'Not yet')],
  ['Status', 'state', run => badge(run.status)],
  ['Outcome', 'text', outcome],
];

/**
 * @param {List<Run>} list
 * @param {string} [zone]
 */
export function runTable(list, zone) {
  if (list.rows.length === 0) return empty('No runs to show', 'A run appears here when its slot comes, or when you trigger its job.');

  const columns = firstColumns(zone);
  if (!list.query.job) columns.splice(1, 0, jobColumn);
  columns.push(['Took', 'number', took], ['Cost', 'number', run => cost(run.usage)]);
  return [table(columns, list.rows, list.keyOf), list.moreButton()];
}

/**
 * @param {string} [job]
 * @returns {Promise<Run[]>} the runs that are running or queued, oldest first
 */
export const getOpenRuns = job => get(path('runs', 'open'), { job });

/** @param {Run} run */
export function cancelButton(run) {
  async function cancel() {
    const sure = await confirmed(`Cancel this run of ${run.job}?`, 'It stops at once. Items that are done stay done.', 'Cancel run');
    if (sure) await send('POST', path('runs', run.id, 'cancel'));
  }
  return !run.ended_at && button('Cancel run', cancel, { key: run.id, subject: run.id });
}

/**
 * @param {Run[]} runs
 * @param {string} [zone]
 */
export function openRunsSection(runs, zone) {
  if (runs.length === 0) return null;

  const columns = firstColumns(zone);
  columns.splice(1, 0, jobColumn);
  columns.push(['', 'actions', run => h('div.row', cancelButton(run))]);
  const rest = runs.length - openRunsShown;
  return section(
    'Under way',
    table(columns, runs.slice(0, openRunsShown), run => run.id),
    rest > 0 && h('a', { href: link(['runs'], { status: 'running,queued' }) }, `And ${counted(rest, 'other')}`),
  );
}

/**
 * @param {Address} address
 * @returns {Page}
 */
export function runsPage({ query }) {
  const list = runList({ job: query.job, status: query.status }, 50);
  /** @type {string[]} */
  let jobs = [];
  /** @type {Run[]} */
  let openRuns = [];

  async function load() {
    [jobs, openRuns] = await Promise.all([jobNames(), getOpenRuns(query.job), list.load()]);
  }

  function view() {
    /** @type {Option[]} */
    const options = statuses.map(status => [status, words(status)]);
    return [
      heading('Runs', 'Newest first.', h('div.filters', jobFilter(jobs), filter('status', 'Status', [['', 'Any'], ...options]))),
      !query.status && openRunsSection(openRuns),
      h('section.card.stack', runTable(list)),
    ];
  }

  return { title: () => 'Runs', load, view };
}
