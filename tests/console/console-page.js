// What a user does on the console, and what they see there.

/** @import { Page } from "playwright-core" */

export class ConsolePage {
  /** @param {Page} page */
  constructor(page) {
    this.page = page;
  }

  /** @param {string} name */
  button(name) {
    return this.page.getByRole("button", { name, exact: true });
  }

  /** @param {string} name */
  panel(name) {
    return this.page.getByRole("region", { name });
  }

  /** @param {string} key */
  async giveKey(key) {
    await this.page.getByLabel("API key").fill(key);
    await this.page.keyboard.press("Enter");
  }

  /**
   * @param {string} speaker
   * @param {string} [file] Without one, the microphone is used.
   */
  async fill(speaker, file) {
    await this.page.getByLabel("Speaker id").fill(speaker);
    await this.page.getByRole("radio", { name: file ? "File" : "Microphone" }).check();
    if (file) await this.page.getByLabel("Recording").setInputFiles(file);
  }

  /**
   * @param {"Enrol" | "Verify"} action
   * @param {string} speaker
   * @param {string} [file]
   */
  async run(action, speaker, file) {
    await this.fill(speaker, file);
    await this.button(action).click();
    return this.result();
  }

  /** Waits for the call or enrolment to end. */
  async result() {
    await this.button("Finish").waitFor({ state: "hidden" });
    return `${await this.page.locator("#headline").innerText()}: ${await this.page.locator("#explanation").innerText()}`;
  }

  outcomes() {
    return this.panel("Calls").locator(".badge").allInnerTexts();
  }

  /** @param {number} seconds */
  async waitForAudio(seconds) {
    await this.page.waitForFunction(
      (least) => Number.parseFloat(document.querySelector("#sent")?.textContent ?? "") >= least,
      seconds,
    );
  }

  /**
   * The latest value of one of the charts' lines, and how many points are drawn.
   * @param {string} field
   */
  async series(field) {
    await this.page.evaluate(() => new Promise(requestAnimationFrame));
    const legend = await this.page.locator(`.legend[data-series=${field}]`).innerText();
    const points = await this.page.locator(`[data-series=${field}] polyline`).getAttribute("points");
    return {
      latest: Number(legend.split(" ").at(-1)?.replace("−", "-")),
      points: points ? points.split(" ").length : 0,
    };
  }
}
