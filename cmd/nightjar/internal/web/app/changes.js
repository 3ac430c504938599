// The files that a run changed in its workdir, and putting them back.
import { act, button } from './actions.js';
import { link, path } from './address.js';
import { get, getIfThere, send } from './api.js';
import { confirmed } from './dialog.js';
import { h } from './dom.js';
import { counted, number } from './format.js';
import { badge, fold, notice, section } from './parts.js';

/** @param {string} patch a unified diff */
function patchView(patch) {
  /** @type {Record<string, string>} */
  const tones = { '+': 'good', '-': 'bad' };
  const lines = patch.split('\n').map(line => h('span', { class: tones[line[0]] }, line));
  return h('pre.patch', lines);
}

/** @param {string} run the id of a run */
export function changesPanel(run) {
  /** @type {Diff | null | undefined} It is read once, since a run that has ended changes nothing more. */
  let diff;
  /** @type {Set<string>} */
  const opened = new Set();
  /** @type {Map<string, string>} By path; '' for a file that has no text to compare. */
  const patches = new Map();
  /** @type {Map<string, Undone>} */
  const undone = new Map();

  async function load() {
    if (diff === undefined) diff = await getIfThere(path('runs', run, 'diff'));
  }

  /** @param {string} file */
  async function loadPatch(file) {
    /** @type {Diff} */
    const { files } = await get(path('runs', run, 'diff'), { path: file });
    patches.set(file, files?.[0]?.patch ?? '');
  }

  /**
   * @param {string[]} paths is empty for all
   * @param {boolean} force also overwrites what was changed after the run
   */
  async function undo(paths, force) {
    const detail = force
      ? 'It was changed after this run, and that change is overwritten.'
      : 'A file that was changed since is left alone.';
    if (!(await confirmed(`Put back ${paths[0] ?? 'all files'}?`, `${detail} This can be undone too.`, 'Put back'))) return;

    /** @type {Undone[]} */
    const results = await send('POST', path('runs', run, 'undo'), { paths, force });
    for (const result of results) undone.set(result.path, result);
  }

  /** @param {FileChange} file */
  function fileView(file) {
    const result = undone.get(file.path);
    const patch = patches.get(file.path);
    const summary = [h('code', file.path), ' ', badge(file.change), ' ', file.emptied && badge('failed', 'emptied')];
    const body = () => (patch ? patchView(patch) : h('p.soft', patch === undefined ? 'Loading…' : 'It has no text to compare.'));
    const isBack = result && result.outcome !== 'left';
    const undoButton = button(result?.later ? 'Put back anyway' : 'Put back', () => undo([file.path], Boolean(result?.later)), {
      subject: file.path,
    });
    return h(
      'li.item',
      { key: file.path },
      fold(opened, file.path, summary, body, () => act(`patch ${file.path}`, () => loadPatch(file.path))),
      result && !isBack && h('p.problem.small', result.reason),
      h('div.row.compact', isBack ? h('a', { href: result.undo && link(['runs', result.undo]) }, badge('ok', 'put back')) : undoButton),
    );
  }

  function view() {
    if (!diff || (diff.total === 0 && !diff.no_undo)) return null;
    const files = diff.files ?? [];
    return section(
      diff.total > 0 ? `${counted(diff.total, 'file')} changed` : 'Files',
      diff.no_undo && notice('caution', diff.no_undo),
      files.length > 0 && h('ul.ruled.preview', files.map(fileView)),
      diff.total > files.length && h('p.soft', `These are the first ${number(files.length)}; nightjar diff lists them all.`),
      files.length > 1 &&
        h(
          'div',
          button('Put back all', () => undo([], false)),
        ),
    );
  }

  return { load, view };
}
