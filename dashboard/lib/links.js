// The page's own addresses. Each starts with "#/", so no name can make one lead elsewhere.
import { withQuery } from "./api.js";

export const ACTIVE_STATES = "Placed,Running,Stopping";

/** @param {Record<string, string>} [filters] */
export function jobsLink(filters = {}) {
  return withQuery("#/jobs", filters);
}

/** @param {{apiVersion: string, namespace: string, resource: string, name: string}} job */
export function jobLink(job) {
  const segments = [...job.apiVersion.split("/"), job.namespace, job.resource, job.name];
  return `#/job/${segments.map(encodeURIComponent).join("/")}`;
}

/** Where the address bar points. */
export function currentPlace() {
  const url = new URL(`http://page/${location.hash.replace(/^#\/*/, "")}`);
  // Segments stay as they are: the names of objects hold nothing that needs escaping.
  const [name = "", ...segments] = url.pathname.slice(1).split("/");
  return { name, segments, query: url.searchParams };
}
