// The bar at the top of every page.
import { toggleTheme } from "../lib/theme.js";
import { byId, h } from "../lib/view.js";
import { ask } from "./dialog.js";

/** In the order of their keys, from 1. */
export const TABS = [
  { name: "", title: "Overview" },
  { name: "jobs", title: "Jobs" },
  { name: "queues", title: "Queues" },
  { name: "clusters", title: "Clusters" },
  { name: "nodes", title: "Nodes" },
];

const SHORTCUTS = [
  ["1 2 3 4 5", TABS.map((tab) => tab.title).join(", ")],
  ["/", "Search the jobs"],
  ["j k", "Next and previous job"],
  ["Enter", "Open the job"],
  ["← →", "Move along a plot that has the focus"],
  ["t", "Light or dark"],
  ["?", "This list"],
];

export function showShortcuts() {
  const rows = SHORTCUTS.map(([keys = "", meaning]) => {
    const caps = keys.split(" ").map((key) => h("kbd", {}, key));
    return [h("dt", {}, caps), h("dd", {}, meaning)];
  });
  ask("Keyboard shortcuts", h("dl.shortcuts", {}, rows));
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {string} outline
 * @param {string} [filling]
 */
function iconButton(label, onclick, outline, filling) {
  const paths = [h("path", { d: outline }), filling && h("path.filled", { d: filling })];
  const icon = h("svg", { viewBox: "0 0 20 20", "aria-hidden": true }, paths);
  return h("button.icon", { "aria-label": label, title: label, onclick }, icon);
}

/**
 * @param {string} current the name of a tab
 * @param {Session | undefined} session
 * @param {boolean} isLive
 */
export function bar(current, session, isLive) {
  const circle = "M10 2.5a7.5 7.5 0 1 0 0 15a7.5 7.5 0 1 0 0-15z";
  const question = "M7.8 8a2.2 2.2 0 1 1 3.3 1.9c-.7.4-1.1.8-1.1 1.5M10 14v.1";
  const links = TABS.map(({ name, title }) =>
    h("a", { href: `#/${name}`, "aria-current": name === current ? "page" : undefined }, title),
  );
  return [
    h("button.skip.button", { onclick: () => byId("page").focus() }, "Skip to the content"),
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Ferry"),
    h("nav", { "aria-label": "Pages" }, links),
    h(
      "div.tools",
      {},
      h("span.pulse", { class: isLive ? "good" : "bad" }, isLive ? "Live" : "Not live"),
      session &&
        h(
          "span.user",
          { title: `${session.user} at ${session.server}` },
          session.user,
          session.role !== session.user && h("small", {}, session.role),
        ),
      iconButton("Light or dark", toggleTheme, circle, "M10 2.5a7.5 7.5 0 0 1 0 15z"),
      iconButton("Keyboard shortcuts", showShortcuts, circle + question),
    ),
  ];
}
