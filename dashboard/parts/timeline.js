// A job's life so far: a list of what happened.
import { count, moment } from "../lib/format.js";
import { h } from "../lib/view.js";
import { card, prose } from "./widgets.js";

/**
 * @typedef {object} Step
 * @property {number} time
 * @property {string} title
 * @property {string} tone
 * @property {string} [note]
 * @property {string} [phase] the one that it starts; "" for none; missing if the last goes on
 */

const STEPS_SHOWN = 30;

/**
 * Events expire and attempts do not, so only what no attempt records is taken from events.
 * @type {Map<string, Omit<Step, "time">>}
 */
const EVENTS = new Map([
  ["Held", { title: "Held", tone: "held", phase: "Held" }],
  ["Resumed", { title: "Resumed", tone: "wary", phase: "Waiting" }],
  ["ClusterLost", { title: "Its cluster fell silent", tone: "bad" }],
  ["ClusterReturned", { title: "Its cluster returned", tone: "good" }],
  ["Grown", { title: "Grown", tone: "busy" }],
  ["Shrunk", { title: "Shrunk", tone: "wary" }],
  ["NodeGivenUp", { title: "A lost node was given up", tone: "bad" }],
]);

/** @param {Attempt} attempt */
function ending({ state, reason, message }) {
  if (state === "Succeeded") return { title: state, tone: "good", phase: "" };
  if (state === "Failed") return { title: state, tone: "bad", phase: "", note: message };
  if (reason === "Held") return { title: "Held", tone: "held", phase: "Held" };
  return { title: reason || "Stopped", tone: "wary", phase: "Waiting", note: message };
}

/**
 * @param {Attempt} attempt
 * @returns {Step[]}
 */
function stepsOfAttempt(attempt) {
  const { number, cluster, placement, placedAt, startedAt, endedAt } = attempt;
  const queue = placement.clusterQueue ? `, charged to ${placement.clusterQueue}` : "";
  const placing = { title: `Placed on ${cluster}`, note: `Attempt ${number}${queue}` };
  return [
    { time: Date.parse(placedAt), tone: "early", phase: "Starting", ...placing },
    { time: Date.parse(startedAt ?? ""), tone: "busy", phase: "Running", title: "Running" },
    { time: Date.parse(endedAt ?? ""), ...ending(attempt) },
  ].filter((step) => step.time);
}

/**
 * Both are in order. Times are cut to the second, so a tie goes by what can follow what.
 * @param {Step[]} steps
 * @param {Step[]} asides
 */
function merge(steps, asides) {
  const merged = [];
  let phase = "";
  for (;;) {
    const [stepTime, asideTime] = [steps[0]?.time ?? Infinity, asides[0]?.time ?? Infinity];
    /** @type {boolean} */
    const isAside = asideTime < stepTime || (asideTime === stepTime && phase === "Held");
    const next = (isAside ? asides : steps).shift();
    if (!next) return merged;
    // The hold of a placed job is already there, as the end of its attempt.
    if (isAside && next.phase === "Held" && phase !== "Waiting") continue;
    merged.push(next);
    phase = next.phase ?? phase;
  }
}

/**
 * @param {Job} job
 * @param {JobDetails} details
 * @param {JobEvent[]} events
 */
function stepsOfJob({ metadata }, { state, message, attempts }, events) {
  const asides = events
    .flatMap(({ reason, message: words, lastTimestamp }) => {
      const step = EVENTS.get(reason);
      const note = ["Grown", "Shrunk", "NodeGivenUp"].includes(reason) ? words : undefined;
      return step ? [{ ...step, note, time: Date.parse(lastTimestamp) }] : [];
    })
    .sort((left, right) => left.time - right.time);
  const created = Date.parse(metadata.creationTimestamp);
  const submitted = { time: created, title: "Submitted", tone: "", phase: "Waiting" };
  const steps = merge([submitted, ...attempts.flatMap(stepsOfAttempt)], asides);
  const finished = Date.parse(metadata.annotations?.["ferry.dev/finished-at"] ?? "");
  if (finished && attempts.at(-1)?.state !== state)
    steps.push({ time: finished, title: state, tone: "bad", phase: "", note: message });
  return steps;
}

/**
 * @param {Job} job
 * @param {JobDetails} details
 * @param {JobEvent[]} events
 */
export function timeline(job, details, events) {
  const steps = stepsOfJob(job, details, events);
  const earlier = steps.length - STEPS_SHOWN;
  const aside = earlier > 0 && h("span.muted", {}, `After ${count(earlier, "earlier step")}`);
  const items = steps
    .slice(-STEPS_SHOWN)
    .map(({ time, title, tone, note }) =>
      h(
        "li",
        { class: tone },
        h("div", {}, h("strong", {}, title), note && h("p", {}, prose(note))),
        h("time", {}, moment(time)),
      ),
    );
  return card("Timeline", aside, h("div.body", {}, h("ol.steps", {}, items)));
}
