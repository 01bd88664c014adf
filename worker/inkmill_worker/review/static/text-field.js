// An input for a correction. Enter or leaving it saves, Esc takes the typing back, and no refresh disturbs it.
import { h, isComposing, isEnter } from "./dom.js";
import { isRepeat } from "./turns.js";

const isChanged = (input) => input.value !== input.defaultValue;

export const isTypingCorrection = () => [...document.querySelectorAll("input.correction")].some(isChanged);

export class TextField {
  #stored = "";
  #replaced = "";

  /**
   * `onChange(text, was)` gets new text, and what it was typed over. `onEnter(isChanged)` follows it after Enter,
   * and `onLeave()` comes last.
   */
  constructor(attributes, { onChange, onEnter, onLeave }) {
    Object.assign(this, { onChange, onEnter, onLeave });
    this.input = h("input.correction", { spellcheck: "false", dir: "auto", autocomplete: "off", ...attributes });
    this.input.addEventListener("keydown", (event) => this.#key(event));
    this.input.addEventListener("blur", () => {
      // Leaving the window, say for a dictionary, keeps it open.
      if (document.activeElement === this.input) return;
      this.#commit();
      onLeave?.();
    });
  }

  show(text) {
    this.#stored = text;
    if (!isChanged(this.input)) this.#reset();
  }

  focus() {
    this.input.focus();
    this.input.select();
  }

  #reset() {
    const shown = (this.#replaced = this.#stored).replaceAll("\n", " ");
    this.input.defaultValue = shown;
    if (this.input.value === shown) return;
    this.input.value = shown;
    if (document.activeElement === this.input) this.input.select();
  }

  #commit() {
    if (!isChanged(this.input)) return;
    const [text, was] = [this.input.value.trim().split(/\s+/).join(" "), this.#replaced];
    const isWanted = Boolean(text) || !this.input.required;
    if (isWanted) this.#stored = text;
    this.#reset();
    if (isWanted) this.onChange(text, was);
  }

  #key(event) {
    if (event.key === "Escape" && !isComposing(event)) this.#reset();
    if (!isEnter(event)) return;
    event.stopPropagation();
    const changed = isChanged(this.input);
    if (!changed && isRepeat()) return;
    this.input.blur();
    this.onEnter?.(changed);
  }
}
