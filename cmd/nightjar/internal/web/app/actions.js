// Buttons whose work takes time.
import { messageOf } from './api.js';
import { h } from './dom.js';
import { refresh } from './live.js';
import { update } from './render.js';
import { toast } from './toast.js';

/** @import { Attributes } from './dom.js' */

/** @type {Set<string>} The names of the actions under way. */
const underWay = new Set();

/** @param {string} name */
export const isBusy = name => underWay.has(name);

/**
 * Does some work, unless work of that name is under way, and then loads the page again.
 * What goes wrong is shown.
 * @param {string} name
 * @param {() => unknown} work
 */
export async function act(name, work) {
  if (underWay.has(name)) return;
  underWay.add(name);
  update();

  try {
    await work();
    await refresh();
  } catch (error) {
    toast(messageOf(error));
    refresh();
  }
  underWay.delete(name);
  update();
}

/**
 * A button that shows that its work is under way, and takes no second press meanwhile.
 * @param {string} label
 * @param {() => unknown} work
 * @param {Attributes & {subject?: string}} options are attributes. subject tells it from buttons with the same label.
 */
export function button(label, work, { subject = '', ...attributes } = {}) {
  const name = `${label} ${subject}`;
  return h('button', { type: 'button', 'aria-busy': isBusy(name) && 'true', onclick: () => act(name, work), ...attributes }, label);
}

/**
 * A button that makes no request of its own, or whose progress is shown elsewhere.
 * @param {string} label
 * @param {() => unknown} onclick
 * @param {Attributes} attributes
 */
export const plainButton = (label, onclick, attributes = {}) => h('button', { type: 'button', onclick, ...attributes }, label);
