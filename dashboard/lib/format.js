// Quantities, counts and times, as people read them.

/** @type {Record<string, number>} */
const SUFFIXES = { n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18 };
const BINARY_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const NUMBERS = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });

/** @param {string | number | undefined} text a Kubernetes quantity */
export function quantity(text) {
  const [, digits, prefix = "", binary] = /^(.*?)(?:([numkKMGTPE])(i)?)?$/.exec(`${text}`) ?? [];
  const scale = binary ? 1024 ** ("KMGTPE".indexOf(prefix) + 1) : (SUFFIXES[prefix] ?? 1);
  return Number(digits) * scale || 0;
}

/** @param {number} value */
export function number(value) {
  return NUMBERS.format(value);
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/**
 * With a capital, unless it starts with a name such as nvidia.com/gpu.
 * @param {string} text
 */
export function sentence(text) {
  return text.replace(/^(?!cpu )[a-z](?=[a-z]*(?:[;,:]? |$))/, (letter) => letter.toUpperCase());
}

/** @param {string} resource */
export function isGpu(resource) {
  return resource.endsWith("/gpu");
}

/** @param {string} resource */
export function resourceName(resource) {
  if (resource === "nvidia.com/gpu") return "GPUs";
  return resource === "cpu" ? "CPUs" : resource === "memory" ? "Memory" : resource;
}

/**
 * GPUs first, then CPUs and memory.
 * @param {string} left
 * @param {string} right
 */
export function compareResources(left, right) {
  /** @param {string} name */
  const rank = (name) => (isGpu(name) ? 0 : name === "cpu" ? 1 : name === "memory" ? 2 : 3);
  return rank(left) - rank(right) || left.localeCompare(right);
}

/**
 * @param {string} resource
 * @param {number} value
 */
export function amount(resource, value) {
  if (!/^(memory|ephemeral-storage|hugepages-.*)$/.test(resource) || !value) return number(value);
  const power = Math.max(0, Math.min(Math.floor(Math.log2(value) / 10), BINARY_UNITS.length - 1));
  return `${number(Math.round((value / 1024 ** power) * 10) / 10)} ${BINARY_UNITS[power]}`;
}

/**
 * Such as ["8 GPUs", "32 CPUs", "256 GiB"].
 * @param {Amounts} [requests]
 */
export function describeRequests(requests = {}) {
  return Object.keys(requests)
    .sort(compareResources)
    .map((resource) => {
      const value = quantity(requests[resource]);
      if (isGpu(resource)) return count(value, "GPU");
      if (resource === "cpu") return count(value, "CPU");
      return amount(resource, value) + (resource === "memory" ? "" : ` ${resource}`);
    });
}

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const seconds = Math.max(0, Math.floor(milliseconds / 1000));
  const parts = [
    `${Math.floor(seconds / 86400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const first = parts.findIndex((part) => !part.startsWith("0"));
  const shown = parts.slice(first, first + 2).filter((part) => !part.startsWith("0"));
  return shown.join(" ") || "0s";
}

/** @param {string} time RFC 3339 */
export function ago(time) {
  return `${duration(Date.now() - Date.parse(time)).split(" ")[0]} ago`;
}

/**
 * In the reader's time zone, with the day unless that is today.
 * @param {number} instant in milliseconds
 */
export function moment(instant) {
  const date = new Date(instant);
  const time = date.toLocaleTimeString("en", { hourCycle: "h23" });
  return date.toDateString() === new Date().toDateString() ? time : `${day(instant)}, ${time}`;
}

/** @param {number} instant in milliseconds */
export function day(instant) {
  return new Date(instant).toLocaleDateString("en", { month: "short", day: "numeric" });
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} valueOf
 */
export function sum(items, valueOf) {
  return items.reduce((total, item) => total + valueOf(item), 0);
}
