// Places to sign: deciding them, naming their parties, and adding one that was missed.
import { picture } from "./api.js";
import { boxesFromText, grown, isSameBox } from "./boxes.js";
import { badge, clamped, fill, h, isEnter, percent, rect, Rows, spoken } from "./dom.js";
import { notify } from "./notices.js";
import { save, saveTyped, waitingOn } from "./saving.js";
import { TextField } from "./text-field.js";
import { toggleButton } from "./turns.js";

const ATTENTION = "Where the network looked";
const STATES = [
  ["signed", "Signed", "s"],
  ["empty", "Empty", "e"],
  ["dismissed", "No place to sign", "d"],
];

function evidence(document, { page, box, details, has_evidence: hasEvidence }) {
  const figure = (selector, src, alt, onload) =>
    h("figure", h(`img${selector}`, { src, alt, onload }), h("figcaption.faint", alt));
  if (!hasEvidence) return figure("", picture("crop", { document, page, box: grown(box, 60) }), "The place");
  const stored = (name) => picture("evidence", { document, page, name });
  const src = stored(details.evidence);
  if ("attention" in details)
    return [figure("", src, "The place"), details.attention && figure("", stored(details.attention), ATTENTION)];
  // In results of release 0.1.0, one file holds the crop above its attention map.
  const fitHalf = ({ target }) => (target.style.aspectRatio = `${target.naturalWidth} / ${target.naturalHeight / 2}`);
  return [figure(".upper", src, "The place", fitHalf), figure(".lower", src, ATTENTION, fitHalf)];
}

class PlaceCard {
  constructor(list) {
    this.list = list;
    const onChange = (text, was) => saveTyped({ ...list.aimedAt(this.place), do: "name", was, text });
    const attributes = {
      "aria-label": "Party",
      placeholder: "Unnamed party",
      title: "Correct the name",
      required: true,
    };
    this.party = new TextField(attributes, { onChange });
    [this.state, this.buttons, this.facts, this.evidence] = [h("span"), h(".controls"), h("p.faint"), h(".evidence")];
    this.element = h(
      "section.card.place",
      { onclick: () => list.select(list.rows.all.indexOf(this), false) },
      h(".bar", this.party.input, this.state, h("span.gap"), this.buttons),
      this.facts,
      this.evidence,
    );
  }

  show(place) {
    const [{ list }, { party, role, mark, note, review, name, title, date }] = [this, place.details];
    if (!this.place) fill(this.evidence, evidence(list.document, place));
    this.place = place;
    const waiting = waitingOn(list.aimedAt(place)).filter(({ box }) => isSameBox(box, place.box));
    this.party.show(waiting.findLast((change) => change.do === "name")?.text ?? party ?? "");
    fill(this.state, badge(place.label), review && badge("label", `✓ ${review}`), waiting.length && badge("unsaved"));
    const choose = ([state, text]) =>
      toggleButton(review && place.label === state, () => list.decide(state, this.place), text);
    fill(this.buttons, STATES.map(choose));
    const confidence = !review && `confidence ${percent(place.confidence)}`;
    const facts = [
      `page ${place.page}`,
      role !== "party" && role,
      name,
      title,
      date,
      mark && spoken(mark),
      confidence,
      note,
    ];
    fill(this.facts, facts.filter(Boolean).join(" · "));
  }
}

export class PlaceList {
  constructor(document, onSelect) {
    Object.assign(this, { document, onSelect, element: h(".places") });
    this.rows = new Rows(
      this.element,
      ({ page, box }) => `${page} ${box}`,
      () => new PlaceCard(this),
    );
  }

  get selected() {
    return this.card?.place;
  }

  /** The place that most needs a decision, or -1. */
  get firstOpen() {
    const uncertain = this.places.findIndex(({ label }) => label === "uncertain");
    return uncertain < 0 ? this.places.findIndex(({ details }) => !details.review) : uncertain;
  }

  show(places) {
    const isFirst = !this.places;
    this.rows.show((this.places = places));
    if (!this.rows.all.includes(this.card)) this.select(this.firstOpen, isFirst);
    if (isFirst && this.firstOpen > 0) this.#revealOnceLoaded();
  }

  /** The pictures above it push the selected place out of sight, where the next key would decide it unseen. */
  async #revealOnceLoaded() {
    await Promise.allSettled([...this.element.querySelectorAll("img")].map((image) => image.decode()));
    requestAnimationFrame(() => this.card?.element.scrollIntoView({ block: "nearest" }));
  }

  select(at, reveal = true) {
    this.card = this.rows.all[clamped(at, 0, this.places.length - 1)];
    for (const card of this.rows.all) card.element.classList.toggle("selected", card === this.card);
    if (reveal) this.card?.element.scrollIntoView({ block: "nearest" });
    if (this.card) this.onSelect?.(this.selected);
  }

  aimedAt({ page, box }) {
    return { document: this.document, page, box };
  }

  decision(place, text = place.label) {
    return { ...this.aimedAt(place), do: "decide", was: place.label, text };
  }

  /** Of the selected place, and then the next open one is selected; or of the given one, and nothing moves. */
  async decide(state, place) {
    if (!this.selected) return notify("There is no place to sign here. Add one, or give the verdict outright.");
    if (state === "uncertain") return notify("This place is uncertain. Press s if it is signed, e if it is empty.");
    const isSaved = await save([this.decision(place ?? this.selected, state)]);
    if (isSaved && !place && this.firstOpen >= 0) this.select(this.firstOpen);
  }

  keys() {
    const step = (by) => this.select(this.rows.all.indexOf(this.card) + by);
    return [
      ...STATES.map(([state, text, key]) => [[key], text.toLowerCase(), () => this.decide(state)]),
      [["n"], "name the party", () => this.card?.party.focus()],
      [["ArrowDown"], null, () => step(1)],
      [["ArrowUp"], null, () => step(-1)],
    ];
  }
}

/** The places of one page beside its scan, on which a missed one is drawn. */
export class PagePlaces {
  constructor(viewer, values) {
    const point = ({ box }) => fill(viewer.overlay, rect(grown(box, viewer.page.width / 120), { class: "draft" }));
    Object.assign(this, { viewer, list: new PlaceList(viewer.place.document, point), adding: h("div") });
    [this.wanted] = boxesFromText(values.hit ?? values.box);
    const advice =
      "To add a place that was missed, press “Add a place” and drag a box around it. ‹ and › turn the pages.";
    this.element = h(".side.fields", this.adding, h("p.faint", advice), this.list.element);
    viewer.onDraw = (box) => this.#add(box);
    fill(viewer.tools, viewer.drawTool("Add a place"));
    viewer.setDrawing(Boolean(values.add));
  }

  keys() {
    return [...this.list.keys(), [["p"], "add a place", () => this.viewer.setDrawing(true)]];
  }

  holdsWork() {
    return this.adding.hasChildNodes();
  }

  show(page) {
    const places = page.regions.filter(({ unit }) => unit).map((region) => ({ ...region, page: page.number }));
    const outline = ({ box, label }, at) =>
      rect(box, { class: "place", "data-kind": label, onclick: () => this.list.select(at) });
    const unsaved = waitingOn(this.viewer.place).filter((change) => change.do === "draw");
    this.list.show(places);
    if (this.wanted) this.list.select(places.findIndex(({ box }) => isSameBox(box, this.wanted)));
    this.wanted = null;
    fill(
      this.viewer.shapes,
      places.map(outline),
      unsaved.map(({ box }) => rect(box, { class: "unit", "data-state": "unsaved" })),
    );
  }

  #add(box) {
    const close = () => (fill(this.adding), fill(this.viewer.draft));
    const onkeydown = (event) => isEnter(event) && notify("Now choose whether it is signed or empty.");
    const party = h("input", { value: this.adding.querySelector("input")?.value, onkeydown });
    const add = (text) => (close(), saveTyped({ ...this.viewer.place, do: "draw", box, text, name: party.value }));
    const buttons = h(
      ".bar",
      h("button", { onclick: () => add("signed") }, "Add as signed"),
      h("button", { onclick: () => add("empty") }, "Add as empty"),
      h("button", { onclick: close }, "Cancel"),
    );
    fill(this.adding, h(".card", h("label.field", h("b", "Who signs here?"), this.viewer.detail(box), party), buttons));
    party.focus();
  }
}
