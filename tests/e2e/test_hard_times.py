"""Stalls, outages and floods, of the kinds that have broken other dispatchers."""

import contextlib
import json
import select
import signal
import socket
import socketserver
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from counted import counted_job, history
from harness import (
    Api,
    annotation,
    batch_job,
    cluster_set,
    condition,
    default_queues,
    priority_class,
    pytorch_job,
    state,
    stays,
    url,
    wait_until,
)

LONG = 3600
URGENT = {"kueue.x-k8s.io/priority-class": "urgent"}
PREEMPTING = {"preemption": {"withinClusterQueue": "LowerPriority"}}


def only(cluster):
    return {"ferry.dev/cluster-selector": f"ferry.dev/name={cluster}"}


def attempts(manager, job):
    return manager.api.get(f"{url(job)}/details")["attempts"]


def admitted(manager):
    return manager.api.get("ClusterQueue", "default")["status"]["admittedWorkloads"]


class ImpatientProxy(socketserver.BaseRequestHandler):
    """Closes a connection that has been idle for less time than lies between two heartbeats."""

    def handle(self):
        target = ("127.0.0.1", self.server.target_port)
        with contextlib.suppress(OSError), socket.create_connection(target) as upstream:
            other = {self.request: upstream, upstream: self.request}
            while ready := select.select(list(other), [], [], 3)[0]:
                data = ready[0].recv(65536)
                if not data:
                    return
                other[ready[0]].sendall(data)
            self.server.closed += 1


@pytest.fixture(scope="module", autouse=True)
def slow(module_ferry):
    """Starts what takes real time, so that it passes while the other tests run."""
    manager = module_ferry.manager()
    members = cluster_set("set", ["stalled", "proxied"], lostAfter="1s")
    manager.api.create_all([members, *default_queues(cluster_set="set")])
    stalled, proxied = (manager.simulated_agent(name) for name in ("stalled", "proxied"))
    proxy = socketserver.ThreadingTCPServer(("127.0.0.1", 0), ImpatientProxy)
    proxy.daemon_threads, proxy.target_port, proxy.closed = True, manager.port, 0
    threading.Thread(target=proxy.serve_forever, daemon=True).start()
    proxied.stop()
    credential = proxied.credential.read_text()
    proxied.credential.write_text(
        credential.replace(f":{manager.port}", f":{proxy.server_address[1]}")
    )
    proxied.start()
    deadline = {"activeDeadlineSeconds": 1}
    jobs = manager.api.create_all(
        [
            batch_job("stranded", annotations=only("stalled"), seconds=LONG),
            batch_job("steady", annotations=only("proxied"), seconds=LONG),
            pytorch_job("overdue", annotations=only("proxied"), seconds=LONG, run_policy=deadline),
        ]
    )
    for job in jobs[:2]:
        manager.wait_for_state(job, "Running")
    stalled.send_signal(signal.SIGSTOP)
    named = {job["metadata"]["name"]: job for job in jobs}
    yield SimpleNamespace(manager=manager, stalled=stalled, proxy=proxy, **named)
    stalled.send_signal(signal.SIGCONT)
    proxy.shutdown()
    proxy.server_close()


def test_a_stop_that_is_owed_to_a_silent_cluster_is_kept_and_stays_charged(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu="100m"))
    agent = manager.process_agent("a")
    job = manager.api.create(counted_job("train", ferry.directory))
    wait_until(lambda: history(ferry.directory, "train"))
    agent.kill()
    manager.api.patch(url("ClusterQueue", "default"), {"spec": {"stopPolicy": "HoldAndDrain"}})
    manager.wait_for_state(job, "Stopping")
    manager.restart()
    assert (state(manager.api.get(job)), admitted(manager)) == ("Stopping", 1)
    agent.start()
    manager.wait_for_state(job, "Pending")
    assert history(ferry.directory, "train") == ["started 1", "stopped 1"]
    wait_until(lambda: admitted(manager) == 0)


def test_the_managers_own_downtime_is_not_held_against_a_cluster(ferry):
    manager = ferry.manager()
    members = cluster_set("set", ["a", "b"], onClusterLost="Requeue", lostAfter="1h")
    manager.api.create_all([members, *default_queues(cluster_set="set")])
    agent = manager.process_agent("a")
    job = manager.api.create(counted_job("train", ferry.directory))
    manager.wait_for_state(job, "Running")
    manager.simulated_agent("b")
    agent.stop()
    manager.stop()
    with contextlib.closing(sqlite3.connect(manager.data_dir / "ferry.db")) as database, database:
        week = 7 * 24 * 3600 * 1000
        database.execute("UPDATE clusters SET last_heard = last_heard - ?", [week])
    manager.start()
    stays(lambda: state(manager.api.get(job)) == "Running")
    agent.start().wait_until_ready()
    (ferry.directory / "finish").touch()
    manager.wait_for_state(job, "Succeeded")
    assert history(ferry.directory, "train") == ["started 1"]


def test_an_agent_that_is_locked_out_of_its_cluster_counts_as_silent(ferry):
    manager = ferry.manager()
    members = cluster_set("set", ["a"], lostAfter="1s")
    manager.api.create_all([members, *default_queues(cluster_set="set")])
    agent = Api.from_kubeconfig(manager.add_cluster("a"))
    session = agent.call("POST", "/agent/v1/sessions", {"instance": "i", "identity": "a"})
    reports = f"/agent/v1/sessions/{session['session']}/reports"
    cluster = {"backend": "kubernetes", "kinds": ["batch/v1/Job"], "namespaces": ["*"]}
    room = {"cpu": "1", "pods": "1"}
    node = {"name": "n", "ready": True, "allocatable": room, "free": room}
    agent.call("POST", reports, {"synced": True, "cluster": cluster, "nodes": [node]})
    job = manager.wait_for_state(manager.api.create(batch_job("train")), "Placed")

    def stale_though_the_agent_talks():
        agent.call("POST", reports, {"cluster": cluster | {"problem": "Unauthorized"}})
        return annotation(manager.api.get(job), "ferry.dev/stale-since")

    wait_until(stale_though_the_agent_talks)


def test_a_ray_job_with_no_operator_is_preempted_and_a_false_owner_saves_no_quota(ferry):
    manager = ferry.manager()
    manager.api.create_all([*default_queues(cpu=1, spec=PREEMPTING), priority_class("urgent", 1)])
    manager.simulated_agent("a")
    template = batch_job("head", cpu=1)["spec"]["template"]
    ray = batch_job("ray", seconds=LONG) | {"apiVersion": "ray.io/v1", "kind": "RayJob"}
    ray["spec"] = {
        "entrypoint": "true",
        "submissionMode": "HTTPMode",
        "shutdownAfterJobFinishes": True,
        "rayClusterSpec": {"headGroupSpec": {"rayStartParams": {}, "template": template}},
    }
    manager.wait_for_state(manager.api.create(ray), "Running")
    child = batch_job("child", cpu=1)
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "ray", "uid": "0" * 32}
    child["metadata"]["ownerReferences"] = [owner | {"controller": True}]
    manager.api.create(child)
    assert manager.api.get(f"{url(child)}/details")["why"]["verdict"] == "NotNow"
    urgent = manager.api.create(batch_job("urgent", cpu=1, seconds=LONG, labels=URGENT))
    manager.wait_for_state(urgent, "Running")
    assert [state(manager.api.get(job)) for job in (ray, child)] == ["Pending", "Pending"]


def test_two_thousand_jobs_end_at_once_while_users_list_them(ferry):
    manager = ferry.manager()
    manager.simulated_agent("a", nodes=20)
    jobs = [batch_job(f"brief-{n}", cpu="1m") for n in range(1000)]
    jobs += [
        batch_job(f"long-{n}", cpu="1m", seconds=LONG, labels={"doomed": "yes"})
        for n in range(1000)
    ]
    listing = ferry.write(
        "jobs.json", json.dumps({"apiVersion": "v1", "kind": "List", "items": jobs})
    )
    manager.ferry("apply", "-f", listing, timeout=300)
    done = threading.Event()

    def keep_listing():
        while not done.wait(0.2):
            manager.api.list("Job", limit=100)

    with ThreadPoolExecutor() as pool:
        reader = pool.submit(keep_listing)
        try:
            manager.api.create_all(default_queues())
            manager.wait_for_state(jobs[1000], "Running", timeout=300)
            manager.api.call("DELETE", url("Job"), labelSelector="doomed", timeout=300)
            manager.wait_for_state(jobs[999], "Succeeded")
            wait_until(lambda: admitted(manager) == 0)
        finally:
            done.set()
    reader.result()
    assert [state(job) for job in manager.api.list("Job")] == ["Succeeded"] * 1000
    assert "disconnected" not in manager.log()


def test_a_deadline_holds_though_the_job_reports_nothing_more(slow):
    failed = slow.manager.wait_for_state(slow.overdue, "Failed")
    assert condition(failed, "Failed")["reason"] == "DeadlineExceeded"


def test_a_stalled_cluster_is_marked_down_and_one_behind_a_proxy_resumes(slow):
    manager = slow.manager
    wait_until(lambda: slow.proxy.closed > 1)
    later = manager.api.create(batch_job("later", annotations=only("proxied")))
    manager.wait_for_state(later, "Succeeded")
    wait_until(lambda: not condition(slow.stalled.worker_cluster(), "Ready"))
    wait_until(lambda: annotation(manager.api.get(slow.stranded), "ferry.dev/stale-since"))
    for job in (slow.steady, slow.stranded):
        assert [attempt["state"] for attempt in attempts(manager, job)] == ["Running"]
