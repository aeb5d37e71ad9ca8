// This module links aligned words, and highlights a word with its counterparts on the other side.

import { $, chooser, element, replaceRanges } from "./dom.js";
import { isCurrent } from "./translation.js";

export const counterparts = new Map(); // This maps a word's element to those of its aligned words.

// Return a fragment for each side of a sentence, in which each aligned word is an element.
export function linkedWords(sourceText, targetText, links) {
  const sourceWords = wordElements([...sourceText], links.map((link) => link.slice(0, 2)));
  const targetWords = wordElements([...targetText], links.map((link) => link.slice(2)));
  for (const [sourceStart, , targetStart] of links) {
    const one = sourceWords.byStart.get(sourceStart);
    const other = targetWords.byStart.get(targetStart);
    counterparts.set(one, [...(counterparts.get(one) ?? []), other]);
    counterparts.set(other, [...(counterparts.get(other) ?? []), one]);
  }
  return [sourceWords.node, targetWords.node];
}

function wordElements(characters, ranges) {
  const spans = [...new Map(ranges)].map(([start, end]) => (
    [start, end, element("span", { className: "word" }, characters.slice(start, end).join(""))]
  ));
  return { node: replaceRanges(characters, spans), byStart: new Map(spans.map(([start, , word]) => [start, word])) };
}

export function wordAt({ x, y }) {
  const under = document.elementsFromPoint(x, y); // This finds the mirror's words under the text area.
  return under.includes(chooser) ? null : under.find((each) => counterparts.has(each));
}

function isOnScreen(word) {
  const { top, bottom } = word.getBoundingClientRect();
  return top >= 0 && bottom <= innerHeight;
}

// A bubble repeats the counterparts if they are off screen, or a phone's keyboard may cover them.
export function highlight(word, isTap = false) {
  for (const each of document.querySelectorAll(".highlighted")) each.classList.remove("highlighted");
  $("bubble").hidden = true;
  if (!word || !isCurrent()) return;
  const others = counterparts.get(word);
  for (const each of [word, ...others]) each.classList.add("highlighted");
  if (isTap || !others.every(isOnScreen)) showBubble(word, others.map((each) => each.textContent).join(" "));
}

function showBubble(word, text) {
  const bubble = Object.assign($("bubble"), { textContent: text, hidden: false });
  const { left, top, width } = word.getClientRects()[0];
  const centred = left + (width - bubble.offsetWidth) / 2;
  const rightmost = document.documentElement.clientWidth - bubble.offsetWidth;
  bubble.style.left = `${Math.max(0, Math.min(centred, rightmost))}px`;
  bubble.style.top = `${scrollY + top - bubble.offsetHeight - 4}px`;
}

export function highlightNeighbour(sentence, step) {
  const all = [...sentence.querySelectorAll(".word")];
  const at = all.findIndex((word) => word.matches(".highlighted"));
  highlight(all.at(at < 0 ? Math.min(step, 0) : (at + step) % all.length));
}
