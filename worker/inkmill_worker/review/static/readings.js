// What else a character or word may be, as buttons.
import { textLanguage } from "./api.js";
import { h, percent } from "./dom.js";
import { codePoints, legible } from "./rare.js";
import { button } from "./turns.js";

const MOST_OFFERED = 9;

/** Each with its `text` and a `note`. */
export function alternativesOf({ alternatives, alternative_confidences: confidences, details }) {
  const { reading, ocr } = details.collation ?? {};
  // The text's reading comes first, in the form that is printed, which a simplified text does not have.
  const noteOn = (text, at) =>
    reading && !at ? "in the text" : text === ocr ? "first read" : confidences[at] > 0 && percent(confidences[at]);
  return alternatives.slice(0, MOST_OFFERED).map((text, at) => ({ text, note: noteOn(text, at) }));
}

export const isVariant = ({ details: { collation } }) => collation?.reading != null || Boolean(collation?.added);

/** What a collated text has at this unit. */
export function collationNote({ details }) {
  const { text, reading, added, ocr } = details.collation ?? {};
  const notes = [
    ocr != null && (ocr ? `Changed from ${ocr} to follow ${text}.` : `Added to follow ${text}.`),
    reading != null && (reading ? `${text} reads ${reading}.` : `${text} lacks it.`),
    added && `${text} adds ${added} after it.`,
  ];
  return notes.filter(Boolean).join(" ");
}

export function readingButton(selector, key, { text, note }, step) {
  const element = button(`.reading${selector}`, step, h("kbd", key), h("b", legible(text)), h("small", note));
  element.title = textLanguage() ? codePoints(text) : text;
  return element;
}

export const offers = (alternatives, take) =>
  alternatives.map((offer, at) => readingButton("", `${at + 1}`, offer, () => take(offer.text)));
