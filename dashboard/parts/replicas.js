// An attached manager's leader and standbys, and what is wrong with them.
import { FERRY, get, unless } from "../lib/api.js";
import { ago, count, duration, sentence } from "../lib/format.js";
import { h } from "../lib/view.js";
import { callout, card, prose, table } from "./widgets.js";

/** @typedef {{name: string, version: string, role: string, tone: string, note: string}} Row */

const STATES = new Map([
  ["InStep", { role: "Standby", tone: "good" }],
  ["Copying", { role: "Copying", tone: "wary" }],
  ["Behind", { role: "Behind", tone: "wary" }],
  ["Failing", { role: "Failing", tone: "bad" }],
  ["Unreachable", { role: "Unreachable", tone: "bad" }],
  ["Gone", { role: "Gone", tone: "bad" }],
]);

/**
 * Null for a user who may not list clusters, or from a manager that lacks the route.
 * @param {AbortSignal} signal
 * @returns {Promise<Replicas | null>}
 */
export function loadReplicas(signal) {
  return unless(404, unless(403, get(`${FERRY}/replicas`, signal)));
}

/** @param {Replicas | null} replicas */
export function replicaCallout(replicas) {
  const troubles = replicas?.findings.filter(({ level }) => level !== "ok") ?? [];
  const lines = troubles.map(({ message, fix = "" }) => [
    h("p.lead", {}, prose(`${sentence(message)}.`)),
    h("p.muted", {}, prose(fix)),
  ]);
  const tone = troubles.some(({ level }) => level === "fault") ? "bad" : "wary";
  return troubles.length > 0 && callout(tone, "The manager needs attention", lines);
}

/**
 * @param {Standby} standby
 * @returns {Row}
 */
function standbyRow({ name, version, state, lagSeconds, silentSeconds }) {
  const lag = lagSeconds < 10 ? `${lagSeconds.toFixed(1)}s` : duration(1000 * lagSeconds);
  const note = state === "Gone" ? `silent for ${duration(1000 * silentSeconds)}` : `${lag} behind`;
  return { name, version, note, ...(STATES.get(state) ?? { role: state, tone: "wary" }) };
}

/** @param {Replicas | null} replicas */
export function replicaCard(replicas) {
  if (!replicas?.leader || replicas.mode !== "Elected") return null;
  const { name, version, lapsed, since, epoch } = replicas.leader;
  const lead = lapsed ? { role: "Lapsed", tone: "bad" } : { role: "Leader", tone: "busy" };
  const rows = [
    { name, version, note: `elected ${ago(since)}`, ...lead },
    ...replicas.standbys.map(standbyRow),
  ];
  const body = table(rows, (row) => row.name, [
    ["Replica", "", (row) => row.name],
    ["Role", "", ({ role, tone }) => h("span.badge", { class: tone }, role)],
    ["Version", "wide-only", (row) => row.version],
    ["", "number", (row) => row.note],
  ]);
  const aside = h("span.muted", {}, `${count(rows.length, "replica")} · epoch ${epoch}`);
  return card("Manager", aside, h("div.pods", {}, body));
}
