// The fraud desk's work, with a key that has only the review role.

import assert from "node:assert/strict";
import { test } from "node:test";
import { enrolment, impostor, setUp } from "./set-up.js";
import { oggOf } from "./voices.js";

test("a reviewer finds a customer's call, marks it and unlocks them", async (t) => {
  const { daemon, page, user } = await setUp(t, "--lockout-attempts", "1");
  daemon.client("enroll", "allison", enrolment);
  daemon.client("enroll", "june", oggOf("june-1"));
  /** @param {string[]} args */
  const fail = (...args) => assert.throws(() => daemon.client("verify", ...args));
  fail("allison", impostor, "--call-id", "the-call");
  const calls = user.panel("Calls");
  await calls.getByText("the-call").waitFor();
  for (let number = 0; number < 15; number += 1) fail("nobody", impostor, "--call-id", `later-${number}`);
  await calls.getByText("later-14").waitFor();

  await page.context().grantPermissions(["clipboard-read", "clipboard-write"]);
  const key = daemon.keys("create", "desk", "--role", "review");
  await user.giveKey(key);
  await page.getByText("Your key allows: review").waitFor();
  assert.deepEqual([await user.button("Verify").isEnabled(), await user.button("Enrol").isEnabled()], [false, false]);
  assert.equal(await calls.getByText("the-call").count(), 0);
  await calls.getByRole("button", { name: "Next" }).click();
  await calls.getByText("the-call").waitFor();
  for (const [text, call] of Object.entries({ "later-3 ": "later-3", allison: "the-call" })) {
    await page.getByLabel("Search calls").fill(text);
    await calls.getByText(call, { exact: true }).waitFor();
    assert.deepEqual(await calls.locator(".id").allInnerTexts(), [call]);
  }
  await calls.getByLabel("Copy the call id").click();
  await page.getByText("Copied the call id").waitFor();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), "the-call");

  await page.getByLabel("Note for the audit log").fill("<b>confirmed</b> by phone");
  await calls.getByRole("button", { name: "Fraud" }).click();
  await calls.getByRole("button", { name: "Fraud", pressed: true }).waitFor();

  await page.getByLabel("Search speakers").fill("LLIS");
  await user.panel("Speakers").getByText("june").waitFor({ state: "detached" });
  await user.panel("Speakers").getByRole("button", { name: "allison" }).click();
  const history = user.panel("History");
  await history.getByText("Locked for too many attempts, until").waitFor();
  await user.button("Unlock").click();
  await history.getByText("Enrolled since").waitFor();
  await history.getByText("Unlocked").waitFor();
  assert.deepEqual(await history.locator(".badge").allInnerTexts(), [
    "Unlocked",
    "Marked",
    "Locked out",
    "Rejected",
    "Enrolled",
  ]);
  assert.match(await history.getByRole("row", { name: "Marked" }).innerText(), /desk.*<b>confirmed<\/b> by phone/s);
  await user.button("Lock").click();
  await history.getByText("Locked by hand").waitFor();
});

test("a voice is put on the watchlist with a note, and taken off", async (t) => {
  const { daemon, page, user } = await setUp(t);
  await page.getByLabel("Note for the audit log").fill("case 7 (open), für Jo");
  await page.getByLabel("Name for a new entry").fill("case-7");
  await page.getByLabel("The fraudster's voice").setInputFiles(oggOf("carlo-1"));
  await user.button("Add to watchlist").click();
  await user.panel("Watchlist").getByText("case-7").waitFor();
  assert.equal(JSON.parse(daemon.client("audit", "--json").split("\n").at(-1) ?? "").note, "case 7 (open), für Jo");
  page.once("dialog", (dialog) => dialog.accept());
  await user.button("Remove").click();
  await page.getByText("No voice is listed").waitFor();
});
