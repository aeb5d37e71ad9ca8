// Users' text enters the page only as text nodes. The API's ranges count code points.

const ALTERNATIVES = 4;
const TERM_ROWS = 3;
const RETRY_MS = 2000;

const $ = (id) => document.getElementById(id);
const [source, mirror, target, from, to, choices] =
  ["source", "mirror", "target", "from", "to", "choices"].map($);

let settings, languages;
let timer, translating, uploading;
let counterparts = new Map(); // This maps a word's element to those of its aligned words.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// The server

async function call(path, options) {
  const reply = await fetch(path, options).catch(() => null);
  if (reply?.ok) return reply;
  const gone = !reply || reply.status > 500; // A load balancer answers for a server that is gone.
  const said = gone ? null : await reply.json().catch(() => null);
  const message = gone ? "The server cannot be reached." : (said?.error ?? `Error ${reply.status}.`);
  throw Object.assign(new Error(message), { transient: gone || reply.status === 429 });
}

function report(error, retry) {
  $("problem").textContent = error.message + (error.transient ? " This page keeps trying." : "");
  if (error.transient) timer = setTimeout(retry, RETRY_MS);
}

function commonFields() {
  const rows = [...$("terms").children].map((row) => [...row.querySelectorAll("input")]);
  const pairs = rows.map((row) => row.map((input) => input.value.trim()));
  const glossary = JSON.stringify(pairs.filter((pair) => pair.every(Boolean)));
  return { source: from.value, target: to.value, glossary, api_key: $("key").value };
}

// Text

function changed() {
  clearTimeout(timer);
  translating?.abort();
  choices.hidePopover();
  mirror.textContent = source.value;
  target.ariaBusy = true;
  timer = setTimeout(translate, source.value ? settings.frontendTimeout : 0);
}

async function translate() {
  const { signal } = (translating = new AbortController());
  const q = source.value.toWellFormed();
  const body = JSON.stringify({ ...commonFields(), q, alternatives: ALTERNATIVES, alignment: true });
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body, signal };
  try {
    const reply = q ? await (await call("translate", options)).json() : {};
    if (signal.aborted) return;
    show([...q], [...(reply.translatedText ?? "")], reply.sentences ?? []);
    $("problem").textContent = "";
    target.ariaBusy = false;
  } catch (error) {
    if (!signal.aborted) report(error, translate);
  }
}

// Both texts are arrays of code points.
function show(sourceText, targetText, sentences) {
  counterparts = new Map();
  const sources = [], targets = [];
  for (const sentence of sentences) {
    const links = sentence.alignment ?? [];
    const sourceWords = words(sourceText.slice(...sentence.source), links.map((link) => link.slice(0, 2)));
    const targetWords = words(targetText.slice(...sentence.target), links.map((link) => link.slice(2)));
    for (const [sourceStart, , targetStart] of links) {
      link(sourceWords.byStart.get(sourceStart), targetWords.byStart.get(targetStart));
    }
    sources.push([...sentence.source, sourceWords.node]);
    targets.push([...sentence.target, sentenceElement(sentence, targetWords.node)]);
  }
  mirror.replaceChildren(spliced(sourceText, sources));
  target.replaceChildren(spliced(targetText, targets));
  [source.lang, mirror.lang, target.lang] = [from.value, from.value, to.value];
  $("copy").disabled = !sentences.length;
  listFlags();
}

// Return the characters as a fragment, with the node in place of each [start, end, node].
function spliced(characters, ranges) {
  const fragment = new DocumentFragment();
  let at = 0;
  for (const [start, end, node] of ranges.sort((a, b) => a[0] - b[0])) {
    if (start < at) continue;
    fragment.append(characters.slice(at, start).join(""), node);
    at = end;
  }
  fragment.append(characters.slice(at).join(""));
  return fragment;
}

function words(characters, ranges) {
  const made = [...new Map(ranges)].map(([start, end]) => (
    [start, end, element("span", { className: "word" }, characters.slice(start, end).join(""))]
  ));
  return { node: spliced(characters, made), byStart: new Map(made.map(([start, , w]) => [start, w])) };
}

function link(one, other) {
  counterparts.set(one, [...(counterparts.get(one) ?? []), other]);
  counterparts.set(other, [...(counterparts.get(other) ?? []), one]);
}

function highlight(word) {
  for (const each of document.querySelectorAll(".highlighted")) each.classList.remove("highlighted");
  for (const each of counterparts.has(word) ? [word, ...counterparts.get(word)] : []) {
    each.classList.add("highlighted");
  }
}

function listFlags() {
  const items = [...target.querySelectorAll(".flagged")].map((sentence) => {
    const start = sentence.textContent.replace(/^(.{28}).+/su, "$1…");
    return element("li", {}, element("bdi", {}, start), " ", sentence.title);
  });
  $("flags").replaceChildren(...items);
}

// Other hypotheses

function sentenceElement({ flags, alternatives }, content) {
  const made = element("span", { className: "sentence", role: "button", tabIndex: 0 }, content);
  const best = [...made.childNodes], texts = [made.textContent, ...alternatives];
  const choose = (index) => { // Only the best hypothesis has flags and alignments.
    made.replaceChildren(...(index ? [texts[index]] : best));
    made.title = index ? "" : flags.map((flag) => `${settings.flags[flag]}.`).join(" ");
    made.classList.toggle("flagged", Boolean(made.title));
  };
  choose(0);
  made.onclick = () => getSelection().isCollapsed && offer(made, texts, choose);
  made.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (step) {
      const all = [...made.querySelectorAll(".word")];
      highlight(all.at((all.findIndex((word) => word.matches(".highlighted")) + step) % all.length));
    } else if (event.key === "Enter" || event.key === " ") offer(made, texts, choose);
    else return;
    event.preventDefault();
  };
  return made;
}

function offer(sentence, texts, choose) {
  const buttons = texts.map((text, index) => {
    const onclick = () => {
      choose(index);
      listFlags();
      choices.hidePopover();
      sentence.focus();
    };
    const ariaCurrent = text === sentence.textContent;
    return element("button", { dir: "auto", lang: target.lang, ariaCurrent, onclick }, text);
  });
  choices.replaceChildren(...buttons);
  const { left, width } = target.getBoundingClientRect();
  const top = scrollY + sentence.getBoundingClientRect().bottom + 6;
  Object.assign(choices.style, { left: `${left + 8}px`, top: `${top}px`, width: `${width - 16}px` });
  choices.showPopover();
  choices.querySelector("[aria-current=true]").focus();
}

// Files

async function translateFile(file) {
  uploading?.abort();
  const { signal } = (uploading = new AbortController());
  const body = new FormData();
  for (const field of Object.entries({ ...commonFields(), download: true, file })) body.append(...field);
  const stop = element("button", { onclick: () => uploading.abort() }, "Stop");
  signal.onabort = () => $("progress").replaceChildren();
  $("progress").replaceChildren("Translating ", element("bdi", {}, file.name), "… ", stop);
  try {
    const reply = await call("translate_file", { method: "POST", body, signal });
    const download = decodeURIComponent(reply.headers.get("Content-Disposition").split("''")[1]);
    const href = URL.createObjectURL(await reply.blob());
    $("progress").replaceChildren("Download ", element("a", { href, download, dir: "auto" }, download));
  } catch (error) {
    if (!signal.aborted) $("progress").textContent = error.message;
  }
}

// The controls

function listLanguages(select, codes, wanted) {
  const options = codes.map((code) => new Option(languages.get(code).name, code));
  select.replaceChildren(...options.sort((a, b) => a.text.localeCompare(b.text)));
  select.value = codes.includes(wanted) ? wanted : codes[0];
}

function setDirection(sourceCode, targetCode) {
  const sourceCodes = [...languages.keys()].filter((code) => languages.get(code).targets.length);
  listLanguages(from, sourceCodes, sourceCode);
  listLanguages(to, languages.get(from.value).targets, targetCode);
  $("swap").disabled = !languages.get(to.value).targets.includes(from.value);
  changed();
}

function addTermRows() {
  const isUsed = (row) => row.querySelector("input").value;
  while ($("terms").children.length < TERM_ROWS || isUsed($("terms").lastElementChild)) {
    $("terms").append($("term").content.cloneNode(true));
  }
}

function copy() {
  // Without HTTPS there is no navigator.clipboard.
  document.oncopy = (event) => {
    event.clipboardData.setData("text/plain", target.textContent);
    event.preventDefault();
  };
  $("copy").textContent = document.execCommand("copy") ? "Copied" : "Not copied";
  document.oncopy = null;
  setTimeout(() => ($("copy").textContent = "Copy"), 1500);
}

function connect() {
  source.oninput = $("key").oninput = changed;
  from.onchange = to.onchange = () => setDirection(from.value, to.value);
  $("swap").onclick = () => {
    if (target.ariaBusy === "false") source.value = target.textContent;
    setDirection(to.value, from.value);
  };
  $("copy").onclick = copy;
  $("terms").oninput = () => {
    addTermRows();
    changed();
  };
  document.onpointermove = document.onpointerdown = ({ x, y }) => {
    const under = document.elementsFromPoint(x, y); // This finds the mirror's words under the text area.
    highlight(under.includes(choices) ? null : under.find((each) => counterparts.has(each)));
  };
  choices.onkeydown = (event) => {
    const sibling = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
    if (!sibling) return;
    event.preventDefault();
    event.target[sibling]?.focus();
  };
  $("file").onchange = () => {
    translateFile($("file").files[0]);
    $("file").value = "";
  };
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", event.type === "dragover");
    if (event.type === "drop") translateFile(event.dataTransfer.files[0]);
  };
}

async function start() {
  try {
    settings = await (await call("frontend/settings")).json();
    languages = new Map((await (await call("languages")).json()).map((each) => [each.code, each]));
  } catch (error) {
    return report(error, start);
  }
  $("keyed").hidden = !settings.keyRequired;
  $("formats").textContent = settings.supportedFilesFormat.join(" ");
  $("file").accept = settings.supportedFilesFormat.join();
  addTermRows();
  connect();
  setDirection(settings.language.source.code, settings.language.target.code);
}

start();
