// This module turns counts, flags and errors into text for the user.

import { languageName, settings } from "./settings.js";

export const pluralize = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
export const describeFlags = (flags) => flags.map((flag) => `${settings.flags[flag] ?? flag}.`).join(" ");

// Return the message to show. The API's own messages name request fields, which the page's user never sees.
export function errorMessage(error, targetCode) {
  switch (error.code) {
    case "language_unserved":
      return `This seems to be ${languageName(error.language)}, which this server cannot translate into ` +
        `${languageName(targetCode)}. If it is another language, choose that in the first menu.`;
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
