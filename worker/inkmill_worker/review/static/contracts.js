// Contracts one after another: the queue by risk, or the audit's random sample.
import { get, go, isSameAnswer, link, pageLink, picture, session } from "./api.js";
import { badge, choice, counted, fill, h, nameFilter, number, rect, Rows, spoken, svg } from "./dom.js";
import { frame } from "./frame.js";
import { notify } from "./notices.js";
import { PlaceList } from "./places.js";
import { save, saveTyped } from "./saving.js";
import { TextField } from "./text-field.js";
import { button, toggleButton } from "./turns.js";

const MAX_SCANS = 200;
const LACKING_A_PARTY = ["partly_signed", "unsigned"];
let lastQueue = ["contracts", {}];

/** In the queue that this tab was last working through. */
export const contractLink = (document) => link(lastQueue[0], { ...lastQueue[1], document });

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

function thumbnail(document) {
  const [outlines, element] = [svg("svg"), h("a")];
  function show({ page, width, height, error, places }) {
    const outline = ({ box, label }) => rect(box, { "data-kind": label });
    fill(outlines, places.map(outline)).setAttribute("viewBox", `0 0 ${width ?? 1} ${height ?? 1}`);
    if (element.href) return;
    element.href = pageLink({ document, number: page });
    const src = picture("scan", { document, page, size: "small" });
    const scan = () => [h("img", { src, loading: "lazy", alt: `Page ${page}`, width, height }), outlines];
    fill(element, h(".leaf", error ? h("p.problem", error) : scan()), h("small.faint", `page ${page}`));
  }
  return { element, show };
}

class Contract {
  constructor(data, goOn) {
    const { document } = data;
    Object.assign(this, {
      data,
      goOn,
      places: new PlaceList(document),
      rulings: session.state.declared.review_verdicts,
    });
    this.scans = new Rows(
      h(".leaves"),
      ({ page }) => page,
      () => thumbnail(document),
    );
    const onChange = (name) => saveTyped({ ...this.#ruling(this.data.verdict), name });
    this.missing = new TextField({ placeholder: "A party that has no place here", required: true }, { onChange });
    this.asking = h("label.bar", "Who else has not signed?", this.missing.input);
    this.heading = h(".heading");
    const add = h(
      ".bar",
      button("", () => this.#addPlace(), "Add a place that was missed"),
    );
    this.element = h(".scroll", this.heading, this.asking, this.places.element, add, this.scans.element);
  }

  show(data = this.data) {
    const { document, verdict, predicted, reason, settled, ruled, places, scans } = (this.data = data);
    const ruling = (text, at) =>
      toggleButton(ruled && text === verdict, () => this.#rule(text), h("kbd", `${at + 1}`), spoken(text));
    fill(
      this.heading,
      h(
        ".bar",
        h("h1", document),
        verdict && badge(verdict),
        predicted !== verdict && h("span.faint", `was ${spoken(predicted)}`),
        settled && badge("checked", "✓ settled"),
      ),
      h("p", reason),
      h(
        ".bar",
        h("span.faint", "Rule on the whole contract:"),
        this.rulings.map(ruling),
        ruled && button("", () => this.#rule(""), "Take the verdict back"),
      ),
    );
    this.asking.hidden = !(ruled && LACKING_A_PARTY.includes(verdict));
    this.missing.show("");
    this.places.show(places);
    const withPlaces = (scan) => ({ ...scan, places: places.filter(({ page }) => page === scan.page) });
    this.scans.show(scans.slice(-MAX_SCANS).map(withPlaces));
  }

  keys() {
    const { places, rulings } = this;
    const opposite = () => ({ signed: "empty", uncertain: "uncertain" })[places.selected?.label] ?? "signed";
    const isDecided = () => this.data.settled || places.firstOpen < 0;
    return [
      [["Enter", " "], "confirm", () => (isDecided() ? this.#confirmAll() : places.decide(places.selected.label))],
      [["x"], "overrule", () => places.decide(opposite())],
      ...places.keys(),
      [["a"], "all are right", () => this.#confirmAll()],
      [["p"], "add a place", () => this.#addPlace()],
      [rulings.map((_, at) => `${at + 1}`), null, (key) => this.#rule(rulings[key - 1])],
    ];
  }

  #ruling(text) {
    return { document: this.data.document, page: this.data.scans[0].page, do: "verdict", text };
  }

  #rule(text) {
    return save([this.#ruling(text)]);
  }

  /** On the page of the selected place, or else the last, since a missed one is most often there. */
  #addPlace() {
    const { document, scans } = this.data;
    go(pageLink({ document, number: (this.places.selected ?? scans.at(-1)).page }, { add: 1 }));
  }

  /** A settled contract stays as it is. */
  async #confirmAll() {
    const [{ places }, { settled, verdict }] = [this, this.data];
    const open = places.places.filter(({ details, label }) => !details.review && label !== "uncertain");
    const stands = places.firstOpen < 0 && this.rulings.includes(verdict) ? [this.#ruling(verdict)] : [];
    const changes = open.length ? open.map((place) => places.decision(place)) : stands;
    if (!settled && changes.length && !(await save(changes))) return;
    if (this.data.settled) return this.goOn();
    places.select(places.firstOpen);
    const unsettled = `The places do not settle it. Give the verdict with 1 to ${this.rulings.length}.`;
    notify(places.firstOpen < 0 ? unsettled : "An uncertain place is left: press s or e.");
  }
}

function queueFilters(filters, verdict) {
  const kinds = [...session.state.declared.verdicts, "settled"].map((one) => [one, spoken(one)]);
  const changed = (more) => go(link("contracts", { ...filters, ...more }));
  return [
    nameFilter("File or party", filters.name, (name) => changed({ name })),
    choice("Verdict", [["open", "Not settled"], ["all", "All"], ...kinds], verdict, (to) => changed({ verdict: to })),
  ];
}

export default async function contracts({ document: wanted, ...filters }, name) {
  lastQueue = [name, filters];
  // Whoever looks for a name wants it found, settled or not.
  const verdict = filters.verdict ?? (filters.name ? "all" : "open");
  const getQueue = () => get(name, { name: filters.name, verdict: verdict === "open" ? "" : verdict });
  const [list, summary] = [h("ol.queue"), h("div")];
  let queue = await getQueue();
  const document = wanted ?? queue.contracts[0]?.document;
  const contract = document ? new Contract(await get("contract", { document }), () => move(1)) : null;
  // Fixed now, since deciding this contract moves it in the queue.
  const order = queue.contracts.map((other) => other.document);

  function move(step) {
    const [at, waiting] = [order.indexOf(document), queue.contracts.map((other) => other.document)];
    const onward = step > 0 ? [...order.slice(at + 1), ...waiting] : order.slice(0, Math.max(at, 0)).reverse();
    const next = onward.find((other) => other !== document && waiting.includes(other));
    if (next) frame.advance(contractLink(next));
    else notify(step > 0 ? "No other contract is waiting here." : "This is the first one.");
  }

  function showQueue() {
    const entry = ({ document: own, verdict: given, settled }) => {
      const attributes = { href: contractLink(own), title: own, "aria-current": own === document && "page" };
      return h("li", h("a", attributes, h("span", own), badge(given, `${settled ? "✓ " : ""}${spoken(given)}`)));
    };
    const count = () => h("p.faint", `${counted(queue.left, "contract")}, riskiest first`);
    fill(list, queue.contracts.map(entry));
    fill(summary, name === "audit" ? auditSummary(queue) : count());
  }

  async function refresh(byOthers) {
    const [found, data] = await Promise.all([getQueue(), contract && get("contract", { document })]);
    queue = found;
    showQueue();
    if (data && !(byOthers && isSameAnswer(data, contract.data))) contract.show(data);
  }

  const keys = () => [
    ...contract.keys(),
    [["]", "ArrowRight"], "next contract", () => move(1)],
    [["[", "ArrowLeft"], null, () => move(-1)],
  ];
  const aside = h("aside", name !== "audit" && queueFilters(filters, verdict), summary, list);
  const none = h(
    ".scroll",
    h(".bar", h("h1", filters.name ? "No contract has that name." : "No contract is waiting here.")),
  );
  return {
    element: h(".workbench", aside, contract?.element ?? none),
    title: document,
    keys: contract && keys,
    shown: () => (showQueue(), contract?.show()),
    redraw: () => contract?.show(),
    refresh,
  };
}
