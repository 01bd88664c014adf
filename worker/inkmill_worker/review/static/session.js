// Talking to the server, and this tab's own undo.
import { fill, h, number } from "./dom.js";

export const DOUBTFUL = 0.8;
export const session = { state: null, refresh: async () => {} };
const done = [];
const undone = [];
let queue = Promise.resolve();
let toastTimer;

export function address(path, values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return query ? `${path}?${query}` : path;
}

export const link = (view, values) => address(`#/${view}`, values);
export const pageLink = ({ document, number }, more) => link("page", { document, page: number, ...more });
export const picture = (kind, values) => address(kind, { ...values, plan: session.state.plan });
export const go = (hash) => location.assign(hash);

async function answer(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Is inkmill review still running?");
  });
  const body = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw Object.assign(new Error(body.error), { status: response.status });
  return body;
}

export const get = (name, values) => answer(address(`api/${name}`, values));

export function post(name, values) {
  const body = JSON.stringify({ ...values, by: document.querySelector("#by").value });
  return answer(`api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body });
}

/** Steps run one after another, so a quick hand never acts on a page that is about to change. */
export function inTurn(step) {
  queue = queue.then(step).catch((error) => toast(error.message, { failed: true }));
  return queue;
}

export function toast(text, { failed = false, action } = {}) {
  const element = document.querySelector("#toast");
  fill(element, h("span", text), action && h("button", { onclick: () => inTurn(action[1]) }, action[0]));
  element.classList.toggle("failed", failed);
  element.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.hidden = true), failed ? 12000 : 4000);
}

async function change(name, values) {
  document.body.classList.add("saving");
  try {
    const result = await post(name, values);
    session.state.generation = result.generation;
    return result;
  } catch (error) {
    if (error.status === 409) await session.refresh();
    else error.message = `Not saved. ${error.message}`;
    throw error;
  } finally {
    document.body.classList.remove("saving");
  }
}

export async function save(changes) {
  if (changes.length > 100) toast(`Saving ${number(changes.length)} changes…`);
  const { number: saved, summary, skipped } = await change("changes", { changes });
  done.push(saved);
  undone.length = 0;
  const left = skipped ? `. Left out ${number(skipped)} that someone else had just changed.` : "";
  toast(summary + left, { failed: skipped > 0, action: ["Undo", undo] });
  await session.refresh();
}

export async function reverse(action, restore) {
  const { summary } = await change("undo", { number: action, restore });
  toast(`${restore ? "Restored" : "Undone"}: ${summary}`);
  await session.refresh();
}

async function shift(from, to, restore) {
  if (!from.length) return toast("Nothing is left from this tab. History has every correction.");
  await reverse(from.at(-1), restore);
  to.push(from.pop());
}

export const undo = () => shift(done, undone, false);
export const redo = () => shift(undone, done, true);
