// A character that no installed font has would be an empty box. Its crop stands in for it, or else its code point.
import { h } from "./dom.js";

const SIZE = 24;
const UNASSIGNED = "\u{EFFFD}";
/** Every machine has fonts for the scripts before the Chinese radicals. */
const MAY_LACK_FONT = /([\u{2e80}-\u{10ffff}][\u{fe00}-\u{fe0f}\u{e0100}-\u{e01ef}]?)/u;
const pen = new OffscreenCanvas(SIZE, SIZE).getContext("2d", { willReadFrequently: true });
const known = new Map();
let emptyBox;
pen.font = `${SIZE}px ${getComputedStyle(document.documentElement).getPropertyValue("--serif")}`;

function drawn(character) {
  pen.clearRect(0, 0, SIZE, SIZE);
  pen.fillText(character, 0, 0.85 * SIZE);
  return {
    width: pen.measureText(character).width,
    pixels: new Uint32Array(pen.getImageData(0, 0, SIZE, SIZE).data.buffer),
  };
}

function lacksFont(character) {
  if (!known.has(character)) {
    const [{ width, pixels }, box] = [drawn(character), (emptyBox ??= drawn(UNASSIGNED))];
    // Firefox writes the code point into the box, but the box is not as wide as a Chinese character.
    const isNarrow = /\p{Script=Han}/u.test(character) && Math.abs(width - SIZE) > 1;
    known.set(character, isNarrow || pixels.every((pixel, at) => pixel === box.pixels[at]));
  }
  return known.get(character);
}

export const codePoints = (text) =>
  [...text].map((one) => `U+${one.codePointAt(0).toString(16).toUpperCase()}`).join(" ");

/** The text as nodes. `crop(at)` may give a picture of the character that is `at` characters in. */
export function legible(text, crop) {
  let at = 0;
  return (text ?? "").split(MAY_LACK_FONT).map((piece, index) => {
    const start = at;
    at += index % 2 ? 1 : [...piece].length;
    if (!(index % 2 && lacksFont(piece))) return piece;
    const code = codePoints(piece);
    const standIn = crop?.(start) || h("span.code", { "data-code": code.split(" ")[0].slice(2) });
    return h("span.rare", { title: `${code}. No font on this machine has it.` }, standIn, h("span.copied", piece));
  });
}
