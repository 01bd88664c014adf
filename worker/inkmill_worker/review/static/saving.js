// Every correction goes through one queue, and stays in sight there until the server has it.
// A step that meets an outage is sent again. Typed text that is refused waits for the person to save or discard it.
import { getLatest, pageLink, post, session } from "./api.js";
import { isSameBox } from "./boxes.js";
import { fill, h, number, spoken } from "./dom.js";
import { frame } from "./frame.js";
import { ask, notify } from "./notices.js";
import { legible } from "./rare.js";
import { button, inTurn, pointerReleased, requireSeen } from "./turns.js";

const STORAGE_KEY = `unsaved ${location.pathname}`;
const SLOW_MILLISECONDS = 1500;
const TIMEOUT_MILLISECONDS = 15_000;
const TIMEOUT_MILLISECONDS_PER_CHANGE = 10;
const MAX_STORED_CHANGES = 1000;
const ANSWER_LABELS = { replace: "Replace them", keep: "Keep them, and add this" };

const steps = new Set(JSON.parse(sessionStorage.getItem(STORAGE_KEY)));
const [done, undone] = [[], []];

const waiting = () => [...steps].filter(({ refusal }) => !refusal);
const isOn = (place) => (change) => change.document === place.document && change.page === place.page;

/** The changes to a page that are on their way to the server, oldest first. */
export const waitingOn = (place) => waiting().flatMap(({ changes }) => changes.filter(isOn(place)));
export const hasUnsaved = (place) => [...steps].some(({ changes }) => !place || changes.some(isOn(place)));

/** For a key or click, in its turn. Gives whether the server now has the changes. */
export async function save(changes, { repeatable } = {}) {
  requireSeen({ repeatable });
  const step = enqueue(changes, false);
  await flush();
  return Boolean(step.isSaved);
}

/** For typed text, which is never dropped, and so is queued at once. It replaces refused text for the same place. */
export function saveTyped(change) {
  const target = (each) => JSON.stringify({ ...each, text: null, was: null });
  for (const step of steps) if (step.refusal && target(step.changes[0]) === target(change)) steps.delete(step);
  enqueue([change], true);
  return inTurn(async () => {
    await pointerReleased();
    frame.redraw();
    await flush();
  });
}

function enqueue(changes, isTyped) {
  const last = waiting().at(-1);
  if (last && JSON.stringify(last.changes) === JSON.stringify(changes)) return last;
  const { seen, scan, own } = session.basis;
  const step = { id: newId(), changes, isTyped, seen, scan, own: [...own] };
  steps.add(step);
  setTimeout(() => steps.has(step) && ((step.isSlow = true), showUnsaved()), SLOW_MILLISECONDS);
  showUnsaved();
  return step;
}

const newId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

/** Sends what is waiting, in order, up to the first outage. */
export async function flush() {
  const sent = waiting();
  let isStale = false;
  for (const step of sent) {
    try {
      await send(step);
      steps.delete(step);
      isStale = true;
    } catch (error) {
      if (error.isOutage) {
        for (const each of waiting()) each.outage = error.message;
        break;
      }
      isStale ||= error.kind !== "mistake";
      if (error.kind === "conflict") session.basis.isSpent = true;
      if (step.isTyped) Object.assign(step, { refusal: error.message, kind: error.kind });
      else steps.delete(step);
      const advice = error.kind === "conflict" && !step.isTyped ? " To make your change anyway, repeat it." : "";
      notify(`Not saved. ${step.isTyped ? "" : error.message}${advice}`, { failed: !step.isTyped });
    }
  }
  showUnsaved();
  if (isStale) await frame.refresh();
  else if (sent.length) frame.redraw();
}

async function send(step) {
  const { id, seen, own, changes } = step;
  const timeout = TIMEOUT_MILLISECONDS + TIMEOUT_MILLISECONDS_PER_CHANGE * changes.length;
  const result = await answering((answer) =>
    post("changes", { id, seen, own, changes: changes.map((change) => ({ ...change, answer })) }, timeout),
  );
  if (!result) return notify("Nothing was changed.");
  step.isSaved = true;
  noteOwn(result.number);
  done.push(result.number);
  undone.length = 0;
  if (result.skipped) session.basis.isSpent = true;
  const left = result.skipped ? `. Left out ${number(result.skipped)} that someone else had changed.` : "";
  notify(result.summary + left, { failed: result.skipped > 0, button: button("", undo, "Undo") });
}

/** If the server has a question, the request is made again with the person's answer, or not at all. */
async function answering(request, answer) {
  try {
    return await request(answer);
  } catch (error) {
    if (error.kind !== "question") throw error;
    const given = await ask(
      error.message,
      error.answers.map((value) => [value, ANSWER_LABELS[value] ?? "Yes"]),
    );
    return given && answering(request, given);
  }
}

function noteOwn(...actions) {
  for (const { own } of [session.basis, ...steps]) own.push(...actions);
}

/** Sends refused text again, over what is there now. */
async function insist(step) {
  requireSeen();
  const [change] = step.changes;
  const page = await getLatest("page", { document: change.document, page: change.page });
  if (step.scan && step.scan !== page.scan) throw new Error("Not saved. That page is now another scan.");
  const isField = change.do === "set" && change.name;
  const unit = page.regions.find(
    ({ unit, label, box }) => unit && (isField ? label === change.name : isSameBox(box, change.box)),
  );
  if (unit) change.was = (change.do === "name" ? unit.details.party : unit.text) ?? "";
  Object.assign(step, { refusal: null, seen: page.seen, own: [] });
  await flush();
}

function discard(step) {
  steps.delete(step);
  showUnsaved();
  frame.redraw();
}

function unsavedRow(step) {
  const { refusal, outage, kind, changes } = step;
  const [{ do: action, document, page, name, text }] = changes;
  const what = `${name || spoken(action)}${text ? `: ${text}` : ""}`;
  const canInsist = refusal && (kind === "conflict" || (kind === "reread" && step.scan));
  return h(
    "li",
    h("b", refusal || outage ? "Unsaved" : "Saving…"),
    h("span.typed", legible(what), changes.length > 1 && ` (×${number(changes.length)})`),
    h("a", { href: pageLink({ document, number: page }) }, `${document}, page ${page}`),
    h("span.gap", legible(refusal ?? (outage && `${outage} It will be sent again.`))),
    canInsist && button("", () => insist(step), "Save mine anyway"),
    (refusal || outage) && button("", () => (requireSeen(), discard(step)), "Discard"),
  );
}

let shownRows;

/** Also stores it, to outlast a reload of the tab. */
export function showUnsaved() {
  const shown = [...steps].filter(({ refusal, outage, isSlow }) => refusal || outage || isSlow);
  sessionStorage.setItem(
    STORAGE_KEY,
    JSON.stringify([...steps].filter(({ changes }) => changes.length <= MAX_STORED_CHANGES)),
  );
  const rows = JSON.stringify(shown.map(({ id, refusal, outage }) => [id, refusal, outage]));
  if (rows !== shownRows) fill(document.querySelector("#unsaved"), shown.map(unsavedRow)).hidden = !shown.length;
  shownRows = rows;
}

/** Undoes or restores anyone's action. Gives false if the person called it off. */
export async function reverse(action, restore, options) {
  requireSeen(options);
  try {
    const result = await answering((answer) => post("undo", { number: action, restore, answer }));
    if (result) noteOwn(action, ...result.undone);
    notify(result ? `${restore ? "Restored" : "Undone"}: ${result.summary}` : "Nothing was changed.");
    return Boolean(result);
  } catch (error) {
    if (error.kind !== "conflict") throw error;
    notify(error.message, { failed: true });
    return true;
  } finally {
    await frame.refresh();
  }
}

async function shift(from, to, restore) {
  await flush();
  if (waiting().length) throw new Error("Nothing was undone, since later changes are unsaved. Discard those first.");
  if (!from.length) return notify("Nothing is left from this tab. History has every correction.");
  if (await reverse(from.at(-1), restore, { repeatable: true })) to.push(from.pop());
}

export const undo = () => shift(done, undone, false);
export const redo = () => shift(undone, done, true);
