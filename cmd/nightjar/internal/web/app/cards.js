// The state of the Outbox page: which cards are on it, and what the person has seen and selected.
import { path } from './address.js';
import { get, getList, maxLimit } from './api.js';
import { editedIds, isEditable } from './editor.js';

const cardsPerPage = 20;
const idsPerRequest = 200;

/** @param {Draft} draft */
export const isSettled = draft => ['sent', 'rejected', 'expired'].includes(draft.status);

/** @param {Draft} draft What a person weighs when they decide. */
const substance = draft => JSON.stringify([draft.digest, draft.reason, draft.source_now?.fields]);

/**
 * A card keeps its place, and a draft its card, for as long as the page is open, even
 * once the filter no longer picks them. So nothing moves when a draft is decided.
 */
export class CardStore {
  /** @type {Map<string, string[]>} The ids of each card's drafts, in the page's order. */
  idsByCard = new Map();
  /** @type {Map<string, Draft>} */
  drafts = new Map();
  /** @type {Set<string>} Drafts that changed on the screen, and cannot be approved until that is acknowledged. */
  unread = new Set();
  /** @type {Map<string, DraftSummary>} Each as it was when it was selected. Some may be on no card yet. */
  selected = new Map();
  /** @type {Map<string, string>} Why the last request about a draft was refused. */
  problems = new Map();
  /** How much the filter picks. */
  counts = { total: 0, drafts: 0, held: 0 };
  wanted = cardsPerPage;
  hasMore = false;

  /** @param {Query} filter */
  constructor(filter) {
    this.filter = filter;
  }

  /** @returns {Card[]} */
  get cards() {
    return [...this.idsByCard].map(([key, ids]) => ({ key, drafts: ids.flatMap(id => this.drafts.get(id) ?? []) }));
  }

  async load() {
    /** @type {Cards} */
    const { cards, ...counts } = await get(path('outbox', 'cards'), { ...this.filter, limit: this.wanted });
    this.counts = counts;
    this.hasMore = counts.total > cards.length && this.wanted < maxLimit;
    for (const card of cards) this.addCard(card);

    const picked = new Set(cards.flatMap(card => card.drafts.map(draft => draft.id)));
    const mayChange = [...this.drafts.values()].filter(draft => draft.status !== 'sent' && !draft.replaced_by).map(draft => draft.id);
    await this.loadOthers([...new Set([...mayChange, ...editedIds()])].filter(id => !picked.has(id)));
  }

  /**
   * Reads drafts that the filter does not pick. One that has unsaved text and can no
   * longer take it gets a card, since the text could not be found otherwise.
   * @param {string[]} ids
   */
  async loadOthers(ids) {
    for (let start = 0; start < ids.length; start += idsPerRequest) {
      const id = ids.slice(start, start + idsPerRequest).join();
      /** @type {{rows: Draft[]}} */
      const { rows } = await getList(path('outbox'), { id, expand: true }, idsPerRequest);
      for (const draft of rows) {
        if (this.drafts.has(draft.id)) {
          this.takeNews(draft);
        } else if (!isEditable(draft)) {
          this.addCard({ key: draft.id, drafts: [draft] });
        }
      }
    }
  }

  /** @param {Card} card */
  addCard({ key, drafts }) {
    const ids = this.idsByCard.get(key) ?? [];
    const hadApproveButton = ids.some(id => this.drafts.get(id)?.status === 'held');
    for (const draft of drafts) {
      if (!this.drafts.has(draft.id)) {
        ids.push(draft.id);
        if (hadApproveButton) this.unread.add(draft.id);
      }
      this.takeNews(draft);
    }
    if (ids.length > 0) this.idsByCard.set(key, ids);
  }

  /** @param {Draft} draft as someone else may have left it */
  takeNews(draft) {
    const before = this.drafts.get(draft.id);
    const wasOpenToDecide = before && isEditable(before) && before.status === draft.status;
    if (before && (before.digest !== draft.digest || (wasOpenToDecide && substance(before) !== substance(draft)))) {
      this.unread.add(draft.id);
    }
    this.takeOwn(draft);
  }

  /** @param {Draft} draft as this tab's own request left it */
  takeOwn(draft) {
    const selected = this.selected.get(draft.id);
    if (draft.status !== 'held' || selected?.digest !== draft.digest || this.unread.has(draft.id)) this.selected.delete(draft.id);
    this.drafts.set(draft.id, draft);
  }

  /** @param {Draft[]} drafts from the answer to a decision, which has no sources */
  takeDecided(drafts) {
    for (const draft of drafts) {
      const shown = this.drafts.get(draft.id);
      this.selected.delete(draft.id);
      this.problems.delete(draft.id);
      if (shown) this.takeOwn({ ...shown, ...draft });
    }
  }

  extend() {
    this.wanted = Math.min(this.wanted + cardsPerPage, maxLimit);
  }
}
