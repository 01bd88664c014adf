// The line under the tabs, for what is happening to the job as a whole.
import { post, session } from "./api.js";
import { fill, h, number } from "./dom.js";
import { button } from "./turns.js";

const banner = document.querySelector("#banner");
let rerun = null;
let shown;

/** The notice stays until it is dismissed. */
export function noteRerun({ isAnotherScan = false } = {}) {
  const other = isAnotherScan ? " This page is now another scan." : "";
  rerun = `The job was run again, so pages and readings may have changed.${other}`;
  showBanner(session.state);
}

/** Sends a request that makes the server read the pages again. */
export async function startRereading(name, values) {
  const result = await post(name, values);
  session.state.rereading = { running: true };
  showBanner(session.state);
  return result;
}

function content({ problem, rereading, indexing, status }) {
  const progress = (text, done, total) => [
    h("progress", total ? { value: done, max: total } : {}),
    total ? `${text}: ${number(done)} of ${number(total)} pages` : `${text}…`,
  ];
  if (problem) return h("span.problem", problem);
  if (rereading.running)
    return progress("Reading the pages again", status.pages - status.pending, status.pending && status.pages);
  if (rereading.problem)
    return [h("span.problem", rereading.problem), button("", () => startRereading("reread"), "Try again")];
  const dismiss = () => ((rerun = null), showBanner(session.state));
  return [
    rerun && [h("b", rerun), h("button", { onclick: dismiss }, "OK")],
    indexing?.[1] && progress("Indexing", ...indexing),
  ];
}

export function showBanner(state) {
  const made = h("div", content(state));
  if (made.textContent !== shown) fill(banner, made).hidden = !made.textContent;
  shown = made.textContent;
}
