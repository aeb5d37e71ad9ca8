// These helpers find and build elements. Users' text enters the page only as text nodes.

export const $ = (id) => document.getElementById(id);

export const source = $("source");
export const mirror = $("mirror");
export const target = $("target");
export const from = $("from");
export const to = $("to");
export const chooser = $("chooser");
export const draft = $("draft");

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const button = (label, onclick) => element("button", { onclick }, label);

// Return `characters` as a fragment, in which each [start, end, node] range is replaced by its node.
export function replaceRanges(characters, ranges) {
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
