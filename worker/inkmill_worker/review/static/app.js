// The frame: routes, and following the job.
// A view is an async function of the address's values. It gives its `element`, and may give a `title`, `keys()`,
// an input for all `letters`, `shown()`, `refresh(byOthers)` to fetch its data again, `redraw()` to show what is
// unsaved, `tick()`, `holdsWork()` and `followsJob`. A view without `refresh` is made anew, so it has no inputs.
import { getLatest, go, link, session } from "./api.js";
import { noteRerun, showBanner } from "./banner.js";
import characters from "./characters.js";
import contracts from "./contracts.js";
import { fill, h, isEnter } from "./dom.js";
import enrol from "./enrol.js";
import { frame } from "./frame.js";
import history from "./history.js";
import { listen, listKeys } from "./keyboard.js";
import overview from "./overview.js";
import page from "./page.js";
import pages from "./pages.js";
import { flush, hasUnsaved, redo, showUnsaved, undo } from "./saving.js";
import search from "./search.js";
import { isTypingCorrection } from "./text-field.js";
import { inTurn, noteViewShown } from "./turns.js";

const VIEWS = { "": overview, pages, page, characters, contracts, audit: contracts, enrol, search, history };
const POLL_MILLISECONDS = 1500;
const BUSY_POLL_MILLISECONDS = 400;
const [main, finder, by] = ["#view", "#find input", "#by"].map((at) => document.querySelector(at));
let view = {};
let shownHash = null;
let shownGeneration = 0;

function keys() {
  const undoKeys = view.letters ? ["Control+z"] : ["u", "Control+z"];
  const own = view.keys?.() ?? [];
  return [
    ...own,
    [undoKeys, view.keys && !own.some(([[key]]) => key === "u") && "undo", undo],
    [["U", "Control+Z", "Control+y"], null, redo],
    [["/"], null, () => finder.select()],
  ];
}

function failedView(error) {
  const { indexing, rereading, status } = session.state;
  const isBusy = indexing || rereading.running || status.state === "running";
  const isComing = error.kind === "reread" || (error.kind === "mistake" && isBusy);
  const message = isComing ? h("p.faint", "This is not read yet. It will show here as soon as it is.") : null;
  return { element: h(".sheet", message ?? h("p.problem", error.message)), failed: true };
}

async function route(again = false) {
  if (location.hash === shownHash && !again) return;
  if (main.contains(document.activeElement)) document.activeElement.blur();
  const [name, query] = (shownHash = location.hash).slice(2).split("?");
  const values = Object.fromEntries(new URLSearchParams(query));
  session.plan = null;
  session.basis.isSpent = true;
  view = await (Object.hasOwn(VIEWS, name) ? VIEWS[name] : overview)(values, name).catch(failedView);
  const scrolled = main.scrollTop;
  fill(main, view.element).scrollTop = again ? scrolled : 0;
  document.title = `${view.title ?? "Review"} · inkmill`;
  showTabs(name);
  if (!again) noteViewShown();
  await view.shown?.();
  listKeys(keys);
}

const advance = (hash) => location.hash === shownHash && go(hash);

function showTabs(current) {
  const names = ["", "pages", ...session.state.declared.review_views, "history"];
  const tab = (name) => h("a", { href: link(name), "aria-current": name === current && "page" }, name || "overview");
  fill(document.querySelector("#tabs"), names.map(tab));
}

/** After a rerun the view is made anew, but not from under a person's hands. */
async function reopen() {
  if (isTypingCorrection() || view.holdsWork?.()) return;
  const { scan } = session.basis;
  await route(true);
  noteViewShown();
  if (scan && !view.failed && scan !== session.basis.scan) noteRerun({ isAnotherScan: true });
}

async function refresh(byOthers = false) {
  try {
    await (view.refresh ? view.refresh(byOthers) : route(true));
    listKeys(keys);
  } catch (error) {
    if (error.kind !== "reread" && error.kind !== "mistake") throw error;
    await reopen();
  }
}

async function follow(now) {
  const before = session.state;
  session.state = now;
  if (now.plan !== before.plan) noteRerun();
  showBanner(now);
  await flush();
  const hasMoved = view.followsJob && JSON.stringify(now.status) !== JSON.stringify(before.status);
  if (view.failed || (session.plan ?? now.plan) !== now.plan) await reopen();
  else if (now.generation !== shownGeneration || hasMoved) await refresh(true);
  shownGeneration = now.generation;
}

async function keepPolling() {
  try {
    if (!document.hidden || hasUnsaved()) {
      const state = await getLatest("state");
      await inTurn(() => follow(state));
      await view.tick?.();
    }
  } catch (error) {
    showBanner({ problem: error.message });
  }
  const isBusy = session.state.indexing || session.state.rereading.running;
  setTimeout(keepPolling, isBusy ? BUSY_POLL_MILLISECONDS : POLL_MILLISECONDS);
}

Object.assign(frame, { route, advance, refresh, redraw: () => (view.redraw?.(), listKeys(keys)) });
by.value = localStorage.getItem("by") ?? "";
by.addEventListener("input", () => localStorage.setItem("by", by.value));
by.addEventListener("keydown", (event) => isEnter(event) && (event.stopPropagation(), by.blur()));
finder.form.addEventListener("submit", (event) => {
  event.preventDefault();
  finder.blur();
  if (finder.value.trim()) go(link("search", { q: finder.value }));
});
listen(keys, () => view.letters);
addEventListener("hashchange", () => inTurn(() => route()));
addEventListener("beforeunload", (event) => (hasUnsaved() || isTypingCorrection()) && event.preventDefault());
inTurn(async () => {
  showUnsaved();
  session.state = await getLatest("state");
  shownGeneration = session.state.generation;
  await route();
  keepPolling();
});
