// This module holds the translation on display and the user's changes to it. Ranges count code points.

import { detectedIn } from "./api.js";
import { target } from "./dom.js";

// This maps a sentence's id to the reader's { text, isEdit } for it: a chosen hypothesis, or an edit.
export const picks = new Map();
export let shown = null; // This is the last reply, with its request.

export function setShown(translation) {
  shown = translation;
}

export const isCurrent = () => Boolean(shown) && target.ariaBusy === "false";

// A sentence's id depends on its words and not on its place, so that it outlasts edits elsewhere.
export function translationOf(request, reply) {
  const sourceText = [...request.q];
  const occurrences = new Map();
  const sentences = reply.sentences.map((sentence) => {
    const text = sourceText.slice(...sentence.source).join("");
    occurrences.set(text, (occurrences.get(text) ?? 0) + 1);
    return { ...sentence, text, id: JSON.stringify([request.target, text, occurrences.get(text)]) };
  });
  return { request, sourceText, targetText: [...reply.translatedText], sentences, detected: detectedIn(reply) };
}

// Return the { text, flags, alignment, origin } that a sentence shows.
export function wordingOf(sentence) {
  const pick = picks.get(sentence.id);
  const hypothesis = sentence.hypotheses.find((each) => each.text === pick?.text);
  if (pick?.isEdit && !hypothesis) return { text: pick.text, flags: [], origin: "edit" };
  return { ...(hypothesis ?? sentence.hypotheses[0]), origin: sentence.origin };
}
