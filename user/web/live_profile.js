// The live page's profiles: the button, the wait for a report, and the report.

import { ask, reasonOf } from "./ask.js";
import { button, hint, html } from "./dom.js";
import { keepReport, keptReports, loadReports } from "./kept_reports.js";
import { reportView } from "./report_view.js";
import { moment } from "./words.js";

const PROFILE_SECONDS = 10, PAST_SECONDS = 600;

export const progress = html("p", { class: "progress", role: "status" });
/** @type {AbortController | null} */
let running = null;

/**
 * @param {string} text
 * @param {string} label of the button that ends any profile, and removes the text
 */
function announce(text, label) {
  progress.replaceChildren(html("span", {}, text, " "), button(label, cancel));
}

function cancel() {
  if (running) running.abort();
  running = null;
  progress.replaceChildren();
}

/**
 * @param {string} source an HTML report
 * @returns {Profile}
 */
function dataOf(source) {
  return JSON.parse((/ id="data">([^<]*)</.exec(source) || ["", ""])[1]);
}

/** @param {number} pid */
async function profile(pid) {
  cancel();

  const request = running = new AbortController();

  announce(`Profiling pid ${pid} for ${PROFILE_SECONDS} s. Its report opens here.`, "Cancel");
  try {
    const source = await ask(`profile?pid=${pid}&seconds=${PROFILE_SECONDS}&format=html`,
      PROFILE_SECONDS, request);
    const { heading, endedAt } = dataOf(source), key = String(Date.now());
    const isKept = await keepReport({ key, label: `${heading}, at ${moment(String(endedAt))}`, source });

    if (running !== request) return;
    cancel();
    if (!isKept) announce("This browser cannot keep the report, so save it before you reload.", "Dismiss");
    location.hash = `report=${key}`;
  } catch (error) {
    if (running === request) announce(`Pid ${pid} was not profiled. ${reasonOf(error)}`, "Dismiss");
  }
}

/**
 * @param {number} pid
 * @param {string} key tells it from the process's other buttons
 */
export function profileButton(pid, key) {
  return button(`Profile pid ${pid}`, () => profile(pid), { id: `profile-${key}-${pid}` });
}

/** @param {string} key "SINCE/DURATION" as the daemon takes them, and perhaps "/PID" */
export async function pastReportView(key) {
  const [since, seconds, pid] = key.split("/");
  const query = new URLSearchParams({ since, seconds, format: "html", ...pid && { pid } });
  const source = await ask(`profile?${query}`, PAST_SECONDS);

  return reportView(dataOf(source), source);
}

/** @param {string} key */
export async function keptReportView(key) {
  await loadReports();

  const report = keptReports().find(kept => kept.key === key);

  return report ? reportView(dataOf(report.source), report.source)
    : [hint("This browser does not have that report. To share one, save it and send the file.")];
}
