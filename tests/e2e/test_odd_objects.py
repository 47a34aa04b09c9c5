"""Whatever Kubernetes lets anyone write, agents and an attached manager keep seeing the cluster."""

import json
from types import SimpleNamespace

import pytest
import yaml

from attached import (
    set_hold,
    start_agent,
    start_manager,
    wait_for_origin,
    wait_for_webhook,
)
from harness import (
    ROOT,
    ApiError,
    annotation,
    batch_job,
    condition,
    crds,
    default_queues,
    pod,
    state,
    url,
    wait_until,
)

NUL = "\ufffd\u2400"
# Each of the last three takes six bytes in the server's JSON.
ODD_TEXT = "before\0after \ud800 " + "\0<\1" * 1000


def nested(levels):
    return json.loads('{"a":' * levels + "1" + "}" * levels)


ODD_MEMBERS = {"key\0": ODD_TEXT, "huge": 10**19, "tiny": 1e-300, "deep": nested(450)}


def ray_job(name, **metadata):
    job = yaml.safe_load((ROOT / "deploy/examples/kinds/ray-job.yaml").read_text())
    job["metadata"] = {"name": name, "namespace": "default", **metadata}
    return job


def ray_jobs():
    """With no schema, so that the server stores whatever it is given."""
    definition = json.loads(json.dumps(crds.job_kind("ray.io", "v1", "RayJob")))
    for version in definition["spec"]["versions"]:
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version["schema"] = {"openAPIV3Schema": anything}
    return definition


def add_odd_pod(cluster, name, **options):
    created = cluster.api.create(pod(name, nodeName="node-0", **options))
    cluster.api.patch(created, {"status": {"phase": "Running", "message": ODD_TEXT}}, "status")


def add_odd_jobs(cluster, name):
    cluster.api.create(batch_job(name, env={"TEXT": ODD_TEXT}, annotations={"note": ODD_TEXT}))
    cluster.api.create(ray_job(name) | {"spec": ODD_MEMBERS})


@pytest.fixture(scope="module")
def site(module_ferry):
    """The first lists of both programs already hold odd objects."""
    home, worker = module_ferry.cluster(), module_ferry.cluster()
    worker.add_node("node-0", cpu=100)
    for cluster in (home, worker):
        crds.install(cluster.api, ray_jobs())
        add_odd_jobs(cluster, "listed")
    add_odd_pod(worker, "listed", cpu=10)
    manager = start_manager(module_ferry, home)
    home.api.create_all(default_queues())
    agent = start_agent(manager, "east", worker)
    wait_for_webhook(home, batch_job("probe", queue="default"))
    yield SimpleNamespace(home=home, worker=worker, manager=manager, agent=agent)
    assert "cannot watch" not in agent.log()
    assert "refused a write" not in manager.log()


def place(site, job):
    job["metadata"].setdefault("labels", {})["kueue.x-k8s.io/queue-name"] = "default"
    site.home.api.create(job)
    return wait_until(lambda: site.worker.api.find(job))


def test_strangers_objects_are_listed_watched_and_counted(site):
    def free_cpu():
        return site.agent.worker_cluster()["status"]["free"]["cpu"]

    wait_until(lambda: free_cpu() == "90")
    add_odd_jobs(site.home, "watched")
    add_odd_pod(site.worker, "boundless", cpu="1e100", memory="9999Ei")
    add_odd_pod(site.worker, "watched", cpu=20)
    wait_until(lambda: free_cpu() == "70")
    site.worker.api.patch(url("Node", "node-0"), {"metadata": {"annotations": {"a": ODD_TEXT}}})
    mirror = place(site, batch_job("ordinary"))
    assert condition(site.agent.worker_cluster(), "Ready")
    assert annotation(mirror, "ferry.dev/attempt-number") == "1"


def test_a_mirror_with_an_odd_and_large_status_runs_on_and_its_end_is_shown(site):
    job = ray_job("chatty")
    mirror = place(site, job)
    log = ODD_TEXT + "x" * 700_000 + "the last line"
    status = {"jobDeploymentStatus": "Running", "message": log, "bulk": ["y" * 999] * 600}
    site.worker.api.patch(mirror, {"status": status | ODD_MEMBERS}, "status")
    site.manager.wait_for_state(job, "Running")

    # A new agent finds it in a list, and the job can still be edited.
    site.agent.restart()
    site.agent.wait_until_ready()
    site.home.api.patch(job, {"metadata": {"labels": {"team": "a"}}})
    wait_until(lambda: "team" in site.manager.api.get(job)["metadata"]["labels"])
    assert "chatty" in site.manager.ferry("get", "rayjobs").stdout

    end = {"jobDeploymentStatus": "Failed", "jobStatus": "FAILED"}
    site.worker.api.patch(mirror, {"status": end}, "status")
    wait_until(lambda: site.home.api.get(job)["status"].get("jobStatus") == "FAILED")
    shown = site.home.api.get(job)["status"]
    assert shown["message"].startswith(f"before{NUL}after \ufffd ")
    assert shown["message"].endswith("the last line")
    assert len(json.dumps(shown)) < 100_000
    assert site.worker.api.get(job)["metadata"]["uid"] == mirror["metadata"]["uid"]


def test_an_odd_termination_message_reaches_the_user(site):
    job = batch_job("crashing")
    mirror = place(site, job)
    labels = mirror["spec"]["template"]["metadata"]["labels"]
    made = site.worker.api.create(pod("crashing-0", nodeName="node-0", labels=labels))
    end = {"exitCode": 3, "reason": "Error", "message": "before\0after"}
    container = {"name": "main", "image": "i", "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": "Failed", "containerStatuses": [container | {"state": {"terminated": end}}]}
    site.worker.api.patch(made, {"status": status}, "status")
    wait_until(lambda: f"before{NUL}after" in str(site.manager.api.list("Pod")))
    assert state(site.manager.api.get(job)) == "Placed"


def test_an_origin_keeps_the_odd_annotations_of_its_user(site):
    job = batch_job("annotated", annotations={"note": "x\0y", "ferry.dev/state": "Running"})
    place(site, job)
    set_hold(site.home, job, "true")
    site.manager.wait_for_state(job, "Held")
    origin = wait_for_origin(site.home, job, "Suspended")
    assert annotation(origin, "note") == "x\0y"
    assert annotation(origin, "ferry.dev/state") is None


def test_what_would_reach_a_worker_altered_is_refused_by_name(site):
    with pytest.raises(ApiError, match=r"containers\[0\].env\[0\].value: must not hold a NUL"):
        site.home.api.create(batch_job("nul", queue="default", env={"TEXT": "x\0y"}))
    deep = ray_job("deep", labels={"kueue.x-k8s.io/queue-name": "default"})
    deep["spec"]["extra"] = nested(450)
    with pytest.raises(ApiError, match=r"spec.extra.a.a.*nested deeper than 96 levels"):
        site.home.api.create(deep)
