// Adding a file to a batch job's input, after a look at its items.
import { act, button, isBusy, plainButton } from './actions.js';
import { path, queryString } from './address.js';
import { messageOf, send } from './api.js';
import { h } from './dom.js';
import { clipped, counted } from './format.js';
import { facts, field, notice, section } from './parts.js';
import { toast } from './toast.js';

/** @typedef {{file: File, preview?: Upload, problem?: string}} Chosen */

/** @type {Map<string, Chosen>} By job, so that it outlives a search on the job's page. */
const chosenFiles = new Map();

/** @param {string} job */
export function uploadPanel(job) {
  /**
   * @param {File} file
   * @param {boolean} preview
   * @returns {Promise<Upload>}
   */
  const upload = (file, preview) => send('POST', path('jobs', job, 'files') + queryString({ name: file.name, preview }), file);

  /** @param {{target: HTMLInputElement}} event */
  function choose({ target }) {
    const file = target.files?.[0];
    target.value = ''; // so that choosing the same file again counts as a change
    if (!file) return;

    act('preview', async () => {
      try {
        chosenFiles.set(job, { file, preview: await upload(file, true) });
      } catch (error) {
        chosenFiles.set(job, { file, problem: messageOf(error) });
      }
    });
  }

  /** @param {File} file */
  async function add(file) {
    const added = await upload(file, false);
    chosenFiles.delete(job);
    toast(`Saved as ${added.path}. The next run reads it.`);
  }

  /** @param {Chosen} chosen */
  function previewView({ file, preview, problem }) {
    if (!preview) return notice('failed', problem);

    const items = preview.items.map(fields => h('li', facts(preview.fields.map(name => [name, clipped(fields[name] ?? '', 200)]))));
    const more = preview.count > items.length ? `; here are the first ${items.length}` : '';
    return [
      h('p', h('strong', file.name), ` has ${counted(preview.count, 'item')} (${preview.format})${more}. Nothing is saved yet.`),
      preview.warnings.map(warning => notice('caution', warning)),
      h('ol.ruled.preview', { tabindex: 0, 'aria-label': 'The file’s first items' }, items),
      h(
        'div.row',
        button('Add this file', () => add(file), { class: 'primary', disabled: preview.count === 0 }),
        plainButton('Discard', () => chosenFiles.delete(job)),
      ),
    ];
  }

  function view() {
    const chosen = chosenFiles.get(job);
    return section(
      'Add a file',
      field('You see its items before anything is saved.', h('input', { type: 'file', disabled: isBusy('preview'), onchange: choose })),
      isBusy('preview') ? h('p.soft', { role: 'status' }, 'Reading the file…') : chosen && previewView(chosen),
    );
  }

  return { view };
}
