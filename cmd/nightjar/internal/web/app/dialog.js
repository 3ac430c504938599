// A question that must be answered before anything else.
import { h } from './dom.js';
import { update } from './render.js';

/** @import { View } from './dom.js' */
/** @typedef {{label: string, primary?: boolean, disabled?: boolean}} Choice */
/** @typedef {{title: string, body: () => View, choices: () => Choice[]}} Question */

/** @type {(Question & {resolve: (label: string) => void, opener: Element | null}) | null} */
let open = null;

/**
 * @param {Question} question
 * @returns {Promise<string>} the label that was chosen, or '' for none
 */
export function ask(question) {
  if (open) return Promise.resolve('');
  return new Promise(resolve => {
    open = { ...question, resolve, opener: document.activeElement };
    update(() => document.querySelector('dialog')?.showModal());
  });
}

/**
 * @param {string} title
 * @param {string} detail
 * @param {string} label
 */
export async function confirmed(title, detail, label) {
  return Boolean(await ask({ title, body: () => h('p.soft', detail), choices: () => [{ label, primary: true }] }));
}

/** @param {string} label */
function answer(label) {
  const question = open;
  open = null;
  // The dialog leaves the document in one step with this update, so that the pointer's guard sees what it covered.
  update(() => {
    if (question?.opener instanceof HTMLElement) question.opener.focus({ preventScroll: true });
    question?.resolve(label);
  });
}

export function dialogView() {
  if (!open) return null;

  /** @param {Choice} choice */
  const choiceButton = ({ label, primary, disabled }) =>
    h('button', { type: 'button', class: primary && 'primary', disabled, onclick: () => answer(label) }, label);
  // Back comes first, so that it has the focus unless there is a field, and a stray Enter decides nothing.
  const back = h('button', { type: 'button', onclick: () => answer('') }, 'Back');
  return h(
    'dialog.card',
    { 'aria-label': open.title, oncancel: () => answer('') },
    h('div.stack', h('h2', open.title), open.body(), h('div.row', back, open.choices().map(choiceButton))),
  );
}
