// One page: its scan beside whatever was read on it.
import { get, isSameAnswer, pageLink, picture, session } from "./api.js";
import { contractLink } from "./contracts.js";
import { badge, counted, fill, h, percent } from "./dom.js";
import { Fields } from "./fields.js";
import { frame } from "./frame.js";
import { notify } from "./notices.js";
import { nextWorst } from "./pages.js";
import { PagePlaces } from "./places.js";
import { Proofreader } from "./proofreader.js";
import { flush, hasUnsaved, save } from "./saving.js";
import { button } from "./turns.js";
import { Viewer } from "./viewer.js";

/** By the declared way of editing. Each has an `element`, `show(page)` and `keys()`. */
const EDITORS = { characters: Proofreader, words: Proofreader, fields: Fields, states: PagePlaces };

function remarks({ outdated, reasons = {} }) {
  const held = "This page is shown as it was when it was checked. Take the mark off to see its newer reading.";
  const setAside = [...new Set(Object.values(reasons))].map((reason) => `A correction is set aside: ${reason}`);
  return [...(outdated ? [held] : []), ...setAside].map((text) => h("p", text));
}

export default async function pageView(values) {
  const place = { document: values.document, page: Number(values.page ?? 1) };
  let page = await get("page", place);
  const { editing, verdicts, checks_pages: checksPages } = session.state.declared;
  const viewer = page.status !== "failed" && page.width ? new Viewer(page) : null;
  const editor = viewer && new EDITORS[editing](viewer, values);
  const [bar, notes, canCheck] = [h(".bar"), h(".remarks"), viewer && checksPages];
  const turn = (to, end) => (to ? frame.advance(pageLink(to)) : notify(end));

  async function check() {
    if (page.review.checked) return save([{ ...place, do: "uncheck" }]);
    await flush();
    if (hasUnsaved(place)) throw new Error("The page is not marked as right, since a change to it is unsaved.");
    if (!(await save([{ ...place, do: "check" }]))) return;
    const next = editing === "fields" ? await nextWorst(page) : page.next;
    if (next) frame.advance(pageLink(next));
  }

  function show() {
    const { checked, applied } = page.review;
    const step = (to, text, title) => h("a.button", { href: to && pageLink(to), title }, text);
    fill(
      bar,
      step(page.previous, "‹", "Previous page ([)"),
      step(page.next, "›", "Next page (])"),
      h("h1", { title: page.document }, page.document),
      h("span.faint", `page ${page.number}`, page.confidence != null && ` · confidence ${percent(page.confidence)}`),
      page.label && badge("label", page.label),
      page.status !== "ok" && badge(page.status),
      page.flags.map((flag) => badge(flag)),
      applied && badge("label", counted(applied, "edit")),
      h("span.gap"),
      verdicts.length && h("a.button.primary", { href: contractLink(page.document) }, "Decide this contract"),
      canCheck && button(checked ? ".checked" : ".primary", check, checked ? "✓ Checked" : "Page is right"),
    );
    fill(notes, remarks(page.review));
    editor?.show(structuredClone(page));
  }

  const toWorst = async () =>
    turn(await nextWorst(page), "No other page needs a look. Press w again to go round once more.");
  const keys = () => [
    ...(editor ? [...editor.keys(), ...viewer.keys] : []),
    ...(canCheck ? [[["c"], "page is right", check]] : []),
    [["[", "PageUp"], null, () => turn(page.previous, "This is the first page.")],
    [["]", "PageDown"], "next page", () => turn(page.next, "This is the last page.")],
    [["w"], "worst page", toWorst],
  ];
  const body = viewer ? h(".split", viewer.element, editor.element) : h(".sheet", h("p.problem", page.error));
  return {
    element: h(".desk", bar, notes, body),
    title: `${page.document}, page ${page.number}`,
    keys,
    redraw: () => editor?.show(structuredClone(page)),
    holdsWork: () => editor?.holdsWork?.(),
    shown() {
      viewer?.fit();
      show();
      const ahead = page.next && picture("scan", { document: page.next.document, page: page.next.number });
      if (viewer && ahead) viewer.image.addEventListener("load", () => h("img", { src: ahead }), { once: true });
    },
    async refresh(byOthers) {
      const before = page;
      page = await get("page", place);
      // Taking the mark off a page that was held may uncover a reading of another form, or turned another way.
      if (page.label !== before.label || page.width !== before.width) return frame.route(true);
      if (!byOthers || !isSameAnswer(before, page)) show();
    },
  };
}
