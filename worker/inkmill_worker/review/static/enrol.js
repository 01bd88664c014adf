// Teaching a form by drawing boxes on one of its pages.
import { choice, counted, fill, grown, h, rect, svg } from "./dom.js";
import { get, inTurn, pageLink, post } from "./session.js";
import { Viewer } from "./viewer.js";

const TYPES = [["", "any type"], ...["text", "digits", "amount", "date", "logo"].map((type) => [type, type])];

export default async function enrol(values) {
  const page = await get("page", values);
  const boxes = [];
  const viewer = new Viewer(page, { drawing: true, onDraw: add });
  const name = h("input", { value: page.label, maxlength: 80, required: true });
  const [list, outcome] = [h(".boxes"), h("div", { role: "status" })];
  const submit = h("button.primary", "Enrol");

  function outline() {
    const caption = ({ box, name, type }) =>
      svg(
        "text",
        { class: "caption", x: box[0], y: box[1] - page.width / 200, "font-size": page.width / 55 },
        type === "logo" ? type : name,
      );
    fill(
      viewer.shapes,
      boxes.map((drawn) => [rect(drawn.box, { class: "unit selected" }), caption(drawn)]),
    );
  }

  function add(box) {
    const drawn = { box, name: "", type: "" };
    const input = h("input", { placeholder: "Field name", "aria-label": "Field name", required: true });
    input.addEventListener("input", () => ((drawn.name = input.value), outline()));
    input.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
    const type = choice(
      "Type",
      TYPES,
      "",
      (chosen) => ((input.disabled = (drawn.type = chosen) === "logo"), outline()),
    );
    const remove = () => (boxes.splice(boxes.indexOf(drawn), 1), row.remove(), outline());
    const row = h(
      ".field",
      viewer.detail(grown(box, 4)),
      h(".controls", input, type, h("button", { type: "button", onclick: remove }, "Remove")),
    );
    boxes.push(drawn);
    list.append(row);
    fill(viewer.draft);
    outline();
    input.focus();
  }

  async function send() {
    submit.disabled = true;
    fill(outcome, "Studying the page…");
    try {
      const form = await post("enrol", { ...viewer.place, name: name.value, boxes });
      const fields = Object.entries(form.fields)
        .map(([field, type]) => `${field} (${type})`)
        .join(", ");
      fill(
        outcome,
        h(
          ".card",
          h("h2", `Enrolled ${form.name}`),
          h("p", `${counted(form.samples, "sample")} in ${form.folder}. ${fields}`),
        ),
        h("p", "To read this page and its like with the form, run the job again with --replace. Corrections stay."),
      );
    } catch (error) {
      fill(outcome, h("p.problem", error.message));
      submit.disabled = false;
    }
  }

  const advice =
    "Drag a box around each value to read, and name it. The logo is found by itself; to choose it, give a box the type logo. A name that exists adds another sample to that form.";
  const onsubmit = (event) => (event.preventDefault(), inTurn(send));
  const form = h(
    "form.side.fields",
    { onsubmit },
    h("label.field", h("b", "Name of the form"), name),
    h("p.faint", advice),
    list,
    submit,
    outcome,
  );
  const bar = h(
    ".bar",
    h("a.button", { href: pageLink(page) }, "‹ Back"),
    h("h1", `Enrol ${page.document}, page ${page.number}`),
  );
  return {
    element: h(".desk", bar, h(".split", viewer.element, form)),
    title: "Enrol a form",
    keys: viewer.keys,
    refresh() {},
  };
}
