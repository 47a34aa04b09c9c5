import { loadClusters } from "../lib/fleet.js";
import { number } from "../lib/format.js";
import { ACTIVE_STATES, jobsLink } from "../lib/links.js";
import { loadLocalQueues, searchJobs } from "../lib/session.js";
import { h } from "../lib/view.js";
import { NO_JOBS_ADVICE, jobTable } from "../parts/job_table.js";
import { empty, loading, pageHeading, segments, select } from "../parts/widgets.js";

const PAGE_SIZE = 50;
const TYPING_PAUSE_MS = 150;
const FILTERS = ["search", "state", "namespace", "queue", "cluster"];

/** @type {[string, string][]} */
const STATES = [
  ["", "All"],
  [ACTIVE_STATES, "Active"],
  ["Pending", "Pending"],
  ["Held", "Held"],
  ["Succeeded", "Succeeded"],
  ["Failed", "Failed"],
];

/**
 * @param {PageContext} context
 * @returns {Page}
 */
export function jobsPage({ session, query, redraw, reload }) {
  let filters = Object.fromEntries(FILTERS.map((name) => [name, query.get(name) ?? ""]));
  /** Where each page after the first begins, up to the one that is shown. */
  let trail = query.get("pages")?.split(",") ?? [];
  /** @type {List<JobSummary> | undefined} */
  let page;
  let isBehind = true;
  let typing = 0;
  let knowsChoices = false;
  const choices = { namespace: new Set(session.namespaces), queue: new Set(), cluster: new Set() };

  /**
   * @param {Record<string, string>} changes
   * @param {string[]} [pages]
   */
  function go(changes, pages = []) {
    filters = { ...filters, ...changes };
    trail = pages;
    isBehind = true;
    history.replaceState(null, "", jobsLink({ ...filters, pages: trail.join(",") }));
    clearTimeout(typing);
    typing = setTimeout(reload, changes.search ? TYPING_PAUSE_MS : 0);
    redraw();
  }

  /** @param {AbortSignal} signal */
  async function loadChoices(signal) {
    for (const { metadata } of await loadLocalQueues(session, signal)) {
      choices.namespace.add(metadata.namespace);
      choices.queue.add(metadata.name);
    }
    for (const { name } of (await loadClusters(signal)) ?? []) choices.cluster.add(name);
    knowsChoices = true;
  }

  /**
   * @param {keyof typeof choices} name
   * @param {string} label
   */
  function chooser(name, label) {
    const chosen = filters[name] ?? "";
    const names = [...new Set([...choices[name], chosen])].filter(Boolean).sort();
    /** @type {[string, string][]} */
    const options = names.map((each) => [each, each]);
    const none = options.length === 1 && name === "namespace" ? names[0] : `All ${name}s`;
    return select(label, [["", none], ...options], chosen, (value) => go({ [name]: value }));
  }

  function toolbar() {
    const search = h("input", {
      id: "search",
      type: "search",
      placeholder: "Search by name",
      "aria-label": "Search by name",
      autocomplete: "off",
      spellcheck: "false",
      value: filters.search,
      /** @param {{currentTarget: HTMLInputElement}} event */
      oninput: (event) => go({ search: event.currentTarget.value }),
    });
    return h(
      "div.toolbar",
      { role: "search" },
      h("div.search", {}, search, h("kbd", {}, "/")),
      segments("State", STATES, filters.state ?? "", (state) => go({ state })),
      chooser("namespace", "Namespace"),
      chooser("queue", "Queue"),
      chooser("cluster", "Cluster"),
    );
  }

  /** @param {List<JobSummary>} shown */
  function pager({ items, metadata }) {
    const first = trail.length * PAGE_SIZE;
    /**
     * @param {string} label
     * @param {string[] | false} pages
     */
    const button = (label, pages) => {
      const onclick = () => {
        if (!pages || isBehind) return;
        go({}, pages);
        scrollTo(0, 0);
      };
      return h("button.button", { "aria-disabled": !pages, onclick }, label);
    };
    const range = items.length > 0 && `${number(first + 1)}–${number(first + items.length)}`;
    return h(
      "footer.pager",
      {},
      h("span.muted", {}, range && `Jobs ${range}, newest first`),
      button("Newer", trail.length > 0 && trail.slice(0, -1)),
      button("Older", !!metadata.continue && [...trail, metadata.continue]),
    );
  }

  /** @param {List<JobSummary>} shown */
  function results(shown) {
    if (shown.items.length) return [jobTable(shown.items), pager(shown)];
    if (trail.length) return [empty("No older jobs", "This is the end of the list."), pager(shown)];
    return Object.values(filters).some(Boolean)
      ? empty("No job matches", "Try a shorter part of the name, or fewer filters.")
      : empty("No jobs yet", NO_JOBS_ADVICE);
  }

  return {
    title: "Jobs",
    async load(signal) {
      const asked = filters;
      const search = { ...asked, search: asked.search?.trim(), continue: trail.at(-1) };
      [page] = await Promise.all([
        searchJobs(session, { ...search, limit: PAGE_SIZE }, signal),
        knowsChoices || loadChoices(signal),
      ]);
      isBehind = asked !== filters;
      // A submitter may not list the clusters, but sees those that its jobs are on.
      for (const job of page.items) {
        choices.namespace.add(job.namespace);
        choices.queue.add(job.queue);
        choices.cluster.add(job.cluster);
      }
    },
    view: () => [
      pageHeading("Jobs"),
      toolbar(),
      h("section.card.results", { "aria-busy": isBehind }, page ? results(page) : loading()),
    ],
  };
}
