// This module lists the encodings to offer for a file that is not in UTF-8.

import { settings } from "./settings.js";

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

// Each option previews the text around the file's first non-ASCII byte in that encoding.
export function encodingOptions(bytes) {
  const first = Math.max(0, bytes.findIndex((byte) => byte > 127));
  const start = Math.max(bytes.lastIndexOf("\n".charCodeAt(), first) + 1, first - SAMPLE_BYTES / 2);
  return Object.keys(ENCODINGS).filter((name) => settings.encodings.includes(name)).map((name) => {
    const [sample] = new TextDecoder(name).decode(bytes.subarray(start, start + SAMPLE_BYTES)).split(/[\r\n]/);
    return new Option(`${ENCODINGS[name]}: ${sample}`, name);
  });
}
