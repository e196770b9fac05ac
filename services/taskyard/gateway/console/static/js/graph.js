// Lays a workflow out from left to right, and draws it. It must cope with cycles: the editor shows them.
import { element, shape } from "./dom.js";

const NODE = { width: 156, height: 50 };
const GAP = { x: 50, y: 18 };
const MARGIN = 22;

/** Each node's column: one past the furthest node that it needs. */
function columnsOf(nodes, needsOf) {
  const depths = new Map();
  function depth(node) {
    if (!depths.has(node)) {
      depths.set(node, -1); // what a cycle finds
      depths.set(node, 1 + Math.max(-1, ...needsOf(node).map(depth)));
    }
    return depths.get(node);
  }
  return [...Map.groupBy(nodes, depth)].sort(([a], [b]) => a - b).map(([, column]) => column);
}

function layOut(nodes, needsOf) {
  const columns = columnsOf(nodes, needsOf);
  const rows = Math.max(1, ...columns.map((column) => column.length));
  const places = new Map();
  const pull = (node) => needsOf(node).reduce((sum, need, _, all) => sum + (places.get(need)?.y ?? 0) / all.length, 0);
  columns.forEach((column, across) => {
    column.sort((a, b) => pull(a) - pull(b)); // near what it needs, so that few edges cross
    column.forEach((node, down) => {
      const y = MARGIN + (down + (rows - column.length) / 2) * (NODE.height + GAP.y);
      places.set(node, { x: MARGIN + across * (NODE.width + GAP.x), y });
    });
  });
  const width = 2 * MARGIN + columns.length * (NODE.width + GAP.x) - GAP.x;
  return { places, width, height: 2 * MARGIN + rows * (NODE.height + GAP.y) - GAP.y };
}

function bend(from, to) {
  const middle = (from.x + to.x) / 2;
  return `C${middle},${from.y} ${middle},${to.y} ${to.x},${to.y}`;
}

export const curve = (from, to) => `M${from.x},${from.y}${bend(from, to)}`;

/** An edge that skips columns, or runs backwards, goes over the nodes in between. */
function route(source, target, places) {
  const from = { x: source.x + NODE.width, y: source.y + NODE.height / 2 };
  const to = { x: target.x - 8, y: target.y + NODE.height / 2 };
  const arrow = "h7m-4,-3.5l4,3.5l-4,3.5";
  if (target.x - from.x === GAP.x) return curve(from, to) + arrow;
  const [left, right] = [Math.min(from.x, to.x), Math.max(from.x, to.x)];
  const lane = Math.min(...[...places.values()].filter(({ x }) => left < x && x < right).map(({ y }) => y)) - GAP.y * 0.7;
  if (from.x > to.x) return `M${from.x},${from.y}h12V${lane}H${to.x - 8}V${to.y}H${to.x}${arrow}`;
  const descent = { x: target.x - GAP.x, y: lane };
  return `${curve(from, { x: from.x + GAP.x, y: lane })}H${descent.x}${bend(descent, to)}${arrow}`;
}

/** Fills `board`. Nodes have `id` and `needs`; `drawNode` gives the element for one. */
export function drawGraph(board, nodes, drawNode) {
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const needsOf = (node) => node.needs.map((id) => byId.get(id)).filter(Boolean);
  const { places, width, height } = layOut(nodes, needsOf);
  const edges = shape("svg", { width, height, "aria-hidden": true });
  const boxes = nodes.map((node, index) => {
    for (const need of needsOf(node)) {
      const d = route(places.get(need), places.get(node), places);
      const ends = { class: "edge", "data-source": need.id, "data-target": index };
      edges.append(shape("g", ends, shape("path", { d, class: "reach" }), shape("path", { d })));
    }
    const box = drawNode(node);
    const { x, y } = places.get(node);
    Object.assign(box.style, { left: `${x}px`, top: `${y}px`, width: `${NODE.width}px`, height: `${NODE.height}px` });
    box.dataset.index = index;
    return box;
  });
  const focused = board.contains(document.activeElement) && document.activeElement.dataset.index;
  board.replaceChildren(edges, ...boxes);
  if (focused) boxes[focused]?.focus();
}

export function nodeFace(tone, name, caption) {
  const mark = shape("svg", { class: `icon ${tone}`, viewBox: "0 0 16 16", "aria-hidden": true }, shape("use", { href: `#s-${tone}` }));
  return [mark, element("strong", {}, name), element("small", {}, caption)];
}
