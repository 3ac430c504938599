// Shows the page that the address names, in the frame that all pages share.
import { button } from './actions.js';
import { currentAddress, link, path } from './address.js';
import { isOperator, loadSession, send, session } from './api.js';
import { confirmed, dialogView } from './dialog.js';
import { h } from './dom.js';
import { findingsPage } from './findings.js';
import { moment, number } from './format.js';
import { itemsPage } from './items.js';
import { jobPage } from './job.js';
import { jobsPage } from './jobs.js';
import { connect, follow, live } from './live.js';
import { nightPage } from './night.js';
import { outboxPage } from './outbox.js';
import { empty } from './parts.js';
import { mount, update } from './render.js';
import { runPage } from './run.js';
import { runsPage } from './runs.js';
import { sendingPage } from './sending.js';
import { toastView } from './toast.js';
import { forgetAllTyped, hasTyped } from './typed.js';
import { undoView } from './undo.js';

/** @import { View } from './dom.js' */

/**
 * A page keeps its own state. load reads it from the API, as often as it may have
 * changed, and view describes it. view is called only after a load has succeeded.
 * @typedef {object} Page
 * @property {() => string} title
 * @property {() => Promise<unknown>} load
 * @property {() => View} view
 * @property {() => number | undefined} [pollMs] how soon to load again when there is no event
 * @property {(event: KeyboardEvent) => void} [onKey]
 */
/** @typedef {{id: string, query: Record<string, string>}} Address */

/** @type {Record<string, (address: Address) => Page>} */
const reviewerPages = { outbox: outboxPage, sending: sendingPage, items: itemsPage };
/** @type {typeof reviewerPages} */
const operatorPages = {
  ...reviewerPages,
  night: nightPage,
  runs: address => (address.id ? runPage(address) : runsPage(address)),
  jobs: address => (address.id ? jobPage(address) : jobsPage()),
  findings: findingsPage,
};

const tabs = () => (isOperator() ? ['Night', 'Outbox', 'Runs', 'Jobs', 'Findings'] : ['Outbox', 'Sending', 'Items']);

/** @type {{page: Page, name: string, id: string, hash: string} | null} Null until the page has loaded. */
let shown = null;

/**
 * @param {string} name
 * @param {Address} address
 * @returns {Page}
 */
function makePage(name, address) {
  const pages = isOperator() ? operatorPages : reviewerPages;
  if (Object.hasOwn(pages, name)) return pages[name](address);
  return {
    title: () => 'Not shown',
    load: async () => {},
    view: () => h('div.card', empty('There is no such page', !isOperator() && 'A reviewer sees only drafts and items.')),
  };
}

/** The page before stays on the screen until the new one has loaded, so that a search box keeps its focus. */
function navigate() {
  const { hash } = location;
  const address = currentAddress();
  /** @type {Page | undefined} */
  let page;

  async function load() {
    if (!session.name) await loadSession();
    const name = address.name || tabs()[0].toLowerCase();
    page ??= makePage(name, address);
    try {
      await page.load();
    } catch (error) {
      if (hash === location.hash && shown?.page !== page) shown = null;
      throw error;
    }
    if (hash !== location.hash || shown?.page === page) return;

    const onlyFiltersChanged = shown?.name === name && shown.id === address.id;
    shown = { page, name, id: address.id, hash };
    if (!onlyFiltersChanged) update(goToTop);
  }
  follow({ load, pollMs: () => page?.pollMs?.() });
}

function goToTop() {
  document.querySelector('main')?.focus({ preventScroll: true });
  scrollTo(0, 0);
}

async function signOut() {
  if (hasTyped() && !(await confirmed('Sign out?', 'Text that you have not saved is then deleted.', 'Sign out'))) return;
  await send('DELETE', path('session'));
  forgetAllTyped();
  location.replace('/signin');
}

/** @param {string} label */
function tab(label) {
  const name = label.toLowerCase();
  const count = name === 'outbox' && live.waiting > 0 && h('span.count', { id: 'waiting' }, number(live.waiting));
  return h('a', { href: link([name]), 'aria-current': shown?.name === name && 'page' }, label, count);
}

function header() {
  const isLive = live.connected && !live.problem;
  const state = isLive ? 'live' : live.problem ? 'offline' : 'connecting';
  return h(
    'header.top',
    h('a.brand', { href: '#/' }, h('img', { src: '/open/icon.svg', alt: '', width: 26, height: 26 }), 'Nightjar'),
    h('nav', { 'aria-label': 'Pages' }, session.name && tabs().map(tab)),
    !isOperator() && h('span.soft.small.who', session.name),
    h('span.badge', { id: 'link', role: 'status', class: isLive ? 'good' : 'warn' }, state),
    button('Sign out', signOut, { id: 'signout', class: 'quiet' }),
  );
}

function view() {
  document.title = `${shown?.page.title() ?? (live.problem ? 'Not shown' : 'Loading')} · Nightjar`;
  const failure = live.problem && h('div.card', empty('This page cannot be shown', `${live.problem} It is tried again by itself.`));
  const stale = shown && live.problem && `${live.problem} This page is as of ${moment(live.loadedAt)}.`;
  return [
    header(),
    h('main', { key: `${shown?.name}/${shown?.id}`, tabindex: -1, 'data-address': shown?.hash }, shown ? shown.page.view() : failure),
    h('div.overlay', stale && h('div.stale', { role: 'alert' }, stale), toastView(), undoView()),
    dialogView(),
  ];
}

addEventListener('hashchange', navigate);
addEventListener('keydown', event => shown?.page.onKey?.(event));
mount(view);
navigate();
connect();
