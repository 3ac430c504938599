// The one update path: change some state, call update, and the whole page is described again.
import { patch } from './dom.js';
import { buttonUnderPointer, guardIfNew } from './pointer.js';

/** @import { View } from './dom.js' */

/** @type {() => View} */
let describe = () => null;
/** @type {Array<() => void>} */
const afterDrawing = [];
let scheduled = false;
let drawing = false;

/** @param {() => View} view describes the whole page from the current state */
export function mount(view) {
  describe = view;
  update();
}

/**
 * Draws the page once the current task is done. Event handlers need not call it.
 * @param {() => void} [then] runs once the document is up to date
 */
export function update(then) {
  if (then) afterDrawing.push(then);
  if (scheduled) return;
  scheduled = true;
  setTimeout(draw); // not a microtask, which would run between a checkbox's click and its change
}

/** Tells a change of focus that drawing causes from one that the user makes. */
export const isDrawing = () => drawing;

function draw() {
  scheduled = false;
  drawing = true;
  try {
    const focusPath = pathToFocus();
    const hovered = buttonUnderPointer();

    patch(/** @type {Element} */ (document.querySelector('#app')), describe(), () => update());
    restoreFocus(focusPath);
    for (const then of afterDrawing.splice(0)) then();
    guardIfNew(hovered);
  } finally {
    drawing = false;
  }
}

/** Lists the focused element, and then those around it that can take the focus. */
function pathToFocus() {
  const path = [];
  let element = document.activeElement;
  while (element instanceof HTMLElement && element !== document.body) {
    path.push(element);
    element = element.parentElement?.closest('[tabindex]') ?? null;
  }
  return path;
}

/**
 * An element loses the focus when it is moved or removed.
 * @param {HTMLElement[]} path
 */
function restoreFocus(path) {
  if (document.activeElement !== document.body) return;
  path.find(element => element.isConnected)?.focus({ preventScroll: true });
}
