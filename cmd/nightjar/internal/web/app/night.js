// The Night page: what needs a person, what ran, and what it cost.
import { plainButton } from './actions.js';
import { link, path } from './address.js';
import { get } from './api.js';
import { costChart, timeline } from './charts.js';
import { h } from './dom.js';
import { filter } from './filters.js';
import { clipped, cost, counted, dollars, moment, number, tally, tokens, tone, words } from './format.js';
import { badge, empty, figures, heading, notice, section, table } from './parts.js';
import { getOpenRuns, openRunsSection } from './runs.js';

/** @import { Address, Page } from './main.js' */
/** @import { Column, Option } from './parts.js' */

/** @type {Option[]} */
const periods = [
  ['12h', 'Last 12 hours'],
  ['', 'Last 24 hours'],
  ['3d', 'Last 3 days'],
  ['7d', 'Last 7 days'],
];
const jobsAtFirst = 25;

/**
 * @param {Address} address
 * @returns {Page}
 */
export function nightPage({ query }) {
  /** @type {Night} */
  let night;
  /** @type {Run[]} */
  let openRuns = [];
  let showsAllJobs = false;

  async function load() {
    [night, openRuns] = await Promise.all([get(path('night'), { since: query.since }), getOpenRuns()]);
  }

  function jobsView() {
    if (night.jobs.length === 0) {
      return h('div.card', empty('There are no jobs yet', ['Write one with ', h('code', 'nightjar add'), '.']));
    }
    const showAll = () => {
      showsAllJobs = true;
    };
    const lines = showsAllJobs ? night.jobs : mostNotable(night);
    const byJob = table(columns, lines, line => line.job);
    return [
      timeline(night, lines),
      h('div.beside', section('By job', byJob), costChart(night.days)),
      lines.length < night.jobs.length && plainButton(`Show all ${number(night.jobs.length)} jobs`, showAll, { class: 'more' }),
    ];
  }

  function view() {
    const { attention, total } = night;
    const n = attention.length;
    const title = n ? `${counted(n, 'thing')} ${n === 1 ? 'needs' : 'need'} you` : 'Nothing needs you';
    return [
      heading(title, `${moment(night.since)} to now`, h('div.filters', filter('since', 'Period', periods))),
      figures([
        ['Runs', number(total.runs)],
        ['Ended ok', number(total.statuses.ok ?? 0)],
        ['Items done', number(total.items.done)],
        ['Drafts waiting', number(total.drafts.held)],
        ['Tokens', number(tokens(total.usage))],
        ['Cost', dollars(total.usage.usd)],
      ]),
      n > 0 && h('section.card', { 'aria-label': 'What needs you' }, h('ul.attention.ruled', entryViews(attention))),
      openRunsSection(openRuns),
      jobsView(),
    ];
  }

  return { title: () => 'Night', load, view };
}

/**
 * Picks the jobs to show of many: those in trouble, then those that ran.
 * @param {Night} night
 */
function mostNotable({ jobs, attention }) {
  if (jobs.length <= jobsAtFirst) return jobs;

  const troubled = new Set(attention.map(entry => entry.job));
  /** @param {Line} line */
  const rank = line => (troubled.has(line.job) ? 2 : 0) + Math.min(line.runs, 1);
  return jobs.toSorted((a, b) => rank(b) - rank(a)).slice(0, jobsAtFirst);
}

/** @type {Column<Line>[]} */
const columns = [
  ['Job', '', line => h('a', { href: link(['jobs', line.job]) }, line.job)],
  ['Runs', 'text', line => tally({ ok: 0, ...line.statuses }) || h('span.soft', line.paused ? 'paused' : 'none')],
  ['Items', '', line => tally({ done: line.items.done, failed: line.items.failed })],
  ['Cost', 'number', line => cost(line.usage)],
];

const draftKinds = ['held', 'send_unknown', 'send_failed'];
const runKinds = ['failed', 'timeout', 'over_budget', 'interrupted', 'partial', 'blocked', 'flagged', 'denied'];
/** An entry of any other kind is shown with the command to type. */
const kindsWithAPage = [...draftKinds, ...runKinds, 'job_error', 'parked', 'missed', 'outbox_paused', 'expired'];

/** @param {Entry[]} entries */
function entryViews(entries) {
  /** @type {Map<string, number>} A job can have several entries of one kind. */
  const seen = new Map();
  return entries.map(entry => {
    const name = `${entry.kind} ${entry.job}`;
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return entryView(entry, `${name} ${seen.get(name)}`);
  });
}

/**
 * @param {Entry} entry
 * @param {string} key
 */
function entryView(entry, key) {
  const [label, href] = destination(entry);
  const denied = entry.denied ?? [];
  const reasonRepeatsDenials = entry.kind === 'blocked' && denied.length > 0;
  return h(
    'li',
    { key },
    badge(tone(entry.kind) === 'idle' ? 'flagged' : entry.kind, words(entry.kind)),
    h(
      'div.stack',
      h('p', entry.job && [h('strong', entry.job), ': '], entry.summary),
      !reasonRepeatsDenials && entry.reason && h('p.soft.small.text', clipped(entry.reason, 400)),
      denied.map(denialView),
      !kindsWithAPage.includes(entry.kind) && entry.command && h('pre', entry.command),
    ),
    href && h('a.go', { href, 'aria-label': `${label}: ${entry.job} ${entry.summary}` }, label),
  );
}

/**
 * @param {Entry} entry
 * @returns {string[]} the label and the address of the page that deals with it, if there is one
 */
function destination({ kind, job, run }) {
  if (run) return ['Open run', link(['runs', run])];
  if (draftKinds.includes(kind)) return ['Review', link(['outbox'], { job, status: kind.replace('send_', '') })];
  if (kind === 'outbox_paused') return ['See channels', link(['sending'])];
  if (kind === 'expired') return ['See drafts', link(['outbox'], { job, status: 'expired' })];
  if (kind === 'parked') return ['See items', link(['jobs', job], { status: 'failed' })];
  if (job) return ['Open job', link(['jobs', job])];
  return kindsWithAPage.includes(kind) ? ['See jobs', link(['jobs'])] : [];
}

/** @param {Denial} denial */
function denialView({ rule, command, item, warning, allow, file }) {
  return [
    h('p.soft.small', `Denied by ${rule}: `, h('code', clipped(command, 400))),
    item && h('p.soft.small', 'While working on the item ', h('code', clipped(item, 200))),
    warning && notice('flagged', warning),
    allow ? [h('p.soft.small', `To allow it, in ${file}:`), h('pre', allow)] : h('p.soft.small', 'No allow entry lifts that.'),
  ];
}
