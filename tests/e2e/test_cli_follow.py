"""`ferry up`, `submit --follow` and `logs`, with jobs that are real processes."""

import os
import pty
import signal
import subprocess

import pytest

from harness import batch_job, pytorch_job, state, wait_until


def start_up(ferry):
    manager = ferry.manager(verb="up")
    manager.wait_for_log("Ctrl-C stops Ferry")
    return manager


@pytest.fixture(scope="module")
def manager(module_ferry):
    return start_up(module_ferry)


def shell(script):
    return ["sh", "-c", script]


def gated(gate, before, after):
    """A command that waits half-way until the file `gate` exists."""
    return shell(f"{before}; until [ -e {gate} ]; do sleep 0.1; done; {after}")


def write(manager, job):
    return manager.owner.write(f"{job['metadata']['name']}.yaml", job)


def lines_of(text, pod):
    prefix = f"[{pod}] "
    return [line.removeprefix(prefix) for line in text.splitlines() if line.startswith(prefix)]


def test_follow_shows_every_line_of_a_job_that_ends_at_once(manager):
    job = batch_job("brief", pods=3, cpu=1, command=shell("seq 20000; printf end"))
    job["spec"]["completionMode"] = "Indexed"
    result = manager.ferry("submit", "-f", write(manager, job), "--follow")
    pods = {line[1:].partition("]")[0] for line in result.stdout.splitlines()}
    assert len(pods) == 3
    for pod in pods:
        assert lines_of(result.stdout, pod) == [*map(str, range(1, 20001)), "end"]
    assert "brief: placed on cluster local-" in result.stderr
    assert "image" in result.stderr.partition("note: ")[2]
    assert "brief: Succeeded" in result.stderr.splitlines()[-1]


def test_flags_alone_make_a_job(manager):
    manager.owner.write("greet.sh", 'echo "$WORD $RANK/$WORLD_SIZE $1"')
    flags = "--name quick --nodes 2 --cpu 1 --image any --file greet.sh --env WORD=a=b --follow"
    result = manager.ferry("submit", *flags.split(), "--", "sh", "greet.sh", "--help")
    assert lines_of(result.stdout, "quick-master-0") == ["a=b 0/2 --help"]


def test_a_crash_gives_its_log_and_exit_code(manager):
    script = '[ "$RANK" = 0 ] && exec sleep 600; echo one; echo oops >&2; exit 7'
    job = pytorch_job("crash", command=shell(script))
    result = manager.ferry("submit", "--follow", "-f", write(manager, job), check=False)
    assert result.returncode == 1
    assert lines_of(result.stdout, "crash-worker-0") == ["one", "oops"]
    assert "crash-worker-0 ended with exit code 7" in result.stderr
    assert "exit code 7" in manager.ferry("why", "crash").stdout
    assert manager.ferry("wait", "crash", check=False).returncode == 1

    for follow in ([], ["-f"]):
        assert manager.ferry("logs", "crash", *follow).stdout == result.stdout
        tail = manager.ferry("logs", "crash", "--pod", "worker-0", "--tail", "1", *follow)
        assert tail.stdout == "oops\n"
    unknown = manager.ferry("logs", "crash", "--pod", "worker-9", check=False)
    assert unknown.returncode == 1
    assert "crash-master-0, crash-worker-0" in unknown.stderr


def test_one_pod_can_be_followed_before_it_exists_or_be_named_alone(manager, tmp_path):
    hold = {"ferry.dev/hold": "true"}
    command = gated(tmp_path / "gate", "echo rank $RANK", "true")
    manager.api.create(pytorch_job("pair", annotations=hold, command=command))
    follower, mistaken = (
        manager.spawn_ferry("logs", "pair", "-f", "--pod", pod) for pod in ("worker-0", "wroker-0")
    )
    follower.wait_for_log("held until")
    mistaken.wait_for_log("held until")
    manager.ferry("resume", "pair")
    follower.wait_for_log("rank 1")
    (tmp_path / "gate").touch()
    assert (follower.wait(), mistaken.wait()) == (0, 1)
    assert [line for line in follower.log().splitlines() if "rank" in line] == ["rank 1"]
    assert 'no pod called "wroker-0"' in mistaken.log()
    assert manager.ferry("logs", "pair-master-0").stdout == "rank 0\n"


def test_a_log_is_escaped_only_for_a_terminal(manager):
    job = pytorch_job("noisy", workers=0, command=["printf", "\x1b[2Jhello\n"])
    manager.wait_for_state(manager.api.create(job), "Succeeded")
    assert manager.ferry("logs", "noisy", "--no-prefix").stdout == "\x1b[2Jhello\n"
    screen, terminal = pty.openpty()
    command = manager.owner.command("logs", "noisy", "--kubeconfig", manager.kubeconfig)
    subprocess.run(command, stdout=terminal, env=manager.sandbox.environment(), check=True)
    assert os.read(screen, 1000).startswith(b"\x1b[34m[noisy-master-0] \x1b[0m\\x1b[2Jhello")
    os.close(screen)
    os.close(terminal)


def test_follow_goes_through_a_hold_and_a_second_attempt(manager, tmp_path):
    gate = tmp_path / "gate"
    job = pytorch_job("again", workers=0, command=gated(gate, "echo try $FERRY_ATTEMPT", "echo ok"))
    follower = manager.spawn_ferry("submit", "--follow", "-f", write(manager, job))
    follower.wait_for_log("try 1")
    manager.ferry("suspend", "again")
    follower.wait_for_log("held until")
    gate.touch()
    manager.ferry("resume", "again")
    assert follower.wait() == 0
    assert lines_of(follower.log(), "again-master-0") == ["try 1", "try 2", "ok"]
    assert "(attempt 2)" in follower.log()


def test_ctrl_c_leaves_the_job_running(manager, tmp_path):
    gate = tmp_path / "gate"
    job = pytorch_job("stay", workers=0, command=gated(gate, "echo begun", "echo done"))
    follower = manager.spawn_ferry("submit", "--follow", "-f", write(manager, job))
    follower.wait_for_log("begun")
    follower.send_signal(signal.SIGINT)
    assert follower.wait() == 130
    assert "The job goes on" in follower.log()

    reader = manager.spawn_ferry("logs", "-f", "stay", "--no-prefix")
    reader.wait_for_log("begun")
    gate.touch()
    assert reader.wait() == 0
    assert reader.log() == "begun\ndone\n"
    manager.wait_for_state(job, "Succeeded")


def test_follow_tells_why_a_job_waits_and_that_it_was_deleted(manager):
    job = batch_job("lost", queue="nowhere")
    follower = manager.spawn_ferry("submit", "--follow", "-f", write(manager, job))
    follower.wait_for_log("lost: waiting: ")
    assert "nowhere" in follower.log().partition("waiting: ")[2]
    manager.api.delete(job)
    assert follower.wait() == 1
    assert "deleted before it finished" in follower.log()


def test_a_restart_of_up_keeps_jobs_followers_and_edits(ferry, tmp_path):
    manager = start_up(ferry)
    queue = manager.api.get("ClusterQueue", "default")
    group = queue["spec"]["resourceGroups"][0]
    quota = {row["name"]: row["nominalQuota"] for row in group["flavors"][0]["resources"]}
    workers = manager.api.list("WorkerCluster")
    assert int(quota["cpu"]) == sum(int(w["status"]["allocatable"]["cpu"]) for w in workers)
    assert "nvidia.com/gpu" in quota

    gate, done = tmp_path / "gate", tmp_path / "done"
    command = gated(gate, "echo same; echo same", f"echo same; echo last; touch {done}")
    job = pytorch_job("long", workers=0, command=command)
    follower = manager.spawn_ferry("submit", "--follow", "-f", write(manager, job))
    follower.wait_for_log("same")
    manager.api.patch(queue, {"spec": {"queueingStrategy": "StrictFIFO"}})
    manager.api.delete("LocalQueue", "default")
    manager.stop()
    assert "Running jobs go on" in manager.log()
    follower.wait_for_log("Lost the manager")
    gate.touch()
    wait_until(done.exists)

    manager.start()
    assert follower.wait() == 0
    assert lines_of(follower.log(), "long-master-0") == ["same", "same", "same", "last"]
    assert state(manager.api.get(job)) == "Succeeded"
    wait_until(lambda: manager.log().count("Ferry is up") == 2)
    assert manager.api.get(queue)["spec"]["queueingStrategy"] == "StrictFIFO"
    assert manager.api.find("LocalQueue", "default") is None
