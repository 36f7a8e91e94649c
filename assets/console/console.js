// Starts the page, asks for a key when the daemon needs one, and keeps the panels current.

/** @import { Bars } from "./types.js" */
import { codeOf, hasKey, setKey } from "./api.js";
import { refreshBundle } from "./bundle.js";
import { cancelCall, restrictCallForm, startCallForm } from "./call-form.js";
import { refreshCalls } from "./calls.js";
import { clearDesk, requests } from "./desk.js";
import { find } from "./dom.js";
import { resetResult } from "./evidence.js";
import { refreshHistory, showHistory } from "./history.js";
import { checkAccess, findBars } from "./roles.js";
import { refreshSpeakers } from "./speakers.js";
import { refreshWatchlist } from "./watchlist.js";
import { sentence } from "./words.js";

const REFRESH_MILLISECONDS = 1000;
/** The other panels change seldom, and a search of the speakers is costly. */
const CALL_REFRESHES_PER_FULL = 5;

const keyForm = find("#key-form", HTMLFormElement);
const keyInput = find("#key", HTMLInputElement);
const forgetKey = find("#forget-key", HTMLButtonElement);
const access = find("#access", HTMLElement);

/** @type {Bars | undefined} Kept while the key holds, since the daemon counts each refusal. */
let bars;
let isRefreshing = false;
let isFullDue = true;
/** Whether the next refresh follows something that the user did. */
let isAsked = true;
let ticks = 0;

/** One at a time, so that a slow answer cannot overwrite a later one, and requests do not pile up on a frozen daemon. */
async function refreshCallsOrAll() {
  if (isRefreshing) return;
  isRefreshing = true;
  do {
    const isFull = isFullDue;
    isFullDue = false;
    await showPanels(isFull).catch(showProblem);
  } while (isFullDue);
  isRefreshing = false;
}

function refresh() {
  isAsked = true;
  isFullDue = true;
  refreshCallsOrAll();
}

/** @param {boolean} isFull */
async function showPanels(isFull) {
  bars ??= await findBars();
  const { review } = bars;
  const roles = Object.entries(bars).flatMap(([role, bar]) => (bar ? [] : [role]));
  restrictCallForm(bars);
  find("#desk", HTMLElement).hidden = review !== "";
  // Rows must not move under the pointer, or a click could mark the wrong call.
  const isPointedAt = !isAsked && document.querySelector("tbody:hover") !== null;
  isAsked = false;
  const panels = [
    ...(isPointedAt ? [] : [refreshCalls, refreshHistory]),
    ...(isFull ? [refreshSpeakers, refreshWatchlist, refreshBundle] : []),
  ];
  await Promise.all([...panels.map((refreshPanel) => refreshPanel(review)), review && checkAccess(bars)]);
  showPage(true);
  showAccess(
    hasKey() ? `Your key allows: ${roles.join(", ") || "nothing here"}` : "No key is needed on this machine",
    "muted",
  );
}

/** @param {unknown} error */
function showProblem(error) {
  if (codeOf(error) !== "UNAUTHENTICATED") return showAccess(sentence(error), "problem");
  find("#key-problem", HTMLElement).textContent = hasKey() ? sentence(error) : "";
  cancelCall();
  resetResult();
  clearDesk();
  showHistory("");
  setKey("");
  bars = undefined;
  showAccess("", "muted");
  showPage(false);
  keyInput.focus();
}

/** @param {boolean} isAdmitted */
function showPage(isAdmitted) {
  find("main", HTMLElement).hidden = !isAdmitted;
  keyForm.hidden = isAdmitted;
  forgetKey.hidden = !hasKey();
}

/**
 * @param {string} text
 * @param {"muted" | "problem"} style
 */
function showAccess(text, style) {
  access.className = style;
  // A screen reader may announce every write.
  if (access.textContent !== text) access.textContent = text;
}

keyForm.onsubmit = (event) => {
  event.preventDefault();
  try {
    setKey(keyInput.value);
    resetResult();
    refresh();
  } catch (error) {
    find("#key-problem", HTMLElement).textContent = sentence(error);
  }
  keyForm.reset();
};
// A reload also clears all that the key was shown.
forgetKey.onclick = () => location.reload();
startCallForm((hasFailed) => {
  // A browser hides why a WebSocket was refused, so a revoked key shows only in a POST.
  if (hasFailed) bars = undefined;
  refresh();
});
requests.addEventListener("refresh", refresh);
requests.addEventListener("history", (event) => event instanceof CustomEvent && showHistory(event.detail));
setInterval(() => {
  if (!keyForm.hidden || document.hidden) return;
  ticks += 1;
  isFullDue ||= ticks % CALL_REFRESHES_PER_FULL === 0;
  refreshCallsOrAll();
}, REFRESH_MILLISECONDS);
refresh();
