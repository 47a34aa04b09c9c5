"""What goes with a job to a real cluster, and kinds added at run time, in both modes."""

import base64

import pytest

from attached import wait_for_webhook
from harness import (
    annotation,
    batch_job,
    condition,
    crds,
    default_queues,
    stays,
    url,
    wait_until,
)

COPY = {"ferry.dev/copy": "true"}
KINDS = "/apis/ferry.dev/v1/jobkinds"
WIDGET_KIND = {
    "apiVersion": "ferry.dev/v1",
    "kind": "JobKind",
    "metadata": {"name": "widgets.example.com"},
    "spec": {
        "group": "example.com",
        "version": "v1",
        "kind": "Widget",
        "plural": "widgets",
        "podSets": [{"name": "main", "template": "spec.template"}],
        "suspend": "spec.suspend",
        "managedBy": "spec.managedBy",
        "running": {"condition": "Busy"},
        "succeeded": {"condition": "Done"},
        "failed": {"condition": "Broken"},
    },
}


class World:
    """A manager and one worker with no controllers. Users write to `api`."""

    def __init__(self, ferry, attached):
        self.namespace = ferry.namespace
        self.worker = ferry.cluster()
        self.worker.add_node("node-0")
        self.home = ferry.cluster() if attached else None
        for cluster in filter(None, (self.worker, self.home)):
            crds.install(cluster.api, crds.job_kind("example.com", "v1", "Widget"))
        values = {"jobKinds": {"example.com": ["widgets"]}}
        if attached:
            reads = {"attach": {"enabled": True, "readConfigMapsAndSecrets": True}}
            kubeconfig = self.home.chart_kubeconfig("manager", values | reads)
            self.manager = ferry.manager("--attach", kubeconfig)
        else:
            self.manager = ferry.manager()
            self.manager.api.create(self.item("Namespace", self.namespace, namespace=None))
        self.api = (self.home or self.manager).api
        self.api.create_all(default_queues(namespace=self.namespace))
        kubeconfig = self.worker.chart_kubeconfig("agent", values)
        self.agent = self.manager.kubernetes_agent("east", self.worker, kubeconfig=kubeconfig)
        if attached:
            wait_for_webhook(self.home, self.job("probe"))

    def item(self, kind, name, labels=None, **members):
        namespace = members.pop("namespace", self.namespace)
        metadata = {"name": name, "labels": labels or {}}
        metadata |= {"namespace": namespace} if namespace else {}
        return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **members}

    def job(self, name, **pod):
        job = batch_job(name, namespace=self.namespace, queue="default", **pod)
        names = [volume["name"] for volume in pod.get("volumes", ())]
        mounts = [{"name": name, "mountPath": f"/{name}"} for name in names]
        job["spec"]["template"]["spec"]["containers"][0]["volumeMounts"] = mounts
        return job

    def mirror(self, job):
        return wait_until(lambda: self.worker.api.find(job), explain=lambda: self.why(job))

    def why(self, job):
        return self.manager.api.request("GET", f"{url(job)}/details").text

    def wait_for_reason(self, job, text):
        wait_until(lambda: text in self.why(job), explain=lambda: self.why(job))


def volumes(**sources):
    return [{"name": f"v{index}", key: value} for index, (key, value) in enumerate(sources.items())]


def check_that_copies_last_as_long_as_their_jobs(world):
    secret = world.item("Secret", "token", COPY, stringData={"a": "first-value"})
    settings = world.item("ConfigMap", "settings", COPY, data={"b": "2"})
    world.api.create_all([secret, settings])
    first = world.job(
        "first", volumes=volumes(secret={"secretName": "token"}, configMap={"name": "settings"})
    )
    world.mirror(world.api.create(first))
    assert base64.b64decode(world.worker.api.get(secret)["data"]["a"]) == b"first-value"
    assert world.worker.api.get(settings)["data"] == {"b": "2"}

    edited = world.api.patch(secret, {"stringData": {"a": "second-value"}})
    wait_until(lambda: world.manager.api.get(secret)["data"] == edited["data"])
    others = [world.job(f"other-{n}", imagePullSecrets=[{"name": "token"}]) for n in range(4)]
    for job in world.api.create_all(others):
        world.mirror(job)
    assert world.worker.api.get(secret)["data"] == edited["data"]

    world.agent.kill()
    world.api.delete(first, propagationPolicy="Background")
    world.agent.start()
    wait_until(lambda: not world.worker.api.find(settings), "the unused copy to go")
    stays(lambda: world.worker.api.find(secret), seconds=0.5)
    for job in others:
        world.api.delete(job, propagationPolicy="Background")
    return secret


def check_that_a_job_does_not_wait_for_what_its_pods_can_do_without(world):
    job = world.job("frugal", imagePullSecrets=[{"name": "absent"}])
    job["spec"]["template"]["spec"]["volumes"] = volumes(configMap={"name": "unmounted"})
    world.mirror(world.api.create(job))
    world.api.delete(job, propagationPolicy="Background")


def check_that_a_job_waits_for_what_a_cluster_lacks(world):
    theirs = world.worker.api.create(world.item("ConfigMap", "taken", data={"whose": "theirs"}))
    ours = world.api.create(world.item("ConfigMap", "taken", COPY, data={"whose": "ours"}))
    sources = volumes(
        persistentVolumeClaim={"claimName": "data"},
        secret={"secretName": "local"},
        configMap={"name": "taken"},
    )
    job = world.api.create(world.job("needy", serviceAccountName="trainer", volumes=sources))
    world.wait_for_reason(job, f"has its own ConfigMap {world.namespace}/taken")
    world.api.delete(ours)

    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    for item in (
        world.item("ServiceAccount", "trainer"),
        world.item("Secret", "local"),
        world.item("PersistentVolumeClaim", "data", spec=claim),
    ):
        world.wait_for_reason(job, f"has no {item['kind']} {world.namespace}/")
        assert not annotation(world.manager.api.get(job), "ferry.dev/cluster")
        world.worker.api.create(item)
    world.mirror(job)
    return theirs


def check_that_an_added_kind_runs(world):
    world.api.call("POST", KINDS, WIDGET_KIND)
    job = world.job("widget") | {"apiVersion": "example.com/v1", "kind": "Widget"}
    job["spec"] = {"template": job["spec"]["template"]}
    if world.home:
        wait_for_webhook(world.home, job)
    world.api.create(job)
    mirror = world.mirror(job)
    assert "managedBy" not in mirror["spec"]
    assert "delete them first" in world.api.request("DELETE", f"{KINDS}/widgets.example.com").text

    world.agent.kill()
    done = {"type": "Done", "status": "True", "reason": "Over", "message": ""}
    world.worker.api.patch(job, {"status": {"conditions": [done]}}, "status")
    world.agent.start()
    wait_until(lambda: condition(world.api.get(job), "Done"), explain=lambda: world.why(job))
    assert world.worker.api.get(job)["metadata"]["uid"] == mirror["metadata"]["uid"]


def check_that_defaults_apply_however_a_job_comes(world):
    main = {"name": "*", "image": "default:1", "env": [{"name": "A", "value": "default"}]}
    spec = {"overrides": [{"template": {"spec": {"containers": [main]}}}]}
    defaults = world.item("JobDefaults", "team", spec=spec) | {"apiVersion": "ferry.dev/v1"}
    world.api.call("POST", f"/apis/ferry.dev/v1/namespaces/{world.namespace}/jobdefaults", defaults)
    job = world.job("partial", env={"A": "mine"})
    del job["spec"]["template"]["spec"]["containers"][0]["image"]
    path = world.manager.owner.write("partial.yaml", job)
    wait_until(
        lambda: world.manager.ferry("submit", "-f", path, "--dry-run", check=False).returncode == 0
    )
    world.manager.ferry("submit", "-f", path, "--env", "B=flag")
    [container] = world.mirror(job)["spec"]["template"]["spec"]["containers"]
    assert container["image"] == "default:1"
    values = {variable["name"]: variable["value"] for variable in container["env"]}
    assert (values["A"], values["B"]) == ("mine", "flag")


@pytest.mark.parametrize("attached", [False, True], ids=["built-in", "attached"])
def test_what_a_job_needs_goes_with_it(ferry, attached):
    """One story, because the clusters are slow to set up and the agent sweeps every 5 s."""
    world = World(ferry, attached)
    secret = check_that_copies_last_as_long_as_their_jobs(world)
    check_that_a_job_does_not_wait_for_what_its_pods_can_do_without(world)
    theirs = check_that_a_job_waits_for_what_a_cluster_lacks(world)
    check_that_an_added_kind_runs(world)
    check_that_defaults_apply_however_a_job_comes(world)

    wait_until(lambda: not world.worker.api.find(secret), "the last copy to go")
    assert world.worker.api.get(theirs) == theirs
    kept = [*world.manager.data_dir.iterdir(), world.manager.log_path, world.agent.log_path]
    for path in filter(lambda path: path.is_file(), kept):
        for value in (b"first-value", b"second-value"):
            assert value not in path.read_bytes()
            assert base64.b64encode(value) not in path.read_bytes()
