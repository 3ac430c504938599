// Editing the lists of texts in a draft's data, such as a thread's posts, with a field for each entry.
// The data's JSON stays the only state, so these fields and the JSON's own cannot drift apart.
import { plainButton } from './actions.js';
import { parse } from './api.js';
import { confirmed } from './dialog.js';
import { h } from './dom.js';
import { field } from './parts.js';
import { update } from './render.js';

/**
 * Finds the members of a JSON object that are lists of texts. JSON that is half typed has none.
 * @param {string} json
 * @returns {Array<[name: string, entries: string[]]>}
 */
export function textLists(json) {
  try {
    const members = Object.entries(parse(json));
    return members.filter(([, value]) => Array.isArray(value) && value.every(entry => typeof entry === 'string'));
  } catch {
    return [];
  }
}

/**
 * How many rows a textarea needs for a text.
 * @param {string} text
 */
export function rowsFor(text) {
  const lines = text.split('\n').length + Math.floor(text.length / 80);
  return Math.min(Math.max(lines + 2, 4), 18);
}

/**
 * @param {() => string} read returns the data's JSON as it now stands
 * @param {(json: string) => void} write
 */
export function listsView(read, write) {
  /**
   * @param {string} name
   * @param {(entries: string[]) => string[]} changed
   */
  function change(name, changed) {
    const data = parse(read());
    data[name] = changed(data[name]);
    write(JSON.stringify(data, null, 2));
  }

  /**
   * @param {string} name
   * @param {string} text
   * @param {number} i
   */
  function entryView(name, text, i) {
    /** @param {{target: HTMLTextAreaElement}} event */
    const oninput = ({ target }) => change(name, entries => entries.with(i, target.value));

    async function remove() {
      if (text && !(await confirmed(`Remove entry ${i + 1}?`, text, 'Remove'))) return;
      change(name, entries => entries.toSpliced(i, 1));
      update();
    }

    return h(
      'div.stack.tight.entry',
      field(`${name}: ${i + 1}`, h('textarea', { value: text, oninput, rows: rowsFor(text) })),
      h('div.row.minor', h('span.soft.small', `Length: ${[...text].length}`), plainButton('Remove', remove, { class: 'end' })),
    );
  }

  return textLists(read()).map(([name, entries]) =>
    h(
      'div.stack',
      { key: name },
      entries.map((text, i) => entryView(name, text, i)),
      h(
        'div.row.minor',
        plainButton(`Add to ${name}`, () => change(name, now => [...now, ''])),
      ),
    ),
  );
}
