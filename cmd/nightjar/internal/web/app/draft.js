// One draft on its card.
import { plainButton } from './actions.js';
import { isSettled } from './cards.js';
import { progressOf } from './decisions.js';
import { h } from './dom.js';
import { editOf, editorView, isEditable, openEditor } from './editor.js';
import { clipped, when } from './format.js';
import { badge, facts, fold, notice, record } from './parts.js';

/** @import { View } from './dom.js' */
/** @import { Review } from './outbox.js' */

/**
 * Reports whether a draft can be approved as it stands on the screen.
 * @param {DraftSummary} draft
 * @param {Review} review
 */
export const isReady = (draft, { store }) => !progressOf(draft) && !editOf(draft.id) && !store.unread.has(draft.id);

/**
 * Returns what marks the given figures in a text.
 * @param {string[]} figures
 * @returns {(text: string) => View}
 */
function marker(figures) {
  if (figures.length === 0) return text => text;

  const longestFirst = figures.toSorted((a, b) => b.length - a.length);
  const escaped = longestFirst.map(figure => figure.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&'));
  const pattern = new RegExp(`(?<!\\d)(${escaped.join('|')})(?!\\d)`); // so that 10 is not marked in 2010
  const title = 'No source: the model may have made this up';
  return text => text.split(pattern).map((part, i) => (i % 2 === 1 ? h('mark', { title }, part) : part));
}

/**
 * All that would be sent.
 * @param {Content} content
 * @param {string[]} untraced
 */
function contentView({ to, subject, message, data }, untraced = []) {
  const marked = marker(untraced);
  return [
    (to || subject) &&
      facts([
        ['To', to && marked(to)],
        ['Subject', subject && h('strong', marked(subject))],
      ]),
    message && h('p.text', marked(message)),
    data !== null && h('div.data', record(data, marked)),
  ];
}

/** @type {Record<string, string>} */
const eventWords = {
  create: 'Drafted',
  approve: 'Approved',
  reject: 'Rejected',
  retry: 'Sent again',
  edit: 'Edited',
  hold: 'Held',
  arrived: 'Marked as arrived',
  warn: 'Warning',
  expire: 'Expired',
  replace: 'Replaced',
  send: 'Tried',
  sent: 'Sent',
  postpone: 'Postponed',
  fail: 'Failed',
  unknown: 'No clear answer',
  reply: 'Answered',
  remind: 'Reminder due',
};

/** @param {DraftEvent} event */
function eventView({ at, action, by, note, before }) {
  return h(
    'li',
    h('strong', eventWords[action] ?? action),
    by !== 'nightjar' && ` by ${by}`,
    h('span.soft', ' · ', when(at)),
    note && h('p.text', note),
    before && h('details', h('summary', 'The text before'), h('div.stack.tight', contentView(before))),
  );
}

/**
 * Says what has become of a draft, or will.
 * @param {Draft} draft
 * @returns {View}
 */
function outcome(draft) {
  const mayHaveArrived = draft.history?.some(event => event.action === 'unknown');
  const whatLeft = mayHaveArrived ? 'An earlier try may have arrived.' : 'Nothing was sent.';
  const beingRedone = draft.source?.status === 'pending' && ' Its item is to be done again.';
  const replaced = draft.replaced_by ? ' A new draft took its place.' : beingRedone;
  switch (draft.status) {
    case 'approved':
      return draft.send_at ? ['Approved. It leaves ', when(draft.send_at), '.'] : 'Approved, and waiting.';
    case 'sending':
      return 'Sending.';
    case 'sent':
      return ['Sent. ', when(draft.sent_at)];
    case 'rejected':
      return [`Rejected. ${whatLeft}`, replaced];
    case 'expired':
      return [`Expired. ${whatLeft}`, replaced];
    default:
      return null;
  }
}

/**
 * The buttons for held drafts: one alone, or all of a card.
 * @param {Draft[]} drafts
 * @param {Review} review
 * @param {string} [suffix] says how many the buttons are for
 */
export function heldButtons(drafts, review, suffix = '') {
  const { decisions } = review;
  const disabled = !drafts.every(draft => isReady(draft, review));
  return {
    approve: plainButton(`Approve${suffix}`, () => decisions.approve(drafts), { class: 'primary', disabled }),
    later: plainButton('Later…', () => decisions.approveLater(drafts), { disabled }),
    reject: plainButton(`Reject${suffix}`, () => decisions.reject(drafts), { disabled }),
  };
}

/**
 * Each button has a place of its own in the list, so no element ever changes what it does.
 * @param {Draft} draft
 * @param {Review} review
 * @param {boolean} withSiblings says that the card has buttons for all its drafts
 */
function buttons(draft, review, withSiblings) {
  const { decisions } = review;
  const { status } = draft;
  const disabled = Boolean(progressOf(draft));
  const held = status === 'held' ? heldButtons([draft], review) : null;
  const isStuck = status === 'failed' || status === 'unknown';
  const neverArrived = !draft.history?.some(event => event.action === 'unknown');
  const canBeHeld = ['approved', 'rejected', 'expired'].includes(status) && neverArrived && !draft.replaced_by;
  return [
    held?.approve,
    !withSiblings && held?.later,
    status === 'unknown' && plainButton('It arrived', () => decisions.arrived(draft), { disabled }),
    isStuck && plainButton('Send again', () => decisions.retry(draft), { disabled: !isReady(draft, review) }),
    isEditable(draft) && plainButton('Edit', () => openEditor(draft), { disabled }),
    held?.reject,
    canBeHeld && plainButton(status === 'approved' ? 'Hold' : 'Hold again', () => decisions.hold([draft]), { disabled }),
    (isStuck || status === 'approved') && plainButton('Reject', () => decisions.reject([draft]), { disabled }),
  ];
}

/**
 * What a person should know before they decide. It stays in view while they edit.
 * @param {Draft} draft
 * @param {Review} review
 */
function cautions(draft, { store }) {
  const untraced = isSettled(draft) ? [] : (draft.untraced ?? []);
  const reasonNamesThem = untraced.every(text => draft.reason.includes(text));
  const figures = untraced.map((text, i) => [i > 0 && ', ', h('code', text)]);
  const isUnread = store.unread.has(draft.id) && !isSettled(draft) && !editOf(draft.id);
  const acknowledge = plainButton('I have read it', () => store.unread.delete(draft.id));
  return [
    isUnread && notice('flagged', h('div.row.compact', 'This draft is new or has changed. Read it again before you decide.', acknowledge)),
    draft.finding && notice('flagged', h('strong', 'The verifier objects. '), draft.finding),
    !reasonNamesThem && notice('flagged', h('strong', 'No source for '), figures, '. The model may have made that up.'),
    draft.reason && notice(draft.status === 'held' ? 'flagged' : draft.status, draft.reason),
  ];
}

/**
 * @param {Draft} draft
 * @param {Review} review
 * @param {boolean} withSiblings says that the card has buttons for all its drafts
 */
export function draftView(draft, review, withSiblings) {
  const { id, replaced } = draft;
  const edit = editOf(id);
  const content = contentView(draft, draft.untraced ?? []);
  const problem = review.store.problems.get(id);
  const progress = progressOf(draft);
  const status = progress ?? outcome(draft);
  const actions = !edit && buttons(draft, review, withSiblings);

  const history = draft.history ?? [];
  const lastPerson = history.findLast(event => event.by !== 'nightjar');
  const historyTitle = lastPerson ? `${eventWords[lastPerson.action] ?? lastPerson.action} by ${lastPerson.by}` : 'History';
  const historyView = () => [h('ol.stack.tight', history.map(eventView)), facts([['The receiver said', clipped(draft.receipt, 500)]])];
  const replacedView = () => replaced && [replaced.reason && notice('rejected', replaced.reason), contentView(replaced)];

  return h(
    'section.draft.stack',
    {
      key: id,
      id: `draft-${id}`,
      class: isSettled(draft) && 'settled',
      tabindex: -1,
      'aria-label': `Draft for ${draft.channel}`,
      'aria-busy': progress && 'true',
    },
    h(
      'header.row',
      h('h3', draft.channel),
      draft.status !== 'held' && badge(draft.status),
      draft.kind !== 'message' && badge(draft.kind),
      Boolean(draft.reminder) && badge('note', 'reminder'),
      withSiblings && h('div.row.end.compact.minor', actions),
    ),
    cautions(draft, review),
    edit ? editorView(draft, edit, review.store, content) : h('div.stack.content', content),
    replaced && h('div.small', fold(review.opened, `replaced ${id}`, 'The draft that it replaces', replacedView)),
    history.length > 1 && h('div.small', fold(review.opened, `history ${id}`, historyTitle, historyView)),
    problem && h('p.problem', { role: 'alert' }, problem),
    status && h('p.soft.small', { role: 'status', class: progress && 'working' }, status),
    !withSiblings && actions && h('div.row.decide', actions),
  );
}
