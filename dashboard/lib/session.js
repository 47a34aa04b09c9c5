// Who the user is, and which namespaces the page keeps to.
import { FERRY, KUEUE, collection, get, list, unless, withQuery, write } from "./api.js";

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Session>}
 */
export async function loadSession(signal) {
  /** @type {{server: string, namespace: string, isNamespaceChosen: boolean}} */
  const local = await get("/session", signal);
  /** @type {{status: {userInfo: {username: string, groups?: string[], extra?: Record<string, string[]>}}}} */
  const review = await write("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {});
  const { username, groups, extra } = review.status.userInfo;
  // An attached cluster does not say which namespaces are a user's, so the kubeconfig has to.
  const keepsToOne =
    local.isNamespaceChosen || !(await unless(403, get(`${FERRY}/jobsummaries?limit=1`, signal)));
  return {
    server: local.server,
    user: username,
    role: groups?.find((group) => group.startsWith("ferry:"))?.slice("ferry:".length) ?? "",
    namespaces: keepsToOne ? [local.namespace] : (extra?.["ferry.dev/namespaces"] ?? []),
  };
}

/**
 * @param {Session} session
 * @param {Record<string, string | number | undefined>} filters the route's query, and `namespace`
 * @param {AbortSignal} signal
 * @returns {Promise<List<JobSummary>>}
 */
export function searchJobs(session, { namespace, ...query }, signal) {
  const only = namespace || (session.namespaces.length === 1 ? session.namespaces[0] : "");
  return get(withQuery(collection(FERRY, String(only), "jobsummaries"), query), signal);
}

/**
 * @param {Session} session
 * @param {AbortSignal} signal
 * @returns {Promise<LocalQueue[]>}
 */
export async function loadLocalQueues(session, signal) {
  const namespaces = session.namespaces.length ? session.namespaces : [undefined];
  const lists = namespaces.map((name) => list(collection(KUEUE, name, "localqueues"), signal));
  return (await Promise.all(lists)).flatMap((items) => items ?? []);
}
