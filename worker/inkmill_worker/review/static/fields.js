// A form's fields, each under its crop.
import { DOUBTFUL, go, link } from "./api.js";
import { startRereading } from "./banner.js";
import { boxesFromText, extent, grown, isSameBox } from "./boxes.js";
import { conventionChoices } from "./conventions.js";
import { badge, fill, h, percent, rect, Rows } from "./dom.js";
import { flush, save, saveTyped, waitingOn } from "./saving.js";
import { TextField } from "./text-field.js";
import { act, button, inTurn } from "./turns.js";

const isDoubtful = ({ confidence, details }) => !details.review && (confidence < DOUBTFUL || Boolean(details.problem));

/** A problem names the setting that would solve it, which is chosen below the fields. */
const inWords = (problem) => problem.replace(/set (date_order|decimal_mark)/, "choose below how this form writes it");

class FieldRow {
  constructor(viewer, goOn) {
    this.viewer = viewer;
    const change = (text, was) => ({
      ...viewer.place,
      do: "set",
      name: this.field.label,
      box: this.field.box,
      was,
      text,
    });
    const confirm = () => {
      const text = this.field.text ?? "";
      if (!this.field.details.review && !this.unsaved) act(() => save([change(text, text)]));
    };
    this.text = new TextField(
      {},
      {
        onChange: (text, was) => saveTyped(change(text, was)),
        onEnter: (isChanged) => (isChanged || confirm(), goOn(this)),
        onLeave: () => this.shape.classList.remove("selected"),
      },
    );
    this.text.input.addEventListener("focus", () => {
      this.shape.classList.add("selected");
      viewer.reveal(this.field.box);
    });
    [this.heading, this.crop, this.value] = [h("span"), h("span"), h("small.faint")];
    this.element = h("label.field", this.heading, this.crop, this.text.input, this.value);
  }

  show(field) {
    const { box, details, label, confidence } = (this.field = field);
    this.unsaved = waitingOn(this.viewer.place).findLast(({ name }) => name === label);
    const state = this.unsaved ? "unsaved" : details.review;
    const doubt = isDoubtful(field) && "doubtful";
    fill(this.heading, h("b", label), " ", state ? badge(state) : badge(doubt || "label", percent(confidence)));
    const crop = extent(box, 0) > 0 && this.viewer.detail(grown(box, Math.min(extent(box, 1), 40) / 2));
    fill(this.crop, crop || h("p.faint", "Not found on the page"));
    const parsed = details.problem
      ? h("span.problem", inWords(details.problem))
      : details.type !== "text" && details.value;
    fill(this.value, !this.unsaved && parsed);
    this.text.input.dataset.state = state ?? "";
    this.text.show(this.unsaved?.text ?? field.text ?? "");
    this.shape = rect(grown(box, this.viewer.page.width / 300), {
      class: document.activeElement === this.text.input ? "unit outlined selected" : "unit outlined",
      "data-state": state ?? doubt,
      onclick: () => this.text.focus(),
    });
  }
}

export class Fields {
  constructor(viewer, values) {
    Object.assign(this, { viewer, hits: boxesFromText(values.hit) });
    const goOn = (row) => this.rows.all[this.rows.all.indexOf(row) + 1]?.text.focus();
    this.rows = new Rows(
      h("div"),
      ({ label }) => label,
      () => new FieldRow(viewer, goOn),
    );
    this.element = h(".side.fields", this.rows.element, viewer.page.label ? this.#settings() : this.#unknown());
  }

  keys() {
    const { all } = this.rows;
    return [
      [["Enter"], all.length && "edit the fields", () => all[0]?.text.focus()],
      [["n"], all.length && "next doubt", () => (all.find(({ field }) => isDoubtful(field)) ?? all[0])?.text.focus()],
      [["e"], "enrol as a form", () => go(link("enrol", this.viewer.place))],
    ];
  }

  show(page) {
    this.rows.show(page.regions.filter(({ unit }) => unit));
    for (const { field, shape } of this.rows.all)
      if (this.hits.some((box) => isSameBox(box, field.box))) shape.classList.add("hit");
    fill(
      this.viewer.shapes,
      page.regions.filter(({ unit }) => !unit).map(({ box }) => rect(box, { class: "area" })),
      this.rows.all.map(({ shape }) => shape),
    );
  }

  #settings() {
    const { label, details } = this.viewer.page;
    const choose = (setting, value) =>
      value &&
      inTurn(async () => {
        document.activeElement.blur();
        await flush();
        await startRereading("form", { name: label, [setting]: value });
      });
    const note = h("small.faint", "A change reads all pages again. Corrections stay.");
    return h(".card.settings", h("h2", `On every page of ${label}`), conventionChoices(details ?? {}, choose), note);
  }

  #unknown() {
    const { nearest, reason } = this.viewer.page.details ?? {};
    const why = nearest ? `The nearest is ${nearest}, but ${reason}.` : reason && `Why: ${reason}.`;
    const enrol = h("a.button.primary", { href: link("enrol", this.viewer.place) }, "Enrol this page as a form");
    const again = button("", () => startRereading("reread"), "Read all pages again");
    return h(".card", h("h2", "This page matches no form"), h("p", why), h(".bar", enrol, again));
  }
}
