// The list of runs, and of their findings in groups. It shows what the address says, and its
// controls only change the address. All rows are data; only one page of them is in the document.
"use strict";

const PAGE_SIZE = 100;

class RunList {
  #root;
  #rows;
  #sorted;
  #groups;
  #summary; // the text of the header, without the totals
  #place = new URLSearchParams();

  constructor(root) {
    this.#root = root;
    this.#summary = root.querySelector("[data-summary]").textContent;
    root.addEventListener("input", ({ target }) => {
      const address = this.#linkTo({ [target.name]: target.value });
      // Back undoes a whole search or date, not each key that was pressed.
      const goesOn = target.matches("input") && target.value && this.#place.has(target.name);
      history[goesOn ? "replaceState" : "pushState"](null, "", address);
      this.go(new URLSearchParams(address.slice(1)));
    });
    for (const button of all(root, "[data-turn]")) {
      button.addEventListener("click", () => {
        location.hash = this.#linkTo({ page: button.value });
        root.querySelector(".views").scrollIntoView({ block: "nearest" });
      });
    }
    this.#take(root);
  }

  get address() {
    return `#${this.#place}`;
  }

  row(key) {
    return this.#rows.find((row) => row.key === key);
  }

  /** Takes the summary and the rows of a newer list, and stays at its place. */
  update(page) {
    const fresh = page.querySelector("[data-summary]");
    if (fresh.textContent !== this.#summary)
      this.#root.querySelector("[data-summary]").replaceWith(fresh);
    this.#summary = fresh.textContent;
    this.#take(page);
    this.go(this.#place);
  }

  go(place) {
    this.#place = new URLSearchParams([...place].filter(([, value]) => value));
    this.#offerChoices();
    this.#setControls();
    const order = named(ORDERS, place.get("sort"), worstFirst);
    if (this.#sorted?.order !== order) this.#sorted = { order, rows: this.#rows.toSorted(order) };
    const rows = selectRows(this.#sorted.rows, this.#place);
    const groups = selectGroups(this.#groups, rows, this.#place);
    const grouped = place.get("view") === "findings";
    const focused = this.#root.querySelector(":is(tbody, .bars) a:focus")?.hash;

    drawPlot(this.#root.querySelector(".plot"), rows, (changes) => this.#linkTo(changes));
    this.#drawTotals(rows);
    this.#drawViews(grouped, [rows.length, groups.length]);
    const shown = this.#turnTo(grouped ? groups : rows, grouped ? "finding" : "run");
    const [table, other] = (grouped ? [".groups", ".runs"] : [".runs", ".groups"]).map((name) =>
      this.#root.querySelector(name),
    );
    table.tBodies[0].replaceChildren(
      ...shown.map((each) => (grouped ? this.#groupLine(each) : this.#runLine(each))),
    );
    for (const cell of all(table, "td[data-slot]"))
      cell.classList.toggle("absent", cell.textContent === "–");
    other.tBodies[0].replaceChildren();
    [table.hidden, other.hidden] = [!shown.length, true];
    all(this.#root, ":is(tbody, .bars) a")
      .find((link) => link.hash === focused)
      ?.focus({ preventScroll: true });
  }

  #take(page) {
    const data = (name) => JSON.parse(page.querySelector(`[data-${name}]`).textContent);
    this.#groups = new Map(data("groups").map((group) => [group.fingerprint, group]));
    this.#rows = data("rows");
    this.#sorted = null;
    for (const row of this.#rows) {
      row.attributes ??= {};
      row.findings = (row.findings ?? []).map(([number, fingerprint, detector, rule]) => ({
        number,
        fingerprint,
        detector,
        rule,
      }));
      const attributes = Object.values(row.attributes);
      row.text = [row.run, row.file, row.request, row.headline, row.words, ...attributes]
        .join(" ")
        .toLowerCase();
    }
    this.#root.classList.toggle(
      "untimed",
      this.#rows.every((row) => row.start === undefined),
    );
  }

  #offerChoices() {
    for (const option of all(this.#root, "[name=show] option")) {
      const place = new URLSearchParams(this.#place);
      place.set("show", option.value);
      const text = `${option.text.split(" (")[0]} (${thousands(selectRows(this.#rows, place).length)})`;
      if (option.text !== text) option.text = text;
    }
    const labels = new Map([...this.#groups.values()].map((each) => [each.detector, each.label]));
    for (const name of ["detector", "rule"])
      this.#offer(name, (row) => row.findings.map((each) => each[name]).filter(Boolean), labels);
    for (const name of ATTRIBUTES) this.#offer(name, (row) => [row.attributes[name] ?? NONE]);
  }

  /** Gives a select the rows' values, each with its runs under the other filters, most first. */
  #offer(name, valuesOf, labels = new Map()) {
    const select = this.#root.querySelector(`[name=${name}]`);
    const counts = new Map(this.#rows.flatMap(valuesOf).map((value) => [value, 0]));
    const others = new URLSearchParams([...this.#place].filter(([each]) => each !== name));
    for (const row of selectRows(this.#rows, others))
      for (const value of new Set(valuesOf(row))) counts.set(value, counts.get(value) + 1);
    const needsTwo = counts.has(NONE) || (ATTRIBUTES.includes(name) && name !== "version");
    select.dataset.useful = counts.size >= (needsTwo ? 2 : 1);
    const options = [...counts]
      .sort(([a, ofA], [b, ofB]) => ofB - ofA || byName(a, b))
      .map(([value, n]) => new Option(`${labels.get(value) ?? value} (${thousands(n)})`, value));
    const texts = (each) => `${each.map((option) => option.text)}`;
    // Options that are replaced would close the select while the reader is choosing.
    if (texts(options) !== texts([...select.options].slice(1)))
      select.replaceChildren(select.options[0], ...options);
  }

  #drawTotals(rows) {
    for (const total of all(this.#root, "[data-filter]")) {
      const filter = { [total.dataset.filter]: total.dataset.value };
      const count = selectRows(rows, new URLSearchParams(filter)).length;
      const link = element("a", "", counted(count, "run"));
      link.href = this.#linkTo(filter);
      total.replaceChildren(count ? link : element("span", "none", "none"));
    }
  }

  #setControls() {
    for (const control of all(this.#root, "[name]")) {
      const value = this.#place.get(control.name) ?? "";
      // An address may name a value that no run has now. It still filters, so it must show.
      if (control.options && ![...control.options].some((option) => option.value === value)) {
        control.append(new Option(value, value));
      }
      if (control.value !== value) control.value = value;
      if (control.dataset.useful)
        control.parentElement.hidden = !value && control.dataset.useful === "false";
    }
  }

  /** The present address with some parameters changed. Unless it is among them, the page is reset. */
  #linkTo(changes) {
    const merged = { ...Object.fromEntries(this.#place), page: "", ...changes };
    return `#${new URLSearchParams(Object.entries(merged).filter(([, value]) => value))}`;
  }

  #drawViews(grouped, counts) {
    all(this.#root, "[data-view]").forEach((link, index) => {
      link.href = this.#linkTo({ view: link.dataset.view });
      link.ariaCurrent = grouped === Boolean(link.dataset.view) ? "page" : null;
      link.dataset.size = thousands(counts[index]);
    });
    const fingerprint = this.#place.get("fingerprint");
    this.#root.querySelector("[data-chosen]").textContent = fingerprint
      ? `Only the finding ${fingerprint}`
      : "";
    const clear = this.#root.querySelector(".clear");
    clear.hidden = !FILTER_NAMES.some((name) => this.#place.has(name));
    clear.href = this.#linkTo(Object.fromEntries(FILTER_NAMES.map((name) => [name, ""])));
    this.#root.querySelector("[name=sort]").parentElement.hidden = grouped;
  }

  /** Sets the pager, and returns those of `items` that are on the page which the address names. */
  #turnTo(items, noun) {
    const last = Math.max(1, Math.ceil(items.length / PAGE_SIZE));
    const page = Math.min(Math.max(parseInt(this.#place.get("page")) || 1, 1), last);
    const start = (page - 1) * PAGE_SIZE;
    const shown = items.slice(start, start + PAGE_SIZE);
    const range = last > 1 ? `${thousands(start + 1)}–${thousands(start + shown.length)} of ` : "";
    this.#root.querySelector("[data-count]").textContent = items.length
      ? range + counted(items.length, noun)
      : `No ${noun} matches`;
    for (const button of all(this.#root, "[data-turn]")) {
      button.value = page + Number(button.dataset.turn);
      button.hidden = last === 1;
      button.disabled = button.value < 1 || button.value > last;
    }
    return shown;
  }

  #runLine(row) {
    const tokens = row.tokens === undefined ? "–" : thousands(row.tokens);
    const line = fillTemplate(this.#root.querySelector("[data-row]"), {
      ...row,
      // A session's id is often its file's name and an attribute too. It is shown once.
      file: row.attributes.session === row.run ? withoutId(row.file, row.run) : row.file,
      request: row.request ?? "",
      tokens,
      started: shownTime(row.start),
    });
    line.querySelector("a").href = `#run=${row.key}`;
    for (const [name, value] of Object.entries(row.attributes)) {
      if (value === row.run) continue;
      const attribute = element("span", "", value);
      attribute.dataset.label = name;
      line.querySelector(".attributes").append(attribute);
    }
    const findings = line.querySelector(".findings");
    for (const severity of ["error", "warning", "note"]) {
      const count = row[`${severity}s`];
      if (count) findings.append(badge(counted(count, severity), severity));
    }
    if (row.refused) findings.append(badge("call refused", "plain"));
    if (row.unchecked) findings.append(badge("not fully checked", "unknown"));
    if (row.investigated) findings.append(badge("replayed", "plain"));
    if (!findings.firstChild) findings.append(element("span", "quiet absent", "none"));
    findings.append(...ruleTags(row.findings.map((finding) => finding.rule)));
    line.querySelector(".verdict").append(badge(row.verdict));
    line.querySelector(".seal").append(badge(row.seal));
    return line;
  }

  #groupLine(group) {
    const [first, last] = [group.first, group.last].map(shownTime);
    const line = fillTemplate(this.#root.querySelector("[data-group]"), {
      ...group,
      first,
      last,
      runs: counted(group.runs, "run"),
    });
    line
      .querySelector(".eyebrow")
      .append(badge(group.severity), group.label, ...ruleTags(group.rules));
    line.querySelector("[data-slot=runs]").href = this.#linkTo({
      view: "",
      fingerprint: group.fingerprint,
    });
    line.querySelector(".example").href =
      `#run=${group.example.key}&finding=${group.finding.number}`;
    return line;
  }
}

/** `file`, or only its folder if its name ends in a session's `id`. */
function withoutId(file, id) {
  const isNamed = file.replace(/\.\w+$/, "").endsWith(id);
  return isNamed ? file.replace(/[^/]*$/, "") : file;
}

function ruleTags(rules) {
  return [...new Set(rules)].filter(Boolean).map((rule) => element("code", "rule", rule));
}

function badge(word, look = word) {
  const made = element("span", "badge", word);
  made.dataset.look = look;
  return made;
}
