"""A process worker that is short of files, processes or disk space fails no job for it."""

import os
import resource
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from counted import counted_job, history
from harness import batch_job, default_queues, state, stays, url, wait_until
from harness.manager import Agent

ENDS = ("Succeeded", "Failed")


@pytest.fixture(scope="module")
def manager(module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all(default_queues())
    return manager


@pytest.fixture
def folder(manager, request):
    """Inside the sandbox, which ends the jobs that a failed test leaves there."""
    path = manager.sandbox.directory / request.node.name
    path.mkdir()
    return path


@pytest.fixture
def start_agent(manager, folder, request):
    """Starts the manager's only ready worker, behind `prefix`."""
    name = f"lab-{len(manager.sandbox.daemons)}"

    def start(*flags, prefix=(), data=folder / "data"):
        flags = ["--backend", "process", "--data-dir", data, "--node-resources", "cpu=8", *flags]
        agent = Agent(manager, name, manager.add_cluster(name), flags)
        agent.command = [*prefix, *agent.command]
        agent.data_dir = data
        request.addfinalizer(lambda: (manager.ferry("cluster", "cordon", name), agent.stop()))
        return agent.start().wait_until_ready()

    return start


def shell_job(name, script, **spec):
    job = batch_job(name, command=["sh", "-c", script.replace("$", "$$")])
    job["spec"] |= {"backoffLimit": 0, **spec}
    return job


def pods(manager, job):
    attempts = manager.api.call("GET", f"{url(job)}/details")["attempts"]
    return attempts[-1]["pods"] if attempts else []


def log(manager, job, **query):
    pod = pods(manager, job)[0]["name"]
    return manager.api.request("GET", f"{url(job)}/log", pod=pod, **query).text


def until(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


def test_log_followers_leave_files_for_jobs(manager, start_agent, folder):
    start_agent(prefix=["prlimit", "--nofile=100:120"])
    job = manager.api.create(shell_job("followed", f"echo hello; {until(folder / 'go')}"))
    manager.wait_for_state(job, "Running")
    pod = pods(manager, job)[0]["name"]
    with ExitStack() as open_logs, ThreadPoolExecutor(50) as threads:

        def follow(_):
            stream = manager.api.stream("GET", f"{url(job)}/log", pod=pod, follow="true")
            return open_logs.enter_context(stream)

        responses = list(threads.map(follow, range(150)))
        other = manager.api.create(shell_job("other", "ulimit -n"))
        manager.wait_for_state(other, "Succeeded")
        assert log(manager, other) == "100\n"
        refused = [response.read() for response in responses if response.status != 200]
        assert len(refused) == 150 - 20
        assert all(b"already sending 20 logs" in text for text in refused)
    (folder / "go").touch()
    manager.wait_for_state(job, "Succeeded")


def test_a_pod_waits_for_however_few_files_there_are(manager, start_agent):
    """Each limit lets the launch get a step further than the last."""
    agent = start_agent()
    before = resource.prlimit(agent.pid, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(f"/proc/{agent.pid}/fd"))
    reasons = set()

    def held_up_or_ended():
        details = manager.api.request("GET", f"{url(job)}/details").text
        return "Too many open files" in details or state(manager.api.get(job)) in ENDS

    for spare in (3, 6, 10):
        resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, (in_use + spare, before[1]))
        job = manager.api.create(shell_job(f"spare-{spare}", "true"))
        wait_until(held_up_or_ended)
        reasons |= {pod.get("reason") for pod in pods(manager, job)}
        resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, before)
        manager.wait_for_state(job, "Succeeded")
    assert "WorkerShortage" in reasons


def test_a_wait_for_files_at_the_start_uses_up_no_deadline(manager, start_agent):
    agent = start_agent()
    before = resource.prlimit(agent.pid, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(f"/proc/{agent.pid}/fd"))
    resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, (in_use + 5, before[1]))
    job = manager.api.create(shell_job("patient", "true", activeDeadlineSeconds=4))
    wait_until(lambda: "WorkerShortage" in str(pods(manager, job)))
    stays(lambda: state(manager.api.get(job)) not in ENDS, seconds=5)
    resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, before)
    manager.wait_for_state(job, "Succeeded")


def test_a_container_that_cannot_be_started_for_now_is_no_failure(manager, start_agent, folder):
    start_agent()
    job = shell_job("cramped", "true")
    wait = f"echo $PPID >{folder}/pid; {until(folder / 'go')}"
    first = {"name": "first", "image": "any", "command": ["sh", "-c", wait]}
    job["spec"]["template"]["spec"]["initContainers"] = [first]
    job = manager.api.create(job)
    noted = folder / "pid"
    supervisor = int(wait_until(lambda: noted.exists() and noted.read_text()))
    # Until it has reported the start, the supervisor may hold files that it is about to close.
    wait_until(lambda: "startedAt" in str([pod.get("runs") for pod in pods(manager, job)]))
    before = resource.prlimit(supervisor, resource.RLIMIT_NOFILE)
    in_use = len(os.listdir(f"/proc/{supervisor}/fd"))
    resource.prlimit(supervisor, resource.RLIMIT_NOFILE, (in_use + 2, before[1]))
    (folder / "go").touch()

    [pod] = wait_until(lambda: [p for p in pods(manager, job) if p.get("reason")])
    assert pod["message"] == "starting container main: Too many open files"
    resource.prlimit(supervisor, resource.RLIMIT_NOFILE, before)
    manager.wait_for_state(job, "Succeeded")
    assert pods(manager, job)[0]["restarts"] == 0


def test_a_log_is_bounded_and_keeps_its_end(manager, start_agent):
    agent = start_agent("--max-log-size", "1Mi")
    job = manager.api.create(shell_job("talker", "seq 300000"))
    manager.wait_for_state(job, "Succeeded")
    notice, *lines = log(manager, job).splitlines()
    assert notice.startswith("ferry: the log was cut") and "1Mi" in notice
    assert len(lines) > 15000
    assert lines == [str(number) for number in range(300001 - len(lines), 300001)]
    assert sum(path.stat().st_size for path in agent.data_dir.glob("**/*.log*")) <= 2**20

    refused = manager.sandbox.run(*agent.command[:-1], "10", "--data-dir", "other", check=False)
    assert "--max-log-size: must be at least 64Ki" in refused.stderr


@pytest.mark.root
def test_on_a_full_disk_jobs_end_stop_and_are_deleted(manager, start_agent, folder):
    """The disk is 8 MiB of memory, which only this worker's processes see."""
    disk = folder / "disk"
    disk.mkdir()
    mount = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs -o size=8m none {disk} && exec "$@"',
    ]
    if subprocess.run([*mount, "sh", "true"], check=False).returncode != 0:
        pytest.skip("a private mount is not allowed here")
    agent = start_agent(prefix=[*mount, "sh"], data=disk / "data")

    def free_bytes():
        return os.statvfs(f"/proc/{agent.pid}/root{disk}").f_bavail * resource.getpagesize()

    talker = manager.api.create(shell_job("endless", "seq 1000000"))
    manager.wait_for_state(talker, "Succeeded")
    assert log(manager, talker, tailLines=1) == "1000000\n"
    assert free_bytes() > 2**20

    ending, held = manager.api.create_all(counted_job(n, folder) for n in ("ending", "held"))
    wait_until(lambda: history(folder, "ending") and history(folder, "held"))
    script = f"touch {folder}/cut; {until(folder / 'finish-ending')}; seq 5000"
    cut = manager.api.create(shell_job("cut", script))
    wait_until((folder / "cut").exists)
    hog = manager.api.create(shell_job("hog", "while :; do cat /dev/zero >>big; sleep 0.05; done"))
    manager.wait_for_state(hog, "Running")
    wait_until(lambda: free_bytes() == 0)

    (folder / "finish-ending").touch()
    manager.wait_for_state(ending, "Succeeded")
    manager.wait_for_state(cut, "Succeeded")
    assert "bytes of output were dropped here" in log(manager, cut, tailLines=1)
    manager.ferry("suspend", "held")
    manager.wait_for_state(held, "Held")
    later = manager.api.create(shell_job("later", "true"))
    manager.api.delete(hog)
    manager.wait_for_state(later, "Succeeded")
    assert free_bytes() > 2**20
    assert history(folder, "held") == ["started 1", "stopped 1"]
