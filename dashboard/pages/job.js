import { collection, get, list, unless, withQuery } from "../lib/api.js";
import { ago, count, describeRequests, number, sentence, sum } from "../lib/format.js";
import { jobsLink } from "../lib/links.js";
import { h } from "../lib/view.js";
import { expectationFacts, startParagraph } from "../parts/estimates.js";
import { goodputCard } from "../parts/goodput.js";
import { holdupCallout, loadHoldups } from "../parts/holdups.js";
import { createActions } from "../parts/job_actions.js";
import { createLog } from "../parts/log.js";
import { timeline } from "../parts/timeline.js";
import { badge, callout, card, empty, loading, prose, table } from "../parts/widgets.js";

const PODS_SHOWN = 100;

/** @param {string} text */
function told(text) {
  return prose(sentence(text));
}

/**
 * @param {Explanation} why
 * @param {StartEstimate} [start]
 */
function explanation({ verdict, summary, details, clusters }, start) {
  const isHopeless = verdict === "Never";
  const more = details.filter((detail) => detail !== summary);
  const reasons = clusters.map(({ name, reason }) => [
    h("dt", {}, name),
    h("dd", {}, prose(reason)),
  ]);
  return callout(
    isHopeless ? "bad" : "wary",
    isHopeless ? "Why it cannot run" : "Why it waits",
    // The summary ends with the first few clusters' reasons, which are all listed below.
    h("p.lead", {}, told(clusters.length ? summary.replace(/ \[.*/s, "") : summary)),
    start && !isHopeless && startParagraph(start),
    more.length > 0 &&
      h(
        "ul",
        {},
        more.map((detail) => h("li", {}, told(detail))),
      ),
    reasons.length > 0 && h("dl", {}, reasons),
  );
}

/**
 * @param {Job} job
 * @param {JobDetails} details
 */
function situation({ metadata }, { state, message, why, estimatedStart }) {
  const staleSince = metadata.annotations?.["ferry.dev/stale-since"];
  if (why) return explanation(why, estimatedStart);
  if (staleSince) {
    const words = `Its cluster was last heard from ${ago(staleSince)}.`;
    return callout("wary", "This may be out of date", h("p.lead", {}, words));
  }
  const words = message || (state === "Held" ? "It waits until it is resumed." : "");
  const tone = state === "Failed" ? "bad" : state === "Held" ? "held" : "wary";
  return words && callout(tone, state, h("p.lead", {}, told(words)));
}

/**
 * @param {Job} job
 * @param {JobDetails} details
 */
function facts({ kind, metadata }, details) {
  const { demand } = details;
  const { namespace, annotations, labels = {} } = metadata;
  const cluster = annotations?.["ferry.dev/cluster"];
  const { queue } = demand;
  const own = Object.entries(labels).filter(([key]) => !key.startsWith("kueue.x-k8s.io/"));
  /** @type {[string, View][]} */
  const rows = [
    ["Kind", kind],
    ["Submitted", ago(metadata.creationTimestamp)],
    ["Queue", h("a", { href: jobsLink({ namespace, queue }) }, queue)],
    ["Cluster", cluster && h("a", { href: jobsLink({ cluster }) }, cluster)],
    ["Pods", annotations?.["ferry.dev/size"]?.replace("-", "–")],
    ...expectationFacts(details),
    ["Recoveries", annotations?.["ferry.dev/recoveries"]],
    ["Priority", demand.workloadPriorityClass ?? demand.priorityClass],
    ["Labels", own.length > 0 && own.map(([key, value]) => h("span.tag", {}, `${key}=${value}`))],
  ];
  const shown = rows.filter(([, value]) => value);
  const pairs = shown.map(([label, value]) => h("div", {}, h("dt", {}, label), h("dd", {}, value)));
  return h("dl.card.facts", {}, pairs);
}

/** @param {PodSet[]} sets */
function subgroups(sets) {
  const hasStages = sets.some((set) => set.stages);
  /** @param {PodSet} set */
  const title = ({ name, stages: [first, last] = [0, 0] }) => [
    name,
    hasStages &&
      h("small", {}, first < last ? `Stages ${first + 1}–${last + 1}` : `Stage ${first + 1}`),
  ];
  /** @param {PodSet} set */
  const range = (set) => {
    const most = Math.max(set.count, set.growthLimit ?? 0);
    return `${set.minCount < most ? `${set.minCount}–` : ""}${most}`;
  };
  const rows = table(sets, (set) => set.name, [
    ["Subgroup", "", title],
    ["Pods", "number", range],
    [
      "Each asks for",
      "",
      (set) => describeRequests(set.requests).map((text) => h("span.tag", {}, text)),
    ],
  ]);
  const total = sum(sets, (set) => set.count);
  return sets.length > 0 && card("Request", h("span.muted", {}, count(total, "pod")), rows);
}

/**
 * @param {Attempt} attempt
 * @param {(attempt: Attempt, pod: Pod) => void} showLog
 */
function pods(attempt, showLog) {
  /** @param {Pod} pod */
  const stateOf = (pod) => pod.state ?? pod.phase;
  /** @param {Pod} pod */
  const isTroubled = (pod) => Number(!["Running", "Succeeded", "Stopped"].includes(stateOf(pod)));
  const sorted = attempt.pods.toSorted((left, right) => isTroubled(right) - isTroubled(left));
  /** @param {Pod} pod */
  const title = (pod) => [
    h("button.link", { title: "Show its log", onclick: () => showLog(attempt, pod) }, pod.name),
    (pod.message || pod.reason) && h("small", {}, pod.message || pod.reason),
  ];
  const rows = table(sorted.slice(0, PODS_SHOWN), (pod) => pod.name, [
    ["Pod", "", title],
    ["Phase", "", (pod) => badge(stateOf(pod))],
    ["Node", "wide-only", (pod) => pod.node ?? "–"],
    ["Restarts", "number wide-only", (pod) => pod.restarts ?? 0],
    ["Exit code", "number", (pod) => pod.exitCode ?? "–"],
  ]);
  const total = attempt.podCount ?? sorted.length;
  const part =
    total > PODS_SHOWN && `${Math.min(PODS_SHOWN, sorted.length)} of ${number(total)} · `;
  const { firstFailure, podsOmitted, podCount } = attempt;
  return card(
    "Pods",
    h("span.muted", {}, part, `Attempt ${attempt.number} on ${attempt.cluster}`),
    attempt.notice && h("p.notice", {}, told(attempt.notice)),
    firstFailure && h("p.notice.wary", {}, `First failure: ${firstFailure.summary}`),
    podsOmitted && !podCount && h("p.notice", {}, "It has more pods than its agent can report."),
    sorted.length
      ? h("div.pods", {}, rows)
      : empty("No pods", "The cluster reports none for this attempt."),
  );
}

/** @param {Attempt} attempt */
function warningCard({ cluster, warnings = [] }) {
  /** @param {WorkerWarning} warning */
  const title = ({ kind, name, reason, message }) => [
    `${reason} on ${kind} ${name}`,
    h("small", {}, message),
  ];
  const rows = table(
    warnings.toReversed(),
    ({ kind, name, reason }) => `${kind} ${name} ${reason}`,
    [
      ["Warning", "", title],
      [
        "Last seen",
        "",
        ({ lastAt, resolved }) => [ago(lastAt), resolved && h("small", {}, "Resolved")],
      ],
      ["Times", "number wide-only", (warning) => number(warning.count)],
    ],
  );
  const source = h("span.muted", {}, `From cluster ${cluster}`);
  return warnings.length > 0 && card("Warnings", source, h("div.pods", {}, rows));
}

/**
 * @param {string} name
 * @param {HoldupItem[]} remains
 */
function absence(name, remains) {
  if (remains.length === 0)
    return h("div.card", {}, empty(`There is no job named ${name}`, "It may have been deleted."));
  const title = h("div.title", {}, h("h1", {}, name), badge("Deleted"));
  return [h("div.page-heading", {}, title), remains.map(holdupCallout)];
}

/**
 * @param {PageContext} context
 * @returns {Page}
 */
export function jobPage({ segments, redraw, reload }) {
  const [group = "", version = "", namespace = "", resource = "", name = ""] = segments;
  const path = `${collection(`/apis/${group}/${version}`, namespace, resource)}/${name}`;
  const actions = createActions(path, { group, resource, namespace, name }, reload);
  const log = createLog(path, name, redraw);
  /** @type {{job: Job, details: JobDetails, events: JobEvent[]} | null | undefined} */
  let found;
  /** @type {HoldupItem[]} the charges of a job that has been deleted */
  let remains = [];

  /** @param {AbortSignal} signal */
  async function find(signal) {
    /** @type {JobDetails} */
    const details = await get(`${path}/details`, signal);
    /** @type {Job} */
    const job = await get(path, signal);
    const fieldSelector = `involvedObject.name=${name},involvedObject.uid=${job.metadata.uid}`;
    const eventsPath = withQuery(collection("/api/v1", namespace, "events"), { fieldSelector });
    const [events] = await Promise.all([list(eventsPath, signal), actions.load()]);
    signal.throwIfAborted();
    return { job, details, events: events ?? [] };
  }

  /** @param {NonNullable<typeof found>} known */
  function body({ job, details, events }) {
    const attempt = details.attempts.at(-1);
    return [
      h(
        "div.page-heading",
        {},
        h("div.title", {}, h("h1", {}, name), badge(details.state)),
        actions.view(job, details.state),
      ),
      facts(job, details),
      h(
        "div.panes",
        {},
        h(
          "div.stack",
          {},
          situation(job, details),
          attempt?.holdup && holdupCallout(attempt.holdup),
          attempt && [warningCard(attempt), pods(attempt, log.show)],
          log.view(),
        ),
        h(
          "div.stack",
          {},
          details.goodput && goodputCard(details.goodput),
          timeline(job, details, events),
          subgroups(details.demand.podSets),
        ),
      ),
    ];
  }

  return {
    title: name,
    pause: log.pause,
    async load(signal) {
      found = await unless(404, find(signal));
      const { items = [] } = found ? {} : await loadHoldups({ namespace, name }, signal);
      remains = items.filter((item) => item.resource === resource);
      log.update(found?.details.attempts ?? []);
    },
    view: () => [
      h(
        "nav.trail",
        { "aria-label": "Trail" },
        h("a", { href: jobsLink() }, "Jobs"),
        h("a", { href: jobsLink({ namespace }) }, namespace),
      ),
      found && body(found),
      found === undefined && loading(),
      found === null && absence(name, remains),
    ],
  };
}
