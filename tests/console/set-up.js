// A browser and recordings for a file of tests, and a daemon and a tab for each test.

/** @import { TestContext } from "node:test" */
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";
import { launchBrowser } from "./browser.js";
import { ConsolePage } from "./console-page.js";
import { startDaemon } from "./daemon.js";
import { makeWav } from "./voices.js";

const PATIENCE_MILLISECONDS = 60_000;

export const folder = mkdtempSync(join(tmpdir(), "voicegate-console-"));
export const microphone = join(folder, "microphone.wav");
export const enrolment = makeWav(join(folder, "enrolment.wav"), ["allison-1"]);
export const genuine = makeWav(join(folder, "genuine.wav"), ["allison-2"]);
export const impostor = makeWav(join(folder, "impostor.wav"), ["impostor"]);
const browser = await launchBrowser(microphone);

after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/**
 * The test fails if the page throws, or breaks its content security policy.
 * @param {TestContext} t
 * @param {string[]} flags For the daemon.
 */
export async function setUp(t, ...flags) {
  const page = await browser.newPage();
  const daemon = await startDaemon(mkdtempSync(join(folder, "data-")), ...flags);
  /** @type {string[]} */
  const faults = [];
  t.after(async () => {
    await page.close();
    await daemon.stop();
    assert.deepEqual(faults, []);
  });
  page.setDefaultTimeout(PATIENCE_MILLISECONDS);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  await page.goto(daemon.url);
  return { daemon, page, user: new ConsolePage(page) };
}
