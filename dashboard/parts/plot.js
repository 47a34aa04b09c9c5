// A plot of stacked areas over time. The SVG is stretched to its box and holds no text, so nothing
// has to be measured.
import { day, moment, number, sum } from "../lib/format.js";
import { h } from "../lib/view.js";
import { percent } from "./widgets.js";

/** @typedef {{name: string, color: string, values: number[]}} Series */

/**
 * The instant that is pointed at, which plots side by side share.
 * @typedef {{time: number | null, move(time: number | null): void}} Cursor
 */

const SIZE = 1000;
const TIME_STEPS = [10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400, 172800];

/**
 * Round values from 0 to at least `most`.
 * @param {number} most
 */
function valueTicks(most) {
  const reach = Math.max(most, 4);
  const power = 10 ** Math.max(0, Math.floor(Math.log10(reach / 5)));
  const step = ([1, 2, 5].find((factor) => factor * power * 5 >= reach) ?? 10) * power;
  return Array.from({ length: Math.ceil(reach / step) + 1 }, (_, index) => index * step);
}

/**
 * Instants that are round in the reader's time zone, with their labels.
 * @param {number} start
 * @param {number} end
 */
function timeTicks(start, end) {
  const step = TIME_STEPS.find((seconds) => seconds * 5 >= end - start) ?? end - start;
  const shift = new Date(end * 1000).getTimezoneOffset() * 60;
  const ticks = [];
  for (let time = Math.ceil((start - shift) / step) * step + shift; time <= end; time += step) {
    const clock = moment(time * 1000).slice(-8, step < 60 ? undefined : -3);
    ticks.push({ time, label: step >= 86400 ? day(time * 1000) : clock });
  }
  return ticks;
}

/**
 * @param {number[]} places of the samples, from 0 to 1
 * @param {Series[]} series
 * @param {number} top the value at the upper edge
 */
function areas(places, series, top) {
  /** @param {number[]} levels */
  const points = (levels) =>
    levels.map((level, index) => {
      const x = SIZE * (places[index] ?? 0);
      return `${x.toFixed(1)} ${(SIZE * (1 - level / top)).toFixed(1)}`;
    });
  let floor = places.map(() => 0);
  const layers = series.map(({ name, color, values }) => {
    const roof = floor.map((level, index) => level + (values[index] ?? 0));
    const edge = `M${points(roof).join("L")}`;
    const area = `${edge}L${points(floor).reverse().join("L")}Z`;
    floor = roof;
    const style = { "--color": color };
    return [
      h("path.area", { key: `${name} area`, d: area, style }),
      values.some(Boolean) && h("path.edge", { key: `${name} edge`, d: edge, style }),
    ];
  });
  // Where a layer is empty its edge lies on the one below, which is the one to be seen.
  return layers.reverse();
}

/**
 * @param {number} time
 * @param {number} place
 * @param {Series[]} series
 * @param {number} index
 */
function readout(time, place, series, index) {
  const rows = series.toReversed().map(({ name, color, values }) => {
    const label = h("span.swatch", { style: { "--color": color } }, name);
    return h("div", {}, label, h("b", {}, number(values[index] ?? 0)));
  });
  return h(
    "div.cursor",
    { class: place > 0.5 && "leftward", key: "cursor", style: { left: percent(place) } },
    h("div.readout", {}, h("time", {}, moment(time * 1000)), rows),
  );
}

/**
 * @param {number[]} times
 * @param {number} index of the one that the cursor is at
 * @param {Cursor} cursor
 */
function cursorHandlers(times, index, cursor) {
  const [start = 0, end = 0] = [times[0], times.at(-1)];
  const targets = { ArrowLeft: index - 1, ArrowRight: index + 1, Home: 0, End: times.length - 1 };
  return {
    /** @param {PointerEvent & {currentTarget: Element}} event */
    onpointermove(event) {
      const box = event.currentTarget.getBoundingClientRect();
      cursor.move(start + ((event.clientX - box.left) / box.width) * (end - start));
    },
    /** @param {KeyboardEvent} event */
    onkeydown(event) {
      const target = new Map(Object.entries(targets)).get(event.key);
      if (target === undefined) return;
      event.preventDefault();
      cursor.move(times[target] ?? cursor.time);
    },
    onfocus: () => cursor.move(cursor.time ?? Infinity),
    onpointerleave: () => cursor.move(null),
    onblur: () => cursor.move(null),
  };
}

/**
 * @param {string} title
 * @param {number[]} times in seconds, rising; at least two
 * @param {Series[]} series from the bottom up
 * @param {Cursor} cursor
 */
export function plot(title, times, series, cursor) {
  const [start = 0, end = 0] = [times[0], times.at(-1)];
  /** @param {number} time */
  const placeOf = (time) => (time - start) / (end - start);
  const totals = times.map((_, index) => sum(series, ({ values }) => values[index] ?? 0));
  const ticks = valueTicks(Math.max(...totals));
  const top = ticks.at(-1) ?? 1;
  const pointed = Math.max(start, cursor.time ?? end);
  const index = times.findLastIndex((time) => time <= pointed);
  const time = times[index] ?? end;
  const field = h(
    "div.field",
    {
      tabindex: 0,
      role: "slider",
      "aria-label": title,
      "aria-valuemax": times.length - 1,
      "aria-valuenow": index,
      "aria-valuetext": `${number(totals[index] ?? 0)} at ${moment(time * 1000)}`,
      ...cursorHandlers(times, index, cursor),
    },
    ticks.map((tick) =>
      h("div.level", { style: { bottom: percent(tick / top) } }, h("span", {}, shorten(tick))),
    ),
    timeTicks(start, end).map((tick) =>
      h("span.instant", { style: { left: percent(placeOf(tick.time)) } }, tick.label),
    ),
    h(
      "svg",
      { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: "none" },
      areas(times.map(placeOf), series, top),
    ),
    cursor.time !== null && readout(time, placeOf(time), series, index),
  );
  return h("figure.plot", {}, h("figcaption", {}, title), field);
}

/** @param {number} value */
function shorten(value) {
  return value.toLocaleString("en", { notation: "compact" });
}
