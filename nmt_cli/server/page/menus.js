// This module fills the two language menus.

import { $, from, mirror, source, to } from "./dom.js";
import { AUTO, languageName, languages, settings, targetsOf } from "./settings.js";
import { shown } from "./translation.js";

function languageOptions(codes) {
  const options = codes.map((code) => new Option(languageName(code), code));
  return options.sort((a, b) => a.text.localeCompare(b.text));
}

export function listDirections(sourceCode, targetCode) {
  const listed = [...languages.values()].filter((each) => each.targets.length && !each.aliasOf);
  const sources = listed.map((each) => each.code);
  from.replaceChildren(new Option("", AUTO), ...languageOptions(sources));
  from.value = sources.includes(sourceCode) ? sourceCode : AUTO;
  const targets = targetsOf(from.value);
  to.replaceChildren(...languageOptions(targets));
  to.value = [targetCode, settings.language.target.code, ...targets].find((code) => targets.includes(code));
  showSourceLanguage();
}

export const sourceLanguage = () => (from.value === AUTO ? shown?.detected : from.value);

export function showSourceLanguage() {
  const codes = shown?.detected ? [shown.detected, ...shown.sentences.map((each) => each.language)] : [];
  const names = new Set(codes.filter(Boolean).map(languageName));
  from.options[0].text = names.size ? `${[...names].join(", ")} (detected)` : "Detect language";
  source.lang = mirror.lang = sourceLanguage() ?? "";
  $("swap").disabled = !targetsOf(to.value).includes(sourceLanguage());
}
