// Text that was typed and not yet saved. It is kept in the browser's storage, so that it
// outlives a link, a reload and a closed tab. Each tab works on its own copy.
import { session } from './api.js';

/** @type {Map<string, string> | undefined} */
let copy;

const prefix = () => `nightjar/${session.name}/`;

function texts() {
  if (!copy) {
    const stored = withStorage(storage => Object.entries(storage)) ?? [];
    const own = stored.filter(([key]) => key.startsWith(prefix()));
    copy = new Map(own.map(([key, text]) => [key.slice(prefix().length), text]));
  }
  return copy;
}

let storageFailed = false;

/**
 * @template T
 * @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    storageFailed = true; // it is switched off, or full
    return undefined;
  }
}

/** @param {string} name */
export const typed = name => texts().get(name);

export const typedNames = () => [...texts().keys()];

export const hasTyped = () => texts().size > 0;

/**
 * @param {string} name
 * @param {string} text is forgotten if it is empty
 */
export function keepTyped(name, text) {
  if (text) {
    texts().set(name, text);
    withStorage(storage => storage.setItem(prefix() + name, text));
  } else {
    texts().delete(name);
    withStorage(storage => storage.removeItem(prefix() + name));
  }
}

export function forgetAllTyped() {
  for (const name of typedNames()) keepTyped(name, '');
}

/**
 * The attributes of a text field whose text is kept.
 * @param {string} name
 */
export function keptField(name) {
  /** @param {{target: HTMLInputElement}} event */
  const oninput = event => keepTyped(name, event.target.value);
  return { value: typed(name) ?? '', oninput };
}

// Another tab may have saved or dropped its own text under the same name.
addEventListener('pagehide', () => {
  for (const [name, text] of copy ?? []) keepTyped(name, text);
});

addEventListener('beforeunload', event => {
  if (storageFailed && hasTyped()) event.preventDefault();
});
