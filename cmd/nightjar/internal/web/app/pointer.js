// Keeps a press that was meant for one thing from landing on a button that took its place.

const guardMs = 800;

let x = -1;
let y = -1;
for (const name of /** @type {const} */ (['pointermove', 'pointerdown'])) {
  addEventListener(
    name,
    event => {
      x = event.clientX;
      y = event.clientY;
    },
    { capture: true, passive: true },
  );
}

/** On a touch screen the pointer is where the last tap was. */
export function buttonUnderPointer() {
  const element = document.elementFromPoint(x, y)?.closest('button');
  return { element, label: element?.textContent, disabled: element?.disabled };
}

/**
 * Makes the button under the pointer ignore it for a moment, unless that same button was there before.
 * @param {ReturnType<typeof buttonUnderPointer>} before
 */
export function guardIfNew(before) {
  const { element, label, disabled } = buttonUnderPointer();
  if (!element || (element === before.element && label === before.label && disabled === before.disabled)) return;

  element.ariaDisabled = 'true';
  setTimeout(() => element.removeAttribute('aria-disabled'), guardMs);
}

addEventListener(
  'click',
  event => {
    const button = event.target instanceof Element && event.target.closest('button');
    const byPointer = event.detail > 0;
    const isSecondClick = event.detail > 1;
    if (button && byPointer && (isSecondClick || button.ariaDisabled)) {
      event.preventDefault();
      event.stopPropagation();
    }
  },
  { capture: true },
);
