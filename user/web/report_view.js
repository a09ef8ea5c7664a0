// The report: the answer first, then the pictures that bear it out.

import { cardOf } from "./cards.js";
import { button, hint, html, section } from "./dom.js";
import { flameGraph } from "./flame.js";
import { graphFigure } from "./graph.js";
import { nameGlobalLock } from "./kinds.js";
import { timelineView } from "./timeline.js";
import { counted, moment } from "./words.js";
import { workingTime } from "./working_time.js";

/**
 * The browser's own Save would ask the daemon for another profile.
 * @param {Profile} profile
 * @param {string} source
 */
function saveButton(profile, source) {
  const download = `waitwho-${String(profile.endedAt).replace(/:/g, "")}.html`;

  return button("Save this report",
    () => html("a", { href: URL.createObjectURL(new Blob([source])), download }).click());
}

/** @param {Profile} profile */
function verdictCard({ cards, headline, verdict, unsure_because }) {
  if (cards.length) return html("h2", { class: "unseen" }, counted(cards.length, "finding"));
  return html("div", { class: `card ${verdict === "healthy" ? "healthy" : "warning"}` },
    html("h2", {}, headline),
    ...unsure_because.map(reason => html("p", {}, reason)));
}

/** @param {Profile} profile */
function pictures(profile) {
  const { graphs, timeline, flames, limits, dropped } = profile;
  const notes = [...dropped, ...limits];

  return [
    graphs.length > 0 && section("graph", "Who waits for whom",
      html("div", { class: "graphs" }, ...graphs.map(graphFigure))),
    workingTime(profile),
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

/**
 * It leaves the address alone, which in the live page names the report.
 * @param {string} id
 * @param {string | null} text
 */
function linkTo(id, text) {
  const link = html("a", { href: `#${id}` }, text);

  link.addEventListener("click", event => {
    const part = /** @type {HTMLElement} */ (document.getElementById(id));

    if (!location.hash.includes("=")) return;
    event.preventDefault();
    part.scrollIntoView();
  });
  return link;
}

/**
 * The caller puts the parts on the page at once.
 * @param {Profile} profile
 * @param {string | null} source the report as a file, if it is not one already
 */
export function reportView(profile, source) {
  nameGlobalLock(profile.globalLock);

  const { cards, heading, endedAt, host, dropped } = profile;
  const save = source && saveButton(profile, source);
  const parts = pictures(profile);
  const links = parts.map(part => linkTo(part.id, part.firstChild && part.firstChild.textContent));

  document.title = `${cards.length ? cards[0].title : profile.headline} - waitwho`;
  // The pictures are drawn in the frame after the one that gives them their widths.
  requestAnimationFrame(() => requestAnimationFrame(() =>
    setTimeout(() => performance.mark("drawn"))));
  return [
    html("header", {},
      html("h1", {}, "waitwho ", html("span", {}, heading, endedAt && `, at ${moment(endedAt)}`,
        host && ` on ${host}`)),
      save),
    html("section", { id: "findings" }, verdictCard(profile), ...cards.map(cardOf),
      dropped.length > 0 && hint("Some detail was dropped to keep this file small: see the ",
        linkTo("notes", "notes"), ".")),
    html("nav", { "aria-label": "Pictures" }, ...links),
    ...parts,
  ];
}
