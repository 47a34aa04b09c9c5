// Where a job's time went.
import { duration } from "../lib/format.js";
import { h } from "../lib/view.js";
import { card } from "./widgets.js";

/** @param {Goodput} goodput */
export function goodputCard(goodput) {
  const { ageSeconds, runningSeconds } = goodput;
  const parts = [
    { name: "Running", tone: "busy", seconds: runningSeconds },
    { name: "Waiting", tone: "wary", seconds: goodput.waitingSeconds },
    { name: "Starting", tone: "early", seconds: goodput.startingSeconds },
    { name: "Lost", tone: "bad", seconds: goodput.lostSeconds },
  ];
  const pieces = parts
    .filter(({ seconds }) => seconds > 0)
    .map(({ tone, seconds }) =>
      h("span", { class: tone, style: { "flex-grow": String((1000 * seconds) / ageSeconds) } }),
    );
  const totals = parts.map(({ name, tone, seconds }) =>
    h("span.swatch", { class: tone }, `${name} `, h("b", {}, duration(1000 * seconds))),
  );
  const percent = Math.round((100 * runningSeconds) / ageSeconds) || 0;
  return card(
    "Goodput",
    h("span.muted", {}, `${percent}% of ${duration(1000 * ageSeconds)}`),
    h("div.body", {}, h("div.phases", {}, pieces), h("div.legend", {}, totals)),
  );
}
