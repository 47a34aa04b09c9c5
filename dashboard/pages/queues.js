import { headline, loadQueues } from "../lib/fleet.js";
import { amount, count, number, resourceName, sum } from "../lib/format.js";
import { jobsLink } from "../lib/links.js";
import { loadLocalQueues } from "../lib/session.js";
import { h } from "../lib/view.js";
import {
  badge,
  card,
  empty,
  fraction,
  loading,
  meter,
  pageHeading,
  prose,
} from "../parts/widgets.js";

/** @typedef {import("../lib/fleet.js").Queue} Queue */
/** @typedef {import("../lib/fleet.js").Share} Share */

export function noQueues() {
  return empty("No queues yet", "Make a ClusterQueue and a LocalQueue with `ferry apply -f FILE`.");
}

/** @param {Share} share */
function borrowing({ resource, borrowed, borrowingLimit }) {
  const limit = borrowingLimit !== undefined && ` (limit ${amount(resource, borrowingLimit)})`;
  return h("span.loan.wary", {}, borrowed > 0 && [amount(resource, borrowed), " borrowed", limit]);
}

/**
 * @param {string} owner the LocalQueue, or "" for the ClusterQueue
 * @param {LocalQueue["status"]} status
 */
function budgetRow(owner, { budget, conditions } = {}) {
  if (!budget) return [];
  const [used, total] = [Number(budget.usedGpuHours), Number(budget.gpuHours)];
  const share = { resource: "GPU-hours", used, total, borrowed: 0 };
  const low = conditions?.find(({ type, status }) => type === "BudgetLow" && status === "True");
  const [tone, warning] =
    low?.reason === "Spent" ? ["bad", "Budget spent"] : ["wary", "Budget low"];
  const period = budget.period === "day" ? "today" : `this ${budget.period}`;
  const row = [
    h("span.muted", {}, `GPU-hours ${period}`, owner && h("small", {}, owner)),
    meter(share),
    fraction(share),
    h("span.loan", { class: tone, title: low?.message }, low && warning),
  ];
  return [row];
}

/**
 * @param {Queue} queue
 * @param {LocalQueue[]} localQueues
 */
function queueRow({ name, problem, running, waiting, shares, status }, localQueues) {
  const own = localQueues.filter((local) => local.spec?.clusterQueue === name);
  const hasFlavors = new Set(shares.map((share) => share.flavor)).size > 1;
  const rows = shares
    .filter((share) => share.total + share.used > 0)
    .map((share) => [
      h("span.muted", {}, resourceName(share.resource), hasFlavors && h("small", {}, share.flavor)),
      meter(share),
      fraction(share),
      borrowing(share),
    ]);
  rows.push(
    ...budgetRow("", status),
    ...own.flatMap((local) =>
      budgetRow(`${local.metadata.namespace}/${local.metadata.name}`, local.status),
    ),
  );
  const links = own.map(({ metadata: { namespace, name: queue } }) =>
    h("a.tag", { href: jobsLink({ namespace, queue }) }, `${namespace}/${queue}`),
  );
  return h(
    "article.queue",
    { key: name, "aria-label": name },
    h(
      "div",
      {},
      h("h3", {}, name, problem && badge("Inactive")),
      h(
        "p",
        {},
        h("b", {}, number(running)),
        " running · ",
        h("b", {}, number(waiting)),
        " waiting",
      ),
      problem && h("p.problem", {}, prose(problem)),
      h("div", {}, links),
    ),
    rows.length ? h("div.shares.quotas", {}, rows) : h("p", {}, "It has no quota of its own."),
  );
}

/**
 * @param {Queue[]} queues
 * @param {LocalQueue[]} localQueues
 */
function cohorts(queues, localQueues) {
  const groups = [...Map.groupBy(queues, (queue) => queue.cohort)];
  groups.sort(([left], [right]) => Number(!left) - Number(!right) || left.localeCompare(right));
  return groups.map(([cohort, members]) => {
    const share = headline(members.flatMap((queue) => queue.shares));
    const pooled = h(
      "span.muted",
      {},
      fraction(share),
      ` ${resourceName(share.resource)} across its queues`,
    );
    const title = cohort ? `Cohort ${cohort}` : groups.length > 1 ? "In no cohort" : "All queues";
    return card(
      title,
      cohort && pooled,
      members.map((queue) => queueRow(queue, localQueues)),
    );
  });
}

/**
 * @param {PageContext} context
 * @returns {Page}
 */
export function queuesPage({ session }) {
  /** @type {Queue[] | null | undefined} */
  let queues;
  /** @type {LocalQueue[]} */
  let localQueues = [];
  return {
    title: "Queues",
    async load(signal) {
      [queues, localQueues] = await Promise.all([
        loadQueues(signal),
        loadLocalQueues(session, signal),
      ]);
    },
    view() {
      if (queues === undefined) return [pageHeading("Queues"), loading()];
      if (queues?.length) {
        const waiting = sum(queues, (queue) => queue.waiting);
        const note = `${count(queues.length, "queue")} · ${count(waiting, "job")} waiting`;
        return [pageHeading("Queues", note), cohorts(queues, localQueues)];
      }
      const refusal = empty("Your role does not show queues", "A waiting job still says why.");
      return [pageHeading("Queues"), h("div.card", {}, queues ? noQueues() : refusal)];
    },
  };
}
