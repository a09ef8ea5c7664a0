// What a server's stalled or saturated workers do, and how much work waits for them.

import { hint, html, table } from "./dom.js";
import { amount, counted, duration, sum } from "./words.js";

const MAX_ROWS = 6;
/** Any other is shown by its name in the JSON report. */
const WAITS = new Map([
  ["socket", "a socket"],
  ["http", "an HTTP call"],
  ["query", "a query"],
  ["future", "a future"],
  ["latch", "a latch"],
  ["own_queue", "tasks queued behind them"],
  ["sleep", "a sleep"],
  ["running", "their own code"],
]);

/** @param {StuckOn} stuck */
function rowOf({ what, threads, peer, place, detail }) {
  return [amount(threads),
    detail && !peer ? detail : html("span", {}, WAITS.get(what) || what.replace(/_/g, " "),
      peer && " to ", peer && html("code", {}, peer)),
    place && html("code", {}, place)];
}

/**
 * @param {StuckOn[]} groups
 * @param {string} heading
 * @param {string} caption
 */
function workersFigure(groups, heading, caption) {
  const rows = [...groups].sort((a, b) => b.threads - a.threads);
  const rest = sum(rows.slice(MAX_ROWS).map(({ threads }) => threads));

  return rows.length > 0 && html("figure", { class: "stall" },
    html("figcaption", {}, caption),
    table(["Workers", heading, "In"], rows.slice(0, MAX_ROWS).map(rowOf)),
    rest > 0 && hint(`And ${counted(rest, "more worker")}, ${heading.toLowerCase()} other things.`));
}

/** @param {Evidence} evidence */
function behind({ queued, waiting_clients }) {
  if (waiting_clients) return `, with ${counted(waiting_clients, "client")} waiting`;
  if (typeof queued !== "number") return "";
  return `, with ${queued ? counted(queued, "task") : "nothing"} queued`;
}

/** @param {Evidence} evidence */
export function stallFigure(evidence) {
  const { workers, stuck_on = [] } = evidence;
  const count = workers || sum(stuck_on.map(({ threads }) => threads));

  return workersFigure(stuck_on, "Stuck on", `${counted(count, "worker")} stuck${behind(evidence)}`);
}

/** @param {Evidence} evidence */
export function saturationFigure(evidence) {
  const { workers = 0, client_wait_seconds = 0, stuck_on = [] } = evidence;

  return workersFigure(stuck_on, "Busy with", `${counted(workers, "worker")} busy` +
    `${behind(evidence)} for about ${duration(client_wait_seconds)}`);
}

/** @param {Evidence} evidence */
export function stuckFigure({ stuck_on = [] }) {
  return html("figure", { class: "stall" },
    table(["Threads", "Stuck on", "In"], stuck_on.slice(0, MAX_ROWS).map(rowOf)));
}
