// One card: all the drafts of an item, beside the item as it stood when they were written.
import { link } from './address.js';
import { isOperator } from './api.js';
import { h } from './dom.js';
import { draftView, heldButtons, isReady } from './draft.js';
import { findingView } from './findings.js';
import { clipped, when } from './format.js';
import { facts, fold, notice } from './parts.js';
import { update } from './render.js';

/** @import { Review } from './outbox.js' */

/** On a narrow screen the source is folded, so that a card fits it. */
const narrow = matchMedia('(max-width: 60rem)');
narrow.addEventListener('change', () => update());

/** @param {Card} card */
export const heldDrafts = card => card.drafts.filter(draft => draft.status === 'held');

/**
 * @param {Card} card
 * @param {Review} review
 */
export function toggleSelected(card, review) {
  const { selected } = review.store;
  const ready = heldDrafts(card).filter(draft => isReady(draft, review));
  const wasSelected = ready.every(draft => selected.has(draft.id));
  for (const draft of ready) {
    if (wasSelected) {
      selected.delete(draft.id);
    } else {
      selected.set(draft.id, draft);
    }
  }
}

/** @param {Item} item */
const fieldsView = item => h('div.fields', { tabindex: 0 }, facts(Object.entries(item.fields ?? {})));

/**
 * The longest value of an item is most likely what its sender wrote.
 * @param {Item} item
 */
const gistOf = item => Object.values(item.fields ?? {}).reduce((a, b) => (b.length > a.length ? b : a), '');

/**
 * @param {Card} card
 * @param {Review} review
 */
function sourceView({ key, drafts }, review) {
  const newest = drafts[drafts.length - 1];
  const { job, run, item, source, source_now: sourceNow } = newest;
  const bySource = Map.groupBy(drafts, draft => JSON.stringify(draft.source?.fields));
  const findings = [...new Map(drafts.flatMap(draft => draft.findings ?? []).map(f => [f.seq, f])).values()];
  const blockersWereMended = findings.some(f => f.severity === 'blocker') && !drafts.some(draft => draft.finding);

  const links = [h('a', { href: link(['jobs', job]) }, job), run && [' · ', h('a', { href: link(['runs', run], { item }) }, 'transcript')]];
  const origin = job && isOperator() ? links : job || 'The report';
  const body = () => [
    h('p.small', origin, source && h('span.soft', ' · ', source.source)),
    [...bySource.values()].map(([first, ...others]) => [
      bySource.size > 1 &&
        h('h3.label', `As it stood for ${[first, ...others].map(draft => draft.channel).join(', ')}, `, when(first.created_at)),
      first.source && fieldsView(first.source),
    ]),
    sourceNow && [h('h3.label', 'As it stands now'), fieldsView(sourceNow)],
    source && review.histories.view(job, source),
    findings.length > 0 && [h('h3.label', 'Findings'), findings.map(f => findingView(f))],
    blockersWereMended && h('p.soft.small', 'No blocker was still open when these drafts were made.'),
  ];

  const unread = source?.fields?.unread_attachments || source?.fields?.unread;
  const summary = [h('span.label', 'Source '), source && clipped(gistOf(source), 200)];
  return h(
    'aside.stack',
    sourceNow && notice('flagged', 'The item has changed since this was drafted.'),
    unread && notice('flagged', h('strong', 'The model could not read: '), unread),
    narrow.matches ? fold(review.opened, `source ${key}`, summary, body) : [h('h3.label', 'Source'), body()],
  );
}

/**
 * @param {Card} card
 * @param {Review} review
 */
export function cardView(card, review) {
  const [first] = card.drafts;
  const held = heldDrafts(card);
  const title = first.source?.contact || first.source?.fields?.reply_address || first.item || first.job || 'The report';
  const selectedCount = held.filter(draft => review.store.selected.has(draft.id)).length;
  const box = h('input', {
    type: 'checkbox',
    'aria-label': `Select ${title}`,
    checked: selectedCount > 0 && selectedCount === held.length,
    indeterminate: selectedCount > 0 && selectedCount < held.length,
    disabled: !held.some(draft => isReady(draft, review)),
    onchange: () => toggleSelected(card, review),
  });

  const hasSeveral = card.drafts.length > 1;
  const suffix = ['', ` ${held[0]?.channel}`, ' both'][held.length] ?? ` all ${held.length}`;
  const all = hasSeveral && held.length > 0 && heldButtons(held, review, suffix);
  const drafts = card.drafts.map(draft => draftView(draft, review, hasSeveral));
  return h(
    'article.card.review',
    { key: card.key, 'data-card': card.key, tabindex: 0, 'aria-label': title },
    h('header.row', box, h('h2', clipped(title, 80)), h('span.end.soft.small.made', when(first.created_at))),
    sourceView(card, review),
    h('div.ruled.drafts', drafts),
    hasSeveral && h('footer.row.decide', all && [all.approve, all.later, all.reject]),
  );
}
