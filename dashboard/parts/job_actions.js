// Hold, resume and delete. Each names the UID that the page shows, so that it cannot hit another
// job that has just taken the name.
import { isAllowed, messageOf, write } from "../lib/api.js";
import { jobsLink } from "../lib/links.js";
import { h } from "../lib/view.js";
import { ask } from "./dialog.js";
import { prose } from "./widgets.js";

const HOLD = "ferry.dev/hold";
const HOLD_WARNING =
  "If it is running, its pods are stopped. When it is resumed it starts afresh, so only what it " +
  "has checkpointed is kept.";
const DELETE_WARNING =
  "If it is running, its pods are stopped. Its logs go with it, and this cannot be undone.";

/**
 * @param {string} path
 * @param {{group: string, resource: string, namespace: string, name: string}} subject
 * @param {() => void} reload
 */
export function createActions(path, subject, reload) {
  /** @type {boolean[] | undefined} */
  let rights;

  /**
   * @param {string} method
   * @param {object} body
   */
  async function change(method, body) {
    try {
      await write(method, path, body);
      if (method === "DELETE") location.replace(jobsLink());
      else reload();
    } catch (error) {
      ask("Something went wrong", h("p", {}, prose(messageOf(error))));
    }
  }

  /** @param {Metadata} job */
  async function hold({ name, uid }) {
    if (await ask(`Hold ${name}?`, h("p", {}, HOLD_WARNING), "Hold"))
      change("PATCH", { metadata: { uid, annotations: { [HOLD]: "true" } } });
  }

  /** @param {Metadata} job */
  function resume({ uid }) {
    change("PATCH", { metadata: { uid, annotations: { [HOLD]: null } } });
  }

  /** @param {Metadata} job */
  async function remove({ name, uid }) {
    if (await ask(`Delete ${name}?`, h("p", {}, DELETE_WARNING), "Delete"))
      change("DELETE", { apiVersion: "v1", kind: "DeleteOptions", preconditions: { uid } });
  }

  return {
    async load() {
      rights ??= await Promise.all(
        ["patch", "delete"].map((verb) => isAllowed({ ...subject, verb })),
      );
    },
    /**
     * @param {Job} job
     * @param {string} state
     */
    view({ metadata }, state) {
      const [mayPatch, mayDelete] = rights ?? [];
      const isHeld = metadata.annotations?.[HOLD] === "true";
      const toggle = h(
        "button.button",
        {
          key: "hold",
          class: isHeld && "solid",
          onclick: () => (isHeld ? resume : hold)(metadata),
        },
        isHeld ? "Resume" : "Hold",
      );
      return h(
        "div.controls",
        {},
        mayPatch && state !== "Succeeded" && state !== "Failed" && toggle,
        mayDelete && h("button.button.danger", { onclick: () => remove(metadata) }, "Delete"),
      );
    },
  };
}
