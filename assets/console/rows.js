// An audit event as a row of a table, with the controls that mark a decision.

/** @import { AuditEvent, Decision, Tone } from "./types.js" */
import { ask } from "./api.js";
import { change, report, requestHistory } from "./desk.js";
import { button, html } from "./dom.js";
import { allowanceOf, decimal, explain, hasScores, moment, outcomeOf, plainName, seconds } from "./words.js";

/** @type {Record<string, string>} */
const ACTIONS = {
  fail_call: "Hung up or failed",
  speaker_change: "Speaker changed",
  watchlist_hit: "Watchlist",
  watchlist_speaker: "Voice is listed",
  no_audio: "No audio",
  lock_out: "Locked out",
  lock: "Locked",
  unlock: "Unlocked",
  mark: "Marked",
  enrol: "Enrolled",
};

/**
 * @param {AuditEvent} event
 * @param {Node | string} who
 */
export function eventRow(event, who) {
  const { label, tone } = resultOf(event);
  const details = [
    ...(event.decision ? detailsOf(event.decision) : [event.alert?.detail ?? event.detail]),
    event.note && `“${event.note}”`,
  ];
  return html(
    "tr",
    { "data-event": event.event_id },
    html("td", {}, moment(event.event_time)),
    html("td", {}, who),
    html("td", {}, html("span", { class: "badge", "data-tone": tone }, label)),
    html(
      "td",
      { title: event.decision ? explain(event.decision) : "" },
      html("bdi", {}, details.filter(Boolean).join(" · ")),
    ),
    html("td", {}, ...(event.call_id ? copyable(event.call_id, "call id") : [])),
    html("td", {}, ...(event.decision ? markButtons(event.decision) : [])),
  );
}

/** @param {string} id Empty where nobody was claimed. */
export function speakerLink(id) {
  return id && button(html("bdi", {}, id), () => requestHistory(id), { class: "link" });
}

/**
 * @param {AuditEvent} event
 * @returns {{label: string, tone: Tone}}
 */
function resultOf({ action, decision, alert }) {
  if (decision) return outcomeOf(decision);
  return {
    label: ACTIONS[action] ?? plainName(action, ""),
    tone: alert || action.startsWith("lock") ? "unsure" : "plain",
  };
}

/** @param {Decision} decision */
function detailsOf(decision) {
  const { reason, fraudster_id, audio_doubt, log_likelihood_ratio: ratio, threshold, speech_seconds } = decision;
  return [
    plainName(reason, "REASON_"),
    fraudster_id,
    hasScores(decision) && `ratio ${decimal(ratio)} against ${decimal(threshold)} on ${seconds(speech_seconds)}`,
    audio_doubt !== "AUDIO_DOUBT_UNSPECIFIED" && `audio: ${plainName(audio_doubt, "AUDIO_DOUBT_")}`,
    decision.policy?.name && `policy ${decision.policy.name}`,
    allowanceOf(decision),
  ];
}

/**
 * @param {string} id
 * @param {string} what
 */
function copyable(id, what) {
  const text = html("code", { class: "id" }, html("bdi", {}, id));
  return [text, copyButton(id, what, "Copy")];
}

/**
 * @param {string} id
 * @param {string} what
 * @param {string} label
 */
function copyButton(id, what, label) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(id);
      report(`Copied the ${what}.`);
    } catch {
      // Browsers have a clipboard only over HTTPS or on localhost.
      report(`The ${what} is ${id}`);
    }
  };
  return button(label, copy, { class: "small", "aria-label": `Copy the ${what}`, title: id });
}

/** @param {Decision} decision */
function markButtons({ decision_id, mark: present }) {
  const toggles = Object.entries({ MARK_GENUINE: "Genuine", MARK_FRAUD: "Fraud" }).map(([value, label]) => {
    const [mark, done] =
      value === present ? ["MARK_UNSPECIFIED", "The mark is off."] : [value, `Marked as ${label.toLowerCase()}.`];
    const toggle = () => change(done, (note) => ask("Trainer/MarkDecision", { decision_id, mark }, note));
    return button(label, toggle, { class: "small", "aria-pressed": String(value === present) });
  });
  return [...toggles, copyButton(decision_id, "decision id", "Id")];
}
