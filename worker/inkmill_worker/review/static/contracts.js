// Contracts one after another: the queue by risk, or the audit's random sample.
import { badge, choice, clamped, counted, fill, grown, h, number, percent, rect, spoken, svg } from "./dom.js";
import { get, go, inTurn, link, pageLink, picture, save, session, toast } from "./session.js";

const MAX_SCANS = 200;

function auditSummary({ size, errors, total, bound }) {
  const share = `${(Math.ceil(1000 * bound - 1e-9) / 10).toFixed(1)}%`;
  const claim =
    size === total
      ? `All are audited: ${share} were not signed.`
      : `With 95% confidence, at most ${share} of them are not signed.`;
  return h(
    ".audit",
    h("p", `${counted(total, "contract")} called signed. Of a random ${number(size)}, ${number(errors)} proved wrong.`),
    size ? h("b", claim) : h("p.faint", "59 without an error bound the rate at 5%, and 299 at 1%."),
  );
}

function evidence(document, place) {
  const { page, box, details } = place;
  if (!place.has_evidence)
    return h(
      ".evidence",
      h("img", { src: picture("crop", { document, page, box: grown(box, 60) }), alt: "The place" }),
    );
  // One file holds the crop above its attention map.
  const src = picture("evidence", { document, page, name: details.evidence });
  const half = (kind, alt) => h("figure", h(`img.${kind}`, { src, alt, onload: fitHalf }), h("figcaption.faint", alt));
  return h(".evidence", half("upper", "The place"), half("lower", "Where the network looked"));
}

function fitHalf({ target: image }) {
  image.style.aspectRatio = `${image.naturalWidth} / ${image.naturalHeight / 2}`;
}

function sheet(document, { page, width, height, error }, places) {
  const outlines = places
    .filter((place) => place.page === page)
    .map(({ box, label }) => rect(box, { "data-kind": label }));
  const scan = h("img", {
    src: picture("scan", { document, page, size: "small" }),
    loading: "lazy",
    alt: `Page ${page}`,
    width,
    height,
  });
  const content = error ? h("p.problem", error) : [scan, svg("svg", { viewBox: `0 0 ${width} ${height}` }, outlines)];
  return h("a", { href: pageLink({ document, number: page }) }, h(".leaf", content), h("small.faint", `page ${page}`));
}

export default async function contracts(values, name) {
  const { verdicts, review_verdicts: rulings } = session.state.declared;
  const queues = [["", "All that are open"], ...[...verdicts, "settled"].map((one) => [one, spoken(one)])];
  const [list, summary, heading, cards, sheets] = [h("ol.queue"), h("div"), h(".heading"), h(".places"), h(".leaves")];
  const here = (document) => link(name, { verdict: values.verdict, document });
  let queue = await get(name, values);
  const document = values.document ?? queue.contracts[0]?.document;
  let contract = document && (await get("contract", { document }));
  const position = queue.contracts.findIndex((other) => other.document === document);
  const firstOpen = () => {
    const uncertain = contract.places.findIndex(({ label }) => label === "uncertain");
    return uncertain < 0 ? contract.places.findIndex(({ details }) => !details.review) : uncertain;
  };
  let at = contract && Math.max(0, firstOpen());

  function move(step) {
    const now = queue.contracts.findIndex((other) => other.document === document);
    const next =
      queue.contracts[now < 0 ? Math.max(position, 0) - (step < 0) : now + step] ??
      queue.contracts.find((other) => step > 0 && other.document !== document);
    if (next) go(here(next.document));
    else toast(step > 0 ? "No other contract is waiting here." : "This is the first one.");
  }

  const decision = ({ page, box, label }, text = label) => ({ document, page, do: "decide", box, was: label, text });

  async function decide(text) {
    if (!contract.places[at]) return toast("This contract has no place to sign. Give its verdict with 1 to 4.");
    if (text === "uncertain") return toast("This place is uncertain. Press s if it is signed, e if it is empty.");
    await save([decision(contract.places[at], text)]);
    select(firstOpen() < 0 ? at : firstOpen());
  }

  async function confirmAll() {
    const open = contract.places.filter(({ details, label }) => !details.review && label !== "uncertain");
    if (open.length) await save(open.map((place) => decision(place)));
    else if (!contract.settled && firstOpen() < 0 && contract.verdict === "no_signature_block")
      await rule(contract.verdict);
    if (contract.settled) return move(1);
    select(Math.max(0, firstOpen()));
    toast(
      firstOpen() < 0
        ? "The places do not settle it. Give the verdict with 1 to 4."
        : "An uncertain place is left: press s or e.",
    );
  }

  const rule = (text) => save([{ document, page: contract.scans[0].page, do: "verdict", text }]);
  const confirm = () => (firstOpen() < 0 || contract.settled ? confirmAll() : decide(contract.places[at].label));
  const overrule = () => decide({ signed: "empty", uncertain: "uncertain" }[contract.places[at]?.label] ?? "signed");

  function select(wanted) {
    at = clamped(wanted, 0, contract.places.length - 1);
    [...cards.children].forEach((card, index) => card.classList.toggle("selected", index === at));
    cards.children[at]?.scrollIntoView({ block: "nearest" });
  }

  function card(place, index) {
    const { party, role, mark, note, review } = place.details;
    const button = (state, text) =>
      h(
        "button",
        {
          "aria-pressed": `${Boolean(review) && place.label === state}`,
          onclick: () => inTurn(() => (select(index), decide(state))),
        },
        text,
      );
    const facts = [
      `page ${place.page}`,
      role !== "party" && role,
      mark && spoken(mark),
      !review && `confidence ${percent(place.confidence)}`,
      note,
    ];
    return h(
      "section.card.place",
      { onclick: () => select(index) },
      h(
        ".bar",
        h("h2", party ?? "Unnamed party"),
        badge(place.label),
        review && badge("label", `✓ ${review}`),
        h("span.faint", facts.filter(Boolean).join(" · ")),
        h("span.gap"),
        button("signed", "Signed"),
        button("empty", "Empty"),
        button("dismissed", "No place to sign"),
      ),
      evidence(document, place),
    );
  }

  function show() {
    const entry = (other) =>
      h(
        "li",
        h(
          "a",
          { href: here(other.document), "aria-current": other.document === document && "page" },
          h("span", other.document),
          badge(other.verdict),
        ),
      );
    fill(list, queue.contracts.map(entry));
    fill(
      summary,
      name === "audit" ? auditSummary(queue) : h("p.faint", `${counted(queue.left, "contract")}, riskiest first`),
    );
    if (!contract) return fill(heading, h("h1", "No contract is waiting here."));
    const { verdict, predicted, reason, settled } = contract;
    const ruling = (text, key) =>
      h("button", { onclick: () => inTurn(() => rule(text)) }, h("kbd", `${key + 1}`), spoken(text));
    fill(
      heading,
      h(
        ".bar",
        h("h1", document),
        verdict && badge(verdict),
        predicted !== verdict && h("span.faint", `was ${spoken(predicted)}`),
        settled && badge("checked", "✓ settled"),
      ),
      h("p", reason),
      h(".bar", h("span.faint", "Or rule on the whole contract:"), rulings.map(ruling)),
    );
    fill(cards, contract.places.map(card));
    fill(
      sheets,
      contract.scans.slice(-MAX_SCANS).map((page) => sheet(document, page, contract.places)),
    );
    select(at);
  }

  const keys = [
    [["Enter", " "], "confirm", confirm],
    [["x"], "overrule", overrule],
    [["s"], "signed", () => decide("signed")],
    [["e"], "empty", () => decide("empty")],
    [["d"], "no place to sign", () => decide("dismissed")],
    [["a"], "all are right", confirmAll],
    [rulings.map((_, at) => `${at + 1}`), null, (key) => rule(rulings[key - 1])],
    [["ArrowDown"], null, () => select(at + 1)],
    [["ArrowUp"], null, () => select(at - 1)],
    [["]", "ArrowRight"], "next contract", () => move(1)],
    [["[", "ArrowLeft"], null, () => move(-1)],
  ];
  const filter =
    name !== "audit" && choice("Verdict", queues, values.verdict ?? "", (verdict) => go(link(name, { verdict })));
  return {
    element: h(".workbench", h("aside", filter, summary, list), h(".scroll", heading, cards, sheets)),
    title: document,
    keys: contract && keys,
    shown: show,
    refresh:
      contract &&
      (async () => {
        [queue, contract] = await Promise.all([get(name, values), get("contract", { document })]);
        show();
      }),
  };
}
