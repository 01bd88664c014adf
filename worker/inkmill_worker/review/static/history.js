// Everyone's corrections, to undo or restore.
import { get, link, pageLink } from "./api.js";
import { boxesAsText } from "./boxes.js";
import { badge, h, number, table } from "./dom.js";
import { legible } from "./rare.js";
import { reverse } from "./saving.js";
import { button } from "./turns.js";

const STEP = 100;

function setAside({ set_aside: count, reasons }) {
  const line = ({ document, page, reason }) => h("div", document && `${document}, page ${page}: `, reason);
  const more = count > reasons.length && `and ${number(count - reasons.length)} more`;
  return count && [" ", badge("set_aside"), h("small.faint", reasons.map(line), more)];
}

function row(action) {
  const { time, by, summary, page, box, file, pages, undone, automatic } = action;
  const target = page && pageLink(page, { box: box && boxesAsText([box]) });
  return [
    new Date(time).toLocaleString(),
    [by, automatic && [" ", badge("label", "automatic")]],
    [h(undone ? "s" : "span", legible(summary)), setAside(action)],
    [
      page ? h("a", { href: target }, `${page.document}, page ${page.number}`) : file,
      pages > 1 && ` and ${number(pages - 1)} more`,
    ],
    button("", () => reverse(action.number, undone), undone ? "Restore" : "Undo"),
  ];
}

export default async function history(values) {
  const actions = await get("history", values);
  const none = values.set_aside ? "No correction is set aside." : "Nobody has corrected anything yet.";
  const list = actions.length ? table(["When", "Who", "What", "Where", ""], actions.map(row)) : h("p.faint", none);
  const older = link("history", { ...values, before: actions.at(-1)?.number });
  const filter = values.set_aside
    ? h("a.button", { href: link("history") }, "set aside ✕")
    : h("a", { href: link("history", { set_aside: 1 }) }, "Only those set aside");
  const element = h(
    ".sheet",
    h(".bar", h("h1", "History"), h("span.gap"), filter),
    h(".card", list),
    actions.length === STEP && h("a.button", { href: older }, "Older ›"),
  );
  return { element, title: "History" };
}
