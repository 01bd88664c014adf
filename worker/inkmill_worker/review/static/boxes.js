// A box is [x0, y0, x1, y1] in the page's own pixels. Axis 0 is x, and 1 is y.

export const middle = (box, axis) => (box[axis] + box[axis + 2]) / 2;
export const extent = (box, axis) => box[axis + 2] - box[axis];
export const centre = (box) => [middle(box, 0), middle(box, 1)];
export const isSameBox = (one, other) => `${one}` === `${other}`;
export const contains = ([x0, y0, x1, y1], [x, y]) => x0 <= x && x <= x1 && y0 <= y && y <= y1;
export const grown = ([x0, y0, x1, y1], across, down = across) =>
  [x0 - across, y0 - down, x1 + across, y1 + down].map(Math.round);
export const enclosing = (boxes) =>
  [Math.min, Math.min, Math.max, Math.max].map((edge, at) => edge(...boxes.map((box) => box[at])));

/** Of things with a box, the one whose centre is nearest to the point. */
export function nearest(things, [x, y]) {
  const distance = ({ box }) => Math.hypot(middle(box, 0) - x, middle(box, 1) - y);
  return things.reduce((best, thing) => (distance(thing) < distance(best) ? thing : best), things[0]);
}

/** An address names a unit by its box, which no insertion before it changes. */
export const boxesAsText = (boxes) => boxes.map((box) => box.join(".")).join("_");
export const boxesFromText = (text) => text?.split("_").map((box) => box.split(".").map(Number)) ?? [];
