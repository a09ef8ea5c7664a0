// What both pages show of a finding.

import { hint, html } from "./dom.js";
import { workloadName } from "./words.js";

/**
 * @param {Finding} finding
 * @param {import("./dom.js").Child} cause
 * @param {import("./dom.js").Child[]} more
 */
export function findingCard(finding, cause, ...more) {
  const isOver = finding.state === "closed", tone = isOver ? "closed" : finding.severity;

  return html("article", { class: `card ${tone}` },
    html("h3", {},
      html("span", { class: "badge" }, tone), ` ${finding.title} `,
      html("small", {}, `${workloadName(finding)}, pid ${finding.pid}`)),
    html("p", { class: "summary" }, finding.summary),
    cause,
    isOver ? hint(`This is over. It was ${finding.severity === "critical" ? "critical" : "a warning"}.`)
      : html("p", { class: "advice" }, html("strong", {}, "What to do: "), finding.advice),
    ...more);
}
