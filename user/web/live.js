// The daemon's page: it keeps the overview fresh, and shows what the address names.

import { ask, reasonOf } from "./ask.js";
import { checkbox, hint, html, mainElement, searchBox } from "./dom.js";
import { loadReports } from "./kept_reports.js";
import { nameGlobalLock } from "./kinds.js";
import { chart, refreshChart } from "./live_chart.js";
import { findingKey, findingView } from "./live_finding.js";
import { overviewLists } from "./live_lists.js";
import { keptReportView, pastReportView, progress } from "./live_profile.js";
import { patch } from "./patch.js";
import { counted, printable } from "./words.js";

const REFRESH_MS = 2000;

const status = html("p", { class: "hint", id: "status" }, "Loading…");
const outage = html("p", { class: "card warning", id: "outage", role: "alert" });
const alarms = html("div"), lists = html("div"), page = html("div");
const home = html("div", {},
  html("header", {}, html("h1", {}, "waitwho ", html("span", {}, "live")),
    html("div", { class: "tools" },
      searchBox("Find a name or a pid", text => {
        search = text;
        draw();
      }),
      checkbox("Pause", isOn => { isPaused = isOn; }))),
  status, alarms, chart, lists);
/** @type {Overview | null} */
let overview = null;
let search = "", isPaused = false, isPressed = false;
/** What `page` shows: its address and, for a finding, its state. */
let shown = "";

/** Nothing may move between a press and its release, or the click would be lost. */
function draw() {
  if (!overview || isPressed || !home.isConnected) return;

  const open = overview.findings.filter(({ state }) => state === "open");
  const [first, ...rest] = overviewLists(overview, search, draw);

  nameGlobalLock("GVL or GIL");
  patch(alarms, [first]);
  patch(lists, rest);
  refreshChart(overview.findings);
  document.title = open.length ? `${counted(open.length, "open finding")} - waitwho` : "waitwho";
}

async function route() {
  const [, type, key] = /^#(finding|report|past)=(.*)/.exec(location.hash) || [];
  const briefs = overview ? overview.findings : [];
  const brief = briefs.find(one => findingKey(one) === key || one.id === key);
  const wanted = type ? `${type} ${key} ${brief && brief.state}` : "home";

  if (wanted === shown) return;
  shown = wanted;
  if (!type) {
    page.replaceChildren(home);
    draw();
    return;
  }

  const back = html("p", {}, html("a", { href: "#" }, "← All findings and workloads"));

  if (type === "past") page.replaceChildren(back, hint("Reading the history…"));

  const parts = await (type === "finding" ? findingView(key, briefs)
    : type === "past" ? pastReportView(key) : keptReportView(key))
    .catch(error => {
      // The next refresh tries again, but the past does not change.
      if (shown === wanted && type !== "past") shown = "";
      return [html("p", {},
        `This ${type === "finding" ? type : "report"} cannot be shown. ${reasonOf(error)}`)];
    });

  if (shown && shown !== wanted) return;
  page.replaceChildren(back, html("div", {}, ...parts));
}

async function refresh() {
  try {
    overview = JSON.parse(await ask("overview"));
    status.textContent = `Updated at ${new Date().toLocaleTimeString()}.`;
    outage.replaceChildren();
    draw();
  } catch (error) {
    patch(outage, [new Text(printable(`This page is out of date. ${reasonOf(error)}`))]);
  }
}

async function keepFresh() {
  if (!isPaused) await refresh();
  route();
  setTimeout(keepFresh, REFRESH_MS);
}

mainElement().append(html("div", { class: "banners" }, outage, progress), page);
addEventListener("pointerdown", event => { isPressed = !event.button; });
for (const type of ["pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, () => { isPressed = false; });
}
addEventListener("hashchange", () => route().then(() => scrollTo(0, 0)));
// A finding's title comes with the overview.
if (!location.hash.startsWith("#finding=")) route();
loadReports().then(draw);
keepFresh();
