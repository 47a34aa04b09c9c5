"""Steering, quota that comes back pod by pod, and elastic jobs, with the real scheduler."""

import re

import pytest

from gpu_fleet import (
    GPU,
    NAMESPACES,
    QUEUE,
    URGENT,
    Fleet,
    batch,
    gang,
    given,
    name_of,
    node_of,
    start_worker,
    uids,
)
from harness import condition, job_set, objects, pod, stage, stays, wait_until

STAGE = "jobset.sigs.k8s.io/replicatedjob-name"
AT_ONCE = {"ferry.dev/resize-interval": "0s"}


@pytest.fixture(scope="module")
def workers(module_ferry):
    east = start_worker(module_ferry, "JobSet", "RayJob")
    east.start_ray_autoscaler()
    return {"east": east}


@pytest.fixture
def fleet(ferry, workers):
    fleet = Fleet(ferry, workers)
    yield fleet
    fleet.close()
    fleet.east.ray_autoscaler.demand.clear()


# Steering


def small_and_big():
    return given("clusters/spread-vs-forecast.yaml", gang("small", 3, gpu=1), gang("big", 3))


def test_small_pods_are_packed_so_that_a_big_job_fits(fleet):
    fleet.east.add_node("plain", cpu=4)
    fleet.start({"east": 4})
    small, big = small_and_big()
    _, pods = fleet.run(small, 3)
    for index in range(4):
        pods += fleet.run(batch(f"single-{index}", gpu=1), 1)[1]
    assert len(set(map(node_of, pods))) == 1
    _, (helper,) = fleet.run(batch("helper", gpu=None, cpu=3), 1)
    assert node_of(helper) == "plain"
    fleet.run(big, 3)


def test_without_steering_the_scheduler_spreads_them(fleet):
    fleet.start({"east": 4}, steerPods=False)
    small, big = small_and_big()
    _, pods = fleet.run(small, 3)
    assert len(set(map(node_of, pods))) == 3
    assert not any("affinity" in each["spec"] for each in pods)
    wait_until(lambda: all(node_of(each) in str(fleet.attempts(small)) for each in pods))
    big = fleet.submit(big)
    stays(lambda: fleet.state(big) == "Pending")


def test_a_replacement_may_leave_the_chosen_node(fleet):
    fleet.start({"east": 2})
    job, (first,) = fleet.run(gang("moved", 1), 1)
    fleet.east.kubectl("cordon", node_of(first))
    fleet.east.api.delete(first)
    wait_until(lambda: len(fleet.east.kubelet.started) == 2)
    assert node_of(*fleet.wait_for_run(job, 1)) != node_of(first)


# Pod by pod


def test_a_stopping_job_gives_back_each_pod_as_it_ends(fleet):
    fleet.start({"east": 3}, quota=24)
    kubelet = fleet.east.kubelet
    job, pods = fleet.run(gang("slow", 3, terminationGracePeriodSeconds=600), 3)
    follower = fleet.submit(gang("follower", 2))
    kubelet.reap_pods = False
    fleet.api.delete(job)
    wait_until(lambda: all("deletionTimestamp" in p["metadata"] for p in fleet.east.pods(job)))

    kubelet.reap(fleet.east.api.get(pods[0]))
    fleet.wait_for_charge(16)
    assert fleet.state(follower) == "Pending"
    kubelet.reap(fleet.east.api.get(pods[1]))
    assert node_of(pods[2]) not in map(node_of, fleet.wait_for_run(follower, 2))
    assert "slow (deleted)" in fleet.manager.ferry("holdups").stdout
    kubelet.reap_pods = True
    fleet.wait_for_charge(16)


def test_an_indexed_job_gives_back_what_it_has_no_work_for(fleet):
    fleet.start({"east": 3}, quota=24)
    spec = {"completionMode": "Indexed", "completions": 4}
    job, pods = fleet.run(batch("sweep", pods=3, spec=spec), 3)
    follower = fleet.submit(batch("follower"))
    fleet.east.kubelet.finish(pods[:1])
    wait_until(lambda: len(fleet.east.kubelet.started) == 4)
    stays(lambda: fleet.state(follower) == "Pending" and fleet.charged() == 24)

    fleet.east.kubelet.finish(pods[1:2])
    assert node_of(*fleet.wait_for_run(follower, 1)) == node_of(pods[1])
    fleet.east.kubelet.finish(fleet.east.wait_for_pods(job, 2))
    fleet.wait_for_state(job, "Succeeded")


def stages_in_turn():
    stages = stage("first", gpu=8), stage("second", gpu=8, after="first")
    (job,) = given("placing/stages_in_turn.yaml", job_set("new", *stages, queue="q"))
    return job


def test_stages_in_turn_are_charged_and_fitted_at_their_peak(fleet):
    fleet.start({"east": 1}, quota=64)
    job, pods = fleet.run(stages_in_turn(), 1)
    follower = fleet.submit(batch("follower"))
    fleet.wait_for_charge(8)
    fleet.east.kubelet.finish(pods)
    wait_until(lambda: len(fleet.east.kubelet.started) == 2)
    (second,) = fleet.east.wait_for_pods(job, 1)
    assert second["metadata"]["labels"][STAGE] == "second" and fleet.state(follower) == "Pending"
    fleet.east.kubelet.finish([second])
    fleet.wait_for_state(job, "Succeeded")


def test_a_large_first_stage_is_given_back_for_a_small_second(fleet):
    fleet.start({"east": 2})
    stages = stage("train", pods=2, gpu=8), stage("report", gpu=1, after="train")
    job, pods = fleet.run(job_set("tapering", *stages, **QUEUE), 2)
    fleet.wait_for_charge(16)
    fleet.east.kubelet.finish(pods)
    fleet.wait_for_charge(1)
    fleet.run(batch("follower"), 1)
    assert fleet.state(job) == "Running"


def test_a_later_stage_that_cannot_bind_is_placed_again_and_skips_the_first(fleet):
    fleet.start({"east": 1})
    east = fleet.east
    job, (first,) = fleet.run(stages_in_turn(), 1)
    east.api.create(pod("intruder", gpu=1, nodeName=node_of(first)))
    east.kubelet.finish([first])
    fleet.wait_for_why(job, "new-second-0", "Insufficient")

    fleet.configure("east", recoveryTimeout="1s")
    wait_until(lambda: fleet.state(job) == "Pending", explain=lambda: fleet.why(job))
    assert fleet.reasons(job) == ["BrokenGang"]
    fleet.configure("east", recoveryTimeout="10m")
    east.add_node("spare", gpu=8)
    fleet.ask("suspend", job)  # which ends its wait to come back to this cluster
    fleet.ask("resume", job)
    (second,) = fleet.wait_for_run(job, 1, attempt=2)
    assert second["metadata"]["labels"][STAGE] == "second"
    east.kubelet.finish([second])
    fleet.wait_for_state(job, "Succeeded")


# Elastic jobs


def elastic_torch(name, annotations=AT_ONCE):
    """It asks for two workers, and can use one to four."""
    policy = {"minReplicas": 1, "maxReplicas": 4, "rdzvBackend": "c10d", "maxRestarts": 10}
    job = gang(name, 3, spec={"elasticPolicy": policy}, annotations=annotations)
    del job["spec"]["pytorchReplicaSpecs"]["Master"]
    return job


def elastic_batch(name):
    annotations = AT_ONCE | {"kueue.x-k8s.io/job-min-parallelism": "1"}
    spec = {"completionMode": "Indexed", "completions": 100}
    return batch(name, pods=4, spec=spec, annotations=annotations)


def live_gpus(worker):
    def gpus(each):
        limits = each["spec"]["containers"][0]["resources"].get("limits", {})
        return int(limits.get(GPU, 0))

    pods = worker.api.list("Pod", None)
    return sum(gpus(each) for each in pods if each["status"]["phase"] in ("Pending", "Running"))


@pytest.mark.parametrize(
    ("elastic", "manager"),
    [(elastic_torch, "stand-alone"), (elastic_batch, "stand-alone"), (elastic_torch, "attached")],
)
def test_an_elastic_job_grows_into_spare_room_and_shrinks_for_a_preemptor(fleet, elastic, manager):
    if manager == "attached":
        fleet.attach()
    fleet.start({"east": 4})
    east = fleet.east
    _, blocking = fleet.run(gang("blocker", 2), 2)
    job, original = fleet.run(elastic("elastic"), 2)
    waiting = fleet.submit(gang("waiting", 2))
    fleet.wait_for_state(waiting, "Pending")
    east.kubelet.finish(blocking)
    ahead = fleet.wait_for_run(waiting, 2)
    assert uids(east.pods(job)) == uids(original)
    east.kubelet.finish(ahead)
    grown = east.wait_for_pods(job, 4)
    assert uids(original) < uids(grown)
    fleet.wait_for_charge(32)

    fleet.agents["east"].restart()
    east.kubelet.reap_pods = False
    urgent = fleet.submit(gang("urgent", 3, labels=URGENT))
    wait_until(lambda: sum("deletionTimestamp" in p["metadata"] for p in east.pods(job)) == 3)
    stays(lambda: fleet.charged() == live_gpus(east) == 32 and not east.api.find(urgent), seconds=2)
    east.kubelet.reap_pods = True
    pods = fleet.wait_for_run(urgent, 3)
    assert uids(east.wait_for_pods(job, 1)) < uids(grown)

    east.kubelet.finish(pods)
    east.wait_for_pods(job, 4)
    assert fleet.state(job) == "Running" and len(fleet.attempts(job)) == 1
    assert not condition(fleet.api.get(job), "Failed")
    assert without_suspension(fleet.api.get(job)) == without_suspension(job)


def without_suspension(job):
    return {key: value for key, value in job["spec"].items() if key not in ("suspend", "runPolicy")}


def elastic_gang(name, pods, least, gpu):
    job = gang(name, pods + 1, gpu=gpu, annotations=AT_ONCE)
    policy = {"minReplicas": least, "maxReplicas": pods, "rdzvBackend": "c10d", "maxRestarts": 10}
    job["spec"]["elasticPolicy"] = policy
    del job["spec"]["pytorchReplicaSpecs"]["Master"]
    return job


def by_number(pods):
    return sorted(pods, key=lambda each: int(name_of(each).rpartition("-")[2]))


def shrinks(fleet, job):
    return re.findall(r"shrunk from (\d+) to (\d+) pods", fleet.ask("describe", job))


def test_one_shrink_empties_a_node_however_the_pods_are_scattered(fleet):
    fleet.start({"east": 4}, steerPods=False)
    job, pods = fleet.run(elastic_gang("scattered", 16, 1, gpu=2), 16)
    nodes = [node_of(each) for each in by_number(pods)]
    kept = max(nodes.index(node) for node in nodes)
    assert kept < 12, nodes

    _, (urgent,) = fleet.run(batch("urgent", labels=URGENT), 1)
    assert node_of(urgent) == nodes[kept]
    assert shrinks(fleet, job) == [("16", str(kept))]
    assert len(fleet.attempts(job)) == 1


@pytest.mark.parametrize(("dead", "kept"), [(3, 2), (1, 3)])
def test_a_shrink_does_not_count_on_a_pod_on_a_dead_node(fleet, dead, kept):
    fleet.start({"east": 4}, quota=32)
    job, pods = fleet.run(elastic_gang("stranded", 4, 2, gpu=8), 4)
    nodes = [node_of(each) for each in by_number(pods)]
    fleet.east.kubelet.die(nodes[dead])
    wait_until(
        lambda: "NodeNotReady" in str(fleet.details(job)), explain=lambda: fleet.details(job)
    )

    _, (urgent,) = fleet.run(batch("urgent", labels=URGENT), 1)
    assert node_of(urgent) == nodes[kept]
    assert shrinks(fleet, job) == [("4", str(kept))]
    assert fleet.state(job) == "Running" and len(fleet.attempts(job)) == 1


def test_resizes_keep_their_interval(fleet):
    fleet.start({"east": 3})
    job = fleet.submit(elastic_torch("steady", annotations={}))
    fleet.east.wait_for_pods(job, 3)
    fleet.east.add_node("extra", gpu=8)
    wait_until(lambda: fleet.agents["east"].worker_cluster()["status"]["free"].get(GPU) == "8")
    stays(lambda: len(fleet.east.pods(job)) == 3, seconds=3)


def test_an_agent_that_may_not_patch_is_given_no_resize(fleet):
    east = fleet.east
    roles = [east.api.get("Role", "ferry-agent", each) for each in NAMESPACES[:2]]
    for role in roles:
        fewer = [r | {"verbs": sorted({*r["verbs"]} - {"patch"})} for r in role["rules"]]
        east.api.patch(role, {"rules": [rule for rule in fewer if rule["verbs"]]})
    try:
        fleet.start({"east": 4})
        fleet.agents["east"].wait_for_log("elastic jobs will not be resized")
        job, _ = fleet.run(elastic_torch("fixed"), 2)
        stays(lambda: fleet.charged() <= 16, seconds=2)
        fleet.run(gang("urgent", 4, labels=URGENT), 4)
        assert fleet.reasons(job) == ["Preempted"]
    finally:
        for role in roles:
            east.api.patch(role, {"rules": role["rules"]})


def ray_from_zero():
    def group(**amounts):
        return {"rayStartParams": {}, "template": {"spec": objects.pod_spec("c", **amounts)}}

    workers = {"groupName": "gpu", "replicas": 0, "minReplicas": 0, "maxReplicas": 4}
    cluster = {
        "headGroupSpec": group(cpu=1, memory="1Gi"),
        "workerGroupSpecs": [group(gpu=1) | workers],
        "enableInTreeAutoscaling": True,
    }
    spec = {"entrypoint": "true", "shutdownAfterJobFinishes": True, "rayClusterSpec": cluster}
    equivalent = objects.job("RayJob", "new", spec, "default", "q", None, {}, 600)
    (job,) = given("placing/ray_scale_from_zero.yaml", equivalent)
    job["metadata"]["annotations"] |= AT_ONCE
    return job


def test_a_ray_group_scales_from_zero_within_its_charge_and_shrinks_for_a_preemptor(fleet):
    fleet.start({"east": 1}, quota=8)
    east = fleet.east

    def wait_for_workers(count):
        def workers():
            assert len(found := east.api.list("Pod", labelSelector="ray.io/group=gpu")) == count
            return all(each["status"]["phase"] == "Running" for each in found)

        wait_until(workers, f"{count} Ray workers", explain=lambda: fleet.ask("describe", job))

    job = fleet.submit(ray_from_zero())
    fleet.wait_for_state(job, "Running")
    assert " up to " in fleet.ask("get", job, "-o", "wide")
    east.ray_autoscaler.demand["gpu"] = 100
    wait_for_workers(4)
    fleet.wait_for_charge(4)

    fleet.agents["east"].restart()
    _, pods = fleet.run(batch("urgent", gpu=7, labels=URGENT), 1)
    wait_for_workers(1)
    stays(lambda: live_gpus(east) == fleet.charged() == 8)
    east.kubelet.finish(pods)
    wait_for_workers(4)

    east.kubelet.finish(east.api.list("Pod", labelSelector=f"job-name={name_of(job)}"))
    fleet.wait_for_state(job, "Succeeded")
    assert len(fleet.attempts(job)) == 1
