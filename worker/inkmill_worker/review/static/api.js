// Addresses, requests, and which version of the job the view shows.
import { pointerReleased } from "./turns.js";

export const DOUBTFUL = 0.8;
const TIMEOUT_MILLISECONDS = 60_000;

export const session = {
  state: null,
  /** The run of the job that the view shows. Its text and its pictures never come from two runs. */
  plan: null,
  /**
   * What the person is known to have seen: the view as it opened, and their `own` corrections since. A colleague's
   * change is shown, but may be overlooked. So it only counts as seen once the server has refused a change over it.
   */
  basis: { isSpent: true, own: [] },
};

export function address(path, values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value != null && value !== "")).toString();
  return query ? `${path}?${query}` : path;
}

export const link = (view, values) => address(`#/${view}`, values);
export const pageLink = ({ document, number }, more) => link("page", { document, page: number, ...more });
export const picture = (kind, values) => address(kind, { plan: session.plan, ...values });
export const go = (hash) => location.assign(hash);
export const textLanguage = () => session.state.declared.text_language;

const failure = (message, facts) => Object.assign(new Error(message), facts);

/** Its errors have the server's `kind`, and `isOutage` if the same request may succeed later. */
async function answer(path, options, timeout) {
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(timeout) }).catch(() => null);
  const body = await response?.json().catch(() => null);
  // Every redraw follows an answer, and a button that is replaced while it is held down loses its click.
  await pointerReleased();
  if (!response)
    throw failure("The server does not answer. Check the network, and that inkmill review is still running.", {
      isOutage: true,
    });
  if (response.ok && body) return body;
  throw failure(body?.error ?? `The server's answer (${response.status}) cannot be read.`, {
    kind: body?.kind,
    answers: body?.answers,
    isOutage: !body || response.status >= 500 || response.status === 401,
  });
}

/** Whichever run the answer is of. */
export const getLatest = (name, values) => answer(address(`api/${name}`, values), {}, TIMEOUT_MILLISECONDS);

/** For the view to show. */
export async function get(name, values) {
  const found = await getLatest(name, values);
  if (!found.plan) return found;
  if ((session.plan ??= found.plan) !== found.plan) throw failure("The job was run again.", { kind: "reread" });
  if (session.basis.isSpent) session.basis = { seen: found.seen, scan: found.scan, own: [] };
  return found;
}

/** Whether two answers show the same, though corrections were made elsewhere between them. */
export const isSameAnswer = (one, other) =>
  JSON.stringify({ ...one, seen: null }) === JSON.stringify({ ...other, seen: null });

export function post(name, values, timeout = 5 * TIMEOUT_MILLISECONDS) {
  const body = JSON.stringify({ ...values, by: document.querySelector("#by").value });
  return answer(`api/${name}`, { method: "POST", headers: { "Content-Type": "application/json" }, body }, timeout);
}
