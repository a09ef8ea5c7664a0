// How each kind of time looks. The pattern tells them apart where the colour does not.

import { html } from "./dom.js";
import { percent, sum } from "./words.js";

const TILE = 8;
const RISING = "M-1 9L9-1M-1 1L1-1M7 9L9 7";
const FALLING = "M-1-1L9 9M-1 7L1 9M7-1L9 1";

/**
 * The colours are Okabe and Ito's, but for pool and await, which are Paul Tol's.
 * @type {Record<string, {label: string, colour: string, marks: string}>}
 */
export const KINDS = {
  lock: { label: "waiting for a lock", colour: "#e8742c", marks: RISING },
  gvl: { label: "waiting for the GVL or GIL", colour: "#e69f00", marks: FALLING },
  pool: { label: "waiting for a connection", colour: "#aa3377", marks: "M3 4a1 1 0 0 0 2 0a1 1 0 0 0-2 0" },
  gc: { label: "in garbage collection", colour: "#cc79a7", marks: RISING + FALLING },
  cpu: { label: "waiting for a CPU", colour: "#f0e442", marks: "M1 2h2M5 6h2" },
  io: { label: "waiting for I/O", colour: "#56b4e9", marks: "M0 2h8M0 6h8" },
  await: { label: "waiting inside a request or job", colour: "#bbccee", marks: "M0 6l4-4l4 4" },
  cache_line: { label: "on a contended cache line", colour: "#0072b2", marks: "M0 4h8M4 0v8" },
  unknown: { label: "waiting for something unknown", colour: "#aaa", marks: "M2 0v8M6 0v8" },
  running: { label: "running", colour: "#009e73", marks: "" },
  idle: { label: "idle", colour: "#8882", marks: "" },
};

/** @param {string} name */
export function nameGlobalLock(name) {
  KINDS.gvl.label = `waiting for the ${name}`;
}

/** @param {string} kind */
export function tile(kind) {
  const canvas = html("canvas", { width: TILE, height: TILE });
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

  context.fillStyle = KINDS[kind].colour;
  context.fillRect(0, 0, TILE, TILE);
  context.strokeStyle = "#0008";
  context.lineWidth = 1.3;
  context.stroke(new Path2D(KINDS[kind].marks));
  return canvas;
}

/** @type {Record<string, string>} */
const backgrounds = {};

/** @param {string} kind */
export function swatch(kind) {
  const element = html("span", { class: "swatch" });

  backgrounds[kind] = backgrounds[kind] || `url(${tile(kind).toDataURL()})`;
  element.style.backgroundImage = backgrounds[kind];
  return element;
}

/** @param {[kind: string, text: string][]} entries */
export function legend(entries) {
  return html("ul", { class: "legend" },
    ...entries.map(([kind, text]) => html("li", {}, swatch(kind), text)));
}

/**
 * The kinds that matter, the largest first, each with its share.
 * @param {SecondsByKind} seconds
 */
export function sharesOf(seconds) {
  const total = sum(Object.values(seconds));

  return Object.entries(seconds).map(([kind, part]) => ({ kind, share: part / total }))
    .filter(({ share }) => share >= 0.005).sort((a, b) => b.share - a.share);
}

/** @param {SecondsByKind} seconds */
export function timeBar(seconds) {
  const shares = sharesOf(seconds);
  const bar = html("div", { class: "time-bar" });

  for (const { kind, share } of shares) {
    bar.appendChild(swatch(kind)).style.width = `${100 * share}%`;
  }
  return html("div", {}, bar,
    legend(shares.map(({ kind, share }) => [kind, `${percent(share)} ${KINDS[kind].label}`])));
}
