// A short message at the foot of the screen.
import { h } from './dom.js';
import { update } from './render.js';

let message = '';
let timer = 0;

/** @param {string} text */
export function toast(text) {
  message = text;
  update();

  clearTimeout(timer);
  timer = setTimeout(
    () => {
      message = '';
      update();
    },
    3000 + 50 * text.length,
  );
}

export const toastView = () => h('div', { id: 'toast', role: 'status' }, message);
