// A form's fields, each beside its crop. A contract's places are only shown here.
import { badge, fill, grown, h, isEnter, percent, rect } from "./dom.js";
import { DOUBTFUL, go, inTurn, link, session } from "./session.js";

export class Fields {
  constructor(viewer, change) {
    Object.assign(this, { viewer, change, isForm: session.state.declared.editing === "fields" });
    this.element = h(".side.fields");
    const keys = [
      [["Enter"], "edit the fields", () => this.#focus(0)],
      [["n"], "next doubt", () => this.#focus(Math.max(0, this.fields.findIndex(isDoubtful)))],
      [["e"], "enrol as a form", () => go(link("enrol", viewer.place))],
    ];
    this.keys = this.isForm ? keys : [];
  }

  show(page) {
    // Saving one field must not lose what is being typed in another.
    const typing = this.inputs?.indexOf(document.activeElement) ?? -1;
    const { value, defaultValue, selectionStart, selectionEnd } = document.activeElement;
    this.drawing = true;
    this.fields = page.regions.filter(({ unit }) => unit);
    this.inputs = [];
    const outline = (region) => {
      const state = region.details.review ?? (isDoubtful(region) && "doubtful");
      const onclick = () => this.#focus(this.fields.indexOf(region));
      return (region.shape = rect(grown(region.box, page.width / 300), {
        class: "unit outlined",
        "data-state": state,
        onclick,
      }));
    };
    fill(this.viewer.shapes, page.regions.map(outline));
    fill(
      this.element,
      this.isForm && !page.label && this.#unknown(page),
      this.fields.map((field) => this.#row(field)),
    );
    this.drawing = false;
    if (typing < 0) return;
    this.#focus(typing);
    if (value !== defaultValue) Object.assign(this.inputs[typing], { value, selectionStart, selectionEnd });
  }

  #unknown({ details }) {
    const nearest = details?.nearest && h("p", `The nearest is ${details.nearest}. ${details.reason ?? ""}`);
    const enrol = h("a.button.primary", { href: link("enrol", this.viewer.place) }, "Enrol this page as a form");
    return h(".card", h("h2", "This page matches no form"), nearest, enrol);
  }

  #row(field) {
    const { box, details, label } = field;
    const found = box[2] > box[0];
    const crop = found
      ? this.viewer.detail(grown(box, Math.min(box[3] - box[1], 40) / 2))
      : h("p.faint", "Not found on the page");
    if (!this.isForm) return h(".field", h("span", details.party ?? field.text ?? "", " ", badge(label)), crop);
    const parsed = details.problem ? h("span.problem", details.problem) : details.type !== "text" && details.value;
    const state = details.review
      ? badge(details.review)
      : badge(isDoubtful(field) ? "doubtful" : "label", percent(field.confidence));
    return h("label.field", h("span", h("b", label), " ", state), crop, this.#input(field), h("small.faint", parsed));
  }

  #input(field) {
    const at = this.inputs.length;
    const input = h("input", { value: (field.text ?? "").replaceAll("\n", " "), spellcheck: "false", dir: "auto" });
    const store = () => {
      const text = (input.defaultValue = input.value);
      inTurn(() => this.change({ do: "set", name: field.label, was: field.text ?? "", text }));
    };
    input.addEventListener("focus", () => (field.shape.classList.add("selected"), this.viewer.reveal(field.box)));
    input.addEventListener("blur", () => {
      field.shape.classList.remove("selected");
      if (!this.drawing && document.activeElement !== input && input.value !== input.defaultValue) store();
    });
    input.addEventListener("keydown", (event) => {
      if (event.key === "Escape" && !event.isComposing) input.value = input.defaultValue;
      if (!isEnter(event)) return;
      event.stopPropagation();
      if (input.value !== input.defaultValue || !field.details.review) store();
      input.blur();
      this.#focus(at + 1);
    });
    this.inputs.push(input);
    return input;
  }

  #focus(at) {
    this.inputs[at]?.focus();
    this.inputs[at]?.select();
  }
}

function isDoubtful({ confidence, details }) {
  return !details.review && (confidence < DOUBTFUL || Boolean(details.problem));
}
