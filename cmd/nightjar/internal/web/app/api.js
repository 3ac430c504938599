// Calls the API.
import { path, queryString } from './address.js';

const readTimeoutMs = 15_000;
const writeTimeoutMs = 60_000;

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {number} status is 0 if there was no answer
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export const messageOf = error => (error instanceof Error ? error.message : String(error));

/**
 * Reads JSON. A number too long for JavaScript keeps its digits, so that a draft shows what it will send.
 * @param {string} text
 */
export function parse(text) {
  /** @type {(name: string, value: unknown, context?: {source: string}) => unknown} */
  const keepDigits = (_, value, context) => {
    const isTooLong = Number.isInteger(value) && !Number.isSafeInteger(value);
    return isTooLong && context && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  };
  return JSON.parse(text, keepDigits);
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function request(url, options) {
  let reply;
  let text;
  try {
    reply = await fetch(url, options);
    text = await reply.text();
  } catch {
    const doubt = options.method ? ' It may have taken the request; the page will show that once it is back.' : '';
    throw new ApiError(`The daemon does not answer.${doubt}`, 0);
  }

  if (reply.status === 401) location.replace(`/signin${location.hash}`);
  const value = reply.headers.get('Content-Type') === 'application/json' ? parse(text) : null;
  if (!reply.ok) throw new ApiError(value?.error ?? `The server answered ${reply.status}.`, reply.status);
  return { value, next: reply.headers.get('Link')?.match(/<(.*)>/)?.[1] };
}

let writesEnded = 0;

/**
 * Changes something. A file is sent as it is, and any other body as JSON.
 * @param {string} method
 * @param {string} url
 * @param {object} [body]
 */
export async function send(method, url, body) {
  const isFile = body instanceof Blob;
  try {
    const { value } = await request(url, {
      method,
      body: isFile ? body : JSON.stringify(body),
      headers: { 'Content-Type': isFile ? 'application/octet-stream' : 'application/json' },
      signal: isFile ? null : AbortSignal.timeout(writeTimeoutMs),
      keepalive: document.hidden, // so that it outlives a tab that is closing
    });
    return value;
  } finally {
    writesEnded++;
  }
}

/**
 * Reads one page, and the address of the next if there is one. An answer that a write
 * overtook is asked for again, or it would put the old state back on the screen.
 * @param {string} url
 */
async function getPage(url) {
  for (;;) {
    const before = writesEnded;
    const page = await request(url, { signal: AbortSignal.timeout(readTimeoutMs) });
    if (writesEnded === before) return page;
  }
}

/**
 * @param {string} url
 * @param {Query} query
 */
export const get = async (url, query = {}) => (await getPage(url + queryString(query))).value;

/**
 * Is get, but null if there is no such thing.
 * @param {string} url
 */
export async function getIfThere(url) {
  try {
    return await get(url);
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  }
}

/** The most records that the API gives or takes at once. */
export const maxLimit = 1000;

/**
 * Reads the start of a list, over as many pages as that takes.
 * @param {string} url
 * @param {Query} query
 * @param {number} count
 */
export async function getList(url, query, count) {
  const rows = [];
  /** @type {string | undefined} */
  let next = url + queryString({ ...query, limit: Math.min(count, maxLimit) });
  while (next && rows.length < count) {
    const page = await getPage(next);
    rows.push(...page.value);
    next = page.next;
  }
  return { rows, hasMore: Boolean(next) };
}

/** @type {Session} Who is signed in. It is filled in before any page is shown. */
export const session = { name: '', role: 'reviewer', jobs: [] };

export const isOperator = () => session.role === 'operator';

export async function loadSession() {
  Object.assign(session, await get(path('session')));
}
