// The page starts here: this module connects the controls and restores the tab's saved work.

import { highlight, highlightNeighbour, wordAt } from "./alignment.js";
import { onChooserKey, openChooser } from "./chooser.js";
import { upload } from "./documents.js";
import { $, chooser, from, mirror, source, target, to } from "./dom.js";
import { scheduleTranslation, swap, translate } from "./editor.js";
import { addEmptyTermRows, addTermRow } from "./glossary.js";
import { listDirections } from "./menus.js";
import { copy, sentenceOf } from "./result.js";
import { postponed, resume, resumeIn } from "./retries.js";
import { restored } from "./storage.js";
import { picks } from "./translation.js";

const KEY_PAUSE_MS = 400;

source.oninput = scheduleTranslation;
from.onchange = to.onchange = () => {
  listDirections(from.value, to.value);
  scheduleTranslation();
};
$("swap").onclick = swap;
$("copy").onclick = copy;
$("key").oninput = () => {
  postponed.add(translate); // Each key has its own corrections.
  resumeIn(KEY_PAUSE_MS);
};
$("terms").oninput = () => {
  addEmptyTermRows();
  scheduleTranslation();
};
chooser.onkeydown = onChooserKey;
target.onclick = (event) => {
  const node = event.target.closest(".sentence");
  if (node && getSelection().isCollapsed) openChooser(sentenceOf.get(node), node);
};
target.onkeydown = (event) => {
  const node = event.target.closest(".sentence");
  if (!node) return;
  const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
  if (step) highlightNeighbour(node, step);
  else if (event.key === "Enter" || event.key === " ") openChooser(sentenceOf.get(node), node);
  else return;
  event.preventDefault();
};

// A finger moves the highlight only by a tap, so that it can scroll to the counterpart.
document.onpointermove = (event) => event.pointerType === "mouse" && highlight(wordAt(event));
document.onpointerup = (event) => highlight(wordAt(event), event.pointerType !== "mouse");

$("file").onchange = () => {
  upload([...$("file").files]);
  $("file").value = "";
};
document.ondragover = document.ondragleave = document.ondrop = (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.toggle("dragging", event.type === "dragover");
  if (event.type !== "drop") return;
  upload([...event.dataTransfer.files]);
  $("documents").lastElementChild?.scrollIntoView({ block: "nearest" });
};

for (const [id, wording] of restored.picks ?? []) picks.set(id, wording);
source.value ||= restored.text ?? "";
mirror.textContent = source.value;
for (const pair of restored.terms ?? []) addTermRow(pair);
addEmptyTermRows();
postponed.add(translate);
resume();
