// The Outbox page: drafts to approve, edit or reject, one or many.
import { get, jobNames, list, path, send } from './api.js';
import { DraftCard } from './draft.js';
import { h } from './dom.js';
import { clipped, counted } from './format.js';
import { paced } from './live.js';
import { button, confirmed, empty, filters, heading, toast } from './parts.js';

const statuses = [['', 'Open'], 'held', 'failed', 'unknown', 'sent', 'rejected', 'expired'];
const atOnce = 50;

export async function outboxPage({ query }) {
  const cards = [], filter = { job: query.job, run: query.run, status: query.status, all: query.all };
  const picked = () => cards.filter(card => card.picked);
  const box = h('input', { type: 'checkbox', onchange: () => cards.forEach(card => card.pick(box.checked)) });
  const approve = button('Approve', () => decide('approve', 'They will be sent as shown, in your name.'), '.primary');
  const reject = button('Reject', () => decide('reject', 'They will never be sent.'));
  const count = h('span');
  const toolbar = h('div.toolbar.row', h('label.row', box, count), h('div.row.end', approve, reject));
  const drafts = h('div.sections');
  const none = h('div.card', empty(query.status ? `No draft is ${query.status}` : 'Nothing waits for you', 'What a job wants to send appears here first.'));
  const more = button('Show more', load, '.more');

  function drawToolbar() {
    const n = picked().length, held = cards.filter(card => card.draft.status === 'held').length;
    count.textContent = n ? `${n} selected` : `Select all ${held}`;
    Object.assign(box, { checked: n > 0 && n === held, indeterminate: n > 0 && n < held });
    approve.disabled = reject.disabled = !n;
    toolbar.hidden &&= held < 2; // once there it stays, so that nothing moves under the pointer
    none.hidden = cards.length > 0;
  }

  // Drafts come oldest first, so new ones join at the end.
  async function load() {
    const page = await list(path('outbox'), { ...filter, expand: true, limit: atOnce, after: cards.at(-1)?.draft.id });
    for (const draft of page.value.filter(d => !cards.some(card => card.draft.id === d.id))) {
      cards.push(new DraftCard(draft, () => { drawToolbar(); sync(); }));
      drafts.append(cards.at(-1).element);
    }
    more.hidden = !page.next;
    drawToolbar();
  }

  const sync = paced(async () => {
    const open = new Map((await get(path('outbox'), { ...filter, limit: 1000 })).map(draft => [draft.id, draft]));
    for (const card of cards.filter(card => !card.settled)) card.heard(open.get(card.draft.id) ?? await get(path('outbox', card.draft.id)));
    if (more.hidden) await load();
    drawToolbar();
  }, 500);

  async function decide(action, consequence) {
    const chosen = picked(), verb = action === 'approve' ? 'Approve' : 'Reject';
    const untraced = chosen.flatMap(card => card.draft.untraced ?? []);
    if (action === 'approve' && untraced.length) consequence += ` There is no source for ${clipped([...new Set(untraced)].map(text => `“${text}”`).join(', '), 300)}.`;
    if (!await confirmed(`${verb} ${counted(chosen.length, 'draft')}?`, consequence, verb)) return;
    try {
      const decided = await send('POST', path('outbox', action), { drafts: chosen.map(({ draft: { id, digest } }) => ({ id, digest })) });
      chosen.forEach((card, i) => card.heard(decided[i]));
    } catch (error) {
      if (error.status !== 409) throw error;
      toast(`None was decided: ${error.message}`);
      await Promise.all(chosen.map(card => card.reload()));
    }
    drawToolbar();
    sync();
  }

  toolbar.hidden = true;
  const [jobs] = await Promise.all([jobNames(), load()]);
  const keys = h('p.keys.soft.small', 'With the keyboard on a draft: ', Object.entries({ j: 'next', k: 'previous', x: 'select', a: 'approve', e: 'edit', r: 'reject' })
    .map(([key, what], i) => [i > 0 && ' · ', h('kbd', key), ' ' + what]));
  return {
    title: 'Outbox', on: { outbox: sync },
    body: [
      heading('Outbox', query.run ? `The drafts of run ${query.run.slice(0, 8)}.` : 'A held draft leaves only when you approve it.',
        filters(['outbox'], query, ['job', 'Job', [['', 'All jobs'], ...jobs]], ['status', 'Status', statuses])),
      toolbar, drafts, none, more, cards.length > 0 && keys,
    ],
  };
}
