// Draws the edges between laid-out nodes.
//
// Each row holds one node, so a line along a row meets no other. An edge therefore leaves along
// its source's row, runs down the gutter beside a lane, and arrives along its target's row.
"use strict";

const CORNER = 6;
const ARROW = 6;
const TRACK_GAP = 6;

/** `boxes` maps a step to {left, right, top, bottom, lane, row}. Later edges lie on top. */
function drawEdges(svg, edges, boxes, gutter) {
  const drawn = edges
    .map((edge) => ({ ...edge, from: boxes.get(edge.source), to: boxes.get(edge.target) }))
    .filter((edge) => edge.from && edge.to && edge.from !== edge.to);
  assignTracks(
    drawn.filter((edge) => !isStraight(edge)),
    Math.max(1, Math.floor((gutter - ARROW - CORNER) / TRACK_GAP)),
  );
  const shapes = document.createDocumentFragment();
  for (const edge of drawn) {
    const [line, head] = isStraight(edge) ? straight(edge) : routed(edge);
    const emphasis = edge.hot ? "hot" : edge.near ? "near" : "";
    const look = `${edge.evidence} ${isStraight(edge) ? "short" : ""}`;
    shapes.append(shape(`edge ${look} ${emphasis}`, line), shape(`head ${emphasis}`, head));
  }
  svg.replaceChildren(shapes);
}

function isStraight({ from, to }) {
  return from.lane === to.lane && to.row === from.row + 1;
}

/**
 * Gives each edge one of `count` vertical tracks in the gutter. Edges of one kind from one step
 * share a track. Others get a free one, or else the one that is free soonest.
 */
function assignTracks(edges, count) {
  const bundles = new Map();
  for (const edge of edges) {
    const lane = Math.max(edge.from.lane, edge.to.lane);
    const name = [lane, edge.source, edge.evidence, edge.hot].join();
    if (!bundles.has(name)) bundles.set(name, { lane, top: Infinity, bottom: 0 });
    const bundle = (edge.bundle = bundles.get(name));
    bundle.top = Math.min(bundle.top, edge.from.row, edge.to.row);
    bundle.bottom = Math.max(bundle.bottom, edge.from.row, edge.to.row);
  }
  const busyUntil = new Map();
  for (const bundle of [...bundles.values()].sort((a, b) => a.top - b.top)) {
    if (!busyUntil.has(bundle.lane)) busyUntil.set(bundle.lane, Array(count).fill(-1));
    const tracks = busyUntil.get(bundle.lane);
    const free = tracks.findIndex((row) => row <= bundle.top);
    bundle.track = free >= 0 ? free : tracks.indexOf(Math.min(...tracks));
    tracks[bundle.track] = Math.max(tracks[bundle.track], bundle.bottom);
  }
}

function straight({ from, to }) {
  const x = (from.left + from.right) / 2;
  return [`M${x} ${from.bottom}V${to.top - ARROW}`, `M${x} ${to.top}l-4.5 ${-ARROW - 1}h9z`];
}

function routed({ from, to, bundle, hot }) {
  const x = Math.max(from.left, to.left) - ARROW - CORNER - bundle.track * TRACK_GAP;
  const startX = from.left > x ? from.left : from.right;
  const endX = to.left > x ? to.left : to.right;
  // Edges leave below a node's middle and arrive above it. The finding's path has its own offset.
  const offset = hot ? 3 : 9;
  const startY = (from.top + from.bottom) / 2 + offset;
  const endY = (to.top + to.bottom) / 2 - offset;
  const [out, down, into] = [x - startX, endY - startY, endX - x].map(Math.sign);
  const line =
    `M${startX} ${startY}H${x - out * CORNER}q${out * CORNER} 0 ${out * CORNER} ${down * CORNER}` +
    `V${endY - down * CORNER}q0 ${down * CORNER} ${into * CORNER} ${down * CORNER}` +
    `H${endX - into * ARROW}`;
  return [line, `M${endX} ${endY}l${-into * (ARROW + 1)} -4v8z`];
}

function shape(className, outline) {
  const path = document.createElementNS("http://www.w3.org/2000/svg", "path");
  path.setAttribute("class", className.trim());
  path.setAttribute("d", outline);
  return path;
}
