// A connection pool's slots, and what has become of each.

import { hint, html } from "./dom.js";
import { amount, counted, sum } from "./words.js";

const MAX_BOXES = 50;

/**
 * The counts come from a running program, so they need not add up.
 * @param {Evidence} evidence
 */
function groupsOf({ size, in_use, dead_holders, unaccounted }) {
  const used = Math.max(in_use || 0, 0);
  const dead = Math.min(Math.max(dead_holders || 0, 0), used);
  const missing = Math.min(Math.max(unaccounted || 0, 0), used - dead);

  return [
    { state: "used", count: used - dead - missing, label: "in use" },
    { state: "dead", count: dead, label: "kept by a dead thread" },
    { state: "unaccounted", count: missing, label: "with no holder found" },
    { state: "spare", count: (size || 0) - used, label: "not in use" },
  ].filter(({ count }) => count > 0);
}

/** @param {string} state */
function slot(state) {
  return html("i", { class: `slot ${state}` });
}

/** @param {Card} card */
export function poolFigure({ evidence, subject }) {
  const noun = subject.name.startsWith("Semaphore") ? "permit" : "connection";
  const { size, in_use } = evidence;

  if (!size || size < 0) return null;
  if (typeof in_use !== "number") return hint(`The pool's size is ${amount(size)}.`);

  const groups = groupsOf(evidence);
  const perBox = Math.ceil(sum(groups.map(({ count }) => count)) / MAX_BOXES);
  const story = `${amount(in_use)} of ${counted(size, noun)} taken`;

  return html("figure", { class: "pool" }, html("figcaption", {}, story),
    html("div", { class: "slots", "aria-hidden": "true" }, ...groups.flatMap(({ state, count }) =>
      Array.from({ length: Math.ceil(count / perBox) }, () => slot(state)))),
    html("ul", { class: "legend" }, ...groups.map(({ state, count, label }) =>
      html("li", {}, slot(state), `${amount(count)} ${label}`))),
    perBox > 1 && hint(`A box stands for up to ${counted(perBox, noun)}.`));
}
