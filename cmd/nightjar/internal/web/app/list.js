// A list that comes in pages.
import { button } from './actions.js';
import { getList } from './api.js';

/**
 * Each load reads all the pages that were asked for, so every row on the screen stays current.
 * @template Row
 */
export class List {
  /**
   * @param {string} url
   * @param {Query} query
   * @param {number} pageSize
   * @param {(row: Row) => string | number} keyOf
   */
  constructor(url, query, pageSize, keyOf) {
    this.url = url;
    this.query = query;
    this.pageSize = pageSize;
    this.keyOf = keyOf;
    this.wanted = pageSize;
    this.hasMore = false;
    /** @type {Row[]} */
    this.rows = [];
  }

  async load() {
    let page = await getList(this.url, this.query, this.wanted);

    // New rows at the top must not push out those that "Show more" brought.
    const isExtended = this.wanted > this.pageSize && this.rows.length > 0;
    const added = isExtended ? page.rows.findIndex(row => this.keyOf(row) === this.keyOf(this.rows[0])) : 0;
    if (added > 0 && page.hasMore) {
      this.wanted += added;
      page = await getList(this.url, this.query, this.wanted);
    }

    this.rows = page.rows;
    this.hasMore = page.hasMore;
  }

  moreButton() {
    const extend = () => {
      this.wanted += this.pageSize;
    };
    return this.hasMore && button('Show more', extend, { class: 'more', subject: this.url });
  }
}
