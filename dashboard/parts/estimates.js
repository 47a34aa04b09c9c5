// What the scheduler expects of a job: its start, its run time and its end.
import { duration, moment, sentence } from "../lib/format.js";
import { h } from "../lib/view.js";

/** @type {Record<string, string>} */
const BASES = { Learned: "learned from like jobs", Declared: "declared", TimeLimit: "time limit" };

/** @param {string} time RFC 3339 */
function until(time) {
  const wait = Date.parse(time) - Date.now();
  return duration(wait < 60_000 ? wait : Math.round(wait / 60_000) * 60_000);
}

/**
 * Such as "in about 2h (likely)".
 * @param {StartEstimate} estimate
 */
function headline({ sureness, at, latest }) {
  if (!at || !latest) return "unknown";
  if (sureness === "Promised") return `within ${until(latest)} (promised)`;
  return `in about ${until(at)} (${sureness.toLowerCase()})`;
}

/**
 * For a row of the table of jobs.
 * @param {StartEstimate} [estimate]
 */
export function startNote(estimate) {
  return estimate?.at && `starts ${headline(estimate)}`;
}

/** @param {StartEstimate} estimate */
export function startParagraph(estimate) {
  const { earliest, latest, reason } = estimate;
  const range =
    earliest &&
    latest &&
    `Probably between ${moment(Date.parse(earliest))} and ${moment(Date.parse(latest))}. `;
  return h(
    "p",
    {},
    h("strong", {}, `Estimated start: ${headline(estimate)}. `),
    range,
    `${sentence(reason)}.`,
  );
}

/**
 * @param {JobDetails} details
 * @returns {[string, View][]}
 */
export function expectationFacts({ estimatedStart, runTime, attempts }) {
  const last = estimatedStart ? undefined : attempts.at(-1);
  const time = runTime ?? last?.placement.runTime;
  const end = last?.expectedEnd && !last.stoppedAt && !last.endedAt && Date.parse(last.expectedEnd);
  return [
    ["Expected run", time && `${duration(time.milliseconds)} (${BASES[time.basis] ?? time.basis})`],
    ["Expected end", end && `${moment(end)}${end < Date.now() ? " (overdue)" : ""}`],
  ];
}
