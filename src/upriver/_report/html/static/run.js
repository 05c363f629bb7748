// One run's page. It keeps the headline, the graph, the panel and the timeline on one choice.
"use strict";

class RunPage {
  #root;
  #trails = [];
  #finding;
  #step;
  #graph;
  #panel;
  #timeline;

  constructor(root, source) {
    this.#root = root;
    this.#finding = Number(root.dataset.first);
    enableReplays(root, source);
    const flow = root.querySelector(".flow");
    if (!flow) return;
    const geometry = JSON.parse(flow.querySelector("[data-geometry]").textContent);
    const edges = geometry.edges.map(asEdge);
    this.#trails = geometry.trails.map(({ ends, hops }, index) => asTrail(index + 1, ends, hops));
    this.#graph = new Graph(flow, edges);
    this.#panel = new Panel(flow, edges);
    this.#timeline = new Timeline(flow, this.#graph, geometry.steps, (step) => this.#choose(step));
  }

  get key() {
    return this.#root.dataset.key;
  }

  move(by) {
    this.#timeline?.move(by);
  }

  /** Goes to what a link names: a finding, a step, or a section. */
  go(place) {
    const finding = this.#trails[place.get("finding") - 1];
    const step = this.#graph?.item(Number(place.get("step"))) ? Number(place.get("step")) : null;
    this.#finding = finding?.number ?? this.#findingFor(step);
    const trail = this.#trail();
    const opening = trail.ends[0] ?? this.#graph?.steps.at(-1);
    if (step) this.#choose(step);
    else this.#show(finding ? opening : (this.#step ?? opening));
    if (place.has("at")) this.#jumpTo(document.getElementById(place.get("at")));
    else if (step) this.#revealStep();
    else this.#jumpTo(this.#root.querySelector(".hero > :not([hidden]) h1, .hero > h1"), "end");
  }

  #trail() {
    return this.#trails[this.#finding - 1] ?? asTrail(0, [], []);
  }

  /** The chosen finding stays, unless the step is no part of it but is the sink of another. */
  #findingFor(step) {
    if (this.#trail().steps.has(step)) return this.#finding;
    const graded = (trail) => trail.hops.some((hop) => hop.evidence !== "context");
    const other = this.#trails.find((trail) => graded(trail) && trail.ends.includes(step));
    return other?.number ?? this.#finding;
  }

  /** The address is replaced, as a hundred moves on the timeline should not fill the history. */
  #choose(step) {
    this.#show(step);
    history.replaceState(null, "", `#run=${this.key}&finding=${this.#finding}&step=${step}`);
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
      part?.show(this.#trail(), this.#step);
    }
  }

  #revealStep() {
    const heading = this.#root.querySelector(".panel header");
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

function asTrail(number, ends, hops) {
  const steps = new Set([...ends, ...hops.flatMap(([source, target]) => [source, target])]);
  return { number, ends, hops: hops.map(asEdge), steps };
}
