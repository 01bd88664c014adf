// Showing a page's reading order on the scan, and mending it.
import { centre, contains, extent, middle, nearest } from "./boxes.js";
import { clamped, fill, h, isEnter, rect, svg } from "./dom.js";
import { keyCap } from "./keyboard.js";
import { notify } from "./notices.js";
import { act, button, inTurn } from "./turns.js";

const TURNS = [
  ["ttb", "↓ from the right"],
  ["ttb_ltr", "↓ from the left"],
  ["ltr", "→ rows"],
  ["rtl", "← rows"],
];
/** By direction: the axis that a line runs along, and which way. */
const RUNS = { ttb: [1, 1], btt: [1, -1], ltr: [0, 1], rtl: [0, -1] };

export class ReadingOrder {
  #area = null;

  /** `text` is the Proofreader, which has the lines and the selected unit. */
  constructor(text) {
    this.text = text;
    this.viewer = text.viewer;
    const { noun } = text;
    this.keys = [
      [["<"], null, () => this.#moveLines(this.#chosenLines()[0].at - 1)],
      [[">"], null, () => this.#moveLines(this.#chosenLines().at(-1).at + 1)],
      [["s"], null, () => this.#change({ do: "split" })],
      [["j"], null, () => this.#change({ do: "join" })],
      [[","], `${noun} earlier`, () => this.#shiftUnit(-1)],
      [["."], `${noun} later`, () => this.#shiftUnit(1)],
      [[..."1234"], null, (key) => this.#turn(TURNS[key - 1][0])],
    ];
  }

  /** Each line as a numbered path through its units. */
  draw(lines) {
    const { width, height } = this.viewer.page;
    const thicknesses = lines.map((line) => extent(line.box, 1 - RUNS[line.direction][0])).sort((a, b) => a - b);
    const side = Math.max(width, height);
    const radius = clamped(0.5 * thicknesses[lines.length >> 1], side / 110, side / 50);
    const path = (line) => {
      const [[axis, sign], first] = [RUNS[line.direction], line.units[0].box];
      const start = centre(first);
      start[axis] -= sign * (extent(first, axis) / 2 + radius);
      const [x, y] = [clamped(start[0], radius, width - radius), clamped(start[1], radius, height - radius)];
      line.handle = { line, box: [x, y, x, y] };
      const points = [[x, y], ...line.units.map(({ box }) => centre(box))];
      const arrow = `translate(${points.at(-1)}) rotate(${90 * (axis + 1 - sign)}) scale(${radius / 2})`;
      return (line.path = svg(
        "g",
        { class: "order", "data-line": line.at, "data-role": line.label },
        svg("polyline", { points: points.join(" ") }),
        svg("path", { d: "M0 -1 L1.6 0 L0 1 Z", transform: arrow }),
        svg("circle", { cx: x, cy: y, r: radius }),
        svg("text", { x, y, "font-size": 1.25 * radius }, `${line.at + 1}`),
      ));
    };
    fill(this.viewer.overlay, lines.map(path));
  }

  /** What the inspector shows for the selected unit. */
  controls() {
    const [chosen, { lines, noun }] = [this.#chosenLines(), this.text];
    for (const each of lines) each.path.classList.toggle("current", chosen.includes(each));
    const position = h("input", { type: "number", min: 1, max: lines.length, value: chosen[0].at + 1 });
    position.addEventListener("keydown", (event) => {
      if (!isEnter(event) || !position.value) return;
      event.stopPropagation();
      position.blur();
      act(() => this.#moveLines(clamped(Math.round(position.value), 1, lines.length) - 1));
    });
    const command = ([[key], , step], label) => button("", step, keyCap(key), label);
    const turn = ([name, label], at) => button("", () => this.#turn(name), keyCap(`${at + 1}`), label);
    return h(
      ".ordering",
      h(
        ".bar",
        h("label", this.#area ? "The part begins line " : "Line ", position, ` of ${lines.length}`),
        ["Earlier", "Later", "Split here", "Join next"].map((label, at) => command(this.keys[at], label)),
      ),
      h(".bar", this.#area ? "Read the part" : "Read its block", TURNS.map(turn)),
      h(
        "small.faint",
        `Drag a number onto another line, or a ${noun} to where it belongs. To move or turn a part, draw a box around it.`,
      ),
    );
  }

  /** The box around the part to move or turn, in place of the selected unit's line or block. */
  choose(area) {
    this.#area = area && this.text.units.some((unit) => contains(area, centre(unit.box))) ? area : null;
    fill(this.viewer.draft, this.#area && rect(area, { class: "draft" }));
  }

  /** A drag of a line's number, or of a unit. */
  grab(element) {
    const { lines, units } = this.text;
    const [line, unit] = [lines[element.closest("[data-line]")?.dataset.line], units[element.dataset.at]];
    if (!line && !unit) return null;
    const targetAt = (point) => nearest(line ? [...units, ...lines.map(({ handle }) => handle)] : units, point);
    const [x, y] = centre(line ? line.handle.box : unit.box);
    return {
      move: (point) => {
        const target = targetAt(point);
        const tether = svg("polyline", { class: "tether", points: `${x},${y} ${point}` });
        fill(this.viewer.draft, rect(line ? target.line.box : target.box, { class: "draft" }), tether);
      },
      drop: (point) => {
        const target = targetAt(point);
        if (line ? target.line === line : target === unit) return;
        if (line && !(this.#area && this.#chosenLines().includes(line))) this.text.select(line.units[0]);
        if (line) return inTurn(() => this.#moveLines(target.line.at));
        const [axis, sign] = RUNS[target.line.direction];
        const before = sign * (point[axis] - middle(target.box, axis)) < 0;
        this.text.select(unit);
        inTurn(() => this.#change({ do: "move_unit", box: unit.box, was: unit.text, to: target.box, before }));
      },
    };
  }

  #change(change, options) {
    return this.text.change([{ box: this.text.unit.box, ...change }], options);
  }

  #isChosen(unit) {
    return this.#area ? contains(this.#area, centre(unit.box)) : unit.line === this.text.unit.line;
  }

  #chosenLines() {
    const chosen = this.text.lines.filter(({ units }) => units.some((unit) => this.#isChosen(unit)));
    return chosen.length ? chosen : [this.text.unit.line];
  }

  #moveLines(position) {
    const target = this.text.lines[position]?.units.find((unit) => !this.#isChosen(unit));
    if (!target) return notify("It stands there already.");
    const move = {
      box: this.#area ?? this.text.unit.box,
      to: target.box,
      before: position <= this.#chosenLines()[0].at,
    };
    return this.#change({ do: "move", ...move }, { repeatable: true });
  }

  /** At the end of its line it passes into the next, before it passes any unit there. */
  #shiftUnit(step) {
    const { unit, units, noun } = this.text;
    const target = units[unit.at + step];
    if (!target) return notify(`It is the ${step < 0 ? "first" : "last"} ${noun} already.`);
    const before = target.line === unit.line ? step < 0 : step > 0;
    return this.#change({ do: "move_unit", was: unit.text, to: target.box, before }, { repeatable: true });
  }

  #turn(text) {
    return this.#change({ do: "turn", text, box: this.#area ?? this.text.unit.box });
  }
}
