// A grid of crops to select from. Only those that are scrolled to are drawn.
import { address, DOUBTFUL, get } from "./api.js";
import { clamped, counted, fill, h, sentinel } from "./dom.js";
import { legible } from "./rare.js";
import { inTurn } from "./turns.js";

const CHUNK = 300;
const TITLES = {
  open: "not yet reviewed, odd ones first",
  seen: "confirmed or corrected",
  alike: "alike",
  single: "unlike the others",
};

export class Grid {
  constructor(onSelect, onFocus, onOpen) {
    Object.assign(this, { onSelect, onFocus, crops: [], selected: new Set(), pictures: new Map() });
    this.element = h(".scroll.grid");
    const crop = (event) => this.crops[event.target.closest("[data-at]")?.dataset.at];
    this.element.addEventListener(
      "pointerdown",
      (event) => !event.button && crop(event) && this.#press(crop(event), event.shiftKey),
    );
    this.element.addEventListener(
      "pointerover",
      (event) =>
        event.buttons === 1 && this.painting != null && crop(event) && this.choose([crop(event)], this.painting),
    );
    this.element.addEventListener("pointerup", () => (this.painting = null));
    this.element.addEventListener("pointerleave", () => (this.painting = null));
    this.element.addEventListener("dblclick", (event) => crop(event) && onOpen(crop(event)));
  }

  async show({ groups, pages, readings }, labelled) {
    const [{ scrollTop }, wanted, cursor] = [this.element, Math.max(CHUNK, this.drawn ?? 0), this.cursor?.at ?? 0];
    this.crops = groups.flatMap(
      (group) =>
        (group.crops = group.cells.map(([leaf, unit, id, code, x0, y0, x1, y1, confidence]) => {
          const [pageId, document, page] = pages[leaf];
          return {
            group,
            pageId,
            document,
            page,
            unit,
            id,
            was: readings[code],
            box: [x0, y0, x1, y1],
            confidence: confidence / 1000,
          };
        })),
    );
    this.crops.forEach((crop, at) => (crop.at = at));
    await this.#fetch(this.crops.slice(0, wanted));
    Object.assign(this, { labelled, drawn: 0, cursor: null });
    this.selected.clear();
    this.more = sentinel(() => inTurn(() => this.#extend()));
    fill(this.element, !groups.length && h("p.faint", "No crop is read as this."), this.more);
    this.#draw(wanted);
    this.element.scrollTop = scrollTop;
    this.focus(cursor, false);
    this.onSelect();
  }

  choose(crops, on = true) {
    for (const crop of crops) {
      this.selected[on ? "add" : "delete"](crop);
      crop.cell?.setAttribute("aria-selected", on);
    }
    this.onSelect();
  }

  /** Selects them all, or none if all were. */
  toggle(crops) {
    this.choose(crops, !crops.every((crop) => this.selected.has(crop)));
  }

  focus(at, reveal = true) {
    this.cursor?.cell.classList.remove("cursor");
    this.cursor = this.crops[clamped(at, 0, this.drawn - 1)];
    this.cursor?.cell.classList.add("cursor");
    if (reveal) this.cursor?.cell.scrollIntoView({ block: "nearest" });
    this.onFocus(this.cursor);
  }

  /** To the crop above or below. */
  climb(step) {
    const { offsetTop, offsetLeft } = this.cursor.cell;
    let [at, row] = [this.cursor.at, null];
    for (let cell; (cell = this.crops[at + step]?.cell); at += step) {
      if (cell.offsetTop === offsetTop) continue;
      if (cell.offsetTop !== (row ??= cell.offsetTop) || step * (cell.offsetLeft - offsetLeft) > 0) break;
    }
    this.focus(at);
  }

  #press(crop, range) {
    const ends = [crop.at, range ? this.cursor.at : crop.at];
    this.painting = range || !this.selected.has(crop);
    this.choose(this.crops.slice(Math.min(...ends), Math.max(...ends) + 1), this.painting);
    this.focus(crop.at, false);
  }

  async #fetch(crops) {
    const missing = crops.map(({ id }) => id).filter((id) => id >= 0 && !this.pictures.has(id));
    for (let start = 0; start < missing.length; start += CHUNK)
      for (const [id, src] of Object.entries(await get("glyphs", { id: missing.slice(start, start + CHUNK) })))
        this.pictures.set(Number(id), src);
  }

  async #extend() {
    await this.#fetch(this.crops.slice(this.drawn, this.drawn + CHUNK));
    this.#draw(CHUNK);
  }

  #draw(count) {
    for (const crop of this.crops.slice(this.drawn, this.drawn + count)) {
      const src = this.pictures.get(crop.id) ?? address("glyph", { page: crop.pageId, unit: crop.unit });
      const facts = {
        "data-at": crop.at,
        role: "option",
        "aria-selected": `${this.selected.has(crop)}`,
        "data-state": crop.confidence < DOUBTFUL && "doubtful",
      };
      const image = h("img", { src, alt: "", draggable: "false", loading: crop.id < 0 && "lazy" });
      this.#cells(crop.group).append(
        (crop.cell = h(".crop", facts, image, this.labelled && h("small", legible(crop.was)))),
      );
      this.drawn++;
    }
  }

  #cells(group) {
    if (!group.element) {
      const all = h("button", { onclick: () => this.toggle(group.crops) }, "Select these");
      group.element = h(".crops", { role: "listbox", "aria-multiselectable": "true", "aria-label": "Crops" });
      this.more.before(
        h(
          "section",
          { "data-group": group.kind },
          h("h3", `${counted(group.crops.length, "crop")} ${TITLES[group.kind]}`, all),
          group.element,
        ),
      );
    }
    return group.element;
  }
}
