// This module keeps the user's work across a reload, for this tab alone. It never stores the API key.

import { from, source, to } from "./dom.js";
import { terms } from "./glossary.js";
import { picks } from "./translation.js";

export function save() {
  // The menus are empty until the server has answered.
  const direction = { from: from.value || restored.from, to: to.value || restored.to };
  const state = { ...direction, text: source.value, terms: terms(), picks: [...picks] };
  try {
    sessionStorage.setItem("nmt", JSON.stringify(state));
  } catch {
    // The browser's storage is full or turned off.
  }
}

function load() {
  try {
    return JSON.parse(sessionStorage.getItem("nmt")) ?? {};
  } catch {
    return {};
  }
}

export const restored = load();
