// This module translates files, and offers the results for download.

import { apiKey, detectedIn, fetchJson } from "./api.js";
import { $, button, element } from "./dom.js";
import { encodingOptions } from "./encodings.js";
import { commonFields } from "./glossary.js";
import { describeFlags, errorMessage, pluralize } from "./messages.js";
import { KEY_ERRORS, postpone, postponed } from "./retries.js";
import { languageName, settings } from "./settings.js";

const PERMANENT_ERRORS = ["file_format", "file_unreadable", "too_large", "text_too_long"]; // Sending the same file again cannot help.
let uploads = Promise.resolve(); // Files are sent one after another.

// An Upload sends one file, and shows its progress in a row of the document list.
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

  setStatus(className, ...content) {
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
    this.setStatus("", "Waiting…");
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
    this.setStatus("", "Translating…");
    const body = new FormData();
    for (const field of Object.entries({ ...this.fields, api_key: apiKey() })) body.append(...field);
    for (const column of this.columns?.value.split(",") ?? []) {
      if (column.trim()) body.append("column", column.trim());
    }
    body.append("file", new Blob([this.bytes]), this.file.name);
    const reply = await fetchJson("translate_file", { method: "POST", body, signal });
    signal.throwIfAborted();
    this.finish(reply);
  }

  fail(error, signal) {
    // Give up when the connection drops twice: the file may take longer than a proxy's timeout.
    const givesUp = error.code === "unreachable" && this.wasCutOff;
    this.wasCutOff ||= error.code === "unreachable";
    if (!givesUp && postpone(error, () => this.enqueue(signal))) {
      return this.setStatus("", error.code in KEY_ERRORS ? "Waiting for a key…" : "Waiting for the server…");
    }
    // The server has no code for a table whose columns must be named. Its message lists them.
    const needsColumns = error.code === "file_unreadable" && /\bcolumns?\b.*They are/s.test(error.message);
    this.setStatus("failed", errorMessage(error, this.fields.target).replace(" with column,", " below,"));
    if (needsColumns) return this.offerColumns();
    if (error.code === "file_encoding") return this.offerEncodings();
    if (error.code && !PERMANENT_ERRORS.includes(error.code)) {
      this.status.append(" ", button("Try again", () => this.start()));
    }
  }

  offerEncodings() {
    if (this.encoding) return;
    const prompt = Object.assign(new Option("Choose an encoding", "", true, true), { disabled: true });
    const properties = { ariaLabel: `Encoding of ${this.file.name}`, onchange: () => this.start() };
    this.encoding = element("select", properties, prompt, ...encodingOptions(new Uint8Array(this.bytes)));
    this.remedy.append(this.encoding);
  }

  offerColumns() {
    if (this.columns) return;
    const onkeydown = (event) => event.key === "Enter" && !event.isComposing && this.start();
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
    const language = detected ? `It ${verb} in ${languageName(detected)}. ` : "";
    const summary = `${language}${pluralize(reply.segments, "passage")}, ${reply.flagged || "none"} to check.`;
    this.setStatus("", "Download ", link, reply.flagged ? listToCheck(summary, reply) : element("p", {}, summary));
  }
}

function listToCheck(summary, { flagged, toCheck }) {
  const items = toCheck.map((passage) => element(
    "li",
    {},
    element("p", { className: "reason" }, element("bdi", {}, passage.place), " ", describeFlags(passage.flags)),
    element("p", { dir: "auto", className: "original" }, passage.source),
    element("p", { dir: "auto" }, passage.translation),
  ));
  if (flagged > toCheck.length) items.push(element("li", {}, `${flagged - toCheck.length} more are not listed.`));
  return element("details", {}, element("summary", {}, summary), element("ul", { tabIndex: 0 }, ...items));
}

export function upload(files) {
  if (!settings) return postponed.add(() => upload(files));
  for (const file of files) new Upload(file);
}
