// This module records a chosen hypothesis or an edit, and sends edits to the server's memory.

import { post } from "./api.js";
import { $ } from "./dom.js";
import { translate } from "./editor.js";
import { errorMessage } from "./messages.js";
import { render } from "./result.js";
import { postpone } from "./retries.js";
import { settings } from "./settings.js";
import { save } from "./storage.js";
import { picks, shown } from "./translation.js";

export const canLearn = (sentence) => settings.suggestions && sentence.origin !== "source";

export function pick(sentence, wording) {
  picks.set(sentence.id, wording);
  $("note").textContent = "";
  save();
  render();
}

export async function teach(sentence, request, text) {
  const isWanted = () => picks.get(sentence.id)?.text === text;
  if (!isWanted()) return;
  const direction = { source: sentence.language ?? request.source, target: request.target };
  try {
    await post("suggest", { ...direction, q: sentence.text, s: text });
  } catch (error) {
    const isPostponed = postpone(error, () => teach(sentence, request, text));
    $("note").textContent = isPostponed
      ? "The server has not learned your edit yet."
      : `Your edit stays on this page, but was not learned. ${errorMessage(error, request.target)}`;
    return;
  }
  await translate();
  // Once the memory has the edit, a later correction by someone else may replace it.
  const learned = shown?.sentences.find((each) => each.id === sentence.id && each.origin === "memory");
  if (isWanted() && learned?.hypotheses[0].text === text) picks.delete(sentence.id);
  save();
}
