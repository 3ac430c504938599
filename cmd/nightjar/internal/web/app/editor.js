// Editing a draft. What is typed is kept until it is saved or discarded, whatever becomes of the draft.
import { button } from './actions.js';
import { path } from './address.js';
import { messageOf, parse, send } from './api.js';
import { confirmed } from './dialog.js';
import { h } from './dom.js';
import { listsView, rowsFor, textLists } from './lists.js';
import { field, notice } from './parts.js';
import { update } from './render.js';
import { keepTyped, typed, typedNames } from './typed.js';

/** @import { CardStore } from './cards.js' */
/** @import { View } from './dom.js' */
/** @typedef {Record<keyof Content, string>} Texts */
/** @typedef {{digest: string, before: Texts, texts: Texts}} Edit The digest is that of the text before. */

const prefix = 'edit/';

/** @type {Map<string, Edit>} Editors in which nothing differs yet, and so nothing needs keeping. */
const untouched = new Map();

/** @param {Draft} draft */
export const isEditable = draft => draft.status === 'held' || draft.status === 'failed';

/** The drafts that have unsaved text. */
export const editedIds = () => typedNames().flatMap(name => (name.startsWith(prefix) ? [name.slice(prefix.length)] : []));

/**
 * @param {string} id
 * @returns {Edit | undefined}
 */
export function editOf(id) {
  const kept = typed(prefix + id);
  return kept ? JSON.parse(kept) : untouched.get(id);
}

/** @param {Draft} draft */
export function openEditor(draft) {
  const texts = {
    to: draft.to,
    subject: draft.subject,
    message: draft.message.replace(/\r\n?/g, '\n'), // as a textarea would
    data: draft.data === null ? '' : JSON.stringify(draft.data, null, 2),
  };
  untouched.set(draft.id, { digest: draft.digest, before: texts, texts });

  update(() => document.getElementById(`draft-${draft.id}`)?.querySelector('textarea')?.focus());
}

/** @param {string} id */
function closeEditor(id) {
  untouched.delete(id);
  keepTyped(prefix + id, '');
}

/** @param {Edit} edit */
function changesOf({ before, texts }) {
  const changed = Object.entries(texts).filter(([name, text]) => text !== before[/** @type {keyof Texts} */ (name)]);
  return Object.fromEntries(changed);
}

/**
 * @param {Draft} draft
 * @param {CardStore} store
 */
async function save(draft, store) {
  const edit = editOf(draft.id);
  if (!edit) return;
  const changes = changesOf(edit);

  try {
    if ('data' in changes) changes.data = parse(changes.data.trim() || 'null');
    if (Object.keys(changes).length > 0) {
      store.takeOwn(await send('PATCH', path('outbox', draft.id), { ...changes, digest: draft.digest }));
    }
  } catch (error) {
    store.problems.set(draft.id, error instanceof SyntaxError ? `The data is not JSON: ${error.message}` : messageOf(error));
    return;
  }

  store.problems.delete(draft.id);
  store.unread.delete(draft.id);
  const now = editOf(draft.id) ?? edit;
  const typedMeanwhile = JSON.stringify(now.texts) !== JSON.stringify(edit.texts);
  if (typedMeanwhile) {
    keepTyped(prefix + draft.id, JSON.stringify({ digest: store.drafts.get(draft.id)?.digest, before: edit.texts, texts: now.texts }));
  } else {
    closeEditor(draft.id);
  }
}

/**
 * @param {Draft} draft
 * @param {Edit} edit
 * @param {CardStore} store
 * @param {View} current is the draft's text as it now stands
 */
export function editorView(draft, edit, store, current) {
  const latest = () => editOf(draft.id) ?? edit;

  /**
   * @param {keyof Texts} name
   * @param {string} text
   */
  function keep(name, text) {
    const now = latest();
    keepTyped(prefix + draft.id, JSON.stringify({ ...now, texts: { ...now.texts, [name]: text } }));
  }

  /** @param {keyof Texts} name */
  function attributes(name) {
    /** @param {{target: HTMLInputElement}} event */
    const oninput = ({ target }) => keep(name, target.value);
    return { name, value: edit.texts[name], oninput, rows: rowsFor(edit.before[name]) };
  }

  function dataView() {
    const json = field('Data, as JSON', h('textarea', attributes('data')));
    const hasLists = textLists(edit.before.data).some(([, entries]) => entries.length > 0);
    if (!hasLists) return json;

    const lists = listsView(
      () => latest().texts.data,
      text => keep('data', text),
    );
    return [lists, h('details.small', h('summary', 'All the data'), json)];
  }

  async function cancel() {
    const hasChanges = Object.keys(changesOf(edit)).length > 0;
    if (hasChanges && !(await confirmed('Discard your text?', 'It was not saved.', 'Discard'))) return;
    store.problems.delete(draft.id);
    closeEditor(draft.id);
  }

  const changedElsewhere = draft.digest !== edit.digest;
  let warning = '';
  if (!isEditable(draft)) {
    warning = `This draft is now ${draft.status}, with the text above. Yours is below, and was not saved.`;
  } else if (changedElsewhere) {
    warning = 'This draft was changed elsewhere, to the text above. Yours is below, and saving puts it in its place.';
  }

  // An empty Message would invite text that the receiver of such a draft does not read.
  const isOnlyData = edit.before.data && !edit.before.message && !edit.texts.message;
  const saveLabel = changedElsewhere ? 'Save mine' : 'Save';
  return h(
    'div.stack.editor',
    warning && [current, notice('flagged', warning)],
    field('To', h('input', attributes('to'))),
    field('Subject', h('input', attributes('subject'))),
    !isOnlyData && field('Message', h('textarea', attributes('message'))),
    edit.before.data && dataView(),
    h(
      'div.row',
      isEditable(draft) && button(saveLabel, () => save(draft, store), { class: 'primary', subject: draft.id }),
      button('Cancel', cancel, { subject: draft.id }),
    ),
  );
}
