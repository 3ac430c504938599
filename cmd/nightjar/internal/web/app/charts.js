// The timeline of runs, and the cost of the last days.
import { link } from './address.js';
import { h } from './dom.js';
import { browserZone, counted, dollars, formatTime, moment, percent, tally, tone } from './format.js';

const hourMs = 60 * 60 * 1000;
const tonesByGravity = ['idle', 'good', 'busy', 'warn', 'bad'];

/** @param {Record<string, string>} labels by tone */
export function legend(labels) {
  const entries = Object.entries(labels).map(([name, label]) => h('span', { class: name }, label));
  return h('div.row.legend', entries);
}

/**
 * @param {Night} night
 * @param {Line[]} lines
 */
export function timeline(night, lines) {
  const since = Date.parse(night.since);
  const span = Date.parse(night.until) - since;

  /** @param {Mark} mark */
  const gravity = mark => tonesByGravity.indexOf(tone(mark.status));

  /** @param {Mark[]} marks of one column. The gravest stands for them all. */
  function columnView(marks) {
    const { column, status, run } = marks.toSorted((a, b) => gravity(b) - gravity(a))[0];
    const counts = Object.fromEntries(marks.map(mark => [mark.status, mark.runs]));
    const title = `${moment(since + (span * column) / night.columns)}: ${tally(counts)}`;
    const style = { right: percent(1 - (column + 1) / night.columns), width: `calc(${percent(1 / night.columns)} - 2px)` };
    // It is no stop for the keyboard, since the job's link lists the same runs.
    return h('a.mark', { key: column, class: tone(status), href: link(['runs', run]), title, 'aria-label': title, tabindex: -1, style });
  }

  /** @param {Line} line */
  function jobView({ job }) {
    const marks = Object.hasOwn(night.timeline, job) ? night.timeline[job] : [];
    const byColumn = [...Map.groupBy(marks, mark => mark.column).values()];
    return h('div.lane', { key: job }, h('a', { href: link(['runs'], { job }) }, job), h('div.track', byColumn.map(columnView)));
  }

  const key = legend({ good: 'ok', busy: 'running', warn: 'needs a look', bad: 'failed', idle: 'skipped or canceled' });
  return h(
    'section.card.stack',
    h('div.row.spread', h('h2', 'Timeline ', h('span.soft.small', browserZone)), key),
    h('div.timeline', lines.map(jobView), axis(since, span)),
  );
}

/**
 * @param {number} since
 * @param {number} span
 */
function axis(since, span) {
  const hours = span / hourMs;
  const step = [1, 2, 3, 6, 12].find(n => hours / n <= 8.5) ?? 24 * Math.ceil(hours / (8 * 24));

  const ticks = [];
  const at = new Date(since);
  at.setHours(0, 0, 0, 0);
  while (at.getTime() < since + span) {
    const share = (at.getTime() - since) / span;
    const label = formatTime(at, at.getHours() === 0 && hours > 25 ? 'day' : 'clock');
    if (share > 0.05 && share < 0.95) ticks.push(h('span', { style: { left: percent(share) } }, label));
    at.setHours(at.getHours() + step);
  }
  return h('div.axis', { 'aria-hidden': 'true' }, ticks);
}

/** @param {Day[]} days */
export function costChart(days) {
  const priced = days.some(day => day.usd) || !days.some(day => day.tokens);
  const values = days.map(day => (priced ? day.usd : day.tokens));
  const peak = Math.max(...values);
  const sum = values.reduce((a, b) => a + b, 0);
  /** @param {number} n */
  const amount = n => (priced ? dollars(n) : counted(n, 'token'));

  const bars = days.map(({ day }, i) => {
    const title = `${formatTime(`${day}T12:00`, 'day')}: ${amount(values[i])}`;
    const bar = h('i', { style: { height: percent(values[i] / (peak || 1)) } });
    return h('li', { title, 'aria-label': title }, bar, Number(day.slice(-2)));
  });
  return h(
    'section.card.stack',
    h('h2', `${priced ? 'Cost' : 'Tokens'}, last ${days.length} days`),
    h('ol.bars', bars),
    h('p.soft.small', `${amount(sum)} in all, and ${amount(peak)} on the highest day. `, !priced && 'Set prices to see dollars.'),
  );
}
