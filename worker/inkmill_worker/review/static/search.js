// The hits of a phrase.
import { get, go, link, pageLink, picture, session, textLanguage } from "./api.js";
import { boxesAsText, enclosing, extent, grown, middle } from "./boxes.js";
import { badge, counted, fill, h, sentinel } from "./dom.js";
import { legible } from "./rare.js";
import { inTurn } from "./turns.js";

const GLIMPSED_UNITS = 4;

const cropOf = ({ document, page }, box) => picture("crop", { document, page, box });

/** The first column or line of a hit, as it stands on the scan. */
function glimpse(span) {
  const [first] = span.boxes;
  const across = session.state.declared.editing === "characters" ? 0 : 1;
  const isAbreast = (box) => box[across] < middle(first, across) && box[across + 2] > middle(first, across);
  const shown = span.boxes.filter(isAbreast).slice(0, GLIMPSED_UNITS);
  if (!shown.length) return h("span.glimpse");
  const src = cropOf(span, grown(enclosing(shown), extent(first, 1) / 6));
  return h("img.glimpse", { src, loading: "lazy", alt: "" });
}

function hitRow({ before, text, after, role, spans }) {
  const target = ({ document, page, boxes }) => pageLink({ document, number: page }, { hit: boxesAsText(boxes) });
  const [first, ...rest] = spans;
  const crops = spans.flatMap((span) => span.boxes.map((box) => cropOf(span, box)));
  const crop = (at) => crops.length === [...text].length && h("img", { src: crops[at], alt: "" });
  const found = [h("span.before", legible(before)), h("mark", legible(text, crop)), legible(after)];
  const where = h("small.faint", `${first.document}, page ${first.page} `, role !== "body" && badge("label", role));
  return h(
    "li",
    h("a", { href: target(first) }, glimpse(first), h("div", h("p", { lang: textLanguage() }, found), where)),
    rest.map((span) => h("a.onward", { href: target(span) }, "runs on to the next page")),
  );
}

export default async function search(values) {
  const [heading, list] = [h("h1"), h("ol.hits")];
  let after;

  /** As many as were showing, so that the list keeps its place. */
  async function refresh() {
    let last = await get("search", values);
    const hits = [...last.hits];
    const estimate = last.more ? "at least" : "about";
    const total =
      last.after == null ? counted(hits.length, "hit") : `Hits on ${estimate} ${counted(last.pages, "page")}`;
    while (last.after != null && hits.length < list.children.length) {
      last = await get("search", { ...values, after: last.after });
      hits.push(...last.hits);
    }
    after = last.after;
    fill(heading, legible(`${total} for ${values.q}`));
    fill(list, hits.map(hitRow));
  }

  async function extend() {
    if (after == null || !list.isConnected) return;
    const next = await get("search", { ...values, after });
    after = next.after;
    list.append(...next.hits.map(hitRow));
  }

  const onchange = (event) => go(link("search", { ...values, exact: event.target.checked ? 1 : null }));
  const exact = h("input", { type: "checkbox", checked: Boolean(values.exact), onchange });
  const bar = h(".bar", heading, h("span.gap"), h("label", exact, " Exact forms only"));
  await refresh();
  document.querySelector("#find input").value = values.q;
  const more = sentinel(() => inTurn(extend));
  return { element: h(".sheet", bar, list, more), title: values.q, refresh };
}
