// Finds out what the user may do, by trying in each role a request that can change nothing.

/** @import { Bars } from "./types.js" */
import { ApiError, ask, codeOf } from "./api.js";

/** @returns {Promise<Bars>} */
export async function findBars() {
  const [verify, enrol, review, admin] = await Promise.all([
    barOf("verify", ask("Verifier/ControlCall", {})),
    barOf("enrol", ask("Trainer/RecordConsent", {})),
    barOf("review", ask("Trainer/ListBundles", { page_size: 1 })),
    barOf("admin", ask("Trainer/GetJob", { job_id: "console" })),
  ]);
  return { verify, enrol, review, admin };
}

/**
 * Fails if the key has been revoked or the daemon is frozen, for a page that has nothing else to read.
 * @param {Bars} bars
 */
export function checkAccess(bars) {
  return bars.verify
    ? barOf("enrol", ask("Trainer/GetSpeaker", { speaker_id: "console" }))
    : barOf("verify", ask("Verifier/ListDecisions", { call_id: "console", page_size: 1 }));
}

/**
 * @param {keyof Bars} role
 * @param {Promise<unknown>} attempt
 */
async function barOf(role, attempt) {
  try {
    await attempt;
  } catch (error) {
    if (codeOf(error) === "UNIMPLEMENTED") return `This daemon runs no ${role === "verify" ? "verifier" : "trainer"}.`;
    if (error instanceof ApiError && error.reason === "WRONG_ROLE") return `This needs a key with the ${role} role.`;
    if (!["NOT_FOUND", "INVALID_ARGUMENT"].includes(codeOf(error) ?? "")) throw error;
  }
  return "";
}
