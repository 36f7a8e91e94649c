// The watchlist: its entries, and the form that adds one.

/** @import { Fraudster } from "./types.js" */
import { ask, connectionLost, converse, formatOf } from "./api.js";
import { change } from "./desk.js";
import { button, find, html, showFields } from "./dom.js";
import { Pager } from "./pager.js";
import { RecordingPicker } from "./recording.js";
import { moment } from "./words.js";

const PAGE_SIZE = 8;
const UPLOAD_MILLISECONDS = 300_000;

const pager = new Pager("#watchlist");
const form = find("#watchlist-form", HTMLFormElement);
const fields = find("#watchlist-fields", HTMLFieldSetElement);
const channels = find("#fraudster-channel", HTMLSelectElement);
const picker = new RecordingPicker(find("#fraudster-file", HTMLInputElement), channels, (isNeeded) =>
  showFields(channels, isNeeded),
);

form.onsubmit = async (event) => {
  event.preventDefault();
  const fraudster_id = find("#fraudster", HTMLInputElement).value.trim();
  fields.disabled = true;
  await change(`${fraudster_id} is on the watchlist.`, (note) => add(fraudster_id, note));
  fields.disabled = false;
};

/**
 * @param {string} fraudster_id
 * @param {string} note
 */
async function add(fraudster_id, note) {
  const source = await picker.open();
  async function* requests() {
    yield { fraudster_id };
    yield { recording: formatOf(source) };
    yield* source.chunks;
    yield { commit: {} };
  }
  let isStored = false;
  const onStored = () => {
    isStored = true;
  };
  await converse("Trainer/AddFraudster", requests(), onStored, AbortSignal.timeout(UPLOAD_MILLISECONDS), note);
  if (!isStored) throw connectionLost();
  form.reset();
  showFields(channels, false);
}

/** @param {string} bar Why it cannot be shown, or empty. */
export function refreshWatchlist(bar) {
  form.hidden = bar !== "";
  return pager.refresh(bar, "No voice is listed.", async (page_token) => {
    const { fraudsters, next_page_token } = await ask("Trainer/ListFraudsters", { page_size: PAGE_SIZE, page_token });
    return { items: fraudsters.map(item), next: next_page_token };
  });
}

/** @param {Fraudster} fraudster */
function item({ fraudster_id, create_time }) {
  const remove = () =>
    confirm(`Take ${fraudster_id} off the watchlist, and erase their voice?`) &&
    change(`${fraudster_id} is off the watchlist.`, (note) => ask("Trainer/DeleteFraudster", { fraudster_id }, note));
  const added = html("span", { class: "muted" }, moment(create_time));
  return html(
    "li",
    {},
    html("bdi", { class: "name" }, fraudster_id),
    added,
    button("Remove", remove, { class: "small" }),
  );
}
