// Pieces that several pages are made of.
import { h } from './dom.js';
import { tone, words } from './format.js';

/** @import { View, Attributes } from './dom.js' */

/** @type {(state: string, text?: string) => View} */
export const badge = (state, text = words(state)) => h('span.badge', { class: tone(state) }, text);

/** @type {(state: string, ...text: View[]) => View} */
export const notice = (state, ...text) => h('div.notice', { class: tone(state) }, text);

/** @type {(title: string, hint?: View) => View} */
export const empty = (title, hint) => h('p.empty', h('strong', title), hint);

/** @type {(label: string, control: View) => View} */
export const field = (label, control) => h('label.field', h('span', label), control);

/** @type {(label: View, attributes: Attributes) => View} */
export const checkbox = (label, attributes) => h('label.check', h('input', { type: 'checkbox', ...attributes }), h('span', label));

/** @type {(title: View, ...body: View[]) => View} */
export const section = (title, ...body) => h('section.card.stack', h('h2', title), body);

/** @type {(title: View, line: View, ...controls: View[]) => View} */
export const heading = (title, line, ...controls) => h('header.heading', h('div', h('h1.row', title), h('p.soft', line)), controls);

/** @typedef {Array<[name: string, value: View]>} Pairs */

/** @type {(pairs: Pairs) => View} */
function definitions(pairs) {
  const given = pairs.filter(([, value]) => value || value === 0);
  return given.map(([name, value]) => h('div', { key: name }, h('dt', name), h('dd', value)));
}

/** @type {(pairs: Pairs) => View} Names and values in two columns, without the empty ones. */
export const facts = pairs => h('dl.facts', definitions(pairs));

/** @type {(pairs: Pairs) => View} */
export const figures = pairs => h('dl.card.figures', definitions(pairs));

/**
 * Shows any JSON value as text, with nothing left out.
 * @param {unknown} value
 * @param {(text: string) => View} show is given each text and number
 * @returns {View}
 */
export function record(value, show = text => text) {
  if (value === '') return h('span.soft', 'empty');
  if (typeof value === 'string') return h('span.text', show(value));
  if (typeof value !== 'object' || value === null || JSON.isRawJSON?.(value)) return h('code', show(JSON.stringify(value)));

  const members = Object.entries(value);
  if (members.length === 0) return h('span.soft', 'none');
  if (Array.isArray(value)) {
    const entries = value.map(member => h('li', record(member, show)));
    return h('ol.list', entries);
  }
  return facts(members.map(([name, member]) => [name, record(member, show)]));
}

/**
 * @template Row
 * @typedef {[name: string, className: string, cell: (row: Row) => View]} Column
 */

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string | number} keyOf
 */
export function table(columns, rows, keyOf) {
  const headers = columns.map(([name, className]) => h('th', { scope: 'col', class: className }, name));
  const lines = rows.map((row, i) => {
    const cells = columns.map(([name, className, cell]) => h('td', { class: className, 'data-name': name }, cell(row)));
    return h('tr', { key: keyOf(row, i) }, cells);
  });
  return h('table', h('thead', h('tr', headers)), h('tbody', lines));
}

/**
 * A part that opens. What is in it is described only while it is open.
 * @param {Set<string>} opened the keys of the parts that are open
 * @param {string} key
 * @param {View} summary
 * @param {() => View} body
 * @param {() => void} [onOpen]
 */
export function fold(opened, key, summary, body, onOpen) {
  /** @param {Event} event */
  function toggle(event) {
    event.preventDefault();
    if (opened.delete(key)) return;
    opened.add(key);
    onOpen?.();
  }
  const open = opened.has(key);
  return h('details.fold', { key, open }, h('summary', { onclick: toggle }, summary), open && h('div.stack', body()));
}

/** @typedef {string | [value: string, label: string]} Option */

/**
 * The chosen value is always among the options.
 * @param {Option[]} options
 * @param {string} chosen
 * @param {(value: string) => void} onChoice
 */
export function select(options, chosen, onChoice) {
  const pairs = options.map(option => (Array.isArray(option) ? option : [option, option]));
  if (!pairs.some(([value]) => value === chosen)) pairs.push([chosen, chosen]);

  /** @param {{target: HTMLSelectElement}} event */
  const onchange = event => onChoice(event.target.value);
  const entries = pairs.map(([value, label]) => h('option', { key: value, value }, label));
  return h('select', { value: chosen, onchange }, entries);
}
