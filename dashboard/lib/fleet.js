// Clusters and queues, reduced to the figures that the pages show.
import { FERRY, KUEUE, list } from "./api.js";
import { compareResources, isGpu, quantity, sum } from "./format.js";

/**
 * How much of one resource is used, of a cluster's capacity or of a queue's quota.
 * @typedef {object} Share
 * @property {string} resource
 * @property {number} used
 * @property {number} total
 * @property {number} borrowed
 * @property {number} [promised] not used, but held for waiting jobs
 * @property {string} [flavor]
 * @property {number} [borrowingLimit]
 */

/** @typedef {ReturnType<typeof readCluster>} Cluster */
/** @typedef {ReturnType<typeof readQueue>} Queue */

/** @param {WorkerCluster} object */
function readCluster({ metadata, spec = {}, status = {} }) {
  const ready = status.conditions?.find((condition) => condition.type === "Ready");
  const isOnline = ready?.status === "True";
  /** @type {Share[]} */
  const shares = Object.keys(status.allocatable ?? {})
    .filter((resource) => resource !== "pods")
    .sort(compareResources)
    .map((resource) => {
      const total = quantity(status.allocatable?.[resource]);
      const used = total - quantity(status.free?.[resource]);
      const promised = quantity(status.promised?.[resource]);
      return { resource, total, used, promised, borrowed: 0 };
    });
  const service = spec.drain ? "Draining" : spec.unschedulable ? "Cordoned" : "Ready";
  return {
    name: metadata.name,
    labels: Object.entries(metadata.labels ?? {}).filter(([key]) => key !== "ferry.dev/name"),
    isOnline,
    state: isOnline ? service : "Offline",
    problem: isOnline ? "" : (ready?.message ?? ""),
    status,
    shares,
  };
}

/** @param {ClusterQueue} object */
function readQueue({ metadata, spec = {}, status = {} }) {
  const active = status.conditions?.find((condition) => condition.type === "Active");
  /** @type {Share[]} */
  const shares = (spec.resourceGroups ?? [])
    .flatMap((group) => group.flavors)
    .flatMap((flavor) => {
      const usage = status.flavorsUsage?.find(({ name }) => name === flavor.name)?.resources;
      return flavor.resources.map(({ name, nominalQuota, borrowingLimit }) => {
        const used = usage?.find((entry) => entry.name === name);
        return {
          resource: name,
          flavor: flavor.name,
          total: quantity(nominalQuota),
          used: quantity(used?.total),
          borrowed: Math.max(0, quantity(used?.borrowed)),
          borrowingLimit: borrowingLimit === undefined ? undefined : quantity(borrowingLimit),
        };
      });
    })
    .sort((left, right) => compareResources(left.resource, right.resource));
  return {
    name: metadata.name,
    cohort: spec.cohortName ?? "",
    problem: active?.status === "False" ? active.message : "",
    waiting: status.pendingWorkloads ?? 0,
    running: status.admittedWorkloads ?? 0,
    status,
    shares,
  };
}

/**
 * Null if the user may not see them.
 * @param {AbortSignal} signal
 */
export async function loadClusters(signal) {
  /** @type {WorkerCluster[] | null} */
  const objects = await list(`${FERRY}/workerclusters`, signal);
  return objects && objects.map(readCluster);
}

/**
 * Null if the user may not see them.
 * @param {AbortSignal} signal
 */
export async function loadQueues(signal) {
  /** @type {ClusterQueue[] | null} */
  const objects = await list(`${KUEUE}/clusterqueues`, signal);
  return objects && objects.map(readQueue);
}

/**
 * The one figure that stands for them all: GPUs of every make, or where there are none, CPUs.
 * @param {Share[]} shares
 * @returns {Share}
 */
export function headline(shares) {
  const gpus = shares.filter((share) => isGpu(share.resource) && share.total + share.used > 0);
  const chosen = gpus.length ? gpus : shares.filter((share) => share.resource === "cpu");
  return {
    resource: chosen.length && !gpus.length ? "cpu" : "nvidia.com/gpu",
    used: sum(chosen, (share) => share.used),
    total: sum(chosen, (share) => share.total),
    promised: sum(chosen, (share) => share.promised ?? 0),
    borrowed: sum(chosen, (share) => share.borrowed),
  };
}
