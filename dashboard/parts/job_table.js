import { ago, count, describeRequests, moment } from "../lib/format.js";
import { jobLink } from "../lib/links.js";
import { h } from "../lib/view.js";
import { startNote } from "./estimates.js";
import { badge, table } from "./widgets.js";

/** @param {JobSummary} job */
function title(job) {
  const notes = [job.kind, startNote(job.estimatedStart), job.message].filter(Boolean);
  return [
    h("a.row-link", { href: jobLink(job), title: job.name }, job.name),
    h("small", { title: job.message }, notes.join(" · ")),
  ];
}

/** @param {JobSummary} job */
function size(job) {
  const pods = job.size ? `${job.size.replace("-", "–")} pods` : count(job.pods, "pod");
  return [describeRequests(job.charged ?? job.requests)[0] ?? "–", h("small", {}, pods)];
}

/** @param {JobSummary} job */
function age({ createdAt }) {
  return h("time", { datetime: createdAt, title: moment(Date.parse(createdAt)) }, ago(createdAt));
}

/** @param {JobSummary[]} jobs */
export function jobTable(jobs) {
  const rows = table(jobs, (job) => job.uid, [
    ["Job", "", title],
    ["State", "state", (job) => [badge(job.state), job.staleSince && badge("Stale")]],
    ["Namespace", "place wide-only", (job) => job.namespace],
    ["Queue", "place wide-only", (job) => job.queue],
    ["Cluster", "place wide-only", (job) => job.cluster ?? h("span.faint", {}, "–")],
    ["Size", "size number wide-only", size],
    ["Submitted", "age number", age],
  ]);
  return h("div.jobs", {}, rows);
}

export const NO_JOBS_ADVICE = "Submit one with `ferry submit -f JOB.yaml`, or with kubectl.";
