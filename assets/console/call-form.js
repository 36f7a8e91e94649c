// The form that starts, finishes and cancels a call or an enrolment.

/** @import { Bars, Source } from "./types.js" */
import { ask, ignoreNotFound } from "./api.js";
import { find } from "./dom.js";
import { enrol } from "./enrol.js";
import { clearEvidence, resetResult, showResult } from "./evidence.js";
import { openSource, startSourcePicker } from "./source-picker.js";
import { verify } from "./verify.js";
import { seconds, sentence } from "./words.js";

const speaker = find("#speaker", HTMLInputElement);
const mode = find("#mode", HTMLSelectElement);
const finish = find("#finish", HTMLButtonElement);
const level = find("#level", HTMLMeterElement);
const sent = find("#sent", HTMLElement);

const cancelWarning = find("#cancel-warning", HTMLElement);

let cancellation = new AbortController();
let isBusy = false;

/** @param {(hasFailed: boolean) => void} onEnded */
export function startCallForm(onEnded) {
  startSourcePicker();
  find("#cancel", HTMLButtonElement).onclick = cancelCall;
  const form = find("#call-form", HTMLFormElement);
  speaker.oninput = resetResult;
  // A file's call can end between the two clicks of a double click, and a second call would be a replay.
  form.onclick = (event) => {
    if (event.detail > 1 && event.target instanceof HTMLButtonElement) event.preventDefault();
  };
  form.onkeydown = (event) => {
    if (
      event.key !== "Enter" ||
      event.target instanceof HTMLButtonElement ||
      event.target === find("#file", HTMLInputElement)
    )
      return;
    event.preventDefault();
    const [verifyButton, enrolButton] = [find("#verify", HTMLButtonElement), find("#enrol", HTMLButtonElement)];
    if (!event.repeat)
      (mode.selectedIndex > 0 || verifyButton.matches(":disabled") ? enrolButton : verifyButton).click();
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (isBusy) return;
    const origin = document.activeElement;
    setBusy(true);
    finish.focus();
    const hasFailed = await run(event.submitter?.id === "enrol");
    const hadFocus = finish.parentElement?.contains(document.activeElement);
    setBusy(false);
    // Each addition or replacement is chosen anew, so that it cannot reach the next customer by mistake.
    if (event.submitter?.id === "enrol") mode.selectedIndex = 0;
    if (hadFocus && origin instanceof HTMLElement) origin.focus();
    onEnded(hasFailed);
  };
}

export function cancelCall() {
  cancellation.abort();
}

/** @param {Bars} bars */
export function restrictCallForm(bars) {
  for (const role of /** @type {const} */ (["verify", "enrol"])) {
    find(`#${role}-fields`, HTMLFieldSetElement).disabled = bars[role] !== "";
    find(`#${role}-note`, HTMLElement).textContent = bars[role];
  }
  find("#replace", HTMLOptionElement).disabled = bars.admin !== "";
  if (mode.selectedOptions[0]?.disabled) mode.selectedIndex = 0;
}

/** @param {string} id */
export function chooseSpeaker(id) {
  if (isBusy) return;
  if (speaker.value.trim() !== id) resetResult();
  speaker.value = id;
  speaker.focus({ preventScroll: true });
}

/** @param {boolean} isRunning */
function setBusy(isRunning) {
  isBusy = isRunning;
  cancelWarning.textContent = "";
  find("#call-fields", HTMLFieldSetElement).disabled = isBusy;
  find("#progress", HTMLElement).hidden = !isBusy;
  level.value = level.min;
  sent.textContent = "";
}

/**
 * @param {boolean} isEnrolment
 * @returns {Promise<boolean>} Whether it failed.
 */
async function run(isEnrolment) {
  cancellation = new AbortController();
  const { signal } = cancellation;
  const [speaker_id, continuous] = [speaker.value.trim(), find("#continuous", HTMLInputElement).checked];
  clearEvidence(speaker_id);
  showResult("busy", "Starting", "Waiting for the audio.");
  const isReplacement = isEnrolment && mode.value === "ENROLL_MODE_REPLACE";
  const opening = (isReplacement ? confirmReplacement(speaker_id) : Promise.resolve()).then(openSource);
  let wasScored = false;
  /** @param {boolean} counts Whether a hang-up now would be a failed attempt. */
  const onStakes = (counts) => {
    wasScored = counts;
    cancelWarning.textContent = counts
      ? "Cancelling now counts towards the speaker's lock. Finish gets a decision."
      : "";
  };
  /** @type {Promise<never>} The browser's question about the microphone may never be answered. */
  const cancelled = new Promise((_, reject) => signal.addEventListener("abort", reject));
  try {
    const source = metered(await Promise.race([opening, cancelled]));
    finish.onclick = source.stop;
    await (isEnrolment
      ? enrol({ speaker_id, mode: mode.value }, source, signal)
      : verify({ speaker_id, continuous }, source, signal, onStakes));
    return false;
  } catch (error) {
    if (signal.aborted)
      showResult(
        "plain",
        "Cancelled",
        wasScored ? "The call counts as a failed attempt, since it had been scored." : "Nothing was stored.",
      );
    else showResult("bad", isEnrolment ? "Could not enrol" : "Could not verify", sentence(error));
    return !signal.aborted;
  } finally {
    opening.then((source) => source.stop()).catch(() => {});
  }
}

/** @param {string} speaker_id */
async function confirmReplacement(speaker_id) {
  const found = await ask("Trainer/GetSpeaker", { speaker_id }).catch(ignoreNotFound);
  if (!found)
    throw new Error(`there is no voiceprint for ${speaker_id} to replace: check the id, or choose New speaker`);
  if (!confirm(`Erase the voiceprint of ${speaker_id}, and replace it with this voice?`)) cancelCall();
  cancellation.signal.throwIfAborted();
}

/**
 * Shows the audio's level and length as it goes by.
 * @param {Source} source
 * @returns {Source}
 */
function metered(source) {
  async function* chunks() {
    let samples = 0;
    for await (const chunk of source.chunks) {
      samples += chunk.length;
      const peak = chunk.reduce((most, sample) => Math.max(most, Math.abs(sample)), 0);
      level.value = peak > 0 ? 20 * Math.log10(Math.min(peak, 1)) : level.min;
      sent.textContent = `${seconds(samples / source.sampleRate)} sent`;
      yield chunk;
    }
  }
  return { ...source, chunks: chunks() };
}
