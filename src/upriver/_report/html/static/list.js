// The list of runs. All rows are data; only one page of them is ever in the document.
"use strict";

const PAGE_SIZE = 100;

const FILTERS = {
  all: () => true,
  errors: (row) => row.errors,
  warnings: (row) => row.warnings,
  tainted: (row) => row.verdict === "tainted",
  unknown: (row) => row.verdict === "unknown",
  unchecked: (row) => row.unchecked,
  broken: (row) => row.seal === "broken",
  unsealed: (row) => row.seal !== "sealed",
  clean: (row) => !row.headline,
};

const byName = new Intl.Collator("en", { numeric: true }).compare;

const ORDERS = {
  worst: (a, b) => a.rank - b.rank || (b.errors ?? 0) - (a.errors ?? 0),
  newest: (a, b) => (b.start ?? 0) - (a.start ?? 0),
  tokens: (a, b) => (b.tokens ?? -1) - (a.tokens ?? -1),
  name: (a, b) => byName(a.run, b.run) || byName(a.file, b.file),
};

class RunList {
  #root;
  #rows;
  #matches;
  #page = 0;

  constructor(root) {
    this.#root = root;
    root.querySelector(".controls").addEventListener("input", () => {
      this.#page = 0;
      this.#select();
    });
    for (const button of all(root, "[data-turn]")) {
      button.addEventListener("click", () => {
        this.#page += Number(button.dataset.turn);
        this.#draw();
        root.querySelector(".controls").scrollIntoView({ block: "nearest" });
      });
    }
    this.update(root);
  }

  get version() {
    return this.#root.querySelector("[data-summary]").dataset.version;
  }

  row(key) {
    return this.#rows.find((row) => row.key === key);
  }

  /** Takes the summary and the rows of a newer list, and keeps the search as it is. */
  update(page) {
    this.#rows = JSON.parse(page.querySelector("[data-rows]").textContent);
    for (const row of this.#rows) {
      row.text = [row.run, row.file, row.headline, row.words].join(" ").toLowerCase();
    }
    this.#root.querySelector("[data-summary]").replaceWith(page.querySelector("[data-summary]"));
    this.#select();
  }

  #select() {
    const value = (name) => this.#root.querySelector(`[name=${name}]`).value;
    const words = value("query").toLowerCase().split(/\s+/);
    this.#matches = this.#rows
      .filter(FILTERS[value("filter")])
      .filter((row) => words.every((word) => row.text.includes(word)))
      .sort(ORDERS[value("order")]);
    this.#draw();
  }

  #draw() {
    const total = this.#matches.length;
    const last = Math.max(0, Math.ceil(total / PAGE_SIZE) - 1);
    this.#page = Math.min(this.#page, last);
    const start = this.#page * PAGE_SIZE;
    const rows = this.#matches.slice(start, start + PAGE_SIZE);
    const body = this.#root.querySelector("tbody");
    const focused = body.querySelector("a:focus")?.hash;
    body.replaceChildren(...rows.map((row) => this.#line(row)));
    all(body, "a").find((link) => link.hash === focused)?.focus({ preventScroll: true });

    const range = `${thousands(start + 1)}–${thousands(start + rows.length)} of `;
    this.#root.querySelector("[data-count]").textContent = total
      ? (last ? range : "") + counted(total, "run")
      : "No run matches";
    const [previous, next] = all(this.#root, "[data-turn]");
    previous.hidden = next.hidden = last === 0;
    previous.disabled = this.#page === 0;
    next.disabled = this.#page === last;
  }

  #line(row) {
    const tokens = row.tokens === undefined ? "–" : thousands(row.tokens);
    const line = fillTemplate(this.#root.querySelector("[data-row]"), { ...row, tokens });
    line.querySelector("a").href = `#run=${row.key}`;
    const findings = line.querySelector(".findings");
    for (const severity of ["error", "warning", "note"]) {
      const count = row[`${severity}s`];
      if (count) findings.append(badge(counted(count, severity), severity));
    }
    if (row.unchecked) findings.append(badge("not fully checked", "unknown"));
    if (row.investigated) findings.append(badge("replayed", "plain"));
    if (!findings.firstChild) findings.append(element("span", "quiet", "none"));
    line.querySelector(".verdict").append(badge(row.verdict));
    line.querySelector(".seal").append(badge(row.seal));
    return line;
  }
}

function badge(word, look = word) {
  const made = element("span", "badge", word);
  made.dataset.look = look;
  return made;
}
