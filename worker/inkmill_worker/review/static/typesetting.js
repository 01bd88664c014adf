// A page's text, set as it is printed. `cell` gives the element of a character or word.
import { clamped, h, svg } from "./dom.js";
import { session } from "./session.js";

const NOTE_SIZE = 0.62;
const COLUMN_WIDTH = 1.5;
const [LEAST_FONT, LARGEST_FONT] = [17, 42];

/** A run of notes becomes one piece, with its right row and its left. */
function pieces(glyphs) {
  const found = [];
  for (const glyph of glyphs) {
    const [last, row] = [found.at(-1), glyph.details.row === "left" ? 1 : 0];
    if (glyph.label !== "note") found.push(glyph);
    else if (last?.rows && (row || !last.rows[1].length)) last.rows[row].push(glyph);
    else found.push({ rows: row ? [[], [glyph]] : [[glyph], []] });
  }
  return found;
}

/** Columns from right to left, indented as on the leaf, as large as the pane allows. */
export function vertical(lines, cell, pane) {
  const columns = lines.map((line) => {
    const parts = pieces(line.units);
    const cells = parts.reduce(
      (sum, { rows }) => sum + (rows ? NOTE_SIZE * Math.max(...rows.map((row) => row.length)) : 1),
      0,
    );
    return { ...line, parts, cells };
  });
  const text = columns.filter((column) => column.label !== "margin");
  const top = Math.min(...text.map(({ box }) => box[1]));
  const pitches = text.map(({ box, cells }) => (box[3] - box[1]) / cells).sort((a, b) => a - b);
  const indent = ({ box, label }) =>
    label === "margin" ? 0 : Math.round((box[1] - top) / pitches[pitches.length >> 1]);
  const longest = Math.max(1, ...columns.map((column) => indent(column) + column.cells));
  const fitting = Math.min(
    (pane.clientHeight - 44) / longest,
    (pane.clientWidth - 36) / (columns.length * COLUMN_WIDTH),
  );
  const size = Math.floor(clamped(fitting, LEAST_FONT, LARGEST_FONT));
  const set = (part) =>
    part.rows
      ? h(
          "span.notes",
          part.rows.map((row) => h("span.row", row.map(cell))),
        )
      : cell(part);
  return h(
    ".columns",
    {
      lang: session.state.declared.text_language,
      style: { "font-size": `${size}px`, "--note": `${NOTE_SIZE}em`, "--column": `${COLUMN_WIDTH}em` },
    },
    columns.map((column) =>
      h(
        ".column",
        { "data-role": column.label, style: { "padding-top": `${indent(column)}em` } },
        column.parts.map(set),
      ),
    ),
  );
}

export const horizontal = (lines, cell) =>
  h(
    ".lines",
    lines.map((line) =>
      h(
        "p",
        { dir: "auto" },
        line.units.map((word) => [cell(word), " "]),
      ),
    ),
  );

/** A word's reading, stretched over its box on the picture. */
export function overprinted({ box: [x0, y0, x1, y1], text }) {
  const size = Math.min(y1 - y0, (2.4 * (x1 - x0)) / Math.max(1, text?.length ?? 0)) * 0.95;
  const fit = { textLength: x1 - x0, lengthAdjust: "spacingAndGlyphs", "font-size": size };
  return svg("text", { x: x0, y: (y0 + y1) / 2, ...fit }, text);
}
