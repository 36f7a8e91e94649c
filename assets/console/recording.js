// An audio file as a source of audio. The daemon decodes it, so the page reads whatever the command line does.

/** @import { Samples, Source } from "./types.js" */
import { send } from "./api.js";

const SAMPLE_RATE = 8000;
const MULTIPLE_CHOICES = 300;

/** A file input, and the choice of a channel where those of its file differ. */
export class RecordingPicker {
  #input;
  #channels;
  #onChoice;
  /** @type {Promise<Samples | number> | undefined} */
  #reading;

  /**
   * @param {HTMLInputElement} input
   * @param {HTMLSelectElement} channels
   * @param {(isNeeded: boolean) => void} onChoice Told whether a channel must be chosen.
   */
  constructor(input, channels, onChoice) {
    this.#input = input;
    this.#channels = channels;
    this.#onChoice = onChoice;
    input.addEventListener("change", () => this.#read());
  }

  #read() {
    const file = this.#input.files?.[0];
    const reading = file && decode(file, "");
    this.#reading = reading;
    this.#offer(0);
    reading?.then(
      (decoded) => this.#reading === reading && typeof decoded === "number" && this.#offer(decoded),
      // The file is read again when it is used, and the fault is reported then.
      () => {
        if (this.#reading === reading) this.#reading = undefined;
      },
    );
  }

  /** @param {number} count */
  #offer(count) {
    const sides = count === 2 ? [" (left)", " (right)"] : [];
    const options = Array.from({ length: count }, (_, at) => new Option(`Channel ${at}${sides[at] ?? ""}`, String(at)));
    this.#channels.replaceChildren(new Option("Choose…", ""), ...options);
    this.#onChoice(count > 1);
  }

  async open() {
    const [file, channel] = [this.#input.files?.[0], this.#channels.value];
    if (!file) throw new Error("choose a file first");
    const decoded = await (channel || !this.#reading ? decode(file, channel) : this.#reading);
    if (typeof decoded !== "number") return play(decoded);
    this.#offer(decoded);
    throw new Error("choose the caller's channel first");
  }
}

/**
 * @param {File} file
 * @param {string} channel Empty where none is chosen.
 * @returns {Promise<Samples | number>} The number of channels, where they differ and none is chosen.
 */
async function decode(file, channel) {
  const url = new URL(`console/audio?${new URLSearchParams({ name: file.name, channel })}`, location.href);
  const response = await send(url, { method: "POST", body: file });
  if (response.status === MULTIPLE_CHOICES) return (await response.json()).channels;
  return new Float32Array(await response.arrayBuffer());
}

/**
 * Gives a second at a time, as fast as it is taken.
 * @param {Samples} samples
 * @returns {Source}
 */
function play(samples) {
  let rest = samples;
  async function* chunks() {
    for (; rest.length > 0; rest = rest.subarray(SAMPLE_RATE)) yield rest.subarray(0, SAMPLE_RATE);
  }
  const stop = () => {
    rest = new Float32Array();
  };
  return { sampleRate: SAMPLE_RATE, chunks: chunks(), stop };
}
