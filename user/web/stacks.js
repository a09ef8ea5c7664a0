// A stack, with a mark wherever frames are left out.

import { html } from "./dom.js";
import { counted } from "./words.js";

/** @param {number | undefined} count */
function gap(count) {
  return count ? html("li", { class: "hint" }, `… ${counted(count, "frame")} left out`) : null;
}

/**
 * @param {string} title
 * @param {Frame[] | undefined} stack
 */
export function stackOf(title, stack) {
  if (!stack || !stack.length) return null;
  return html("div", {}, html("h4", {}, title), html("ol", { class: "stack" },
    ...stack.flatMap(frame => [
      html("li", {}, html("code", {}, frame.function), " ",
        frame.file && html("small", {}, frame.file, frame.line !== null && `:${frame.line}`)),
      gap(frame.callers_left_out)])));
}

/**
 * The stacks in a finding's evidence.
 * @param {Evidence} evidence
 * @param {number} mostOthers
 */
export function evidenceStacks({ taken_at, suspects = [], other_threads = [] }, mostOthers) {
  return [
    stackOf("The lock was taken at", taken_at),
    ...suspects.map(({ name, reason, stack }) => stackOf(`"${name}" is a suspect, since ${reason}`, stack)),
    ...other_threads.slice(0, mostOthers).map(({ name, stack }) => stackOf(`Also at work: "${name}"`, stack)),
  ];
}

/** @param {Finding & {evidence: Evidence}} finding */
export function holdingVerb({ evidence, subject, kind }) {
  if (evidence.writes) return "Written by";
  return subject.address || kind === "pool_exhaustion" ? "Held by" : "Caused by";
}
