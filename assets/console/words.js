// The API's names and numbers, in words for people.

/** @import { Decision, Tone } from "./types.js" */

/** @type {Record<string, {label: string, tone: Tone}>} */
const OUTCOMES = {
  OUTCOME_ACCEPT: { label: "Accepted", tone: "good" },
  OUTCOME_REJECT: { label: "Rejected", tone: "bad" },
};

/** @type {Record<string, string>} */
export const REASONS = {
  REASON_MATCH: "The voice is the claimed speaker's.",
  REASON_MISMATCH: "The voice is clearly someone else's.",
  REASON_UNCERTAIN: "The voice is neither close enough to accept nor far enough to reject.",
  REASON_NOT_ENOUGH_SPEECH: "The audio ended before there was enough speech.",
  REASON_NOT_ENROLLED: "This speaker is not enrolled.",
  REASON_NO_CLAIM: "The call never said who was speaking.",
  REASON_NOT_RECORDED: "The voice matched, but the accept could not be stored.",
  REASON_SHUTTING_DOWN: "The daemon stopped before it could decide.",
  REASON_REPLAY: "This is a recording of the enrolment, or of a recent call.",
  REASON_OPTED_OUT: "This speaker has opted out, so the audio was not scored.",
  REASON_EXPIRED: "The voiceprint went unused for too long. Enrol the speaker again.",
  REASON_LOCKED: "This speaker is locked, by hand or after too many failed attempts.",
  REASON_STORE_UNAVAILABLE: "The store did not answer, so the audio was not scored.",
  REASON_POOR_AUDIO: "The speech is badly clipped, buried in noise, or at the wrong sample rate.",
  REASON_WATCHLIST: "The voice matches a known fraudster's.",
  REASON_TIMED_OUT: "The call was idle or open for too long.",
  REASON_DIFFERENT_LINE:
    "The voice did not match, but the line or room differs from the enrolment's, or the sample rate is wrong.",
  REASON_AGENT: "The voice may be that of a known agent or prompt.",
};

const NETWORK = "If the bundle has no network, add one with “voicegate bundles add-network campplus”.";

/** @type {Record<string, string>} */
const NEXT_STEPS = {
  REASON_UNCERTAIN: `Give more speech, in the call or in the enrolment. ${NETWORK}`,
  REASON_DIFFERENT_LINE: `Give more speech, or enrol from this line. ${NETWORK}`,
  REASON_NOT_ENOUGH_SPEECH: "Give more, and check that this is the caller's channel.",
  REASON_LOCKED: "Once you know who is calling, open their history and press Unlock.",
};

/** @param {Decision} decision */
export function outcomeOf(decision) {
  return OUTCOMES[decision.outcome] ?? { label: "Inconclusive", tone: "unsure" };
}

/** @param {Decision} decision */
export function explain({ reason, fraudster_id }) {
  const explanation = REASONS[reason] ?? sentence(plainName(reason, "REASON_"));
  const entry = fraudster_id && `Watchlist entry: ${fraudster_id}.`;
  return [explanation, entry, NEXT_STEPS[reason]].filter(Boolean).join(" ");
}

/**
 * How near a decision has left its speaker to a lock. It is empty after an accept.
 * @param {Decision} decision
 */
export function allowanceOf({ outcome, attempts_left, unlock_time }) {
  if (unlock_time) return `locked until ${moment(unlock_time)}`;
  return attempts_left && outcome !== "OUTCOME_ACCEPT" ? `attempts left: ${attempts_left}` : "";
}

/**
 * The daemon sends zeros where it scored no speech, or withholds the scores.
 * @param {Decision} decision
 */
export function hasScores(decision) {
  return decision.log_likelihood_ratio !== 0 || decision.threshold !== 0;
}

/**
 * @param {string} name Of an enum's value.
 * @param {string} prefix
 */
export function plainName(name, prefix) {
  return name.slice(prefix.length).toLowerCase().replaceAll("_", " ");
}

/** @param {unknown} problem An error, or a phrase. */
export function sentence(problem) {
  const text = problem instanceof Error ? problem.message : String(problem);
  // A field's name, such as `start.speaker_id`, keeps its case.
  return text.replace(/^[a-z](?=[a-z]* )/, (initial) => initial.toUpperCase()).replace(/\.?$/, ".");
}

/** @param {number} value */
export function decimal(value) {
  return value.toFixed(2).replace("-", "−");
}

/** @param {number} value */
export function seconds(value) {
  return `${value.toFixed(1)} s`;
}

/** @param {number} share */
export function percent(share) {
  return `${Number((100 * share).toPrecision(3))}%`;
}

/** @param {string} time In RFC 3339. */
export function moment(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return isToday ? date.toLocaleTimeString() : date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}
