// Runs one call, and shows its events.

/** @import { Alert, Decision, Source, Started } from "./types.js" */
import { connectionLost, converse, formatOf } from "./api.js";
import { addAlert, addScore, markDecision, showResult } from "./evidence.js";
import { allowanceOf, explain, hasScores, outcomeOf, percent, seconds, sentence } from "./words.js";

/** A call that has had this much speech scored is an attempt, however it ends. */
const COUNTED_SECONDS = 2;

/**
 * @param {{speaker_id: string, continuous: boolean}} start
 * @param {Source} source
 * @param {AbortSignal} signal
 * @param {(counts: boolean) => void} onStakes Told whether cancelling would count as a failed attempt.
 */
export async function verify(start, source, signal, onStakes) {
  async function* requests() {
    yield { start: { ...start, format: formatOf(source) } };
    yield* source.chunks;
  }
  /** @type {string[]} */
  let policy = [];
  let isDecided = false;
  let isShadow = false;
  try {
    await converse(
      "Verifier/Verify",
      requests(),
      ({ started, score, decision, alert }) => {
        if (started) {
          policy = describePolicy(started);
          isShadow = started.shadow;
          showResult("busy", "Listening", "The decision comes as soon as the speech allows.", policy);
        }
        if (score) addScore(score);
        if (score || decision) onStakes(!isShadow && !isDecided && (score?.speech_seconds ?? 0) >= COUNTED_SECONDS);
        if (decision) {
          isDecided = true;
          showDecision(decision, policy);
        }
        if (alert) addAlert(describeAlert(alert));
      },
      signal,
    );
  } catch (error) {
    if (!isDecided) throw error;
    // The decision is stored, so it stays on show.
    if (!signal.aborted) addAlert(`The call ended early. ${sentence(error)}`);
  }
  if (!isDecided) throw connectionLost();
}

/** @param {Started} started */
function describePolicy({ policy, shadow }) {
  return [`false-accept rate ${percent(policy.false_accept_rate)}`, ...(shadow ? ["shadow mode"] : [])];
}

/**
 * @param {Decision} decision
 * @param {string[]} policy
 */
function showDecision(decision, policy) {
  const { tone, label } = outcomeOf(decision);
  const speech = `${seconds(decision.speech_seconds)} of speech`;
  showResult(
    tone,
    label,
    explain(decision),
    [speech, ...policy, allowanceOf(decision), `call ${decision.call_id}`].filter(Boolean),
  );
  if (hasScores(decision)) markDecision(decision);
}

/** @param {Alert} alert */
function describeAlert({ kind, detail, audio_seconds }) {
  return kind === "ALERT_KIND_SPEAKER_CHANGE"
    ? `Someone else had taken over by ${seconds(audio_seconds)} into the call. Check the caller again.`
    : sentence(detail);
}
