// The plot of failing runs over time. Each bar is a link to the runs of its period.
"use strict";

const MINUTE = 60_000;
const [HOUR, DAY] = [60 * MINUTE, 1440 * MINUTE];
const PERIODS = [
  [MINUTE, "minute"],
  [5 * MINUTE, "5 minutes"],
  [15 * MINUTE, "15 minutes"],
  [HOUR, "hour"],
  [3 * HOUR, "3 hours"],
  [6 * HOUR, "6 hours"],
  [DAY, "day"],
  [7 * DAY, "week"],
  [30 * DAY, "30 days"],
];
const MOST_BARS = 48;

/** A time as a `datetime-local` input holds it, in UTC. */
function utcMinute(time) {
  return new Date(time).toISOString().slice(0, 16);
}

function shownTime(time) {
  return time === undefined ? "–" : utcMinute(time).replace("T", " ");
}

/** Draws `rows` in `figure`. `linkTo` gives the address with some parameters changed. */
function drawPlot(figure, rows, linkTo) {
  const timed = rows.filter((row) => row.start !== undefined);
  const first = timed.reduce((least, row) => Math.min(least, row.start), Infinity);
  const last = timed.reduce((most, row) => Math.max(most, row.start), -Infinity);
  figure.hidden = !(Math.floor(last / MINUTE) > Math.floor(first / MINUTE));
  if (figure.hidden) return;

  const days = Math.ceil((last - first) / MOST_BARS / DAY);
  const fitting = PERIODS.find(([length]) => (last - first) / length < MOST_BARS);
  const [length, name] = fitting ?? [days * DAY, `${thousands(days)} days`];
  const origin = Math.floor(first / length) * length;
  const periods = Array.from({ length: Math.floor((last - origin) / length) + 1 }, (_, index) => ({
    start: origin + index * length,
    runs: 0,
    failed: 0,
  }));
  for (const row of timed) {
    const period = periods[Math.floor((row.start - origin) / length)];
    period.runs += 1;
    period.failed += row.failed ? 1 : 0;
  }
  const most = Math.max(...periods.map((period) => period.failed));
  const bars = periods.map(({ start, runs, failed }) => {
    const bar = element(runs ? "a" : "span", "");
    if (!runs) return bar;
    bar.href = linkTo({ since: utcMinute(start), until: utcMinute(start + length) });
    bar.title = `${shownTime(start)}: ${thousands(failed)} of ${counted(runs, "run")} failed`;
    bar.style.setProperty("--height", failed ? `max(3px, ${(100 * failed) / most}%)` : "0px");
    return bar;
  });
  const untimed = rows.length - timed.length;
  figure.querySelector("figcaption").textContent =
    `Failing runs per ${name}: ${most ? `up to ${thousands(most)}` : "none"}` +
    (untimed ? `. Not plotted: ${counted(untimed, "run")} with no time` : "");
  figure.querySelector(".bars").replaceChildren(...bars);
  const ends = [origin, origin + periods.length * length];
  figure
    .querySelector(".times")
    .replaceChildren(...ends.map((end) => element("span", "", shownTime(end))));
}
