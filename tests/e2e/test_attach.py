"""One real cluster as the manager's, and two as workers."""

import json
import sys
from types import SimpleNamespace

import pytest

from attached import (
    event_reasons,
    set_hold,
    start_agent,
    start_manager,
    wait_for_origin,
    wait_for_placement,
    wait_for_webhook,
)
from harness import (
    SHARED,
    ApiError,
    batch_job,
    cluster_queue,
    condition,
    crds,
    local_queue,
    pytorch_job,
    resource_flavor,
    stays,
    url,
    wait_until,
)

MARK = "ferry.dev/managed"
MANAGED_BY = "kueue.x-k8s.io/multikueue"


@pytest.fixture(scope="module")
def fleet(module_ferry):
    home, east, west = (module_ferry.cluster() for _ in range(3))
    if SHARED.is_dir():
        crds.install(home.api, *crds.upstream("kueue"))
    manager = start_manager(module_ferry, home)
    home.api.create_all([resource_flavor(), cluster_queue(cpu=10000, memory="10Ti")])
    home.api.create_all(
        local_queue("team", "default", namespace=n) for n in ("default", home.namespace)
    )
    workers = {"east": east, "west": west}
    for name, worker in workers.items():
        worker.add_node("node-0", cpu=4000, memory="4Ti", pods=4000)
        start_agent(manager, name, worker)
    wait_for_webhook(home, batch_job("probe", queue="team"))
    yield SimpleNamespace(ferry=module_ferry, manager=manager, home=home, workers=workers)
    assert "refused a write" not in manager.log()


def mirrors(fleet, job):
    return [name for name, worker in fleet.workers.items() if worker.api.find(job)]


def test_the_webhook_takes_only_what_is_meant_for_ferry(fleet):
    api, space = fleet.home.api, fleet.home.namespace
    taken = api.create(pytorch_job("a", queue="team"), dryRun="All")
    assert taken["spec"]["runPolicy"] == {"managedBy": MANAGED_BY, "suspend": True}
    assert taken["metadata"]["labels"][MARK] == "true"
    assert "runPolicy" not in api.create(pytorch_job("a", namespace=space), dryRun="All")["spec"]

    api.patch(url("Namespace", space), {"metadata": {"labels": {MARK: "true"}}})
    unlabelled = batch_job("a", namespace=space)
    wait_until(lambda: api.create(unlabelled, dryRun="All")["spec"].get("managedBy") == MANAGED_BY)
    api.patch(url("Namespace", space), {"metadata": {"labels": {MARK: None}}})


def test_the_webhook_refuses_an_invalid_job_and_mends_a_bare_fraction(fleet):
    job = pytorch_job("a", queue="team")
    container = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"][0]
    container["resources"]["requests"]["cpu"] = 0.5
    assert '"cpu": "500m"' in json.dumps(fleet.home.api.create(job, dryRun="All"))
    container["name"] = "trainer"
    with pytest.raises(ApiError, match=r"pytorchReplicaSpecs.Master.*pytorch"):
        fleet.home.api.create(job)


def test_the_webhook_guards_a_placed_job(fleet):
    api = fleet.home.api
    job = api.create(pytorch_job("guarded", queue="team"))
    wait_until(lambda: api.get(job)["spec"]["runPolicy"]["suspend"] is False)
    edit = {"metadata": {"labels": {MARK: None}}, "spec": {"runPolicy": None}}
    kept = api.patch(job, edit)
    assert kept["spec"]["runPolicy"] == {"managedBy": MANAGED_BY, "suspend": False}
    assert MARK in kept["metadata"]["labels"]
    with pytest.raises(ApiError, match="immutable"):
        api.patch(job, {"spec": {"pytorchReplicaSpecs": {"Worker": {"replicas": 9}}}})

    wait_until(lambda: "Placed" in event_reasons(fleet.home, job))
    api.delete(job)
    wait_until(lambda: not mirrors(fleet, job))


def test_children_and_outsiders_are_not_dispatched(fleet):
    api = fleet.home.api
    parent = api.create(pytorch_job("parent", queue="nowhere"))
    wait_until(lambda: "Waiting" in event_reasons(fleet.home, parent))

    def owned(name, uid):
        job = batch_job(name, queue="team")
        owner = {"apiVersion": parent["apiVersion"], "kind": "PyTorchJob", "name": "parent"}
        job["metadata"]["ownerReferences"] = [owner | {"uid": uid, "controller": True}]
        return api.create(job, dryRun="All")

    assert "managedBy" not in owned("child", parent["metadata"]["uid"])["spec"]
    assert owned("impostor", "0" * 32)["spec"]["managedBy"] == MANAGED_BY

    outsider = api.create(batch_job("outsider", spec={"suspend": True}))
    with pytest.raises(ApiError, match="outside Ferry"):
        api.patch(outsider, {"metadata": {"labels": {MARK: "true"}}})
    api.patch(outsider, {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "team"}}})
    wait_until(lambda: "NotDispatched" in event_reasons(fleet.home, outsider))
    assert fleet.manager.api.request("DELETE", url(outsider)).status == 404
    api.delete(parent)
    api.delete(outsider)


def test_the_command_line_writes_to_the_cluster(fleet):
    manager, api = fleet.manager, fleet.home.api
    job = batch_job("from-cli", annotations={"ferry.dev/hold": "true"})
    path = fleet.ferry.write("job.yaml", job, local_queue())
    assert "created" in manager.ferry("apply", "-f", path).stdout
    assert api.get(job)["spec"]["managedBy"] == MANAGED_BY
    assert manager.ferry("apply", "-f", path).stdout.count("unchanged") == 2
    manager.ferry("resume", "from-cli")
    wait_until(lambda: mirrors(fleet, job))
    manager.ferry("delete", "from-cli")
    assert api.find(job) is None
    wait_until(lambda: not mirrors(fleet, job))


def test_a_batch_job_is_held_and_completes_on_the_other_worker(fleet):
    home, (east, west) = fleet.home, fleet.workers.values()
    home.start_job_controller()
    for worker in (east, west):
        worker.start_workloads()
    fleet.manager.ferry("cluster", "cordon", "west")
    job = home.api.create(batch_job("train", queue="team", pods=2))
    east.wait_for_pods(job, 2)
    wait_until(lambda: home.api.get(job)["status"].get("ready") == 2)
    wait_for_placement(home, job, "east")

    set_hold(home, job, "true")
    wait_for_placement(home, job, None)
    origin = wait_for_origin(home, job, "Suspended")
    assert origin["spec"]["suspend"] is True
    wait_until(lambda: not home.api.get(job)["status"].get("active"))
    assert not east.pods(job)

    fleet.manager.ferry("cluster", "cordon", "east")
    fleet.manager.ferry("cluster", "uncordon", "west")
    set_hold(home, job, None)
    west.kubelet.finish(west.wait_for_pods(job, 2))
    origin = wait_for_origin(home, job, "Complete")
    assert origin["status"]["succeeded"] == 2
    assert origin["metadata"]["annotations"]["ferry.dev/cluster"] == "west"
    assert not home.api.list("Pod", None)

    fleet.manager.ferry("cluster", "uncordon", "east")
    for cluster in (home, east, west):
        assert not cluster.stop_workloads()


def test_statuses_are_written_back_and_then_left_alone(fleet):
    api = fleet.home.api
    watched = [
        url("ClusterQueue", "default"),
        url("LocalQueue", "team"),
        url("WorkerCluster", "east"),
    ]

    def settled():
        return all(
            api.get(path).get("status") == fleet.manager.api.get(path)["status"] for path in watched
        )

    wait_until(lambda: fleet.manager.api.get(watched[0])["status"]["admittedWorkloads"] == 0)
    wait_until(settled, explain=lambda: [api.get(path).get("status") for path in watched])
    assert condition(api.get(watched[0]), "Active")
    before = [api.get(path) for path in watched]
    stays(lambda: [api.get(path) for path in watched] == before, seconds=3)

    api.patch(watched[0], {"status": {"pendingWorkloads": 77}}, "status")
    wait_until(settled)


def test_a_ttl_removes_the_origin_after_its_status_is_shown(fleet):
    job = pytorch_job("brief", queue="team", run_policy={"ttlSecondsAfterFinished": 0})
    version = fleet.home.api.create(job)["metadata"]["resourceVersion"]
    worker = fleet.workers[wait_until(lambda: mirrors(fleet, job))[0]]
    done = {"type": "Succeeded", "status": "True"}
    worker.api.patch(job, {"status": {"conditions": [done]}}, "status")
    with fleet.home.api.watch("PyTorchJob", resourceVersion=version) as events:
        last = next(event["object"] for event in events if event["type"] == "DELETED")
    assert last["metadata"]["name"] == "brief"
    assert condition(last, "Succeeded")


@pytest.mark.shared
def test_round_trip(fleet):
    places = [word for w in fleet.workers.values() for word in ("--worker", w.kubeconfig)]
    tool = [sys.executable, SHARED / "tools/round-trip", "--manager", fleet.home.kubeconfig]
    result = fleet.ferry.sandbox.run(*tool, *places, "--queue", "team", "--jobs", 100, timeout=300)
    assert json.loads(result.stdout)["mirrored"] == 100
