// A job's items: on the job's page, and on a page of their own for reviewers.
import { button } from './actions.js';
import { link, path } from './address.js';
import { isOperator, send } from './api.js';
import { contactHistories } from './contact.js';
import { ask } from './dialog.js';
import { h } from './dom.js';
import { filter, jobNames, searchBox } from './filters.js';
import { clipped, counted } from './format.js';
import { List } from './list.js';
import { badge, empty, field, fold, heading, record } from './parts.js';
import { toast } from './toast.js';
import { keepTyped, keptField, typed } from './typed.js';

/** @import { Address, Page } from './main.js' */

/**
 * @param {string} job
 * @param {Record<string, string>} query
 */
export function itemsPanel(job, { status, search }) {
  /** @type {List<Item>} */
  const list = new List(path('jobs', job, 'items'), { status, search }, 25, item => item.key);
  /** @type {Set<string>} */
  const opened = new Set();
  const histories = contactHistories();

  /**
   * @param {string} label
   * @param {'retry' | 'skip'} action
   * @param {string} [key]
   */
  function changeButton(label, action, key) {
    async function change() {
      const { changed } = await send('POST', path('jobs', job, 'items', action), { key });
      toast(`${counted(changed, 'item')} will be ${action === 'skip' ? 'left out of' : 'tried in'} the next run.`);
    }
    return button(label, change, { subject: key });
  }

  /** @param {Item} item */
  async function redo({ key }) {
    const note = `redo/${job}/${key}`;
    const choice = await ask({
      title: `Do ${clipped(key, 60)} again?`,
      body: () => [
        h('p.soft', 'New drafts take the place of those that have not left, and wait for approval.'),
        field('A note for the model, if you like', h('textarea', { rows: 3, ...keptField(note) })),
      ],
      choices: () => [{ label: 'Redo', primary: true }],
    });
    if (!choice) return;

    await send('POST', path('jobs', job, 'items', 'redo'), { key, note: typed(note) });
    keepTyped(note, '');
    toast('The item will be done again.');
  }

  /** @param {Item} item */
  function itemView(item) {
    const { key } = item;
    const details = () => [
      h('p.soft.small', item.source),
      record(item.fields),
      item.result !== null && [h('h3.label', 'Result'), record(item.result)],
      histories.view(job, item),
    ];
    const actions = [
      isOperator() && item.run && h('a', { href: link(['runs', item.run], { item: key }) }, 'Transcript'),
      ['failed', 'skipped'].includes(item.status) && changeButton('Retry', 'retry', key),
      ['failed', 'pending'].includes(item.status) && changeButton('Skip', 'skip', key),
      item.status === 'done' && button('Redo…', () => redo(item), { subject: key }),
    ];
    return h(
      'li.item',
      { key },
      fold(opened, key, [h('span', clipped(key, 80)), ' ', badge(item.parked ? 'parked' : item.status)], details),
      item.reason && h('p.soft.small.text', item.reason),
      h('div.row.compact', actions),
    );
  }

  function view() {
    const statusFilter = filter('status', 'Status', [['', 'Any'], 'pending', 'done', 'failed', 'skipped']);
    const none = status || search ? empty('No item matches') : empty('No items yet', 'A run reads them from the job’s input.');
    return h(
      'section.card.stack',
      { id: 'items' },
      h('div.heading', h('h2', 'Items'), h('div.filters', searchBox('Any value'), statusFilter)),
      list.rows.length ? h('ul.ruled', list.rows.map(itemView)) : none,
      status === 'failed' && !search && list.rows.length > 0 && h('div', changeButton('Retry all that failed', 'retry')),
      list.moreButton(),
    );
  }

  return { view, load: () => Promise.all([list.load(), histories.load()]), hasAny: () => Boolean(list.rows.length || status || search) };
}

/**
 * @param {Address} address
 * @returns {Page}
 */
export function itemsPage({ query }) {
  /** @type {string[]} */
  let jobs = [];
  /** @type {ReturnType<typeof itemsPanel> | undefined} */
  let panel;

  async function load() {
    jobs = await jobNames();
    const job = query.job || jobs[0];
    if (job) panel ??= itemsPanel(job, query);
    await panel?.load();
  }

  function view() {
    const jobChoice = jobs.length > 1 && h('div.filters', filter('job', 'Job', [['', jobs[0]], ...jobs.slice(1)]));
    return [heading(query.job || jobs[0] || 'Items', 'What came in, and what became of it.', jobChoice), panel?.view()];
  }

  return { title: () => 'Items', load, view };
}
