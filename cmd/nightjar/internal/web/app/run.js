// The Run page: the transcript as it happens, and the verifier beside it.
import { button } from './actions.js';
import { link, path } from './address.js';
import { get, getIfThere, getList, maxLimit } from './api.js';
import { changesPanel } from './changes.js';
import { h } from './dom.js';
import { findingView } from './findings.js';
import { clipped, cost, counted, number, tally, tokens, took, when, words } from './format.js';
import { List } from './list.js';
import { badge, figures, heading, notice, section } from './parts.js';
import { cancelButton } from './runs.js';
import { Transcript } from './transcript.js';
import { verifierControls } from './verifier.js';

/** @import { Address, Page } from './main.js' */

const findingsPerPage = 100;

/**
 * @param {Address} address
 * @returns {Page}
 */
export function runPage({ id, query: { item } }) {
  const transcript = new Transcript();
  const changes = changesPanel(id);
  /** @type {Run} */
  let run;
  /** @type {JobDetail | null} Null if its file is gone. */
  let job = null;
  /** @type {List<Item>} */
  let failedItems;
  /** @type {ReturnType<typeof verifierControls>} */
  let verifier;
  /** @type {Finding[]} Every review, newest first. */
  let reviews = [];
  /** What the run's record was when the reviews were read. */
  let reviewsAsOf = '';
  let findingsShown = findingsPerPage;
  let stepsWanted = maxLimit;
  let hasMoreSteps = false;

  async function loadSteps() {
    const room = stepsWanted - transcript.length;
    const page = await getList(path('runs', id, 'steps'), { item, after: transcript.lastSeq }, Math.max(room, 1));
    if (room > 0) transcript.add(page.rows);
    hasMoreSteps = room > 0 ? page.hasMore : page.rows.length > 0;
  }

  /** @param {Run} now */
  async function loadReviews(now) {
    const asOf = JSON.stringify([now, transcript.lastSeq]);
    if (asOf === reviewsAsOf) return;
    /** @type {{rows: Finding[]}} */
    const { rows } = await getList(path('findings'), { run: id, all: true }, Infinity);
    reviews = rows.filter(review => !item || review.item === item);
    reviewsAsOf = asOf;
  }

  // The record is read first, so that a run which shows as ended has all its steps.
  async function load() {
    /** @type {Run} */
    const now = await get(path('runs', id));
    verifier ??= verifierControls(now.job);
    failedItems ??= new List(path('jobs', now.job, 'items'), { status: 'failed', run: now.id }, 50, failed => failed.key);

    [job] = await Promise.all([getIfThere(path('jobs', now.job)), loadSteps(), now.items.failed > 0 && failedItems.load()]);
    await Promise.all([loadReviews(now), now.ended_at && changes.load()]);
    run = now;
  }

  /** @param {string} key */
  const itemLink = key => h('a', { href: link(['runs', run.id], { item: key }) }, clipped(key, 60));

  function failuresView() {
    const { rows, hasMore } = failedItems;
    const triedSince = hasMore ? 0 : run.items.failed - rows.length;
    const entries = rows.map(failed => h('li', { key: failed.key }, itemLink(failed.key), h('p.text', failed.reason)));
    return section(
      `${counted(run.items.failed, 'item')} failed`,
      rows.length > 0 && h('ul.ruled', entries),
      triedSince > 0 && h('p.soft', `${number(triedSince)} of them came up again since; the job’s page shows how they stand.`),
      failedItems.moreButton(),
    );
  }

  function verifierView() {
    // The switch is for runs to come, so beside one that has ended it would mislead.
    const controls = !run.ended_at && job?.verifier && verifier(job.verifier);
    if (!controls && reviews.length === 0) return null;

    const notable = reviews.filter(review => review.finding || review.error);
    const counts = {
      found_nothing: reviews.length - notable.length,
      failed: reviews.filter(review => review.error).length,
      dropped: reviews.filter(review => review.finding && !review.accepted).length,
    };
    const accepted = reviews.filter(review => review.accepted).length;
    const showMore = () => {
      findingsShown += maxLimit;
    };
    const underWay = run.ended_at || hasMoreSteps ? [] : [...transcript.reviewsUnderWay.values()];
    const feed = [
      underWay.map(step => h('p.soft.small', { key: step.seq }, step.text, step.item && ` · ${clipped(step.item, 40)}`)),
      notable.slice(0, findingsShown).map(f => findingView(f, f.item && h('span.small', itemLink(f.item)))),
      notable.length > findingsShown && h('div', button('Show more findings', showMore)),
    ];
    return h(
      'aside.card.stack.verifier',
      controls || h('h2', 'Verifier'),
      h('p', h('strong', counted(accepted, 'finding')), tally(counts) && h('span.soft.small', ` · other reviews: ${tally(counts)}`)),
      h('div.feed.ruled', { role: 'log', tabindex: 0, 'aria-label': 'The verifier’s activity, newest first' }, feed),
    );
  }

  function transcriptView() {
    const showMore = () => {
      stepsWanted += maxLimit;
    };
    return h(
      'section.card.stack',
      h('div.row.spread', h('h2', 'Transcript'), item && h('a.small', { href: link(['runs', run.id]) }, 'Show every item')),
      transcript.view(Boolean(run.ended_at)),
      hasMoreSteps && button('Show more', showMore, { class: 'more' }),
    );
  }

  function view() {
    const title = [h('a', { href: link(['jobs', run.job]) }, run.job), badge(run.status), run.verified && badge('ok', 'verified')];
    const line = [`Run ${run.id.slice(0, 8)} · ${words(run.trigger)}`, run.attempt > 1 && ` · attempt ${run.attempt}`];
    return [
      heading(title, line, cancelButton(run)),
      run.reason && notice(run.status, run.reason),
      runFigures(run),
      run.items.failed > 0 && failuresView(),
      changes.view(),
      run.output && section('Output', h('pre', run.output)),
      h('div.beside', transcriptView(), verifierView()),
    ];
  }

  return { title: () => run.job, load, view, pollMs: () => (run?.ended_at ? undefined : 700) };
}

/** @param {Run} run */
function runFigures(run) {
  return figures([
    ['Started', when(run.started_at) ?? 'Not yet'],
    ['Took', took(run)],
    ['Items', tally(run.items)],
    ['Denied calls', run.denied || ''],
    ['Drafts', run.drafts > 0 && h('a', { href: link(['outbox'], { run: run.id, status: 'any' }) }, run.drafts)],
    ['Tokens', tokens(run.usage) > 0 && number(tokens(run.usage))],
    ['Cost', cost(run.usage)],
  ]);
}
