// A panel whose records come a page at a time.

import { requestRefresh } from "./desk.js";
import { find } from "./dom.js";
import { Panel } from "./panel.js";

/** @typedef {{items: Element[], next: string}} Page */

export class Pager {
  #panel;
  #nav;
  #previous;
  #next;
  /** @type {string[]} The tokens that led to the present page. */
  #trail = [];

  /** @param {string} selector */
  constructor(selector) {
    this.#panel = new Panel(selector);
    this.#nav = find(`${selector} nav`, HTMLElement);
    this.#previous = find(`${selector} .previous`, HTMLButtonElement);
    this.#next = find(`${selector} .next`, HTMLButtonElement);
  }

  /** Goes to the first page, or to the one that these tokens lead to. */
  turnTo(trail = /** @type {string[]} */ ([])) {
    this.#trail = trail;
    requestRefresh();
  }

  /** Takes the records away at once, where they are about to be someone else's. */
  clear() {
    this.#panel.show([], "");
  }

  /**
   * @param {string} bar Why the records cannot be shown, or empty.
   * @param {string} whenEmpty
   * @param {(page_token: string) => Promise<Page>} read
   */
  async refresh(bar, whenEmpty, read) {
    const asked = this.#trail;
    const { items, next } = bar ? { items: [], next: "" } : await read(asked.at(-1) ?? "");
    // The user has asked for something else meanwhile.
    if (asked !== this.#trail) return;
    this.#panel.show(items, bar || (asked.length > 0 ? "There are no more." : whenEmpty));
    this.#previous.disabled = bar !== "" || asked.length === 0;
    this.#next.disabled = next === "";
    this.#nav.hidden = this.#previous.disabled && this.#next.disabled;
    this.#previous.onclick = () => this.turnTo(asked.slice(0, -1));
    this.#next.onclick = () => this.turnTo([...asked, next]);
  }
}
