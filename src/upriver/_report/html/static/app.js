// Starts the page, and shows what its address names: #run=KEY&finding=N&step=N, or the list.
"use strict";

const POLL_INTERVAL = 1500; // milliseconds

class App {
  #source = "served" in document.body.dataset ? new ServerSource() : new FileSource();
  #listBox = document.getElementById("list");
  #runBox = document.getElementById("run");
  #list;
  #run;
  #listScroll = 0;

  async start() {
    const page = await this.#source.list();
    if (page) {
      this.#listBox.append(page);
      this.#list = new RunList(page);
    }
    history.scrollRestoration = "manual";
    addEventListener("hashchange", () => this.#route());
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("click", (event) => {
      // A link to the present address fires no hashchange.
      if (event.target.closest("a")?.href === location.href) this.#route();
    });
    await this.#route();
    if (this.#source.live) await this.#poll();
  }

  async #route() {
    const hash = location.hash;
    const place = new URLSearchParams(hash.slice(1));
    const key = place.get("run") ?? (this.#list ? null : await this.#source.onlyRun());
    if (key === null) return this.#showList();
    if (this.#run?.key !== key) {
      const page = await this.#load(key);
      if (location.hash !== hash) return; // the reader has moved on meanwhile
      this.#runBox.replaceChildren(page);
      this.#run = page.matches(".run") ? new RunPage(page, this.#source) : null;
      document.title = `${page.dataset.title ?? "Run"} · Upriver`;
    }
    if (!this.#listBox.hidden) this.#listScroll = scrollY;
    this.#display(this.#runBox);
    this.#run?.go(place);
  }

  /** The run's page, or one that says why there is none. */
  async #load(key) {
    const row = this.#list?.row(key);
    let reason = row
      ? `To keep this file small, its steps are left out. Open ${row.file} with upriver view.`
      : "There is no such run here.";
    try {
      const page = await this.#source.run(key);
      if (page) return page;
    } catch (error) {
      reason = error.message;
    }
    const headline = row ? row.headline || "No errors or warnings" : "Run not found";
    return fillTemplate(document.getElementById("absent"), { run: row?.run ?? "", headline, reason });
  }

  #showList() {
    const cameFrom = this.#run?.key;
    this.#run = null;
    this.#runBox.replaceChildren();
    this.#display(this.#listBox);
    document.title = "Runs · Upriver";
    scrollTo(0, this.#listScroll);
    this.#listBox.querySelector(`a[href="#run=${cameFrom}"]`)?.focus({ preventScroll: true });
  }

  #display(box) {
    for (const each of [this.#listBox, this.#runBox]) each.hidden = each !== box;
    const back = document.getElementById("back");
    if (back) back.hidden = box === this.#listBox;
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input[type=search], select")) return;
    const arrows = event.target.matches(".node") ? { ArrowDown: 1, ArrowUp: -1 } : {};
    const by = { j: 1, k: -1, ...arrows }[event.key];
    const search = this.#listBox.hidden ? null : this.#listBox.querySelector("input");
    if (by && this.#run) this.#run.move(by);
    else if (event.key === "/" && search) search.focus();
    else return;
    event.preventDefault();
  }

  async #poll() {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL));
      if (document.hidden || this.#listBox.hidden) continue;
      const page = await this.#source.list(this.#list.version);
      if (page) this.#list.update(page);
    }
  }
}

function switchTheme() {
  const style = document.documentElement.style;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
}

document.getElementById("theme").addEventListener("click", switchTheme);
new App().start().catch((error) => {
  document.getElementById("status").textContent = error.message;
});
