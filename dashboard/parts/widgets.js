// The small pieces that pages share.
import { amount, resourceName } from "../lib/format.js";
import { h } from "../lib/view.js";

const TONES = new Map(
  Object.entries({
    busy: ["Running", "Placed", "Active"],
    good: ["Succeeded", "Ready"],
    wary: ["Pending", "Stopping", "Cordoned", "Draining", "Stale", "Terminating", "Unknown"],
    bad: ["Failed", "Suspect", "Unavailable", "Offline", "Inactive", "NodeNotReady", "NodeDeleted"],
    held: ["Held", "Excluded"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);

/** @param {string} state of a job, attempt, pod, cluster, queue or Reservation */
export function badge(state) {
  return h("span.badge", { class: TONES.get(state) }, state);
}

/**
 * A sentence from the manager, which marks commands with backquotes.
 * @param {string} text
 */
export function prose(text) {
  const parts = text.split(/`([^`]+)`/);
  return parts.map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/** @param {number} part */
export function percent(part) {
  return `${(100 * (part || 0)).toFixed(2)}%`;
}

/**
 * A bar of what is used. What goes beyond the total is drawn after it, in another colour.
 * @param {import("../lib/fleet.js").Share} share
 */
export function meter({ resource, used, total, borrowed }) {
  const scale = Math.max(total + borrowed, used);
  const label = `${resourceName(resource)}: ${amount(resource, used)} of ${amount(resource, total)}`;
  return h(
    "div.meter",
    { role: "img", "aria-label": label },
    h("span.own", { style: { width: percent((used - borrowed) / scale) } }),
    borrowed > 0 && h("span.borrowed", { style: { width: percent(borrowed / scale) } }),
  );
}

/**
 * What follows the amount that is free, if some of that is held for waiting jobs.
 * @param {import("../lib/fleet.js").Share} share
 */
export function promisedNote({ resource, promised }) {
  return promised ? ` (${amount(resource, promised)} promised)` : "";
}

/** @param {import("../lib/fleet.js").Share} share */
export function fraction({ resource, used, total }) {
  return h(
    "span.fraction",
    {},
    h("b", {}, amount(resource, used)),
    ` / ${amount(resource, total)}`,
  );
}

/**
 * @param {string} title
 * @param {View} [note]
 */
export function pageHeading(title, note) {
  return h("div.page-heading", {}, h("h1", {}, title), note && h("p", {}, note));
}

/**
 * @param {string} title
 * @param {View} aside what stands opposite the title
 * @param {...View} body
 */
export function card(title, aside, ...body) {
  const header = h("header", {}, h("h2", {}, title), aside);
  return h("section.card", { key: title, "aria-label": title }, header, body);
}

/**
 * @param {string} tone
 * @param {string} title
 * @param {...View} body
 */
export function callout(tone, title, ...body) {
  return h("section.callout", { class: tone, "aria-label": title }, h("h2", {}, title), body);
}

/**
 * @param {string} title
 * @param {string} advice
 */
export function empty(title, advice) {
  return h("div.empty", {}, h("strong", {}, title), h("p", {}, prose(advice)));
}

export function loading() {
  return h("div.empty.loading", {}, "Loading…");
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string} keyOf
 * @param {[heading: string, classes: string, cell: (row: Row) => View][]} columns
 */
export function table(rows, keyOf, columns) {
  const headings = columns.map(([text, classes]) => h("th", { class: classes }, text));
  /** @param {Row} row */
  const cells = (row) => columns.map(([, classes, cell]) => h("td", { class: classes }, cell(row)));
  const body = rows.map((row) => h("tr", { key: keyOf(row) }, cells(row)));
  return h("table", {}, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, body));
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function segments(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) =>
    h("button", { "aria-pressed": value === chosen, onclick: () => choose(value) }, text),
  );
  return h("div.segments", { role: "group", "aria-label": label }, buttons);
}

/**
 * @param {string} label
 * @param {[value: string, text: string][]} options
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function select(label, options, chosen, choose) {
  /** @param {{currentTarget: HTMLSelectElement}} event */
  const onchange = (event) => choose(event.currentTarget.value);
  const items = options.map(([value, text]) => h("option", { key: value, value }, text));
  return h("select", { key: label, "aria-label": label, value: chosen, onchange }, items);
}
