// The timeline: a row for each thread, to scroll, zoom and point at. Only what is in sight is drawn.

import { scaleLinear } from "d3-scale";

import { button, checkbox, hint, html, onWidth, searchBox } from "./dom.js";
import { KINDS, legend } from "./kinds.js";
import { Painter, ROW_HEIGHT } from "./track_paint.js";
import { describeMoment, rowsOf } from "./tracks.js";
import { printable } from "./words.js";

const MAX_HEIGHT = 18 * ROW_HEIGHT;
const MIN_SPAN_US = 200;
const MIN_DRAG_PIXELS = 6;
const PIXELS_PER_TICK = 110;
const STEPS_ACROSS = 100;

/** @type {(value: number, least: number, most: number) => number} */
const clamp = (value, least, most) => Math.max(least, Math.min(value, most));

class Timeline {
  /** @param {PackedTimeline} packed */
  constructor(packed) {
    const { rows, holdsOf } = rowsOf(packed);

    this.allRows = this.rows = rows;
    this.holdsOf = holdsOf;
    this.length = Math.max(packed.length, 1);
    this.from = 0;
    this.to = this.length;
    this.cursor = { row: 0, time: this.length / 2 };
    this.isPinned = false;
    this.filter = { text: "", showsIdle: false };

    this.canvas = html("canvas");
    this.painter = new Painter(this.canvas);
    this.labels = html("div", { class: "labels" });
    this.marker = html("div", { class: "marker" });
    this.lanes = html("div", { class: "lanes" }, this.canvas, this.marker);
    this.axis = html("div", { class: "axis", "aria-hidden": "true" });
    this.readout = html("p", { class: "readout", role: "status" }, "Point at a row to read it.");
    this.scroller = html("div", { class: "timeline", tabindex: 0, role: "application",
      "aria-label": "Timeline. Arrows move, plus and minus zoom, and 0 shows all." },
    this.labels, this.lanes);
    this.scroller.style.maxHeight = `${MAX_HEIGHT}px`;
    this.listen();
    this.chooseRows({});
  }

  listen() {
    /** @type {(event: PointerEvent) => number} */
    const timeOf = event => this.from + (this.to - this.from) *
      (event.clientX - this.lanes.getBoundingClientRect().left) / this.lanes.clientWidth;
    /** @type {(event: PointerEvent) => void} */
    const point = event => this.pointAt(
      Math.floor((event.clientY - this.lanes.getBoundingClientRect().top) / ROW_HEIGHT),
      timeOf(event));

    this.lanes.addEventListener("pointermove", event => {
      if (!this.isPinned) point(event);
    });
    this.lanes.addEventListener("pointerdown", down => {
      const { row, time } = this.cursor;

      point(down);

      const pixels = Math.abs(this.cursor.time - time) * this.lanes.clientWidth / (this.to - this.from);
      const isOnPin = this.isPinned && row === this.cursor.row && pixels < MIN_DRAG_PIXELS;

      this.lanes.setPointerCapture(down.pointerId);
      this.lanes.onpointerup = up => {
        const [from, to] = [timeOf(down), timeOf(up)].sort((a, b) => a - b);
        const isDrag = Math.abs(up.clientX - down.clientX) >= MIN_DRAG_PIXELS;

        this.pin(!isDrag && !isOnPin);
        if (isDrag) this.show(from, to - from);
      };
    });
    this.scroller.addEventListener("scroll", () => this.draw());
    this.scroller.addEventListener("keydown", event => this.onKey(event));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.draw());
    onWidth(this.lanes, () => this.draw());
  }

  /** @param {boolean} isPinned then the marker no longer follows the pointer */
  pin(isPinned) {
    this.isPinned = isPinned;
    this.marker.classList.toggle("pinned", isPinned);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { row, time } = this.cursor, step = (this.to - this.from) / STEPS_ACROSS;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.pointAt(row - 1, time),
      ArrowDown: () => this.pointAt(row + 1, time),
      ArrowLeft: () => this.pointAt(row, time - step),
      ArrowRight: () => this.pointAt(row, time + step),
      "+": () => this.zoom(0.5),
      "=": () => this.zoom(0.5),
      "-": () => this.zoom(2),
      Escape: () => this.pin(false),
      0: () => this.show(0, this.length),
    };

    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
    this.marker.scrollIntoView({ block: "nearest" });
  }

  /** @param {{text?: string, showsIdle?: boolean}} change */
  chooseRows(change) {
    const { text, showsIdle } = Object.assign(this.filter, change);

    this.rows = this.allRows.filter(row => row.isLock ||
      (text ? row.label.toLowerCase().includes(text) : showsIdle || !row.isIdle));
    this.labels.replaceChildren(...this.rows.map(({ label, isLock }) =>
      html(isLock ? "strong" : "span", { title: label }, label)));
    if (!this.rows.length) this.labels.append(html("span", {}, text ? "No match" : "All are idle"));
    this.marker.hidden = true;
    this.pin(false);
    this.draw();
  }

  /**
   * @param {number} row
   * @param {number} time
   */
  pointAt(row, time) {
    if (!this.rows.length) return;
    this.cursor = { row: clamp(row, 0, this.rows.length - 1), time: clamp(time, 0, this.length - 1) };
    ({ row, time } = this.cursor);
    if (time < this.from || time > this.to) {
      this.show(time < this.from ? time : time - (this.to - this.from), this.to - this.from);
    }
    this.marker.hidden = false;
    this.marker.style.top = `${row * ROW_HEIGHT}px`;
    this.marker.style.left = `${100 * (time - this.from) / (this.to - this.from)}%`;
    this.readout.textContent = printable(`At ${(time / 1e6).toFixed(3)} s, ` +
      `${this.rows[row].label}: ${describeMoment(this.rows[row], time, this.holdsOf)}.`);
  }

  /**
   * @param {number} from
   * @param {number} span
   */
  show(from, span) {
    const width = Math.min(Math.max(span, MIN_SPAN_US), this.length);

    this.from = clamp(from, 0, this.length - width);
    this.to = this.from + width;
    this.pointAt(this.cursor.row, clamp(this.cursor.time, this.from, this.to));
    this.draw();
  }

  /** @param {number} factor */
  zoom(factor) {
    const { time } = this.cursor;

    this.show(time - (time - this.from) * factor, (this.to - this.from) * factor);
  }

  /** @param {number} spans */
  pan(spans) {
    this.show(this.from + spans * (this.to - this.from), this.to - this.from);
  }

  draw() {
    const { canvas, painter, from, to } = this;
    const width = this.lanes.clientWidth, top = this.scroller.scrollTop;
    const height = Math.min(this.rows.length * ROW_HEIGHT, MAX_HEIGHT);
    const scale = scaleLinear().domain([from / 1e6, to / 1e6]).range([0, width]);
    const ticks = Math.max(Math.floor(width / PIXELS_PER_TICK), 2);

    if (!width) return;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    canvas.style.height = `${height}px`;
    painter.context.scale(devicePixelRatio, devicePixelRatio);
    this.rows.forEach((row, index) => {
      const y = index * ROW_HEIGHT - top;

      if (y <= -ROW_HEIGHT || y >= height) return;
      if (row.isLock) painter.paintLock(row, { from, to, width }, y);
      else painter.paintThread(row, { from, to, width }, y);
    });
    this.axis.replaceChildren(...scale.ticks(ticks).map(seconds => {
      const tick = html("span", {}, `${scale.tickFormat(ticks)(seconds)} s`);

      tick.style.left = `${this.labels.offsetWidth + scale(seconds)}px`;
      return tick;
    }));
  }
}

/** @param {PackedTimeline} packed */
export function timelineView(packed) {
  const timeline = new Timeline(packed);
  const present = new Set(timeline.allRows.flatMap(row => row.waits.map(wait => wait.kind)));
  const key = legend(Object.entries(KINDS).filter(([kind]) => kind === "running" || present.has(kind))
    .map(([kind, { label }]) => [kind, label]));

  key.append(html("li", {}, html("span", { class: "swatch holding" }), "holding a lock"));
  return html("div", {}, key,
    html("div", { class: "tools" },
      button("Zoom in", () => timeline.zoom(0.5)),
      button("Zoom out", () => timeline.zoom(2)),
      button("Earlier", () => timeline.pan(-0.5)),
      button("Later", () => timeline.pan(0.5)),
      button("Whole run", () => timeline.show(0, timeline.length)),
      searchBox("Find a thread", text => timeline.chooseRows({ text })),
      checkbox("Show idle threads", showsIdle => timeline.chooseRows({ showsIdle }))),
    timeline.axis, timeline.scroller, timeline.readout,
    hint("Click to pin a moment, and click it again or press Escape to let go. " +
      "Drag across a stretch to zoom, or use the arrow keys, + and -. " +
      "Where waits are too short to show one by one, a bar's height is their share."));
}
