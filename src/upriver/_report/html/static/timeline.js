// The timeline: a slider and two buttons that step through the run.
"use strict";

class Timeline {
  #root;
  #graph;
  #total;
  #slider;
  #choose;

  constructor(flow, graph, total, choose) {
    this.#root = flow.querySelector(".timeline");
    this.#graph = graph;
    this.#total = total;
    this.#choose = choose;
    this.#slider = this.#root.querySelector("input");
    this.#slider.addEventListener("input", () => this.move(0));
    for (const button of all(this.#root, "[data-move]")) {
      button.addEventListener("click", () => this.move(Number(button.dataset.move)));
    }
  }

  move(by) {
    const step = this.#graph.steps[this.#slider.valueAsNumber + by];
    if (step) this.#choose(step);
  }

  show(path, chosen) {
    const steps = this.#graph.steps;
    const item = this.#graph.item(chosen);
    const place = `Step ${thousands(chosen)} of ${thousands(this.#total)}`;
    const elapsed = item.dataset.elapsed ? ` · ${duration(Number(item.dataset.elapsed))}` : "";
    this.#slider.value = steps.indexOf(chosen);
    this.#slider.ariaValueText = `${place}, ${item.querySelector("b").textContent}`;
    this.#root.querySelector("output").textContent = place + elapsed;
    const ticks = steps.flatMap((step, index) => {
      if (!path.steps.has(step)) return [];
      const tick = element("i", "");
      tick.style.left = `${(100 * index) / Math.max(1, steps.length - 1)}%`;
      return [tick];
    });
    this.#root.querySelector(".ticks").replaceChildren(...ticks);
  }
}

function duration(seconds) {
  const minutes = Math.floor(seconds / 60);
  if (minutes >= 60) return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
  return minutes ? `${minutes} min ${Math.floor(seconds % 60)} s` : `${seconds.toFixed(2)} s`;
}
