// The panel beside the graph: the chosen step, and the steps that its data came from or went to.
"use strict";

class Panel {
  #root;
  #sections;
  #edges;

  constructor(flow, edges) {
    this.#root = flow.querySelector(".panel");
    this.#sections = new Map(all(flow, ".step").map((step) => [Number(step.dataset.step), step]));
    this.#edges = edges;
  }

  show(path, chosen) {
    const { parts, tags } = this.#selection(path, chosen);
    const hadFocus = this.#root.contains(document.activeElement);
    const sections = parts.map(([step, part]) => this.#section(step, part, tags, step === chosen));
    this.#root.replaceChildren(...sections);
    // Inner boxes first: a text scrolls within its step's body.
    for (const box of [...all(this.#root, ".text"), ...all(this.#root, ".body")]) {
      const mark = box.querySelector(
        `mark:is([data-for~=f${path.number}], [data-for~=u${path.number}])`,
      );
      const first = mark ?? box.querySelector("mark.on");
      if (first) scrollWithin(box, first);
    }
    if (hadFocus) this.#root.querySelector(".chosen a").focus({ preventScroll: true });
  }

  /** The steps to show, each with its part in the flow, and the tags to highlight. */
  #selection(path, chosen) {
    // A tool's description is no step. Its section has the finding's number, negated.
    const described = this.#sections.has(-path.number);
    const [source, sink] = [described ? -path.number : path.ends[0], path.ends.at(-1)];
    if ((path.hops.length || described) && path.steps.has(chosen)) {
      const [first, last] = path.labels;
      const part = (step) => (step === source ? first : step === sink ? last : "On the path");
      const steps = chosen === source || chosen === sink ? [source, sink] : [source, chosen];
      const tags = [`f${path.number}`, `u${path.number}`];
      return { parts: steps.map((step) => [step, part(step)]), tags };
    }
    const inferred = this.#edges.filter((edge) => edge.evidence === "inferred");
    const incoming = inferred.filter((edge) => edge.target === chosen).slice(0, 2);
    const outgoing = inferred.filter((edge) => edge.source === chosen).slice(0, 1);
    const others = incoming.length
      ? incoming.map((edge) => [edge.source, "Came from"])
      : outgoing.map((edge) => [edge.target, "Went to"]);
    return {
      parts: [[chosen, ""], ...others],
      tags: [`e${(incoming[0] ?? outgoing[0])?.target}`, `f${path.number}`],
    };
  }

  #section(step, part, tags, chosen) {
    const section = this.#sections.get(step).cloneNode(true);
    section.classList.toggle("chosen", chosen);
    section.querySelector(".part").textContent = part;
    for (const mark of all(section, "mark")) {
      const own = mark.dataset.for.split(" ");
      const unsupported = own.some((tag) => tag.startsWith("u"));
      mark.classList.toggle("on", unsupported || own.some((tag) => tags.includes(tag)));
      mark.classList.toggle("unsupported", unsupported);
      if (unsupported) mark.title = "Nothing in the run supports this";
    }
    if (part === "Sink" && !section.querySelector("mark.on")) {
      // An instruction chose the call, and gave it no value. So the call itself is marked.
      const title = section.querySelector("h3");
      title.replaceChildren(element("mark", "on", title.textContent));
    }
    return section;
  }
}
