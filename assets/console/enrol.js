// Runs one enrolment, and shows how it ended.

/** @import { Source } from "./types.js" */
import { connectionLost, converse, formatOf } from "./api.js";
import { showResult } from "./evidence.js";
import { seconds } from "./words.js";

/**
 * @param {{speaker_id: string, mode: string}} start
 * @param {Source} source
 * @param {AbortSignal} signal
 */
export async function enrol(start, source, signal) {
  async function* requests() {
    yield { start };
    yield { recording: formatOf(source) };
    yield* source.chunks;
    yield { commit: {} };
  }
  showResult("busy", "Enrolling", "At the microphone, talk naturally for about 30 s, and then press Finish.");
  let isStored = false;
  await converse(
    "Trainer/Enroll",
    requests(),
    ({ speaker, other_voice_seconds, same_voice_speaker_id }) => {
      isStored = true;
      const leftOut =
        other_voice_seconds > 0 ? [`${seconds(other_voice_seconds)} left out as possibly another voice`] : [];
      showResult("good", "Enrolled", `${speaker.speaker_id} can now be verified.`, [
        `${seconds(speaker.speech_seconds)} of speech kept`,
        ...leftOut,
        ...(same_voice_speaker_id ? [`${same_voice_speaker_id} seems to have the same voice`] : []),
      ]);
    },
    signal,
  );
  if (!isStored) throw connectionLost();
}
