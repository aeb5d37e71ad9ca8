// This module calls the server's API.

import { $ } from "./dom.js";

export async function fetchJson(path, options) {
  const reply = await fetch(path, options).catch(() => null);
  const body = await reply?.json().catch(() => null);
  if (reply?.ok && body) return body;
  if (body?.code) throw Object.assign(new Error(body.error), body);
  // Any other answer comes from a proxy, or was cut off.
  const isUnreachable = !reply || reply.ok || reply.status > 500;
  const error = new Error(isUnreachable ? "The server did not answer." : `The server answered with error ${reply.status}.`);
  throw Object.assign(error, { code: isUnreachable ? "unreachable" : "unknown" });
}

export const apiKey = () => $("key").value.trim();

export function post(path, fields, signal) {
  const body = JSON.stringify({ ...fields, api_key: apiKey() });
  return fetchJson(path, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
}

export const detectedIn = (reply) => (reply.detectedLanguage?.confidence ? reply.detectedLanguage.language : null);
