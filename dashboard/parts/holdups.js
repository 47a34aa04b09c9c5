// The charges that are held up: by a missing pod, by pods that have yet to end, or by a lost node.
import { FERRY, collection, get, unless, withQuery } from "../lib/api.js";
import { ago, count, describeRequests, sentence } from "../lib/format.js";
import { jobLink } from "../lib/links.js";
import { h } from "../lib/view.js";
import { callout, card, prose, table } from "./widgets.js";

const LOADED = 200;
const SHOWN = 8;

/** Those that most need attention come first. */
const REASONS = new Map([
  ["LostNode", { tone: "bad", title: "A lost node holds up its stop" }],
  ["Overdue", { tone: "bad", title: "It is slow to stop" }],
  ["SilentCluster", { tone: "bad", title: "A silent cluster holds up its stop" }],
  ["MissingPod", { tone: "wary", title: "It lacks a pod" }],
  ["LatePods", { tone: "wary", title: "Some pods go on" }],
  ["Shrinking", { tone: "wary", title: "It is shrinking" }],
  ["Ending", { tone: "wary", title: "Its pods are ending" }],
]);

/**
 * None for a user who may list no jobs, or from a manager that lacks the route.
 * @param {{namespace?: string, name?: string}} filters
 * @param {AbortSignal} signal
 * @returns {Promise<List<HoldupItem>>}
 */
export async function loadHoldups({ namespace, name }, signal) {
  const path = withQuery(collection(FERRY, namespace, "holdups"), { name, limit: LOADED });
  /** @type {List<HoldupItem> | null} */
  const reply = await unless(404, unless(403, get(path, signal)));
  return reply ?? { metadata: {}, items: [] };
}

/** @param {Holdup} holdup */
export function holdupCallout({ reason, message, since, charged }) {
  const { tone, title } = REASONS.get(reason) ?? { tone: "wary", title: reason };
  const amounts = describeRequests(charged).join(", ");
  return callout(
    tone,
    title,
    h("p.lead", {}, prose(sentence(message))),
    h(
      "p.muted",
      {},
      since && `This began ${ago(since)}. `,
      amounts && `It is still charged ${amounts}.`,
    ),
  );
}

/** @param {List<HoldupItem>} holdups */
export function holdupCard({ metadata, items }) {
  const order = [...REASONS.keys()];
  const sorted = items.toSorted(
    (left, right) => order.indexOf(left.reason) - order.indexOf(right.reason),
  );
  /** @param {HoldupItem} item */
  const title = (item) => [
    h("a", { href: jobLink(item) }, `${item.namespace}/${item.name}`),
    item.deleted && h("span.muted", {}, " (deleted)"),
    h("small", {}, prose(sentence(item.message))),
  ];
  const rows = table(sorted.slice(0, SHOWN), (item) => item.attempt, [
    ["Job", "", title],
    ["Reason", "", ({ reason }) => h("span.badge", { class: REASONS.get(reason)?.tone }, reason)],
    ["Cluster", "wide-only", (item) => item.cluster],
    ["Charged", "number wide-only", (item) => describeRequests(item.charged)[0] ?? "–"],
    ["Since", "number wide-only", (item) => (item.since ? ago(item.since) : "–")],
  ]);
  const total = `${metadata.continue ? "Over " : ""}${count(items.length, "job")}`;
  const aside = items.length > SHOWN ? prose(`${total}: see \`ferry holdups\``) : total;
  return items.length > 0 && card("Held up", h("span.muted", {}, aside), h("div.pods", {}, rows));
}
