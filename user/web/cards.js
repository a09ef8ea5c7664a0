// A finding in the report, with its culprit, its stacks and any picture of its own.

import { cacheLineFigure } from "./cache_line.js";
import { hint, html } from "./dom.js";
import { findingCard } from "./finding.js";
import { memoryFigure } from "./memory.js";
import { poolFigure } from "./pool.js";
import { evidenceStacks, holdingVerb, stackOf } from "./stacks.js";
import { counted, duration, percent } from "./words.js";
import { saturationFigure, stallFigure, stuckFigure } from "./workers.js";

/** Anything smaller would be noise beside the first. */
const MIN_SHARE = 0.05;
const MAX_OTHER_THREADS = 6;

/** @param {Card} card */
function culprits(card) {
  const shown = card.holders.filter((fold, index) =>
    (!index && card.kind !== "cpu_starvation") ||
    card.kind === "deadlock" || fold.seconds >= MIN_SHARE * card.lostSeconds);

  if (!shown.length) {
    return card.evidence.holder_unknown && hint(`Holder unknown: ${card.evidence.holder_unknown}.`);
  }
  return html("ul", { class: "culprits" }, ...shown.map(fold => html("li", {},
    `${holdingVerb(card)} `, html("strong", {}, fold.names),
    fold.place && " in ", fold.place && html("code", {}, fold.place),
    fold.activity && `, ${fold.activity}`,
    card.kind !== "deadlock" && `: ${percent(Math.min(fold.seconds / card.lostSeconds, 1))} of it`)),
  card.kind === "deadlock" && card.holdersLeftOut > 0 && html("li", {}, `and ${card.holdersLeftOut} more`));
}

/** @param {Card} card */
function stacks(card) {
  const { other_threads = [] } = card.evidence;
  /** @type {(verb: string) => (fold: Fold) => HTMLElement | null} */
  const describe = verb => fold =>
    stackOf(`${verb} ${fold.names} (${duration(fold.seconds)})`, fold.stack);
  const parts = [
    ...card.holders.map(describe(holdingVerb(card))),
    card.holdersLeftOut > 0 && hint(`${holdingVerb(card)} ${counted(card.holdersLeftOut, "more thread")}.`),
    ...evidenceStacks(card.evidence, MAX_OTHER_THREADS),
    ...card.kind === "blocked_event_loop" ? [] :
      card.waiters.map(describe(card.evidence.writes ? "Stalled:" : "Waiting:")),
    card.waitersLeftOut > 0 &&
      hint(`And ${counted(card.waitersLeftOut, "more waiting thread")}: see --format json.`),
  ];

  return parts.some(Boolean) && html("details", {},
    html("summary", {}, "Stacks, innermost frame first"), html("div", { class: "stacks" }, ...parts),
    other_threads.length > MAX_OTHER_THREADS &&
      hint(`And ${other_threads.length - MAX_OTHER_THREADS} more at work: see --format json.`));
}

/** @param {Card} card */
export function cardOf(card) {
  return findingCard(card, card.chain && hint(`Chain: ${card.chain}`), culprits(card),
    card.evidence.writes && cacheLineFigure(card),
    card.evidence.curve && memoryFigure(card.evidence),
    card.kind === "pool_exhaustion" && poolFigure(card),
    card.kind === "stalled_workers" && stallFigure(card.evidence),
    card.kind === "stuck_threads" && stuckFigure(card.evidence),
    card.kind === "saturated_workers" && saturationFigure(card.evidence),
    stacks(card));
}
