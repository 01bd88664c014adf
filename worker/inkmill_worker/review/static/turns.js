// Steps run one after another, and none decides about something that the person cannot have looked at.
import { h } from "./dom.js";
import { frame } from "./frame.js";
import { notify, remark } from "./notices.js";

const DOUBLE_TAP_MILLISECONDS = 400;
const REACTION_MILLISECONDS = 200;
const LONGEST_CLICK_MILLISECONDS = 2000;
const MODIFIERS = ["Shift", "Control", "Alt", "Meta"];

let queue = Promise.resolve();
let latestInput = {};
let actingInput = null;
let viewShownAt = 0;
let released = null;

class Unseen extends Error {}

export function inTurn(step) {
  const report = (error) => (error instanceof Unseen ? remark(error.message) : notify(error.message, { failed: true }));
  return (queue = queue.then(step).catch(report));
}

/** Runs a step for the key or click that is being handled, and then opens the view that it has led to. */
export function act(step) {
  const input = latestInput;
  input.repeatsUntil = Infinity;
  return inTurn(async () => {
    const before = location.hash;
    try {
      await step((actingInput = input));
      if (location.hash !== before) await frame.route();
    } finally {
      actingInput = null;
      input.repeatsUntil = Math.max(input.time + DOUBLE_TAP_MILLISECONDS, performance.now() + REACTION_MILLISECONDS);
    }
  });
}

export const button = (selector, step, ...content) =>
  h(`button${selector}`, { type: "button", onclick: () => act(() => step()) }, content);

export function toggleButton(isPressed, step, ...content) {
  const element = button("", step, content);
  element.setAttribute("aria-pressed", Boolean(isPressed));
  return element;
}

/** Whether the key or click that is being handled is the last one over again, before its result could be seen. */
export const isRepeat = () => latestInput.isRepeat;
export const noteViewShown = () => (viewShownAt = performance.now());

/** Whatever changes the job calls this first. A key is `repeatable` if each press is meant, as to undo two steps. */
export function requireSeen({ repeatable = false } = {}) {
  if (!actingInput) return;
  const what = actingInput.isKey ? "key" : "click";
  if (actingInput.isRepeat && !(repeatable && actingInput.isKey)) throw new Unseen(`A repeated ${what} was ignored.`);
  if (actingInput.time < viewShownAt && !repeatable)
    throw new Unseen(`A ${what} that came before this view was ignored.`);
}

export const pointerReleased = () => released;

function noteInput(event) {
  const isKey = event.type === "keydown";
  // The click that a key makes on a focused button is that key over again.
  if (isKey ? MODIFIERS.includes(event.key) : !event.detail) return;
  const [name, time] = [isKey ? event.key : `${event.clientX >> 3} ${event.clientY >> 3}`, event.timeStamp];
  const isRepeat = event.repeat || event.detail > 1 || (name === latestInput.name && time < latestInput.repeatsUntil);
  latestInput = { name, time, isKey, isRepeat, repeatsUntil: time + DOUBLE_TAP_MILLISECONDS };
}

function notePress() {
  released = new Promise((resolve) => {
    // The click comes right after the release, and a menu that opens may swallow the release.
    addEventListener("pointerup", () => setTimeout(resolve), { once: true, capture: true });
    setTimeout(resolve, LONGEST_CLICK_MILLISECONDS);
  });
}

addEventListener("keydown", noteInput, true);
addEventListener("click", noteInput, true);
addEventListener("input", () => (latestInput = { time: performance.now() }), true);
addEventListener("pointerdown", notePress, true);
