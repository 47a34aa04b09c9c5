"""What the manager makes of pods in reports that the test writes, as an agent of any age might."""

import contextlib
import secrets
import threading

import pytest

from dashboard import Browser, Dashboard
from harness import Api, batch_job, default_queues, pytorch_job, state, stays, url, wait_until

START_TIMEOUT = 2
NODE = {"ready": True, "allocatable": {"cpu": "8", "pods": "110"}}


class ScriptedAgent:
    """A cluster of two nodes, whose orders are left unread."""

    def __init__(self, manager, name):
        self.manager = manager
        self.name = name
        self.credential = manager.add_cluster(name)
        self.open = contextlib.ExitStack()

    def connect(self):
        self.open.close()
        api = Api.from_kubeconfig(self.credential)
        hello = {"instance": "only", "identity": self.name}
        path = f"/agent/v1/sessions/{api.call('POST', '/agent/v1/sessions', hello)['session']}"
        self.send = lambda **report: api.call("POST", f"{path}/reports", report)
        self.open.enter_context(api.stream("GET", f"{path}/orders"))
        kinds = ["batch/v1/Job", "kubeflow.org/v1/PyTorchJob"]
        cluster = {"backend": "kubernetes", "kinds": kinds, "namespaces": ["*"]}
        self.send(cluster=cluster, nodes=[NODE | {"name": n} for n in ("a", "b")], synced=True)
        closed = threading.Event()
        self.open.callback(closed.set)
        threading.Thread(target=self.keep_alive, args=(self.send, closed), daemon=True).start()
        return self

    @staticmethod
    def keep_alive(send, closed):
        with contextlib.suppress(OSError, AssertionError):
            while not closed.wait(3):
                send()

    def place(self, build=batch_job, start_timeout=None, **options):
        cluster = self.manager.api.get("WorkerCluster", self.name)
        self.manager.api.patch(cluster, {"spec": {"startTimeout": f"{start_timeout or 600}s"}})
        where = {"ferry.dev/cluster-selector": f"ferry.dev/name={self.name}"}
        self.job = self.manager.api.create(build(self.name, annotations=where, **options))
        self.manager.wait_for_state(self.job, "Placed")
        self.id = self.attempt()["id"]

    def attempt(self):
        return self.manager.api.get(f"{url(self.job)}/details")["attempts"][0]

    def pod(self, suffix, phase="Running", node="a", **members):
        pod = {"name": f"{self.name}-{suffix}", "podSet": "main", "containers": ["main"]}
        return pod | {"phase": phase} | ({"node": node} if node else {}) | members

    def waiting(self, suffix, **members):
        return self.pod(suffix, "Pending", None, **members)

    def report(self, progress, pods=None, **members):
        attempt = {"id": self.id, "mirror": "present", "state": progress, "quiet": False}
        self.send(attempts=[attempt | ({} if pods is None else {"pods": pods}) | members])

    def goes_on(self):
        stays(lambda: not self.attempt()["reason"], seconds=START_TIMEOUT + 1)

    def free_cpu(self):
        return self.manager.api.get("WorkerCluster", self.name)["status"]["free"].get("cpu")

    def served(self):
        return self.manager.api.list("Pod", labelSelector=f"ferry.dev/job={self.name}")

    def statuses(self):
        table = self.manager.kubectl("get", "pods", "-l", f"ferry.dev/job={self.name}").stdout
        return [line.split()[2] for line in table.splitlines()[1:]]

    def why(self):
        return self.manager.ferry("why", self.name).stdout


@pytest.fixture(scope="module")
def manager(module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all(default_queues(cpu=100_000, memory="1Ti"))
    return manager


@pytest.fixture
def agent(manager):
    agent = ScriptedAgent(manager, f"c{secrets.token_hex(3)}").connect()
    with agent.open:
        yield agent


def test_a_stale_list_from_an_older_agent_stops_nothing(agent):
    agent.place(pods=2, start_timeout=START_TIMEOUT)
    agent.report("Placed", [agent.pod(0), agent.waiting(1)])
    agent.report("Running")
    agent.goes_on()
    assert agent.statuses() == ["Unknown", "Unknown"]


def test_counts_stand_in_for_a_list_even_after_a_restart(manager, agent):
    agent.place(pods=3, cpu=1, start_timeout=START_TIMEOUT)
    agent.report("Placed", [agent.waiting(index) for index in range(3)])
    room = [{"podSet": "main", "requests": {"cpu": "2"}, "nodes": {"a": 1, "b": 2}}]
    counts = {"total": 3, "sets": {"main": {"bound": 3}}, "room": room}
    agent.report("Running", podCounts=counts, somePods=[agent.pod(0)])
    agent.goes_on()
    wait_until(lambda: agent.free_cpu() == "10")
    manager.restart()
    agent.connect()
    agent.send(nodes=[NODE | {"name": "c"}])
    wait_until(lambda: agent.free_cpu() == "18")
    assert "Only 1 of 3 pods" in manager.ferry("describe", agent.name).stdout


def test_a_large_gang_that_is_stuck_still_times_out(agent):
    agent.place(pods=3, start_timeout=START_TIMEOUT)
    counts = {"total": 3, "sets": {"main": {"bound": 2, "waiting": 1}}}
    agent.report("Running", podCounts=counts, somePods=[agent.waiting(2, message="no rack")])
    wait_until(lambda: agent.attempt()["reason"] == "StartTimeout")
    assert agent.attempt()["message"].endswith("within 2s: no rack")


def test_pods_that_finished_and_were_collected_count_as_bound(agent):
    agent.place(pods=2, start_timeout=START_TIMEOUT)
    agent.report("Running", [agent.pod(0, "Succeeded")])
    agent.report("Running", [agent.pod(1)])
    agent.report("Running", [agent.waiting("1-again")])
    agent.goes_on()


def test_a_replacement_is_no_false_start_once_the_job_has_settled(agent):
    agent.place(pods=2, start_timeout=START_TIMEOUT)
    agent.report("Running", [agent.pod(1)])
    agent.goes_on()
    agent.report("Running", [agent.waiting("1-again")])
    agent.goes_on()


def test_each_pod_that_comes_in_turn_gets_the_whole_timeout(agent):
    agent.place(pods=3, start_timeout=2 * START_TIMEOUT)
    for turn in range(10):
        agent.report("Running", [agent.pod(turn), agent.waiting(turn + 1)])
        stays(lambda: not agent.attempt()["reason"], seconds=0.5)
    wait_until(lambda: agent.attempt()["reason"] == "StartTimeout")


def test_a_pod_beyond_its_sets_minimum_may_wait(agent):
    agent.place(pytorch_job, workers=1, start_timeout=START_TIMEOUT)
    assert agent.attempt()["placement"]["podSets"][0]["name"] == "master"
    pods = [agent.pod(0, podSet="master"), agent.waiting(1, podSet="master")]
    agent.report("Running", pods)
    agent.goes_on()


def test_the_first_failure_outlives_its_pod_and_the_manager(manager, agent):
    agent.place(pods=3)
    peers = [agent.pod(0), agent.pod(1)]
    killed = agent.pod(2, "Failed", "b", exitCode=137, exitReason="OOMKilled", reason="OOMKilled")
    agent.report("Running", [*peers, killed])
    agent.report("Running", [*peers, agent.pod(2)])
    manager.restart()
    agent.connect()
    ended = [agent.pod(index, "Failed", exitCode=143) for index in range(3)]
    agent.report("Failed", ended, quiet=True, reason="BackoffLimitExceeded")
    assert f"pod {agent.name}-2 on node b exited with code 137 (OOMKilled)" in agent.why()


def test_the_pods_of_a_held_job_terminate_and_then_have_ended(manager, agent):
    agent.place(pods=2)
    agent.report("Running", [agent.pod(0), agent.pod(1)])
    manager.ferry("suspend", agent.name)
    assert all("deletionTimestamp" in pod["metadata"] for pod in agent.served())
    assert "Terminating" in manager.ferry("describe", agent.name).stdout
    agent.report("Running", [agent.pod(1)])
    assert agent.statuses() == ["Terminating"]
    agent.report("Running", [], mirror="absent", quiet=True)
    assert state(manager.api.get(agent.job)) == "Held"
    assert [(p["phase"], p["state"]) for p in agent.attempt()["pods"]] == [
        ("Failed", "Stopped")
    ] * 2
    described = manager.ferry("describe", agent.name).stdout.splitlines()
    assert [line.split()[3] for line in described if " main  " in line[9:]] == ["Stopped"] * 2


def test_containers_have_ids_and_times_whatever_the_agent_tells(manager, agent):
    def container():
        return agent.served()[0]["status"]["containerStatuses"][0]

    agent.place()
    agent.report("Running", [agent.pod(0)])
    first = container()["containerID"]
    agent.report("Running", [agent.pod(0, restarts=1, exitCode=1, waiting=True, reason="BackOff")])
    agent.report("Running", [agent.pod(0, restarts=1, exitCode=1)])
    second = container()
    assert second["lastState"]["terminated"]["containerID"] == first != second["containerID"]
    assert "0001" not in manager.kubectl("describe", "pod", f"{agent.name}-0").stdout.split()
    agent.report("Succeeded", [agent.pod(0, "Succeeded", restarts=1, exitCode=0)], quiet=True)
    assert container()["state"]["terminated"]["containerID"] == second["containerID"]
    assert "0001" not in manager.kubectl("describe", "pod", f"{agent.name}-0").stdout.split()


def test_the_dashboard_shows_states_the_first_failure_and_warnings(ferry, manager, agent):
    agent.place(pods=2)
    pods = [agent.pod(0, terminating=True), agent.pod(1, "Failed", "b", exitCode=3)]
    warning = {"kind": "Job", "name": agent.name, "reason": "FailedCreate", "message": "<b>no</b>"}
    agent.report("Running", pods, warnings=[warning | {"count": 2, "lastAt": 1000}])
    with contextlib.closing(Browser(ferry)) as browser:
        browser.open(
            Dashboard(ferry, manager.kubeconfig), f"job/batch/v1/default/jobs/{agent.name}"
        )
        browser.shows(".pods tr", f"{agent.name}-0", "Terminating")
        browser.shows(".notice", "First failure", "on node b exited with code 3")
        browser.shows(".pods tr", "FailedCreate", "<b>no</b>")
        assert browser.complaints() == []


def test_a_real_agent_counts_the_pods_that_it_cannot_list(manager):
    name = "n" * 60
    manager.simulated_agent("vast", nodes=2, resources="cpu=8000,pods=8000")
    where = {"ferry.dev/cluster-selector": "ferry.dev/name=vast"}
    job = manager.api.create(batch_job(name, pods=12_000, cpu=1, seconds=3600, annotations=where))
    manager.wait_for_state(job, "Running")
    (attempt,) = manager.api.get(f"{url(job)}/details")["attempts"]
    assert attempt["podCount"] == 12_000
    assert {pod["state"] for pod in attempt["pods"]} == {"Running"}
