// The frame: routes, keys, and following the job.
// A view is an async function of the address's values. It gives its `element`, and may give a `title`,
// `keys` as [keys, hint, step], `shown()`, `refresh(byOthers)` after a change, `tick()` and `followsJob`.
import characters from "./characters.js";
import contracts from "./contracts.js";
import { fill, h, number } from "./dom.js";
import enrol from "./enrol.js";
import { history, pages, search } from "./lists.js";
import overview from "./overview.js";
import page from "./page.js";
import { get, go, inTurn, link, redo, session, undo } from "./session.js";

const VIEWS = { "": overview, pages, page, characters, contracts, audit: contracts, enrol, search, history };
const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space", Escape: "Esc" };
const POLL_MILLISECONDS = 1500;
const [main, banner, finder, by] = ["#view", "#banner", "#find input", "#by"].map((at) => document.querySelector(at));
const EVERYWHERE = [
  [["u", "Control+z"], "undo", undo],
  [["U", "Control+Z", "Control+y"], null, redo],
  [["/"], null, () => finder.select()],
];
let view = {};
let shownHash = null;
let tabbed = false; // Whether the focus came by Tab, so that Enter and Space belong to the focused control.

const isTyping = () => document.activeElement.matches("input:not([type=checkbox]), select");
const keys = () => [...(view.keys ?? []), ...EVERYWHERE];

async function route(again = false) {
  if (location.hash === shownHash && !again) return;
  const [name, query] = (shownHash = location.hash).slice(2).split("?");
  const values = Object.fromEntries(new URLSearchParams(query));
  const made = await (Object.hasOwn(VIEWS, name) ? VIEWS[name] : overview)(values, name).catch((error) => ({
    element: h(".sheet", h("p.problem", error.message)),
  }));
  const scrolled = main.scrollTop;
  view = made;
  fill(main, view.element).scrollTop = again ? scrolled : 0;
  document.title = `${view.title ?? "Review"} · inkmill`;
  showTabs(name);
  showKeys();
  await view.shown?.();
}

function showTabs(current) {
  const names = ["", "pages", ...session.state.declared.review_views, "history"];
  const tab = (name) => h("a", { href: link(name), "aria-current": name === current && "page" }, name || "overview");
  fill(document.querySelector("#tabs"), names.map(tab));
}

function showKeys() {
  const hint = ([[key], text, step]) =>
    h("button", { tabindex: -1, onclick: () => act(step, key) }, h("kbd", KEY_NAMES[key] ?? key), text);
  const footer = fill(
    document.querySelector("#keys"),
    keys()
      .filter(([, text]) => text)
      .map(hint),
  );
  footer.hidden = !view.keys;
}

function act(step, key) {
  if (document.activeElement.matches("button, a")) document.activeElement.blur();
  inTurn(async () => {
    await step(key);
    await route();
  });
}

function onKey(event) {
  if (isTyping()) {
    if (event.key === "Escape" && !event.isComposing) document.activeElement.blur();
    return;
  }
  if (event.altKey || (tabbed && ["Enter", " "].includes(event.key))) return;
  const key = (event.ctrlKey || event.metaKey ? "Control+" : "") + event.key;
  const bound = () => keys().find(([names]) => names.includes(key));
  tabbed = event.key === "Tab" || (tabbed && event.key === "Shift");
  if (!bound()) return;
  event.preventDefault();
  // A held key may move about, but it must not decide one thing after another.
  if (event.repeat && !key.startsWith("Arrow")) return;
  act(() => bound()?.[2](key));
}

function showBanner({ indexing, problem }) {
  const [done, total] = indexing ?? [];
  banner.className = problem ? "problem" : "";
  banner.hidden = !problem && !total;
  const progress = total && [
    h("progress", { value: done, max: total }),
    `Indexing: ${number(done)} of ${number(total)} pages`,
  ];
  fill(banner, problem ?? progress);
}

function follow(now) {
  const before = session.state;
  if (isTyping() || now.generation < before.generation) return;
  session.state = now;
  const moved = view.followsJob && JSON.stringify(now.status) !== JSON.stringify(before.status);
  if (now.generation > before.generation || moved) return session.refresh(true);
}

async function poll() {
  try {
    const state = await get("state");
    showBanner(state);
    await inTurn(() => follow(state));
    await view.tick?.();
  } catch (error) {
    showBanner({ problem: error.message });
  }
}

async function keepPolling() {
  if (!document.hidden) await poll();
  setTimeout(keepPolling, session.state.indexing ? 400 : POLL_MILLISECONDS);
}

session.refresh = (byOthers = false) => (view.refresh ? view.refresh(byOthers) : route(true));
by.value = localStorage.getItem("by") ?? "";
by.addEventListener("input", () => localStorage.setItem("by", by.value));
finder.form.addEventListener("submit", (event) => {
  event.preventDefault();
  finder.blur();
  if (finder.value.trim()) go(link("search", { q: finder.value }));
});
addEventListener("keydown", onKey);
addEventListener("pointerdown", () => (tabbed = false));
addEventListener("hashchange", () => inTurn(route));
addEventListener("beforeunload", (event) => document.body.classList.contains("saving") && event.preventDefault());
inTurn(async () => {
  session.state = await get("state");
  await route();
  keepPolling();
});
