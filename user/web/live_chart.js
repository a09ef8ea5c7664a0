// The live page's chart of time lost, on which the user picks a stretch to report on.

import { ask } from "./ask.js";
import { button, hint, html, onWidth, section } from "./dom.js";
import { KINDS, legend, tile } from "./kinds.js";
import { patch } from "./patch.js";
import { duration, moment, sum } from "./words.js";

const HEIGHT = 110, BAND = 6, REFRESH_MS = 5000;
/** In seconds lost for each second, so that a quiet machine's noise stays flat. */
const MIN_TOP = 0.5;
/** A click picks this much, which is enough for a finding. */
const MIN_PICK_SECONDS = 20;
const RANGES = [["10 min", "10m"], ["1 h", "1h"], ["6 h", "6h"], ["24 h", "24h"], ["7 days", "7d"]];

const canvas = html("canvas", { id: "losses-chart", tabindex: 0, role: "img",
  "aria-label": "Time lost. The arrow keys pick a stretch, and with Shift they widen it." });
const axis = html("div", { class: "ends hint" }), key = html("div");
const readout = html("p", { class: "readout", role: "status" });
const pick = html("div", { class: "tools", id: "pick" });
const ranges = RANGES.map(([label, since]) => button(label, () => setRange(since), { "data-since": since }));

/** @type {Losses | null} */
let losses = null;
/** @type {Finding[]} */
let findings = [];
let range = "10m", askedAt = 0, isAsking = false;
/** @type {[number, number] | null} Two moments in it, in seconds since 1970, in either order. */
let picked = null;

export const chart = section("losses", "Time lost", html("div", { class: "tools" }, "The last", ...ranges),
  readout, canvas, axis, key, pick);

/** @param {number} seconds since 1970 */
function timestamp(seconds) {
  return new Date(1000 * seconds).toISOString().replace(".000", "");
}

/** @param {Losses} shown */
function extent({ since, step_seconds, steps }) {
  const start = Date.parse(since) / 1000;

  return { start, end: start + step_seconds * steps.length, step: step_seconds };
}

/** In whole steps. */
function stretch() {
  if (!picked || !losses) return null;

  const { step } = extent(losses);
  const from = Math.floor(Math.min(...picked) / step) * step;
  const until = (Math.floor(Math.max(...picked) / step) + 1) * step;
  const missing = picked[0] === picked[1] ? Math.max(MIN_PICK_SECONDS - step, 0) : 0;
  const margin = Math.ceil(missing / 2 / step) * step;

  return { from: from - margin, until: Math.min(until + margin, extent(losses).end) };
}

/** @param {LossStep} step */
function rates({ lost_seconds, watched_seconds }) {
  return Object.keys(KINDS).filter(kind => lost_seconds[kind])
    .map(kind => ({ kind, rate: lost_seconds[kind] / Math.max(watched_seconds, 1) }));
}

/**
 * @param {Losses} shown
 * @param {number} top of the scale
 */
function paint(shown, top) {
  const width = canvas.clientWidth, bar = width / shown.steps.length;
  const { start, end } = extent(shown), chosen = stretch();
  /** @type {(time: number) => number} */
  const place = time => width * (time - start) / (end - start);

  canvas.width = width * devicePixelRatio;
  canvas.height = HEIGHT * devicePixelRatio;

  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const patterns = Object.fromEntries(Object.keys(KINDS)
    .map(kind => [kind, context.createPattern(tile(kind), "repeat")]));

  context.scale(devicePixelRatio, devicePixelRatio);
  shown.steps.forEach((step, index) => {
    const left = Math.round(index * bar), barWidth = Math.round((index + 1) * bar) - left;
    let bottom = HEIGHT;

    context.fillStyle = "#8884";
    if (!step.watched_seconds && index < shown.steps.length - 2) context.fillRect(left, 0, barWidth, HEIGHT);
    for (const { kind, rate } of rates(step)) {
      context.fillStyle = patterns[kind] || "";
      bottom -= (HEIGHT - 3 * BAND) * rate / top;
      context.fillRect(left, bottom, barWidth, (HEIGHT - 3 * BAND) * rate / top);
    }
  });
  // A stalled server loses its clients' time, and none of its threads'.
  for (const { severity, opened_at, closed_at } of findings) {
    const from = place(Date.parse(String(opened_at)) / 1000);
    const until = place(closed_at ? Date.parse(closed_at) / 1000 : end);

    context.fillStyle = getComputedStyle(canvas).getPropertyValue(`--${severity}`);
    context.fillRect(from, severity === "critical" ? 0 : BAND + 1, Math.max(until - from, 3), BAND);
  }
  if (!chosen) return;

  const [left, right] = [chosen.from, chosen.until].map(place);

  context.strokeStyle = getComputedStyle(canvas).color;
  context.lineWidth = 2;
  context.strokeRect(left, 1, right - left, HEIGHT - 2);
}

function drawPick() {
  const chosen = stretch();

  patch(pick, [chosen
    ? html("a", { href: `#past=${timestamp(chosen.from)}/${chosen.until - chosen.from}s` },
      `Open the report of ${duration(chosen.until - chosen.from)} from ${moment(timestamp(chosen.from))}`)
    : hint("Click or drag on the chart to pick a stretch, and open its report. " +
      "The lines along the top are recent findings, critical ones highest. Grey was not watched.")]);
}

function draw() {
  if (!losses) return;

  const all = losses.steps.map(rates);
  const most = Math.max(...all.map(parts => sum(parts.map(({ rate }) => rate))));
  const top = Math.max(most, MIN_TOP);
  const kinds = new Set(all.flat().filter(({ rate }) => rate > top / HEIGHT).map(({ kind }) => kind));

  paint(losses, top);
  patch(readout, [new Text(most < 0.001 ? "Next to nothing was lost."
    : `At worst, all threads together lost ${duration(most)} each second.`)]);
  patch(axis, [html("span", {}, moment(losses.since)), html("span", {}, "now")]);
  patch(key, [legend([...kinds].map(kind => [kind, KINDS[kind].label]))]);
  ranges.forEach(each => each.setAttribute("aria-pressed", String(each.dataset.since === range)));
  drawPick();
}

/**
 * One request at a time, in case the daemon's disk is slow. The overview's banner gives any cause.
 * @param {Finding[]} latest
 */
export function refreshChart(latest = findings) {
  const asked = range;

  findings = latest;
  if (isAsking || Date.now() - askedAt < REFRESH_MS || !chart.isConnected) return;
  isAsking = true;
  askedAt = Date.now();
  ask(`losses?since=${asked}`).then(text => {
    if (asked === range) losses = JSON.parse(text);
    draw();
  }).catch(() => patch(readout, [new Text("The chart is out of date.")])).finally(() => {
    isAsking = false;
    if (asked !== range) refreshChart();
  });
}

/** @param {string} since */
function setRange(since) {
  range = since;
  askedAt = 0;
  refreshChart();
}

/** @param {PointerEvent} event */
function timeAt(event) {
  const box = canvas.getBoundingClientRect(), { start, end } = extent(/** @type {Losses} */ (losses));

  return start + (end - start) * Math.min(Math.max((event.clientX - box.left) / box.width, 0), 0.9999);
}

canvas.addEventListener("pointerdown", event => {
  if (!losses || event.button) return;
  canvas.setPointerCapture(event.pointerId);
  picked = [timeAt(event), timeAt(event)];
  draw();
});
canvas.addEventListener("pointermove", event => {
  if (!picked || !event.buttons || !canvas.hasPointerCapture(event.pointerId)) return;
  picked[1] = timeAt(event);
  draw();
});
canvas.addEventListener("keydown", event => {
  const direction = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");

  if (!losses || (!direction && event.key !== "Escape")) return;

  const { start, end, step } = extent(losses);
  const time = Math.min(Math.max(picked ? picked[1] + direction * step : end, start), end - 1);

  picked = direction ? [event.shiftKey && picked ? picked[0] : time, time] : null;
  event.preventDefault();
  draw();
});
onWidth(canvas, draw);
