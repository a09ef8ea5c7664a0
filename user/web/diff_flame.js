// A differential flame graph: the stacks of two runs in one tree, coloured by how each changed.

import { button, hint, html, searchBox } from "./dom.js";
import { KINDS } from "./kinds.js";
import { printable, sum } from "./words.js";

/**
 * @typedef {object} Branch
 * @property {string} name
 * @property {Branch | null} parent
 * @property {Map<string, Branch>} children
 * @property {number[]} rates the mean number of waiting threads, before and after
 * @property {number} width
 */

/** As style/flame.css has it. */
const ROW_PIXELS = 24;
const MIN_SHARE = 0.002;
/** Stacks are sampled, so a smaller change may be chance. */
const MIN_FACTOR = 1.5;
const MIN_RATE = 0.05;

/**
 * @param {string} name
 * @param {Branch | null} parent
 * @returns {Branch}
 */
function branchOf(name, parent) {
  const branch = (parent && parent.children.get(name)) ||
    { name, parent, children: new Map(), rates: [0, 0], width: 0 };

  if (parent) parent.children.set(name, branch);
  return branch;
}

/**
 * Each stack is as wide as in the run where it cost more, so that what is gone still shows.
 * @param {Branch} branch
 * @returns {number}
 */
function measure(branch) {
  const children = [...branch.children.values()];
  const own = branch.rates.map((rate, side) => rate - sum(children.map(child => child.rates[side])));

  branch.width = Math.max(0, ...own) + sum(children.map(measure));
  return branch.width;
}

/**
 * @param {DiffRun[]} runs
 * @param {"waiters" | "holders"} view
 */
function merge(runs, view) {
  const root = branchOf("all", null);

  runs.forEach((run, side) => {
    const branches = [root];

    for (const [parent, name, microseconds] of run[view]) {
      const branch = branchOf(parent ? name : KINDS[name].label, branches[parent]);
      const rate = microseconds / 1e6 / run.seconds;

      branch.rates[side] += rate;
      if (!parent) root.rates[side] += rate;
      branches.push(branch);
    }
  });
  measure(root);
  return root;
}

/**
 * From -1 for gone to 1 for new.
 * @param {Branch} branch
 */
function shiftOf({ rates: [before, after] }) {
  const larger = Math.max(before, after);

  return Math.abs(after - before) < MIN_RATE || larger < MIN_FACTOR * Math.min(before, after)
    ? 0 : (after - before) / larger;
}

/** @param {Branch} branch */
function describe({ name, rates: [before, after] }) {
  return printable(`${name}: ${before.toFixed(2)} threads waiting before, ${after.toFixed(2)} after`);
}

class DifferentialFlame {
  /** @param {Branch} root */
  constructor(root) {
    this.zoomed = root;
    this.search = "";
    /** @type {Map<Branch, HTMLElement>} */
    this.bars = new Map();
    this.canvas = html("div");
    this.readout = html("p", { class: "readout", role: "status" });
    this.draw();
  }

  /**
   * @param {Branch} branch
   * @param {number} row
   * @param {number} left like `share`, a part of the whole width
   * @param {number} share
   */
  place(branch, row, left, share) {
    const shift = shiftOf(branch), mark = shift > 0 ? "▲ " : shift < 0 ? "▼ " : "";
    const bar = button(mark + branch.name, () => this.zoom(branch), { title: describe(branch) });

    Object.assign(bar.style,
      { top: `${row * ROW_PIXELS}px`, left: `${100 * left}%`, width: `${100 * share}%` });
    if (shift && !this.search) {
      bar.style.background = `rgba(${shift > 0 ? "235, 60, 50" : "40, 120, 240"}, ${0.55 * Math.abs(shift)})`;
    }
    bar.classList.toggle("match", Boolean(this.search) && branch.name.toLowerCase().includes(this.search));
    bar.onpointerenter = bar.onfocus = () => { this.readout.textContent = describe(branch); };
    this.bars.set(branch, bar);
  }

  /**
   * @param {Branch} branch
   * @param {number} row
   * @param {number} left
   * @returns {number} the rows that are then in use
   */
  placeTree(branch, row, left) {
    let rows = row + 1;

    this.place(branch, row, left, branch.width / this.zoomed.width);
    for (const child of [...branch.children.values()].sort((a, b) => b.width - a.width)) {
      const share = child.width / this.zoomed.width;

      if (share >= MIN_SHARE) rows = Math.max(rows, this.placeTree(child, row + 1, left));
      left += share;
    }
    return rows;
  }

  draw() {
    const callers = [];

    for (let caller = this.zoomed.parent; caller; caller = caller.parent) callers.unshift(caller);
    this.bars.clear();
    callers.forEach((caller, row) => this.place(caller, row, 0, 1));
    this.canvas.style.height = `${this.placeTree(this.zoomed, callers.length, 0) * ROW_PIXELS}px`;
    this.canvas.className = this.search ? "searching" : "";
    this.canvas.replaceChildren(...this.bars.values());
    this.readout.textContent = this.search && !this.canvas.querySelector(".match")
      ? "No bar in sight matches." : describe(this.zoomed);
  }

  /** @param {Branch} branch */
  zoom(branch) {
    this.zoomed = branch;
    this.draw();
    /** @type {HTMLElement} */ (this.bars.get(branch)).focus();
  }
}

/**
 * @param {DiffRun} before
 * @param {DiffRun} after
 * @param {"waiters" | "holders"} view
 */
export function differentialFlame(before, after, view) {
  const root = merge([before, after], view), flame = new DifferentialFlame(root);
  const find = searchBox("Find a function", text => {
    flame.search = text;
    flame.zoomed = root;
    flame.draw();
  });

  return html("div", {},
    hint("Each bar is a function, below its caller. Red ▲ is more waiting than before, and " +
      "blue ▼ is less. A stack is as wide as in the run where it cost more. Click a bar to zoom."),
    html("div", { class: "tools" }, find, button("Reset zoom", () => flame.zoom(root))),
    html("div", { class: "flame" }, flame.canvas), flame.readout);
}
