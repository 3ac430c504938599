// Addresses of pages and of the API.

/**
 * The query part of an address, without its empty values.
 * @param {Query} query
 */
export function queryString(query) {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length ? `?${new URLSearchParams(pairs)}` : '';
}

/**
 * The address of a page, as in link(['jobs', name], {status: 'failed'}).
 * @param {string[]} parts
 * @param {Query} query
 */
export const link = (parts, query = {}) => `#/${parts.map(encodeURIComponent).join('/')}${queryString(query)}`;

/**
 * The address of a route of the API.
 * @param {...string} parts
 */
export const path = (...parts) => `/api/v1/${parts.map(encodeURIComponent).join('/')}`;

/** Reads the address of the page that is asked for. */
export function currentAddress() {
  const [, name, id, query] = location.hash.match(/^#\/([^/?]+)\/?([^?]*)\??(.*)/) ?? ['', '', '', ''];
  const decodedId = new URLSearchParams(`id=${id}`).get('id') ?? ''; // decodeURIComponent throws on a stray %
  return { name, id: decodedId, query: Object.fromEntries(new URLSearchParams(query)) };
}
