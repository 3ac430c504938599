// How each version of a job fared with its reviewers, and the lessons in its prompt.
import { button } from './actions.js';
import { path } from './address.js';
import { getIfThere, send } from './api.js';
import { legend } from './charts.js';
import { confirmed } from './dialog.js';
import { h } from './dom.js';
import { clipped, counted, dollars, duration, formatTime, number, percent, when } from './format.js';
import { badge, section } from './parts.js';

const versionsShown = 8;
const reasonsShown = 3;

/** @param {VersionStats} stats */
function sharesView({ approved, edited, rejected }) {
  const decided = approved + edited + rejected;
  if (decided === 0) return h('p.soft.small', 'No draft of it was decided yet.');

  const parts = [
    { tone: 'good', count: approved, label: 'as written' },
    { tone: 'warn', count: edited, label: 'edited' },
    { tone: 'bad', count: rejected, label: 'rejected' },
  ].filter(part => part.count > 0);
  const bars = parts.map(({ tone, count }) => h('i', { key: tone, class: tone, style: { width: percent(count / decided) } }));
  const shares = parts.map(({ count, label }) => `${Math.round((100 * count) / decided)}% ${label}`);
  return [h('div.shares', { 'aria-hidden': 'true' }, bars), h('p.small', `${shares.join(', ')}, of ${counted(decided, 'decision')}`)];
}

/** @param {VersionStats} stats */
function versionView(stats) {
  const details = [
    counted(stats.items, 'item'),
    stats.sent > 0 && `${number(stats.replies)} of ${number(stats.sent)} answered`,
    stats.decision_seconds !== null && `${duration(stats.decision_seconds)} to a decision`,
    stats.usd_per_item !== null && `${dollars(stats.usd_per_item)} an item`,
    stats.usd_per_accepted !== null && `${dollars(stats.usd_per_accepted)} an accepted draft`,
  ];
  const reasons = (stats.reasons ?? []).slice(0, reasonsShown).map(({ text, count }) => `“${clipped(text, 80)}” (${count})`);
  return h(
    'li.stack.tight',
    { key: stats.version },
    h(
      'div.row',
      h('code', stats.version || 'unknown'),
      stats.current && badge('note', 'current'),
      h('span.end.soft.small', `since ${formatTime(stats.first_at, 'day')}`),
    ),
    sharesView(stats),
    h('p.soft.small', details.filter(Boolean).join(' · ')),
    reasons.length > 0 && h('p.soft.small', `Rejected for: ${reasons.join(', ')}`),
  );
}

/** @param {string} job */
export function statsPanel(job) {
  /** @type {VersionStats[]} Oldest first. */
  let versions = [];
  /** @type {Lesson[]} */
  let lessons = [];

  async function load() {
    const [stats, learnt] = await Promise.all([getIfThere(path('jobs', job, 'stats')), getIfThere(path('jobs', job, 'lessons'))]);
    versions = stats ?? [];
    lessons = learnt ?? [];
  }

  function statsView() {
    if (!versions.some(stats => stats.drafts > 0)) return null;
    return h(
      'section.card.stack',
      h('div.row.spread', h('h2', 'Reviews, by version'), legend({ good: 'as written', warn: 'edited', bad: 'rejected' })),
      h('ol.ruled', versions.slice(-versionsShown).reverse().map(versionView)),
    );
  }

  /** @param {Lesson} lesson */
  function lessonView({ id, text, by, at }) {
    async function remove() {
      if (await confirmed('Remove this lesson?', text, 'Remove')) await send('DELETE', path('jobs', job, 'lessons', String(id)));
    }
    return h(
      'li.stack.tight',
      { key: id },
      h('p.text', text),
      h('div.row.spread.compact', h('span.soft.small', `${by} · `, when(at)), button('Remove', remove, { subject: String(id) })),
    );
  }

  const lessonsView = () => lessons.length > 0 && section('Lessons in its prompt', h('ul.ruled', lessons.map(lessonView)));
  return { load, statsView, lessonsView };
}
