"""A manager and real control planes with 8-GPU nodes, whose agents have only the chart's rights.

The control planes are a file's, and the manager, the agents and the nodes are one test's.
"""

import yaml

import attached
from harness import (
    SHARED,
    batch_job,
    cluster_queue,
    cluster_set,
    condition,
    crds,
    local_queue,
    namespace,
    priority_class,
    pytorch_job,
    resource_flavor,
    state,
    url,
    wait_until,
)

GPU = "nvidia.com/gpu"
TEAMS = ("team-a", "team-b", "team-c")
NAMESPACES = ["default", *TEAMS]
QUEUE = {"namespace": "team-a", "queue": "gpu"}
URGENT = {"kueue.x-k8s.io/priority-class": "urgent"}


def given(path, *equivalents):
    """The jobs with these names from one of SHARED's cases, or without it the equivalents."""
    if not SHARED.is_dir():
        return equivalents
    documents = filter(None, yaml.safe_load_all((SHARED / "cases" / path).read_text()))
    found = {(item["kind"], item["metadata"]["name"]): item for item in documents}
    return [found[job["kind"], job["metadata"]["name"]] for job in equivalents]


def gang(name, pods, *, gpu=8, restart_policy="OnFailure", **options):
    options = QUEUE | {"cpu": 1, "memory": "1Gi"} | options
    return pytorch_job(name, workers=pods - 1, gpu=gpu, restart_policy=restart_policy, **options)


def batch(name, *, gpu=8, **options):
    return batch_job(name, gpu=gpu, **(QUEUE | options))


def name_of(item):
    return item["metadata"]["name"]


def node_of(pod):
    return pod["spec"]["nodeName"]


def uids(items):
    return {item["metadata"]["uid"] for item in items}


def add_teams(cluster):
    for team in TEAMS:
        cluster.api.find("Namespace", team) or cluster.api.create(namespace(team))


def start_worker(ferry, *kinds):
    cluster = ferry.cluster()
    add_teams(cluster)
    cluster.start_workloads(*kinds)
    cluster.start_node_controllers()
    cluster.agent_kubeconfig = cluster.chart_kubeconfig("agent", {"namespaces": NAMESPACES})
    return cluster


def empty(cluster):
    kubelet = cluster.kubelet
    for kind in (*reversed(cluster.operators), "Job", "Pod", "Node"):
        cluster.plane.purge(kind)
    kubelet.stop_seconds, kubelet.stop_exit_code, kubelet.reap_pods = 0, 143, True
    kubelet.dead_nodes.clear()
    kubelet.rejecting_nodes.clear()
    kubelet.started.clear()


class Fleet:
    """Jobs go to the first worker that has room. A lower priority may be preempted."""

    def __init__(self, ferry, workers):
        self.ferry = ferry
        self.workers = workers
        self.agents = {}
        self.manager = None
        self.home = None
        self.api = None  # where jobs and queues are written

    def __getattr__(self, name):
        return self.workers[name]

    def attach(self):
        """Call it before start()."""
        self.home = self.ferry.cluster()
        add_teams(self.home)
        if SHARED.is_dir():
            crds.install(self.home.api, *crds.upstream("kueue"))

    def start(self, nodes, *, quota=1000, on_node_lost=None, **settings):
        """`nodes` gives each worker's number of nodes. `settings` go into the WorkerClusters."""
        if self.home:
            self.manager = attached.start_manager(self.ferry, self.home)
            self.api = self.home.api
        else:
            self.manager = self.ferry.manager()
            self.api = self.manager.api
            self.api.create_all(namespace(team) for team in TEAMS)
        self.add_queues(list(nodes), quota, on_node_lost)
        for name, count in nodes.items():
            worker = self.workers[name]
            for index in range(count):
                worker.add_node(f"{name}-{index}", cpu=64, memory="512Gi", gpu=8)
            self.agents[name] = self.manager.kubernetes_agent(
                name, worker, kubeconfig=worker.agent_kubeconfig, namespaces=NAMESPACES
            )
            self.configure(name, **settings)
        if self.home:
            attached.wait_for_webhook(self.home, batch("probe"))

    def add_queues(self, clusters, quota, on_node_lost):
        self.manager.api.create(
            cluster_set("ordered", clusters, strategy="Ordered", onNodeLost=on_node_lost)
        )
        policy = {"preemption": {"withinClusterQueue": "LowerPriority"}}
        amounts = {"cpu": 1000, "memory": "10Ti", "gpu": quota}
        urgent = priority_class("urgent", 100)
        queue = cluster_queue("gpu", cluster_set="ordered", spec=policy, **amounts)
        self.api.create_all([resource_flavor(), queue, urgent])
        self.api.create_all(local_queue("gpu", namespace=each) for each in NAMESPACES)
        self.api.create(local_queue("q", "gpu"))

    def configure(self, name, **settings):
        self.manager.api.patch(url("WorkerCluster", name), {"spec": settings})

    def submit(self, job):
        return self.api.create(job)

    def run(self, job, pods, on="east"):
        """Submits the job, and returns it with its pods once they all run on that worker."""
        job = self.submit(job)
        return job, self.wait_for_run(job, pods, on)

    def wait_for_run(self, job, pods, on="east", attempt=1):
        def running():
            attempts = self.attempts(job)
            assert len(attempts) == attempt, attempts
            assert (attempts[-1]["state"], attempts[-1]["cluster"]) == ("Running", on), attempts
            return True

        wait_until(running, explain=lambda: self.why(job))
        return self.workers[on].wait_for_pods(job, pods)

    def wait_for_state(self, job, wanted):
        def reached():
            return self.state(job) == wanted

        wait_until(reached, f"{name_of(job)} to be {wanted}", explain=lambda: self.why(job))
        # An attached origin gets its final status a moment after the manager has it.
        endings = {"Succeeded": ("Succeeded", "Complete"), "Failed": ("Failed",)}.get(wanted)
        if self.home and endings:
            wait_until(lambda: any(condition(self.api.get(job), each) for each in endings))
        return self.api.get(job)

    def state(self, job):
        """An attached manager does not write to an origin that has only ever waited."""
        return state(self.api.get(job)) or self.details(job)["state"]

    def details(self, job):
        return self.manager.api.get(f"{url(job)}/details")

    def attempts(self, job):
        return self.details(job)["attempts"]

    def reasons(self, job):
        return [attempt.get("reason") for attempt in self.attempts(job)]

    def ask(self, command, job, *flags):
        where = job["metadata"].get("namespace", "default")
        return self.manager.ferry(command, "-n", where, name_of(job), *flags).stdout

    def why(self, job):
        return self.ask("why", job)

    def wait_for_why(self, job, *texts):
        wait_until(lambda: all(t in self.why(job) for t in texts), explain=lambda: self.why(job))

    def charged(self):
        """The queue's GPUs in use."""
        (flavor,) = self.api.get("ClusterQueue", "gpu")["status"]["flavorsUsage"]
        return next(int(each["total"]) for each in flavor["resources"] if each["name"] == GPU)

    def wait_for_charge(self, gpus):
        wait_until(lambda: self.charged() == gpus, f"{gpus} GPUs in use", explain=self.charged)

    def close(self):
        for agent in self.agents.values():
            agent.stop()
        for worker in self.workers.values():
            empty(worker)
