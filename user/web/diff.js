// A comparison of two runs: the answer first, then what moved.

import { differentialFlame } from "./diff_flame.js";
import { hint, html, mainElement, section, table } from "./dom.js";

const TONES = { new: "critical", worse: "critical", unsure: "warning", gone: "healthy",
  better: "healthy", same: "" };

/** @param {number} omitted */
function rest(omitted) {
  return omitted > 0 && hint(`And ${omitted} more, which --format json lists.`);
}

/** @param {DiffFinding} finding */
function findingCard({ change, title, cost, summary, advice }) {
  const isRegression = TONES[change] === "critical";

  return html("div", { class: `card ${TONES[change]}` },
    html("h3", {}, `${change.toUpperCase()} ${title}`),
    html("p", {}, cost),
    isRegression && html("p", { class: "summary" }, summary),
    isRegression && advice && html("p", { class: "advice" }, `What to do: ${advice}`));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {string} noun
 * @param {Diff["resources"]} topic
 */
function rates(id, title, noun, { rows, omitted }) {
  return rows.length > 0 && section(id, title,
    hint("Each figure is how many threads were waiting, on average."),
    table(["Change", "Before", "After", noun], rows.map(row => [
      row.change === "same" ? row.change : html("strong", {}, row.change),
      row.before.toFixed(2), row.after.toFixed(2), row.title])),
    rest(omitted));
}

/**
 * @param {Diff} diff
 * @param {"waiters" | "holders"} view
 * @param {string} title
 */
function flame({ before, after }, view, title) {
  return before[view].length + after[view].length > 0 &&
    section(view, title, differentialFlame(before, after, view));
}

/** @param {Diff} diff */
function show(diff) {
  const { verdict, headline, doubts, findings, notes } = diff;

  mainElement().append(html("div", {},
    html("h1", {}, "waitwho diff"),
    hint("Before: ", diff.before.heading, html("br"), "After: ", diff.after.heading),
    html("section", { id: "findings" },
      html("div", { id: "verdict", class: `card ${TONES[verdict]}` },
        html("h2", {}, headline), ...doubts.map(doubt => html("p", {}, doubt))),
      ...findings.rows.map(findingCard), rest(findings.omitted)),
    rates("resources", "What they waited for", "Resource", diff.resources),
    rates("methods", "Who made them wait", "Method", diff.methods),
    flame(diff, "holders", "The holders' stacks"),
    flame(diff, "waiters", "The waiters' stacks"),
    notes.length > 0 && section("notes", "Notes", ...notes.map(note => html("p", {}, note)))));
  document.title = `${headline} - waitwho`;
  requestAnimationFrame(() => performance.mark("drawn"));
}

show(JSON.parse(String(/** @type {Element} */ (document.getElementById("data")).textContent)));
