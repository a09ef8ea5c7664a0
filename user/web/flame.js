// A flame graph, with callers on top. Its bars are buttons, so the keyboard reaches them.

import { hierarchy, partition } from "d3-hierarchy";

import { button, checkbox, html, searchBox } from "./dom.js";
import { KINDS, swatch } from "./kinds.js";
import { duration, percent, printable, sum } from "./words.js";

/** @typedef {{name: string, kind: string, self: number, isOwn: boolean, children: Call[]}} Call */
/** @typedef {import("d3-hierarchy").Cell<Call>} Cell */

const BAR_HEIGHT = 24, ROWS_BELOW = 3;
/** Of the width in sight: about two pixels. */
const MIN_WIDTH = 0.002;

/**
 * @param {PackedFlame} packed
 * @param {string} prefix for the name of each kind
 * @returns {Call[]} one for each kind of wait
 */
function unpack(packed, prefix) {
  /** @type {Call[]} */
  const calls = [{ name: "", kind: "", self: 0, isOwn: false, children: [] }];

  for (const [parent, name, microseconds, isOwn] of packed) {
    const call = { name: parent ? name : prefix + KINDS[name].label, kind: parent ? "" : name,
      self: microseconds, isOwn: Boolean(isOwn), children: [] };

    calls[parent].children.push(call);
    calls[parent].self -= microseconds;
    calls.push(call);
  }
  return calls[0].children;
}

/** @param {Call[]} children */
function layOut(children) {
  return partition()(hierarchy({ name: "all", kind: "", self: 0, isOwn: false, children })
    .sum(call => Math.max(call.self, 0)).sort((a, b) => b.value - a.value));
}

/**
 * The time in stacks that pass through the program's own code, from here down.
 * @param {Cell} cell
 * @returns {number}
 */
function ownTime(cell) {
  return cell.data.isOwn ? cell.value : sum((cell.children || []).map(ownTime));
}

class Flame {
  /** @param {Call[]} calls */
  constructor(calls) {
    this.root = this.zoomed = layOut(calls);
    this.search = "";
    /** @type {Map<Cell, HTMLElement>} */
    this.bars = new Map();
    this.canvas = html("div");
    this.scroller = html("div", { class: "flame" }, this.canvas);
    this.readout = html("p", { class: "readout", role: "status" });
    this.matches = html("span", { class: "matches", role: "status" });
    this.draw();
  }

  /** @param {Cell} cell */
  describe({ data, value }) {
    return `${data.name}: ${duration(value / 1e6)}, ${percent(value / this.root.value)}`;
  }

  /** @param {Cell} cell */
  isMatch(cell) {
    return Boolean(this.search) && cell.depth > 0 &&
      cell.data.name.toLowerCase().includes(this.search);
  }

  /**
   * A recursion counts once.
   * @param {Cell} cell
   * @returns {number}
   */
  matchedTime(cell) {
    if (!this.search) return 0;
    if (this.isMatch(cell)) return cell.value;
    return sum((cell.children || []).map(child => this.matchedTime(child)));
  }

  /** @param {Cell} cell */
  barOf(cell) {
    const { x0, x1 } = this.zoomed, { name, kind, isOwn } = cell.data;
    const left = Math.max((cell.x0 - x0) / (x1 - x0), 0);
    const bar = button(name, () => this.zoom(cell), { tabindex: -1, title: this.describe(cell) });
    const read = () => { this.readout.textContent = printable(this.describe(cell)); };

    if (kind) bar.prepend(swatch(kind));
    bar.classList.toggle("own", isOwn);
    bar.classList.toggle("match", this.isMatch(cell));
    bar.style.top = `${cell.depth * BAR_HEIGHT}px`;
    bar.style.left = `${100 * left}%`;
    bar.style.width = `${100 * (Math.min((cell.x1 - x0) / (x1 - x0), 1) - left)}%`;
    bar.addEventListener("pointerenter", read);
    bar.addEventListener("focus", read);
    bar.addEventListener("keydown", event => this.onKey(event, cell));
    return bar;
  }

  draw() {
    const { root, zoomed } = this;
    const cells = zoomed.ancestors().reverse();

    for (let at = zoomed.depth; at < cells.length; at++) {
      cells.push(...(cells[at].children || []).filter(child =>
        child.value >= MIN_WIDTH * zoomed.value || this.matchedTime(child) > 0));
    }
    this.bars = new Map(root.value ? cells.map(cell => [cell, this.barOf(cell)]) : []);
    this.canvas.replaceChildren(...this.bars.values());
    this.canvas.style.height = `${root.value && (cells[cells.length - 1].depth + 1) * BAR_HEIGHT}px`;
    this.canvas.classList.toggle("searching", Boolean(this.search));
    this.readout.textContent = root.value ? printable(this.describe(zoomed))
      : "They did not wait for anything but work or a CPU.";
    this.matches.textContent = !this.search ? ""
      : this.matchedTime(root) ? `Matches ${percent(this.matchedTime(root) / root.value)}` : "No match";
    this.select(zoomed);
  }

  /**
   * Makes it the one bar that Tab stops at.
   * @param {Cell} cell
   */
  select(cell) {
    this.bars.forEach((bar, other) => { bar.tabIndex = other === cell ? 0 : -1; });
  }

  /** @param {Cell | null | undefined} cell */
  focus(cell) {
    const bar = cell && this.bars.get(cell);

    if (!bar) return;
    this.select(cell);
    bar.focus();
  }

  /**
   * Scrolls to the first match, or else to the program's innermost frame on the widest path, with
   * its callers above it and a few of its callees below.
   */
  reveal() {
    let cell = this.zoomed;

    while (cell.children && !this.isMatch(cell)) {
      const isInOwn = cell.ancestors().some(({ data }) => data.isOwn);
      const weights = cell.children.map(child => isInOwn ? child.value : ownTime(child));
      const heaviest = weights.indexOf(weights.reduce((a, b) => Math.max(a, b)));

      cell = cell.children.find(child => this.matchedTime(child) > 0) || cell.children[heaviest];
    }

    const drawn = cell.ancestors().filter(one => this.bars.has(one));
    const { depth } = this.isMatch(cell) ? cell : drawn.find(({ data }) => data.isOwn) || drawn[0] || cell;

    this.scroller.scrollTop = (depth + 1 + ROWS_BELOW) * BAR_HEIGHT - this.scroller.clientHeight;
  }

  /**
   * Zooms out if some match lies outside the zoom, since the share that is reported is of all.
   * @param {string} text
   */
  find(text) {
    this.search = text;

    const inSight = this.zoomed.ancestors().reverse().find(cell => this.isMatch(cell)) || this.zoomed;

    if (this.matchedTime(inSight) < this.matchedTime(this.root)) this.zoomed = this.root;
    this.draw();
    this.reveal();
  }

  /** @param {Cell} cell */
  zoom(cell) {
    this.zoomed = cell;
    this.draw();
    this.focus(cell);
  }

  /**
   * @param {KeyboardEvent} event
   * @param {Cell} cell
   */
  onKey(event, cell) {
    const level = [...this.bars.keys()].filter(other => other.depth === cell.depth);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.focus(cell.parent),
      ArrowDown: () => this.focus(cell.children && cell.children[0]),
      ArrowLeft: () => this.focus(level[level.indexOf(cell) - 1]),
      ArrowRight: () => this.focus(level[level.indexOf(cell) + 1]),
      Escape: () => this.zoom(this.root),
    };

    if (!(event.key in actions) || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  }
}

/**
 * @param {PackedFlame} waits
 * @param {PackedFlame | null} idle null if the graph has no such time to offer
 * @param {string} prefix for the name of each kind of wait
 */
export function flameGraph(waits, idle, prefix) {
  const flame = new Flame(unpack(waits, prefix));

  requestAnimationFrame(() => flame.reveal());
  return html("div", {},
    html("div", { class: "tools" },
      searchBox("Find a function", text => flame.find(text)),
      button("Reset zoom", () => flame.zoom(flame.root)),
      idle && checkbox("Show idle time", isOn => {
        flame.root = flame.zoomed = layOut([...unpack(waits, prefix), ...unpack(isOn ? idle : [], prefix)]);
        flame.draw();
        flame.reveal();
      }),
      flame.matches),
    flame.scroller, flame.readout,
    html("p", { class: "hint" },
      "Bold is the program's own code. Click or press Enter to zoom, and Escape to go back."));
}
