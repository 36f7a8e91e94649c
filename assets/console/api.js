// The daemon's API as JSON: a POST for one request, and a WebSocket for a stream of them.

/** @import { Responses, Samples, Source } from "./types.js" */

/** The highest sample rate that is sent, in hertz. */
export const HIGHEST_RATE = 48000;

const MOST_UNSENT_BYTES = 1 << 20;
const DRAIN_MILLISECONDS = 10;
const ABNORMAL_CLOSURE = 1006;
/** A read that takes longer is reported, so that a frozen daemon does not look healthy. */
const READ_MILLISECONDS = 3000;
const WRITE_MILLISECONDS = 20_000;

/** Kept nowhere else, so that it goes with the page. */
let key = "";

/** @param {string} text Empty for none. It may be a whole header, as people copy one from a request. */
export function setKey(text) {
  const bare = text.replace(/^\s*(authorization:\s*)?(bearer\s+)?/i, "").trim();
  if (!/^\w*$/.test(bare)) throw new Error("a key is one word that starts with vg_");
  key = bare;
}

export function hasKey() {
  return key !== "";
}

export class ApiError extends Error {
  /** @param {{code: string, message: string, reason?: string}} status With the name of a gRPC code. */
  constructor({ code, message, reason }) {
    super(message);
    this.code = code;
    this.reason = reason;
  }
}

/** @param {unknown} error */
export function codeOf(error) {
  return error instanceof ApiError ? error.code : undefined;
}

export function connectionLost() {
  return new ApiError({ code: "UNAVAILABLE", message: "the connection to the daemon failed" });
}

/**
 * Relative, so that a proxy may serve the console under any path.
 * @param {keyof Responses} method
 */
function urlOf(method) {
  return new URL(`voicegate.v1.${method}`, location.href);
}

/**
 * @param {URL} url
 * @param {RequestInit & {headers?: Record<string, string>}} request
 */
export async function send(url, request) {
  const headers = { ...request.headers, ...(key && { authorization: `Bearer ${key}` }) };
  try {
    const response = await fetch(url, { ...request, headers });
    if (response.status < 400) return response;
    throw new ApiError((await response.json()).error);
  } catch (error) {
    if (error instanceof ApiError) throw error;
    const isSilent = error instanceof DOMException && error.name === "TimeoutError";
    throw isSilent ? new ApiError({ code: "UNAVAILABLE", message: "the daemon does not answer" }) : connectionLost();
  }
}

/**
 * @template {keyof Responses} Method
 * @param {Method} method
 * @param {object} request
 * @param {string} note For the audit log.
 * @returns {Promise<Responses[Method]>}
 */
export async function ask(method, request, note = "") {
  const headers = { "content-type": "application/json", ...(note && { "voicegate-note": encodeURIComponent(note) }) };
  const signal = AbortSignal.timeout(/\/(List|Get)/.test(method) ? READ_MILLISECONDS : WRITE_MILLISECONDS);
  return (await send(urlOf(method), { method: "POST", headers, body: JSON.stringify(request), signal })).json();
}

/**
 * For a `catch`, where it is no fault that something does not exist.
 * @param {unknown} error
 */
export function ignoreNotFound(error) {
  if (codeOf(error) !== "NOT_FOUND") throw error;
  return undefined;
}

/** @param {Source} source */
export function formatOf(source) {
  return { encoding: "ENCODING_FLOAT32", sample_rate_hertz: source.sampleRate };
}

/**
 * Streams requests, and settles when the daemon ends the stream or `signal` cancels it.
 * @template {keyof Responses} Method
 * @param {Method} method
 * @param {AsyncIterable<object>} requests Messages, and samples.
 * @param {(response: Responses[Method]) => void} onResponse
 * @param {AbortSignal} signal
 * @param {string} note For the audit log.
 * @returns {Promise<void>}
 */
export function converse(method, requests, onResponse, signal, note = "") {
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const url = urlOf(method).href.replace(/^http/, "ws");
    const socket = new WebSocket(url, protocolsFor(note));
    /** @param {unknown} error */
    const fail = (error) => {
      reject(error);
      socket.close();
    };
    signal.addEventListener("abort", () => fail(signal.reason));
    socket.onopen = () => sendAll(socket, requests).catch(fail);
    socket.onmessage = ({ data }) => {
      const reply = JSON.parse(data);
      if (reply.error) fail(new ApiError(reply.error));
      else onResponse(reply);
    };
    // Not `wasClean`, which is false whenever an early decision leaves audio unsent.
    socket.onclose = ({ code }) => (code === ABNORMAL_CLOSURE ? reject(connectionLost()) : resolve());
  });
}

/**
 * A WebSocket cannot have headers, so the key and the note go as subprotocols.
 * @param {string} note
 */
function protocolsFor(note) {
  const token = encodeURIComponent(note).replaceAll("(", "%28").replaceAll(")", "%29");
  return ["voicegate", key && `bearer.${key}`, note && `note.${token}`].filter(Boolean);
}

/**
 * @param {WebSocket} socket
 * @param {AsyncIterable<object>} requests
 */
async function sendAll(socket, requests) {
  const isOpen = () => socket.readyState === WebSocket.OPEN;
  for await (const request of requests) {
    // A WebSocket has no event for having drained.
    while (isOpen() && socket.bufferedAmount > MOST_UNSENT_BYTES) {
      await new Promise((resolve) => setTimeout(resolve, DRAIN_MILLISECONDS));
    }
    if (!isOpen()) return;
    socket.send(request instanceof Float32Array ? /** @type {Samples} */ (request) : JSON.stringify(request));
  }
  if (isOpen()) socket.send("");
}
