"""The stand-ins do what kubelets and operators do. Real operators must pass these tests too."""

import pytest

from awkward_jobs import CASES
from harness import ApiError, condition, job_set, pod, pytorch_job, stage, wait_until
from harness.go_types import round_trip


@pytest.fixture(scope="module")
def cluster(module_ferry):
    cluster = module_ferry.cluster()
    cluster.add_node("node-0", cpu=100)
    cluster.start_workloads("JobSet")
    return cluster


def wait_for(cluster, job, kind):
    return wait_until(
        lambda: condition(cluster.api.get(job), kind), explain=lambda: cluster.api.get(job)
    )


def ending(pod):
    return pod["status"]["containerStatuses"][0]["state"].get("terminated")


def running_pod(cluster, name, node="node-0", **spec):
    created = cluster.api.create(pod(name, nodeName=node, **spec))
    wait_until(lambda: cluster.api.get(created)["status"]["phase"] == "Running")
    return cluster.api.get(created)


def test_a_pod_spec_is_respelt_as_the_api_server_respells_it(cluster):
    amounts = [0.5, 2, "2048Mi", "1.5Gi", "0.5Ki", "1000m", "1e3", "12e4", "1000", "0.1Gi", "0"]
    written = pod("typed", hostNetwork=False, nodeSelector={}, volumes=[], subdomain="")
    written["spec"]["containers"] = [
        {"name": "bare", "image": "a", "args": [], "env": [{"name": "A", "value": ""}]},
        *(
            {"name": f"c{index}", "image": "a", "resources": {"requests": {"memory": amount}}}
            for index, amount in enumerate(amounts)
        ),
    ]
    stored, ours = cluster.api.create(written, dryRun="All")["spec"], round_trip(written["spec"])
    assert ours.keys() == stored.keys() & written["spec"].keys()
    for real, mine, given in zip(
        *(s["containers"] for s in (stored, ours, written["spec"])), strict=True
    ):
        assert mine == {name: real[name] for name in real.keys() & {*given, "resources"}}


def test_the_kubelet_restarts_evicts_and_is_slow_to_stop(cluster, monkeypatch):
    api, kubelet = cluster.api, cluster.kubelet
    crashing = running_pod(cluster, "crashing", restartPolicy="OnFailure")
    kubelet.finish([crashing], 1)
    (status,) = api.get(crashing)["status"]["containerStatuses"]
    assert (status["restartCount"], status["lastState"]["terminated"]["exitCode"]) == (1, 1)
    assert status["containerID"] != crashing["status"]["containerStatuses"][0]["containerID"]
    kubelet.evict(crashing)
    evicted = api.get(crashing)
    assert (evicted["status"]["reason"], ending(evicted)["exitCode"]) == ("Evicted", 137)

    monkeypatch.setattr(kubelet, "stop_seconds", 2)
    monkeypatch.setattr(kubelet, "stop_exit_code", 0)
    monkeypatch.setattr(kubelet, "last_words", "saved\n")
    for name, grace, code, log in (("patient", 600, 0, "saved\n"), ("hasty", 1, 137, "")):
        slow = running_pod(cluster, name, terminationGracePeriodSeconds=grace)
        api.patch(slow, {"metadata": {"finalizers": ["example.test/keep"]}})
        api.delete(slow)
        ended = wait_until(lambda slow=slow: ending(api.get(slow)))
        assert ended["exitCode"] == code
        assert "2" <= ended["startedAt"] < ended["finishedAt"]
        assert cluster.kubectl("logs", name).stdout == log


def test_a_dead_nodes_pods_linger_until_it_returns_or_is_removed(cluster):
    api, kubelet = cluster.api, cluster.kubelet
    cluster.add_node("frail", taints=[{"key": "reserved", "effect": "NoSchedule"}])
    first, second = (running_pod(cluster, name, "frail") for name in ("first", "second"))
    healthy = running_pod(cluster, "healthy")
    kubelet.die("frail")
    api.delete(first)
    api.delete(healthy)
    wait_until(lambda: not api.find(healthy))
    assert api.get(first)["status"]["phase"] == "Running"
    assert not condition(api.get(first), "Ready") and not condition(
        api.get("Node", "frail"), "Ready"
    )
    assert cluster.kubectl("logs", "first", check=False).returncode != 0
    kubelet.revive("frail")
    wait_until(lambda: not api.find(first))
    kubelet.remove_node("frail")
    assert not api.find(second)


def test_a_training_job_replaces_an_evicted_pod_and_cleans_up_by_its_policy(cluster):
    policy = {"cleanPodPolicy": "Running"}
    job = cluster.api.create(pytorch_job("tidy", restart_policy="OnFailure", run_policy=policy))
    master, worker = cluster.wait_for_pods(job, 2)
    assert [each["name"] for each in worker["spec"]["initContainers"]] == ["init-pytorch"]
    cluster.kubelet.evict(worker)
    assert cluster.wait_for_pods(job, 2)[1]["metadata"]["uid"] != worker["metadata"]["uid"]
    cluster.kubelet.finish([master])
    wait_for(cluster, job, "Succeeded")
    wait_until(lambda: [p["status"]["phase"] for p in cluster.pods(job)] == ["Succeeded"])
    assert cluster.api.get(job)["metadata"]["generation"] == 1


def test_a_training_job_fails_when_a_running_pod_is_deleted(cluster, monkeypatch):
    job = cluster.api.create(pytorch_job("drained"))
    monkeypatch.setattr(cluster.kubelet, "reap_pods", False)
    cluster.api.delete(cluster.wait_for_pods(job, 2)[1])
    assert wait_for(cluster, job, "Failed")["reason"] == "PyTorchJobFailed"


def test_a_training_job_is_denied_or_warned_about(cluster):
    headless = pytorch_job("headless")
    del headless["spec"]["pytorchReplicaSpecs"]["Master"]["replicas"]
    with pytest.raises(ApiError, match="403 .*denied the request.*must be 1"):
        cluster.api.create(headless)

    nameless = pytorch_job("nameless", workers=0)
    master = nameless["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]
    master["containers"][0]["ports"] = [{"containerPort": 8000}]
    for manifest, reason, cause in (
        (pytorch_job("classless", priorityClassName="absent"), "FailedCreatePod", "absent"),
        (nameless, "FailedCreateService", "name: Required value"),
    ):
        job = cluster.api.create(manifest)
        about = f"involvedObject.uid={job['metadata']['uid']},reason={reason}"
        event = wait_until(lambda about=about: cluster.api.list("Event", fieldSelector=about))[0]
        assert event["message"].startswith("Error creating: ") and cause in event["message"]
        assert "status" not in cluster.api.get(job)
        cluster.api.delete(job)


def test_a_job_set_is_suspended_resumed_and_restarted(cluster):
    api = cluster.api
    spec = {"suspend": True, "failurePolicy": {"maxRestarts": 1}}
    job = api.create(job_set("again", stage("a", cpu="0.5"), stage("b", replicas=2), spec=spec))
    template = job["spec"]["replicatedJobs"][0]["template"]["spec"]
    assert template["completionMode"] == "Indexed"
    assert template["template"]["spec"]["containers"][0]["resources"]["requests"] == {"cpu": "500m"}
    wait_for(cluster, job, "Suspended")
    children = api.list("Job", labelSelector="jobset.sigs.k8s.io/jobset-name=again")
    assert {child["metadata"]["name"]: child["spec"]["suspend"] for child in children} == (
        dict.fromkeys(("again-a-0", "again-b-0", "again-b-1"), True)
    )

    def pods_of(attempt):
        pods = cluster.wait_for_pods(job, 3)
        attempts = {p["metadata"]["labels"]["jobset.sigs.k8s.io/restart-attempt"] for p in pods}
        return attempts == {attempt} and pods

    api.patch(job, {"spec": {"suspend": False}})
    for attempt in "01":
        cluster.kubelet.finish(wait_until(lambda attempt=attempt: pods_of(attempt))[:1], 1)
    assert wait_for(cluster, job, "Failed")["reason"] == "ReachedMaxRestarts"
    wait_until(lambda: all(p["status"]["phase"] == "Failed" for p in cluster.pods(job)))


def test_a_job_set_runs_stages_in_turn_and_is_refused_over_its_own_retained_claim(cluster):
    cluster.start_storage()
    claim = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    policy = {"templates": [{"metadata": {"name": "work"}, "spec": claim}]}
    policy["retentionPolicy"] = {"whenDeleted": "Retain"}
    stages = stage("fetch", mounts=["work"]), stage("train", after="fetch")
    manifest = job_set("staged", *stages, spec={"volumeClaimPolicies": [policy]})
    job = cluster.api.create(manifest)
    if "volumeClaimPolicies" not in job["spec"]:
        pytest.skip("the JobSet in FERRY_OPERATORS has no volumeClaimPolicies")
    for name in ("fetch", "train"):
        (running,) = cluster.wait_for_pods(job, 1)
        assert running["metadata"]["name"].startswith(f"staged-{name}-0-0-")
        cluster.kubelet.finish([running])
    wait_for(cluster, job, "Completed")
    cluster.api.delete(job)
    assert cluster.api.get("PersistentVolumeClaim", "work-staged")["status"]["phase"] == "Bound"
    with pytest.raises(ApiError, match="422 .*existing PVC work-staged"):
        cluster.api.create(manifest)


def test_a_ray_job_is_respelt_when_it_gets_its_finalizer_and_loses_its_cluster_at_its_end(cluster):
    """Without this, test_operators.py would not show that Ferry allows for it."""
    cluster.add_node("roomy", cpu=10, gpu=10, **{"ephemeral-storage": "1Gi"})
    cluster.start_operators("RayJob")
    manifest = CASES["RayJob"].manifest("typed")
    manifest["spec"] = round_trip(manifest["spec"], omit=False) | {"shutdownAfterJobFinishes": True}
    head = manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    head["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": 1, "memory": "2048Mi"}}
    del head["containers"][1]["resources"]
    job = cluster.api.create(manifest)
    submitter = cluster.wait_for_pods(job, 1)

    job = cluster.api.get(job)
    assert job["metadata"]["finalizers"] == ["ray.io/rayjob-finalizer"]
    head = job["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    limits = {"limits": {"nvidia.com/gpu": "1", "memory": "2Gi"}}
    assert [each["resources"] for each in head["containers"]] == [limits, {}]
    assert "hostNetwork" not in head
    cluster.kubelet.finish(submitter)
    wait_until(lambda: not cluster.api.list("RayCluster"))
    assert cluster.api.get(job)["status"]["jobDeploymentStatus"] == "Complete"
    cluster.api.delete(job)
    wait_until(lambda: not cluster.api.find(job))


def test_an_mpi_job_that_its_operator_finds_invalid_gets_an_event_and_no_pods(cluster):
    cluster.start_operators("MPIJob")
    worker = {"template": {"spec": pod("any")["spec"]}, "replicas": 1}
    roles = {"Launcher": worker | {"restartPolicy": "ExitCode"}, "Worker": worker}
    job = cluster.api.create(CASES["MPIJob"].manifest("odd") | {"spec": {"mpiReplicaSpecs": roles}})
    about = f"involvedObject.uid={job['metadata']['uid']},reason=ValidationError"
    (event,) = wait_until(lambda: cluster.api.list("Event", fieldSelector=about))
    assert "restartPolicy" in event["message"] and not cluster.pods(job)
