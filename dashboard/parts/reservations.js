// The Reservations that have yet to end.
import { FERRY, list, unless } from "../lib/api.js";
import { count, isGpu, moment, quantity, sum } from "../lib/format.js";
import { h } from "../lib/view.js";
import { badge, card, table } from "./widgets.js";

/**
 * The soonest first. An older manager has no such kind.
 * @param {AbortSignal} signal
 */
export async function loadReservations(signal) {
  /** @type {Reservation[] | null} */
  const objects = await unless(404, list(`${FERRY}/reservations`, signal));
  return (objects ?? [])
    .filter(({ status }) => status?.phase !== "Ended")
    .sort((left, right) => Date.parse(left.spec.start) - Date.parse(right.spec.start));
}

/** @param {Reservation} reservation */
function places({ status = {} }) {
  const gpus = Object.entries(status.resources ?? {}).filter(([resource]) => isGpu(resource));
  const total = sum(gpus, ([, amount]) => quantity(amount));
  const nodes = (status.clusters ?? []).map(
    ({ name, nodeCount }) => `${count(nodeCount, "node")} on ${name}`,
  );
  return nodes.join(", ") + (total ? ` (${count(total, "GPU")})` : "");
}

/** @param {Reservation} reservation */
function troubles({ status = {} }) {
  const ready = status.conditions?.find((condition) => condition.type === "Ready");
  const overrunning = status.overrunningJobs ?? 0;
  return [
    ready?.status === "False" && ready.message,
    overrunning > 0 && `${count(overrunning, "job")} expected to run into it`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Reservation[]} reservations */
export function reservationsCard(reservations) {
  if (!reservations.length) return null;
  return card(
    "Reservations",
    null,
    table(reservations, ({ metadata }) => metadata.name, [
      ["Name", "", ({ metadata }) => metadata.name],
      ["Phase", "wide-only", ({ status }) => badge(status?.phase ?? "Pending")],
      ["For", "", ({ spec }) => spec.queues?.join(", ") || h("span.muted", {}, "Maintenance")],
      ["From", "", ({ spec }) => moment(Date.parse(spec.start))],
      ["Until", "", ({ spec }) => moment(Date.parse(spec.end))],
      ["Nodes", "wide-only", places],
      ["Trouble", "wide-only", troubles],
    ]),
  );
}
