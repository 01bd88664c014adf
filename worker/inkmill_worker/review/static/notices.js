// What the page tells and asks. Notices have a line of their own, so they cover nothing.
import { fill, h } from "./dom.js";
import { legible } from "./rare.js";

const SHOWN_MILLISECONDS = 10_000;
const line = document.querySelector("#notice");
let timer;

/** A failure stays until the next notice, or until it is dismissed. */
export function notify(text, { failed = false, button } = {}) {
  const dismiss = failed && h("button", { onclick: clearNotice }, "OK");
  fill(line, h("span", legible(text)), button, dismiss).className = failed ? "failed" : "";
  clearTimeout(timer);
  if (!failed) timer = setTimeout(clearNotice, SHOWN_MILLISECONDS);
}

export function clearNotice() {
  fill(line).className = "";
}

/** Adds to the notice that is showing. */
export function remark(text) {
  line.querySelector("small")?.remove();
  const element = line.appendChild(h("small", text));
  setTimeout(() => element.remove(), SHOWN_MILLISECONDS / 2);
}

/** Gives one of the `answers`, which are [value, label], or undefined. No button has the focus, so a stray key answers nothing. */
export function ask(question, answers) {
  return new Promise((resolve) => {
    let given;
    const button = ([value, label]) => h("button", { onclick: () => ((given = value), dialog.close()) }, label);
    const dialog = h(
      "dialog",
      { onclose: () => (dialog.remove(), resolve(given)) },
      h("p", { tabindex: -1, autofocus: true }, legible(question)),
      h(".bar", [...answers, [undefined, "Cancel"]].map(button)),
    );
    document.body.appendChild(dialog).showModal();
  });
}
