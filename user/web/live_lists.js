// The live page's lists: findings, workloads and kept reports.

import { button, hint, html, section } from "./dom.js";
import { findingCard } from "./finding.js";
import { forgetReport, keptReports } from "./kept_reports.js";
import { timeBar } from "./kinds.js";
import { findingKey, lifetime } from "./live_finding.js";
import { profileButton } from "./live_profile.js";
import { counted, duration, sum, workloadName } from "./words.js";

const MAX_WORKLOADS = 50, MAX_BUTTONS = 12, MAX_CLOSED = 20;
/** In seconds for each second. Less is not worth a bar. */
const MIN_LOSS = 0.001;

/**
 * Seconds lost for each second, so that a young process ranks fairly.
 * @param {Standing} process
 */
function lossOf({ lost_seconds, watched_seconds }) {
  return sum(Object.values(lost_seconds)) / Math.max(watched_seconds, 1);
}

/** @param {Standing[]} processes */
function workloadRow(processes) {
  const loss = sum(processes.map(lossOf)), [first] = processes;
  const threads = sum(processes.map(process => process.threads));
  const doubted = processes.find(process => process.verdict === "unsure");
  /** @type {SecondsByKind} */
  const lost = {};

  for (const [kind, seconds] of processes.flatMap(one => Object.entries(one.lost_seconds))) {
    lost[kind] = (lost[kind] || 0) + seconds;
  }
  return html("li", { class: "workload", id: `workload-${Math.min(...processes.map(({ pid }) => pid))}` },
    html("h3", {}, `${workloadName(first)} `, html("small", {},
      `${first.runtime}, ${counted(processes.length, "process")}, ${counted(threads, "thread")}`)),
    (loss >= MIN_LOSS || !doubted) &&
      html("p", {}, loss < MIN_LOSS ? "Loses next to nothing" : `Loses ${duration(loss)} each second`),
    doubted && html("p", { class: "unsure" },
      `Cannot tell whether pid ${doubted.pid} is well. ${doubted.unsure_because.join(" ")}`),
    loss >= MIN_LOSS && timeBar(lost),
    html("div", { class: "tools" },
      ...processes.slice(0, MAX_BUTTONS).map(({ pid }) => profileButton(pid, "workload")),
      processes.length > MAX_BUTTONS && `and ${processes.length - MAX_BUTTONS} more: search by pid`));
}

/** @param {Standing[]} processes */
function workloadList(processes) {
  /** @type {Map<string, Standing[]>} */
  const groups = new Map();
  // Rounded, so that the quiet ones do not keep changing places under the pointer.
  /** @type {(group: Standing[]) => number} */
  const rank = group => Math.round(sum(group.map(lossOf)) / MIN_LOSS / 10);

  for (const process of [...processes].sort((a, b) => rank([b]) - rank([a]) || a.pid - b.pid)) {
    const key = `${workloadName(process)}\n${process.runtime}`;

    groups.set(key, [...groups.get(key) || [], process]);
  }

  const ranked = [...groups.values()].sort((a, b) => rank(b) - rank(a));

  return [html("ol", {}, ...ranked.slice(0, MAX_WORKLOADS).map(workloadRow)),
    hint(ranked.length > MAX_WORKLOADS && `And ${ranked.length - MAX_WORKLOADS} more: search by name.`)];
}

/**
 * @param {Finding} finding
 * @param {Standing[]} processes
 */
function briefCard(finding, processes) {
  const key = findingKey(finding);
  const card = findingCard(finding, null, html("div", { class: "tools" },
    html("a", { href: `#finding=${key}` }, "Stacks and chain"),
    processes.some(({ pid }) => pid === finding.pid) && profileButton(finding.pid, key),
    lifetime(finding)));

  card.id = `finding-${key}`;
  return card;
}

/**
 * A list that a search has emptied must not read as good news.
 * @param {number} shown
 * @param {number} all
 * @param {string} noun
 */
function remainder(shown, all, noun) {
  return hint(!all && "None.", shown < all && `The search hides ${counted(all - shown, noun)}.`);
}

/**
 * @param {(string | number | undefined)[]} texts
 * @param {string} search in lower case; each of its words must be there
 */
function matches(texts, search) {
  const text = texts.join(" ").toLowerCase();

  return search.split(/\s+/).every(word => text.includes(word));
}

/**
 * @param {Overview} overview
 * @param {string} search
 * @param {() => void} redraw
 */
export function overviewLists({ processes, findings, unsure_because }, search, redraw) {
  const found = findings.filter(one => matches([workloadName(one), one.process, one.pid, one.id, one.kind,
    one.title, one.severity, one.summary, one.subject.name, ...one.thread_names || []], search));
  const workloads = processes.filter(one => found.some(({ pid }) => pid === one.pid) ||
    matches([workloadName(one), one.process, one.pid, one.runtime], search));
  /** @type {(state: string, most: number) => HTMLElement[]} */
  const findingList = (state, most) => {
    const shown = found.filter(one => one.state === state);

    return [...shown.slice(0, most).map(one => briefCard(one, processes)),
      hint(shown.length > most && `And ${shown.length - most} more: search for them.`),
      remainder(shown.length, findings.filter(one => one.state === state).length, `${state} finding`)];
  };
  const isBlind = !processes.length && !findings.some(({ state }) => state === "open");

  return [
    section("open", "Open findings", ...isBlind
      ? unsure_because.map(reason => html("p", { class: "card warning" }, reason))
      : findingList("open", Infinity)),
    section("workloads", "Workloads, by time lost",
      hint("What their threads together lost to locks, the GVL or GIL, pools, garbage " +
        "collection, cache lines and a lack of CPU, over the last 15 to 20 seconds."),
      ...workloadList(workloads), remainder(workloads.length, processes.length, "process")),
    section("closed", "Recent findings", ...findingList("closed", MAX_CLOSED)),
    ...keptReports().length ? [section("reports", "Reports kept in this browser",
      ...keptReports().map(({ key, label }) => html("div", { class: "tools" },
        html("a", { href: `#report=${key}` }, label),
        button("Delete", () => forgetReport(key).then(redraw), { id: `delete-${key}` }))))] : [],
  ];
}
