// The views that are lists: pages, hits and history.
import { badge, choice, counted, grown, h, isEnter, number, percent, sentinel, spoken, table } from "./dom.js";
import { get, go, inTurn, link, pageLink, picture, reverse, session } from "./session.js";

const ORDERS = [
  ["risk", "Most in need first"],
  ["job", "In job order"],
];
const HISTORY_STEP = 100;

const textLanguage = () => session.state.declared.text_language;
const named = (page) => h("a", { href: pageLink(page) }, page.document);

export async function pages(values) {
  const { pages: found, total, step } = await get("pages", values);
  const { start: from = 0, order = "risk", name, ...filters } = values;
  const start = Number(from);
  const changed = (more) => link("pages", { ...values, start: null, ...more });
  const row = (page) => [
    named(page),
    `${page.number}`,
    page.confidence != null && percent(page.confidence),
    page.doubts && number(page.doubts),
    [
      page.status !== "ok" && badge(page.status),
      page.label && badge("label", page.label),
      page.flags && page.flags.split(" ").map((flag) => badge(flag)),
      page.checked ? badge("checked") : page.applied && badge("corrected", "edited"),
    ],
    h(".excerpt", { lang: !page.error && textLanguage() }, page.error ?? page.text),
  ];
  const filter = ([kind, value]) => {
    const text = kind === "bin" ? `confidence from ${5 * value}%` : spoken(value === "1" ? kind : value);
    return h("a.button", { href: changed({ [kind]: null }), title: "Remove this filter" }, `${text} ✕`);
  };
  const onkeydown = (event) => isEnter(event) && go(changed({ name: event.target.value }));
  const turn = (text, to) => h("a.button", { href: to >= 0 && to < total && changed({ start: to }) }, text);
  const bar = h(
    ".bar",
    h("h1", counted(total, "page")),
    Object.entries(filters).map(filter),
    h("span.gap"),
    h("input", { type: "search", value: name, placeholder: "Name contains", "aria-label": "Name contains", onkeydown }),
    choice("Order", ORDERS, order, (chosen) => go(changed({ order: chosen }))),
  );
  const list = h(".card", table(["Document", "Page", "Confidence", "Doubts", "", "Text"], found.map(row)));
  const pager =
    total > step &&
    h(
      ".bar",
      turn("‹ Earlier", start - step),
      `${number(start + 1)} to ${number(start + found.length)}`,
      turn("Later ›", start + step),
    );
  return { element: h(".sheet", bar, list, pager), title: "Pages" };
}

/** The first column or line of a hit, as it stands on the scan. */
function glimpse({ document, page, boxes }) {
  const [x0, y0, x1, y1] = boxes[0];
  const abreast = ([left, top, right, bottom]) =>
    session.state.declared.editing === "characters"
      ? left < x1 - (x1 - x0) / 2 && right > x0 + (x1 - x0) / 2
      : top < y1 && bottom > y0;
  const shown = boxes.filter(abreast).slice(0, 4);
  if (!shown.length) return h("span.glimpse");
  const hull = [Math.min, Math.min, Math.max, Math.max].map((edge, at) => edge(...shown.map((box) => box[at])));
  return h("img.glimpse", {
    src: picture("crop", { document, page, box: grown(hull, (y1 - y0) / 6) }),
    loading: "lazy",
    alt: "",
  });
}

function hitRow({ before, text, after, role, spans }) {
  const target = ({ document, page, units }) => pageLink({ document, number: page }, { units: units.join(",") });
  const [first, ...rest] = spans;
  const where = h("small.faint", `${first.document}, page ${first.page} `, role !== "body" && badge("label", role));
  return h(
    "li",
    h(
      "a",
      { href: target(first) },
      glimpse(first),
      h("div", h("p", { lang: textLanguage() }, h("span", before), h("mark", text), after), where),
    ),
    rest.map((span) => h("a.onward", { href: target(span) }, "runs on to the next page")),
  );
}

export async function search(values) {
  const first = await get("search", values);
  const list = h("ol.hits", first.hits.map(hitRow));
  let after = first.after;
  const more = sentinel(() =>
    inTurn(async () => {
      if (after == null) return;
      const next = await get("search", { ...values, after });
      after = next.after;
      list.append(...next.hits.map(hitRow));
    }),
  );
  const onchange = (event) => go(link("search", { ...values, exact: event.target.checked ? 1 : null }));
  const exact = h(
    "label",
    h("input", { type: "checkbox", checked: Boolean(values.exact), onchange }),
    " Exact forms only",
  );
  const heading = after == null ? counted(first.hits.length, "hit") : `Hits on about ${counted(first.pages, "page")}`;
  document.querySelector("#find input").value = values.q;
  const element = h(".sheet", h(".bar", h("h1", `${heading} for ${values.q}`), h("span.gap"), exact), list, more);
  return { element, title: values.q, refresh: session.state.indexing ? undefined : () => {} };
}

export async function history(values) {
  const actions = await get("history", values);
  const row = ({ number: action, time, by, summary, page, box, file, pages: count, undone }) => [
    new Date(time).toLocaleString(),
    by,
    h(undone ? "s" : "span", summary),
    [
      page ? h("a", { href: pageLink(page, { box: box?.join(",") }) }, `${page.document}, page ${page.number}`) : file,
      count > 1 && ` and ${number(count - 1)} more`,
    ],
    h("button", { onclick: () => inTurn(() => reverse(action, undone)) }, undone ? "Restore" : "Undo"),
  ];
  const list = actions.length
    ? table(["When", "Who", "What", "Where", ""], actions.map(row))
    : h("p.faint", "Nobody has corrected anything yet.");
  const older =
    actions.length === HISTORY_STEP &&
    h("a.button", { href: link("history", { before: actions.at(-1).number }) }, "Older ›");
  return { element: h(".sheet", h(".bar", h("h1", "History")), h(".card", list), older), title: "History" };
}
