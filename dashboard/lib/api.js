// Requests to the manager, which `ferry dashboard` passes on with the user's credential.

export const FERRY = "/apis/ferry.dev/v1";
export const KUEUE = "/apis/kueue.x-k8s.io/v1beta2";

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no answer
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Moves the secret out of the address, so that a link copied from there is safe to share. */
export function takeSecret() {
  const secret = /^#secret=([0-9a-f]+)$/.exec(location.hash)?.[1];
  if (!secret) return false;
  localStorage.setItem("secret", secret);
  history.replaceState(null, "", "#/");
  return true;
}

/**
 * @param {string} path
 * @param {Record<string, string | number | null | undefined>} query empty values are left out
 */
export function withQuery(path, query) {
  const pairs = Object.entries(query).filter(([, value]) => value);
  const text = new URLSearchParams(pairs.map(([name, value]) => [name, String(value)])).toString();
  return text ? `${path}?${text}` : path;
}

/**
 * @param {string} base
 * @param {string | undefined} namespace without one, the collection in all of them
 * @param {string} plural
 */
export function collection(base, namespace, plural) {
  return `${base}${namespace ? `/namespaces/${encodeURIComponent(namespace)}` : ""}/${plural}`;
}

/**
 * A successful response, whose body is yet to be read.
 * @param {string} path
 * @param {RequestInit} options
 */
export async function send(path, options) {
  const headers = { "Ferry-Secret": localStorage.getItem("secret") ?? "" };
  const response = await fetch(path, { ...options, headers }).catch((error) => {
    throw options.signal?.aborted
      ? error
      : new ApiError(0, "`ferry dashboard` has stopped. Run it again, and open its new link.");
  });
  if (response.ok) return response;
  const status = await response.json().catch(() => ({}));
  throw new ApiError(response.status, status.message ?? response.statusText);
}

/**
 * @template Reply
 * @param {string} path
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reply>}
 */
export async function get(path, signal) {
  const reply = await (await send(path, { signal })).json();
  signal?.throwIfAborted();
  return reply;
}

/**
 * @template Reply
 * @param {string} method
 * @param {string} path
 * @param {object} body
 * @returns {Promise<Reply>}
 */
export async function write(method, path, body) {
  return (await send(path, { method, body: JSON.stringify(body) })).json();
}

/**
 * @template Reply
 * @param {number} status
 * @param {Promise<Reply>} reply
 * @returns {Promise<Reply | null>} null if it was refused with that status
 */
export function unless(status, reply) {
  return reply.catch((error) => {
    if (error instanceof ApiError && error.status === status) return null;
    throw error;
  });
}

/**
 * @template Item
 * @param {string} path
 * @param {AbortSignal} signal
 * @returns {Promise<Item[] | null>} null if the user's role does not allow it
 */
export async function list(path, signal) {
  /** @type {List<Item> | null} */
  const reply = await unless(403, get(path, signal));
  return reply && reply.items;
}

/** @param {{verb: string, group: string, resource: string, namespace: string, name: string}} act */
export async function isAllowed(act) {
  /** @type {{status: {allowed: boolean}}} */
  const review = await write("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", {
    spec: { resourceAttributes: act },
  });
  return review.status.allowed;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
