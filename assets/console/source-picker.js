// The controls that choose the microphone, or a file and the caller's channel in it.

import { find, showFields } from "./dom.js";
import { openMicrophone } from "./microphone.js";
import { RecordingPicker } from "./recording.js";

const fromFile = find("#from-file", HTMLInputElement);
const picker = new RecordingPicker(find("#file", HTMLInputElement), find("#channel", HTMLSelectElement), (isNeeded) =>
  showFields(find("#channel-fields", HTMLFieldSetElement), isNeeded),
);

export function startSourcePicker() {
  const showSource = () => showFields(find("#file-fields", HTMLFieldSetElement), fromFile.checked);
  find(".choice", HTMLFieldSetElement).addEventListener("change", showSource);
  // A browser may restore the form after a reload.
  showSource();
}

export function openSource() {
  return fromFile.checked ? picker.open() : openMicrophone();
}
