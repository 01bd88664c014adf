// A scan that zooms and pans, with a drawing over it in the page's own pixels.
import { picture } from "./api.js";
import { enclosing } from "./boxes.js";
import { clamped, fill, h, rect, svg } from "./dom.js";

const PADDING = 12;
const LEAST_DRAG = 4;

export class Viewer {
  /**
   * Shift and drag draws a box for `onDraw`. While `drawing`, a plain drag does, and Shift pans.
   * `onGrab(element)` may take over a drag, by giving its `move(point)` and `drop(point)`.
   */
  constructor(page) {
    Object.assign(this, { page, scale: 1, x: 0, y: 0, fitted: true, drawing: false });
    this.place = { document: page.document, page: page.number };
    this.image = h("img", { src: this.#scan(), alt: "The scan", draggable: "false" });
    [this.shapes, this.overlay, this.draft] = [svg("g"), svg("g"), svg("g")];
    const viewBox = `0 0 ${page.width} ${page.height}`;
    this.stage = h(".stage", this.image, svg("svg", { viewBox }, this.shapes, this.overlay, this.draft));
    const button = (text, title, onclick) => h("button", { title, onclick, tabindex: -1 }, text);
    const zoom = h(
      ".zoom",
      button("−", "Zoom out (-)", () => this.zoom(1 / 1.5)),
      button("Fit", "Show the whole page (0)", () => this.fit()),
      button("+", "Zoom in (+)", () => this.zoom(1.5)),
    );
    this.tools = h(".tools");
    this.pane = h(".viewer", this.stage);
    this.element = h(".scan", h(".toolbar", this.tools, zoom), this.pane);
    this.pane.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.pane.addEventListener("pointerdown", (event) => this.#press(event));
    // Panning and zooming leave an input open, since a closer look is part of typing. A click or a drawing leaves it.
    for (const part of [this.pane, zoom]) part.addEventListener("mousedown", (event) => event.preventDefault());
    this.image.addEventListener("error", () => this.#explain(), { once: true });
    new ResizeObserver(() => this.fitted && this.fit()).observe(this.pane);
    this.keys = [
      [["+", "="], null, () => this.zoom(1.5)],
      [["-"], null, () => this.zoom(1 / 1.5)],
      [["0"], null, () => this.fit()],
    ];
  }

  setDrawing(drawing) {
    this.pane.classList.toggle("drawing", (this.drawing = drawing));
    this.drawButton?.setAttribute("aria-pressed", drawing);
  }

  /** A button that makes the next drag draw, for those who have not found Shift. */
  drawTool(text) {
    const onclick = () => this.setDrawing(!this.drawing);
    const title = "Then drag a box on the scan. Shift and drag does so at any time.";
    return (this.drawButton = h("button", { onclick, title, "aria-pressed": `${this.drawing}` }, text));
  }

  fit() {
    const { clientWidth: width, clientHeight: height } = this.pane;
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
    const { clientWidth, clientHeight } = this.pane;
    this.#move(this.scale, shifted(this.x, box[0], box[2], clientWidth), shifted(this.y, box[1], box[3], clientHeight));
  }

  /** A part of the scan, enlarged. */
  detail([x0, y0, x1, y1], ...shapes) {
    const { width, height } = this.page;
    const scan = svg("image", { href: this.image.getAttribute("src"), width, height, preserveAspectRatio: "none" });
    return svg("svg", { class: "detail", viewBox: `${x0} ${y0} ${x1 - x0} ${y1 - y0}` }, scan, shapes);
  }

  #scan(size) {
    return picture("scan", { ...this.place, size, plan: this.page.plan });
  }

  #move(scale, x, y) {
    Object.assign(this, { scale, x, y, fitted: false });
    const [width, height] = [this.page.width * scale, this.page.height * scale];
    Object.assign(this.stage.style, { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` });
    const loaded = this.image.naturalWidth;
    if (loaded && !this.sharper && width * devicePixelRatio > 1.2 * loaded && loaded < 0.9 * this.page.width) {
      const src = this.#scan("large");
      this.sharper = h("img", { src, onload: () => (this.image.src = src) });
    }
  }

  #within(event) {
    const { left, top } = this.pane.getBoundingClientRect();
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

  #gesture(down) {
    const [start, { x, y }] = [this.#onPage(down), this];
    const boxTo = (point) => enclosing([start, point].map((corner) => [...corner, ...corner]));
    const drawing = {
      move: (point) => fill(this.draft, rect(boxTo(point), { class: "draft" })),
      drop: (point) => {
        if (point[0] === start[0] || point[1] === start[1]) return;
        drawing.move(point);
        if (this.drawButton) this.setDrawing(false);
        this.onDraw(boxTo(point));
      },
    };
    const panning = { move: (_, across, along) => this.#move(this.scale, x + across, y + along) };
    return this.onDraw && down.shiftKey !== this.drawing ? drawing : this.onGrab?.(down.target) || panning;
  }

  #press(down) {
    if (down.button) return;
    const [gesture, drag] = [this.#gesture(down), new AbortController()];
    let isDragging = false;
    const move = (event) => {
      const [across, along] = [event.clientX - down.clientX, event.clientY - down.clientY];
      if (!(isDragging ||= Math.hypot(across, along) >= LEAST_DRAG)) return;
      this.pane.setPointerCapture(event.pointerId);
      gesture.move(this.#onPage(event), across, along);
    };
    const release = (event) => {
      drag.abort();
      if (!isDragging || gesture.drop) document.activeElement.blur();
      if (!isDragging) return;
      if (gesture.drop) fill(this.draft);
      if (event.type === "pointerup") gesture.drop?.(this.#onPage(event));
    };
    for (const [type, listener] of Object.entries({ pointermove: move, pointerup: release, pointercancel: release }))
      addEventListener(type, listener, { signal: drag.signal });
  }

  async #explain() {
    const answer = await fetch(this.#scan()).catch(() => null);
    if (answer?.ok) return (this.image.src = this.#scan());
    const { error = "The server does not answer." } = (await answer?.json().catch(() => null)) ?? {};
    this.image.hidden = true;
    this.pane.append(h("p.problem", `The scan cannot be shown. ${error}`));
  }
}
