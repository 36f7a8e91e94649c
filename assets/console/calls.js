// The decisions and alerts of every client's calls, newest first.

import { ask } from "./api.js";
import { find } from "./dom.js";
import { Pager } from "./pager.js";
import { eventRow, speakerLink } from "./rows.js";

const PAGE_SIZE = 15;

const pager = new Pager("#calls");
const search = find("#call-search", HTMLInputElement);
const day = find("#call-day", HTMLInputElement);
for (const input of [search, day]) input.oninput = () => pager.turnTo();

/** @param {string} bar Why they cannot be shown, or empty. */
export function refreshCalls(bar) {
  const id = search.value.trim();
  const filter = { results_only: true, newest_first: true, page_size: PAGE_SIZE, ...endOfDay() };
  return pager.refresh(
    bar,
    id || day.value ? "No call matches." : "No call has been decided yet.",
    async (page_token) => {
      const filters = id ? [{ call_id: id }, { speaker_id: id }] : [{}];
      const pages = await Promise.all(
        filters.map((one) => ask("Trainer/ListAuditEvents", { ...filter, ...one, page_token })),
      );
      const found = new Map(pages.flatMap(({ events }) => events).map((event) => [event.event_id, event]));
      const events = [...found.values()].sort((a, b) => (a.event_id < b.event_id ? 1 : -1)).slice(0, PAGE_SIZE);
      // A page's token is the id of its last event.
      return {
        items: events.map((event) => eventRow(event, speakerLink(event.speaker_id))),
        next: events[PAGE_SIZE - 1]?.event_id ?? "",
      };
    },
  );
}

function endOfDay() {
  const end = new Date(`${day.value}T23:59:59.999`);
  return end.getTime() > 0 && end < new Date() ? { end_time: end.toISOString() } : {};
}
