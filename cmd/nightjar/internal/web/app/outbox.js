// The Outbox page: a card for each item that has drafts, to decide one by one or many at once.
import { act, button, isBusy, plainButton } from './actions.js';
import { link, path } from './address.js';
import { get } from './api.js';
import { cardView } from './card.js';
import { CardStore } from './cards.js';
import { contactHistories } from './contact.js';
import { Decisions } from './decisions.js';
import { ask } from './dialog.js';
import { h } from './dom.js';
import { isReady } from './draft.js';
import { filter, jobFilter, jobNames, searchBox } from './filters.js';
import { counted, number, tally } from './format.js';
import { keysView, onKey } from './keys.js';
import { checkbox, empty, heading, notice } from './parts.js';

/** @import { Address, Page } from './main.js' */
/** @import { Option } from './parts.js' */

/**
 * What the parts of the page share.
 * @typedef {object} Review
 * @property {CardStore} store
 * @property {Decisions} decisions
 * @property {Set<string>} opened the parts that are unfolded
 * @property {ReturnType<typeof contactHistories>} histories
 */

/** @type {Option[]} */
const statuses = [['', 'Open'], 'held', 'approved', 'failed', 'unknown', 'sent', 'rejected', 'expired', ['any', 'Any']];
const objectionsShown = 200;

/**
 * @param {Address} address
 * @returns {Page}
 */
export function outboxPage({ query }) {
  const { job, run, channel, search } = query;
  const status = query.status === 'any' ? '' : query.status;
  const store = new CardStore({ job, run, channel, search, status, all: query.status === 'any' || query.all });
  /** @type {Review} */
  const review = { store, decisions: new Decisions(store), opened: new Set(), histories: contactHistories() };
  /** @type {string[]} */
  let jobs = [];
  /** @type {Channels} */
  let sending;

  async function load() {
    [jobs, sending] = await Promise.all([jobNames(), get(path('outbox', 'channels')), store.load(), review.histories.load()]);
  }

  function view() {
    const { cards, counts } = store;
    const isFiltered = job || run || channel || search || query.status;
    const none = isFiltered ? empty('No draft matches') : empty('Nothing waits for you', 'What a job wants to send appears here first.');
    const summary = `${counted(counts.drafts, 'draft')} on ${counted(counts.total, 'card')}${run ? `, of run ${run.slice(0, 8)}` : ''}. `;
    const channels = sending.channels.map(({ name }) => name);
    const cardViews = cards.map(card => cardView(card, review));
    return [
      heading(
        'Outbox',
        [summary, h('a', { href: link(['sending']) }, 'What is queued')],
        h(
          'div.filters.many',
          searchBox('Address or any word'),
          jobFilter(jobs),
          filter('channel', 'Channel', [['', 'All'], ...channels]),
          filter('status', 'Status', statuses),
        ),
      ),
      pauseNotice(sending),
      cards.length > 0 && toolbar(review),
      cards.length > 0 ? h('div.sections', cardViews) : h('div.card', none),
      store.hasMore && button('Show more', () => store.extend(), { class: 'more' }),
      cards.length > 0 && keysView(),
    ];
  }

  return { title: () => 'Outbox', load, view, onKey: event => onKey(event, review) };
}

/** @param {Channels} sending */
function pauseNotice({ paused, channels }) {
  const names = channels.filter(channel => channel.paused).map(channel => channel.name);
  if (!paused && names.length === 0) return null;
  return notice('paused', `Sending is paused ${paused ? 'on all channels' : `on ${names.join(', ')}`}. Approved drafts wait.`);
}

/**
 * Selects every held draft that the filter picks, on the page or not.
 * @param {Review} review
 */
async function selectAll(review) {
  const { store } = review;
  /** @type {DraftSummary[]} */
  const all = await get(path('outbox', 'cards', 'held'), store.filter);
  for (const draft of all) {
    const asShown = store.drafts.get(draft.id) ?? draft;
    if (isReady(draft, review)) store.selected.set(draft.id, asShown);
  }
}

/** @param {Review} review */
function toolbar(review) {
  const { store, decisions } = review;
  const { held } = store.counts;
  const selected = [...store.selected.values()].filter(draft => isReady(draft, review));
  const n = selected.length;

  let label = n ? `${number(n)} of ${number(Math.max(held, n))} selected` : `Select all ${number(held)}`;
  if (isBusy('select all')) label = 'Selecting…';
  const box = checkbox(label, {
    checked: n > 0 && n >= held,
    indeterminate: n > 0 && n < held,
    disabled: held === 0 && n === 0,
    onchange: () => {
      const allAreSelected = n > 0 && store.selected.size + unreadyCount(review) >= held;
      return allAreSelected ? store.selected.clear() : act('select all', () => selectAll(review));
    },
  });
  return h(
    'div.toolbar.row',
    { class: n > 0 && 'pinned' },
    box,
    h(
      'div.row.end.compact',
      button('Approve', () => approveMany(selected, review), { class: 'primary', disabled: n === 0 }),
      plainButton('Reject', () => decisions.reject(selected), { disabled: n === 0 }),
    ),
  );
}

/**
 * Counts the held drafts that cannot be selected, as they are being edited or have changed.
 * @param {Review} review
 */
const unreadyCount = review => [...review.store.drafts.values()].filter(draft => draft.status === 'held' && !isReady(draft, review)).length;

/** @param {DraftSummary} draft */
function objectionsTo({ finding, untraced, reason }) {
  const figures = untraced?.map(text => `“${text}”`).join(', ');
  return [finding && `The verifier objects: ${finding}`, figures && `No source for ${figures}.`, reason].filter(Boolean);
}

/**
 * Names the count and every objection, and then approves.
 * @param {DraftSummary[]} drafts
 * @param {Review} review
 */
async function approveMany(drafts, review) {
  const doubtful = drafts.filter(draft => objectionsTo(draft).length > 0);
  const sound = drafts.filter(draft => objectionsTo(draft).length === 0);
  const unseen = drafts.filter(draft => !review.store.drafts.has(draft.id)).length;
  const byChannel = [...Map.groupBy(drafts, draft => draft.channel)].map(([name, group]) => [`for ${name}`, group.length]);

  const objections = doubtful.slice(0, objectionsShown).map(draft => {
    const lines = objectionsTo(draft).map(text => h('p.text', text));
    return h('li', h('strong', `${draft.channel} ${draft.to}`), lines);
  });
  const more = doubtful.length > objectionsShown && h('li', `And ${number(doubtful.length - objectionsShown)} more.`);
  const onlySound = `Only the other ${number(sound.length)}`;
  const approveAll = { label: `Approve ${number(drafts.length)}`, primary: true };

  const choice = await ask({
    title: `Approve ${counted(drafts.length, 'draft')}?`,
    body: () => [
      h('p.soft', `${tally(Object.fromEntries(byChannel))}. They will be sent in your name.`),
      unseen > 0 && h('p.soft', `${number(unseen)} of them ${unseen === 1 ? 'is' : 'are'} not on this page.`),
      doubtful.length > 0 && [
        notice('flagged', h('strong', `There are objections to ${number(doubtful.length)}.`)),
        h('ul.ruled.small.objections', objections, more),
      ],
    ],
    choices: () => (doubtful.length > 0 && sound.length > 0 ? [{ label: onlySound }, approveAll] : [approveAll]),
  });
  if (choice) await review.decisions.approve(choice === onlySound ? sound : drafts);
}
