// The flow graph: a row for each step, a lane for each agent.
// In a long run, the steps off the chosen finding's path are folded away.
"use strict";

const FOLD_ABOVE = 30; // steps
const FOLDED_ENDS = 4; // steps shown at each end of a long run that has no path
const LONGEST_EDGE = 15; // rows
const MOST_COLUMNS = 3; // as many as a phone can show

class FlowGraph {
  #root;
  #items;
  #edges;
  #names; // of the lanes
  #toggle;
  #path;
  #chosen;
  #opened = new Set();
  #folded;

  constructor(flow, edges) {
    this.#root = flow.querySelector(".graph");
    this.#edges = edges;
    this.#names = all(flow, ".lane").map((lane) => lane.textContent);
    this.#items = new Map(all(flow, ".nodes li").map((item) => [Number(item.dataset.step), item]));

    this.#folded = this.#items.size > FOLD_ABOVE;
    this.#toggle = flow.querySelector("[data-fold]");
    this.#toggle.hidden = !this.#folded;
    this.#toggle.addEventListener("click", () => {
      this.#folded = !this.#folded;
      this.#opened.clear();
      this.show(this.#path, this.#chosen);
    });
    // It also fires as the page is taken down, when there is nothing to measure.
    new ResizeObserver(() => this.#root.offsetWidth && this.#draw()).observe(this.#root);
  }

  get steps() {
    return [...this.#items.keys()];
  }

  /** What the reader has unfolded. */
  get folds() {
    return { folded: this.#folded, opened: this.#opened };
  }

  set folds({ folded, opened }) {
    [this.#folded, this.#opened] = [folded, opened];
  }

  item(step) {
    return this.#items.get(step);
  }

  show(path, chosen) {
    const hadFocus = document.activeElement.matches(".node");
    this.#path = path;
    this.#chosen = chosen;
    for (const [step, item] of this.#items) {
      item.classList.toggle("on-path", path.steps.has(step));
      item.classList.toggle("end", path.ends.includes(step));
      item.firstChild.ariaCurrent = step === chosen ? "step" : null;
      // One tab stop for the whole graph; the arrow keys move within it.
      item.firstChild.tabIndex = step === chosen ? 0 : -1;
    }
    this.#fold();
    this.#draw();
    scrollWithin(this.#root.parentElement, this.item(chosen).firstChild);
    if (hadFocus) this.item(chosen).firstChild.focus({ preventScroll: true });
  }

  #fold() {
    const steps = this.steps;
    const ends = this.#path.steps.size ? 1 : FOLDED_ENDS;
    const kept = new Set([...steps.slice(0, ends), ...steps.slice(-ends), this.#chosen]);
    for (const fold of all(this.#root, ".fold")) fold.remove();
    let between = [];
    for (const [step, item] of this.#items) {
      const wanted = kept.has(step) || this.#path.steps.has(step) || this.#opened.has(step);
      item.hidden = this.#folded && !wanted;
      if (item.hidden) between.push(step);
      else if (between.length) {
        if (between.length === 1) this.item(between[0]).hidden = false;
        else item.before(this.#foldOf(between));
        between = [];
      }
    }
    this.#toggle.textContent = this.#folded ? "Show all" : "Fold";
    this.#arrangeLanes();
  }

  /** Gives a column to each lane that has a step in view. In a shared one, steps name their lane. */
  #arrangeLanes() {
    const shown = [...this.#items.values()].filter((item) => !item.hidden);
    const columns = columnsOf(shown.map((item) => item.dataset.lane));
    let above;
    for (const item of shown) {
      const { lane } = item.dataset;
      const column = columns.findIndex((lanes) => lanes.includes(lane));
      const isNamed = columns[column].length > 1 && above !== lane;
      item.dataset.caption = isNamed ? this.#names[lane] : "";
      item.style.setProperty("--lane", column);
      above = lane;
    }
    const headings = columns.map((lanes) => {
      const name = lanes.length > 1 ? counted(lanes.length, "agent") : this.#names[lanes[0]];
      return Object.assign(element("div", "lane", name), { title: name });
    });
    this.#root.querySelector(".lanes").replaceChildren(...headings);
    this.#root.style.setProperty("--lanes", columns.length);
  }

  #foldOf(steps) {
    const flagged = steps.filter((step) => this.item(step).querySelector(".trouble")).length;
    const label = `${counted(steps.length, "step")} folded`;
    const button = element("button", "", flagged ? `${label}, ${flagged} flagged` : label);
    button.addEventListener("click", () => {
      for (const step of steps) this.#opened.add(step);
      this.#fold();
      this.#draw();
      this.item(steps[0]).firstChild.focus({ preventScroll: true });
    });
    const fold = element("li", "fold");
    fold.append(button);
    return fold;
  }

  #draw() {
    const origin = this.#root.getBoundingClientRect();
    const boxes = new Map();
    all(this.#root, ".nodes li:not([hidden])").forEach((item, row) => {
      const { left, right, top, bottom } = item.firstChild.getBoundingClientRect();
      boxes.set(Number(item.dataset.step), {
        left: left - origin.left,
        right: right - origin.left,
        top: top - origin.top,
        bottom: bottom - origin.top,
        lane: Number(item.style.getPropertyValue("--lane")),
        row,
      });
    });
    const gutter = parseFloat(getComputedStyle(this.#root).getPropertyValue("--gutter"));
    drawEdges(this.#root.querySelector(".edges"), this.#emphasised(boxes), boxes, gutter);
  }

  /** The edges to draw. Long ones would fill the gutters, so only the chosen step has them. */
  #emphasised(boxes) {
    const rows = ({ source, target }) => Math.abs(boxes.get(target)?.row - boxes.get(source)?.row);
    const hot = this.#path.hops.map((hop) => ({ ...hop, hot: true }));
    const onPath = new Set(hot.map(({ source, target }) => `${source} ${target}`));
    const others = this.#edges
      .filter(({ source, target }) => !onPath.has(`${source} ${target}`))
      .map((edge) => ({ ...edge, near: [edge.source, edge.target].includes(this.#chosen) }))
      .filter((edge) => edge.near || rows(edge) <= LONGEST_EDGE);
    return [...others.sort((a, b) => a.near - b.near), ...hot];
  }
}

/**
 * The lanes of each column, given the lane of each row. If there are too many, the first keeps its
 * column. Each other takes one whose lanes have ended, or else the one that is free soonest.
 */
function columnsOf(rows) {
  const lanes = [...new Set(rows)];
  if (lanes.length <= MOST_COLUMNS) return lanes.map((lane) => [lane]);
  const [columns, ends] = [[[lanes[0]]], [Infinity]];
  for (const lane of lanes.slice(1)) {
    const soonest = Math.min(...ends);
    const shares = soonest < rows.indexOf(lane) || columns.length === MOST_COLUMNS;
    const column = shares ? ends.indexOf(soonest) : columns.length;
    (columns[column] ??= []).push(lane);
    ends[column] = Math.max(ends[column] ?? 0, rows.lastIndexOf(lane));
  }
  return columns;
}
