// The few seconds in which a decision can be taken back.
import { act, button } from './actions.js';
import { h } from './dom.js';
import { update } from './render.js';

export const undoSeconds = 6;

/**
 * @typedef {object} Offer
 * @property {string} text says what was decided
 * @property {() => unknown} undo
 * @property {() => unknown} [commit] runs when the time is over, for what the daemon could not take back
 */

/** @type {Map<number, Offer>} */
const offers = new Map();
let lastId = 0;

/** @param {Offer} offer */
export function offerUndo(offer) {
  lastId++;
  const id = lastId;
  offers.set(id, offer);
  setTimeout(() => expire(id), undoSeconds * 1000);
  update();
}

/** @param {number} id */
function expire(id) {
  const commit = offers.get(id)?.commit;
  offers.delete(id);
  if (commit) act(`commit ${id}`, commit);
  update();
}

// A phone may never wake a hidden tab, so what waits for its time is carried out now.
document.addEventListener('visibilitychange', () => {
  for (const [id, offer] of offers) {
    if (document.hidden && offer.commit) expire(id);
  }
});

export function undoView() {
  return [...offers].map(([id, offer]) => {
    async function undo() {
      offer.commit = undefined;
      try {
        await offer.undo();
      } finally {
        offers.delete(id);
      }
    }
    return h('div.undo', { key: id, role: 'status' }, h('span', offer.text), button('Undo', undo, { subject: String(id) }));
  });
}
