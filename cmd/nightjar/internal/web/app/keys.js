// Deciding by keyboard. A letter decides only on a card that the keyboard itself chose,
// so that words typed after a click, or into no field at all, do nothing.
import { heldDrafts, toggleSelected } from './card.js';
import { h } from './dom.js';
import { isReady } from './draft.js';
import { editOf, isEditable, openEditor } from './editor.js';
import { isDrawing, update } from './render.js';

/** @import { Review } from './outbox.js' */

const shortcuts = { j: 'next', k: 'previous', x: 'select', a: 'approve', e: 'edit', r: 'reject' };

/** @type {Element | null} The card, or the draft on one, that the keyboard chose. */
let chosen = null;
/** Whether the person seems to be writing. Even j and k are then off, until Tab or Escape. */
let isWriting = false;
let isPointerDown = false;

addEventListener('pointerdown', ({ target }) => {
  isPointerDown = true;
  chosen = null;
  isWriting = target instanceof Element && target.matches('[data-card] *, [data-card]') && !target.closest('button, input, a');
});
// A tap moves the focus only after the finger has left, but before the click.
for (const name of ['click', 'keydown']) {
  addEventListener(
    name,
    () => {
      isPointerDown = false;
    },
    { capture: true },
  );
}

addEventListener('focusin', ({ target }) => {
  if (target === chosen) return;
  const isCard = target instanceof Element && target.matches('[data-card], .draft');
  chosen = isCard && !isPointerDown && !isDrawing() ? target : null;
  if (chosen) isWriting = false;
});

/** @param {number} step */
function move(step) {
  const cards = [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll('[data-card]'))];
  const current = cards.findIndex(card => card.contains(document.activeElement));
  const next = current < 0 ? cards[0] : (cards[current + step] ?? cards[current]);
  next?.focus({ preventScroll: true });
  next?.scrollIntoView({ block: 'start' });
  chosen = next ?? null;
}

/**
 * @param {string} key
 * @param {Element} element
 * @param {Review} review
 */
function decide(key, element, review) {
  const whole = review.store.cards.find(card => card.key === element.closest('[data-card]')?.getAttribute('data-card'));
  if (!whole) return;
  const card = { ...whole, drafts: whole.drafts.filter(draft => !element.id || element.id === `draft-${draft.id}`) };
  const held = heldDrafts(card);
  const ready = held.length > 0 && held.every(draft => isReady(draft, review));
  const editable = card.drafts.filter(draft => isEditable(draft) && !editOf(draft.id));

  if (key === 'x') toggleSelected(card, review);
  if (key === 'a' && ready) review.decisions.approve(held);
  if (key === 'r' && ready) review.decisions.reject(held);
  if (key === 'e' && editable.length > 0) openEditor(editable.find(draft => draft.message) ?? editable[0]);
}

/**
 * @param {KeyboardEvent} event
 * @param {Review} review
 */
export function onKey(event, review) {
  const { key, target } = event;
  const isInField = target instanceof Element && target.closest('dialog, textarea, select, input:not([type=checkbox])');
  if (isInField || event.ctrlKey || event.metaKey || event.altKey) return;

  if (key === 'Escape' || key === 'Tab') isWriting = false;
  if (key.length > 1 || key === ' ' || isWriting) return;

  if (key === 'j' || key === 'k') {
    move(key === 'j' ? 1 : -1);
  } else if (Object.hasOwn(shortcuts, key) && chosen && chosen === target) {
    if (!event.repeat) decide(key, chosen, review);
  } else {
    isWriting = true;
    return;
  }
  event.preventDefault();
  update();
}

export function keysView() {
  const entries = Object.entries(shortcuts).map(([key, what], i) => [i > 0 && ' · ', h('kbd', key), ` ${what}`]);
  return h('p.keys.soft.small', entries, '. After a click on text or any other letter, these are off until ', h('kbd', 'Esc'), '.');
}
