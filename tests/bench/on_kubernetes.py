"""Benchmarks against real API servers."""

import functools
import json
import os
import re
import sys
import time

import manifests
import round_trip
from attached import start_agent, start_manager, wait_for_webhook
from builds import RELEASE, TODAY, on_each_build, on_today, ratio, sized
from fleet import FEW_SHAPES, PLENTY
from generator import load, stream
from harness import (
    SHARED,
    Api,
    Manager,
    batch_job,
    default_queues,
    local_queue,
    node,
    pod,
    wait_until,
)
from harness.processes import Daemon
from measure import HOUR, cpu_seconds, peak_mib, until
from pair import Pair
from probe import probing

WRITES = re.compile(
    r'^apiserver_request_total\{(.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*)\} (\S+)$', re.M
)
IDLE_SECONDS = 30
LEASES = '="leases"'
FORWARDER, REPLICAS = "forwarder", "replicas"
WITHOUT_SHARED = {"not_run": f"this needs the round-trip and forwarder tools in {SHARED}"}


def count_writes(clusters, is_counted):
    pages = (cluster.api.request("GET", "/metrics").text for cluster in clusters)
    rows = (row for page in pages for row in WRITES.findall(page))
    return sum(float(count) for labels, count in rows if is_counted(labels))


def writes(clusters, label=""):
    """As the API servers count them, without those of Leases."""
    return count_writes(clusters, lambda labels: label in labels and LEASES not in labels)


def lease_writes(clusters):
    """An API server renews one of its own every 10 s."""
    return count_writes(clusters, lambda labels: LEASES in labels)


def quiet_cluster(ferry):
    cluster = ferry.cluster()
    cluster.plane.halt("collector")
    return cluster


def start_forwarder(ferry, clusters):
    command = [sys.executable, SHARED / "tools/forwarder", *(c.kubeconfig for c in clusters)]
    return [Daemon(ferry.sandbox, FORWARDER, command).start()]


def start_ferry(ferry, clusters, start=start_manager):
    home, *workers = clusters
    manager = start(ferry, home)
    queues = [*default_queues(**PLENTY), local_queue(round_trip.QUEUE, "default")]
    home.api.create_all([*queues, *manifests.priority_classes()])
    daemons = list(getattr(manager, "members", [manager]))
    for number, worker in enumerate(workers):
        room = {"cpu": 50_000, "memory": "500Ti", "gpu": 50_000, "pods": 50_000}
        worker.add_node("node", labels=manifests.node_labels(number), **room)
        daemons.append(start_agent(manager, f"worker-{number}", worker))
    wait_for_webhook(home, batch_job("probe", queue=round_trip.QUEUE))
    return daemons


def drive(clusters, daemons, *flags):
    home, *workers = clusters
    command = [sys.executable, round_trip.__file__, "--manager", home.kubeconfig, *flags]
    command += [word for worker in workers for word in ("--worker", worker.kubeconfig)]
    command += [word for daemon in daemons for word in ("--pid", daemon.pid)]
    before, paths = writes(clusters), {"PYTHONPATH": os.pathsep.join(sys.path)}
    result = json.loads(home.sandbox.run(*command, env=paths, timeout=HOUR).stdout)
    return result | {"writes_per_job": round((writes(clusters) - before) / result["jobs"], 2)}


def contestants(bench, measurement):
    """Functions that run measurement(clusters, daemons, scale) on three emptied API servers."""

    def run(start, ferry, scale):
        clusters = [quiet_cluster(ferry) for _ in range(3)]
        return measurement(clusters, start(ferry, clusters), scale)

    def contestant(build, start):
        return functools.partial(bench.run, build, functools.partial(run, start))

    pair = contestant(TODAY, functools.partial(start_ferry, start=Pair))
    return {
        FORWARDER: contestant(TODAY, start_forwarder),
        **({REPLICAS: pair} if TODAY in bench.builds else {}),
        **{build: contestant(build, start_ferry) for build in bench.builds},
    }


def attached(bench):
    """A burst of 500 jobs, through a forwarder that only copies, two replicas and each build."""
    if not SHARED.is_dir():
        return WITHOUT_SHARED

    def burst(clusters, daemons, scale):
        return drive(clusters, daemons, "--jobs", sized(500, scale))

    results = bench.alternate(contestants(bench, burst))
    keys = {"rate": "jobs_per_s", "cpu": "dispatcher_cpu_ms_per_job"}
    return {
        f"{build}_against_the_forwarder": {
            name: ratio(results, build, FORWARDER, key) for name, key in keys.items()
        }
        for build in (REPLICAS, TODAY, RELEASE)
    } | results


def attached_paced(bench):
    """One job a second, and then none."""
    if not SHARED.is_dir():
        return WITHOUT_SHARED

    def paced(clusters, daemons, scale):
        result = drive(clusters, daemons, "--jobs", max(sized(30, scale), 3), "--gap", 1)
        before, cpu, seconds = writes(clusters), cpu_seconds(*daemons), sized(IDLE_SECONDS, scale)
        time.sleep(seconds)
        percent = round(100 * (cpu_seconds(*daemons) - cpu) / seconds, 2)
        return result | {"idle_cpu_percent": percent, "idle_writes": writes(clusters) - before}

    return {name: run() for name, run in contestants(bench, paced).items() if name != RELEASE}


class ListeningManager(Manager):
    """Its start() returns before it has read its cluster, so that the reading can be probed."""

    def is_ready(self):
        self.check_alive()
        self.api = self.kubeconfig.exists() and Api.from_kubeconfig(self.kubeconfig)
        return self.api


@on_each_build
def others_jobs(ferry, scale):
    """Attaching to a cluster with 3,000 of Kueue's jobs, each of which may draw a warning."""
    home, count = quiet_cluster(ferry), sized(3000, scale)
    options = {"kinds": ["PyTorchJob"], "sizes": manifests.BACKLOG_SIZES, "shapes": FEW_SHAPES}
    load(home.kubeconfig, manifests.jobs("kueue-", count, **options), connections=8)
    events = functools.partial(writes, [home], 'resource="events"')
    before = events()
    manager = ListeningManager(ferry, ["--attach", home.chart_kubeconfig("manager")]).start()
    with probing(manager) as result:
        until(manager.api.is_ready, "the manager to read its cluster")
    return result | {
        "jobs": count,
        "events_posted": events() - before,
        "manager_peak_mib": peak_mib(manager),
    }


@on_today
def agent_memory(ferry, scale):
    nodes, pods = sized(5000, scale), sized(20_000, scale)
    cluster = quiet_cluster(ferry)
    labels = {f"example.test/label-{number}": "value" for number in range(10)}
    load(cluster.kubeconfig, stream([node("node-@N@", labels=labels, cpu=64, gpu=8)], nodes))
    busy = pod(
        "pod-@N@", nodeName="node-@M@", cpu=1, memory="1Gi", env={f"V{n}": n for n in range(10)}
    )
    load(cluster.kubeconfig, stream([busy], pods, modulus=nodes))
    agent = ferry.manager().kubernetes_agent("large", cluster)
    free = str(64 * nodes - pods)
    wait_until(lambda: agent.worker_cluster()["status"]["free"]["cpu"] == free)
    return {"nodes": nodes, "pods": pods, "agent_peak_mib": peak_mib(agent)}
