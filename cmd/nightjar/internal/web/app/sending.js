// The Sending page: what is queued for when, which channels are paused, and who is never written to.
import { act, button, isBusy } from './actions.js';
import { link, path, queryString } from './address.js';
import { get, isOperator, send } from './api.js';
import { confirmed } from './dialog.js';
import { h } from './dom.js';
import { clipped, counted, when } from './format.js';
import { List } from './list.js';
import { badge, empty, field, heading, notice, section, table } from './parts.js';
import { toast } from './toast.js';
import { keepTyped, keptField, typed } from './typed.js';

/** @import { Page } from './main.js' */
/** @import { Column } from './parts.js' */

/** @param {Draft} draft */
function holdButton({ id, digest }) {
  return button('Hold', () => send('POST', path('outbox', id, 'hold'), { digest }), { subject: id });
}

/** @type {Column<Draft>[]} */
const queueColumns = [
  ['Leaves', '', draft => when(draft.send_at) ?? draft.reason],
  ['Channel', '', draft => draft.channel],
  ['Draft', 'text', draft => clipped([draft.to, draft.subject || draft.message || draft.item].filter(Boolean).join(' · '), 110)],
  ['', 'actions', draft => h('div.row', holdButton(draft))],
];

/**
 * @param {boolean} paused
 * @param {string} [channel] is left out for all of them
 */
function pauseButton(paused, channel) {
  const target = channel ? { channel } : { all: true };
  async function resume() {
    const sure = await confirmed(`Resume ${channel ?? 'all channels'}?`, 'Approved drafts whose time has come leave at once.', 'Resume');
    if (sure) await send('POST', path('outbox', 'resume'), target);
  }
  const pause = () => send('POST', path('outbox', 'pause'), target);
  const label = (paused ? 'Resume' : 'Pause') + (channel ? '' : ' all');
  return isOperator() && button(label, paused ? resume : pause, { subject: channel });
}

/** @param {Channel} channel */
function hoursOf({ window, slots, timezone }) {
  const rules = [window, slots && `one draft at each of ${slots}`].filter(Boolean).join('; ');
  return rules ? `${rules} (${timezone === 'Local' ? 'the server’s zone' : timezone})` : 'Any time';
}

/** @type {Column<Channel>[]} */
const channelColumns = [
  ['Channel', '', ({ name, paused }) => [h('a', { href: link(['outbox'], { channel: name }) }, name), ' ', paused && badge('paused')]],
  ['Type', '', channel => channel.type],
  ['Sends', 'text', hoursOf],
  ['', 'actions', channel => h('div.row', pauseButton(channel.paused, channel.name))],
];

/** @param {Suppression} entry */
function removeButton({ address }) {
  async function remove() {
    const sure = await confirmed(`Write to ${address} again?`, 'Drafts that were rejected for it stay rejected.', 'Remove');
    if (sure) await send('DELETE', path('suppressions') + queryString({ address }));
  }
  return button('Remove', remove, { subject: address });
}

/** @type {Column<Suppression>[]} */
const suppressionColumns = [
  ['Address or domain', 'wraps', entry => entry.address],
  ['Why', 'text', entry => entry.reason],
  ['By', '', entry => entry.by],
  ['Since', '', entry => when(entry.at)],
  ['', 'actions', entry => h('div.row', removeButton(entry))],
];

function suppressForm() {
  async function add() {
    const { address, rejected } = await send('POST', path('suppressions'), { address: typed('suppress') });
    keepTyped('suppress', '');
    toast(`${address} is suppressed. That rejected ${counted(rejected, 'waiting draft')}.`);
  }
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    act('suppress', add);
  }
  const input = h('input', { required: true, autocapitalize: 'none', placeholder: 'ann@example.com', ...keptField('suppress') });
  return h(
    'form.filters',
    { onsubmit },
    field('Address or domain', input),
    h('button', { 'aria-busy': isBusy('suppress') && 'true' }, 'Suppress'),
  );
}

/** @returns {Page} */
export function sendingPage() {
  /** @type {List<Draft>} */
  const queue = new List(path('outbox'), { status: 'approved' }, 200, draft => draft.id);
  /** @type {List<Suppression>} */
  const suppressions = new List(path('suppressions'), {}, 100, entry => entry.address);
  /** @type {Channels} */
  let sending;

  async function load() {
    [sending] = await Promise.all([get(path('outbox', 'channels')), queue.load(), isOperator() && suppressions.load()]);
  }

  function view() {
    /** @param {Draft} draft */
    const leavesAt = draft => (draft.send_at ? Date.parse(draft.send_at) : Number.MAX_SAFE_INTEGER);
    const queued = queue.rows.toSorted((a, b) => leavesAt(a) - leavesAt(b));
    const channels = table(channelColumns, sending.channels, channel => channel.name);
    const suppressed = suppressions.rows.length > 0 && table(suppressionColumns, suppressions.rows, suppressions.keyOf);
    return [
      heading('Sending', 'Approved drafts, and when they leave.', pauseButton(sending.paused)),
      sending.paused && notice('paused', 'All channels are paused. Only alerts and reports leave.'),
      section('Queued', queued.length ? table(queueColumns, queued, queue.keyOf) : empty('Nothing is queued'), queue.moreButton()),
      section('Channels', sending.channels.length ? channels : empty('There are no channels')),
      isOperator() && section('Never written to', suppressForm(), suppressed, suppressions.moreButton()),
    ];
  }

  return { title: () => 'Sending', load, view };
}
