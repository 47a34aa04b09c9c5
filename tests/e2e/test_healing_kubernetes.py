"""Dead nodes, bad nodes and hangs, with the real scheduler and node controllers."""

import json

import pytest

from attached import event_reasons
from doctor import troubles, wait_for_trouble
from gpu_fleet import TEAMS, URGENT, Fleet, batch, gang, given, name_of, node_of, start_worker, uids
from harness import condition, stays, wait_until

UNREACHABLE = {"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute"}
IMPATIENT = [UNREACHABLE | {"tolerationSeconds": 0}]
OUT_OF_SERVICE = {"key": "node.kubernetes.io/out-of-service", "effect": "NoExecute"}


@pytest.fixture(scope="module")
def workers(module_ferry):
    return {name: start_worker(module_ferry) for name in ("east", "west")}


@pytest.fixture
def fleet(ferry, workers):
    fleet = Fleet(ferry, workers)
    yield fleet
    fleet.close()


def kill_nodes(worker, *pods):
    """Returns once the node lifecycle controller has noticed."""
    for pod in pods:
        worker.kubelet.die(node_of(pod))
    for pod in pods:
        wait_until(lambda pod=pod: not condition(worker.api.get("Node", node_of(pod)), "Ready"))


def barred_nodes(pod):
    affinity = pod["spec"].get("affinity", {}).get("nodeAffinity", {})
    return json.dumps(affinity.get("requiredDuringSchedulingIgnoredDuringExecution", {}))


@pytest.mark.parametrize("manager", ["stand-alone", "attached"])
def test_a_gang_that_loses_a_node_finishes_on_the_other_cluster(fleet, manager):
    if manager == "attached":
        fleet.attach()
    fleet.start({"east": 4, "west": 4}, on_node_lost="Requeue", recoveryTimeout="3s")
    (broken,) = given("clusters/broken-gang.yaml", gang("broken", 4))
    job, pods = fleet.run(broken, 4)
    fleet.east.kubelet.write_log(pods[0], "step 41\n")

    fleet.east.kubelet.die(node_of(pods[2]))
    moved = fleet.wait_for_run(job, 4, "west", attempt=2)
    assert not fleet.east.pods(job)
    first = fleet.attempts(job)[0]
    assert first["reason"] == "BrokenGang"
    assert name_of(pods[2]) in first["message"] and node_of(pods[2]) in first["message"]
    assert "step 41" in fleet.ask("logs", job, "--attempt", "1")

    fleet.west.kubelet.finish(moved)
    assert condition(fleet.wait_for_state(job, "Succeeded"), "Succeeded")
    assert len(fleet.east.kubelet.started) == len(fleet.west.kubelet.started) == 4
    wait_until(lambda: "NodeGivenUp" in event_reasons(fleet, job))
    goodput = fleet.details(job)["goodput"]
    assert goodput["lostSeconds"] >= 3 and goodput["runningSeconds"] > 0
    assert "Goodput:" in fleet.ask("describe", job)
    header, row = fleet.manager.ferry("usage", "--by", "job", "-n", "team-a").stdout.splitlines()[
        :2
    ]
    usage = dict(zip(header.split(), row.split(), strict=True))
    assert (usage["JOB"], usage["ATTEMPTS"]) == ("broken", "2") and usage["LOST"] != "0s"


def test_a_node_that_comes_back_or_a_pod_that_is_replaced_costs_no_attempt(fleet):
    fleet.start({"east": 5})
    flapping, pods = fleet.run(gang("flapping", 2), 2)
    mended, (_, lost) = fleet.run(gang("mended", 2, tolerations=IMPATIENT), 2)
    kill_nodes(fleet.east, pods[1], lost)
    fleet.wait_for_why(flapping, name_of(pods[1]), node_of(pods[1]))
    wait_until(lambda: "deletionTimestamp" in fleet.east.api.get(lost)["metadata"])

    for pod in (pods[1], lost):
        fleet.east.kubelet.revive(node_of(pod))
    wait_until(lambda: len(fleet.east.kubelet.started) == 5)
    fleet.east.wait_for_pods(mended, 2)
    wait_until(lambda: not any("holdup" in fleet.attempts(job)[0] for job in (flapping, mended)))
    fleet.configure("east", recoveryTimeout="1s")
    stays(lambda: fleet.state(flapping) == fleet.state(mended) == "Running", seconds=3)
    assert uids(fleet.east.pods(flapping)) == uids(pods)
    assert len(fleet.attempts(flapping)) == len(fleet.attempts(mended)) == 1


def test_a_dead_node_holds_one_pods_quota_until_it_is_known_to_be_dead(fleet):
    """Three jobs wait for three nodes, each of which is given up in another way."""
    fleet.start({"east": 6, "west": 4}, recoveryTimeout="2s")
    east = fleet.east
    (deadnode,) = given("clusters/node-failures.yaml", gang("deadnode", 2))
    runs = [fleet.run(job, 2) for job in (deadnode, gang("fenced", 2), gang("forgotten", 2))]
    (deleted, fenced, forgotten), lost = [job for job, _ in runs], [pods[1] for _, pods in runs]
    kill_nodes(east, *lost)
    fleet.api.delete(deleted)

    fleet.wait_for_charge(3 * 8)
    for pod in lost:
        wait_for_trouble(fleet.manager, f"ferry node forget east {node_of(pod)}")
        assert any(name_of(pod) in finding for finding in troubles(fleet.manager))
    fleet.wait_for_why(fenced, name_of(lost[1]), node_of(lost[1]))
    assert "deadnode (deleted)" in fleet.manager.ferry("holdups").stdout
    fleet.run(gang("successor", 3), 3)
    stays(lambda: not fleet.west.kubelet.started and all(map(east.api.find, lost)), seconds=3)

    east.api.delete("Node", node_of(lost[0]))
    wait_until(lambda: not east.api.find(lost[0]))
    node = east.api.get("Node", node_of(lost[1]))
    east.api.patch(node, [{"op": "add", "path": "/spec/taints/-", "value": OUT_OF_SERVICE}])
    fleet.wait_for_run(fenced, 2, "west", attempt=2)
    assert fleet.state(forgotten) == "Stopping" and not east.api.find(lost[1])
    fleet.manager.ferry("node", "forget", "east", node_of(lost[2]))
    fleet.wait_for_run(forgotten, 2, "west", attempt=2)
    assert not east.api.find(lost[2])
    fleet.wait_for_charge((3 + 2 + 2) * 8)
    assert not any("waits on a lost node" in finding for finding in troubles(fleet.manager))


def test_an_elastic_job_gets_a_new_worker_once_a_dead_ones_node_is_forgotten(fleet):
    fleet.start({"east": 4})
    manifest = gang("elastic", 4, tolerations=IMPATIENT)
    del manifest["spec"]["pytorchReplicaSpecs"]["Master"]
    manifest["spec"]["elasticPolicy"] = {"minReplicas": 2, "maxReplicas": 3, "rdzvBackend": "c10d"}
    job, pods = fleet.run(manifest, 3)
    lost = max(pods, key=name_of)
    kill_nodes(fleet.east, lost)
    wait_for_trouble(fleet.manager, f"ferry node forget east {node_of(lost)}")
    fleet.wait_for_why(job, name_of(lost), node_of(lost))
    assert len(fleet.east.kubelet.started) == 3

    fleet.manager.ferry("node", "forget", "east", node_of(lost))
    wait_until(lambda: len(fleet.east.kubelet.started) == 4)
    wait_until(lambda: "holdup" not in fleet.attempts(job)[0])
    assert uids(pods) - uids(fleet.east.pods(job)) == uids([lost])
    assert fleet.state(job) == "Running" and len(fleet.attempts(job)) == 1


def test_a_preemptor_does_not_wait_for_a_victim_on_a_dead_node(fleet):
    """Quota is what is short. The younger job would be the first choice."""
    fleet.start({"east": 3}, quota=16)
    older, _ = fleet.run(gang("older", 1), 1)
    younger, (lost,) = fleet.run(gang("younger", 1), 1)
    fleet.east.kubelet.die(node_of(lost))
    fleet.run(gang("urgent", 1, labels=URGENT), 1)
    assert fleet.reasons(older) == ["Preempted"]
    assert fleet.east.api.find(lost) and fleet.charged() == 16
    assert len(fleet.attempts(younger)) == 1


def test_a_victim_gets_the_clusters_longest_grace_period_and_a_held_job_its_own(fleet):
    fleet.start({"east": 3}, maxGracePeriod="2s")
    fleet.east.kubelet.stop_seconds = 3600
    slow = {"terminationGracePeriodSeconds": 3600, "restart_policy": "Never"}
    held, (saving,) = fleet.run(gang("held", 1, labels=URGENT, **slow), 1)
    victim, _ = fleet.run(gang("victim", 2, **slow), 2)
    fleet.ask("suspend", held)
    wait_until(lambda: "deletionTimestamp" in fleet.east.api.get(saving)["metadata"])

    fleet.run(gang("urgent", 2, labels=URGENT), 2)
    assert fleet.reasons(victim) == ["Preempted"] and fleet.state(victim) == "Pending"
    assert fleet.east.api.get(saving)["metadata"]["deletionGracePeriodSeconds"] == 3600


def test_a_job_whose_node_is_deleted_runs_again(fleet):
    fleet.start({"east": 3})
    (delnode,) = given("clusters/node-failures.yaml", gang("delnode", 2, restart_policy="Never"))
    job, (master, worker) = fleet.run(delnode, 2)
    fleet.east.kubelet.remove_node(node_of(worker))
    fleet.east.kubelet.finish([master], 1)
    fleet.east.kubelet.finish(fleet.wait_for_run(job, 2, attempt=2))
    fleet.wait_for_state(job, "Succeeded")
    assert fleet.reasons(job)[0] == "NodeFailure" and node_of(worker) in str(fleet.attempts(job)[0])


def test_a_peers_crash_waits_for_the_news_that_a_node_has_died(fleet):
    fleet.start({"east": 3}, on_node_lost="Requeue", recoveryTimeout="3s")
    job, (master, worker) = fleet.run(gang("deaf", 2, restart_policy="Never"), 2)
    fleet.east.kubelet.die(node_of(worker))
    fleet.east.kubelet.finish([master], 1)
    pods = fleet.wait_for_run(job, 2, attempt=2)
    assert node_of(worker) not in map(node_of, pods)
    assert not condition(fleet.api.get(job), "Failed")


def evict_under_pressure(worker, pod):
    worker.kubelet.evict(pod)


def drain(worker, pod):
    """The program saves its work and exits with 0."""
    worker.kubelet.stop_exit_code = 0
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
    worker.api.call("POST", f"/api/v1/namespaces/team-a/pods/{name_of(pod)}/eviction", eviction)


def crash_before_the_node_tells_of_its_gpu(worker, pod):
    worker.kubelet.finish([pod], 1)
    wait_until(lambda: condition(worker.api.get("Job", "unlucky", "team-a"), "Failed"))
    worker.kubelet.set_unhealthy_gpus(node_of(pod), 1)


@pytest.mark.parametrize(
    "mishap", [evict_under_pressure, drain, crash_before_the_node_tells_of_its_gpu]
)
def test_the_infrastructures_failure_requeues_the_job_off_that_node(fleet, mishap):
    fleet.start({"east": 2})
    job, (pod,) = fleet.run(batch("unlucky", gpu=1), 1)
    mishap(fleet.east, pod)
    (again,) = fleet.wait_for_run(job, 1, attempt=2)
    assert fleet.reasons(job)[0] == "NodeFailure"
    assert node_of(again) != node_of(pod) and node_of(pod) in barred_nodes(again)
    fleet.east.kubelet.finish([again])
    assert condition(fleet.wait_for_state(job, "Succeeded"), "Complete")


def test_an_evicted_masters_exit_with_0_is_not_the_jobs_success(fleet):
    fleet.start({"east": 2})
    job, (master,) = fleet.run(gang("saver", 1), 1)
    # So that the operator, which polls, sees what a real one would see through its watch.
    fleet.east.api.patch(master, {"metadata": {"finalizers": ["example.test/keep"]}})
    drain(fleet.east, master)
    wait_until(lambda: len(fleet.attempts(job)) == 2, explain=lambda: fleet.why(job))
    fleet.east.api.patch(master, {"metadata": {"finalizers": None}})
    fleet.wait_for_run(job, 1, attempt=2)
    assert fleet.reasons(job)[0] == "NodeFailure"


def test_recoveries_have_a_bound_and_the_programs_failure_is_final(fleet):
    fleet.start({"east": 3})
    buggy, pods = fleet.run(batch("buggy", gpu=1), 1)
    greedy, (hog,) = fleet.run(batch("greedy", gpu=None), 1)
    fleet.east.kubelet.finish(pods, 1)
    limit = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. "
    fleet.east.kubelet.evict(hog, limit)
    fleet.east.kubelet.rejecting_nodes |= {f"east-{index}" for index in range(3)}
    rejected = fleet.submit(batch("rejected", annotations={"ferry.dev/max-recoveries": "1"}))

    for job in (buggy, greedy, rejected):
        fleet.wait_for_state(job, "Failed")
    assert [len(fleet.attempts(job)) for job in (buggy, greedy, rejected)] == [1, 1, 2]
    assert fleet.reasons(rejected)[0] == "NodeFailure"
    assert "UnexpectedAdmissionError" in str(fleet.attempts(rejected)[0])


def test_a_node_on_which_different_jobs_fail_is_avoided_until_it_is_included(fleet):
    fleet.start({"east": 4})

    def standing():
        listing = fleet.manager.ferry("node", "list", "east", "-o", "json").stdout
        return next(node for node in json.loads(listing)["items"] if node["name"] == "east-0")

    def fail_on_the_first_node(name, team):
        pinned = {"nodeSelector": {"kubernetes.io/hostname": "east-0"}}
        job, pods = fleet.run(batch(name, gpu=None, namespace=team, **pinned), 1)
        fleet.east.kubelet.finish(pods, 1)
        fleet.wait_for_state(job, "Failed")

    for run in range(3):
        fail_on_the_first_node(f"buggy-{run}", "team-a")
    assert standing()["standing"] == "Trusted"
    for team in TEAMS[1:]:
        fail_on_the_first_node("innocent", team)
    wait_until(lambda: standing()["standing"] == "Suspect", explain=standing)
    assert "innocent" in str(standing()["evidence"])

    _, pods = fleet.run(gang("careful", 3), 3)
    assert all("east-0" in barred_nodes(pod) and node_of(pod) != "east-0" for pod in pods)
    last = fleet.submit(gang("last", 1))
    stays(lambda: fleet.state(last) == "Pending")
    fleet.manager.ferry("node", "include", "east", "east-0")
    assert node_of(*fleet.wait_for_run(last, 1)) == "east-0"


def test_a_silent_job_is_restarted_with_its_logs_kept(fleet):
    fleet.start({"east": 4})
    kubelet = fleet.east.kubelet
    unwatched, _ = fleet.run(gang("unwatched", 1), 1)
    job, pods = fleet.run(gang("hung", 3, annotations={"ferry.dev/stall-timeout": "4s"}), 3)

    def talks_and_runs():
        kubelet.write_log(pods[1], "loss 0.25\n")
        return fleet.state(job) == "Running"

    stays(talks_and_runs, seconds=6)
    kubelet.write_log(pods[1], "waiting for all_reduce\n")
    fleet.wait_for_run(job, 3, attempt=2)
    assert fleet.reasons(job)[0] == "Stalled"
    assert "waiting for all_reduce" in fleet.ask("logs", job, "--attempt", "1")
    assert fleet.state(unwatched) == "Running" and len(fleet.attempts(unwatched)) == 1
