"""A manager with queues and simulated clusters, and ways to fill it with jobs."""

import itertools

import manifests
from generator import load
from harness import batch_job, cluster_queue, default_queues, local_queue, state
from harness.processes import Daemon
from measure import started, until, waiting

NODE = "cpu=64,memory=512Gi,nvidia.com/gpu=8"
PLENTY = {"cpu": 10**7, "memory": "10Pi", "gpu": 10**6}
BACKLOG_KINDS = ("PyTorchJob", "Job", "PyTorchJob", "TrainJob")
BACKLOG = {"sizes": manifests.BACKLOG_SIZES, "queues": ["full"]}
# The release takes ever longer over each new shape, so it gets a large backlog with only this many.
FEW_SHAPES = 2 * manifests.PATTERNS


class Fleet:
    """The queue "default" has quota for anything. Jobs in the queue "full" wait for ever."""

    backlog_kinds = BACKLOG_KINDS
    agent_flags = ()

    def __init__(self, ferry, *flags, clusters=4, nodes=500):
        self.start_manager(ferry, flags)
        self.backlog = 0
        self.names = (f"single-{number}" for number in itertools.count())
        self.api.create_all([*default_queues(**PLENTY), *manifests.priority_classes()])
        self.agents = [self.start_agent(number, nodes) for number in range(clusters)]
        for agent in self.agents:
            agent.wait_until_ready()

    def start_manager(self, ferry, flags):
        self.manager = ferry.manager("--request-rate", 0, *flags)
        self.api = self.manager.api
        self.api.create(manifests.runtime())

    def start_agent(self, number, nodes):
        labels = ",".join(map("=".join, manifests.node_labels(number).items()))
        name = f"c{number}"
        return self.manager.simulated_agent(
            name, "--node-labels", labels, *self.agent_flags, nodes=nodes, resources=NODE,
            labels={"name": name}, wait=False,
        )  # fmt: skip

    def submit(self, prefix, count, connections=64, **options):
        """Options are those of manifests.jobs()."""
        jobs = manifests.jobs(prefix, count, clusters=len(self.agents), **options)
        return self.load(jobs, connections)

    def load(self, jobs, connections):
        return load(self.manager.kubeconfig, jobs, connections=connections)

    def add_running(self, count, **options):
        expected = started(self.manager) + count
        self.submit("running-", count, **options)
        until(lambda: started(self.manager) == expected, "the jobs to run", pause=0.2)

    def add_full_queue(self):
        """One job holds all of its CPUs, so the others would fit, but not now."""
        self.api.create_all([cluster_queue("full", **PLENTY | {"cpu": 64}), local_queue("full")])
        self.wait_until_running(self.add_single(queue="full", pods=64, cpu=1))

    def add_waiting(self, count, prefix="waiting-", **options):
        """No job asks for what an earlier one did, unless `shapes` bounds them."""
        options |= BACKLOG | {"kinds": self.backlog_kinds}
        result = self.submit(prefix, count, first=self.backlog, **options)
        self.backlog += count
        return result

    def check_backlog(self):
        """The manager's gauge trails the queue by a moment."""
        until(lambda: waiting(self.manager) == self.backlog, f"{self.backlog} to wait", 120, 0.2)

    def add_single(self, **options):
        """A small job that runs for a day. Options are those of batch_job()."""
        return self.api.create(batch_job(next(self.names), seconds=86_400, **options))

    def add_single_on(self, agent):
        selector = {"ferry.dev/cluster-selector": f"name={agent.cluster_name}"}
        return self.add_single(annotations=selector)

    def is_running(self, job):
        return state(self.api.get(job)) == "Running"

    def wait_until_running(self, *jobs):
        for job in jobs:
            until(lambda job=job: self.is_running(job), f"{job['metadata']['name']} to run")

    def launch_manager(self):
        """Starts it again on its port, with whichever binary the sandbox has, and does not wait."""
        manager = self.manager
        place = ["--data-dir", manager.data_dir, "--listen", f"127.0.0.1:{manager.port}"]
        manager.command = manager.owner.command("manager", *place, *manager.arguments)
        Daemon.start(manager)

    def is_serving(self):
        self.manager.check_alive()
        return self.api.is_ready()


def user(manager, name, role="submitter"):
    """The API, with a new token."""
    scope = {"namespaces": ["default"]} if role == "submitter" else {}
    request = {"name": name, "role": role, **scope}
    token = manager.api.call("POST", "/apis/ferry.dev/v1/tokens", request)["token"]
    return manager.api.with_token(token)
