"""Real programs on process workers, through a real manager."""

import importlib.util
import json
import os
import re
import signal
import sys
from pathlib import Path

import pytest
import yaml

from harness import (
    ROOT,
    annotation,
    batch_job,
    default_queues,
    is_running,
    pytorch_job,
    state,
    url,
    wait_until,
)

DDP = ROOT / "deploy/examples/pytorch-ddp.yaml"
needs_torch = pytest.mark.skipif(
    not importlib.util.find_spec("torch"), reason="PyTorch is missing (tests/run.sh installs it)"
)
ROOM = ("--node-resources", "cpu=16,memory=64Gi")


def start_manager(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=100, memory="1Ti", gpu=8))
    return manager


@pytest.fixture(scope="module")
def manager(module_ferry):
    """Has one worker with this Python, two made-up GPUs and a secret."""
    listing = "#!/bin/sh\necho '0, GPU-a, Test GPU'; echo '1, GPU-b, Test GPU'\n"
    tool = module_ferry.write("bin/nvidia-smi", listing)
    tool.chmod(0o755)
    manager = start_manager(module_ferry)
    path = f"{tool.parent}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    manager.process_agent(
        "local",
        *ROOM,
        "--pass-env",
        "OPENBLAS_CORETYPE,OPENBLAS_L2_SIZE,PASSED",
        env={"PATH": path, "PASSED": "yes", "WITHHELD": "no"},
    )
    return manager


def shell(script):
    return ["sh", "-c", script]


def pods(manager, job):
    details = manager.api.call("GET", f"{url(job)}/details")
    return {pod["name"]: pod for pod in details["attempts"][-1]["pods"]}


def log(manager, job, pod, **query):
    response = manager.api.request("GET", f"{url(job)}/log", pod=pod, **query)
    assert response.status == 200, response.text
    return response.text


@needs_torch
def test_ddp_trains_to_the_same_weights_on_every_rank(manager):
    manager.ferry("apply", "-f", DDP)
    job = manager.wait_for_state(manager.api.get("PyTorchJob", "ddp"), "Succeeded", timeout=400)
    weights = set()
    for rank, pod in enumerate(["ddp-master-0", "ddp-worker-0", "ddp-worker-1"]):
        weights.add(re.search(rf"rank {rank} of 3: weights (.*)", log(manager, job, pod))[1])
    assert len(weights) == 1
    assert [float(word) for word in weights.pop().split()] == pytest.approx([2, -3], abs=0.05)


@needs_torch
def test_a_rank_that_crashes_fails_the_job_with_its_code_and_log(manager):
    crash = '    if (rank, step) == (2, 5): print("out of luck"); __import__("os")._exit(17)\n'
    job = yaml.safe_load(DDP.read_text())
    job["metadata"]["name"] = "crash"
    template = job["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]
    command = template["spec"]["containers"][0]["command"]
    command[2] = command[2].replace("    loss.backward()\n", crash + "    loss.backward()\n")
    # The other ranks hang once their peer has gone, as they do with NCCL.
    command[2] = "import atexit, time; atexit.register(time.sleep, 600)\n" + command[2]
    job = manager.wait_for_state(manager.api.create(job), "Failed", timeout=400)

    assert "crash-worker-1 failed with exit code 17" in annotation(job, "ferry.dev/message")
    assert pods(manager, job)["crash-worker-1"]["exitCode"] == 17
    assert "out of luck" in manager.ferry("logs", "crash").stdout
    wait_until(lambda: all(pod["phase"] == "Failed" for pod in pods(manager, job).values()))


def test_ranks_get_their_own_gpus_and_none_of_the_agents_secrets(manager):
    script = 'echo "$RANK [$CUDA_VISIBLE_DEVICES] $PASSED [$WITHHELD$KUBECONFIG]"; '
    script += 'touch "$HOME/rank-$RANK"; until [ -e "$HOME/rank-1" ]; do sleep 0.05; done'
    job = manager.api.create(pytorch_job("gpus", gpu=1, command=shell(script)))
    manager.wait_for_state(job, "Succeeded")
    assert log(manager, job, "gpus-master-0") == "0 [GPU-a] yes []\n"
    assert log(manager, job, "gpus-worker-0") == "1 [GPU-b] yes []\n"
    assert "image is not used" in manager.ferry("describe", "gpus").stdout


def test_torchrun_is_told_how_many_cores_the_pod_has(manager):
    job = pytorch_job("cores", workers=0, cpu=3, command=shell("echo $PET_NPROC_PER_NODE"))
    job = manager.wait_for_state(manager.api.create(job), "Succeeded")
    assert log(manager, job, "cores-master-0") == "3\n"
    flags = ["--cpu", "1", "--image", "any", "--dry-run", "-o", "yaml", "--", "torchrun", "a.py"]
    assert yaml.safe_load(manager.ferry("submit", *flags).stdout)["spec"]["nprocPerNode"] == "1"


def test_a_job_with_no_command_fails_and_says_why(manager):
    job = batch_job("entry-point")
    del job["spec"]["template"]["spec"]["containers"][0]["command"]
    job = manager.wait_for_state(manager.api.create(job), "Failed")
    assert "no command is given" in annotation(job, "ferry.dev/message")


def test_a_job_runs_among_the_files_that_it_carries(manager):
    files = {"run.sh": "#!/bin/sh\ncat data/greeting", "data/greeting": "hello"}
    carried = {"ferry.dev/files": json.dumps(files)}
    job = pytorch_job("files", workers=0, command=["./run.sh"], annotations=carried)
    job = manager.wait_for_state(manager.api.create(job), "Succeeded")
    assert log(manager, job, "files-master-0") == "hello"


def test_a_large_log_arrives_whole(manager):
    job = manager.api.create(pytorch_job("talker", workers=0, command=["seq", 500000]))
    manager.wait_for_state(job, "Succeeded")
    whole = log(manager, job, "talker-master-0") == "".join(f"{n}\n" for n in range(1, 500001))
    assert whole
    assert log(manager, job, "talker-master-0", tailLines=2) == "499999\n500000\n"


def test_deleting_a_job_ends_its_processes_gently(manager, tmp_path):
    script = f"trap 'echo saved >{tmp_path}/saved; exit' TERM; sleep 600 & "
    script += f"echo $! >{tmp_path}/pid; wait"
    job = manager.api.create(batch_job("doomed", command=shell(script)))
    pid = int(wait_until(lambda: read(tmp_path / "pid")))
    manager.api.delete(job)
    wait_until(lambda: read(tmp_path / "saved") and not is_running(pid))


def test_sigterm_spares_the_helpers_that_a_checkpoint_needs(manager, tmp_path):
    helper = "touch ready; until [ -e ask ]; do sleep 0.05; done; echo state >answer"
    script = f"cd {tmp_path}; trap 'touch ask; wait; cp answer saved; exit' TERM; ({helper}) & wait"
    job = manager.api.create(batch_job("saver", command=shell(script)))
    wait_until((tmp_path / "ready").exists)
    manager.ferry("suspend", "saver")
    manager.wait_for_state(job, "Held")
    assert read(tmp_path / "saved") == "state\n"


def read(path):
    return path.read_text() if path.exists() else ""


class CountedJobs:
    """Two-rank jobs that record each start and each SIGTERM, and end when told to."""

    def __init__(self, manager, folder):
        self.manager = manager
        self.folder = folder
        self.jobs = {}

    def submit(self, name, code=0):
        record = f"{self.folder}/{name}"
        script = (
            f"trap 'echo stopped >>{record}.$RANK; exit 1' TERM; "
            f"echo $$$$ >{record}.pid$RANK; echo started >>{record}.$RANK; "
            f"until [ -e {record}.go ]; do sleep 0.1; done; "
            f"trap - TERM; touch {record}.left$RANK; "
            f"until [ -e {record}.left1 ]; do sleep 0.1; done; echo port $MASTER_PORT; "
            f"exit $((RANK ? 0 : {code}))"
        )
        self.jobs[name] = self.manager.api.create(pytorch_job(name, cpu=1, command=shell(script)))

    def records(self, name):
        return [read(self.folder / f"{name}.{rank}") for rank in (0, 1)]

    def wait_for_start(self, name):
        wait_until(lambda: all(self.records(name)), f"{name} to start")

    def finish(self, name):
        self.wait_for_start(name)
        pids = [int(read(self.folder / f"{name}.pid{rank}")) for rank in (0, 1)]
        (self.folder / f"{name}.go").touch()
        wait_until(lambda: not any(map(is_running, pids)), f"{name} to end")

    def check(self, name, outcome):
        job = self.manager.wait_for_state(self.jobs[name], outcome)
        assert self.records(name) == ["started\n", "started\n"]
        return job


@pytest.mark.parametrize("victims", ["manager", "agent", "manager and agent"])
def test_kill_9_loses_none_stops_none_and_runs_none_twice(ferry, tmp_path, victims):
    manager = start_manager(ferry)
    agent = manager.process_agent("local", "--node-resources", "cpu=8")
    jobs = CountedJobs(manager, tmp_path)
    for name, code in (("long", 0), ("short", 0), ("failing", 23)):
        jobs.submit(name, code)
        jobs.wait_for_start(name)
    # One is being placed as the kill falls, and one has to wait for room.
    jobs.submit("fresh")
    jobs.submit("waiting")

    if "agent" in victims:
        os.killpg(agent.pid, signal.SIGKILL)
        agent.wait()
    if "manager" in victims:
        manager.kill()
    jobs.finish("short")
    jobs.finish("failing")
    for daemon in (agent, manager):
        if not daemon.running:
            daemon.start()

    jobs.check("short", "Succeeded")
    assert "exit code 23" in annotation(jobs.check("failing", "Failed"), "ferry.dev/message")
    assert state(manager.api.get(jobs.jobs["long"])) == "Running"
    for name in ("long", "fresh", "waiting"):
        jobs.finish(name)
        jobs.check(name, "Succeeded")
    assert log(manager, jobs.jobs["short"], "short-master-0").startswith("port ")


def test_workers_on_one_machine_share_no_port_and_no_folder(ferry, tmp_path):
    manager = start_manager(ferry)
    agents = [manager.process_agent(name, "--node-resources", "cpu=2") for name in ("a", "b")]
    jobs = CountedJobs(manager, tmp_path)
    for name in ("one", "two"):
        jobs.submit(name)
        jobs.wait_for_start(name)
    ports = set()
    for name in ("one", "two"):
        jobs.finish(name)
        ports.add(log(manager, jobs.check(name, "Succeeded"), f"{name}-master-0"))
    assert len(ports) == 2

    second = ferry.sandbox.run(*agents[0].command, check=False)
    assert second.returncode != 0
    assert "another agent is already using" in second.stderr


def test_a_mount_path_may_end_in_a_slash(manager):
    volumes = [{"name": "shm", "emptyDir": {}}, {"name": "usr", "hostPath": {"path": "/usr/"}}]
    job = batch_job("slashed", command=["true"], volumes=volumes)
    mounts = [{"name": "shm", "mountPath": "/dev/shm/"}, {"name": "usr", "mountPath": "/usr"}]
    job["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = mounts
    manager.wait_for_state(manager.api.create(job), "Succeeded")
