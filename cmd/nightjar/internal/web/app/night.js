// The Night page: what needs a person, what ran, and what it cost.
import { get, path } from './api.js';
import { costChart, timeline } from './charts.js';
import { fill, h, link } from './dom.js';
import { clipped, cost, dollars, moment, number, tally, tokens, tone, words } from './format.js';
import { paced } from './live.js';
import { badge, button, empty, figures, filters, heading, notice, section, table } from './parts.js';

const spans = [['12h', 'Last 12 hours'], ['', 'Last 24 hours'], ['3d', 'Last 3 days'], ['7d', 'Last 7 days']];
const shown = 25; // of entries and of jobs, until all are asked for

export async function nightPage({ query }) {
  const body = h('div.sections');
  let all = false, last;
  async function refresh() {
    const night = await get(path('night'), { since: query.since });
    const now = JSON.stringify([night.attention, night.jobs, all]);
    if (now !== last) fill(body, draw(night)); // which would drop a selection, or close the select
    last = now;
  }
  function draw(night) {
    const cut = list => all ? list : list.slice(0, shown);
    const { attention, total } = night, n = attention.length;
    const troubled = new Set(attention.map(entry => entry.job));
    const rank = line => 2 * troubled.has(line.job) + Math.min(line.runs, 1);
    const jobs = cut(night.jobs.length > shown ? night.jobs.toSorted((a, b) => rank(b) - rank(a)) : night.jobs);
    return [
      heading(n ? `${n} ${n === 1 ? 'thing needs' : 'things need'} you` : 'Nothing needs you',
        `${moment(night.since)} to now`, filters(['night'], query, ['since', 'Period', spans])),
      figures([['Runs', number(total.runs)], ['Ended ok', number(total.statuses.ok ?? 0)], ['Items done', number(total.items.done)],
        ['Drafts waiting', number(total.drafts.held)], ['Tokens', number(tokens(total.usage))], ['Cost', dollars(total.usage.usd)]]),
      n > 0 && h('section.card', { 'aria-label': 'What needs you' }, h('ul.attention.ruled', cut(attention).map(entry))),
      jobs.length ? [timeline(night, jobs), h('div.beside', section('By job', table(columns, jobs)), costChart(night.days))]
        : h('div.card', empty('There are no jobs yet', ['Write one with ', h('code', 'nightjar add'), '.'])),
      !all && Math.max(n, night.jobs.length) > shown && button(`Show all ${number(night.jobs.length)} jobs`, () => (all = true) && refresh(), '.more'),
    ];
  }
  await refresh();
  const soon = paced(refresh, 3000);
  return { title: 'Night', body, on: { run: soon, outbox: soon } };
}

const columns = [
  ['Job', '', line => h('a', { href: link('jobs', line.job) }, line.job)],
  ['Runs', 'text', line => tally({ ok: 0, ...line.statuses }) || h('span.soft', line.paused ? 'paused' : 'none')],
  ['Items', '', line => tally({ done: line.items.done, failed: line.items.failed })],
  ['Cost', 'number', line => cost(line.usage)],
];

// The kinds of entry that a page of ours deals with. Any other is shown with the command to type.
const onPages = ['failed', 'timeout', 'over_budget', 'interrupted', 'partial', 'blocked', 'flagged', 'denied',
  'job_error', 'parked', 'missed', 'held', 'send_unknown', 'send_failed'];

function entry(e) {
  const [label, href] = way(e), denied = e.denied ?? [];
  return h('li', badge(tone(e.kind) === 'idle' ? 'flagged' : e.kind, words(e.kind)),
    h('div.stack', h('p', e.job && [h('strong', e.job), ': '], e.summary),
      (e.kind !== 'blocked' || !denied.length) && e.reason && h('p.soft.small.text', clipped(e.reason, 400)),
      denied.map(denial),
      !onPages.includes(e.kind) && e.command && h('pre', e.command)),
    href && h('a.go', { href, 'aria-label': `${label}: ${e.job} ${e.summary}` }, label));
}

function way({ kind, job, run }) {
  if (run) return ['Open run', link('runs', run)];
  if (['held', 'send_unknown', 'send_failed'].includes(kind)) return ['Review', link('outbox', { job, status: kind.replace('send_', '') })];
  if (kind === 'parked') return ['See items', link('jobs', job, { status: 'failed' })];
  if (job) return ['Open job', link('jobs', job)];
  return onPages.includes(kind) ? ['See jobs', link('jobs')] : [];
}

const denial = d => [
  h('p.soft.small', `Denied by ${d.rule}: `, h('code', clipped(d.command, 400))),
  d.item && h('p.soft.small', 'While working on the item ', h('code', clipped(d.item, 200))),
  d.warning && notice('flagged', d.warning),
  d.allow ? [h('p.soft.small', `To allow it, in ${d.file}:`), h('pre', d.allow)] : h('p.soft.small', 'No allow entry lifts that.'),
];
