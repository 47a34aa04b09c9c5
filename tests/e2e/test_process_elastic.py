"""Jobs that change size on a process worker, through a real manager."""

import importlib.util
import json
import os
import sys
from pathlib import Path

import pytest
import yaml

from harness import ROOT, batch_job, default_queues, priority_class, stays, url, wait_until
from harness.releases import RELEASES

EXAMPLE = ROOT / "deploy/examples/pytorch-elastic.yaml"
URGENT = {"kueue.x-k8s.io/priority-class": "urgent"}
SLOW = 400  # seconds, for steps that import PyTorch

# PyTorch's stores listen on every interface unless they are handed a socket.
ON_LOOPBACK = """
import socket, sys
import torch.distributed.elastic.rendezvous.c10d_rendezvous_backend as backend
from torch.distributed import TCPStore

def open_store(host_name, port, **options):
    if options["is_master"]:
        options["master_listen_fd"] = socket.create_server(("127.0.0.1", port)).detach()
    return TCPStore(host_name, port, **options)

backend.TCPStore = sys.modules["torch.distributed.rendezvous"].TCPStore = open_store
"""

# In place of the example's pause: each step waits until the test allows it at that size.
GATE = """\
while [step, size] not in json.loads(checkpoint.with_name("allowed").read_text()):
        time.sleep(0.05)"""


def start_manager(ferry):
    manager = ferry.manager()
    preemption = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    manager.api.create_all([*default_queues(spec=preemption), priority_class("urgent", 100)])
    return manager


def start_agent(manager, cpu):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    flags = ["--node-resources", f"cpu={cpu},memory=64Gi"]
    flags += ["--pass-env", "OPENBLAS_CORETYPE,OPENBLAS_L2_SIZE"]
    return manager.process_agent("lab", *flags, env={"PATH": path})


def occupy(manager, name, cpu, **options):
    job = manager.api.create(batch_job(name, cpu=cpu, command=["sleep", 3600], **options))
    return manager.wait_for_state(job, "Running")


def attempts(manager, job):
    return manager.api.get(f"{url(job)}/details")["attempts"]


def running_pods(manager, job):
    return sum(pod["phase"] == "Running" for pod in attempts(manager, job)[-1]["pods"])


def events(manager, job):
    about = (e for e in manager.api.list("Event") if e["involvedObject"]["name"] == job)
    return [event["reason"] for event in about]


def weights_after(steps):
    """The example's two inputs are uncorrelated, so each weight nears its own by a fixed ratio."""
    return [2 * (1 - (1 - 0.1 * 2) ** steps), -3 * (1 - (1 - 0.1 * 2 / 3) ** steps)]


@pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="PyTorch is missing (tests/run.sh installs it)"
)
def test_torchrun_grows_shrinks_and_finishes_its_training(ferry):
    checkpoint = ferry.directory / "checkpoint.json"
    job = yaml.safe_load(EXAMPLE.read_text())
    job["metadata"]["annotations"]["ferry.dev/resize-interval"] = "1s"
    (container,) = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"]["containers"]
    container["command"][-1] = container["command"][-1].replace("time.sleep(0.5)", GATE)
    settings = {
        "CHECKPOINT": checkpoint,
        "STEPS": 15,
        "GLOO_SOCKET_IFNAME": "lo",
        "PYTHONPATH": ferry.write("site/sitecustomize.py", ON_LOOPBACK).parent,
    }
    container["env"] = [item for item in container["env"] if item["name"] not in settings]
    container["env"] += [{"name": name, "value": str(value)} for name, value in settings.items()]

    def allow(steps, *sizes):
        allowed = [[step, size] for step in steps for size in sizes]
        ferry.write("allowed.new", json.dumps(allowed)).replace(ferry.directory / "allowed")

    def trained():
        return json.loads(checkpoint.read_text()) if checkpoint.exists() else {"sizes": []}

    def wait_for_step(count):
        def logs():
            return manager.ferry("logs", "elastic", check=False).stdout

        wait_until(lambda: len(trained()["sizes"]) == count, timeout=SLOW, explain=logs)

    manager = start_manager(ferry)
    agent = start_agent(manager, "750m")
    neighbour = occupy(manager, "neighbour", "500m")
    allow(range(5), 1)
    job = manager.api.create(job)
    wait_for_step(5)
    assert running_pods(manager, job) == 1

    manager.api.delete(neighbour)
    allow(range(10), 3)
    wait_for_step(10)

    agent.restart()
    occupy(manager, "urgent", "250m", labels=URGENT)
    assert running_pods(manager, job) == 2
    # The two that are left learn that the third has gone only when they try a step with it.
    allow(range(15), 3, 2)
    manager.wait_for_state(job, "Succeeded", timeout=SLOW)

    assert trained()["sizes"] == [1] * 5 + [3] * 5 + [2] * 5
    assert trained()["weights"] == pytest.approx(weights_after(15), abs=1e-4)
    (attempt,) = attempts(manager, job)
    assert not any(pod.get("restarts") for pod in attempt["pods"])
    assert {"Grown", "Shrunk"} <= set(events(manager, "elastic"))


def sweep(folder):
    """Three indexes, which note their starts and finish once `go` exists."""
    script = (
        f"cd {folder}; echo $JOB_COMPLETION_INDEX >> starts; trap 'exit 0' TERM; "
        "until [ -e go ]; do sleep 0.05; done"
    )
    marks = {"kueue.x-k8s.io/job-min-parallelism": "1", "ferry.dev/resize-interval": "0s"}
    spec = {"completionMode": "Indexed"}
    command = ["sh", "-c", script]
    return batch_job("sweep", pods=3, cpu=1, command=command, annotations=marks, spec=spec)


def starts(folder):
    path = folder / "starts"
    return sorted(path.read_text().split()) if path.exists() else []


def test_an_indexed_job_lends_a_pod_and_runs_its_index_again(ferry):
    manager = start_manager(ferry)
    start_agent(manager, 3)
    job = manager.api.create(sweep(ferry.directory))
    wait_until(lambda: starts(ferry.directory) == ["0", "1", "2"])
    wait_until(lambda: running_pods(manager, job) == 3)

    urgent = occupy(manager, "urgent", 1, labels=URGENT)
    assert running_pods(manager, job) == 2
    manager.restart()
    manager.api.delete(urgent)
    wait_until(lambda: starts(ferry.directory) == ["0", "1", "2", "2"])

    (ferry.directory / "go").touch()
    status = manager.wait_for_state(job, "Succeeded")["status"]
    assert (status["completedIndexes"], status.get("failed", 0)) == ("0-2", 0)
    assert len(attempts(manager, job)) == 1


@pytest.mark.history
def test_the_first_releases_agent_is_never_resized(ferry):
    manager = start_manager(ferry)
    ferry.binary = RELEASES[0].require().binary
    start_agent(manager, 3)
    ferry.binary = None
    neighbour = occupy(manager, "neighbour", 1)
    job = manager.api.create(sweep(ferry.directory))
    wait_until(lambda: starts(ferry.directory) == ["0", "1"])

    manager.api.delete(neighbour)
    manager.wait_for_state(manager.api.create(batch_job("brief", cpu=1)), "Succeeded")
    stays(lambda: starts(ferry.directory) == ["0", "1"], seconds=1)

    occupy(manager, "urgent", 2, labels=URGENT)
    wait_until(lambda: len(attempts(manager, job)) == 2, "it to be preempted whole")
    (ferry.directory / "go").touch()
    manager.wait_for_state(job, "Succeeded")
    assert not {"Grown", "Shrunk"} & set(events(manager, "sweep"))
