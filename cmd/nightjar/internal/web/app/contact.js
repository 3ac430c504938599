// What a contact wrote, and what was drafted and sent to them.
import { path } from './address.js';
import { get } from './api.js';
import { h } from './dom.js';
import { clipped, when } from './format.js';
import { refresh } from './live.js';
import { badge, fold, record } from './parts.js';

/** Holds the histories of one page. Each is read only while it is open. */
export function contactHistories() {
  /** @type {Set<string>} */
  const opened = new Set();
  /** @type {Map<string, ContactHistory>} */
  const histories = new Map();

  async function load() {
    for (const name of opened) {
      const [job, key] = JSON.parse(name);
      histories.set(name, await get(path('jobs', job, 'items', 'history'), { key }));
    }
  }

  /**
   * @param {string} job
   * @param {Item} item
   */
  function view(job, item) {
    const name = JSON.stringify([job, item.key]);
    const history = histories.get(name);
    const entries = () => h('ol.ruled.small', history ? entriesOf(history) : h('li.soft', 'Loading…'));
    return fold(opened, name, `History with ${clipped(item.contact || item.key, 40)}`, entries, refresh);
  }

  return { load, view };
}

/**
 * Both sides, oldest first.
 * @param {ContactHistory} history
 */
function entriesOf({ messages, drafts }) {
  const theirs = messages.map(message => ({ at: message.received_at, view: messageView(message) }));
  const ours = drafts.map(draft => ({ at: draft.sent_at ?? draft.created_at, view: draftView(draft) }));
  const inOrder = [...theirs, ...ours].sort((a, b) => new Date(a.at ?? 0).getTime() - new Date(b.at ?? 0).getTime());
  return inOrder.map(entry => entry.view);
}

/** @param {Message} message */
function messageView({ fields, received_at: at }) {
  return h('li.stack.tight', h('div.row', h('strong', 'They wrote'), h('span.soft', when(at))), record(fields));
}

/** @param {Draft} draft */
function draftView(draft) {
  return h(
    'li.stack.tight',
    h('div.row', h('strong', draft.channel), badge(draft.status), h('span.soft', when(draft.sent_at ?? draft.created_at))),
    draft.subject && h('p', draft.subject),
    draft.message ? h('p.text', draft.message) : record(draft.data),
  );
}
