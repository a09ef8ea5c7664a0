// A wait-for graph. The browser lays out its rows, so that names wrap; arrows are drawn over them.

import { line, linkVertical } from "d3-shape";

import { hint, html, onWidth, svg } from "./dom.js";
import { counted, duration } from "./words.js";

const ARROW = 7;
const GUTTER = 14;

/**
 * Gives each node its distance from the last holder, and finds the edges that close a cycle.
 * @param {Graph} graph
 */
function analyse({ nodes, edges }) {
  /** @type {number[]} */
  const heights = [];
  /** @type {Set<GraphEdge>} */
  const closing = new Set();
  /** @type {Set<number>} */
  const inCycle = new Set();

  /** @type {(node: number, path: number[]) => number} */
  const visit = (node, path) => {
    if (node in heights) return heights[node];

    const onward = [...path, node];
    let height = 0;

    for (const edge of edges.filter(({ from }) => from === node)) {
      if (onward.includes(edge.to)) {
        closing.add(edge);
        onward.slice(onward.indexOf(edge.to)).forEach(member => inCycle.add(member));
      } else {
        height = Math.max(height, 1 + visit(edge.to, onward));
      }
    }
    return (heights[node] = height);
  };

  nodes.forEach((_, node) => visit(node, []));
  return { heights, closing, inCycle };
}

/**
 * The box says in words what its arrow shows.
 * @param {Graph} graph
 * @param {number} index
 * @param {boolean} isInCycle
 */
function box({ nodes, edges }, index, isInCycle) {
  const { type, name, place, state, lead = "held by" } = nodes[index];
  const wait = type !== "lock" && edges.find(({ from }) => from === index);
  const caused = type !== "lock" && edges.find(({ to, seconds }) => to === index && seconds > 0);

  return html("div", { class: `node ${type}${isInCycle ? " cycle" : ""}` },
    isInCycle && html("span", { class: "badge" }, "in the cycle"),
    html("strong", {}, name),
    place && html("code", {}, place),
    state && html("small", {},
      type === "lock" ? `${state === "gvl" ? "" : `${state.replace("_", " ")}, `}${lead}` : state),
    caused && html("small", {}, `caused ${duration(caused.seconds)} of waiting`),
    wait && html("small", {}, wait.seconds ? `waited ${duration(wait.seconds)} for` : "waits for",
      html("span", { class: "unseen" }, ` ${nodes[wait.to].name}`)));
}

/**
 * @param {HTMLElement} from
 * @param {HTMLElement} to
 * @param {number | null} gutter where an edge that closes a cycle climbs back
 */
function arrow(from, to, gutter) {
  /** @type {(node: HTMLElement, across: number, down: number) => number[]} */
  const point = (node, across, down) =>
    [node.offsetLeft + across * node.offsetWidth, node.offsetTop + down * node.offsetHeight];

  if (gutter === null) {
    const [x, y] = point(to, 0.5, 0);

    return [linkVertical()({ source: point(from, 0.5, 1), target: [x, y - ARROW] }),
      `M${x} ${y}l-5 ${-ARROW}h10z`];
  }

  const start = point(from, 1, 0.5), [x, y] = point(to, 1, 0.5);

  return [line()([start, [gutter, start[1]], [gutter, y], [x + ARROW, y]]),
    `M${x} ${y}l${ARROW} -5v10z`];
}

/** @param {Graph} graph */
export function graphFigure(graph) {
  const { heights, closing, inCycle } = analyse(graph);
  const boxes = graph.nodes.map((_, index) => box(graph, index, inCycle.has(index)));
  const rows = Array.from({ length: Math.max(...heights) + 1 }, () => html("div", { class: "row" }));
  const arrows = svg("svg", { "aria-hidden": "true" });
  const canvas = html("div", { class: "graph" }, arrows, ...[...rows].reverse());

  // A cycle goes on the right, beside the gutter.
  for (const isInCycle of [false, true]) {
    boxes.forEach((node, index) => {
      if (inCycle.has(index) === isInCycle) rows[heights[index]].append(node);
    });
  }
  onWidth(canvas, () => arrows.replaceChildren(...graph.edges.map(edge => {
    const [shaft, head] = arrow(boxes[edge.from], boxes[edge.to],
      closing.has(edge) ? canvas.clientWidth - GUTTER / 2 : null);

    return svg("g", { class: inCycle.has(edge.from) ? "cycle" : "" },
      svg("path", { class: "shaft", d: shaft }), svg("path", { class: "head", d: head }));
  })));
  return html("figure", {}, html("figcaption", {}, `${graph.title}, pid ${graph.pid}`), canvas,
    graph.locksLeftOut > 0 && hint(`And ${counted(graph.locksLeftOut, "more lock")}.`));
}
