// The Jobs page.
import { button } from './actions.js';
import { link, path } from './address.js';
import { send } from './api.js';
import { h } from './dom.js';
import { when } from './format.js';
import { List } from './list.js';
import { badge, empty, heading, table } from './parts.js';
import { cancelButton, getOpenRuns } from './runs.js';
import { toast } from './toast.js';

/** @import { Page } from './main.js' */
/** @import { Column } from './parts.js' */

/** @param {Job} job */
export const jobState = job => [job.error ? badge('broken') : !job.enabled && badge('disabled'), job.paused && badge('paused')];

/** @param {Job} job Only one that can run has a zone. */
const canRun = job => Boolean(job.timezone);

/** @param {Job} job */
export function scheduleOf(job) {
  const text = job.schedule_words;
  if (!text) return canRun(job) && 'On demand';
  return `${text[0].toUpperCase()}${text.slice(1)} (${job.timezone === 'Local' ? 'the server’s zone' : job.timezone})`;
}

/** @param {Job} job */
export function jobButtons(job) {
  async function trigger() {
    /** @type {Run} */
    const run = await send('POST', path('jobs', job.name, 'trigger'));
    toast(`${job.name} is ${run.status}${run.reason && `: ${run.reason}`}.`);
  }
  const pauseOrResume = () => send('POST', path('jobs', job.name, job.paused ? 'resume' : 'pause'));
  return [
    canRun(job) && button('Run now', trigger, { subject: job.name }),
    button(job.paused ? 'Resume' : 'Pause', pauseOrResume, { subject: job.name }),
  ];
}

/** @returns {Page} */
export function jobsPage() {
  /** @type {List<Job>} */
  const list = new List(path('jobs'), {}, 200, job => job.name);
  /** @type {Map<string, Run[]>} */
  let openRuns = new Map();

  async function load() {
    const [runs] = await Promise.all([getOpenRuns(), list.load()]);
    openRuns = Map.groupBy(runs, run => run.job);
  }

  /** @param {Job} job A slot that was skipped must not hide the run that it overlapped. */
  function latestRuns(job) {
    const runs = openRuns.get(job.name) ?? (job.last_run ? [job.last_run] : []);
    return runs.map(run => h('a', { key: run.id, href: link(['runs', run.id]) }, badge(run.status)));
  }

  /** @type {Column<Job>[]} */
  const columns = [
    ['Job', '', job => [h('a', { href: link(['jobs', job.name]) }, job.name), ' ', jobState(job)]],
    ['Schedule', 'text', job => (job.error ? h('span.problem', job.error) : scheduleOf(job))],
    ['Next', '', job => when(job.next, job.timezone)],
    ['Last run', 'state', latestRuns],
    ['', 'actions', job => h('div.row', openRuns.get(job.name)?.slice(0, 1).map(cancelButton), jobButtons(job))],
  ];

  function view() {
    const none = empty('There are no jobs yet', ['Write one with ', h('code', 'nightjar add'), '.']);
    return [
      heading('Jobs', 'Each is a file in the home’s jobs folder.'),
      h('section.card.stack', list.rows.length ? table(columns, list.rows, list.keyOf) : none, list.moreButton()),
    ];
  }

  return { title: () => 'Jobs', load, view };
}
