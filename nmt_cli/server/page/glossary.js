// This module keeps the glossary's rows, and adds their terms to a request.

import { $, from, to } from "./dom.js";

const TERM_ROWS = 3;

const termRows = () => [...$("terms").children].map((row) => [...row.querySelectorAll("input")]);
export const terms = () => termRows().map((row) => row.map((input) => input.value.trim()));

export function addTermRow(pair = []) {
  const row = $("term").content.cloneNode(true);
  row.querySelectorAll("input").forEach((input, side) => (input.value = pair[side] ?? ""));
  $("terms").append(row);
}

export function addEmptyTermRows() {
  while ($("terms").children.length < TERM_ROWS || terms().at(-1).some(Boolean)) addTermRow();
}

// Return the fields that requests for text and for files share.
export function commonFields() {
  const glossary = JSON.stringify(terms().filter((pair) => pair.every(Boolean)));
  return { source: from.value, target: to.value, glossary };
}
