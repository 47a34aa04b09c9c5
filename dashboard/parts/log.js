// The card that follows one container's log.
import { ApiError, send, withQuery } from "../lib/api.js";
import { h } from "../lib/view.js";
import { LINES_KEPT, LogText } from "./log_text.js";
import { card, prose, select } from "./widgets.js";

/**
 * @param {string[]} names
 * @param {string} [prefix] left out, so that what tells long names apart stays in sight
 * @returns {[string, string][]}
 */
function asOptions(names, prefix = "") {
  return names.map((name) => [name, name.startsWith(prefix) ? name.slice(prefix.length) : name]);
}

/**
 * @param {string} jobPath
 * @param {string} jobName
 * @param {() => void} redraw
 */
export function createLog(jobPath, jobName, redraw) {
  const text = new LogText();
  /** What the user chose. Failing that, it is the latest attempt's first pod that failed, or first. */
  const wish = { attempt: "", pod: "", container: "" };
  /** @type {Attempt[]} */
  let attempts = [];
  /** @type {{path: string, stop: AbortController, life: string, isOver: boolean} | undefined} */
  let reading;
  let problem = "";

  function chosen() {
    const attempt = attempts.find(({ number }) => `${number}` === wish.attempt) ?? attempts.at(-1);
    const pod =
      attempt?.pods.find(({ name }) => name === wish.pod) ??
      attempt?.pods.find(({ logKept }) => logKept) ??
      attempt?.pods[0];
    const container = pod?.containers?.find((name) => name === wish.container);
    return attempt && pod && { attempt, pod, container: container ?? pod.containers?.[0] ?? "" };
  }

  /** @param {NonNullable<typeof reading>} own */
  async function read(own) {
    const { signal } = own.stop;
    try {
      const response = await send(own.path, { signal });
      const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
      problem = "";
      text.clear();
      redraw();
      for (let part; (part = await reader?.read()) && !part.done && !signal.aborted;)
        text.append(part.value);
    } catch (error) {
      if (signal.aborted) return;
      problem = error instanceof ApiError ? error.message : "The log was cut off. Trying again…";
      // A refusal stands until the pod changes. Anything else is tried again at the next load.
      if (!(error instanceof ApiError && [403, 404, 410].includes(error.status))) own.life = "";
    }
    own.isOver = true;
    redraw();
  }

  function follow() {
    const choice = chosen();
    if (!choice) return;
    const { attempt, pod, container } = choice;
    const query = { attempt: attempt.number, pod: pod.name, container, tailLines: LINES_KEPT };
    const path = withQuery(`${jobPath}/log`, { ...query, follow: "true" });
    // A log ends with its container, and a restart begins another.
    const life = `${pod.phase === "Pending"} ${pod.restarts ?? 0}`;
    if (reading?.path === path && !(reading.isOver && reading.life !== life)) return;
    if (reading?.path !== path) {
      problem = "";
      text.clear();
    }
    reading?.stop.abort();
    reading = { path, life, stop: new AbortController(), isOver: false };
    read(reading);
  }

  /**
   * @param {keyof typeof wish} what
   * @param {string} value
   */
  function choose(what, value) {
    wish[what] = value;
    follow();
    redraw();
  }

  /** @param {NonNullable<ReturnType<typeof chosen>>} choice */
  function controls({ attempt, pod, container }) {
    const pods = asOptions(
      attempt.pods.map(({ name }) => name),
      `${jobName}-`,
    );
    const containers = asOptions(pod.containers ?? []);
    const isLive = reading && !reading.isOver && !problem;
    return [
      isLive && h("span.pulse.good", {}, "Following"),
      select("Pod", pods, pod.name, (name) => choose("pod", name)),
      containers.length > 1 &&
        select("Container", containers, container, (name) => choose("container", name)),
    ];
  }

  return {
    /** @param {Attempt[]} all */
    update(all) {
      attempts = all.filter((attempt) => attempt.pods.length > 0);
      follow();
    },
    /**
     * @param {Attempt} attempt
     * @param {Pod} pod
     */
    show(attempt, pod) {
      wish.attempt = attempt === attempts.at(-1) ? "" : `${attempt.number}`;
      choose("pod", pod.name);
      text.element.focus();
    },
    pause() {
      reading?.stop.abort();
      reading = undefined;
    },
    view() {
      const choice = chosen();
      if (!choice) return null;
      /** @type {[string, string][]} */
      const tries = attempts.map(({ number }) => [`${number}`, `Attempt ${number}`]);
      const tools = [
        controls(choice),
        tries.length > 1 &&
          select("Attempt", tries, `${choice.attempt.number}`, (value) => choose("attempt", value)),
      ];
      const notice = problem && h("p.notice.wary", {}, prose(problem));
      return card("Log", h("div.controls", {}, tools), notice, text.element);
    },
  };
}
