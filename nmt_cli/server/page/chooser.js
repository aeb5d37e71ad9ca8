// The chooser is the popover in which the user picks another hypothesis or edits a sentence.

import { canLearn, pick, teach } from "./corrections.js";
import { $, chooser, draft, element, target } from "./dom.js";
import { settings } from "./settings.js";
import { isCurrent, shown, wordingOf } from "./translation.js";

const draftText = () => draft.value.replace(/\s*[\n\v\f\x85\u2028\u2029]\s*/g, " ").trim().toWellFormed();

export function openChooser(sentence, anchor) {
  if (!isCurrent()) return;
  const current = wordingOf(sentence).text;
  const { request } = shown;
  const close = () => {
    draft.value = current;
    chooser.hidePopover();
    anchor.focus();
  };
  const buttons = sentence.hypotheses.map(({ text }) => {
    const onclick = () => {
      close();
      pick(sentence, { text, isEdit: false });
    };
    return element("button", { dir: "auto", lang: target.lang, ariaCurrent: text === current, onclick }, text);
  });
  $("hypotheses").replaceChildren(...buttons);
  $("original").textContent = sentence.text;
  Object.assign(draft, { value: current, lang: target.lang });
  $("scope").textContent = scopeOfEdit(sentence);
  $("cancel").onclick = close;
  $("save").onclick = () => {
    const text = draftText();
    if (!text) return draft.focus();
    close();
    pick(sentence, { text, isEdit: true });
    if (canLearn(sentence)) teach(sentence, request, text);
  };
  // A click elsewhere closes the chooser. What was typed stays on the page, but is not learned.
  chooser.onbeforetoggle = ({ newState }) => {
    const isChanged = draft.value !== current && draftText();
    if (newState === "closed" && isChanged) pick(sentence, { text: draftText(), isEdit: true });
  };
  const { left, width } = target.getBoundingClientRect();
  const top = scrollY + anchor.getBoundingClientRect().bottom + 6;
  Object.assign(chooser.style, { left: `${left + 8}px`, top: `${top}px`, width: `${width - 16}px` });
  chooser.showPopover();
  (chooser.querySelector("[aria-current=true]") ?? draft).focus();
}

function scopeOfEdit(sentence) {
  if (!canLearn(sentence)) return "The edit stays on this page.";
  return `The server learns it for ${settings.keyRequired ? "your key" : "all users"}.`;
}

export function onChooserKey(event) {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const focusable = [...$("hypotheses").children, draft];
  if (event.key === "Escape") $("cancel").click();
  else if (event.key === "Enter" && event.target === draft) $("save").click();
  else if (step && $("hypotheses").contains(event.target)) focusable[focusable.indexOf(event.target) + step]?.focus();
  else return;
  event.preventDefault();
}
