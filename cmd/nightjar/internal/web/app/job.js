// One job: its schedule, history and items.
import { path } from './address.js';
import { getIfThere } from './api.js';
import { h } from './dom.js';
import { when } from './format.js';
import { itemsPanel } from './items.js';
import { jobButtons, jobState, scheduleOf } from './jobs.js';
import { facts, heading, notice, section } from './parts.js';
import { getOpenRuns, openRunsSection, runList, runTable } from './runs.js';
import { statsPanel } from './stats.js';
import { uploadPanel } from './upload.js';
import { verifierControls } from './verifier.js';

/** @import { Address, Page } from './main.js' */

/**
 * @param {Address} address
 * @returns {Page}
 */
export function jobPage({ id: name, query }) {
  const history = runList({ job: name }, 10);
  const items = itemsPanel(name, query);
  const stats = statsPanel(name);
  const upload = uploadPanel(name);
  const verifier = verifierControls(name);
  /** @type {JobDetail | null} Null if its file is gone. */
  let job = null;
  /** @type {Run[]} */
  let openRuns = [];

  async function load() {
    [job, openRuns] = await Promise.all([getIfThere(path('jobs', name)), getOpenRuns(name), history.load(), items.load(), stats.load()]);
  }

  function view() {
    if (!job) {
      return [
        heading(name, 'This job’s file was removed. Its history stays.'),
        openRunsSection(openRuns),
        section('History', runTable(history)),
        items.hasAny() && items.view(),
      ];
    }

    const main = [
      openRunsSection(openRuns, job.timezone),
      section('History', runTable(history, job.timezone)),
      stats.statsView(),
      (job.batch || items.hasAny()) && items.view(),
      job.takes_files && upload.view(),
    ];
    const side = [
      section('Next times', comingTimes(job)),
      job.verifier && h('section.card', verifier(job.verifier)),
      stats.lessonsView(),
      job.file && definition(job),
    ];
    return [
      heading([name, jobState(job)], scheduleOf(job), h('div.row', jobButtons(job))),
      job.error && notice('broken', job.error),
      job.warnings?.map(warning => notice('caution', warning)),
      h('div.beside', h('div.sections', main), h('div.sections', side)),
    ];
  }

  return { title: () => name, load, view };
}

/** @param {JobDetail} job */
function comingTimes(job) {
  if (job.coming.length === 0) return h('p.soft', job.paused ? 'None while it is paused.' : 'No slot is coming.');
  const times = job.coming.map(at => h('li', when(at, job.timezone)));
  return h('ol', times);
}

/** @param {JobDetail} job */
function definition(job) {
  return section(
    'Definition',
    facts([
      ['File', job.file],
      ['Schedule', job.schedule && h('code', job.schedule)],
      ['After', job.after.join(', ')],
      ['Model', job.model],
    ]),
    job.script && h('pre', job.script),
    job.prompt && h('details', h('summary', 'Prompt'), h('pre', job.prompt)),
  );
}
