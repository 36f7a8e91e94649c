// A daemon of the test's own, on free loopback ports.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const BINARY =
  process.env.VOICEGATE_BINARY ?? fileURLToPath(new URL("../../target/release/voicegate", import.meta.url));
/** The user's own settings could name a real store. */
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("VOICEGATE_")));

/** @param {string[]} args */
function run(...args) {
  return execFileSync(BINARY, args, { env, encoding: "utf8" }).trim();
}

/**
 * @param {string} data Its folder.
 * @param {string[]} flags
 */
export async function startDaemon(data, ...flags) {
  const addresses = ["--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];
  const child = spawn(BINARY, ["serve", "--data", data, ...addresses, "--drain-seconds", "0", ...flags], { env });
  const exited = once(child, "exit");
  const { grpc, http } = await listening(child.stderr);
  child.stderr.resume();
  return {
    url: `http://${http}/`,
    /** @param {string[]} args */
    client: (...args) => run(...args, "--server", `http://${grpc}`),
    /** @param {string[]} args */
    keys: (...args) => run("keys", ...args, "--data", data),
    /** @param {NodeJS.Signals} name */
    signal: (name) => child.kill(name),
    async stop() {
      child.kill("SIGCONT");
      child.kill();
      await exited;
    },
  };
}

/**
 * @param {NodeJS.ReadableStream} log
 * @returns {Promise<{grpc: string, http: string}>}
 */
async function listening(log) {
  let earlier = "";
  for await (const line of createInterface(log)) {
    if (line.includes('"message":"listening"')) return JSON.parse(line);
    earlier += `\n${line}`;
  }
  throw new Error(`${BINARY} did not start${earlier}`);
}
