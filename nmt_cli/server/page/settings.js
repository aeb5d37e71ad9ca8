// This module holds the server's settings and languages.

import { fetchJson } from "./api.js";
import { $ } from "./dom.js";

export const AUTO = "auto";

export let settings, languages;

export async function readSettings() {
  const [newSettings, listed] = await Promise.all([fetchJson("frontend/settings"), fetchJson("languages")]);
  settings = newSettings;
  languages = new Map(listed.map((language) => [language.code, language]));
  $("keyed").hidden = !settings.keyRequired;
  $("formats").textContent = settings.supportedFilesFormat.join(" ");
  $("file").accept = settings.supportedFilesFormat.join();
}

const languageNames = new Intl.DisplayNames("en", { type: "language" });
export const languageName = (code) => languages.get(code)?.name ?? languageNames.of(code);

export function targetsOf(code) {
  if (code === AUTO) return [...new Set([...languages.values()].flatMap((each) => each.targets))];
  const language = languages.get(code);
  const shared = languages.get(language?.targetsOf)?.targets ?? [];
  return [...new Set([...(language?.targets ?? []), ...shared])].filter((each) => each !== code);
}
