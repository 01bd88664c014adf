// The job's pages as a list, and the way from one page in need to the next.
import { get, go, link, pageLink, textLanguage } from "./api.js";
import { badge, choice, counted, fill, h, nameFilter, number, percent, spoken, table } from "./dom.js";
import { legible } from "./rare.js";

const ORDERS = [
  ["risk", "Most in need first"],
  ["job", "In job order"],
];
const visited = new Set();

/** The page most in need of a look that this tab has not been led to. After the last, the round begins again. */
export async function nextWorst(current) {
  const keyOf = ({ document, number }) => `${number} ${document}`;
  visited.add(keyOf(current));
  for (let start = 0; ;) {
    const { pages, total, step } = await get("pages", { open: 1, order: "risk", start });
    const found = pages.find((page) => !visited.has(keyOf(page)));
    if (found) return visited.add(keyOf(found)) && found;
    if ((start += step) >= total) return visited.clear();
  }
}

const row = (page) => [
  h("a", { href: pageLink(page) }, page.document),
  `${page.number}`,
  page.confidence != null && percent(page.confidence),
  page.doubts && number(page.doubts),
  [
    page.status !== "ok" && badge(page.status),
    page.label && badge("label", page.label),
    page.flags && page.flags.split(" ").map((flag) => badge(flag)),
    page.checked ? badge("checked") : page.applied && badge("corrected", "edited"),
  ],
  h(".excerpt", { lang: !page.error && textLanguage() }, legible(page.error ?? page.text)),
];

export default async function pages(values) {
  const { start: from = 0, order = "risk", name, ...filters } = values;
  const [start, heading, list, pager] = [Number(from), h("h1"), h(".card"), h(".bar")];
  const changed = (more) => link("pages", { ...values, start: null, ...more });
  const filter = ([kind, value]) => {
    const text = kind === "bin" ? `confidence from ${5 * value}%` : spoken(value === "1" ? kind : value);
    return h("a.button", { href: changed({ [kind]: null }), title: "Remove this filter" }, `${text} ✕`);
  };

  async function refresh() {
    const { pages: found, total, step } = await get("pages", values);
    const turn = (text, to) => h("a.button", { href: to >= 0 && to < total && changed({ start: to }) }, text);
    const range = `${number(start + 1)} to ${number(start + found.length)}`;
    fill(heading, counted(total, "page"));
    fill(list, table(["Document", "Page", "Confidence", "Doubts", "", "Text"], found.map(row)));
    fill(pager, total > step && [turn("‹ Earlier", start - step), range, turn("Later ›", start + step)]);
  }

  const bar = h(
    ".bar",
    heading,
    Object.entries(filters).map(filter),
    h("span.gap"),
    nameFilter("Name contains", name, (typed) => go(changed({ name: typed }))),
    choice("Order", ORDERS, order, (chosen) => go(changed({ order: chosen }))),
  );
  await refresh();
  return { element: h(".sheet", bar, list, pager), title: "Pages", refresh };
}
