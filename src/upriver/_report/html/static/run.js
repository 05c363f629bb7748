// One run's page. The headline, graph, panel and timeline all show the chosen finding and step.
"use strict";

class RunPage {
  #root;
  #paths = [];
  #finding;
  #step;
  #graph;
  #panel;
  #timeline;

  constructor(root) {
    this.#root = root;
    this.#finding = Number(root.dataset.first);
    const flow = root.querySelector(".flow");
    if (!flow) return;
    const geometry = JSON.parse(flow.querySelector("[data-geometry]").textContent);
    const edges = geometry.edges.map(asEdge);
    this.#paths = geometry.paths.map((path, index) => asPath(index + 1, path));
    this.#graph = new FlowGraph(flow, edges);
    this.#panel = new Panel(flow, edges);
    this.#timeline = new Timeline(flow, this.#graph, geometry.steps, (step) => this.#stepTo(step));
  }

  get key() {
    return this.#root.dataset.key;
  }

  /** Where the reader is, for `resume` on a newer page. A finding's number may differ there. */
  get place() {
    const chosen = new URLSearchParams(location.hash.slice(1)).has("finding");
    const block = chosen ? this.#root.querySelector(`[data-finding="${this.#finding}"]`) : null;
    const opened = all(this.#root, "details").map((details) => details.open);
    return {
      fingerprint: block?.dataset.fingerprint,
      finding: this.#finding,
      step: chosen && this.#step,
      opened,
      folds: this.#graph?.folds,
    };
  }

  /** Goes to `place` without scrolling. A reader who had chosen nothing gets the main finding. */
  resume({ fingerprint, finding, step, opened, folds } = { opened: [] }) {
    const same = all(this.#root, `[data-fingerprint="${fingerprint}"]`).map((block) =>
      Number(block.dataset.finding),
    );
    this.#finding = same.includes(finding) ? finding : (same[0] ?? this.#finding);
    const details = all(this.#root, "details");
    if (details.length === opened.length)
      details.forEach((each, index) => (each.open = opened[index]));
    if (folds && this.#graph) this.#graph.folds = folds;
    if (this.#graph?.item(step)) this.#choose(step);
    else this.#show(this.#opening());
  }

  move(by) {
    this.#timeline?.move(by);
  }

  /** Goes to what a link names: a finding, a step, or a section. */
  go(place) {
    const finding = this.#paths[place.get("finding") - 1];
    const step = this.#graph?.item(Number(place.get("step"))) ? Number(place.get("step")) : null;
    // Only a link to a section keeps what was chosen, so that Back undoes a choice.
    if (!step && !place.has("at")) {
      this.#finding = Number(this.#root.dataset.first);
      this.#step = undefined;
    }
    this.#finding = finding?.number ?? this.#findingFor(step);
    const opening = this.#opening();
    if (step) this.#choose(step);
    else this.#show(finding ? opening : (this.#step ?? opening));
    if (place.has("at")) this.#jumpTo(document.getElementById(place.get("at")));
    else if (step) this.#revealStep();
    else this.#jumpTo(this.#root.querySelector(".hero > :not([hidden]) h1, .hero > h1"), "end");
  }

  #opening() {
    return this.#path().ends[0] ?? this.#graph?.steps.at(-1);
  }

  #path() {
    return this.#paths[this.#finding - 1] ?? asPath(0, { ends: [], hops: [] });
  }

  /** The finding to show with `step`: the current one, unless only another one names the step. */
  #findingFor(step) {
    if (this.#path().steps.has(step)) return this.#finding;
    const graded = (path) => path.hops.some((hop) => hop.evidence !== "context");
    const other = this.#paths.find((path) => graded(path) && path.ends.includes(step));
    return other?.number ?? this.#finding;
  }

  /** Shows `step`. The URL is replaced, so that moves on the timeline do not fill the history. */
  #choose(step) {
    this.#show(step);
    history.replaceState(null, "", `#run=${this.key}&finding=${this.#finding}&step=${step}`);
  }

  /** Shows `step`, and keeps it in the window: in the graph, or on a phone in the panel. */
  #stepTo(step) {
    this.#choose(step);
    const isBeside = getComputedStyle(this.#root.querySelector(".panel")).position === "sticky";
    if (isBeside) this.#graph.item(step).firstChild.scrollIntoView({ block: "nearest" });
    else this.#root.querySelector(".panel .chosen header").scrollIntoView({ block: "start" });
  }

  #show(step) {
    this.#step = step;
    for (const block of all(this.#root, "[data-finding]")) {
      block.hidden = Number(block.dataset.finding) !== this.#finding;
    }
    for (const link of all(this.#root, "[data-choice]")) {
      link.ariaCurrent = Number(link.dataset.choice) === this.#finding ? "true" : null;
    }
    for (const part of [this.#graph, this.#panel, this.#timeline]) {
      part?.show(this.#path(), this.#step);
    }
  }

  #revealStep() {
    const heading = this.#root.querySelector(".panel .chosen header");
    const { top, bottom } = heading.getBoundingClientRect();
    if (top < 0 || bottom > innerHeight) heading.scrollIntoView({ block: "start" });
  }

  #jumpTo(target, block = "start") {
    if (!target) return;
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
    target.scrollIntoView({ block });
  }
}

function asEdge([source, target, evidence]) {
  return { source, target, evidence };
}

function asPath(number, { ends, hops, labels }) {
  const steps = new Set([...ends, ...hops.flatMap(([source, target]) => [source, target])]);
  return { number, ends, labels, hops: hops.map(asEdge), steps };
}
