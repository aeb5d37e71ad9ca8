// This module repeats requests that failed for an outage or a wrong key.

import { $, from, to } from "./dom.js";
import { listDirections } from "./menus.js";
import { errorMessage } from "./messages.js";
import { readSettings } from "./settings.js";
import { restored } from "./storage.js";

const RETRY_MS = 2000;

// A request that fails with one of these errors is repeated once the server is back or the key is right.
const OUTAGES = {
  unreachable: "The server cannot be reached. This page keeps trying.",
  busy: "The server is busy. This page keeps trying.",
};
export const KEY_ERRORS = {
  key_missing: "This server needs a key. Enter yours at the top of the page.",
  key_wrong: "The server does not know this key. Check it at the top of the page.",
};
export const postponed = new Set();
let retryTimer;

// If the error is temporary, show it, queue `retry`, and return true.
export function postpone(error, retry) {
  const message = OUTAGES[error.code] ?? KEY_ERRORS[error.code];
  if (!message) return false;
  $("problem").textContent = message;
  postponed.add(retry);
  if (error.code in KEY_ERRORS) $("keyed").hidden = false;
  else resumeIn(RETRY_MS);
  return true;
}

export function resumeIn(delay) {
  clearTimeout(retryTimer);
  retryTimer = setTimeout(resume, delay);
}

// Read the settings again, as a restart may have changed them. Then repeat the postponed requests.
export async function resume() {
  try {
    await readSettings();
    listDirections(from.value || restored.from, to.value || restored.to);
  } catch (error) {
    $("problem").textContent = OUTAGES[error.code] ?? errorMessage(error);
    return resumeIn(RETRY_MS);
  }
  $("problem").textContent = "";
  const retries = [...postponed];
  postponed.clear();
  for (const retry of retries) retry();
}
