// The console in a real browser, against a real daemon. Each test has a daemon and a tab of its own.

/** @import { AddressInfo } from "node:net" */
import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtempSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { REASONS } from "../../assets/console/words.js";
import { startDaemon } from "./daemon.js";
import { enrolment, folder, genuine, microphone, setUp } from "./set-up.js";
import { makeWav, oggOf } from "./voices.js";

test("the microphone enrols a speaker, lets her in and keeps an impostor out", async (t) => {
  const { page, user } = await setUp(t, "--min-enroll-seconds", "10");
  const opened = await page.evaluateHandle(() => {
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
    /** @type {{track: MediaStreamTrack, settings: MediaTrackSettings}[]} */
    const tracks = [];
    navigator.mediaDevices.getUserMedia = async (constraints) => {
      const stream = await open(constraints);
      tracks.push(...stream.getTracks().map((track) => ({ track, settings: track.getSettings() })));
      return stream;
    };
    return tracks;
  });

  makeWav(microphone, ["allison-1"]);
  await user.fill("allison");
  await user.button("Enrol").click();
  await user.waitForAudio(24);
  await user.button("Finish").click();
  assert.match(await user.result(), /^Enrolled/);

  makeWav(microphone, ["allison-2"]);
  assert.equal(await user.run("Verify", "allison"), "Accepted: The voice is the claimed speaker's.");
  assert.ok((await user.series("log_likelihood_ratio")).latest >= (await user.series("threshold")).latest);
  for (const field of ["wgc", "wac", "log_likelihood_ratio", "threshold"]) {
    assert.ok((await user.series(field)).points >= 4, field);
  }

  makeWav(microphone, ["impostor"]);
  await user.button("Verify").click();
  await user.waitForAudio(8);
  await user.button("Finish").click();
  // He is near the line between the two, and no two captures are the same.
  assert.match(await user.result(), /^(Rejected|Inconclusive): The voice (is|did not match)/);
  assert.ok((await user.series("log_likelihood_ratio")).latest < (await user.series("threshold")).latest - 2);

  const states = await opened.evaluate((tracks) =>
    tracks.map(({ track, settings }) => [
      track.readyState,
      settings.echoCancellation,
      settings.noiseSuppression,
      settings.autoGainControl,
    ]),
  );
  assert.deepEqual(states, Array(3).fill(["ended", false, false, false]));
});

test("cancelling an enrolment by keyboard stores nothing, and gives the focus back", async (t) => {
  const { daemon, page, user } = await setUp(t, "--min-enroll-seconds", "5");
  makeWav(microphone, ["allison-1"]);
  await user.fill("allison");
  await user.button("Enrol").press("Enter");
  await user.waitForAudio(8);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  assert.match(await user.result(), /^Cancelled/);
  assert.equal(await page.locator(":focus").innerText(), "Enrol");
  assert.equal(daemon.client("speakers", "list", "--json"), "");
});

test("a file scores as on the command line, and its second use is a replay", async (t) => {
  const { daemon, user } = await setUp(t);
  assert.match(await user.run("Verify", "allison", genuine), /^Inconclusive: This speaker is not enrolled/);
  assert.match(await user.run("Enrol", "allison", enrolment), /^Enrolled/);
  assert.match(await user.run("Enrol", "allison", enrolment), /^Could not enrol: The speaker is already enrolled/);
  assert.match(await user.run("Verify", "allison", oggOf("impostor")), /^Rejected: The voice/);
  assert.match(await user.run("Verify", "allison", genuine), /^Accepted/);
  const shown = (await user.series("log_likelihood_ratio")).latest;
  assert.match(await user.run("Verify", "allison", genuine), /^Rejected: This is a recording/);

  await user.panel("Calls").getByText("replay").waitFor();
  assert.deepEqual(await user.outcomes(), ["Rejected", "Accepted", "Rejected", "Inconclusive"]);

  const twin = await startDaemon(mkdtempSync(join(folder, "data-")));
  t.after(twin.stop);
  twin.client("enroll", "allison", enrolment);
  const decision = JSON.parse(twin.client("verify", "allison", genuine, "--json").split("\n").at(-1) ?? "");
  assert.ok(Math.abs(shown - decision.score) < 0.02, `${shown} against ${decision.score}`);
  await user
    .panel("Active bundle")
    .getByText(JSON.parse(daemon.client("bundles", "list", "--json")).bundle_version)
    .waitFor();
});

test("a file that is not audio, or too short to enrol, is explained", async (t) => {
  const { user } = await setUp(t);
  assert.match(
    await user.run("Enrol", "allison", fileURLToPath(import.meta.url)),
    /^Could not enrol: .*console.test.js/,
  );
  const short = makeWav(join(folder, "short.wav"), ["allison-1"], "atrim=end=4");
  assert.match(await user.run("Enrol", "allison", short), /^Could not enrol: Not enough speech/);
});

test("channels that differ need a choice, and only the chosen one is heard", async (t) => {
  const { page, user } = await setUp(t);
  const copies = makeWav(join(folder, "copies.wav"), ["allison-1", "allison-1"], "amerge");
  assert.match(await user.run("Enrol", "allison", copies), /^Enrolled/);

  await user.fill("allison", makeWav(join(folder, "both.wav"), ["impostor", "allison-2"], "amerge"));
  const channel = page.getByLabel("Caller's channel");
  await channel.waitFor();
  await user.button("Verify").click();
  assert.match(await user.result(), /^(Enrolled|Ready)/, "no call began");
  for (const [label, outcome] of Object.entries({
    "Channel 0 (left)": /^Rejected/,
    "Channel 1 (right)": /^Accepted/,
  })) {
    await channel.selectOption({ label });
    await user.button("Verify").click();
    assert.match(await user.result(), outcome);
  }
});

test("a call that is listened to after its accept warns of a change of speaker", async (t) => {
  const { daemon, page, user } = await setUp(t);
  daemon.client("enroll", "allison", enrolment);
  await page.getByLabel("Keep listening").check();
  const takeover = makeWav(join(folder, "takeover.wav"), ["allison-2", "carlo-2"], "concat=v=0:a=1");
  assert.match(await user.run("Verify", "allison", takeover), /^Accepted/);
  assert.match(await page.locator("#alerts").innerText(), /^Someone else had taken over/);
});

test("markup in a speaker's id stays text", async (t) => {
  const { page, user } = await setUp(t);
  const id = `<img src=x onerror="alert(1)"><b>Zoë</b>`;
  assert.equal(await user.run("Enrol", id, enrolment), `Enrolled: ${id} can now be verified.`);
  await user.fill("", genuine);
  await user.panel("Speakers").getByRole("button", { name: id }).click();
  await page.keyboard.press("Enter");
  assert.match(await user.result(), /^Accepted/);
  await user.panel("Calls").getByRole("cell", { name: id, exact: true }).waitFor();
  assert.equal(await page.locator("main img, main b").count(), 0);
});

test("each key opens what its role allows, and the page keeps none", async (t) => {
  const { daemon, page, user } = await setUp(t);
  await page.getByText("No key is needed").waitFor();
  const keyFor = (/** @type {string} */ role) => daemon.keys("create", role, "--role", role);
  const keys = { enrol: keyFor("enrol"), verify: keyFor("verify"), admin: keyFor("admin") };
  await page.reload();
  await user.giveKey("vg_wrong");
  await page.getByText("The API key is unknown").waitFor();

  await user.giveKey(keys.enrol);
  assert.match(await user.run("Enrol", "allison", enrolment), /^Enrolled/);
  assert.ok(await user.button("Verify").isDisabled());
  assert.ok(await page.getByRole("option", { name: "Replace voiceprint" }).isDisabled());
  await user.button("Forget key").click();

  await user.giveKey(keys.verify);
  assert.match(await user.run("Verify", "allison", genuine), /^Accepted/);
  assert.ok(await user.button("Enrol").isDisabled());
  for (const name of ["Speakers", "Active bundle", "Calls"]) {
    assert.match(await user.panel(name).innerText(), /needs a key with the review role\.$/);
  }
  daemon.keys("revoke", "verify");
  await page.getByText("has been revoked").waitFor();

  await user.giveKey(keys.admin);
  await user.panel("Speakers").getByText("allison").waitFor();
  assert.deepEqual(await user.outcomes(), ["Accepted"]);
  assert.deepEqual(await page.context().storageState(), { cookies: [], origins: [] });
  assert.deepEqual(await page.evaluate(() => [sessionStorage.length, location.href]), [0, daemon.url]);
  await page.reload();
  await page.getByLabel("API key").waitFor();
});

test("speakers come in pages, and a lock is shown", async (t) => {
  const { daemon, page, user } = await setUp(t);
  for (const id of "abcdefghi") daemon.client("enroll", id, enrolment);
  daemon.client("speakers", "lock", "i");
  await page.reload();
  await user.button("Next").click();
  await user.panel("Speakers").getByText("locked").waitFor();
  assert.deepEqual(await user.panel("Speakers").locator("bdi").allInnerTexts(), ["i"]);
  await user.button("Previous").click();
  await user.button("a").waitFor();
  assert.deepEqual(await user.panel("Speakers").locator("bdi").allInnerTexts(), [..."abcdefgh"]);
});

test("a daemon that has gone is reported", async (t) => {
  const { daemon, page, user } = await setUp(t);
  await user.fill("allison");
  await daemon.stop();
  assert.equal(await user.run("Verify", "allison", genuine), "Could not verify: The connection to the daemon failed.");
  await page.getByRole("banner").getByText("The connection to the daemon failed").waitFor();
});

test("a verifier alone says that it cannot enrol", async (t) => {
  const { user } = await setUp(t, "--role", "verifier");
  await user.panel("Speakers").getByText("This daemon runs no trainer").waitFor();
  assert.deepEqual([await user.button("Verify").isEnabled(), await user.button("Enrol").isEnabled()], [true, false]);
});

test("a page of another origin can neither post nor stream", async (t) => {
  const { daemon, page } = await setUp(t);
  daemon.client("enroll", "allison", enrolment);
  const other = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  t.after(() => other.close());
  await once(other, "listening");

  const canStream = () =>
    page.evaluate(
      (url) =>
        new Promise((resolve) => {
          const socket = new WebSocket(`${url}voicegate.v1.Verifier/Verify`, "voicegate");
          socket.onopen = () => resolve(true);
          socket.onerror = () => resolve(false);
        }),
      daemon.url,
    );
  const speakersAfterDelete = async () => {
    // Without CORS, the browser sends it and asks no leave.
    const request = /** @type {const} */ ({ method: "POST", mode: "no-cors", body: '{"speaker_id": "allison"}' });
    await page.evaluate(
      ({ url, request }) => fetch(`${url}voicegate.v1.Trainer/DeleteSpeaker`, request).then(() => {}),
      { url: daemon.url, request },
    );
    return daemon.client("speakers", "list", "--json");
  };

  await page.goto(`http://127.0.0.1:${/** @type {AddressInfo} */ (other.address()).port}/`);
  assert.equal(await canStream(), false);
  assert.match(await speakersAfterDelete(), /allison/);
  await page.goto(daemon.url);
  assert.equal(await canStream(), true);
  assert.equal(await speakersAfterDelete(), "");
});

test("every reason in the API has its words", () => {
  const api = readFileSync(new URL("../../proto/voicegate/v1/verifier.proto", import.meta.url), "utf8");
  assert.deepEqual(Object.keys(REASONS), api.match(/REASON_\w+(?= = [1-9])/g));
});
