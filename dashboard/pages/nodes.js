import { FERRY, get, isAllowed, messageOf, unless, withQuery, write } from "../lib/api.js";
import { loadClusters } from "../lib/fleet.js";
import { ago, count, duration, isGpu, moment, number, quantity } from "../lib/format.js";
import { jobsLink } from "../lib/links.js";
import { h } from "../lib/view.js";
import { ask } from "../parts/dialog.js";
import {
  badge,
  empty,
  loading,
  pageHeading,
  prose,
  segments,
  select,
  table,
} from "../parts/widgets.js";

/**
 * @typedef {object} Evidence all but the first three are kept from some users
 * @property {string} type
 * @property {string} at
 * @property {number} points
 * @property {string} [namespace]
 * @property {string} [name]
 * @property {string} [summary]
 */

/**
 * @typedef {object} WorkerNode
 * @property {string} cluster
 * @property {string} name
 * @property {string} state
 * @property {string} standing
 * @property {number} points
 * @property {Evidence[]} evidence
 * @property {Amounts} [allocatable]
 * @property {Amounts} [free]
 * @property {Amounts} [promised]
 * @property {string} [since]
 * @property {string} [until]
 * @property {boolean} [spared]
 * @property {string} [excludedBy]
 * @property {string} [reason]
 */

const PAGE_SIZE = 100;
/** Troubled nodes are all read, up to this many, so that the worst come first. */
const MOST_TROUBLED = 5000;
const TYPING_PAUSE_MS = 150;
const STANDINGS = ["Suspect", "Excluded", "Trusted"];
const FAILURES = new Map(
  Object.entries({
    Exit: "A pod failed",
    Eviction: "A pod was evicted",
    NodeLoss: "The node was lost",
    Device: "A device was unhealthy",
  }),
);

/** @param {WorkerNode} node */
function keyOf({ cluster, name }) {
  return `${cluster}/${name}`;
}

/**
 * @param {WorkerNode} left
 * @param {WorkerNode} right
 */
function worstFirst(left, right) {
  return (
    STANDINGS.indexOf(left.standing) - STANDINGS.indexOf(right.standing) ||
    right.points - left.points ||
    keyOf(left).localeCompare(keyOf(right), "en", { numeric: true })
  );
}

/**
 * @param {Record<string, string>} filters
 * @param {number} wanted
 * @param {AbortSignal} signal
 */
async function loadNodes(filters, wanted, signal) {
  /** @type {Map<string, WorkerNode>} */
  const found = new Map();
  let next = "";
  do {
    const query = { ...filters, limit: wanted - found.size, continue: next };
    /** @type {List<WorkerNode>} */
    const page = await get(withQuery(`${FERRY}/workernodes`, query), signal);
    for (const node of page.items) found.set(keyOf(node), node);
    next = page.metadata.continue ?? "";
  } while (next && found.size < wanted);
  return { nodes: [...found.values()].sort(worstFirst), hasMore: !!next };
}

/** @param {WorkerNode} node */
function room({ allocatable, free, promised }) {
  if (!allocatable) return h("span.faint", {}, "–");
  const gpu = Object.keys(allocatable).find((name) => isGpu(name) && quantity(allocatable[name]));
  const resource = gpu ?? "cpu";
  const total = count(quantity(allocatable[resource]), gpu ? "GPU" : "CPU");
  const held = quantity(promised?.[resource]);
  const note = held ? ` (${number(held)} promised)` : "";
  return `${number(quantity(free?.[resource]))} of ${total}${note}`;
}

/** @param {WorkerNode} node */
function standing(node) {
  const { since = "", until, excludedBy, reason } = node;
  const notes = [
    excludedBy && `by ${excludedBy}, ${ago(since)}${reason ? `: ${reason}` : ""}`,
    until && `lapses in ${duration(Date.parse(until) - Date.now())}`,
    node.spared && "Spared: suspicion may take no more of this cluster",
  ];
  return [badge(node.standing), notes.map((note) => note && h("small", {}, note))];
}

/** @param {Evidence} evidence */
function failure({ type, at, points, namespace = "", name, summary }) {
  const job = name && h("a", { href: jobsLink({ namespace, search: name }) }, namespace, "/", name);
  return h(
    "li",
    {},
    job || FAILURES.get(type) || type,
    h("span.muted", { title: moment(Date.parse(at)) }, ` · ${ago(at)} · ${count(points, "point")}`),
    summary && h("small", {}, summary),
  );
}

/** @param {WorkerNode} node */
function evidenceList({ evidence }) {
  if (!evidence.length) return h("span.faint", {}, "–");
  return h("ul", {}, evidence.toReversed().map(failure));
}

/**
 * Null if the user thinks better of it.
 * @param {WorkerNode} node
 */
async function askToExclude({ name }) {
  const reason = document.createElement("input");
  Object.assign(reason, { placeholder: "Reason (optional)", ariaLabel: "Reason", maxLength: 256 });
  const warning = "No job is placed there until it is included again. Those that run there go on.";
  const body = [h("p", {}, warning), h("div.reason", {}, reason)];
  return (await ask(`Exclude ${name}?`, body, "Exclude"))
    ? { excluded: true, reason: reason.value }
    : null;
}

/** @param {WorkerNode} node */
async function askToInclude({ name }) {
  const warning = "Jobs are placed there again, and the evidence against it is dropped.";
  return (await ask(`Include ${name}?`, h("p", {}, warning), "Include"))
    ? { excluded: false }
    : null;
}

/**
 * @param {PageContext} context
 * @returns {Page}
 */
export function nodesPage({ query, redraw, reload }) {
  let filters = {
    search: query.get("search") ?? "",
    cluster: query.get("cluster") ?? "",
    show: query.get("show") ?? "",
  };
  let wanted = PAGE_SIZE;
  /** @type {Awaited<ReturnType<typeof loadNodes>> | null | undefined} */
  let found;
  /** @type {string[] | undefined} */
  let clusters;
  /** @type {Map<string, boolean>} whether the user may change a cluster's nodes */
  const rights = new Map();
  let isBehind = true;
  let typing = 0;

  /**
   * @param {Partial<typeof filters>} changes
   * @param {number} rows
   */
  function go(changes, rows = PAGE_SIZE) {
    filters = { ...filters, ...changes };
    wanted = rows;
    isBehind = true;
    history.replaceState(null, "", withQuery("#/nodes", filters));
    clearTimeout(typing);
    typing = setTimeout(reload, changes.search ? TYPING_PAUSE_MS : 0);
    redraw();
  }

  /**
   * @param {WorkerNode} node
   * @param {(node: WorkerNode) => Promise<object | null>} question
   */
  async function change(node, question) {
    const ruling = await question(node);
    if (!ruling) return;
    const path = `${FERRY}/workerclusters/${encodeURIComponent(node.cluster)}/nodes`;
    try {
      await write("PATCH", path, { nodes: [node.name], ...ruling });
      reload();
    } catch (error) {
      ask("Something went wrong", h("p", {}, prose(messageOf(error))));
    }
  }

  /** @param {WorkerNode} node */
  function actions(node) {
    if (!rights.get(node.cluster)) return null;
    const isExcluded = node.standing === "Excluded";
    return h(
      "div.controls",
      {},
      (isExcluded || node.points > 0) &&
        h("button.button", { onclick: () => change(node, askToInclude) }, "Include"),
      !isExcluded &&
        h("button.button.danger", { onclick: () => change(node, askToExclude) }, "Exclude"),
    );
  }

  /** @param {WorkerNode[]} nodes */
  async function loadRights(nodes) {
    const act = { verb: "patch", group: "ferry.dev", resource: "workerclusters", namespace: "" };
    for (const name of new Set(nodes.map((node) => node.cluster))) {
      const question = { ...act, subresource: "nodes", name };
      if (!rights.has(name)) rights.set(name, await isAllowed(question));
    }
  }

  function toolbar() {
    const search = h("input", {
      type: "search",
      placeholder: "Search by name",
      "aria-label": "Search by name",
      autocomplete: "off",
      spellcheck: "false",
      value: filters.search,
      /** @param {{currentTarget: HTMLInputElement}} event */
      oninput: (event) => go({ search: event.currentTarget.value, show: "all" }),
    });
    /** @type {[string, string][]} */
    const names = (clusters ?? []).map((name) => [name, name]);
    /** @type {[string, string][]} */
    const scopes = [
      ["", "Troubled"],
      ["all", "All"],
    ];
    return h(
      "div.toolbar",
      { role: "search" },
      h("div.search", {}, search),
      segments("Show", scopes, filters.show, (show) => go({ show })),
      select("Cluster", [["", "All clusters"], ...names], filters.cluster, (cluster) =>
        go({ cluster }),
      ),
    );
  }

  /** @param {NonNullable<typeof found>} shown */
  function results({ nodes, hasMore }) {
    if (!nodes.length)
      return filters.show
        ? empty("No node matches", "Try a shorter part of the name, or another cluster.")
        : empty("No troubled nodes", "None is excluded or unavailable, or has failed a job.");
    const rows = table(nodes.slice(0, wanted), keyOf, [
      ["Node", "name", (node) => [node.name, h("small", {}, node.cluster)]],
      ["State", "wide-only", (node) => badge(node.state)],
      ["Free", "room wide-only", room],
      ["Standing", "standing", standing],
      ["Evidence", "evidence", evidenceList],
      ["", "actions", actions],
    ]);
    const more = h("button.button", { onclick: () => go({}, wanted + PAGE_SIZE) }, "Show more");
    const note = h("span.muted", {}, `The first ${count(wanted, "node")}`);
    return [rows, (hasMore || nodes.length > wanted) && h("footer.pager", {}, note, more)];
  }

  return {
    title: "Nodes",
    async load(signal) {
      const asked = filters;
      const search = {
        cluster: asked.cluster,
        search: asked.search.trim(),
        troubled: asked.show ? "" : "true",
      };
      clusters ??= (await loadClusters(signal))?.map(({ name }) => name) ?? [];
      const most = asked.show ? wanted : Math.max(wanted, MOST_TROUBLED);
      const loaded = await unless(403, loadNodes(search, most, signal));
      await loadRights(loaded?.nodes.slice(0, wanted) ?? []);
      signal.throwIfAborted();
      found = loaded;
      isBehind = asked !== filters;
    },
    view() {
      const heading = pageHeading("Nodes", "At 6 points a node is suspect, and jobs avoid it");
      const refusal = empty("Your role does not show nodes", "Each of your pods names its own.");
      if (found === null) return [pageHeading("Nodes"), h("div.card", {}, refusal)];
      const body = found ? results(found) : loading();
      return [heading, toolbar(), h("section.card.results.nodes", { "aria-busy": isBehind }, body)];
    },
  };
}
