// Slips that a user makes in the call form must cost no customer their voiceprint or an attempt.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { test } from "node:test";
import { enrolment, folder, genuine, microphone, setUp } from "./set-up.js";
import { makeWav, oggOf } from "./voices.js";

/** @param {string} log The audit log's JSON. */
function countsOf(log) {
  const actions = log.split("\n").map((line) => JSON.parse(line).action);
  return (/** @type {string} */ action) => actions.filter((one) => one === action).length;
}

test("a replacement asks first, is chosen anew each time, and needs a speaker to replace", async (t) => {
  const { daemon, page, user } = await setUp(t);
  daemon.client("enroll", "allison", enrolment);
  const mode = page.getByLabel("Enrolment mode");
  await mode.selectOption("Replace voiceprint");
  assert.match(await user.run("Enrol", "alison", enrolment), /^Could not enrol: There is no voiceprint for alison/);

  for (const [answer, result] of /** @type {const} */ ([
    ["dismiss", /^Cancelled/],
    ["accept", /^Enrolled/],
  ])) {
    await mode.selectOption("Replace voiceprint");
    page.once("dialog", (dialog) => {
      assert.match(dialog.message(), /voiceprint of allison/);
      dialog[answer]();
    });
    assert.match(await user.run("Enrol", "allison", genuine), result);
  }
  assert.match(await user.run("Enrol", "allison", enrolment), /already enrolled/);
  const count = countsOf(daemon.client("audit", "--json"));
  assert.deepEqual([count("enrol"), count("replace")], [1, 1]);
});

test("a result names its speaker, and goes with a change of id or of key", async (t) => {
  const { daemon, page, user } = await setUp(t, "--detect-replay=false");
  daemon.client("enroll", "allison", enrolment);
  const [first, second] = ["first", "second"].map((name) => daemon.keys("create", name, "--role", "verify"));
  await user.giveKey("not a key");
  await page.getByText("A key is one word").waitFor();
  await user.giveKey(`Bearer ${first} `);
  assert.match(await user.run("Verify", "allison ", genuine), /^Accepted/);
  assert.equal(await page.locator("#subject").innerText(), "Speaker allison");
  await page.getByLabel("Speaker id").fill("june");
  assert.match(await user.result(), /^Ready/);

  assert.match(await user.run("Verify", "allison", genuine), /^Accepted/);
  daemon.keys("revoke", "first");
  await user.giveKey(second ?? "");
  await user.button("Verify").waitFor();
  assert.match(await user.result(), /^Ready/);
});

test("a double click makes one call, and Enter does what the mode says", async (t) => {
  const { daemon, page, user } = await setUp(t);
  daemon.client("enroll", "allison", enrolment);
  await user.fill("allison", genuine);
  await user.button("Verify").hover();
  await page.mouse.down();
  await page.mouse.up();
  assert.match(await user.result(), /^Accepted/);
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.match(await user.result(), /^Accepted/);

  await page.getByLabel("Enrolment mode").selectOption("Add speech");
  await page.getByLabel("Speaker id").press("Enter");
  assert.match(await user.result(), /^(Enrolled|Could not enrol)/);
  assert.equal(countsOf(daemon.client("audit", "--json"))("decision"), 1);
});

test("cancelling a scored call warns first, and leaves a row", async (t) => {
  const { daemon, page, user } = await setUp(t, "--min-speech-seconds", "15");
  daemon.client("enroll", "allison", enrolment);
  makeWav(microphone, ["allison-2"]);
  await user.fill("allison");
  await user.button("Verify").click();
  await page.getByText("Cancelling now counts").waitFor();
  await user.button("Cancel").click();
  assert.match(await user.result(), /^Cancelled: The call counts as a failed attempt/);
  await user.panel("Calls").getByText("Hung up or failed").waitFor();
});

test("files that only the daemon can decode are taken", async (t) => {
  const { user } = await setUp(t);
  const adpcm = join(folder, "adpcm.wav");
  const bare = join(folder, "call.ulaw");
  execFileSync("ffmpeg", ["-v", "error", "-i", oggOf("allison-1"), "-c:a", "adpcm_ima_wav", adpcm]);
  execFileSync("ffmpeg", ["-v", "error", "-i", oggOf("impostor"), "-ar", "8000", "-f", "mulaw", bare]);
  assert.match(await user.run("Enrol", "allison", adpcm), /^Enrolled/);
  assert.match(await user.run("Verify", "allison", bare), /^(Rejected|Inconclusive): The voice/);
});

test("a frozen daemon is reported, and so is its recovery", async (t) => {
  const { daemon, page } = await setUp(t);
  await page.getByText("No key is needed").waitFor();
  daemon.signal("SIGSTOP");
  await page.getByRole("banner").getByText("The daemon does not answer").waitFor();
  daemon.signal("SIGCONT");
  await page.getByText("No key is needed").waitFor();
});
