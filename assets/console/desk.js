// Makes a reviewer's changes, each with their note, and lets any panel ask for a refresh or for a customer's history.

import { find } from "./dom.js";
import { sentence } from "./words.js";

const note = find("#desk-note", HTMLInputElement);
const status = find("#desk-status", HTMLElement);

/** The page listens here, so that panels need not import each other. */
export const requests = new EventTarget();

export function requestRefresh() {
  requests.dispatchEvent(new Event("refresh"));
}

/** @param {string} speakerId */
export function requestHistory(speakerId) {
  requests.dispatchEvent(new CustomEvent("history", { detail: speakerId }));
}

/**
 * @param {string} done What to say once it has worked.
 * @param {(note: string) => Promise<unknown>} work
 */
export async function change(done, work) {
  try {
    await work(note.value.trim());
    // A note is about one change, and must not go with the next by mistake.
    note.value = "";
    report(done);
  } catch (error) {
    report(sentence(error), "problem");
  }
  requestRefresh();
}

/**
 * @param {string} text
 * @param {"note" | "problem"} style
 */
export function report(text, style = "note") {
  status.textContent = text;
  status.className = style;
  if (style === "problem") status.scrollIntoView({ block: "nearest" });
}

export function clearDesk() {
  note.value = "";
  report("");
}
