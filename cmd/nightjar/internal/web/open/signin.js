// Trades the token for a cookie, and goes on to the page that was asked for.
const form = /** @type {HTMLFormElement} */ (document.querySelector('form'));
const field = /** @type {HTMLInputElement} */ (document.querySelector('#token'));
const problem = /** @type {HTMLElement} */ (document.querySelector('#problem'));

const enter = () => location.replace(`/${location.hash}`);

/**
 * @param {string} token
 * @returns {Promise<string>} why it was refused, or '' if it was taken
 */
async function openSession(token) {
  const wrong = 'That is not the token.';
  if (!/^[ -~]+$/.test(token)) return wrong; // no header can carry it

  try {
    const reply = await fetch('/api/v1/session', { method: 'POST', headers: { Authorization: `Bearer ${token}` } });
    if (reply.ok) return '';
    return reply.status === 401 ? wrong : (await reply.json()).error;
  } catch {
    return 'The daemon does not answer.';
  }
}

/** @param {string} token */
async function signIn(token) {
  const refusal = await openSession(token);
  if (!refusal) {
    enter();
    return;
  }
  problem.textContent = refusal;
  problem.hidden = false;
  field.select();
}

form.addEventListener('submit', event => {
  event.preventDefault();
  signIn(field.value.trim());
});

if (location.hash.startsWith('#token=')) {
  const token = decodeURIComponent(location.hash.slice('#token='.length));
  history.replaceState(null, '', location.pathname);
  signIn(token);
} else {
  // A link from another site arrives without the cookie, though the browser has one.
  fetch('/', { method: 'HEAD', redirect: 'manual' }).then(reply => reply.ok && enter());
}
