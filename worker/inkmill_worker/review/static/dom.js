// Elements are only ever built from nodes and text, so no name or reading can become markup.

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces the children. Nested lists are flattened, and what is neither a node nor a text is left out. */
export function fill(element, ...children) {
  const fragment = new DocumentFragment();
  for (const child of children.flat(Infinity)) if (child) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** `h("a.wide", {href}, "text")`; the attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : null;
  const element = filled(document.createElement(tag || "div"), attributes, rest);
  element.classList.add(...classes);
  return element;
}

export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const rect = ([x, y, right, bottom], attributes) =>
  svg("rect", { x, y, width: right - x, height: bottom - y, ...attributes });

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share < 0.01 ? "<1%" : `${Math.floor(100 * share + 1e-6)}%`);
export const spoken = (name) => name.replaceAll("_", " ");
export const badge = (name, text = spoken(name)) => h("span.badge", { "data-kind": name }, text);
export const clamped = (value, least, most) => Math.min(Math.max(value, least), most);

export function table(headings, rows) {
  const cells = (tag, row) =>
    h(
      "tr",
      row.map((cell) => h(tag, cell)),
    );
  return h(
    "table",
    h("thead", cells("th", headings)),
    h(
      "tbody",
      rows.map((row) => cells("td", row)),
    ),
  );
}

export function choice(label, options, chosen, choose) {
  const entries = options.map(([value, text]) => h("option", { value, selected: value === chosen }, text));
  return h("select", { "aria-label": label, onchange: (event) => choose(event.target.value) }, entries);
}

/** A key that an input method takes is no command. Safari ends the composition first, and marks the key with 229. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;
export const isEnter = (event) => event.key === "Enter" && !isComposing(event);

export function nameFilter(label, value, apply) {
  const onkeydown = (event) => isEnter(event) && apply(event.target.value.trim());
  const oninput = (event) => value && !event.target.value && !event.inputType && apply(""); // By its ✕.
  return h("input", { type: "search", value, placeholder: label, "aria-label": label, onkeydown, oninput });
}

/** A list whose rows stay in the document while their data changes, and so keep focus, composition and scrolling. */
export class Rows {
  #rows = new Map();

  /** `make` gives a row with an `element` and a `show(item)`. */
  constructor(element, keyOf, make) {
    Object.assign(this, { element, keyOf, make, all: [] });
  }

  show(items) {
    const keys = items.map(this.keyOf);
    const rows = new Map(keys.map((key) => [key, this.#rows.get(key) ?? this.make()]));
    for (const [key, row] of this.#rows) if (!rows.has(key)) row.element.remove();
    [this.#rows, this.all] = [rows, keys.map((key) => rows.get(key))];
    this.all.forEach((row, at) => {
      const there = this.element.children[at] ?? null;
      if (there !== row.element) this.element.insertBefore(row.element, there);
      row.show(items[at]);
    });
  }
}

/** Calls `load` whenever the returned element comes near the view. */
export function sentinel(load) {
  const element = h(".sentinel");
  new IntersectionObserver((entries) => entries.at(-1).isIntersecting && load(element)).observe(element);
  return element;
}
