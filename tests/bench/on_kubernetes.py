"""Benchmarks against real API servers."""

import json
import re
import sys
import time

from attached import start_agent, start_manager, wait_for_webhook
from harness import SHARED, batch_job, default_queues, local_queue, node, pod, wait_until
from harness.processes import Daemon
from measure import HOUR, cpu_seconds, load, peak_mib, stream

WRITES = re.compile(
    r'^apiserver_request_total\{(.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)".*)\} (\S+)$', re.M
)
IDLE_SECONDS = 30


def writes(clusters):
    """As the API servers count them, without their own housekeeping of leases."""
    pages = (cluster.api.request("GET", "/metrics").text for cluster in clusters)
    rows = (row for page in pages for row in WRITES.findall(page))
    return sum(float(count) for labels, count in rows if 'resource="leases"' not in labels)


def round_trip(clusters, daemons, *flags):
    home, *workers = clusters
    command = [sys.executable, SHARED / "tools/round-trip", "--manager", home.kubeconfig, *flags]
    command += [word for worker in workers for word in ("--worker", worker.kubeconfig)]
    command += [word for daemon in daemons for word in ("--pid", daemon.pid)]
    before = writes(clusters)
    result = json.loads(home.sandbox.run(*command, timeout=HOUR).stdout)
    return result | {"writes_per_job": round((writes(clusters) - before) / result["jobs"], 2)}


def both_loads(clusters, daemons, scale):
    paced = round_trip(clusters, daemons, "--jobs", max(int(30 * scale), 3), "--gap", 1)
    return {"paced": paced, "burst": round_trip(clusters, daemons, "--jobs", int(1000 * scale))}


def attached(ferry, scale):
    """A forwarder that only copies, and then Ferry, on the same three API servers."""
    if not SHARED.is_dir():
        return {"not_run": f"this needs the round-trip and forwarder tools in {SHARED}"}
    clusters = home, *workers = [ferry.cluster() for _ in range(3)]
    for cluster in clusters:
        cluster.plane.halt("collector")
    command = [sys.executable, SHARED / "tools/forwarder", *(c.kubeconfig for c in clusters)]
    forwarder = Daemon(ferry.sandbox, "forwarder", command).start()
    floor = both_loads(clusters, [forwarder], scale)
    forwarder.kill()
    for cluster in clusters:
        cluster.api.delete("PyTorchJob")

    manager = start_manager(ferry, home)
    home.api.create_all(
        [*default_queues(cpu=100_000, memory="1Pi"), local_queue("user-queue", "default")]
    )
    daemons = [manager]
    for number, worker in enumerate(workers):
        worker.add_node("node", cpu=50_000, memory="500Ti", pods=50_000)
        daemons.append(start_agent(manager, f"worker-{number}", worker))
    wait_for_webhook(home, batch_job("probe", queue="user-queue"))
    result = {"floor": floor, "ferry": both_loads(clusters, daemons, scale)}

    before, cpu = writes(clusters), cpu_seconds(*daemons)
    time.sleep(IDLE_SECONDS)
    percent = 100 * (cpu_seconds(*daemons) - cpu) / IDLE_SECONDS
    return result | {
        "idle": {"cpu_percent": round(percent, 2), "writes": writes(clusters) - before}
    }


def agent_memory(ferry, scale):
    nodes, pods = int(5000 * scale), int(20_000 * scale)
    cluster = ferry.cluster()
    cluster.plane.halt("collector")
    labels = {f"example.test/label-{number}": "value" for number in range(10)}
    load(cluster.kubeconfig, stream(node("node-@N@", labels=labels, cpu=64, gpu=8), nodes))
    busy = pod(
        "pod-@N@", nodeName="node-@M@", cpu=1, memory="1Gi", env={f"V{n}": n for n in range(10)}
    )
    load(cluster.kubeconfig, stream(busy, pods, modulus=nodes))
    agent = ferry.manager().kubernetes_agent("large", cluster)
    free = str(64 * nodes - pods)
    wait_until(lambda: agent.worker_cluster()["status"]["free"]["cpu"] == free)
    return {"nodes": nodes, "pods": pods, "agent_peak_mib": peak_mib(agent)}
