// The panel that shows how the present call or enrolment is going: its result, alerts and charts.

/** @import { Score, Tone } from "./types.js" */
import { Chart } from "./chart.js";
import { find, html } from "./dom.js";

/** Two minutes of speech. A continuous call may go on for hours. */
const MOST_SCORES = 240;

const alerts = find("#alerts", HTMLElement);
const charts = [
  new Chart(
    find("#ratio-chart", HTMLElement),
    [
      ["log_likelihood_ratio", "Ratio"],
      ["threshold", "Threshold to accept"],
    ],
    [-4, 8],
  ),
  new Chart(
    find("#score-chart", HTMLElement),
    [
      ["wgc", "WGC"],
      ["wac", "WAC"],
    ],
    [-1.5, 1.5],
  ),
];

/** @type {Score[]} */
let scores = [];
/** @type {number | undefined} */
let decidedAt;
let frame = 0;

/** A file's scores come many to a frame. */
function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    for (const chart of charts) chart.show(scores, decidedAt);
  });
}

const welcome = find("#explanation", HTMLElement).textContent ?? "";

/** Leaves nothing of the last call on show. */
export function resetResult() {
  clearEvidence("");
  showResult("plain", "Ready", welcome);
}

/** @param {string} speakerId Whom the next result is about. */
export function clearEvidence(speakerId) {
  find("#subject", HTMLElement).replaceChildren(...(speakerId ? ["Speaker ", html("bdi", {}, speakerId)] : []));
  scores = [];
  decidedAt = undefined;
  alerts.replaceChildren();
  redraw();
}

/** @param {Score} score */
export function addScore(score) {
  scores = [...scores, score].slice(-MOST_SCORES);
  redraw();
}

/**
 * A call that ends between two scores is decided on a little more speech than the last one had.
 * @param {Score} score What the decision was made on.
 */
export function markDecision(score) {
  decidedAt = score.speech_seconds;
  if (scores.at(-1)?.speech_seconds !== decidedAt) addScore(score);
  redraw();
}

/** @param {string} text */
export function addAlert(text) {
  alerts.append(html("p", { "data-tone": "bad" }, text));
}

/**
 * @param {Tone} tone
 * @param {string} headline
 * @param {string} explanation
 * @param {string[]} facts
 */
export function showResult(tone, headline, explanation, facts = []) {
  find("#result", HTMLElement).dataset.tone = tone;
  find("#headline", HTMLElement).textContent = headline;
  find("#explanation", HTMLElement).textContent = explanation;
  find("#facts", HTMLElement).textContent = facts.join(" · ");
}
