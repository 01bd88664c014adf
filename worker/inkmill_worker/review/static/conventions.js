// How a form writes dates and amounts.
import { choice, h } from "./dom.js";

const SETTINGS = {
  date_order: [
    "Dates are written",
    [
      ["dmy", "day first: 31/12/26"],
      ["mdy", "month first: 12/31/26"],
      ["ymd", "year first: 26/12/31"],
    ],
  ],
  decimal_mark: [
    "Amounts are written",
    [
      [".", "1,234.50"],
      [",", "1.234,50"],
    ],
  ],
};

/** A choice for each setting. `choose(setting, value)` hears of a change. */
export function conventionChoices(chosen, choose) {
  return Object.entries(SETTINGS).map(([setting, [label, options]]) => {
    const offered = chosen[setting] ? options : [["", "not known"], ...options];
    const select = choice(label, offered, chosen[setting] ?? "", (value) => choose(setting, value));
    return h("label.setting", { "data-setting": setting }, label, select);
  });
}
