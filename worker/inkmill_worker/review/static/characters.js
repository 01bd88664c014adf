// Proofreading by character: every crop that was read as one character, across a volume.
import { choice, counted, fill, grown, h, isEnter, number, percent, table } from "./dom.js";
import { Grid } from "./grid.js";
import { get, go, inTurn, link, pageLink, picture, save, session, toast } from "./session.js";

const [UNREAD, UNSURE] = ["〓", "unsure"];
const SECTION = 1000;
const MOST_LISTED = 1500;
const ORDERS = {
  "Most doubts first": (one, other) => other.doubts - one.doubts || other.count - one.count,
  "Commonest first": (one, other) => other.count - one.count,
  "Rarest first": (one, other) => one.count - other.count,
};
let order = Object.keys(ORDERS)[0];
let listScroll = 0;

async function volumes({ name }) {
  const found = await get("volumes", { name });
  if (found.length === 1 && !name) return characters({ volume: found[0].volume });
  const row = ({ volume, pages }) => [h("a", { href: link("characters", { volume }) }, volume), number(pages)];
  const onkeydown = (event) => isEnter(event) && go(link("characters", { name: event.target.value }));
  const filter = h("input", {
    type: "search",
    value: name,
    placeholder: "Name contains",
    "aria-label": "Name contains",
    onkeydown,
  });
  return {
    element: h(
      ".sheet",
      h(".bar", h("h1", "Choose a volume"), h("span.gap"), filter),
      h(".card", table(["Volume", "Pages"], found.map(row))),
    ),
  };
}

const target = ({ document, page, box }) => pageLink({ document, number: page }, { box: box.join(",") });

/** The crop in its column, on the scan and in the text. */
async function context(crop) {
  const { document, page, box } = crop;
  const glyphs = (await get("page", { document, page })).regions.filter(({ kind }) => kind === "glyph");
  const glyph = glyphs.find((each) => `${each.box}` === `${box}`);
  const at = glyphs.indexOf(glyph);
  const text = (start, stop) =>
    glyphs
      .slice(Math.max(0, start), stop)
      .map((each) => each.text)
      .join("");
  const side = Math.max(box[2] - box[0], box[3] - box[1]);
  const scan = h("img", {
    src: picture("crop", { document, page, box: grown(box, 0.7 * side, 2.2 * side) }),
    alt: "The crop in its column",
  });
  const state = crop.confidence > 1 ? "reviewed" : `confidence ${percent(crop.confidence)}`;
  const element = [
    h(
      ".surroundings",
      scan,
      glyph && h("p", { lang: session.state.declared.text_language }, text(at - 5, at), h("mark", glyph.text), text(at + 1, at + 6)),
    ),
    h("p.faint", h("a", { href: target(crop) }, `${document}, page ${page}`), h("br"), state),
  ];
  return { element, alternatives: glyph?.alternatives.slice(0, 4) ?? [] };
}

export default async function characters(values) {
  if (!values.volume) return volumes(values);
  const where = { volume: values.volume, section: values.section ?? 0 };
  const here = (text) => link("characters", { ...where, text });
  const [list, heading, status, around, offers] = [
    h(".characters", { lang: session.state.declared.text_language }),
    h(".bar"),
    h("p.faint"),
    h("div"),
    h(".readings", { lang: session.state.declared.text_language }),
  ];
  const grid = new Grid(showSelection, showContext, (crop) => go(target(crop)));
  const reading = h("input", { "aria-label": "Correct the selected to", lang: session.state.declared.text_language, spellcheck: "false" });
  const correct = h("button.primary", { onclick: () => inTurn(correctToTyped) });
  let [summary, cutting] = await Promise.all([get("volume", where), get("cutting", where)]);
  let [listed, alternatives, stale, contextTimer] = [[], [], false];
  const sorted = () =>
    summary.characters.map(([text, count, doubts, open]) => ({ text, count, doubts, open })).sort(ORDERS[order]);
  const text = values.text ?? sorted()[0]?.text ?? UNREAD;
  let found = await get("character", { ...where, text });
  // Fixed now, since proofreading this character moves it in the list.
  const ahead = sorted().filter((other, at, all) => other.open && at > all.findIndex((each) => each.text === text));

  function showList() {
    listed = sorted()
      .filter((entry) => entry.text !== UNREAD)
      .slice(0, MOST_LISTED);
    const entry = ({ text: own, count, doubts, open }) =>
      h(
        "a",
        {
          href: here(own),
          "aria-current": own === text && "page",
          "data-state": open ? doubts && "doubtful" : "confirmed",
          title: `${counted(count, "crop")}, ${number(doubts)} doubtful`,
        },
        h("b", own),
        h("small", number(count)),
      );
    const unread = summary.characters.find(([own]) => own === UNREAD)?.[1] ?? 0;
    const special = (own, name, count) =>
      h(
        "a.special",
        { href: here(own), "aria-current": own === text && "page", lang: "en" },
        name,
        h("small", number(count)),
      );
    fill(list, special(UNREAD, "Unread", unread), special(UNSURE, "Unsure", summary.unsure), listed.map(entry));
  }

  function showStatus() {
    const { uncut, pages, lost, problem } = cutting;
    const again = stale && h("button", { onclick: () => inTurn(reload) }, "Sort again");
    fill(
      status,
      uncut && [
        h("progress", { value: pages - uncut, max: pages }),
        ` Cutting crops: ${counted(uncut, "page")} to go. Until then the order is by confidence.`,
      ],
      again,
      lost && ` ${counted(lost, "scan")} cannot be read. ${problem}`,
    );
  }

  function showSelection() {
    const count = grid.selected.size;
    correct.disabled = !count;
    correct.textContent = count ? `Correct ${number(count)}` : "Correct";
  }

  function showContext(crop) {
    clearTimeout(contextTimer);
    alternatives = [];
    const offer = (other, at) =>
      h("button.reading", { onclick: () => inTurn(() => apply("set", other)) }, h("kbd", `${at + 1}`), h("b", other));
    contextTimer = setTimeout(async () => {
      const shown = crop && (await context(crop));
      if (grid.cursor !== crop) return;
      alternatives = shown?.alternatives ?? [];
      fill(around, shown?.element);
      fill(offers, alternatives.map(offer));
    }, 40);
  }

  async function show() {
    const title = { [UNREAD]: "Unread", [UNSURE]: "Unsure" }[text];
    const limited = found.groups.reduce((sum, group) => sum + group.cells.length, 0);
    fill(
      heading,
      h(title ? "h1" : "h1.character", { lang: !title && session.state.declared.text_language }, title ?? text),
      h(
        "span.faint",
        counted(found.total, "crop"),
        limited < found.total && `, of which the ${number(limited)} least confident are here`,
      ),
      status,
    );
    showList();
    showStatus();
    await grid.show(found, text === UNSURE);
  }

  async function reload() {
    [summary, found] = await Promise.all([get("volume", where), get("character", { ...where, text })]);
    stale = false;
    await show();
  }

  const chosen = () => (grid.selected.size ? [...grid.selected] : grid.cursor ? [grid.cursor] : []);
  const apply = (action, to, crops = chosen()) =>
    crops.length &&
    save(crops.map(({ document, page, box, was }) => ({ document, page, box, was, do: action, text: to ?? was })));
  const next = () => (ahead.length ? go(here(ahead[0].text)) : toast("This is the last character."));

  async function correctToTyped() {
    if (!reading.value.trim()) return reading.focus();
    reading.blur();
    await apply("set", reading.value);
    reading.value = "";
  }

  /** Only what has been on the screen counts as seen. */
  async function confirmSeen() {
    const { bottom } = grid.element.getBoundingClientRect();
    const open = grid.crops.filter((crop) => crop.confidence <= 1);
    const seen = open.filter((crop) => !grid.selected.has(crop) && crop.cell?.getBoundingClientRect().bottom <= bottom);
    await apply("set", null, seen);
    grid.element.scrollTop = 0;
    if (seen.length === open.length) next();
  }

  reading.addEventListener("keydown", (event) => isEnter(event) && (event.stopPropagation(), inTurn(correctToTyped)));
  const keys = [
    [["ArrowRight"], null, () => grid.focus(grid.cursor.at + 1)],
    [["ArrowLeft"], null, () => grid.focus(grid.cursor.at - 1)],
    [["ArrowDown"], null, () => grid.climb(1)],
    [["ArrowUp"], null, () => grid.climb(-1)],
    [[" "], "select", () => grid.toggle([grid.cursor])],
    [["a", "Control+a"], "select the group", () => grid.toggle(grid.cursor.group.crops)],
    [["Escape"], null, () => grid.choose([...grid.selected], false)],
    [["Enter"], "type the right one", () => reading.focus()],
    [[..."1234"], null, (key) => alternatives[key - 1] && apply("set", alternatives[key - 1])],
    [["Delete", "Backspace"], "no character", () => apply("delete")],
    [["r"], "selected are right", () => apply("set")],
    [["c"], "all others in sight are right", confirmSeen],
    [["o"], "open its page", () => go(target(grid.cursor))],
  ].map(([names, hint, step]) => [names, hint, (key) => grid.cursor && step(key)]);

  const sections = Array.from({ length: summary.sections }, (_, at) => [
    `${at}`,
    `From page ${number(at * SECTION + 1)}`,
  ]);
  const aside = h(
    "aside",
    h("a.volume", { href: link("characters"), title: "Choose another volume" }, values.volume),
    sections.length > 1 &&
      choice("Section", sections, `${where.section}`, (section) => go(link("characters", { ...where, section, text }))),
    h(
      ".controls",
      h("input", {
        placeholder: "Go to",
        "aria-label": "Go to a character",
        size: 3,
        onkeydown: (event) => isEnter(event) && go(here(event.target.value.trim())),
      }),
      choice(
        "Order",
        Object.keys(ORDERS).map((name) => [name, name]),
        order,
        (name) => ((order = name), showList()),
      ),
    ),
    list,
  );
  list.addEventListener("scroll", () => (listScroll = list.scrollTop));
  const panel = h(
    "aside.context",
    h("label.field", h("b", "The selected crops show"), h(".controls", reading, correct)),
    offers,
    around,
  );
  return {
    element: h(".workbench", aside, h(".desk", heading, grid.element), panel),
    title: text,
    keys: [...keys, [["]", "n"], "next character", next]],
    async shown() {
      await show();
      list.scrollTop = listScroll;
    },
    // The grid never moves under a person's hand: after other people's changes it only offers to.
    refresh: (byOthers) => (byOthers && grid.crops.length ? ((stale = true), showStatus()) : reload()),
    async tick() {
      if (!cutting.uncut) return;
      cutting = await get("cutting", where);
      stale = true;
      showStatus();
      if (!cutting.uncut && !grid.selected.size && !grid.element.scrollTop && !grid.cursor?.at) await inTurn(reload);
    },
  };
}
