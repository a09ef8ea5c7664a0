// The daemon's page. Its addresses are relative, so that it works behind any forwarding.

import { button, checkbox, hint, html, mainElement, searchBox, section } from "./dom.js";
import { findingCard } from "./finding.js";
import { timeBar } from "./kinds.js";
import { counted, duration, moment, sum, workloadName } from "./words.js";

const REFRESH_MS = 2000, TIMEOUT_MS = 10000;
const PROFILE_SECONDS = 10;
const MAX_WORKLOADS = 50, MAX_BUTTONS = 12, MAX_CLOSED = 20;
/** In seconds for each second. Less is not worth a bar. */
const MIN_LOSS = 0.001;

const status = html("p", { class: "hint", id: "status" }, "Loading…");
const progress = html("p", { class: "progress", role: "status" });
const lists = { open: html("div"), workloads: html("div"), closed: html("div") };
/** @type {Overview} */
let overview = { verdict: "unsure", unsure_because: [], processes: [], findings: [] };
let search = "", isPaused = false;

/**
 * Seconds lost for each second, so that a young process ranks fairly.
 * @param {Standing} process
 */
function lossOf({ lost_seconds, watched_seconds }) {
  return sum(Object.values(lost_seconds)) / Math.max(watched_seconds, 1);
}

/**
 * @param {number} pid
 * @param {string} key tells it from the process's other buttons
 */
function profileButton(pid, key) {
  return button(`Profile pid ${pid}`, () => {
    progress.textContent = `Profiling pid ${pid} for ${PROFILE_SECONDS} s. Its report opens here.`;
    location.assign(`profile?pid=${pid}&seconds=${PROFILE_SECONDS}&format=html`);
  }, { id: `profile-${key}-${pid}` });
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
  return html("li", { class: "workload" },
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
    hint(!ranked.length && "None.",
      ranked.length > MAX_WORKLOADS && `And ${ranked.length - MAX_WORKLOADS} more: search by name.`)];
}

/** @param {Finding[]} findings */
function findingList(findings) {
  if (!findings.length) return [hint("None.")];
  return findings.map(finding => findingCard(finding, null, html("div", { class: "tools" },
    overview.processes.some(({ pid }) => pid === finding.pid) &&
      profileButton(finding.pid, `${finding.id}-${finding.state}`),
    html("small", {}, `Opened at ${moment(String(finding.opened_at))}`,
      finding.closed_at && `, closed at ${moment(finding.closed_at)}`))));
}

/**
 * Leaves alone what has not changed, so that its text can be selected.
 * @param {HTMLElement} list
 * @param {HTMLElement[]} children
 */
function update(list, children) {
  const fresh = html("div", {}, ...children);
  const focused = document.activeElement && document.activeElement.id;

  if (fresh.isEqualNode(list)) return;
  list.replaceChildren(...children);

  const successor = focused && document.getElementById(focused);

  if (successor) successor.focus({ preventScroll: true });
}

function draw() {
  /** @type {(where: Located) => boolean} */
  const isWanted = where => `${workloadName(where)} ${where.pid}`.toLowerCase().includes(search);
  const findings = overview.findings.filter(isWanted);
  const open = findings.filter(({ state }) => state === "open");

  update(lists.open, overview.processes.length || open.length ? findingList(open)
    : overview.unsure_because.map(reason => html("p", { class: "card warning" }, reason)));
  update(lists.workloads, workloadList(overview.processes.filter(isWanted)));
  update(lists.closed,
    findingList(findings.filter(({ state }) => state === "closed").slice(0, MAX_CLOSED)));
  document.title = open.length ? `${counted(open.length, "open finding")} - waitwho` : "waitwho";
}

async function refresh() {
  const request = new AbortController();
  const timer = setTimeout(() => request.abort(), TIMEOUT_MS);

  try {
    const response = await fetch("overview", { signal: request.signal });

    if (!response.ok) throw new Error((await response.text()).split("\n")[0]);
    overview = await response.json();
    status.textContent = `Updated at ${new Date().toLocaleTimeString()}.`;
    status.className = "hint";
    draw();
  } catch (error) {
    status.textContent = `The daemon does not answer, so this page is out of date (${error}). ` +
      "If you use a port-forward, check that it still runs.";
    status.className = "card warning";
  }
  clearTimeout(timer);
}

async function keepFresh() {
  if (!isPaused) await refresh();
  setTimeout(keepFresh, REFRESH_MS);
}

mainElement().append(
  html("header", {}, html("h1", {}, "waitwho ", html("span", {}, "live")),
    html("div", { class: "tools" },
      searchBox("Find a name or a pid", text => {
        search = text;
        draw();
      }),
      checkbox("Pause", isOn => { isPaused = isOn; }))),
  status, progress,
  section("open", "Open findings", lists.open),
  section("workloads", "Workloads, by time lost",
    hint("What their threads together lost to locks, the GVL or GIL, pools, garbage " +
      "collection, cache lines and a lack of CPU, over the last 15 to 20 seconds."), lists.workloads),
  section("closed", "Recent findings", lists.closed));
addEventListener("pageshow", () => { progress.textContent = ""; });
keepFresh();
