// A page's text, set as it is printed. `cell` gives the element of a character or word.
import { textLanguage } from "./api.js";
import { extent, middle } from "./boxes.js";
import { h, svg } from "./dom.js";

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

export const isColumn = (line) => line.direction === "ttb";

/** Lines that are set together: a tier of columns, or rows that follow each other. */
function blocks(lines) {
  const found = [];
  for (const line of lines) {
    const last = found.at(-1)?.at(-1);
    const isBeside = last && line.box[1] < last.box[3] && line.box[3] > last.box[1];
    const startsOver = last && !isBeside && middle(line.box, 0) > last.box[2];
    if (last && isColumn(last) === isColumn(line) && !(isColumn(line) && startsOver)) found.at(-1).push(line);
    else found.push([line]);
  }
  return found;
}

/** With their pieces, and their indent and length in characters. */
function measured(tier) {
  const columns = tier.map((line) => {
    const parts = pieces(line.units);
    const lengths = parts.map(({ rows }) => (rows ? NOTE_SIZE * Math.max(...rows.map((row) => row.length)) : 1));
    return { ...line, parts, length: lengths.reduce((sum, length) => sum + length) };
  });
  const text = columns.filter((column) => column.label !== "margin");
  const top = Math.min(...text.map(({ box }) => box[1]));
  const pitch = text.map(({ box, length }) => extent(box, 1) / length).sort((a, b) => a - b)[text.length >> 1];
  const indent = ({ box, label }) => (label === "margin" ? 0 : Math.round((box[1] - top) / pitch) || 0);
  return columns.map((column) => ({ ...column, indent: indent(column) }));
}

/** Blocks and columns from right to left, indented as on the leaf, as large as the pane allows. */
export function vertical(lines, cell) {
  const parts = blocks(lines).map((block) => (isColumn(block[0]) ? { columns: measured(block) } : { rows: block }));
  const height = ({ columns, rows }) =>
    rows ? rows.length * COLUMN_WIDTH : Math.max(...columns.map(({ indent, length }) => indent + length));
  const width = ({ columns, rows }) =>
    rows ? 2 + Math.max(...rows.map(({ units }) => units.length)) : 0.5 + columns.length * COLUMN_WIDTH;
  const [tallest, breadth] = [Math.max(...parts.map(height)), parts.reduce((sum, part) => sum + width(part), 0)];
  const size = `clamp(${LEAST_FONT}px, min((100cqh - 24px) / ${tallest}, 100cqw / ${breadth}), ${LARGEST_FONT}px)`;
  const noteRow = (row) => h("span.row", row.map(cell));
  const piece = (part) => (part.rows ? h("span.notes", part.rows.map(noteRow)) : cell(part));
  const facts = ({ label, at }) => ({ "data-role": label, "data-number": at + 1 });
  const column = (line) =>
    h(".column", { ...facts(line), style: { "padding-top": `${line.indent}em` } }, line.parts.map(piece));
  const inRow = (unit) => (unit.label === "note" ? h("small", cell(unit)) : cell(unit));
  const row = (line) => h("p", facts(line), line.units.map(inRow));
  const style = { "font-size": size, "--note": `${NOTE_SIZE}em`, "--column": `${COLUMN_WIDTH}em` };
  return h(
    ".columns",
    { lang: textLanguage(), style },
    parts.map(({ columns, rows }) => (rows ? h(".rows", rows.map(row)) : h(".tier", columns.map(column)))),
  );
}

export function horizontal(lines, cell) {
  const spaced = (word) => [cell(word), " "];
  const row = ({ at, units }) => h("p", { dir: "auto", "data-number": at + 1 }, units.map(spaced));
  return h(".lines", lines.map(row));
}

/** A word's reading, stretched over its box on the picture. */
export function overprinted({ box: [x0, y0, x1, y1], text }) {
  const size = Math.min(y1 - y0, (2.4 * (x1 - x0)) / Math.max(1, text?.length ?? 0)) * 0.95;
  const fit = { textLength: x1 - x0, lengthAdjust: "spacingAndGlyphs", "font-size": size };
  return svg("text", { x: x0, y: (y0 + y1) / 2, ...fit }, text);
}
