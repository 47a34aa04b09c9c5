// The card that plots the queues' usage and waiting.
import { FERRY, get, unless } from "../lib/api.js";
import { isGpu, resourceName, sum } from "../lib/format.js";
import { h } from "../lib/view.js";
import { plot } from "./plot.js";
import { card, empty, segments } from "./widgets.js";

/** @type {[string, string][]} */
const RANGES = [
  ["900", "15m"],
  ["3600", "1h"],
  ["21600", "6h"],
  ["86400", "24h"],
  ["604800", "7d"],
];
const COLORS = 7;

/**
 * The busiest queues by name, and the rest as one.
 * @param {QueueHistory} history
 * @param {string} resource
 */
function chooseBands({ times, queues }, resource) {
  /** @param {(number[] | undefined)[]} rows */
  const add = (rows) => times.map((_, index) => sum(rows, (row) => row?.[index] ?? 0));
  /** @param {string} name */
  const counts = (name) => (isGpu(resource) ? isGpu(name) : name === resource);
  const bands = queues
    .map(({ name, waiting, usage }) => {
      const used = add(
        Object.keys(usage)
          .filter(counts)
          .map((key) => usage[key]),
      );
      return { name, waiting, used, weight: sum([...used, ...waiting], Number) };
    })
    .filter((band) => band.weight > 0)
    .sort((left, right) => right.weight - left.weight);
  const rest = bands.splice(COLORS);
  const named = bands
    .sort((left, right) => left.name.localeCompare(right.name))
    .map((band, index) => ({ ...band, color: `var(--series-${index})` }));
  const others = {
    name: `${rest.length} more`,
    color: "var(--faint)",
    waiting: add(rest.map((band) => band.waiting)),
    used: add(rest.map((band) => band.used)),
  };
  return rest.length ? [...named, others] : named;
}

/** @param {PageContext} context */
export function createHistory({ redraw, reload }) {
  let range = "3600";
  /** @type {QueueHistory | null} */
  let history = null;
  /** @type {import("./plot.js").Cursor} */
  const cursor = {
    time: null,
    move(time) {
      cursor.time = time;
      redraw();
    },
  };

  /**
   * @param {QueueHistory} known
   * @param {string} resource
   */
  function plots(known, resource) {
    const bands = chooseBands(known, resource);
    if (!bands.length || known.times.length < 2)
      return empty("Nothing to plot yet", "Usage and waiting show here once jobs are queued.");
    const used = bands.map((band) => ({ ...band, values: band.used }));
    const waiting = bands.map((band) => ({ ...band, values: band.waiting }));
    const legend = bands.map(({ name, color }) =>
      h("span.swatch", { style: { "--color": color } }, name),
    );
    return h(
      "div.plots",
      {},
      plot(`${resourceName(resource)} in use`, known.times, used, cursor),
      plot("Jobs waiting", known.times, waiting, cursor),
      h("div.legend", {}, legend),
    );
  }

  /** @param {string} seconds */
  function chooseRange(seconds) {
    range = seconds;
    reload();
  }

  return {
    /** @param {AbortSignal} signal */
    async load(signal) {
      history = await unless(403, get(`${FERRY}/history?sinceSeconds=${range}`, signal));
    },
    /** @param {string} resource the one to plot */
    view: (resource) =>
      history &&
      card("Over time", segments("Period", RANGES, range, chooseRange), plots(history, resource)),
  };
}
