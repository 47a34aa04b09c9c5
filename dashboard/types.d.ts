// The parts of the manager's replies that the page reads. docs/api.md and docs/objects.md have all.

type Amounts = Record<string, string | number>;
type Labels = Record<string, string>;

interface Metadata {
  name: string;
  namespace: string;
  uid: string;
  creationTimestamp: string;
  labels?: Labels;
  annotations?: Labels;
}

interface Condition {
  type: string;
  status: string;
  reason: string;
  message: string;
}

interface List<Item> {
  metadata: { continue?: string };
  items: Item[];
}

interface WorkerCluster {
  metadata: Metadata;
  spec?: { unschedulable?: boolean; drain?: boolean };
  status?: {
    conditions?: Condition[];
    backend?: string;
    nodes?: number;
    readyNodes?: number;
    allocatable?: Amounts;
    free?: Amounts;
    promised?: Amounts;
    jobs?: number;
    lastHeard?: string;
    orphanCount?: number;
  };
}

interface Reservation {
  metadata: Metadata;
  spec: { start: string; end: string; queues?: string[] };
  status?: {
    conditions?: Condition[];
    phase?: string;
    clusters?: { name: string; nodeCount: number }[];
    resources?: Amounts;
    overrunningJobs?: number;
  };
}

interface Budget {
  gpuHours: string;
  usedGpuHours: string;
  period: string;
}

interface ClusterQueue {
  metadata: Metadata;
  spec?: {
    cohortName?: string;
    resourceGroups?: {
      flavors: {
        name: string;
        resources: { name: string; nominalQuota: string; borrowingLimit?: string }[];
      }[];
    }[];
  };
  status?: {
    conditions?: Condition[];
    budget?: Budget;
    pendingWorkloads?: number;
    admittedWorkloads?: number;
    flavorsUsage?: {
      name: string;
      resources: { name: string; total: string; borrowed?: string }[];
    }[];
  };
}

interface LocalQueue {
  metadata: Metadata;
  spec?: { clusterQueue?: string };
  status?: { conditions?: Condition[]; budget?: Budget };
}

interface QueueHistory {
  stepSeconds: number;
  times: number[];
  queues: { name: string; waiting: number[]; usage: Record<string, number[]> }[];
}

interface StartEstimate {
  sureness: "Unknown" | "Rough" | "Likely" | "Promised";
  reason: string;
  at?: string;
  earliest?: string;
  latest?: string;
}

interface RunTime {
  basis: string;
  milliseconds: number;
}

interface JobSummary {
  estimatedStart?: StartEstimate;
  apiVersion: string;
  kind: string;
  resource: string;
  namespace: string;
  name: string;
  uid: string;
  state: string;
  queue: string;
  pods: number;
  requests: Amounts;
  charged?: Amounts;
  size?: string;
  createdAt: string;
  message?: string;
  cluster?: string;
  staleSince?: string;
}

interface Job {
  kind: string;
  metadata: Metadata;
}

interface PodSet {
  name: string;
  count: number;
  minCount: number;
  growthLimit?: number;
  stages?: [number, number];
  requests?: Amounts;
}

interface Pod {
  name: string;
  podSet: string;
  phase: string;
  /** The phase, or what says more, such as Terminating. */
  state?: string;
  containers?: string[];
  node?: string;
  restarts?: number;
  exitCode?: number;
  logKept?: boolean;
  reason?: string;
  message?: string;
}

interface WorkerWarning {
  kind: string;
  name: string;
  reason: string;
  message: string;
  count: number;
  lastAt: string;
  resolved: boolean;
}

interface Holdup {
  reason: string;
  message: string;
  charged: Amounts;
  since?: string;
}

interface HoldupItem extends Holdup {
  apiVersion: string;
  resource: string;
  namespace: string;
  name: string;
  deleted: boolean;
  attempt: string;
  cluster: string;
}

interface Standby {
  name: string;
  version: string;
  state: string;
  lagSeconds: number;
  silentSeconds: number;
}

interface Replicas {
  mode: string;
  leader?: { name: string; version: string; epoch: number; since: string; lapsed: boolean };
  standbys: Standby[];
  findings: { level: string; message: string; fix?: string }[];
}

interface Goodput {
  ageSeconds: number;
  waitingSeconds: number;
  startingSeconds: number;
  runningSeconds: number;
  lostSeconds: number;
}

interface Attempt {
  id: string;
  number: number;
  cluster: string;
  state: string;
  reason: string;
  message: string;
  notice: string;
  placedAt: string;
  startedAt?: string;
  endedAt?: string;
  stoppedAt?: string;
  expectedEnd?: string;
  placement: { clusterQueue?: string; runTime?: RunTime };
  pods: Pod[];
  podsOmitted?: boolean;
  podCount?: number;
  firstFailure?: { summary: string };
  warnings?: WorkerWarning[];
  holdup?: Holdup;
}

interface Explanation {
  verdict: string;
  summary: string;
  details: string[];
  clusters: { name: string; reason: string }[];
}

interface JobDetails {
  state: string;
  message: string;
  demand: {
    queue: string;
    podSets: PodSet[];
    workloadPriorityClass?: string;
    priorityClass?: string;
  };
  why?: Explanation;
  estimatedStart?: StartEstimate;
  runTime?: RunTime;
  goodput?: Goodput;
  attempts: Attempt[];
}

interface JobEvent {
  type: string;
  reason: string;
  message: string;
  lastTimestamp: string;
}

// The page's own.

interface Session {
  server: string;
  user: string;
  /** Ferry's role; "" for a user of an attached cluster. */
  role: string;
  /** The namespaces that the page keeps to; empty for all of them. */
  namespaces: string[];
}

interface ViewNode {
  tag: string;
  props: Record<string, unknown>;
  children: View[];
}

type View = ViewNode | HTMLElement | string | number | false | null | undefined | View[];

interface PageContext {
  session: Session;
  /** What follows the page's name in its address. */
  segments: string[];
  query: URLSearchParams;
  redraw(): void;
  /** Loads again at once, dropping a load that is under way. */
  reload(): void;
}

interface Page {
  title: string;
  /** Called again and again while the page is in sight. A failure leaves the last data shown. */
  load(signal: AbortSignal): Promise<void>;
  /** Also called before the first load has ended. */
  view(): View;
  /** The page has gone out of sight. A later load() means that it is back. */
  pause?(): void;
}
