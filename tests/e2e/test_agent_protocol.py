"""The agent's side of schema/agent-protocol.md, against a scripted manager or the real one."""

import re
import resource
import signal
import time
import urllib.request
from collections import Counter

import pytest

from harness import batch_job, default_queues, free_port, state, stays, wait_until
from scripted_manager import ScriptedManager

MEBIBYTE = 1024 * 1024


@pytest.fixture
def manager(ferry):
    with ScriptedManager(ferry) as scripted:
        yield scripted


def test_a_large_cluster_is_reported_in_bounded_batches(manager):
    labels = ",".join(f"label-{index}={'x' * 60}" for index in range(50))
    flags = ["--node-labels", labels, "--node-taints", "gpu=yes:NoSchedule"]
    manager.start_agent("--nodes", 1200, "--node-resources", "cpu=4", *flags)
    batches = [report for report in manager.reports if report]
    assert [report.get("synced") for report in batches] == [None] * (len(batches) - 1) + [True]
    assert MEBIBYTE <= max(manager.sizes) < 1.01 * MEBIBYTE
    nodes = [node for report in batches for node in report["nodes"]]
    assert len({node["name"] for node in nodes}) == len(nodes) == 1200
    assert nodes[-1]["free"] == {"cpu": "4", "pods": "110"}
    assert nodes[-1]["taints"] == [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]
    assert batches[0]["cluster"]["backend"] == "simulated"


def test_changes_coalesce_behind_the_report_in_flight(manager):
    manager.start_agent()
    manager.report_gate.clear()
    manager.run("first", batch_job("first", seconds=600))
    manager.wait_for("first", state="Running")
    sent = len(manager.reports)
    for index in range(700):
        manager.run(f"job-{index}", batch_job("job", seconds=600))
        manager.order("stop", f"job-{index}")
    # Logs travel apart from reports, so this shows when the agent has read all those orders.
    manager.order("log", "first", log="mark", pod="first-main-0")
    manager.read_log("mark")
    assert len(manager.reports) == sent

    manager.report_gate.set()
    manager.wait_for("job-699", mirror="present", quiet=True)
    assert [len(report["attempts"]) for report in manager.reports[sent : sent + 2]] == [500, 200]


def test_a_new_session_gets_the_whole_state_less_what_was_removed(manager):
    manager.start_agent("--nodes", 2)
    manager.orders.put({"type": "from-a-later-version"})
    manager.run("kept", batch_job("kept", seconds=600), {"node-1": 2, "node-0": 1})
    manager.run("done", batch_job("done", seconds=0.05))
    kept = manager.wait_for("kept", state="Running")
    assert [pod["node"] for pod in kept["pods"]] == ["node-1", "node-1", "node-0"]
    assert "origin" not in kept
    manager.wait_for("done", state="Succeeded", quiet=True)
    manager.order("stop", "done")
    manager.order("log", "done", log="done", pod="done-main-0", tailLines=1)
    assert manager.read_log("done") == b"simulated pod done-main-0 succeeded\n"
    manager.order("remove", "done")
    manager.wait_for("done", mirror="absent", quiet=True)
    manager.run("typo", batch_job("typo", seconds="soon"))
    assert '"soon"' in manager.wait_for("typo", mirror="refused", permanent=True)["message"]

    manager.end_session()
    manager.wait_for_sync(2)
    assert manager.sessions[0] == manager.sessions[1]
    assert set(manager.attempts()) == {"kept", "typo"}
    assert not manager.briefs()
    assert manager.wait_for("kept", state="Running")["origin"]["name"] == "kept"


def test_a_new_session_sends_in_whole_only_what_the_manager_wants_or_is_gone(manager):
    manager.takes_briefs = True
    manager.start_agent()
    for name in ("same", "lost", "old"):
        manager.run(name, batch_job(name, seconds=600))
    manager.run("typo", batch_job("typo", seconds="soon"))
    manager.wait_for("typo", mirror="refused")
    before = dict(manager.digests)
    assert all(re.fullmatch("[0-9a-f]{16}", digest) for digest in before.values())
    del manager.digests["lost"]
    manager.digests["old"] = "0" * 16

    manager.end_session()
    manager.wait_for_sync(2)
    assert manager.briefs() == {
        name: {"id": name, "digest": before[name], "holdsRun": True}
        for name in ("same", "lost", "old")
    }
    origins = {name: report["origin"]["name"] for name, report in manager.attempts().items()}
    assert origins == {"lost": "lost", "old": "old", "typo": "typo"}
    assert manager.digests == before
    assert not any(report.get("synced") and report.get("briefs") for report in manager.reports)


def test_a_restarted_process_agent_has_the_same_digests(manager, ferry):
    manager.takes_briefs = True
    agent = manager.start_agent("--data-dir", ferry.directory / "worker", backend="process")
    manager.run("ended", batch_job("ended", command=["true"]))
    manager.run("running", batch_job("running", command=["sleep", "600"]))
    manager.wait_for("ended", state="Succeeded", quiet=True)
    manager.wait_for("running", state="Running")
    before = dict(manager.digests)
    agent.restart()
    manager.wait_for_sync(2)
    assert {name: brief["digest"] for name, brief in manager.briefs().items()} == before
    assert not manager.attempts()


def test_one_namespace_cannot_take_all_the_logs_or_the_files(manager, ferry):
    flags = ["--data-dir", ferry.directory / "worker"]
    agent = manager.start_agent(*flags, backend="process")
    resource.prlimit(agent.pid, resource.RLIMIT_NOFILE, (200, 200))
    pods = {}
    for name in ("greedy", "modest"):
        job = batch_job(name, command=["sh", "-c", "echo hello; exec sleep 600"])
        manager.run(name, job, namespace=name)
        pods[name] = manager.wait_for(name, state="Running")["pods"][0]["name"]

    def follow(name, log):
        manager.order("log", name, namespace=name, log=log, pod=pods[name], follow=True)

    for index in range(500):
        follow("greedy", f"greedy-{index}")
    follow("modest", "modest")
    manager.run("next", batch_job("next", command=["true"]))
    manager.wait_for("next", state="Succeeded")
    wait_until(lambda: len(manager.log_parts) == 501)
    assert ("modest", b"hello\n") in manager.log_parts
    share = b"the worker is already sending 32 logs for the namespace greedy, which is its share"
    assert Counter(body for _, body in manager.log_parts) == {b"hello\n": 33, share: 468}
    assert len(manager.sessions) == 1


def test_a_restarted_simulation_resumes_its_jobs(manager):
    manager.start_agent().restart()
    manager.wait_for_sync(2)
    before, after = manager.sessions
    assert before["identity"] == after["identity"]
    assert before["instance"] != after["instance"]
    an_hour_ago = int(time.time() - 3600) * 1000
    for name, seconds in (("due", 3000), ("not-due", 9000)):
        manager.run(name, batch_job(name, seconds=seconds), created=True, startedAt=an_hour_ago)
    manager.wait_for("due", state="Succeeded")
    manager.wait_for("not-due", state="Running", mirror="present")


def test_a_simulated_service_runs_until_it_is_stopped(manager):
    manager.start_agent()
    service = batch_job("web") | {"apiVersion": "apps/v1", "kind": "Deployment"}
    manager.run("web", service)
    manager.wait_for("web", state="Running", quiet=False)
    manager.order("stop", "web")
    stopped = manager.wait_for("web", mirror="present", quiet=True)
    assert [pod["reason"] for pod in stopped["pods"]] == ["Stopped"]


def test_a_replaced_credential_is_picked_up_and_refusals_are_logged_once(manager):
    port = free_port()
    agent = manager.start_agent("--health-listen", f"127.0.0.1:{port}")
    agent.wait_for_log("connected to")
    manager.token = "second"
    manager.end_session()
    wait_until(lambda: manager.refusals >= 4)
    assert agent.log().count("that token was revoked") == 1
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{port}/healthz") as response:
        assert response.read() == b"ok"
    manager.write_credential()
    manager.wait_for_sync(2)


def test_the_agent_sends_heartbeats_and_gives_up_on_silence(manager):
    agent = manager.start_agent()
    wait_until(lambda: {} in manager.reports)
    assert len(manager.sessions) == 1
    manager.wait_for_sync(2)
    assert "lost the manager" in agent.log()


def test_a_log_goes_no_faster_than_it_is_read(manager, ferry):
    manager.start_agent("--data-dir", ferry.directory / "worker", backend="process")
    manager.run("a", batch_job("a", command=["seq", 300000]))
    pod = manager.wait_for("a", state="Succeeded")["pods"][0]["name"]
    manager.log_gate.clear()
    manager.order("log", "a", log="slow", pod=pod)
    manager.order("log", "a", log="dropped", pod=pod)
    wait_until(lambda: len(manager.log_parts) == 2)
    stays(lambda: len(manager.log_parts) == 2, seconds=0.5)
    manager.orders.put({"type": "cancelLog", "log": "dropped"})
    manager.order("log", "a", log="wrong", pod=pod, container="nope")
    assert b'no container "nope"' in manager.read_log("wrong")
    assert manager.log_parts[-1][0] == "wrong?end=true&failed=true"

    manager.log_gate.set()
    whole = manager.read_log("slow") == b"".join(b"%d\n" % n for n in range(1, 300001))
    assert whole
    assert max(len(body) for _, body in manager.log_parts) == 256 * 1024
    assert [path for path, _ in manager.log_parts].count("dropped") == 1


def run_orders(agent, name):
    return agent.log().count(f"order: run default/{name},")


def test_a_returning_manager_learns_what_changed_and_repeats_no_run_order(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    agent = manager.process_agent("lab", "--node-resources", "cpu=8", "--log-level", "debug")
    finish = ferry.directory / "finish"
    script = f"until [ -e {finish} ]; do sleep 0.05; done"
    steady = manager.api.create(batch_job("steady", command=["sleep", "600"]))
    ending = manager.api.create(batch_job("ending", command=["sh", "-c", script]))
    for job in (steady, ending):
        manager.wait_for_state(job, "Running")

    manager.stop()
    finish.touch()
    agent.wait_for_log("job default/ending: Succeeded")
    manager.start()
    manager.wait_for_state(ending, "Succeeded")
    agent.restart()
    manager.wait_for_state(manager.api.create(batch_job("later", command=["true"])), "Succeeded")
    assert state(manager.api.get(steady)) == "Running"
    assert [run_orders(agent, name) for name in ("steady", "ending")] == [1, 1]


def test_an_attempt_that_has_no_brief_gets_its_run_order_again(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    agent = manager.simulated_agent("lab", "--log-level", "debug")
    job = manager.api.create(batch_job("long", seconds=600))
    manager.wait_for_state(job, "Running")
    agent.restart()  # a simulated cluster keeps nothing
    wait_until(lambda: run_orders(agent, "long") == 2)
    assert state(manager.api.get(job)) == "Running"


def test_an_agent_that_stops_reading_gets_every_order_once_it_reads_again(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu="1000"))
    agent = manager.simulated_agent("lab", "--log-level", "debug", resources="cpu=1000")
    names = [f"large-{index}" for index in range(60)]
    agent.send_signal(signal.SIGSTOP)
    # Together they are more than a connection's buffers hold.
    jobs = [
        manager.api.create(batch_job(name, seconds=600, command=["echo", *["x" * 1000] * 200]))
        for name in names
    ]
    agent.send_signal(signal.SIGCONT)
    for job in jobs:
        manager.wait_for_state(job, "Running")
    assert sorted(re.findall(r"order: run default/(\S+),", agent.log())) == sorted(names)
