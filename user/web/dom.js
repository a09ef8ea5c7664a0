// Builds elements. A string only ever becomes text, never markup.

import { printable } from "./words.js";

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number>} Attributes */

const LONG_WORD = /(\S{20,})/;
/** The separators within a name. */
const JOINTS = /::|[#/]|[a-z][._](?=[a-z])/gi;
/** A number and its unit. */
const QUANTITY = /(\d[\d.,]* (?:[µm]?s|min|h|[KMGT]iB)\b)/;
const WRAPPING = "p, li, td, h3, h4, code, strong, small, figcaption";

/**
 * Lets a line break at the joints of a long name.
 * @param {string} text
 */
function withJoints(text) {
  return text.split(LONG_WORD).flatMap((part, index) =>
    index % 2 ? part.replace(JOINTS, "$& ").split(" ").flatMap(piece => [html("wbr"), piece]).slice(1)
      : [part]);
}

/**
 * Keeps each number on one line with its unit.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
function withBreaks(text) {
  return text.split(QUANTITY).flatMap((part, index) =>
    index % 2 ? [html("span", { class: "whole" }, part)] : withJoints(part)).filter(Boolean);
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    element.setAttribute(name, printable(String(value)));
  }
  for (const child of children) {
    if (typeof child !== "string") {
      if (child) element.append(child);
    } else if (child) {
      element.append(...element.matches(WRAPPING) ? withBreaks(printable(child)) : [printable(child)]);
    }
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = html("button", { type: "button", ...attributes }, label);

  element.addEventListener("click", action);
  return element;
}

/**
 * @param {string} label
 * @param {(isOn: boolean) => void} onChange
 */
export function checkbox(label, onChange) {
  const input = html("input", { type: "checkbox", autocomplete: "off" });

  input.addEventListener("change", () => onChange(input.checked));
  return html("label", {}, input, label);
}

/**
 * @param {string} label
 * @param {(lowerCase: string) => void} onChange
 */
export function searchBox(label, onChange) {
  const input = html("input", { type: "search", placeholder: label, "aria-label": label });

  input.addEventListener("input", () => onChange(input.value.trim().toLowerCase()));
  return input;
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  return html("div", { class: "table" }, html("table", {},
    html("thead", {}, html("tr", {}, ...headings.map(text => html("th", { scope: "col" }, text)))),
    html("tbody", {}, ...rows.map(row => html("tr", {}, ...row.map(cell => html("td", {}, cell)))))));
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Child[]} children
 */
export function section(id, title, ...children) {
  return html("section", { id }, html("h2", {}, title), ...children);
}

/** @param {Child[]} children */
export function hint(...children) {
  return html("p", { class: "hint" }, ...children);
}

/**
 * Runs `draw` once the element is on the page, and when its width changes.
 * @param {Element} element
 * @param {() => void} draw
 */
export function onWidth(element, draw) {
  let width = 0;

  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    requestAnimationFrame(draw);
  }).observe(element);
}

export function mainElement() {
  return /** @type {HTMLElement} */ (document.querySelector("main"));
}
