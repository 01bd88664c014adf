// Proofreading by character: every crop that was read as one character, across a volume.
import { get, go, isSameAnswer, link, pageLink, picture, textLanguage } from "./api.js";
import { boxesAsText, extent, grown, isSameBox } from "./boxes.js";
import { choice, counted, fill, h, isComposing, isEnter, nameFilter, number, percent, sentinel, table } from "./dom.js";
import { frame } from "./frame.js";
import { Grid } from "./grid.js";
import { notify } from "./notices.js";
import { legible } from "./rare.js";
import { alternativesOf, offers } from "./readings.js";
import { save } from "./saving.js";
import { act, button, inTurn } from "./turns.js";

const [UNREAD, UNSURE] = ["〓", "unsure"];
const SECTION = 1000;
const LISTED_AT_ONCE = 240;
const ORDERS = {
  "Most doubts first": (one, other) => other.doubts - one.doubts || other.count - one.count,
  "Commonest first": (one, other) => other.count - one.count,
  "Rarest first": (one, other) => one.count - other.count,
};
let order = Object.keys(ORDERS)[0];
let [listScroll, listLength] = [0, LISTED_AT_ONCE];

async function volumes({ name }) {
  const found = await get("volumes", { name });
  if (found.length === 1 && !name) return characters({ volume: found[0].volume });
  const row = ({ volume, pages }) => [h("a", { href: link("characters", { volume }) }, volume), number(pages)];
  const list = h(".card");
  const show = (listed) => fill(list, table(["Volume", "Pages"], listed.map(row)));
  const filter = nameFilter("Name contains", name, (typed) => go(link("characters", { name: typed })));
  return {
    element: h(".sheet", h(".bar", h("h1", "Choose a volume"), h("span.gap"), filter), show(found)),
    refresh: async () => show(await get("volumes", { name })),
  };
}

const target = ({ document, page, box }) => pageLink({ document, number: page }, { box: boxesAsText([box]) });

/** The crop in its column, on the scan and in the text. */
async function context(crop) {
  const { document, page, box } = crop;
  const glyphs = (await get("page", { document, page })).regions.filter(({ unit }) => unit);
  const glyph = glyphs.find((each) => isSameBox(each.box, box));
  const at = glyphs.indexOf(glyph);
  const cut = (own) => h("img", { src: picture("crop", { document, page, box: own }), alt: "" });
  const text = (start, stop) =>
    glyphs.slice(Math.max(0, start), stop).map((each) => legible(each.text, () => cut(each.box)));
  const side = Math.max(extent(box, 0), extent(box, 1));
  const scan = h("img", {
    src: picture("crop", { document, page, box: grown(box, 0.7 * side, 2.2 * side) }),
    alt: "The crop in its column",
  });
  const state = crop.confidence > 1 ? "reviewed" : `confidence ${percent(crop.confidence)}`;
  const element = [
    h(
      ".surroundings",
      scan,
      glyph && h("p", { lang: textLanguage() }, text(at - 5, at), h("mark", text(at, at + 1)), text(at + 1, at + 6)),
    ),
    h("p.faint", h("a", { href: target(crop) }, `${document}, page ${page}`), h("br"), state),
  ];
  return { element, alternatives: glyph ? alternativesOf(glyph).slice(0, 4) : [] };
}

export default async function characters(values) {
  if (!values.volume) return volumes(values);
  const where = { volume: values.volume, section: values.section ?? 0 };
  const here = (text) => link("characters", { ...where, text });
  const shownAs = (text) =>
    legible(text, () => h("img", { src: picture("sample", { ...where, text }), loading: "lazy", alt: "" }));
  const [list, heading, status, around, offered] = [
    h(".characters", { lang: textLanguage() }),
    h(".bar"),
    h("p.faint"),
    h("div"),
    h(".readings", { lang: textLanguage() }),
  ];
  const grid = new Grid(showSelection, showContext, (crop) => go(target(crop)));
  const reading = h("input", { "aria-label": "Correct the selected to", lang: textLanguage(), spellcheck: "false" });
  const correct = button(".primary", correctToTyped);
  let [summary, cutting] = await Promise.all([get("volume", where), get("cutting", where)]);
  let [alternatives, stale, contextTimer] = [[], false];
  const sorted = () =>
    summary.characters.map(([text, count, doubts, open]) => ({ text, count, doubts, open })).sort(ORDERS[order]);
  const text = values.text ?? sorted()[0]?.text ?? UNREAD;
  let found = await get("character", { ...where, text });
  // Fixed now, since proofreading this character moves it in the list.
  const ahead = sorted().filter((other, at, all) => other.open && at > all.findIndex((each) => each.text === text));

  function showList() {
    const listed = sorted().filter((entry) => entry.text !== UNREAD);
    const more = listed.length > listLength && sentinel(() => ((listLength += LISTED_AT_ONCE), showList()));
    const entry = ({ text: own, count, doubts, open }) =>
      h(
        "a",
        {
          href: here(own),
          "aria-current": own === text && "page",
          "data-state": open ? doubts && "doubtful" : "confirmed",
          title: `${counted(count, "crop")}, ${number(doubts)} doubtful`,
        },
        h("b", shownAs(own)),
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
    fill(
      list,
      special(UNREAD, "Unread", unread),
      special(UNSURE, "Unsure", summary.unsure),
      listed.slice(0, listLength).map(entry),
      more,
    );
  }

  function showStatus() {
    const { uncut, pages, lost, problem } = cutting;
    const again = stale && button("", reload, "Sort again");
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
    contextTimer = setTimeout(async () => {
      const shown = crop && (await context(crop).catch(() => null));
      if (grid.cursor !== crop) return;
      alternatives = shown?.alternatives ?? [];
      fill(around, shown?.element);
      fill(
        offered,
        offers(alternatives, (other) => apply("set", other)),
      );
    }, 40);
  }

  async function show() {
    const title = { [UNREAD]: "Unread", [UNSURE]: "Unsure" }[text];
    const limited = found.groups.reduce((sum, group) => sum + group.cells.length, 0);
    fill(
      heading,
      h(title ? "h1" : "h1.character", { lang: !title && textLanguage() }, title ?? shownAs(text)),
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
  const change =
    (action, to) =>
    ({ document, page, box, was }) => ({ document, page, box, was, do: action, text: to ?? was, single: true });
  const apply = async (action, to, crops = chosen()) => !crops.length || save(crops.map(change(action, to)));
  const next = () => (ahead.length ? frame.advance(here(ahead[0].text)) : notify("This is the last character."));

  async function correctToTyped() {
    const typed = reading.value;
    reading.focus();
    if (!typed.trim()) return notify("Type the character that the selected crops show, then press Enter.");
    if (!(await apply("set", typed))) reading.select();
    else if (reading.value === typed) reading.value = "";
  }

  /** Only what has been on the screen counts as seen. */
  async function confirmSeen() {
    const { bottom } = grid.element.getBoundingClientRect();
    const open = grid.crops.filter((crop) => crop.confidence <= 1);
    const seen = open.filter((crop) => !grid.selected.has(crop) && crop.cell?.getBoundingClientRect().bottom <= bottom);
    if (!(await apply("set", null, seen))) return;
    grid.element.scrollTop = 0;
    if (seen.length === open.length) next();
  }

  // An input method only composes in an input that has the focus already. On a touch screen that would open a keyboard.
  const awaitTyping = () => matchMedia("(pointer: coarse)").matches || reading.focus({ preventScroll: true });
  reading.addEventListener("keydown", (event) => {
    if (event.key === "Escape" && !isComposing(event) && reading.value) (event.stopPropagation(), (reading.value = ""));
    if (isEnter(event) && reading.value) (event.stopPropagation(), act(correctToTyped));
  });
  // No letter is a command here, since letters are how a character is typed.
  const keys = [
    [["ArrowRight"], null, () => grid.focus(grid.cursor.at + 1)],
    [["ArrowLeft"], null, () => grid.focus(grid.cursor.at - 1)],
    [["ArrowDown"], null, () => grid.climb(1)],
    [["ArrowUp"], null, () => grid.climb(-1)],
    [[" "], "select", () => grid.toggle([grid.cursor])],
    [["Control+a"], "select the group", () => grid.toggle(grid.cursor.group.crops)],
    [["Escape"], null, () => grid.choose([...grid.selected], false)],
    [["Enter"], "correct to what is typed", correctToTyped],
    [[..."1234"], null, (key) => alternatives[key - 1] && apply("set", alternatives[key - 1].text)],
    [["Delete"], "no character", () => apply("delete")],
    [["Shift+Enter"], "selected are right", () => apply("set")],
    [["Control+Enter"], "all others in sight are right", confirmSeen],
    [["."], "open its page", () => go(target(grid.cursor))],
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
    offered,
    around,
  );
  const onclick = (event) => event.target.closest("input, select") || awaitTyping();
  return {
    element: h(".workbench", { onclick }, aside, h(".desk", heading, grid.element), panel),
    letters: reading,
    title: text,
    keys: () => [...keys, [["]", "PageDown"], "next character", next]],
    async shown() {
      await show();
      list.scrollTop = listScroll;
      awaitTyping();
    },
    // The grid never moves under a person's hand: after other people's changes it only offers to.
    async refresh(byOthers) {
      if (!byOthers || !grid.crops.length) return reload();
      const before = summary;
      summary = await get("volume", where);
      if (isSameAnswer(before, summary)) return;
      stale = true;
      showList();
      showStatus();
    },
    async tick() {
      if (!cutting.uncut) return;
      cutting = await get("cutting", where);
      stale = true;
      showStatus();
      if (!cutting.uncut && !grid.selected.size && !grid.element.scrollTop && !grid.cursor?.at) await inTurn(reload);
    },
  };
}
