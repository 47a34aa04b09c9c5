import { headline, loadClusters, loadQueues } from "../lib/fleet.js";
import { count, number, resourceName, sum } from "../lib/format.js";
import { ACTIVE_STATES, jobsLink } from "../lib/links.js";
import { searchJobs } from "../lib/session.js";
import { h } from "../lib/view.js";
import { createHistory } from "../parts/history.js";
import { holdupCard, loadHoldups } from "../parts/holdups.js";
import { NO_JOBS_ADVICE, jobTable } from "../parts/job_table.js";
import { loadReplicas, replicaCallout, replicaCard } from "../parts/replicas.js";
import { badge, card, empty, fraction, loading, meter, promisedNote } from "../parts/widgets.js";
import { noClusters } from "./clusters.js";
import { noQueues } from "./queues.js";

/** @typedef {import("../lib/fleet.js").Cluster} Cluster */
/** @typedef {import("../lib/fleet.js").Queue} Queue */
/** @typedef {import("../lib/fleet.js").Share} Share */

const ROWS = 6;

/**
 * @param {string} href
 * @param {string} label
 * @param {View} figure
 * @param {View} note
 */
function tile(href, label, figure, note) {
  const parts = [h("span", {}, label), h("strong", {}, figure), h("small", {}, note)];
  return h("a.card.tile", { href }, parts);
}

/**
 * @param {Cluster[] | null} clusters
 * @param {Queue[]} queues
 * @param {Share} share of the fleet, or for those who cannot see it, of all quota
 */
function tiles(clusters, queues, share) {
  const free = `${number(Math.max(0, share.total - share.used))} free${promisedNote(share)}`;
  /** @param {"running" | "waiting"} member */
  const jobs = (member) => {
    const busy = queues.filter((queue) => queue[member] > 0).length;
    const total = number(sum(queues, (queue) => queue[member]));
    return /** @type {const} */ ([total, busy ? `in ${count(busy, "queue")}` : "in any queue"]);
  };
  const unusual = Map.groupBy(clusters ?? [], (cluster) => cluster.state);
  const ready = unusual.get("Ready")?.length ?? 0;
  unusual.delete("Ready");
  const states = [...unusual].map(([state, own]) => `${own.length} ${state.toLowerCase()}`);
  return h(
    "div.tiles",
    {},
    tile(
      clusters ? "#/clusters" : "#/queues",
      `${resourceName(share.resource)} in use`,
      fraction(share),
      clusters ? free : `${free} within quota`,
    ),
    tile(jobsLink({ state: ACTIVE_STATES }), "Jobs running", ...jobs("running")),
    tile(jobsLink({ state: "Pending" }), "Jobs waiting", ...jobs("waiting")),
    clusters &&
      tile(
        "#/clusters",
        "Clusters ready",
        fraction({ resource: "", used: ready, total: clusters.length, borrowed: 0 }),
        states.join(" · ") || (ready ? "all connected" : "none added"),
      ),
  );
}

/**
 * @param {string} title
 * @param {string} href
 * @param {{name: string, share: Share, note: View, isOutdated?: boolean}[]} rows
 * @param {View} otherwise
 */
function digest(title, href, rows, otherwise) {
  const busiest = rows.toSorted((left, right) => right.share.used - left.share.used).slice(0, ROWS);
  const lines = rows
    .filter((row) => busiest.includes(row))
    .map(({ name, share, note, isOutdated }) =>
      h(
        "div.line",
        { key: name, class: isOutdated && "outdated" },
        h("strong", { title: name }, name),
        meter(share),
        h("span.amount", {}, fraction(share), ` ${resourceName(share.resource)}`),
        h("span.note", {}, note),
      ),
    );
  const link = h("a", { href }, rows.length > ROWS ? `All ${rows.length}` : "Details");
  const key =
    busiest.some((row) => row.share.borrowed > 0) && h("span.swatch.wary", {}, "Borrowed");
  return rows.length
    ? card(title, h("div.legend", {}, key, link), h("div.digest", {}, lines))
    : card(title, null, otherwise);
}

/** @param {Cluster} cluster */
function clusterLine({ name, state, shares, isOnline }) {
  const share = headline(shares);
  const note = state === "Ready" ? `${number(share.total - share.used)} free` : badge(state);
  return { name, share, note, isOutdated: !isOnline };
}

/** @param {Queue} queue */
function queueLine({ name, shares, waiting, problem }) {
  const note = problem ? badge("Inactive") : waiting > 0 && `${number(waiting)} waiting`;
  return { name, share: headline(shares), note };
}

/**
 * @param {PageContext} context
 * @returns {Page}
 */
export function overviewPage(context) {
  const history = createHistory(context);
  /** @type {[Cluster[] | null, Queue[] | null, List<JobSummary>, List<HoldupItem>, Replicas | null, void] | undefined} */
  let loaded;
  return {
    title: "Overview",
    async load(signal) {
      const { namespaces } = context.session;
      loaded = await Promise.all([
        loadClusters(signal),
        loadQueues(signal),
        searchJobs(context.session, { limit: ROWS }, signal),
        loadHoldups({ namespace: namespaces.length === 1 ? namespaces[0] : "" }, signal),
        loadReplicas(signal),
        history.load(signal),
      ]);
    },
    view() {
      if (!loaded) return loading();
      const [clusters, queues, { items: jobs }, holdups, replicas] = loaded;
      const quota = headline((queues ?? []).flatMap((queue) => queue.shares));
      const online = clusters?.filter((cluster) => cluster.isOnline);
      const share = online ? headline(online.flatMap((cluster) => cluster.shares)) : quota;
      return [
        h("h1.unseen", {}, "Overview"),
        replicaCallout(replicas),
        queues && tiles(clusters, queues, share),
        holdupCard(holdups),
        history.view(quota.resource),
        h(
          "div.columns",
          {},
          clusters && digest("Clusters", "#/clusters", clusters.map(clusterLine), noClusters()),
          queues && digest("Queues", "#/queues", queues.map(queueLine), noQueues()),
        ),
        card(
          "Latest jobs",
          jobs.length > 0 && h("a", { href: jobsLink() }, "All jobs"),
          jobs.length ? jobTable(jobs) : empty("No jobs yet", NO_JOBS_ADVICE),
        ),
        replicaCard(replicas),
      ];
    },
  };
}
