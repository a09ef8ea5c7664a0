// Where the threads' time went: by kind, and by function.

import { hint, html, section, table } from "./dom.js";
import { timeBar } from "./kinds.js";
import { duration, percent, sum } from "./words.js";

/** Of the run. Less is timers waking up, whose shares would only mislead. */
const MIN_WORK = 0.01;

/**
 * @param {string} heading
 * @param {Method[]} methods
 */
function methodTable(heading, methods) {
  return methods.length > 0 && html("figure", { class: "methods" }, table(["Time", heading],
    methods.map(({ place, seconds }) => [duration(seconds), html("code", {}, place)])));
}

/** @param {Profile} profile */
export function workingTime({ time: { idle = 0, ...work }, activity, timeline }) {
  const worked = sum(Object.values(work));
  const isIdle = worked < MIN_WORK * Math.min(timeline.length / 1e6, idle);

  return idle + worked > 0 && section("time", "Where the working time went",
    ...isIdle
      ? [html("p", {}, `The threads were idle${worked ? `, but for ${duration(worked)} in all` : ""}.`)]
      : [timeBar(work), hint(`That is of ${duration(worked)}, and leaves out idle time, ` +
        `which was ${percent(idle / (idle + worked))} of all.`)],
    methodTable("Running in", activity.running),
    methodTable("Blocked, and not idle, in", activity.blocked),
    activity.heap &&
      html("p", { class: "heap" }, activity.heap.replace(/ {4}/, ": ").replace(/ {3}/g, "; ")));
}
