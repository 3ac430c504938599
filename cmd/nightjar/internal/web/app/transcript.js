// A run's steps. Items run side by side, so each has a conversation of its own.
import { parse } from './api.js';
import { h } from './dom.js';
import { clipped, moment, words } from './format.js';
import { badge, empty, facts, fold, notice, record } from './parts.js';

/** @import { View } from './dom.js' */

const conversationsOpenAtFirst = 3;

export class Transcript {
  length = 0;
  lastSeq = 0;
  /** @type {Map<string, Step[]>} By item; '' is the run's own. */
  conversations = new Map();
  /** @type {Map<string, Step>} The step that began each review which has no result yet. */
  reviewsUnderWay = new Map();
  /** @type {Set<string>} */
  opened = new Set();

  /** @param {Step[]} steps */
  add(steps) {
    for (const step of steps) {
      this.length++;
      this.lastSeq = step.seq;

      const review = JSON.stringify([step.item, step.data?.verifier]);
      if (step.kind === 'finding') this.reviewsUnderWay.delete(review);
      if (step.kind === 'review' && step.data?.verifier) this.reviewsUnderWay.set(review, step);

      const conversation = this.conversations.get(step.item) ?? [];
      if (conversation.length === 0 && this.conversations.size < conversationsOpenAtFirst) this.opened.add(step.item);
      conversation.push(step);
      this.conversations.set(step.item, conversation);
    }
  }

  /** @param {boolean} ended */
  view(ended) {
    if (this.length === 0) return empty(ended ? 'This run recorded no steps' : 'Waiting for the first step');

    const conversations = [...this.conversations].map(([item, steps]) => {
      const list = () => h('ol.steps', steps.map(stepView));
      if (!item) return h('div', { key: '' }, list());

      const denied = steps.some(step => step.data?.decision === 'deny') && badge('denied');
      const blocker = steps.some(step => step.data?.severity === 'blocker') && badge('blocker');
      return fold(this.opened, item, [item, denied, blocker], list);
    });
    return h('div.ruled.conversations', conversations);
  }
}

/** @param {Step} step */
function stepView(step) {
  const [speaker, ...body] = describe(step);
  if (!speaker) return null;

  const label = h('span.label', { title: moment(step.ts) }, step.data?.subagent ? 'Sub-agent' : speaker);
  return h('li.step', { key: step.seq, 'data-kind': step.kind }, label, h('div.stack', body));
}

/**
 * Shows the start of a long text, and the rest when asked.
 * @param {string | undefined} text
 * @param {string} [title]
 */
const folded = (text, title) => text && h('details', h('summary', title ?? clipped(text.trim(), 200)), h('pre', text));

/**
 * @param {string} text
 * @returns {Record<string, unknown> | null} null unless it is a JSON object
 */
function objectIn(text) {
  try {
    const value = parse(text);
    return value?.constructor === Object ? value : null;
  } catch {
    return null;
  }
}

/** @param {{name: string, arguments: string}} call */
function callView(call) {
  const name = h('code', h('strong', call.name));
  const args = objectIn(call.arguments);
  if (!args) return [name, h('pre', call.arguments)];

  const { command, ...others } = args;
  if (typeof command !== 'string') return [name, record(args)];
  return [name, h('pre', command), Object.keys(others).length > 0 && record(others)];
}

/**
 * Lists the texts and numbers in a JSON value.
 * @param {unknown} value
 * @returns {string[]}
 */
const textsOf = value => (typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsOf) : [String(value)]);

/** @param {string} text */
function resultView(text) {
  const withoutTags = text.replace(/^<untrusted[^>\n]*>\n|\n<\/untrusted>\s*$/g, ''); // they are for the model
  const result = objectIn(withoutTags);
  if (!result) return folded(withoutTags);

  const { untrusted: _, ...fields } = result;
  const gist = Object.entries(fields).map(([name, value]) => `${words(name)}: ${textsOf(value).join(' ').trim() || 'empty'}`);
  return h('details', h('summary', clipped(gist.join(' · '), 200) || 'Done'), h('div.result', record(fields)));
}

/** @param {NonNullable<Step['data']>} data */
function gateView({ decision, rule, reason, grant }) {
  if (decision !== 'deny') return notice('ok', h('strong', `Allowed by ${rule}: `), reason);
  const lift = grant && h('div.small', 'The allow entry that lifts it: ', h('code', grant));
  return notice('failed', h('strong', `Denied by ${rule}: `), reason, lift);
}

/**
 * @param {Step} step
 * @returns {View[]} who speaks, and then what is said; nothing for a step that is not shown
 */
function describe({ kind, text, data = {} }) {
  switch (kind) {
    case 'user':
      return ['Prompt', folded(text)];
    case 'assistant':
      return ['Agent', folded(data.reasoning, 'Reasoning'), text && h('p.text', text), data.calls?.map(callView)];
    case 'tool':
      return ['Result', resultView(text)];
    case 'script':
      return [data.stream ?? 'Script', h('pre', text || '(no output)')];
    case 'gate':
      return ['Gate', gateView(data)];
    case 'hook': {
      const state = data.action === 'block' ? 'failed' : data.action ? 'note' : 'caution';
      return ['Hook', notice(state, h('strong', `${data.hook}, ${data.action ?? words(data.kind)}: `), text)];
    }
    case 'check':
      return [
        'Check',
        h('div.row', badge(data.exit_code ? 'failed' : 'ok', `exit ${data.exit_code}`), h('code', data.command)),
        folded(text),
      ];
    case 'draft':
      return [
        'Draft',
        facts([
          ['Channel', data.channel],
          ['To', data.to],
          ['Subject', data.subject],
        ]),
        folded(text),
      ];
    case 'finding':
      return data.accepted && data.verifier !== 'rules' ? ['Verifier', notice(data.severity, h('strong', `${data.severity}: `), text)] : [];
    case 'review':
      return data.gate ? ['Verifier', h('p.soft.small', text, data.reason && ` (${data.reason})`)] : [];
    default:
      return [kind, h('p.soft.text', text)];
  }
}
