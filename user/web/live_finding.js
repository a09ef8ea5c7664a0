// One of the daemon's findings in full, with its chain and its stacks.

import { ask } from "./ask.js";
import { hint, html, section } from "./dom.js";
import { findingCard } from "./finding.js";
import { evidenceStacks, holdingVerb, stackOf } from "./stacks.js";
import { counted, duration, list, moment, sum } from "./words.js";

const MAX_STACKS = 12, MAX_NAMES = 3;
/** Before and after a finding opens. */
const AROUND_SECONDS = 15;

/**
 * Trouble that comes back has the same id, so the time tells its occasions apart.
 * @param {Finding} finding
 */
export function findingKey({ id, opened_at }) {
  return `${id}-${String(opened_at).replace(/\D/g, "")}`;
}

/** @param {Finding} finding */
export function lifetime({ opened_at, closed_at }) {
  return html("small", {}, `Opened at ${moment(String(opened_at))}`,
    closed_at && `, closed at ${moment(closed_at)}`);
}

/** @param {Finding} finding */
function pastLink({ opened_at, pid }) {
  const since = new Date(Date.parse(String(opened_at)) - 1000 * AROUND_SECONDS).toISOString();

  return html("a", { href: `#past=${since}/${2 * AROUND_SECONDS}s/${pid}` }, "Report of how it began");
}

/** @param {Participant[]} participants */
function countThreads(participants) {
  return sum(participants.map(({ threads, count }) => Math.max(threads || 1, count || 1)));
}

/**
 * Threads that share a stack are shown once.
 * @param {string} verb
 * @param {Participant[]} participants
 * @param {number} total of threads, if the list has been cut
 */
function foldedStacks(verb, participants, total) {
  /** @type {Map<string, Participant[]>} */
  const byStack = new Map();

  for (const one of participants) {
    const key = JSON.stringify(one.stack), fold = byStack.get(key) || [];

    fold.push(one);
    byStack.set(key, fold);
  }

  const folds = [...byStack.values()].slice(0, MAX_STACKS);
  const rest = Math.max(total, countThreads(participants)) - countThreads(folds.flat());

  return [...folds.map(fold => {
    const names = fold.slice(0, MAX_NAMES).map(({ name }) => `"${name}"`);
    const more = countThreads(fold) - names.length;
    const title = `${verb} ${list(more ? [...names, `${more} more`] : names, Infinity)} ` +
      `(${duration(sum(fold.map(({ seconds }) => seconds)))})`;

    return stackOf(title, fold[0].stack) ||
      html("div", {}, html("h4", {}, title), hint("No stack was caught."));
  }), rest > 0 && hint(`${verb} ${counted(rest, "more thread")}, at other places.`)];
}

/** @param {Hop} hop */
function hopItem({ name, pid, process, state, waits_for, stack }) {
  const title = `"${name}" of ${process}${pid ? `, pid ${pid}` : ""}${state ? `, ${state}` : ""}` +
    (waits_for ? `, waits for ${waits_for.name}` : "");

  return html("li", {}, stackOf(title, stack) || html("h4", {}, title));
}

/**
 * @param {string} key from findingKey(), or an id alone
 * @param {Finding[]} briefs the overview's, which have the titles
 */
export async function findingView(key, briefs) {
  const isRecent = briefs.some(one => findingKey(one) === key || one.id === key);
  /** @type {{findings: FullFinding[]}} */
  const { findings } = JSON.parse(await ask(isRecent ? "findings" : "findings?since=7d"));
  const finding = findings.find(one => findingKey(one) === key || one.id === key);

  if (!finding) return [hint("The daemon no longer has this finding.")];

  const { chain, evidence, holders, waiters, folded = { waiters: 0, holders: 0 } } = finding;
  const { title } = briefs.find(({ id }) => id === finding.id) || { title: finding.kind.replace(/_/g, " ") };

  document.title = `${title} - waitwho`;
  return [
    findingCard({ ...finding, title },
      evidence.holder_unknown && hint(`Holder unknown: ${evidence.holder_unknown}.`),
      html("div", { class: "tools" }, pastLink(finding), lifetime(finding))),
    chain.length > 1 && section("chain", "Chain", hint("Each waits for what the next one has."),
      html("ol", {}, ...chain.map(hopItem))),
    section("stacks", "Stacks, innermost frame first", html("div", { class: "stacks" },
      ...foldedStacks(holdingVerb(finding), holders, folded.holders),
      ...evidenceStacks(evidence, Infinity),
      ...foldedStacks(evidence.writes ? "Stalled:" : "Waiting:", waiters, folded.waiters))),
  ];
}
