// One page: its scan beside whatever was read on it.
import { badge, counted, fill, h, percent } from "./dom.js";
import { Fields } from "./fields.js";
import { Proofreader } from "./proofreader.js";
import { get, go, inTurn, link, pageLink, picture, save, session, toast } from "./session.js";
import { Viewer } from "./viewer.js";

export default async function pageView(values) {
  const place = { document: values.document, page: Number(values.page ?? 1) };
  let page = await get("page", place);
  const { editing } = session.state.declared;
  const isContract = editing === "states";
  const readable = page.status !== "failed" && page.width;
  const bar = h(".bar");
  const change = (...changes) => save(changes.map((one) => ({ ...place, ...one })));
  const turn = (to, end) => (to ? go(pageLink(to)) : toast(end));
  const viewer = readable && new Viewer(page);
  const Editor = editing === "fields" || isContract ? Fields : Proofreader;
  const editor = readable && new Editor(viewer, change, values);

  async function check() {
    if (page.review.checked) return change({ do: "uncheck" });
    await change({ do: "check" });
    const next = editing === "fields" ? page.neediest : page.next;
    if (next) go(pageLink(next));
  }

  function show() {
    const { checked, applied, set_aside: aside } = page.review;
    const step = (to, text, title) => h("a.button", { href: to && pageLink(to), title }, text);
    const checker = h(checked ? "button.checked" : "button.primary", { onclick: () => inTurn(check) });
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
      aside && badge("set_aside", `${counted(aside, "edit")} no longer fit`),
      h("span.gap"),
      isContract && h("a.button", { href: link("contracts", { document: page.document }) }, "Decide this contract"),
      readable && !isContract && fill(checker, checked ? "✓ Checked" : "Page is right"),
    );
    if (editor) editor.show(page);
  }

  const keys = [
    ...(editor ? [...editor.keys, ...viewer.keys] : []),
    ...(readable && !isContract ? [[["c"], "page is right", check]] : []),
    [["[", "PageUp"], null, () => turn(page.previous, "This is the first page.")],
    [["]", "PageDown"], "next page", () => turn(page.next, "This is the last page.")],
    [["w"], "worst page", () => turn(page.neediest, "No other page needs a look.")],
  ];
  const body = readable ? h(".split", viewer.element, editor.element) : h(".sheet", h("p.problem", page.error));
  return {
    element: h(".desk", bar, body),
    title: `${page.document}, page ${page.number}`,
    keys,
    shown() {
      if (viewer) viewer.fit();
      show();
      const ahead = page.next && picture("scan", { document: page.next.document, page: page.next.number });
      if (viewer && ahead) viewer.image.addEventListener("load", () => h("img", { src: ahead }), { once: true });
    },
    async refresh(byOthers) {
      const before = JSON.stringify(page.regions) + page.stamp;
      page = await get("page", place);
      if (!byOthers || JSON.stringify(page.regions) + page.stamp !== before) show();
    },
  };
}
