// Keys, and the bar that lists them. A key is [names, hint, step]; one without a hint is not listed.
import { fill, h, isComposing } from "./dom.js";
import { act } from "./turns.js";

const KEY_NAMES = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓", " ": "Space", Escape: "Esc" };
const bar = document.querySelector("#keys");
let tabbed = false; // Whether the focus came by Tab, so that Enter and Space belong to the focused control.
let listed;

export const keyCap = (key) => h("kbd", KEY_NAMES[key] ?? key.replace("Control", "Ctrl"));
const focusedInput = () => document.activeElement.closest("input:not([type=checkbox]), select");
const isLetter = (key) => /^\p{L}$/u.test(key);

function nameOf({ key, ctrlKey, metaKey, shiftKey }) {
  return (ctrlKey || metaKey ? "Control+" : shiftKey && key === "Enter" ? "Shift+" : "") + key;
}

export function listKeys(keys) {
  const hints = keys().filter(([, hint]) => hint);
  const entry = ([[key], hint]) =>
    h("button", { tabindex: -1, onclick: () => act(() => run(keys, key)) }, keyCap(key), hint);
  const now = JSON.stringify(hints);
  if (now !== listed) fill(bar, hints.map(entry));
  listed = now;
}

async function run(keys, key) {
  await keys().find(([names]) => names.includes(key))?.[2](key);
  listKeys(keys);
}

/** A quick hand types before the input that it asked for has opened. */
function typeInto(input, key) {
  if (key === "Enter" || key === "Escape") input.dispatchEvent(new KeyboardEvent("keydown", { key }));
  else if (key === "Backspace") document.execCommand("delete");
  else if ([...key].length === 1) document.execCommand("insertText", false, key);
}

/** A view's `letters` input takes every letter. While it is empty, other keys are commands. */
export function listen(keys, letters) {
  addEventListener("pointerdown", () => (tabbed = false));
  addEventListener("keydown", (event) => {
    if (document.querySelector("dialog") || event.altKey || !event.key) return;
    const key = nameOf(event);
    if (!focusedInput() && (isLetter(key) || isComposing(event))) letters()?.focus();
    if (isComposing(event)) return;
    const input = focusedInput();
    if (input && (input !== letters() || input.value || isLetter(key))) return key === "Escape" && input.blur();
    if (tabbed && !input && ["Enter", " "].includes(key)) return;
    tabbed = event.key === "Tab" || (tabbed && event.key === "Shift");
    const isBound = keys().some(([names]) => names.includes(key));
    if (isBound) event.preventDefault();
    else if (input || [...key].length > 1) return;
    // A held key may move about, but it must not decide one thing after another.
    if (event.repeat && !key.startsWith("Arrow")) return;
    if (isBound && document.activeElement.matches("button, a")) document.activeElement.blur();
    act(() => (focusedInput() && focusedInput() !== letters() ? typeInto(focusedInput(), key) : run(keys, key)));
  });
}
