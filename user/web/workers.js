// What a server's stalled workers wait for, and how much work waits for them.

import { hint, html, table } from "./dom.js";
import { amount, counted, sum } from "./words.js";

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
]);

/** @param {StuckOn} stuck */
function rowOf({ what, threads, peer, place, detail }) {
  return [amount(threads),
    detail && !peer ? detail : html("span", {}, WAITS.get(what) || what.replace(/_/g, " "),
      peer && " to ", peer && html("code", {}, peer)),
    place && html("code", {}, place)];
}

/** @param {Evidence} evidence */
export function stallFigure({ workers, queued, stuck_on = [] }) {
  const rows = [...stuck_on].sort((a, b) => b.threads - a.threads);
  const rest = sum(rows.slice(MAX_ROWS).map(({ threads }) => threads));

  return rows.length > 0 && html("figure", { class: "stall" },
    html("figcaption", {},
      `${counted(workers || sum(rows.map(({ threads }) => threads)), "worker")} stuck`,
      typeof queued === "number" && `, with ${queued ? counted(queued, "task") : "nothing"} queued`),
    table(["Workers", "Stuck on", "In"], rows.slice(0, MAX_ROWS).map(rowOf)),
    rest > 0 && hint(`And ${counted(rest, "more worker")}, stuck on other things.`));
}

/** @param {Evidence} evidence */
export function stuckFigure({ stuck_on = [] }) {
  return html("figure", { class: "stall" },
    table(["Threads", "Stuck on", "In"], stuck_on.slice(0, MAX_ROWS).map(rowOf)));
}
