// What a person can decide about drafts. Each decision carries the digest of the text
// that was shown, and can be undone for a few seconds.
import { path } from './address.js';
import { isOperator, maxLimit, messageOf, send } from './api.js';
import { ask, confirmed } from './dialog.js';
import { h } from './dom.js';
import { browserZone, clipped, counted, moment } from './format.js';
import { refresh } from './live.js';
import { checkbox, field } from './parts.js';
import { update } from './render.js';
import { toast } from './toast.js';
import { keepTyped, keptField, typed } from './typed.js';
import { offerUndo, undoSeconds } from './undo.js';

/** @import { CardStore } from './cards.js' */

/** How much longer than the offer to undo an approved draft waits, so that a last-moment Undo still arrives. */
const marginSeconds = 2;

/** @type {Map<string, string>} What is happening to each draft whose decision has no answer yet. */
const inFlight = new Map();

/** @param {DraftSummary} draft */
export const progressOf = draft => inFlight.get(draft.id);

/**
 * @param {DraftSummary[]} drafts
 * @param {string} progress is '' once it is over
 */
function setProgress(drafts, progress) {
  for (const { id } of drafts) {
    if (progress) {
      inFlight.set(id, progress);
    } else {
      inFlight.delete(id);
    }
  }
  update();
}

/** @param {DraftSummary[]} drafts */
function nameOf(drafts) {
  if (drafts.length > 1) return counted(drafts.length, 'draft');
  return `the draft for ${clipped(drafts[0].to || drafts[0].channel, 40)}`;
}

/** @param {DraftSummary[]} drafts */
const reasonName = drafts => `reason/${drafts[0].id}`;

export class Decisions {
  /** @param {CardStore} store */
  constructor(store) {
    this.store = store;
  }

  /**
   * Sends one decision. A refusal is shown, and stays on the drafts that it is about.
   * @param {string} action
   * @param {DraftSummary[]} drafts
   * @param {object} [options]
   * @returns {Promise<DraftSummary[]>} those that were decided
   */
  async send(action, drafts, options) {
    let done = 0;
    setProgress(drafts, 'Waiting for the daemon…');
    try {
      while (done < drafts.length) {
        const named = drafts.slice(done, done + maxLimit).map(({ id, digest }) => ({ id, digest }));
        this.store.takeDecided(await send('POST', path('outbox', action), { drafts: named, ...options }));
        done += named.length;
      }
    } catch (error) {
      const left = drafts.slice(done);
      const problem = messageOf(error);
      const named = left.filter(draft => problem.includes(draft.id));
      for (const { id } of named.length ? named : left) this.store.problems.set(id, problem);
      for (const { id } of named) this.store.selected.delete(id);
      toast(left.length > 1 && named.length ? `${counted(left.length, 'draft')} were not decided: ${problem}` : problem);
    }
    setProgress(drafts, '');
    refresh();
    return drafts.slice(0, done);
  }

  /**
   * Makes a decision at once, which the daemon can take back by holding the drafts again.
   * @param {string} verb
   * @param {string} action
   * @param {DraftSummary[]} drafts
   * @param {object} options
   */
  async decideNow(verb, action, drafts, options) {
    const decided = await this.send(action, drafts, options);
    if (decided.length > 0) offerUndo({ text: `${verb} ${nameOf(decided)}.`, undo: () => this.hold(decided) });
    return decided;
  }

  /**
   * Makes a decision that the daemon could not take back, so it waits here until the time to undo is over.
   * @param {string} text
   * @param {DraftSummary[]} drafts
   * @param {() => unknown} commit
   */
  decideSoon(text, drafts, commit) {
    setProgress(drafts, text);
    offerUndo({ text, commit, undo: () => setProgress(drafts, '') });
  }

  /**
   * @param {DraftSummary[]} drafts
   * @param {Date} [at]
   */
  approve(drafts, at) {
    const requests = Math.ceil(drafts.length / maxLimit);
    const delay = `${undoSeconds + marginSeconds * requests}s`; // not a time, since this device's clock may be wrong
    return this.decideNow('Approved', 'approve', drafts, { delay, at });
  }

  /** @param {DraftSummary[]} drafts */
  async approveLater(drafts) {
    let text = '';
    /** @param {{target: HTMLInputElement}} event */
    function oninput({ target }) {
      text = target.value;
    }
    const isComing = () => new Date(text).getTime() > Date.now();
    const choice = await ask({
      title: `When should ${nameOf(drafts)} leave?`,
      body: () => [
        field(`No earlier than (${browserZone})`, h('input', { type: 'datetime-local', oninput })),
        h(
          'p.soft.small',
          isComing() ? `${moment(text)}, or when the channel next sends after that.` : 'Choose a time that is yet to come.',
        ),
      ],
      choices: () => [{ label: 'Approve for then', primary: true, disabled: !isComing() }],
    });
    if (choice) await this.approve(drafts, new Date(text));
  }

  /** @param {DraftSummary[]} drafts */
  hold(drafts) {
    return this.send('hold', drafts);
  }

  /**
   * Asks why, and what is to follow.
   * @param {DraftSummary[]} drafts
   */
  async reject(drafts) {
    const shown = drafts.flatMap(({ id }) => this.store.drafts.get(id) ?? []);
    const isOneItem = shown.length === drafts.length && shown.every(draft => draft.item && draft.item === shown[0].item);
    const address = isOneItem && isOperator() && shown.find(draft => draft.to.includes('@') && !draft.to.includes(','))?.to;
    const canRemember = isOperator() && shown.length === drafts.length && shown.every(draft => draft.job && draft.job === shown[0].job);
    const extras = { remember: false, suppress: false };
    const reason = () => typed(reasonName(drafts))?.trim() ?? '';

    /** @type {(name: keyof typeof extras, label: string) => import('./dom.js').View} */
    const extra = (name, label) => checkbox(label, { checked: extras[name], onchange: () => Reflect.set(extras, name, !extras[name]) });
    const choice = await ask({
      title: `Reject ${nameOf(drafts)}?`,
      body: () => [
        field('Why? For a redraft, the model reads this.', h('textarea', { name: 'reason', rows: 3, ...keptField(reasonName(drafts)) })),
        canRemember && extra('remember', `Keep the reason as a lesson for ${shown[0].job}`),
        address && extra('suppress', `Never write to ${address} again`),
      ],
      choices: () => {
        const reject = { label: 'Reject', primary: true, disabled: extras.remember && !reason() };
        return isOneItem ? [{ label: 'Redraft', disabled: !reason() || extras.suppress }, reject] : [reject];
      },
    });
    if (!choice) return;

    const options = { reason: reason(), redraft: choice === 'Redraft', remember: extras.remember };
    const forgetReason = () => keepTyped(reasonName(drafts), '');
    const canBeHeldAgain = !options.redraft && !extras.remember && !extras.suppress && shown.every(draft => draft.status === 'held');
    if (canBeHeldAgain) {
      const decided = await this.decideNow('Rejected', 'reject', drafts, options);
      if (decided.length > 0) forgetReason();
      return;
    }

    this.decideSoon(`${options.redraft ? 'Sending back' : 'Rejecting'} ${nameOf(drafts)}…`, drafts, async () => {
      const decided = await this.send('reject', drafts, options);
      if (decided.length > 0) forgetReason();
      if (extras.suppress) await send('POST', path('suppressions'), { address, reason: options.reason });
    });
  }

  /** @param {Draft} draft */
  async retry(draft) {
    const warning = 'It may have arrived already. Check the other end first.';
    if (draft.status === 'unknown' && !(await confirmed('Send it again?', warning, 'Send again'))) return;
    this.decideSoon(`About to send ${nameOf([draft])} again…`, [draft], () => this.send('retry', [draft]));
  }

  /** @param {Draft} draft */
  arrived(draft) {
    this.decideSoon(`Marking ${nameOf([draft])} as arrived…`, [draft], () => this.send('arrived', [draft]));
  }
}
