// Which rows the address selects, and in which order. Each parameter has a control of its name.
"use strict";

const ATTRIBUTES = ["version", "service", "environment", "model"];
const FINDING_FIELDS = ["fingerprint", "detector", "rule"];
const FILTER_NAMES = ["q", "show", "since", "until", ...FINDING_FIELDS, ...ATTRIBUTES];

const NONE = "(none)"; // stands for an attribute that a run does not have

const STATES = {
  failed: (row) => row.failed,
  errors: (row) => row.errors,
  warnings: (row) => row.warnings,
  ungrounded: (row) => row.verdict === "ungrounded",
  unknown: (row) => row.verdict === "unknown",
  unchecked: (row) => row.unchecked,
  broken: (row) => row.seal === "broken",
  unsealed: (row) => row.seal !== "sealed",
  clean: (row) => !row.headline,
};

const byName = new Intl.Collator("en", { numeric: true }).compare;
const newestFirst = (a, b) => (b.start ?? 0) - (a.start ?? 0);
const worstFirst = (a, b) =>
  a.rank - b.rank || (b.errors ?? 0) - (a.errors ?? 0) || newestFirst(a, b);

const ORDERS = {
  newest: newestFirst,
  tokens: (a, b) => (b.tokens ?? -1) - (a.tokens ?? -1),
  name: (a, b) => byName(a.run, b.run) || byName(a.file, b.file),
};

/** The entry of `table` that the address names. It may name anything. */
function named(table, name, otherwise) {
  return Object.hasOwn(table, name) ? table[name] : otherwise;
}

/** A test of a row's finding against the fingerprint, detector and rule in `place`. */
function findingTest(place) {
  const wanted = [...place].filter(([name]) => FINDING_FIELDS.includes(name));
  return (finding) => wanted.every(([name, value]) => finding[name] === value);
}

/** A date in UTC, with or without a time, in milliseconds. Anything else is NaN. */
function parseTime(text) {
  const [, date, time = "00:00"] = /^(\d{4}-\d\d-\d\d)(?:[T ](.+))?$/.exec(text) ?? [];
  return date ? Date.parse(`${date}T${time}Z`) : NaN;
}

/** The rows that `place` selects. As with --since and --until, a run with no time is kept. */
function selectRows(rows, place) {
  const words = (place.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
  const [since, until] = ["since", "until"].map((name) => parseTime(place.get(name)));
  const attributes = [...place].filter(([name]) => ATTRIBUTES.includes(name));
  const inState = named(STATES, place.get("show"), () => true);
  const isWanted = FINDING_FIELDS.some((name) => place.has(name)) && findingTest(place);
  return rows.filter(
    (row) =>
      inState(row) &&
      !(row.start < since || row.start >= until) &&
      attributes.every(([name, value]) => (row.attributes[name] ?? NONE) === value) &&
      (!isWanted || row.findings.some(isWanted)) &&
      words.every((word) => row.text.includes(word)),
  );
}

/** Those of `groups` that the findings of `rows` are in, each with its counts among these rows. */
function selectGroups(groups, rows, place) {
  const isWanted = findingTest(place);
  const found = new Map();
  for (const row of rows) {
    for (const finding of row.findings.filter(isWanted)) {
      const key = finding.fingerprint;
      if (!key) continue;
      if (!found.has(key))
        found.set(key, { ...groups.get(key), example: row, finding, runs: 0, rules: new Set() });
      const group = found.get(key);
      if (finding.rule) group.rules.add(finding.rule);
      if (group.counted === row) continue;
      group.counted = row;
      group.runs += 1;
      if (row.start === undefined) continue;
      group.first = Math.min(group.first ?? Infinity, row.start);
      group.last = Math.max(group.last ?? -Infinity, row.start);
    }
  }
  return [...found.values()].sort((a, b) => a.rank - b.rank || b.runs - a.runs);
}
