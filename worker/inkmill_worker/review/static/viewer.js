// A scan that zooms and pans, with a drawing over it in the page's own pixels.
import { clamped, fill, h, rect, svg } from "./dom.js";
import { address, picture } from "./session.js";

const PADDING = 12;
const LEAST_DRAG = 4;

export class Viewer {
  /** Shift and drag draws a box for `onDraw`. With `drawing`, a plain drag does, and Shift pans. */
  constructor(page, { onDraw, drawing = false } = {}) {
    Object.assign(this, { page, onDraw, drawing, scale: 1, x: 0, y: 0, fitted: true });
    this.place = { document: page.document, page: page.number };
    this.image = h("img", { src: picture("scan", this.place), alt: "The scan", draggable: "false" });
    this.shapes = svg("g");
    this.draft = svg("g");
    const viewBox = `0 0 ${page.width} ${page.height}`;
    this.stage = h(".stage", this.image, svg("svg", { viewBox }, this.shapes, this.draft));
    const button = (text, title, onclick) => h("button", { title, onclick, tabindex: -1 }, text);
    const zoom = h(
      ".zoom",
      button("−", "Zoom out (-)", () => this.zoom(1 / 1.5)),
      button("Fit", "Show the whole page (0)", () => this.fit()),
      button("+", "Zoom in (+)", () => this.zoom(1.5)),
    );
    this.element = h(drawing ? ".viewer.drawing" : ".viewer", this.stage, zoom);
    this.element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.element.addEventListener("pointerdown", (event) => this.#press(event));
    this.image.addEventListener("error", () => this.#explain(), { once: true });
    new ResizeObserver(() => this.fitted && this.fit()).observe(this.element);
    this.keys = [
      [["+", "="], null, () => this.zoom(1.5)],
      [["-"], null, () => this.zoom(1 / 1.5)],
      [["0"], null, () => this.fit()],
    ];
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.element;
    const scale = Math.min((width - 2 * PADDING) / this.page.width, (height - 2 * PADDING) / this.page.height);
    this.least = scale / 2;
    this.#move(scale, (width - scale * this.page.width) / 2, (height - scale * this.page.height) / 2);
    this.fitted = true;
  }

  /** About a point of the pane, or else about the box last revealed. */
  zoom(factor, point) {
    const [x0, y0, x1, y1] = this.focus ?? [0, 0, this.page.width, this.page.height];
    const [x, y] = point ?? [this.x + (this.scale * (x0 + x1)) / 2, this.y + (this.scale * (y0 + y1)) / 2];
    const step = clamped(this.scale * factor, this.least, Math.max(8, 4 * this.least)) / this.scale;
    this.#move(this.scale * step, x - (x - this.x) * step, y - (y - this.y) * step);
    if (!point && this.focus) this.reveal(this.focus);
  }

  /** Pans only if the box is out of sight. */
  reveal(box) {
    this.focus = box;
    if (this.fitted) return;
    const shifted = (offset, start, end, room) =>
      offset + this.scale * start < 0.05 * room || offset + this.scale * end > 0.95 * room
        ? (room - this.scale * (start + end)) / 2
        : offset;
    const { clientWidth, clientHeight } = this.element;
    this.#move(this.scale, shifted(this.x, box[0], box[2], clientWidth), shifted(this.y, box[1], box[3], clientHeight));
  }

  /** A part of the scan, enlarged. */
  detail([x0, y0, x1, y1], ...shapes) {
    const { width, height } = this.page;
    const scan = svg("image", { href: this.image.getAttribute("src"), width, height, preserveAspectRatio: "none" });
    return svg("svg", { class: "detail", viewBox: `${x0} ${y0} ${x1 - x0} ${y1 - y0}` }, scan, shapes);
  }

  #move(scale, x, y) {
    Object.assign(this, { scale, x, y, fitted: false });
    const [width, height] = [this.page.width * scale, this.page.height * scale];
    Object.assign(this.stage.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    const loaded = this.image.naturalWidth;
    if (loaded && !this.sharper && width * devicePixelRatio > 1.2 * loaded && loaded < 0.9 * this.page.width) {
      const src = picture("scan", { ...this.place, size: "large" });
      this.sharper = h("img", { src, onload: () => (this.image.src = src) });
    }
  }

  #within(event) {
    const { left, top } = this.element.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  #onPage(event) {
    const [x, y] = this.#within(event);
    const along = (at, offset, length) => clamped(Math.round((at - offset) / this.scale), 0, length);
    return [along(x, this.x, this.page.width), along(y, this.y, this.page.height)];
  }

  #wheel(event) {
    event.preventDefault();
    const pixels = clamped(event.deltaY * (event.deltaMode ? 30 : event.ctrlKey ? 4 : 1), -150, 150);
    this.zoom(Math.exp(-pixels / 400), this.#within(event));
  }

  #press(down) {
    if (down.button || down.target.closest("button")) return;
    const draws = this.onDraw && down.shiftKey !== this.drawing;
    const [{ x, y }, [x0, y0], drag] = [this, this.#onPage(down), new AbortController()];
    let box = null;
    const move = (event) => {
      const [across, along] = [event.clientX - down.clientX, event.clientY - down.clientY];
      if (!box && Math.hypot(across, along) < LEAST_DRAG) return;
      const [x1, y1] = this.#onPage(event);
      box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
      this.element.setPointerCapture(event.pointerId);
      if (draws) fill(this.draft, rect(box, { class: "draft" }));
      else this.#move(this.scale, x + across, y + along);
    };
    const release = (event) => {
      drag.abort();
      const drawn = draws && box && box[2] > box[0] && box[3] > box[1] && event.type === "pointerup";
      if (drawn) this.onDraw(box);
      else fill(this.draft);
    };
    for (const [type, listener] of [
      ["pointermove", move],
      ["pointerup", release],
      ["pointercancel", release],
    ])
      addEventListener(type, listener, { signal: drag.signal });
  }

  async #explain() {
    const { error } = await (await fetch(address("scan", this.place))).json();
    this.image.hidden = true;
    this.element.append(h("p.problem", `The scan cannot be shown. ${error}`));
  }
}
