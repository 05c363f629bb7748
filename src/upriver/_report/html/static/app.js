// Starts the page, and shows what its address names: #run=KEY&finding=N&step=N, or the list with
// its filters. In the viewer, it keeps what it shows up to date.
"use strict";

const POLL_INTERVAL = 1000; // milliseconds, at the least
const LAST_LIST = `upriver-list ${location.pathname}`;

class App {
  #source = "served" in document.body.dataset ? new ServerSource() : new FileSource();
  #listBox = document.getElementById("list");
  #runBox = document.getElementById("run");
  #list;
  #listVersion = "";
  #run; // null while the page only says why there is no run
  #open = null; // the run that the address names: {key, version, whole}

  async start() {
    if (!this.#source.live) await this.#loadList();
    history.scrollRestoration = "manual";
    addEventListener("hashchange", () => this.#route());
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("click", (event) => this.#click(event));
    addEventListener("scrollend", () => this.#keepScroll());
    await this.#route();
    if (!this.#source.live) return;
    document.addEventListener("visibilitychange", () => this.#update());
    for (let took = 0; ;) {
      // A long list takes the viewer long, so it is asked for less often.
      await new Promise((resolve) => setTimeout(resolve, Math.max(POLL_INTERVAL, 3 * took)));
      const began = performance.now();
      await this.#update();
      // The viewer did not answer when the list was asked for, and now it has.
      if (!this.#open && this.#list && this.#listBox.hidden && !location.hash.includes("run="))
        await this.#route();
      took = performance.now() - began;
    }
  }

  async #route() {
    const hash = location.hash;
    const place = new URLSearchParams(hash.slice(1));
    const hasList = this.#source.live || this.#list;
    const key = place.get("run") ?? (hasList ? null : await this.#source.onlyRun());
    if (key === null) return this.#showList(place);
    if (this.#open?.key !== key) {
      const page = await this.#loadRun(key);
      if (location.hash !== hash) return; // the reader has moved on meanwhile
      this.#open = { key };
      this.#showRun(page);
    }
    this.#display(this.#runBox);
    this.#run?.go(place);
  }

  async #loadList() {
    const page = await this.#source.list(this.#listVersion);
    if (!page) return;
    this.#listVersion = page.dataset.version;
    if (this.#list) return this.#list.update(page);
    this.#listBox.append(page);
    this.#list = new RunList(page);
  }

  /** The run's page, or one that says why there is none. */
  async #loadRun(key) {
    const row = this.#list?.row(key);
    let headline = row ? "The steps of this run are left out" : "Run not found";
    let reason = row
      ? `To keep this file small, it has only the row. Open ${row.file} with upriver view.`
      : "There is no such run here.";
    try {
      const page = await this.#source.run(key);
      if (page) return page;
    } catch (error) {
      [headline, reason] = ["This run could not be opened", error.message];
    }
    const values = { run: row?.run ?? "", headline, finding: row?.headline ?? "", reason };
    return fillTemplate(document.getElementById("absent"), values);
  }

  #showRun(page) {
    this.#runBox.replaceChildren(page);
    this.#run = page.matches(".run") ? new RunPage(page) : null;
    document.title = `${page.dataset.title ?? "Run"} · Upriver`;
    this.#open.version = page.dataset.version ?? "";
    if (this.#run && this.#run.key !== this.#open.key) {
      // A run whose id is a hash of its content has a new key once it has changed.
      history.replaceState(null, "", location.hash.replace(this.#open.key, this.#run.key));
      this.#open.key = this.#run.key;
    }
  }

  /** Puts a newer page of the open run in place, and leaves the reader where they were. */
  #replaceRun(page) {
    const [place, top] = [this.#run?.place, scrollY];
    const restore = keepReading(this.#runBox);
    this.#showRun(page);
    this.#run?.resume(place);
    restore();
    scrollTo(0, top);
  }

  async #showList(place) {
    const cameFrom = this.#open?.key;
    const arrives = this.#listBox.hidden;
    this.#run = this.#open = null;
    if (!this.#list) await this.#update(true);
    else if (arrives && this.#source.live) this.#update(true);
    if (this.#open || !this.#list) return;
    this.#runBox.replaceChildren();
    this.#list.go(place);
    this.#display(this.#listBox);
    document.title = "Runs · Upriver";
    if (!arrives) return;
    const last = JSON.parse(stored("sessionStorage", LAST_LIST));
    scrollTo(0, last?.address === this.#list.address ? last.top : 0);
    all(this.#listBox, "tbody a")
      .find((link) => link.hash === `#run=${cameFrom}`)
      ?.focus({ preventScroll: true });
  }

  #keepScroll() {
    if (this.#listBox.hidden) return;
    stored(
      "sessionStorage",
      LAST_LIST,
      JSON.stringify({ address: this.#list.address, top: scrollY }),
    );
  }

  #display(box) {
    for (const each of [this.#listBox, this.#runBox]) each.hidden = each !== box;
    const back = document.getElementById("back");
    if (!back) return;
    back.hidden = box === this.#listBox;
    back.hash =
      JSON.parse(stored("sessionStorage", LAST_LIST))?.address ?? this.#list?.address ?? "";
    if (!back.hash) back.href = "#";
  }

  /** Asks the viewer for a newer version of what is shown, or says that it does not answer. */
  async #update(evenIfHidden = false) {
    if (document.hidden && !evenIfHidden) return;
    const [open, status] = [this.#open, document.getElementById("status")];
    const known = open?.version;
    try {
      const page = open
        ? await this.#source.run(open.key, known, open.whole)
        : await this.#loadList();
      const isWanted = open === this.#open && open?.version === known;
      if (page && isWanted) this.#replaceRun(page);
      status.textContent = "";
    } catch (error) {
      status.textContent = `${error.message} This page may be out of date.`;
    }
  }

  #click(event) {
    this.#keepScroll();
    const control = event.target.closest("a, button");
    // A link to the present address fires no hashchange.
    if (control?.href === location.href) this.#route();
    else if (control?.matches("[data-replay]")) this.#replay(control);
    else if (control?.matches("[data-cancel]")) this.#cancel(control);
    else if (control?.matches("[data-left-out]")) this.#showLeftOut(control);
    else if (control?.matches("[data-unfold]")) {
      control.closest(".text").focus({ preventScroll: true });
      unfold(control);
    }
  }

  async #showLeftOut(button) {
    if (!this.#source.live) {
      button.textContent = `This file does not hold it. To read it, run ${button.closest(".run").dataset.command}`;
      return;
    }
    const step = button.closest(".step")?.dataset.step;
    // The run's own texts, which are in no step, go by the number 0.
    Object.assign(this.#open, { whole: Math.max(0, step ?? 0), version: "" });
    await this.#update(true);
    const within = step ? `.panel [data-step="${step}"]` : "#about";
    all(this.#runBox, `${within} [data-unfold]`).forEach(unfold);
  }

  /** Once the replays have begun, the viewer keeps their state, and each update shows it. */
  async #replay(button) {
    const section = button.closest(".why");
    const note = section.querySelector(".replay-note");
    if (button.ariaDisabled === "true") {
      if (note.querySelector("code")) note.classList.replace("quiet", "notice"); // it says why
      return note.scrollIntoView({ block: "nearest" });
    }
    for (const each of all(section, "[data-replay]")) each.ariaDisabled = "true";
    note.textContent = "Starting the replays…";
    const open = this.#open;
    let refusal = "";
    await this.#source
      .replay(open.key, section.id, button.dataset.replay)
      .catch((error) => (refusal = `No replay was added: ${error.message.trim()}`));
    open.version = ""; // the same failure twice gives the same version
    await this.#update(true);
    note.textContent = ""; // it is still on the page if the update failed too
    if (!refusal || open !== this.#open || this.#runBox.textContent.includes(refusal)) return;
    const notice = Object.assign(element("p", "notice alarm", refusal), { role: "alert" });
    // The investigation may be gone from the page.
    (document.getElementById(note.id) ?? this.#runBox.firstChild).before(notice);
    notice.scrollIntoView({ block: "nearest" });
  }

  async #cancel(button) {
    button.textContent = "Cancelling…";
    await this.#source.cancelReplays().catch(() => {}); // an update says that the viewer has stopped
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=range]), select")) return;
    const arrows = event.target.matches(".node") ? { ArrowDown: 1, ArrowUp: -1 } : {};
    const by = { j: 1, k: -1, ...arrows }[event.key];
    const search = this.#listBox.hidden ? null : this.#listBox.querySelector("input");
    if (by && this.#run) this.#run.move(by);
    else if (event.key === "/" && search) search.focus();
    else return;
    event.preventDefault();
  }
}

/** Shows the folded text that follows `button`, in its place. */
function unfold(button) {
  button.nextElementSibling.hidden = false;
  button.hidden = true;
}

/** Notes the opened texts, scrolling and focus in `box`. The result restores them on a newer page. */
function keepReading(box) {
  const parts = [".canvas", ".panel", ".why", "#about", ".hero", "#findings"].map((part) => {
    const find = (selector) => all(box, `${part} :is(${selector})`);
    const [controls, boxes] = ["a, button, input, summary, .text", ".scroller, .body, .text"];
    const opened = find("[data-unfold]").map((button) => button.hidden);
    const scrolled = find(boxes).map((each) => [each.scrollLeft, each.scrollTop]);
    const focused = find(controls).indexOf(document.activeElement);
    return () => {
      find("[data-unfold]").forEach((button, index) => opened[index] && unfold(button));
      find(boxes).forEach((each, index) => scrolled[index] && each.scrollTo(...scrolled[index]));
      find(controls)[focused]?.focus({ preventScroll: true });
    };
  });
  return () => parts.forEach((restore) => restore());
}

new App().start().catch((error) => {
  document.getElementById("status").textContent = error.message;
});
