// One customer: how they stand, all that the audit log has about them, and their lock.

/** @import { Speaker } from "./types.js" */
import { ask, ignoreNotFound } from "./api.js";
import { change } from "./desk.js";
import { find, html } from "./dom.js";
import { Pager } from "./pager.js";
import { eventRow } from "./rows.js";
import { moment, plainName, sentence } from "./words.js";

const PAGE_SIZE = 10;

const section = find("#history", HTMLElement);
const state = find("#history-state", HTMLElement);
const lock = find("#lock", HTMLButtonElement);
const unlock = find("#unlock", HTMLButtonElement);
const pager = new Pager("#history");

let shownId = "";

lock.onclick = () =>
  change(`${shownId} is locked.`, (note) => ask("Trainer/LockSpeaker", { speaker_id: shownId }, note));
unlock.onclick = () =>
  change(`${shownId} is unlocked.`, (note) => ask("Trainer/UnlockSpeaker", { speaker_id: shownId }, note));
find("#close-history", HTMLButtonElement).onclick = () => showHistory("");

/** @param {string} id Empty closes the panel. */
export function showHistory(id) {
  shownId = id;
  section.hidden = id === "";
  find("#history-id", HTMLElement).textContent = id;
  state.textContent = "";
  lock.disabled = true;
  unlock.disabled = true;
  pager.clear();
  if (id) pager.turnTo();
}

/** @param {string} bar Why it cannot be shown, or empty. */
export async function refreshHistory(bar) {
  const speaker_id = shownId;
  if (!speaker_id) return;
  await pager.refresh(bar, "The audit log has nothing about them.", async (page_token) => {
    const [found, { events, next_page_token }] = await Promise.all([
      ask("Trainer/GetSpeaker", { speaker_id }).catch(ignoreNotFound),
      ask("Trainer/ListAuditEvents", { speaker_id, newest_first: true, page_size: PAGE_SIZE, page_token }),
    ]);
    if (speaker_id === shownId) showState(found?.speaker);
    return { items: events.map((event) => eventRow(event, html("bdi", {}, event.actor))), next: next_page_token };
  });
}

/** @param {Speaker | undefined} speaker */
function showState(speaker) {
  const isLocked = speaker?.state === "SPEAKER_STATE_LOCKED";
  lock.disabled = !speaker?.enroll_time || Boolean(speaker.lock_time);
  unlock.disabled = !isLocked;
  const text = describe(speaker);
  if (state.textContent !== text) state.textContent = text;
}

/** @param {Speaker | undefined} speaker */
function describe(speaker) {
  if (!speaker) return "Not enrolled.";
  if (speaker.lock_time) return `Locked by hand since ${moment(speaker.lock_time)}.`;
  if (speaker.unlock_time) return `Locked for too many attempts, until ${moment(speaker.unlock_time)}.`;
  if (speaker.state === "SPEAKER_STATE_ENROLLED" && speaker.enroll_time)
    return `Enrolled since ${moment(speaker.enroll_time)}.`;
  return sentence(`state: ${plainName(speaker.state, "SPEAKER_STATE_")}`);
}
