/** What any module may ask of the frame. app.js fills it in, since it imports them all. */
export const frame = {
  /** Opens the view that the address names, unless it is open; with `true`, anew. */
  route: null,
  /** Goes on to the next view, unless the person has chosen another while the server was answering. */
  advance: null,
  /** Fetches the view's data again. */
  refresh: null,
  /** Draws the view from the data that it has, with what is unsaved. */
  redraw: null,
};
