// Correcting running text: the characters of a book, or the words of print and photos.
import { clamped, counted, fill, grown, h, isEnter, percent, rect, svg } from "./dom.js";
import { DOUBTFUL, go, inTurn, link, session, toast } from "./session.js";
import { horizontal, overprinted, vertical } from "./typesetting.js";

const UNREAD = "〓";
const isDoubtful = (unit) => !unit.details.review && (unit.confidence < DOUBTFUL || unit.text === UNREAD);
const codePoints = (text) => [...text].map((one) => `U+${one.codePointAt(0).toString(16).toUpperCase()}`).join(" ");
const middle = (box, axis) => (box[axis] + box[axis + 2]) / 2;
const distance = (one, other) => Math.hypot(...[0, 1].map((axis) => middle(one, axis) - middle(other, axis)));

function nearest(units, measure) {
  return units.reduce((best, unit) => (measure(unit) < measure(best) ? unit : best), units[0]);
}

export class Proofreader {
  constructor(viewer, change, values) {
    Object.assign(this, { viewer, change, isBook: session.state.declared.editing === "characters" });
    this.noun = this.isBook ? "character" : "word";
    this.hits = values.units?.split(",").map(Number) ?? [];
    this.wanted = values.box?.split(",").map(Number);
    this.pane = h(".text");
    this.inspector = h(".inspector");
    this.element = h(".side", this.pane, this.inspector);
    viewer.onDraw = (box) => this.#ask("Add", "", (text) => change({ do: "draw", box, text }), box);
    viewer.element.classList.toggle("overprint", !this.isBook && localStorage.getItem("overprint") !== "no");
    for (const side of [this.pane, viewer.shapes]) {
      const unit = (event) => this.units[event.target.dataset.at];
      side.addEventListener("pointerover", (event) => this.#mark("pointed", unit(event)));
      side.addEventListener("pointerleave", () => this.#mark("pointed"));
      side.addEventListener("click", (event) => unit(event) && this.#select(unit(event)));
      side.addEventListener("dblclick", (event) => unit(event) && this.#type());
    }
    this.keys = this.#keys();
  }

  show(page) {
    const before = this.unit;
    this.page = page;
    this.units = page.regions.filter(({ unit }) => unit);
    this.units.forEach((unit, at) => (unit.at = at));
    const members = Map.groupBy(this.units, (unit) => unit.parent);
    const regions = new Map(page.regions.map((region) => [region.id, region]));
    this.lines = [...members].map(([parent, units]) => ({ ...(regions.get(parent) ?? units[0]), units }));
    this.#draw();
    const box = before?.box ?? this.wanted;
    const first = this.units[this.hits[0]] ?? this.units.find((unit) => this.#isOpen(unit)) ?? this.units[0];
    this.#select(box ? nearest(this.units, (unit) => distance(unit.box, box)) : first);
  }

  #isOpen(unit) {
    return isDoubtful(unit) && !this.page.review.checked;
  }

  #draw() {
    const facts = (unit) => ({
      "data-at": unit.at,
      "data-state": unit.details.review ?? (this.#isOpen(unit) && (unit.confidence < 0.5 ? "unsure" : "doubtful")),
      class: this.hits.includes(unit.at) && !this.unit ? "unit hit" : "unit",
    });
    const cell = (unit) => (unit.cell = h("span", facts(unit), unit.text));
    const { scrollLeft, scrollTop } = this.pane;
    const empty = h("p.faint", `No text was found here. Hold Shift and drag over a ${this.noun} to add it.`);
    fill(this.pane, this.units.length ? (this.isBook ? vertical : horizontal)(this.lines, cell, this.pane) : empty);
    this.pane.scrollTo(scrollLeft, scrollTop);
    const unread = this.page.regions.filter(({ kind }) => kind === "unread_ink" && !this.page.review.checked);
    fill(
      this.viewer.shapes,
      unread.map(({ box }) => rect(box, { class: "unread" })),
      this.units.map((unit) => (unit.shape = rect(unit.box, facts(unit)))),
      !this.isBook && svg("g", { class: "readings" }, this.units.map(overprinted)),
    );
  }

  #mark(name, unit) {
    for (const side of [this.pane, this.viewer.shapes]) side.querySelector(`.${name}`)?.classList.remove(name);
    for (const element of unit ? [unit.cell, unit.shape] : []) element.classList.add(name);
  }

  #select(unit) {
    this.#mark("selected", (this.unit = unit));
    if (!unit) return fill(this.inspector);
    unit.cell.scrollIntoView({ block: "nearest", inline: "nearest" });
    this.viewer.reveal(unit.box);
    const others = unit.alternatives.slice(0, 9).map((text, at) => {
      const chance = unit.alternative_confidences[at];
      const onclick = () => inTurn(() => this.#set(text));
      return h(
        "button.reading",
        { onclick, title: this.isBook && codePoints(text) },
        h("kbd", `${at + 1}`),
        h("b", text),
        h("small", percent(chance)),
      );
    });
    const state = unit.details.review ?? percent(unit.confidence);
    const current = h("button.reading.current", {
      onclick: () => this.#type(),
      title: this.isBook && codePoints(unit.text),
    });
    const left = this.units.filter((each) => this.#isOpen(each)).length;
    this.#inspect(unit.box, [
      h(
        ".readings",
        { lang: session.state.declared.text_language },
        fill(current, h("kbd", "Enter"), h("b", unit.text), h("small", state)),
        others,
      ),
      h("span.gap"),
      h("span.faint.left", left ? `${counted(left, "doubt")} left` : "No doubts left"),
    ]);
  }

  #inspect(box, content) {
    const room = 0.3 * Math.max(box[3] - box[1], this.isBook ? box[2] - box[0] : 0);
    fill(this.inspector, this.viewer.detail(grown(box, room), rect(box, { class: "frame" })), content);
  }

  #ask(label, text, accept, box = this.unit.box) {
    const input = h("input", { value: text, "aria-label": label, lang: session.state.declared.text_language, spellcheck: "false" });
    input.addEventListener("keydown", (event) => {
      if (!isEnter(event)) return;
      event.stopPropagation();
      const typed = input.value.trim();
      input.blur();
      if (typed) inTurn(() => accept(typed));
    });
    input.addEventListener("blur", () => {
      // Leaving the window, say for a dictionary, keeps the question open.
      if (document.activeElement === input) return;
      fill(this.viewer.draft);
      queueMicrotask(() => input.isConnected && this.#select(this.unit));
    });
    this.#inspect(box, h("label.ask", label, input, h("small.faint", "Enter saves, Esc leaves it")));
    input.focus();
    input.select();
  }

  #edit(action, more, { box, text } = this.unit) {
    return this.change({ do: action, box, was: text, ...more });
  }

  async #set(text, unit = this.unit) {
    const wasOpen = this.#isOpen(unit);
    await this.#edit("set", { text }, unit);
    if (wasOpen) this.#toDoubt(1, true);
  }

  #type() {
    const unit = this.unit;
    this.#ask("Replace with", unit.text, (text) => this.#set(text, unit));
  }

  #insert(before) {
    const unit = this.unit;
    this.#ask(before ? "Insert before" : "Insert after", "", (text) => this.#edit("insert", { text, before }, unit));
  }

  #toDoubt(step, quietly = false) {
    const count = this.units.length;
    const around = this.units.map((_, offset) => this.units[(this.unit.at + step * (offset + 1) + 2 * count) % count]);
    const found = around.find((unit) => this.#isOpen(unit));
    if (found) this.#select(found);
    else if (!quietly) toast("No doubts are left on this page. Press c if it is right.");
  }

  #step(by) {
    this.#select(this.units[clamped(this.unit.at + by, 0, this.units.length - 1)]);
  }

  #cross(by) {
    const line = this.lines[this.lines.findIndex(({ units }) => units.includes(this.unit)) + by];
    if (line) this.#select(nearest(line.units, (unit) => distance(unit.box, this.unit.box)));
  }

  #toggleMargin() {
    const { units, label } = this.lines.find((line) => line.units.includes(this.unit));
    const text = label === "margin" ? "text" : "margin";
    return this.change(...units.map(({ box, text: was }) => ({ do: "role", box, was, text })));
  }

  #toggleOverprint() {
    localStorage.setItem("overprint", this.viewer.element.classList.toggle("overprint") ? "yes" : "no");
  }

  #keys() {
    const arrows = (this.isBook ? ["Down", "Up", "Left", "Right"] : ["Right", "Left", "Down", "Up"]).map((to) => [
      `Arrow${to}`,
    ]);
    const allOfIt = () =>
      go(link("characters", { volume: this.page.volume, section: this.page.section, text: this.unit.text }));
    const forBooks = [
      [
        ["r"],
        "note/body",
        () =>
          this.unit.label !== "margin" && this.#edit("role", { text: this.unit.label === "note" ? "body" : "note" }),
      ],
      [["m"], "margin", () => this.#toggleMargin()],
      [["g"], "all of this character", allOfIt],
    ];
    const keys = [
      [arrows[0], null, () => this.#step(1)],
      [arrows[1], null, () => this.#step(-1)],
      [arrows[2], null, () => this.#cross(1)],
      [arrows[3], null, () => this.#cross(-1)],
      [["n"], "next doubt", () => this.#toDoubt(1)],
      [["N"], null, () => this.#toDoubt(-1)],
      [[" "], "it is right", () => (this.#isOpen(this.unit) ? this.#set(this.unit.text) : this.#toDoubt(1))],
      [[..."123456789"], null, (key) => this.unit.alternatives[key - 1] && this.#set(this.unit.alternatives[key - 1])],
      [["Enter"], "type", () => this.#type()],
      [["i"], "insert", () => this.#insert(false)],
      [["I"], null, () => this.#insert(true)],
      [["Delete", "Backspace"], "delete", () => this.#edit("delete")],
      ...(this.isBook ? forBooks : [[["t"], "text over picture", () => this.#toggleOverprint()]]),
    ];
    const advise = () => toast(`Hold Shift and drag over the ${this.noun} on the scan, then type it.`);
    return [
      ...keys.map(([names, hint, step]) => [names, hint, (key) => this.unit && step(key)]),
      [["Shift+drag"], "add", advise],
    ];
  }
}
