// Teaching a form by drawing boxes on one of its pages.
import { get, getLatest, pageLink } from "./api.js";
import { startRereading } from "./banner.js";
import { grown } from "./boxes.js";
import { conventionChoices } from "./conventions.js";
import { choice, counted, fill, h, isEnter, rect, svg } from "./dom.js";
import { frame } from "./frame.js";
import { notify } from "./notices.js";
import { act, requireSeen } from "./turns.js";
import { Viewer } from "./viewer.js";

const TYPES = [["", "any type"], ...["text", "digits", "amount", "date", "logo"].map((type) => [type, type])];

export default async function enrol(values) {
  const page = await get("page", values);
  const [boxes, conventions, viewer] = [[], {}, new Viewer(page)];
  viewer.onDraw = add;
  viewer.setDrawing(true);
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
    input.addEventListener("keydown", (event) => isEnter(event) && event.preventDefault());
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
    requireSeen();
    submit.disabled = true;
    fill(outcome, "Studying the page…");
    try {
      // The pile may have been read again meanwhile, which is no reason to draw the boxes again.
      const { plan, scan } = await getLatest("page", viewer.place);
      if (scan !== page.scan) throw new Error("The job was run again, and this page is now another scan.");
      const form = await startRereading("enrol", { ...viewer.place, plan, name: name.value, boxes, ...conventions });
      const fields = Object.entries(form.fields).map(([field, type]) => `${field} (${type})`);
      notify(`Enrolled ${form.name}, with ${counted(form.samples, "sample")} in ${form.folder}. ${fields.join(", ")}`);
      frame.advance(pageLink(page));
    } catch (error) {
      fill(outcome, h("p.problem", error.message));
      submit.disabled = false;
    }
  }

  const advice =
    "Drag a box around each value to read, and name it. The logo is found by itself; to choose it, give a box the type logo. A name that exists adds another sample to that form.";
  const onsubmit = (event) => (event.preventDefault(), act(send));
  const form = h(
    "form.side.fields",
    { onsubmit },
    h("label.field", h("b", "Name of the form"), name),
    h("p.faint", advice),
    list,
    h(
      ".settings",
      conventionChoices({}, (setting, value) => (conventions[setting] = value)),
    ),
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
    keys: () => [
      ...viewer.keys,
      [["u", "Control+z"], "remove the last box", () => list.lastChild?.querySelector("button").click()],
    ],
    holdsWork: () => boxes.length || name.value !== name.defaultValue,
    refresh() {},
  };
}
