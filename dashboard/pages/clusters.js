import { headline, loadClusters } from "../lib/fleet.js";
import { ago, count, isGpu, number, resourceName } from "../lib/format.js";
import { ACTIVE_STATES, jobsLink } from "../lib/links.js";
import { h } from "../lib/view.js";
import { loadReservations, reservationsCard } from "../parts/reservations.js";
import {
  badge,
  empty,
  fraction,
  loading,
  meter,
  pageHeading,
  promisedNote,
  prose,
} from "../parts/widgets.js";

/** @typedef {import("../lib/fleet.js").Cluster} Cluster */

export function noClusters() {
  return empty("No clusters yet", "Add one with `ferry cluster add NAME`, and start its agent.");
}

/** @param {Cluster} cluster */
function capacity({ shares, isOnline }) {
  const main = headline(shares);
  const unit = resourceName(main.resource);
  const others = shares.filter(({ resource }) => !isGpu(resource) && resource !== main.resource);
  const rows = others.map((share) => [
    h("span.muted", {}, resourceName(share.resource)),
    meter(share),
    fraction(share),
  ]);
  return h(
    "div.capacity",
    { class: !isOnline && "outdated" },
    h(
      "div.figures",
      {},
      h("span", {}, h("b", {}, number(main.used)), ` of ${number(main.total)} ${unit} used`),
      isOnline &&
        h("span", {}, h("b", {}, number(main.total - main.used)), ` free${promisedNote(main)}`),
    ),
    meter(main),
    h("div.shares", {}, rows),
  );
}

/** @param {Cluster} cluster */
function clusterCard(cluster) {
  const { name, status, problem } = cluster;
  const { nodes = 0, readyNodes = 0, jobs = 0, orphanCount, lastHeard } = status;
  const facts = [
    status.backend,
    readyNodes < nodes ? `${readyNodes} of ${count(nodes, "node")} ready` : count(nodes, "node"),
    lastHeard && `last heard ${ago(lastHeard)}`,
  ];
  const orphans = `${count(orphanCount ?? 0, "orphan")}: see \`ferry cluster orphans ${name}\``;
  return h(
    "section.card.cluster",
    { key: name, "aria-label": name },
    h(
      "header",
      {},
      h("div", {}, h("h2", {}, name), h("small", {}, facts.filter(Boolean).join(" · "))),
      badge(cluster.state),
    ),
    cluster.shares.length > 0 && capacity(cluster),
    problem && h("p.notice.bad", {}, prose(problem)),
    !!orphanCount && h("p.notice.wary", {}, prose(orphans)),
    h(
      "footer",
      {},
      h(
        "div",
        {},
        cluster.labels.map(([key, value]) => h("span.tag", {}, `${key}=${value}`)),
      ),
      h("a", { href: jobsLink({ cluster: name, state: ACTIVE_STATES }) }, count(jobs, "job")),
    ),
  );
}

/** @param {Cluster[]} clusters */
function summary(clusters) {
  const online = clusters.filter((cluster) => cluster.isOnline);
  const share = headline(online.flatMap((cluster) => cluster.shares));
  const { resource, used, total } = share;
  const free = total > 0 && ` · ${number(total - used)} ${resourceName(resource)} free`;
  return [`${online.length} of ${clusters.length} connected`, free, promisedNote(share)];
}

/** @returns {Page} */
export function clustersPage() {
  /** @type {Cluster[] | null | undefined} */
  let clusters;
  /** @type {Reservation[]} */
  let reservations = [];
  return {
    title: "Clusters",
    async load(signal) {
      [clusters, reservations] = await Promise.all([
        loadClusters(signal),
        loadReservations(signal),
      ]);
    },
    view() {
      if (clusters === undefined) return [pageHeading("Clusters"), loading()];
      if (clusters?.length)
        return [
          pageHeading("Clusters", summary(clusters)),
          h("div.grid", {}, clusters.map(clusterCard)),
          reservationsCard(reservations),
        ];
      const refusal = empty("Your role does not show clusters", "Each of your jobs names its own.");
      return [
        pageHeading("Clusters"),
        h("div.card", {}, clusters ? noClusters() : refusal),
        reservationsCard(reservations),
      ];
    },
  };
}
