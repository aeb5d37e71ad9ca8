// Users' text enters the page only as text nodes. The API's ranges count code points.

const AUTO = "auto";
const ALTERNATIVES = 4;
const TERM_ROWS = 3;
const RETRY_MS = 2000;
const KEY_PAUSE_MS = 400;
const SAMPLE_BYTES = 40;
const ENCODINGS = { // The menu has this order.
  cp1252: "Western European, Windows-1252",
  cp1250: "Central European, Windows-1250",
  cp1251: "Cyrillic, Windows-1251",
  cp1253: "Greek, Windows-1253",
  cp1254: "Turkish, Windows-1254",
  cp1255: "Hebrew, Windows-1255",
  cp1256: "Arabic, Windows-1256",
  cp1257: "Baltic, Windows-1257",
  cp1258: "Vietnamese, Windows-1258",
  "iso-8859-1": "Western European, ISO 8859-1",
  "iso-8859-2": "Central European, ISO 8859-2",
  "iso-8859-15": "Western European, ISO 8859-15",
  "koi8-r": "Russian, KOI8-R",
  shift_jis: "Japanese, Shift JIS",
  "euc-kr": "Korean, EUC-KR",
  gb18030: "Simplified Chinese, GB 18030",
  big5: "Traditional Chinese, Big5",
  "utf-16": "Unicode, UTF-16",
};

const $ = (id) => document.getElementById(id);
const [source, mirror, target, from, to, chooser, draft] =
  ["source", "mirror", "target", "from", "to", "chooser", "draft"].map($);

let settings, languages;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const button = (label, onclick) => element("button", { onclick }, label);
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const reasons = (flags) => flags.map((flag) => `${settings.flags[flag] ?? flag}.`).join(" ");

// The server

// These errors pass once the server is back or the key is right, and then the request is repeated.
const OUTAGES = {
  unreachable: "The server cannot be reached. This page keeps trying.",
  busy: "The server is busy. This page keeps trying.",
};
const KEY_ERRORS = {
  key_missing: "This server needs a key. Enter yours at the top of the page.",
  key_wrong: "The server does not know this key. Check it at the top of the page.",
};
const postponed = new Set();
let retryTimer;

async function call(path, options) {
  const reply = await fetch(path, options).catch(() => null);
  const said = await reply?.json().catch(() => null);
  if (reply?.ok && said) return said;
  if (said?.code) throw Object.assign(new Error(said.error), said);
  // Any other answer comes from a proxy, or was cut off.
  const gone = !reply || reply.ok || reply.status > 500;
  const error = new Error(gone ? "The server did not answer." : `The server answered with error ${reply.status}.`);
  throw Object.assign(error, { code: gone ? "unreachable" : "unknown" });
}

const apiKey = () => $("key").value.trim();

function post(path, fields, signal) {
  const body = JSON.stringify({ ...fields, api_key: apiKey() });
  return call(path, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
}

// If the error will pass, show it, keep `retry` for then, and return true.
function postpone(error, retry) {
  const message = OUTAGES[error.code] ?? KEY_ERRORS[error.code];
  if (!message) return false;
  $("problem").textContent = message;
  postponed.add(retry);
  if (error.code in KEY_ERRORS) $("keyed").hidden = false;
  else resumeIn(RETRY_MS);
  return true;
}

function resumeIn(delay) {
  clearTimeout(retryTimer);
  retryTimer = setTimeout(resume, delay);
}

// Read the settings anew, as a server that was away may have others now. Then repeat what has failed.
async function resume() {
  try {
    await readSettings();
  } catch (error) {
    $("problem").textContent = OUTAGES[error.code] ?? explained(error);
    return resumeIn(RETRY_MS);
  }
  $("problem").textContent = "";
  const retries = [...postponed];
  postponed.clear();
  for (const retry of retries) retry();
}

async function readSettings() {
  const [newSettings, listed] = await Promise.all([call("frontend/settings"), call("languages")]);
  settings = newSettings;
  languages = new Map(listed.map((language) => [language.code, language]));
  $("keyed").hidden = !settings.keyRequired;
  $("formats").textContent = settings.supportedFilesFormat.join(" ");
  $("file").accept = settings.supportedFilesFormat.join();
  listDirections(from.value || restored.from, to.value || restored.to);
}

// Say in a reader's words what the API says in a programmer's.
function explained(error, targetCode) {
  switch (error.code) {
    case "language_unserved":
      return `This seems to be ${nameOf(error.language)}, which this server cannot translate into ` +
        `${nameOf(targetCode)}. If it is another language, choose that in the first menu.`;
    case "direction_unserved":
      return "The server does not translate between these languages. Choose others, or reload the page.";
    case "file_encoding":
      return "The file's letters cannot be read. Choose the encoding in which they look right.";
    case "corrections_off":
      return "The server no longer keeps corrections.";
    default:
      return error.message;
  }
}

// Languages

const languageNames = new Intl.DisplayNames("en", { type: "language" });
const nameOf = (code) => languages.get(code)?.name ?? languageNames.of(code);
const detectedIn = (reply) => (reply.detectedLanguage?.confidence ? reply.detectedLanguage.language : null);

function targetsOf(code) {
  if (code === AUTO) return [...new Set([...languages.values()].flatMap((each) => each.targets))];
  const language = languages.get(code);
  const shared = languages.get(language?.targetsOf)?.targets ?? [];
  return [...new Set([...(language?.targets ?? []), ...shared])].filter((each) => each !== code);
}

function languageOptions(codes) {
  const options = codes.map((code) => new Option(nameOf(code), code));
  return options.sort((a, b) => a.text.localeCompare(b.text));
}

function listDirections(sourceCode, targetCode) {
  const listed = [...languages.values()].filter((each) => each.targets.length && !each.aliasOf);
  const sources = listed.map((each) => each.code);
  from.replaceChildren(new Option("", AUTO), ...languageOptions(sources));
  from.value = sources.includes(sourceCode) ? sourceCode : AUTO;
  const targets = targetsOf(from.value);
  to.replaceChildren(...languageOptions(targets));
  to.value = [targetCode, settings.language.target.code, ...targets].find((code) => targets.includes(code));
  showSourceLanguage();
}

const sourceLanguage = () => (from.value === AUTO ? shown?.detected : from.value);

function showSourceLanguage() {
  const codes = shown?.detected ? [shown.detected, ...shown.sentences.map((each) => each.language)] : [];
  const names = new Set(codes.filter(Boolean).map(nameOf));
  from.options[0].text = names.size ? `${[...names].join(", ")} (detected)` : "Detect language";
  source.lang = mirror.lang = sourceLanguage() ?? "";
  $("swap").disabled = !targetsOf(to.value).includes(sourceLanguage());
}

function swap() {
  if (isCurrent()) source.value = target.textContent;
  listDirections(to.value, sourceLanguage());
  changed();
}

// The glossary

const termRows = () => [...$("terms").children].map((row) => [...row.querySelectorAll("input")]);
const terms = () => termRows().map((row) => row.map((input) => input.value.trim()));

function addTermRow(pair = []) {
  const row = $("term").content.cloneNode(true);
  row.querySelectorAll("input").forEach((input, side) => (input.value = pair[side] ?? ""));
  $("terms").append(row);
}

function addEmptyTermRows() {
  while ($("terms").children.length < TERM_ROWS || terms().at(-1).some(Boolean)) addTermRow();
}

function commonFields() {
  const glossary = JSON.stringify(terms().filter((pair) => pair.every(Boolean)));
  return { source: from.value, target: to.value, glossary };
}

// What outlasts a reload. The browser keeps it for this tab alone, and the key is not part of it.

function save() {
  const state = { text: source.value, from: from.value, to: to.value, terms: terms(), picks: [...picks] };
  try {
    sessionStorage.setItem("nmt", JSON.stringify(state));
  } catch {
    // The browser's storage is full or turned off.
  }
}

function load() {
  try {
    return JSON.parse(sessionStorage.getItem("nmt")) ?? {};
  } catch {
    return {};
  }
}

const restored = load();

// Text

// This maps a sentence's id to the reader's { text, isEdit } for it: a chosen hypothesis, or an edit.
const picks = new Map(restored.picks);
let shown = null; // This is the last reply, with its request.
let typingTimer, translating;

const isCurrent = () => Boolean(shown) && target.ariaBusy === "false";

function setPending(isPending) {
  target.ariaBusy = isPending;
  $("copy").disabled = !isCurrent();
  $("copy").textContent = "Copy";
}

function changed() {
  clearTimeout(typingTimer);
  translating?.abort();
  chooser.hidePopover();
  highlight(null);
  mirror.textContent = source.value;
  setPending(true);
  save();
  typingTimer = setTimeout(translate, source.value ? settings?.frontendTimeout : 0);
}

async function translate() {
  if (!settings) return postponed.add(translate);
  translating?.abort();
  const { signal } = (translating = new AbortController());
  const request = { ...commonFields(), q: source.value.toWellFormed() };
  if (!request.q.trim()) return show(null);
  if ([...request.q].length > settings.charLimit) {
    return show(null, `The text has over ${count(settings.charLimit, "character")}. Translate it in parts.`);
  }
  try {
    const reply = await post("translate", { ...request, alternatives: ALTERNATIVES, alignment: true }, signal);
    if (!signal.aborted) show(translationOf(request, reply));
  } catch (error) {
    if (!signal.aborted && !postpone(error, translate)) show(null, explained(error, request.target));
  }
}

// A sentence's id depends on its words and not on its place, so that it outlasts edits elsewhere.
function translationOf(request, reply) {
  const sourceText = [...request.q];
  const occurrences = new Map();
  const sentences = reply.sentences.map((sentence) => {
    const text = sourceText.slice(...sentence.source).join("");
    occurrences.set(text, (occurrences.get(text) ?? 0) + 1);
    return { ...sentence, text, id: JSON.stringify([request.target, text, occurrences.get(text)]) };
  });
  return { request, sourceText, targetText: [...reply.translatedText], sentences, detected: detectedIn(reply) };
}

function show(translation, refusal = "") {
  shown = translation;
  const isCopy = shown?.detected === to.value && shown.sentences.every((each) => each.origin === "source");
  $("refusal").textContent = refusal;
  $("note").textContent = isCopy ? `This text is already in ${nameOf(to.value)}.` : "";
  setPending(false);
  showSourceLanguage();
  render();
}

// Return the { text, flags, alignment, origin } that a sentence shows.
function wordingOf(sentence) {
  const pick = picks.get(sentence.id);
  const hypothesis = sentence.hypotheses.find((each) => each.text === pick?.text);
  if (pick?.isEdit && !hypothesis) return { text: pick.text, flags: [], origin: "edit" };
  return { ...(hypothesis ?? sentence.hypotheses[0]), origin: sentence.origin };
}

function render() {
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
  if (isCurrent()) mirror.replaceChildren(spliced(shown.sourceText, sources));
  target.replaceChildren(spliced(shown?.targetText ?? [], targets));
  target.lang = shown?.request.target ?? "";
  target.children[focused]?.focus();
  const items = [...target.querySelectorAll(".flagged")].map((sentence) => {
    const start = sentence.textContent.replace(/^(.{28}).+/su, "$1…");
    return element("li", {}, element("bdi", {}, start), " ", sentence.dataset.reasons);
  });
  $("flags").replaceChildren(...items);
}

// Return the code points as a fragment, with the node in place of each [start, end, node].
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

function sentenceElement(sentence, { flags, origin }, content) {
  const made = element("span", { className: `sentence from-${origin}`, role: "button", tabIndex: 0 }, content);
  const mark = { memory: "From the memory.", adapted: "Adapted from the memory.", edit: "Your edit." }[origin] ?? "";
  made.dataset.reasons = reasons(flags);
  made.title = `${mark} ${reasons(flags)}`.trim();
  made.classList.toggle("flagged", flags.length > 0);
  made.onclick = () => getSelection().isCollapsed && openChooser(sentence, made);
  made.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (step) highlightNeighbour(made, step);
    else if (event.key === "Enter" || event.key === " ") openChooser(sentence, made);
    else return;
    event.preventDefault();
  };
  return made;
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

// Words and their counterparts

const counterparts = new Map(); // This maps a word's element to those of its aligned words.

// Return a fragment for each side of a sentence, in which each aligned word is an element.
function linkedWords(sourceText, targetText, links) {
  const sourceWords = words([...sourceText], links.map((link) => link.slice(0, 2)));
  const targetWords = words([...targetText], links.map((link) => link.slice(2)));
  for (const [sourceStart, , targetStart] of links) {
    const one = sourceWords.byStart.get(sourceStart);
    const other = targetWords.byStart.get(targetStart);
    counterparts.set(one, [...(counterparts.get(one) ?? []), other]);
    counterparts.set(other, [...(counterparts.get(other) ?? []), one]);
  }
  return [sourceWords.node, targetWords.node];
}

function words(characters, ranges) {
  const made = [...new Map(ranges)].map(([start, end]) => (
    [start, end, element("span", { className: "word" }, characters.slice(start, end).join(""))]
  ));
  return { node: spliced(characters, made), byStart: new Map(made.map(([start, , word]) => [start, word])) };
}

function wordAt({ x, y }) {
  const under = document.elementsFromPoint(x, y); // This finds the mirror's words under the text area.
  return under.includes(chooser) ? null : under.find((each) => counterparts.has(each));
}

function isOnScreen(word) {
  const { top, bottom } = word.getBoundingClientRect();
  return top >= 0 && bottom <= innerHeight;
}

// A bubble repeats the counterparts if they are off screen, or a phone's keyboard may cover them.
function highlight(word, isTap = false) {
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

function highlightNeighbour(sentence, step) {
  const all = [...sentence.querySelectorAll(".word")];
  const at = all.findIndex((word) => word.matches(".highlighted"));
  highlight(all.at(at < 0 ? Math.min(step, 0) : (at + step) % all.length));
}

// Other hypotheses, and edits

const canLearn = (sentence) => settings.suggestions && sentence.origin !== "source";
const draftText = () => draft.value.replace(/\s*[\n\v\f\x85\u2028\u2029]\s*/g, " ").trim().toWellFormed();

function openChooser(sentence, anchor) {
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

function pick(sentence, wording) {
  picks.set(sentence.id, wording);
  $("note").textContent = "";
  save();
  render();
}

async function teach(sentence, request, text) {
  const isWanted = () => picks.get(sentence.id)?.text === text;
  if (!isWanted()) return;
  const direction = { source: sentence.language ?? request.source, target: request.target };
  try {
    await post("suggest", { ...direction, q: sentence.text, s: text });
  } catch (error) {
    const isPostponed = postpone(error, () => teach(sentence, request, text));
    $("note").textContent = isPostponed
      ? "The server has not learned your edit yet."
      : `Your edit stays on this page, but was not learned. ${explained(error, request.target)}`;
    return;
  }
  await translate();
  // Once the memory has the edit, a later correction by someone else may replace it.
  const learned = shown?.sentences.find((each) => each.id === sentence.id && each.origin === "memory");
  if (isWanted() && learned?.hypotheses[0].text === text) picks.delete(sentence.id);
  save();
}

function onChooserKey(event) {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [...$("hypotheses").children, draft];
  if (event.key === "Escape") $("cancel").click();
  else if (event.key === "Enter" && event.target === draft) $("save").click();
  else if (step && $("hypotheses").contains(event.target)) stops[stops.indexOf(event.target) + step]?.focus();
  else return;
  event.preventDefault();
}

// Documents

const FILE_FAULTS = ["file_format", "file_unreadable", "too_large", "text_too_long"]; // A retry is no use.
let uploads = Promise.resolve(); // Files are sent one after another.

// A file, and its row in the list of documents.
class Upload {
  constructor(file) {
    this.file = file;
    this.status = element("div", { role: "status" });
    this.remedy = element("div", { className: "remedy" });
    const remove = Object.assign(button("✕", () => this.remove()), { ariaLabel: `Remove ${file.name}` });
    this.row = element("li", {}, element("bdi", { className: "name" }, file.name), remove, this.status, this.remedy);
    $("documents").append(this.row);
    this.start();
  }

  remove() {
    this.sending.abort();
    this.row.remove();
    URL.revokeObjectURL(this.href);
  }

  say(className, ...content) {
    this.status.className = className;
    this.status.replaceChildren(...content);
  }

  // Translate the file with the languages and terms that the page has now.
  start() {
    this.sending?.abort();
    this.sending = new AbortController();
    this.fields = { ...commonFields(), embed: true, encoding: this.encoding?.value || "utf-8" };
    this.wasCutOff = false;
    this.enqueue(this.sending.signal);
  }

  enqueue(signal) {
    if (signal.aborted) return;
    this.say("", "Waiting…");
    uploads = uploads.then(() => this.send(signal).catch((error) => signal.aborted || this.fail(error, signal)));
  }

  async send(signal) {
    signal.throwIfAborted();
    if (this.file.size > settings.fileLimit) {
      throw new Error(`The file is over ${settings.fileLimit / 2 ** 20} MB. Translate it in parts.`);
    }
    this.bytes ??= await this.file.arrayBuffer().catch(() => {
      throw new Error("This cannot be opened. If it is a folder, drop the files in it.");
    });
    this.say("", "Translating…");
    const body = new FormData();
    for (const field of Object.entries({ ...this.fields, api_key: apiKey() })) body.append(...field);
    for (const column of this.columns?.value.split(",") ?? []) {
      if (column.trim()) body.append("column", column.trim());
    }
    body.append("file", new Blob([this.bytes]), this.file.name);
    const reply = await call("translate_file", { method: "POST", body, signal });
    signal.throwIfAborted();
    this.finish(reply);
  }

  fail(error, signal) {
    // A file that is cut off twice may be the cause itself, as when a proxy will not wait for it.
    const givesUp = error.code === "unreachable" && this.wasCutOff;
    this.wasCutOff ||= error.code === "unreachable";
    if (!givesUp && postpone(error, () => this.enqueue(signal))) {
      return this.say("", error.code in KEY_ERRORS ? "Waiting for a key…" : "Waiting for the server…");
    }
    // The server has no code for a table whose columns must be named. Its message lists them.
    const needsColumns = error.code === "file_unreadable" && /\bcolumns?\b.*They are/s.test(error.message);
    this.say("failed", explained(error, this.fields.target).replace(" with column,", " below,"));
    if (needsColumns) return this.offerColumns();
    if (error.code === "file_encoding") return this.offerEncodings();
    if (error.code && !FILE_FAULTS.includes(error.code)) {
      this.status.append(" ", button("Try again", () => this.start()));
    }
  }

  // Each encoding is shown with what it makes of the file's first bytes beyond ASCII.
  offerEncodings() {
    if (this.encoding) return;
    const bytes = new Uint8Array(this.bytes);
    const first = Math.max(0, bytes.findIndex((byte) => byte > 127));
    const start = Math.max(bytes.lastIndexOf("\n".charCodeAt(), first) + 1, first - SAMPLE_BYTES / 2);
    const options = Object.keys(ENCODINGS).filter((name) => settings.encodings.includes(name)).map((name) => {
      const [sample] = new TextDecoder(name).decode(bytes.subarray(start, start + SAMPLE_BYTES)).split(/[\r\n]/);
      return new Option(`${ENCODINGS[name]}: ${sample}`, name);
    });
    const prompt = Object.assign(new Option("Choose an encoding", "", true, true), { disabled: true });
    const properties = { ariaLabel: `Encoding of ${this.file.name}`, onchange: () => this.start() };
    this.encoding = element("select", properties, prompt, ...options);
    this.remedy.append(this.encoding);
  }

  offerColumns() {
    if (this.columns) return;
    const onkeydown = (event) => event.key === "Enter" && this.start();
    const ariaLabel = `Columns of ${this.file.name}`;
    this.columns = element("input", { ariaLabel, placeholder: "Columns, such as 2, 3", onkeydown });
    this.remedy.append(this.columns, button("Translate", () => this.start()));
  }

  finish(reply) {
    const content = Uint8Array.from(atob(reply.content), (character) => character.charCodeAt());
    URL.revokeObjectURL(this.href);
    // With this type, a browser never opens the file as a page of this site.
    this.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
    const link = element("a", { href: this.href, download: reply.name, dir: "auto" }, reply.name);
    const detected = detectedIn(reply);
    const verb = detected === this.fields.target ? "is already" : "was";
    const language = detected ? `It ${verb} in ${nameOf(detected)}. ` : "";
    const summary = `${language}${count(reply.segments, "passage")}, ${reply.flagged || "none"} to check.`;
    this.say("", "Download ", link, reply.flagged ? listToCheck(summary, reply) : element("p", {}, summary));
  }
}

function listToCheck(summary, { flagged, toCheck }) {
  const items = toCheck.map((doubt) => element(
    "li",
    {},
    element("p", { className: "reason" }, element("bdi", {}, doubt.place), " ", reasons(doubt.flags)),
    element("p", { dir: "auto", className: "original" }, doubt.source),
    element("p", { dir: "auto" }, doubt.translation),
  ));
  if (flagged > toCheck.length) items.push(element("li", {}, `${flagged - toCheck.length} more are not listed.`));
  return element("details", {}, element("summary", {}, summary), element("ul", { tabIndex: 0 }, ...items));
}

function upload(files) {
  if (!settings) return postponed.add(() => upload(files));
  for (const file of files) new Upload(file);
}

// The controls

source.oninput = changed;
from.onchange = to.onchange = () => {
  listDirections(from.value, to.value);
  changed();
};
$("swap").onclick = swap;
$("copy").onclick = copy;
$("key").oninput = () => {
  postponed.add(translate); // Each key has its own corrections.
  resumeIn(KEY_PAUSE_MS);
};
$("terms").oninput = () => {
  addEmptyTermRows();
  changed();
};
chooser.onkeydown = onChooserKey;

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

source.value ||= restored.text ?? "";
mirror.textContent = source.value;
for (const pair of restored.terms ?? []) addTermRow(pair);
addEmptyTermRows();
postponed.add(translate);
resume();
