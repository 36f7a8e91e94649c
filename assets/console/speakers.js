// The enrolled speakers, a page at a time.

/** @import { Speaker } from "./types.js" */
import { ask } from "./api.js";
import { chooseSpeaker } from "./call-form.js";
import { requestHistory } from "./desk.js";
import { button, find, html } from "./dom.js";
import { Pager } from "./pager.js";
import { plainName, seconds } from "./words.js";

const PAGE_SIZE = 8;

const pager = new Pager("#speakers");
const input = find("#speaker-search", HTMLInputElement);
input.oninput = () => pager.turnTo();

/** @param {string} bar Why they cannot be shown, or empty. */
export function refreshSpeakers(bar) {
  const search = input.value.trim();
  return pager.refresh(bar, search ? "No speaker matches." : "No one is enrolled yet.", async (page_token) => {
    const { speakers, next_page_token } = await ask("Trainer/ListSpeakers", {
      search,
      page_size: PAGE_SIZE,
      page_token,
    });
    return { items: speakers.map(item), next: next_page_token };
  });
}

/** @param {Speaker} speaker */
function item({ speaker_id, state, speech_seconds }) {
  const open = () => {
    chooseSpeaker(speaker_id);
    requestHistory(speaker_id);
  };
  const choose = button(html("bdi", {}, speaker_id), open, { class: "link" });
  const badge = html("span", { class: "badge", "data-tone": "unsure" }, plainName(state, "SPEAKER_STATE_"));
  const speech = html("span", { class: "muted" }, `${seconds(speech_seconds)} of speech`);
  return html("li", {}, choose, state === "SPEAKER_STATE_ENROLLED" ? speech : badge);
}
