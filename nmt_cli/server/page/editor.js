// This module translates the source text as the user changes it.

import { highlight } from "./alignment.js";
import { post } from "./api.js";
import { chooser, mirror, source, target, to } from "./dom.js";
import { commonFields } from "./glossary.js";
import { listDirections, sourceLanguage } from "./menus.js";
import { errorMessage, pluralize } from "./messages.js";
import { setPending, show } from "./result.js";
import { postpone, postponed } from "./retries.js";
import { settings } from "./settings.js";
import { save } from "./storage.js";
import { isCurrent, translationOf } from "./translation.js";

const ALTERNATIVES = 4;

let typingTimer, pendingRequest;

export function scheduleTranslation() {
  clearTimeout(typingTimer);
  pendingRequest?.abort();
  chooser.hidePopover();
  highlight(null);
  mirror.textContent = source.value;
  setPending(true);
  save();
  typingTimer = setTimeout(translate, source.value ? settings?.frontendTimeout : 0);
}

export async function translate() {
  if (!settings) return postponed.add(translate);
  pendingRequest?.abort();
  const { signal } = (pendingRequest = new AbortController());
  const request = { ...commonFields(), q: source.value.toWellFormed() };
  if (!request.q.trim()) return show(null);
  if ([...request.q].length > settings.charLimit) {
    return show(null, `The text has over ${pluralize(settings.charLimit, "character")}. Translate it in parts.`);
  }
  try {
    const reply = await post("translate", { ...request, alternatives: ALTERNATIVES, alignment: true }, signal);
    if (!signal.aborted) show(translationOf(request, reply));
  } catch (error) {
    if (!signal.aborted && !postpone(error, translate)) show(null, errorMessage(error, request.target));
  }
}

export function swap() {
  if (isCurrent()) source.value = target.textContent;
  listDirections(to.value, sourceLanguage());
  scheduleTranslation();
}
