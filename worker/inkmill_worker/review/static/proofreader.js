// Correcting running text: the characters of a book, or the words of print and photos.
import { DOUBTFUL, go, link, session, textLanguage } from "./api.js";
import { boxesFromText, centre, enclosing, extent, grown, isSameBox, nearest } from "./boxes.js";
import { clamped, counted, fill, h, percent, rect, spoken, svg } from "./dom.js";
import { frame } from "./frame.js";
import { notify } from "./notices.js";
import { ReadingOrder } from "./order.js";
import { legible } from "./rare.js";
import { alternativesOf, collationNote, isVariant, offers, readingButton } from "./readings.js";
import { save, saveTyped, waitingOn } from "./saving.js";
import { TextField } from "./text-field.js";
import { act, toggleButton } from "./turns.js";
import { horizontal, isColumn, overprinted, vertical } from "./typesetting.js";

const UNREAD = "〓";
const UNSURE = 0.5;
/** They hold from one page to the next. */
const modes = { ordering: false, overprint: false };

const isDoubtful = (unit) => !unit.details.review && (unit.confidence < DOUBTFUL || unit.text === UNREAD);

export class Proofreader {
  constructor(viewer, values) {
    Object.assign(this, { viewer, byCharacter: session.state.declared.editing === "characters" });
    this.noun = this.byCharacter ? "character" : "word";
    this.hits = boxesFromText(values.hit);
    this.wanted = this.hits[0] ?? boxesFromText(values.box)[0];
    this.order = new ReadingOrder(this);
    [this.pane, this.inspector] = [h(".text"), h(".inspector")];
    this.element = h(".side", this.pane, this.inspector);
    viewer.onDraw = (box) => (modes.ordering ? this.#chooseArea(box) : this.#ask("Add", "", { do: "draw", box }));
    viewer.onGrab = (element) => modes.ordering && this.order.grab(element);
    for (const side of [this.pane, viewer.shapes]) {
      const unit = (event) => this.units[event.target.closest("[data-at]")?.dataset.at];
      side.addEventListener("pointerover", (event) => this.#mark("pointed", unit(event)));
      side.addEventListener("pointerleave", () => this.#mark("pointed"));
      side.addEventListener("click", (event) => unit(event) && this.select(unit(event)));
      side.addEventListener("dblclick", (event) => unit(event) && this.#type());
    }
    viewer.overlay.addEventListener("click", (event) => {
      const line = this.lines[event.target.closest("[data-line]")?.dataset.line];
      if (line) this.select(line.units[0]);
    });
  }

  show(page = this.page) {
    const [box, isFirst] = [this.unit?.box ?? this.wanted, !this.page];
    this.page = page;
    this.waiting = waitingOn(this.viewer.place);
    this.units = page.regions.filter(({ unit }) => unit);
    this.units.forEach((unit, at) => (unit.at = at));
    const regions = new Map(page.regions.map((region) => [region.id, region]));
    const members = Map.groupBy(this.units, (unit) => unit.parent ?? unit);
    this.lines = [...members].map(([parent, units], at) => {
      const { label, details } = regions.get(parent) ?? units[0];
      const direction = details.direction ?? (this.byCharacter ? "ttb" : "ltr");
      const line = { at, label, direction, units, box: enclosing(units.map((unit) => unit.box)) };
      for (const unit of units) unit.line = line;
      return line;
    });
    this.#draw();
    const same = box && (this.units.find((unit) => isSameBox(unit.box, box)) ?? nearest(this.units, centre(box)));
    this.#mark("selected", (this.unit = same ?? this.units.find((unit) => this.#isOpen(unit)) ?? this.units[0]));
    // A refresh leaves alone both what is being typed and where the person has scrolled to.
    if (isFirst) this.select(this.unit);
    else if (!this.inspector.contains(document.activeElement.closest("input"))) this.#inspect();
  }

  select(unit) {
    this.#mark("selected", (this.unit = unit));
    this.order.choose(null);
    this.#inspect();
    unit?.cell.scrollIntoView({ block: "nearest", inline: "nearest" });
    if (unit) this.viewer.reveal(unit.box);
  }

  /** Then shows the selected unit, which the change may have moved. */
  async change(changes, options) {
    const placed = changes.map((change) => ({ ...this.viewer.place, ...change }));
    const isSaved = await save(placed, options);
    this.unit?.cell.scrollIntoView({ block: "nearest", inline: "nearest" });
    return isSaved;
  }

  #waitingAt(unit, action) {
    return this.waiting.filter((change) => change.do === action && isSameBox(change.box, unit.box));
  }

  /** With what is typed over it and not yet saved. */
  #reading(unit) {
    return this.#waitingAt(unit, "set").at(-1)?.text ?? unit.text ?? "";
  }

  #isOpen(unit) {
    return isDoubtful(unit) && !this.page.review.checked && !this.#waitingAt(unit, "set").length;
  }

  #facts(unit) {
    const isUnsaved = this.waiting.some((change) => change.do !== "insert" && isSameBox(change.box, unit.box));
    const doubt = this.#isOpen(unit) && (unit.confidence < UNSURE ? "unsure" : "doubtful");
    const isHit = this.hits.some((box) => isSameBox(box, unit.box));
    return {
      "data-at": unit.at,
      "data-state": isUnsaved ? "unsaved" : (unit.details.review ?? doubt),
      "data-variant": isVariant(unit),
      class: isHit ? "unit hit" : "unit",
    };
  }

  /** A typed insertion has a box, but no ink of its own in it. */
  #crop(unit) {
    return () => this.byCharacter && unit.details.review !== "inserted" && this.viewer.detail(unit.box);
  }

  #cell(unit) {
    const inserted = (before) =>
      this.#waitingAt(unit, "insert")
        .filter((change) => change.before === before)
        .map(({ text }) => h("span.unit", { "data-state": "unsaved", title: "Unsaved" }, legible(text)));
    unit.cell = h("span", this.#facts(unit), legible(this.#reading(unit), this.#crop(unit)));
    return [inserted(true), unit.cell, inserted(false).reverse()];
  }

  #draw() {
    const { pane, viewer, page } = this;
    const { scrollLeft, scrollTop } = pane;
    const typeset = () => (this.byCharacter ? vertical : horizontal)(this.lines, (unit) => this.#cell(unit));
    const empty = h("p.faint", `No text was found here. Hold Shift and drag over a ${this.noun} to add it.`);
    fill(pane, this.units.length ? typeset() : empty).scrollTo(scrollLeft, scrollTop);
    const parents = new Set(this.units.map(({ parent }) => parent));
    const area = ({ box, kind }) =>
      svg("g", {}, rect(box, { class: "area", "data-area": kind }), svg("title", {}, spoken(kind)));
    const isArea = ({ id, unit, kind }) => !unit && !parents.has(id) && !(kind === "unread_ink" && page.review.checked);
    const drawn = (change) => [rect(change.box, { class: "unit", "data-state": "unsaved" }), overprinted(change)];
    fill(
      viewer.shapes,
      page.regions.filter(isArea).map(area),
      this.units.map((unit) => (unit.shape = rect(unit.box, this.#facts(unit)))),
      svg("g", { class: "readings" }, modes.overprint && this.units.map(overprinted)),
      svg("g", { class: "readings" }, this.waiting.filter((change) => change.do === "draw").map(drawn)),
    );
    this.order.draw(modes.ordering ? this.lines : []);
    viewer.pane.classList.toggle("words", !this.byCharacter);
    viewer.pane.classList.toggle("overprint", modes.overprint);
    this.element.classList.toggle("numbered", modes.ordering);
    const toggle = (mode, text) => toggleButton(modes[mode], () => this.#toggle(mode), text);
    fill(
      viewer.tools,
      toggle("ordering", "Reading order"),
      viewer.drawTool(modes.ordering ? "Choose a part" : `Add a ${this.noun}`),
      !this.byCharacter && toggle("overprint", "Text over picture"),
    );
  }

  #toggle(mode) {
    modes[mode] = !modes[mode];
    this.order.choose(null);
    frame.redraw();
  }

  #chooseArea(box) {
    this.order.choose(box);
    this.#inspect();
  }

  #mark(name, unit) {
    for (const side of [this.pane, this.viewer.shapes]) side.querySelector(`.${name}`)?.classList.remove(name);
    for (const element of unit ? [unit.cell, unit.shape] : []) element.classList.add(name);
  }

  #enlarged(box) {
    const room = 0.3 * Math.max(extent(box, 1), this.byCharacter ? extent(box, 0) : 0);
    return this.viewer.detail(grown(box, room), rect(box, { class: "frame" }));
  }

  #inspect() {
    const { unit } = this;
    if (!unit || modes.ordering) return fill(this.inspector, unit && this.order.controls());
    const current = { text: this.#reading(unit), note: unit.details.review ?? percent(unit.confidence) };
    const left = this.units.filter((each) => this.#isOpen(each)).length;
    fill(
      this.inspector,
      this.#enlarged(unit.box),
      h(
        ".readings",
        { lang: textLanguage() },
        readingButton(".current", "Enter", current, () => this.#type()),
        offers(alternativesOf(unit), (text) => this.#take(text)),
      ),
      h("small.gap", legible(collationNote(unit))),
      h("span.faint.left", left ? `${counted(left, "doubt")} left` : "No doubts left"),
    );
  }

  #ask(label, text, change, onEnter) {
    const onChange = (typed) => saveTyped({ ...this.viewer.place, ...change, text: typed });
    const onLeave = () => {
      fill(this.viewer.draft);
      queueMicrotask(() => field.input.isConnected && this.#inspect());
    };
    const attributes = { "aria-label": label, lang: textLanguage(), required: true };
    const field = new TextField(attributes, { onChange, onEnter, onLeave });
    const hint = h("small.faint", "Enter saves, Esc takes it back");
    fill(this.inspector, this.#enlarged(change.box), h("label.ask", label, field.input, hint));
    field.show(text);
    field.focus();
  }

  #aimed(action, more, unit = this.unit) {
    return { do: action, box: unit.box, was: this.#reading(unit), ...more };
  }

  async #take(text) {
    const wasOpen = this.#isOpen(this.unit);
    if ((await this.change([this.#aimed("set", { text })])) && wasOpen) this.#toDoubt(1, true);
  }

  #type() {
    const [text, wasOpen] = [this.#reading(this.unit), this.#isOpen(this.unit)];
    const onEnter = (isChanged) => act(() => (isChanged ? wasOpen && this.#toDoubt(1, true) : this.#take(text)));
    this.#ask("Replace with", text, this.#aimed("set"), onEnter);
  }

  #insert(before) {
    this.#ask(before ? "Insert before" : "Insert after", "", this.#aimed("insert", { before }));
  }

  #toDoubt(step, quietly = false) {
    const count = this.units.length;
    const around = this.units.map((_, offset) => this.units[(this.unit.at + step * (offset + 1) + 2 * count) % count]);
    const found = around.find((unit) => this.#isOpen(unit));
    if (found) this.select(found);
    else if (!quietly) notify("No doubts are left on this page. Press c if it is right.");
  }

  #arrow(key) {
    const { at, line, box } = this.unit;
    const ways = this.byCharacter && isColumn(line) ? ["Down", "Up", "Left", "Right"] : ["Right", "Left", "Down", "Up"];
    const way = ways.indexOf(key.replace("Arrow", ""));
    const step = way % 2 ? -1 : 1;
    if (way < 2) this.select(this.units[clamped(at + step, 0, this.units.length - 1)]);
    else if (this.lines[line.at + step]) this.select(nearest(this.lines[line.at + step].units, centre(box)));
  }

  #roleKeys() {
    const { unit } = this;
    const give = (text, units) => this.change(units.map((each) => this.#aimed("role", { text }, each)));
    const giveInText = (text, units) =>
      unit.label === "margin" ? notify("This is in the margin. Press m to take its column out.") : give(text, units);
    const notes = unit.line.units.filter(({ label }) => label === "note");
    return [
      [["r"], "note/body", () => giveInText(unit.label === "note" ? "body" : "note", [unit])],
      [["R"], "whole line", () => (notes.length ? giveInText("body", notes) : giveInText("note", unit.line.units))],
      [["m"], "margin", () => give(unit.line.label === "margin" ? "text" : "margin", unit.line.units)],
    ];
  }

  #readingKeys() {
    const { volume, section } = this.page;
    const takeNumbered = (key) =>
      alternativesOf(this.unit)[key - 1] && this.#take(alternativesOf(this.unit)[key - 1].text);
    return [
      [["n"], "next doubt", () => this.#toDoubt(1)],
      [["N"], null, () => this.#toDoubt(-1)],
      [[" "], "it is right", () => (this.#isOpen(this.unit) ? this.#take(this.unit.text) : this.#toDoubt(1))],
      [[..."123456789"], null, takeNumbered],
      [["Enter"], "type", () => this.#type()],
      [["i"], "insert", () => this.#insert(false)],
      [["I"], null, () => this.#insert(true)],
      [["Delete", "Backspace"], "delete", () => this.change([this.#aimed("delete")])],
      this.byCharacter
        ? [["g"], "all like it", () => go(link("characters", { volume, section, text: this.unit.text }))]
        : [["t"], "text over picture", () => this.#toggle("overprint")],
    ];
  }

  keys() {
    if (!this.unit) return [];
    const deleteLine = () => this.change(this.unit.line.units.map((unit) => this.#aimed("delete", {}, unit)));
    return [
      [["ArrowDown", "ArrowUp", "ArrowLeft", "ArrowRight"], null, (key) => this.#arrow(key)],
      ...(modes.ordering ? this.order.keys : this.#readingKeys()),
      ...(this.byCharacter ? this.#roleKeys() : []),
      [["D"], modes.ordering && "delete the line", deleteLine],
      [
        modes.ordering ? ["o", "Escape"] : ["o"],
        modes.ordering ? "done" : "reading order",
        () => this.#toggle("ordering"),
      ],
    ];
  }
}
