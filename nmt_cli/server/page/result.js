// This module draws the translation and its flags, and copies it.

import { counterparts, highlight, linkedWords } from "./alignment.js";
import { $, element, mirror, replaceRanges, target, to } from "./dom.js";
import { showSourceLanguage } from "./menus.js";
import { describeFlags } from "./messages.js";
import { languageName } from "./settings.js";
import { isCurrent, setShown, shown, wordingOf } from "./translation.js";

export const sentenceOf = new WeakMap(); // This maps a sentence's element to the sentence.

export function setPending(isPending) {
  target.ariaBusy = isPending;
  $("copy").disabled = !isCurrent();
  $("copy").textContent = "Copy";
}

export function show(translation, refusal = "") {
  setShown(translation);
  const isCopy = shown?.detected === to.value && shown.sentences.every((each) => each.origin === "source");
  $("refusal").textContent = refusal;
  $("note").textContent = isCopy ? `This text is already in ${languageName(to.value)}.` : "";
  setPending(false);
  showSourceLanguage();
  render();
}

export function render() {
  const focused = [...target.children].indexOf(document.activeElement);
  highlight(null);
  counterparts.clear();
  const sources = [];
  const targets = [];
  for (const sentence of shown?.sentences ?? []) {
    const wording = wordingOf(sentence);
    const [sourceWords, targetWords] = linkedWords(sentence.text, wording.text, wording.alignment ?? []);
    sources.push([...sentence.source, sourceWords]);
    targets.push([...sentence.target, sentenceElement(sentence, wording, targetWords)]);
  }
  if (isCurrent()) mirror.replaceChildren(replaceRanges(shown.sourceText, sources));
  target.replaceChildren(replaceRanges(shown?.targetText ?? [], targets));
  target.lang = shown?.request.target ?? "";
  target.children[focused]?.focus();
  const items = [...target.querySelectorAll(".flagged")].map((sentence) => {
    const start = sentence.textContent.replace(/^(.{28}).+/su, "$1…");
    return element("li", {}, element("bdi", {}, start), " ", sentence.dataset.reasons);
  });
  $("flags").replaceChildren(...items);
}

function sentenceElement(sentence, { flags, origin }, content) {
  const node = element("span", { className: `sentence from-${origin}`, role: "button", tabIndex: 0 }, content);
  const originNote = { memory: "From the memory.", adapted: "Adapted from the memory.", edit: "Your edit." }[origin] ?? "";
  node.dataset.reasons = describeFlags(flags);
  node.title = `${originNote} ${describeFlags(flags)}`.trim();
  node.classList.toggle("flagged", flags.length > 0);
  sentenceOf.set(node, sentence);
  return node;
}

export function copy() {
  // Without HTTPS there is no navigator.clipboard.
  document.oncopy = (event) => {
    event.clipboardData.setData("text/plain", target.textContent);
    event.preventDefault();
  };
  $("copy").textContent = document.execCommand("copy") ? "Copied" : "Not copied";
  document.oncopy = null;
  setTimeout(() => ($("copy").textContent = "Copy"), 1500);
}
