// What came out of the job, and where to look first.
import { get, link, pageLink, session } from "./api.js";
import { badge, counted, h, number, percent, spoken, table } from "./dom.js";

const card = (title, ...content) => h("section.card", h("h2", title), content);
const pagesLink = (values, ...text) => h("a", { href: link("pages", values) }, text);

function duration(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function progress(status) {
  const parts = [["done", "ok"], ["blank", "blank"], ["failed", "failed"], ["pending"]];
  const tile = (name, values) =>
    h(
      "a.tile",
      { href: values && link("pages", values), "data-kind": status[name] > 0 && name },
      h("b", number(status[name])),
      name,
    );
  const pace =
    status.pages_per_second &&
    `${status.pages_per_second.toFixed(1)} pages a second, about ${duration(status.seconds_left)} left`;
  return h(
    "section.card",
    h(
      ".tiles",
      tile("pages", { order: "job" }),
      parts.map(([name, state]) => tile(name, state && { status: state })),
    ),
    h(
      ".meter",
      parts.map(([name]) => status[name] && h("span", { "data-kind": name, style: { "flex-grow": status[name] } })),
    ),
    pace && h("p.faint", pace),
    status.problem && h("p.problem", status.problem),
  );
}

function plot(bins) {
  const [most, width] = [Math.max(...bins), 100 / bins.length];
  const bar = (count, bin) => {
    const title = `${counted(count, "page")} from ${bin * width}% to ${(bin + 1) * width}%`;
    const height = `${(85 * Math.log1p(count)) / Math.log1p(most)}%`;
    const label = count > 9999 ? `${Math.round(count / 1000)}k` : count && `${count}`;
    return h(
      "a",
      { href: count > 0 && link("pages", { bin }), title, "aria-label": title },
      h("small", label),
      h("span", { style: { height } }),
    );
  };
  const axis = h(
    ".axis",
    ["0%", "25%", "50%", "75%", "100%"].map((text) => h("span", text)),
  );
  return (
    most &&
    card(
      "Pages by confidence",
      h(".plot", bins.map(bar)),
      axis,
      h("p.faint", "Heights are logarithmic. A bar leads to its pages."),
    )
  );
}

function needy(documents) {
  const row = ({ document, worst, pages, doubts, flags, confidence, verdict, reason }) => [
    h("a", { href: verdict ? link("contracts", { document }) : pageLink({ document, number: worst }) }, document),
    number(pages),
    verdict
      ? [badge(verdict), " ", reason]
      : [
          confidence != null && `${pages > 1 ? "down to " : ""}${percent(confidence)} confident, `,
          `${counted(doubts, "doubt")} `,
          flags && flags.split(" ").map((flag) => badge(flag)),
        ],
  ];
  return card(
    "Most in need of a look",
    documents.length ? table(["Document", "Pages", "Why"], documents.map(row)) : h("p.faint", "Nothing so far."),
  );
}

function failures(causes) {
  const row = (cause) => [
    h("a", { href: pageLink(cause) }, cause.document),
    cause.error,
    pagesLink({ error: cause.error }, number(cause.pages)),
  ];
  const advice = h("p.faint", "inkmill run with --retry-failed tries these again.");
  return causes.length && card("Failed pages", table(["First in", "Cause", "Pages"], causes.map(row)), advice);
}

function findings({ verdicts, labels, flags, review, without_scan: withoutScan }) {
  const setAside = (text) => h("a", { href: link("history", { set_aside: 1 }) }, text);
  const rows = [
    ...verdicts.map(({ verdict, documents, settled }) => [
      h("a", { href: link("contracts", { verdict }) }, badge(verdict)),
      `${counted(documents, "contract")}, ${number(settled)} settled`,
    ]),
    ...labels.map(([label, pages]) => [pagesLink({ label }, label), counted(pages, "page")]),
    ...flags.map(([flag, pages]) => [pagesLink({ flag }, badge(flag)), counted(pages, "page")]),
    [pagesLink({ corrected: 1 }, "Edited"), counted(review.corrected, "page")],
    !verdicts.length && [pagesLink({ checked: 1 }, "Checked"), counted(review.checked, "page")],
    review.set_aside && [setAside("No longer fit their page"), counted(review.set_aside, "edit")],
    withoutScan && [setAside("Their scan is no longer in the job"), counted(withoutScan, "correction")],
  ];
  return card(
    "Findings and review",
    h(
      "dl",
      rows.filter(Boolean).map(([term, text]) => [h("dt", term), h("dd", text)]),
    ),
  );
}

function receipt({ receipt, sources, started, options }, status) {
  const pairs = (values, short) =>
    Object.entries(values ?? {})
      .map(([name, value]) => `${spoken(name)} ${short ? value.slice(0, 8) : value}`)
      .join(", ");
  const time = (text) => text && new Date(text).toLocaleString();
  const rows = {
    Results: session.state.dest,
    Sources: sources.slice(0, 5).join(", ") + (sources.length > 5 ? ` and ${number(sources.length - 5)} more` : ""),
    Options: pairs(options),
    Started: time(started),
    Finished: time(receipt?.finished),
    Skipped: status.skipped_files && `${counted(status.skipped_files, "file")} that are no scans`,
    Weights: pairs(receipt?.weights, true),
    Versions: pairs(receipt?.versions),
  };
  return card(
    "Receipt",
    h(
      "dl",
      Object.entries(rows).map(([term, text]) => text && [h("dt", term), h("dd", text)]),
    ),
  );
}

export default async function overview() {
  const [facts, { status, pipeline, dest }] = [await get("overview"), session.state];
  const title = dest.split(/[/\\]/).at(-1);
  const element = h(
    ".sheet",
    h(".bar", h("h1", title), badge("label", pipeline), badge(status.state)),
    progress(status),
    h(
      ".halves",
      h("div", needy(facts.needy), failures(facts.causes)),
      h("div", plot(facts.bins), findings(facts), receipt(facts, status)),
    ),
  );
  return { element, title, followsJob: true };
}
