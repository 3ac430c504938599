// One draft, beside what it came from. Its content never changes unannounced, and a
// decision carries the digest of the content that is on the screen.
import { get, parse, path, send } from './api.js';
import { fill, h, link } from './dom.js';
import { findingBlock } from './finding.js';
import { when } from './format.js';
import { act, badge, button, confirmed, facts, field, notice, record } from './parts.js';

const outcomes = { approved: 'Waiting to be sent.', sending: 'Sending.', sent: 'Sent.', rejected: 'Rejected. Nothing was sent.', expired: 'Expired. Nothing was sent.' };

export class DraftCard {
  constructor(draft, changed) {
    Object.assign(this, { draft, changed });
    this.box = h('input', { type: 'checkbox', 'aria-label': 'Select this draft', onchange: changed });
    this.content = h('div.stack');
    this.aside = h('aside.stack');
    this.footer = h('footer.stack');
    this.element = h('article.card.draft', { id: 'draft-' + draft.id, tabindex: 0, 'aria-label': `Draft for ${draft.channel}`, onkeydown: event => this.key(event) },
      this.content, this.aside, this.footer);
    this.draw();
  }

  get settled() { return ['sent', 'rejected', 'expired'].includes(this.draft.status); }
  get picked() { return this.box.checked && !this.box.disabled; }

  pick(on) {
    this.box.checked = on && !this.box.disabled;
    this.changed();
  }

  // heard takes news of the draft's status, but not of its content.
  heard({ status, reason }) {
    if (this.settled || status === this.draft.status && reason === this.draft.reason) return;
    Object.assign(this.draft, { status, reason });
    this.draw();
  }

  // reload shows the content as it is now, and says so if it differs.
  async reload() {
    const now = await get(path('outbox', this.draft.id)), differs = now.digest !== this.draft.digest;
    this.draft = now;
    if (differs) this.box.checked = false;
    this.draw(differs && 'This draft was changed elsewhere. Read it again before you decide.');
  }

  draw(warning) {
    const d = this.draft, held = d.status === 'held', stuck = d.status === 'failed' || d.status === 'unknown';
    if (this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    this.box.disabled = !held;
    this.box.checked &&= held;
    this.element.classList.toggle('settled', this.settled);
    fill(this.content, this.header(),
      d.finding && notice('flagged', h('strong', 'The verifier objects. '), d.finding),
      this.untraced(),
      (d.to || d.subject) && facts([['To', d.to], ['Subject', d.subject && h('strong', d.subject)]]),
      d.message && h('p.text', d.message),
      d.data !== null && [h('h3.label', d.kind === 'call' ? 'Arguments' : 'Data'), record(d.data)]);
    fill(this.aside, h('h3.label', 'Source'),
      h('p.small', d.job ? [h('a', { href: link('jobs', d.job) }, d.job), ' · '] : 'The report',
        d.run && h('a', { href: link('runs', d.run, { item: d.item }) }, 'transcript'), d.source && h('span.soft', ' · ', d.source.source)),
      d.source && facts(Object.entries(d.source.fields ?? {})),
      d.findings && [h('h3.label', 'Findings'), d.findings.map(f => findingBlock(f))],
      !d.finding && d.findings?.some(f => f.severity === 'blocker') && h('p.soft.small', 'No blocker was still open when this draft was made.'));
    this.buttons = {
      a: held && button('Approve', () => this.decide('approve'), '.primary'),
      retry: stuck && button('Send again', () => this.retry()),
      e: (held || d.status === 'failed') && button('Edit', () => this.edit()),
      r: (held || stuck || d.status === 'approved') && button('Reject', () => this.decide('reject')),
    };
    fill(this.footer, warning && notice('flagged', warning), d.reason && notice(held ? 'flagged' : d.status, d.reason),
      h('div.row', outcomes[d.status] && h('span.soft', { role: 'status' }, outcomes[d.status]), Object.values(this.buttons)));
  }

  header() {
    const d = this.draft;
    return h('header.row', this.box, h('h2', d.channel), badge(d.status), d.kind !== 'message' && badge(d.kind), h('span.end.soft.small', when(d.created_at)));
  }

  /** @returns {HTMLElement | false} a notice of the figures, links and addresses that have no source */
  untraced() {
    const texts = this.draft.untraced ?? [];
    return texts.length > 0 && notice('flagged', h('strong', 'No source for '), texts.map((text, i) => [i > 0 && ', ', h('code', text)]),
      '. The model may have made that up; check it before you approve.');
  }

  async decide(action) {
    try {
      this.heard(await send('POST', path('outbox', this.draft.id, action), { digest: this.draft.digest }));
    } catch (error) {
      if (error.status === 409) await this.reload();
      throw error;
    } finally {
      this.changed();
    }
  }

  async retry() {
    if (this.draft.status === 'failed' || await confirmed('Send it again?', 'It may have arrived already. Check the other end first.', 'Send again')) await this.decide('retry');
  }

  edit() {
    const d = this.draft, data = d.data === null ? '' : JSON.stringify(d.data, null, 2);
    const area = (name, value) => h('textarea', { name, value, rows: Math.min(Math.max(value.split('\n').length + 2, value ? 5 : 2), 18) });
    const inputs = { to: h('input', { name: 'to', value: d.to }), subject: h('input', { name: 'subject', value: d.subject }), message: area('message', d.message), data: area('data', data) };
    const before = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));
    const problem = h('p.problem', { role: 'alert' });
    const save = act(async () => {
      try {
        const edits = Object.fromEntries(Object.entries(inputs).filter(([name, input]) => input.value !== before[name]).map(([name, input]) => [name, input.value]));
        if ('data' in edits) edits.data = parse(edits.data.trim() || 'null');
        this.draft = await send('PATCH', path('outbox', d.id), { ...edits, digest: d.digest });
        this.draw();
        this.changed();
      } catch (error) { // what was typed stays
        fill(problem, error instanceof SyntaxError && 'The data is not JSON: ', error.message);
      }
    });
    this.box.disabled = true; // or "Approve" for many would send the text from before the edit
    this.pick(false);
    this.buttons = {};
    fill(this.content, this.header(), this.untraced(), field('To', inputs.to), field('Subject', inputs.subject), field('Message', inputs.message), data && field('Data, as JSON', inputs.data));
    fill(this.footer, problem, h('div.row', button('Save', save, '.primary'), button('Cancel', () => this.reload().then(this.changed))));
    (data && !d.message ? inputs.data : inputs.message).focus();
  }

  key(event) {
    if (event.target !== this.element || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key === 'j') this.element.nextElementSibling?.focus();
    else if (event.key === 'k') this.element.previousElementSibling?.focus();
    else if (event.key === 'x') this.pick(!this.picked);
    else if (this.buttons[event.key] && !event.repeat) this.buttons[event.key].click();
    else return;
    event.preventDefault();
  }
}
