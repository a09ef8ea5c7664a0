// The report: the answer first, then the pictures that bear it out.

import { cardOf } from "./cards.js";
import { button, hint, html, mainElement, section } from "./dom.js";
import { flameGraph } from "./flame.js";
import { graphFigure } from "./graph.js";
import { nameGlobalLock, timeBar } from "./kinds.js";
import { timelineView } from "./timeline.js";
import { counted, moment, percent, sum } from "./words.js";

/**
 * The browser's own Save would ask the daemon for another profile.
 * @param {Profile} profile
 */
function saveButton(profile) {
  const source = new Blob([`<!doctype html>\n${document.documentElement.outerHTML}`]);
  const download = `waitwho-${String(profile.endedAt).replace(/:/g, "")}.html`;

  return button("Save this report",
    () => html("a", { href: URL.createObjectURL(source), download }).click());
}

/** @param {Profile} profile */
function verdictCard({ cards, headline, verdict, unsure_because }) {
  if (cards.length) return html("h2", { class: "unseen" }, counted(cards.length, "finding"));
  return html("div", { class: `card ${verdict === "healthy" ? "healthy" : "warning"}` },
    html("h2", {}, headline),
    ...unsure_because.map(reason => html("p", {}, reason)));
}

/** @param {Profile} profile */
function pictures({ time: { idle = 0, ...work }, graphs, timeline, flames, limits, dropped }) {
  const notes = [...dropped, ...limits], worked = sum(Object.values(work));

  return [
    graphs.length > 0 && section("graph", "Who waits for whom",
      html("div", { class: "graphs" }, ...graphs.map(graphFigure))),
    worked > 0 && section("time", "Where the working time went", timeBar(work),
      hint(`This leaves out idle time, which was ${percent(idle / (idle + worked))} of all.`)),
    timeline.tracks.length > 0 && section("timeline", "Timeline", timelineView(timeline)),
    section("waiters", "Where they waited",
      hint("Each bar is a function, below its caller. The wider it is, the longer the wait."),
      flameGraph(flames.waiters, flames.idle, "")),
    flames.holders.length > 0 && section("holders", "Who made them wait",
      hint("The code that held a lock or a connection. The wider it is, the more " +
        "waiting it caused."),
      flameGraph(flames.holders, null, "kept others ")),
    notes.length > 0 && section("notes", "Notes",
      html("ul", {}, ...notes.map(note => html("li", {}, note)))),
  ].filter(/** @returns {part is HTMLElement} */ part => part !== false);
}

/** @param {Profile} profile */
function show(profile) {
  nameGlobalLock(profile.globalLock);

  const { cards, heading, endedAt, host, dropped } = profile;
  const save = location.protocol.startsWith("http") && saveButton(profile);
  const parts = pictures(profile);
  const links = parts.map(part =>
    html("a", { href: `#${part.id}` }, part.firstChild && part.firstChild.textContent));

  mainElement().append(
    html("header", {},
      html("h1", {}, "waitwho ", html("span", {}, heading, endedAt && `, at ${moment(endedAt)}`,
        host && ` on ${host}`)),
      save),
    html("section", { id: "findings" }, verdictCard(profile), ...cards.map(cardOf),
      dropped.length > 0 && hint("Some detail was dropped to keep this file small: see the ",
        html("a", { href: "#notes" }, "notes"), ".")),
    html("nav", { "aria-label": "Pictures" }, ...links),
    ...parts);
  document.title = `${cards.length ? cards[0].title : profile.headline} - waitwho`;
  // The pictures are drawn in the frame after the one that gives them their widths.
  requestAnimationFrame(() => requestAnimationFrame(() =>
    setTimeout(() => performance.mark("drawn"))));
}

show(JSON.parse(String(/** @type {Element} */ (document.getElementById("data")).textContent)));
