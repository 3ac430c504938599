// Findings: one wherever it is shown, and the page of them all.
import { link, path } from './address.js';
import { h } from './dom.js';
import { filter, jobFilter, jobNames } from './filters.js';
import { clipped, when } from './format.js';
import { List } from './list.js';
import { badge, empty, heading } from './parts.js';

/** @import { View } from './dom.js' */
/** @import { Address, Page } from './main.js' */
/** @import { Option } from './parts.js' */

/** @param {Finding} finding */
function severityBadge({ error, finding, accepted, severity }) {
  if (error) return badge('failed', 'review failed');
  return finding && !accepted ? badge('dropped', `${severity}, dropped`) : badge(severity);
}

/**
 * @param {Finding} f
 * @param {View} [where] joins its first line
 */
export function findingView(f, where) {
  const origin = [f.verifier, f.turn > 0 && `turn ${f.turn}`, f.model].filter(Boolean).join(' · ');
  return h(
    'div.finding',
    { key: f.seq },
    h('div.row', severityBadge(f), h('span.soft.small', origin), where),
    h('p.text', f.error || f.finding || h('span.soft', 'Nothing found.')),
    f.evidence && h('blockquote.text', f.evidence),
    f.reason && h('p.soft.small', 'Dropped: ', f.reason),
    f.finding && f.reasoning && h('p.soft.small.text', f.reasoning),
  );
}

/** @type {Option[]} */
const severities = [
  ['', 'Any'],
  ['blocker', 'Blocker'],
  ['caution,blocker', 'Caution or worse'],
  ['caution', 'Caution'],
  ['note', 'Note'],
];
/** @type {Option[]} */
const periods = [
  ['24h', 'Last 24 hours'],
  ['', 'Last 7 days'],
  ['30d', 'Last 30 days'],
  ['ever', 'All that is kept'],
];
/** @type {Option[]} */
const kinds = [
  ['', 'Accepted'],
  ['true', 'Every review'],
];

/**
 * @param {Address} address
 * @returns {Page}
 */
export function findingsPage({ query }) {
  const scope = { job: query.job, since: query.since === 'ever' ? '' : query.since || '7d', all: query.all };
  /** @type {List<Finding>} */
  const list = new List(path('findings'), { ...scope, verifier: query.verifier, severity: query.severity }, 50, f => f.seq);
  /** @type {List<Finding>} It is read once, for the names of the verifiers. */
  const recent = new List(path('findings'), scope, 500, f => f.seq);
  /** @type {string[]} */
  let jobs = [];

  async function load() {
    [jobs] = await Promise.all([jobNames(), list.load(), recent.rows.length === 0 && recent.load()]);
  }

  /** @param {Finding} f */
  function rowView(f) {
    const run = h('a', { href: link(['runs', f.run], { item: f.item }) }, f.job, f.item && ` · ${clipped(f.item, 40)}`);
    return findingView(f, h('span.end.small', run, h('span.soft', ' · ', when(f.ts))));
  }

  function view() {
    const verifiers = new Set(['default', 'rules', ...[...recent.rows, ...list.rows].map(f => f.verifier)]);
    const none = empty('No findings match', 'A denied call leaves one, and so may a verifier’s review.');
    return [
      heading('Findings', 'What the verifiers saw, newest first.'),
      h(
        'div.filters',
        jobFilter(jobs),
        filter('verifier', 'Verifier', [['', 'All verifiers'], ...[...verifiers].sort()]),
        filter('severity', 'Severity', severities),
        filter('since', 'Time', periods),
        filter('all', 'Show', kinds),
      ),
      h('section.card.stack', list.rows.length ? h('div.ruled', list.rows.map(rowView)) : none, list.moreButton()),
    ];
  }

  return { title: () => 'Findings', load, view };
}
