// Shows the page that the address names, and keeps it fresh.
import { messageOf, takeSecret } from "./lib/api.js";
import { listenForKeys } from "./lib/keys.js";
import { currentPlace, jobsLink } from "./lib/links.js";
import { loadSession } from "./lib/session.js";
import { restoreTheme, toggleTheme } from "./lib/theme.js";
import { byId, h, render } from "./lib/view.js";
import { clustersPage } from "./pages/clusters.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { queuesPage } from "./pages/queues.js";
import { TABS, bar, showShortcuts } from "./parts/bar.js";
import { prose } from "./parts/widgets.js";

const LEAST_PAUSE_MS = 2000;
const LONGEST_PAUSE_MS = 30000;
/** A page rests this many times as long as its load took, so a costly search cannot hog the manager. */
const REST_FACTOR = 10;

/** @type {Map<string, (context: PageContext) => Page>} */
const PAGES = new Map(
  Object.entries({
    jobs: jobsPage,
    job: jobPage,
    queues: queuesPage,
    clusters: clustersPage,
    nodes: nodesPage,
  }),
);

/** @type {Session | undefined} */
let session;
/** @type {Page | undefined} */
let page;
let trouble = "";
let loading = new AbortController();
let timer = 0;

function redraw() {
  const { name } = currentPlace();
  render(byId("bar"), bar(name === "job" ? "jobs" : name, session, !trouble));
  render(byId("trouble"), trouble && h("p.notice.bad", {}, prose(trouble)));
  render(byId("page"), page?.view());
  byId("page").classList.toggle("troubled", !!trouble);
}

/** @param {Session} known */
function openPage(known) {
  const { name, segments, query } = currentPlace();
  const opened = (PAGES.get(name) ?? overviewPage)({
    session: known,
    segments,
    query,
    redraw,
    reload,
  });
  document.title = `${opened.title} · Ferry`;
  render(byId("page"), null);
  scrollTo(0, 0);
  return opened;
}

async function reload() {
  clearTimeout(timer);
  loading.abort();
  if (document.hidden) return;
  const { signal } = (loading = new AbortController());
  const start = performance.now();
  let outcome = "";
  try {
    session ??= await loadSession(signal);
    page ??= openPage(session);
    redraw();
    await page.load(signal);
  } catch (error) {
    outcome = messageOf(error);
  }
  if (signal.aborted) return;
  trouble = outcome;
  const rest = Math.min(REST_FACTOR * (performance.now() - start), LONGEST_PAUSE_MS);
  timer = setTimeout(reload, Math.max(rest, LEAST_PAUSE_MS));
  redraw();
}

function navigate() {
  if (takeSecret()) session = undefined;
  page?.pause?.();
  page = undefined;
  byId("page").focus({ preventScroll: true });
  reload();
}

function search() {
  if (currentPlace().name !== "jobs") {
    history.pushState(null, "", jobsLink());
    navigate();
  }
  document.getElementById("search")?.focus();
}

restoreTheme();
takeSecret();
listenForKeys({
  ...Object.fromEntries(
    TABS.map(({ name }, index) => [index + 1, () => location.assign(`#/${name}`)]),
  ),
  "/": search,
  t: toggleTheme,
  "?": showShortcuts,
});
addEventListener("hashchange", navigate);
// A browser allows few connections to one server, so a hidden tab must not hold one for a log.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) page?.pause?.();
  reload();
});
redraw();
reload();
