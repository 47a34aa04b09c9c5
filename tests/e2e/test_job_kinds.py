"""Every job kind against its real schema."""

import copy
import json
import sys

import pytest

from harness import SHARED, crds, default_queues, ferry_binary, url, wait_until

TRAINER = "trainer.kubeflow.org/v1alpha1"
TIME = "2030-01-01T00:00:00Z"
FILES = json.dumps({"train.py": "shipped text"})


def template(container="main", **spec):
    main = {"name": container, "image": "example", "resources": {"requests": {"cpu": 0.25}}}
    return {"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [main], **spec}}


def condition(kind):
    words = {"reason": "Operator", "message": "said so", "lastTransitionTime": TIME}
    return {"type": kind, "status": "True", **words}


class Kind:
    """A job, and the statuses that its operator would write while it runs and when it ends."""

    def __init__(self, api_version, kind, spec, running, ended=None):
        metadata = {"name": f"a-{kind.lower()}"}
        self.job = {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}
        self.running = running
        self.ended = ended


def kubeflow(kind, key, container, leader=None, version="v1"):
    roles = {
        role: {"replicas": 1, "template": template(container)}
        for role in filter(None, (leader, "Worker"))
    }
    running = {
        "startTime": TIME,
        "conditions": [condition("Running")],
        "replicaStatuses": {"Worker": {"active": 1}},
    }
    ended = {"conditions": [condition("Succeeded")]}
    return Kind(f"kubeflow.org/{version}", kind, {key: roles}, running, ended)


def ready_jobs(name):
    return [{"name": name, "active": 1, "ready": 1, "succeeded": 0, "failed": 0, "suspended": 0}]


def all_kinds():
    batch = {"template": template(restartPolicy="Never")}
    ray = {
        "headGroupSpec": {"template": template()},
        "workerGroupSpecs": [{"groupName": "small", "replicas": 2, "template": template()}],
    }
    ray_ready = {"state": "ready", "conditions": [condition("HeadPodReady")]}
    job_ended = {
        "active": 0,
        "ready": 0,
        "succeeded": 1,
        "completionTime": TIME,
        "conditions": [condition("SuccessCriteriaMet"), condition("Complete")],
    }
    return [
        kubeflow("PyTorchJob", "pytorchReplicaSpecs", "pytorch", "Master"),
        kubeflow("TFJob", "tfReplicaSpecs", "tensorflow", "PS"),
        kubeflow("XGBoostJob", "xgbReplicaSpecs", "xgboost", "Master"),
        kubeflow("PaddleJob", "paddleReplicaSpecs", "paddle"),
        kubeflow("JAXJob", "jaxReplicaSpecs", "jax"),
        kubeflow("MPIJob", "mpiReplicaSpecs", "mpi", "Launcher", "v2beta1"),
        Kind("batch/v1", "Job", batch, {"startTime": TIME, "active": 1, "ready": 1}, job_ended),
        Kind(
            "jobset.x-k8s.io/v1alpha2",
            "JobSet",
            {"replicatedJobs": [{"name": "w", "template": {"spec": batch}}]},
            {"replicatedJobsStatus": ready_jobs("w")},
            {"conditions": [condition("Completed")]},
        ),
        Kind("ray.io/v1", "RayCluster", ray, ray_ready),
        Kind(
            "ray.io/v1",
            "RayJob",
            {"entrypoint": "true", "shutdownAfterJobFinishes": True, "rayClusterSpec": ray},
            {"jobDeploymentStatus": "Running", "rayClusterStatus": ray_ready},
            {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"},
        ),
        Kind(
            "apps/v1",
            "Deployment",
            {"selector": {"matchLabels": {"app": "a"}}, "template": template()},
            {"replicas": 1, "readyReplicas": 1, "conditions": [condition("Available")]},
        ),
        Kind(
            "serving.knative.dev/v1",
            "Service",
            {"template": template()},
            {"url": "http://a.example.com", "conditions": [condition("Ready")]},
        ),
    ]


def torch_runtime():
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    job = {"metadata": {"labels": labels}, "spec": {"template": template("node")}}
    spec = {
        "mlPolicy": {"numNodes": 1, "torch": {}},
        "template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}},
    }
    head = {"apiVersion": TRAINER, "kind": "ClusterTrainingRuntime"}
    return head | {"metadata": {"name": "torch"}, "spec": spec}


def train_job(**spec):
    spec = {"runtimeRef": {"name": "torch"}, "trainer": {"numNodes": 2}} | spec
    running = {"jobsStatus": ready_jobs("node")}
    return Kind(TRAINER, "TrainJob", spec, running, {"conditions": [condition("Complete")]})


class Fleet:
    """A manager and one real worker, on which the test plays the operators.

    Each origin has a twin on the worker, which is given every status that the origin shows. So a
    real API server judges those statuses, and their succession.
    """

    def __init__(self, ferry, definitions):
        self.cluster = ferry.cluster()
        crds.install(self.cluster.api, *definitions)
        self.cluster.add_node("node-0", cpu=64)
        self.manager = ferry.manager()
        self.manager.api.create_all(default_queues(cpu=64, memory="64Gi"))
        self.manager.api.create(torch_runtime())
        agent = self.manager.kubernetes_agent("east", self.cluster)
        overrides = [{"imageRegistry": "east.example.com"}]
        self.manager.api.patch(agent.worker_cluster(), {"spec": {"overrides": overrides}})

    def hold(self, kinds, value):
        for kind in kinds:
            patch = {"metadata": {"annotations": {"ferry.dev/hold": value}}}
            self.manager.api.patch(kind.job, patch)

    def twin(self, job):
        return job | {"metadata": {"name": job["metadata"]["name"] + "-twin"}}

    def expect(self, kinds, state):
        for kind in kinds:
            origin = self.manager.wait_for_state(kind.job, state)
            twin = self.cluster.api.get(self.twin(kind.job)) | {"status": origin["status"]}
            self.cluster.api.call("PUT", f"{url(twin)}/status", twin, fieldValidation="Strict")

    def run(self, kinds):
        for kind in kinds:
            mirror = wait_until(lambda kind=kind: self.cluster.api.get(kind.job))
            assert "ferry.dev/attempt" in mirror["metadata"]["labels"]
            self.cluster.api.patch(kind.job, {"status": kind.running}, "status")
        self.expect(kinds, "Running")

    def run_evict_and_run_again(self, kinds):
        for kind in kinds:
            held = copy.deepcopy(kind.job)
            held["metadata"]["annotations"] = {"ferry.dev/hold": "true", "ferry.dev/files": FILES}
            origin = self.manager.api.create(held, fieldValidation="Strict")
            if origin["apiVersion"] == "batch/v1":
                del origin["spec"]["selector"]  # Each server generates its own.
            twin = self.twin(kind.job) | {"spec": origin["spec"]}
            self.cluster.api.create(twin, fieldValidation="Strict")
        self.expect(kinds, "Held")
        self.hold(kinds, None)
        self.run(kinds)
        self.hold(kinds, "true")
        self.expect(kinds, "Held")
        self.hold(kinds, None)
        self.run(kinds)

    def finish(self, kinds):
        for kind in kinds:
            self.cluster.api.patch(kind.job, {"status": kind.ended}, "status")
        self.expect(kinds, "Succeeded")


@pytest.mark.shared
def test_real_schemas_accept_each_mirror_and_status(ferry):
    others = [crd for crd in crds.upstream("jobs") if crd["metadata"]["name"] != crds.PYTORCH_JOBS]
    fleet = Fleet(ferry, others)
    kinds = all_kinds()
    fleet.run_evict_and_run_again(kinds)
    for kind in kinds:
        stored = json.dumps(fleet.cluster.api.get(kind.job)["spec"])
        for part in ("FERRY_ATTEMPT", "east.example.com/example", "shipped text", "downwardAPI"):
            assert part in stored, kind.job["kind"]
    fleet.finish([kind for kind in kinds if kind.ended])


POD = {"tolerations": [{"key": "mine", "operator": "Exists"}]}
TARGET = {"targetJobs": [{"name": "node"}]}
PATCHED = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": POD}}}}]}
GENERATIONS = {
    "v2.0": {"podSpecOverrides": [TARGET | POD]},
    "v2.1": {"podTemplateOverrides": [TARGET | {"spec": POD}]},
    "v2.3": {
        "runtimePatches": [
            {"manager": "example.com/me", "trainingRuntimeSpec": {"template": {"spec": PATCHED}}}
        ]
    },
}


@pytest.mark.shared
@pytest.mark.parametrize("release", GENERATIONS)
def test_a_train_job_takes_its_runtime_to_each_release_of_trainer(ferry, release):
    definitions = crds.upstream(f"trainer-{release}")
    fleet = Fleet(ferry, [crd for crd in definitions if crd["spec"]["scope"] == "Namespaced"])
    kind = train_job(**GENERATIONS[release])
    fleet.run_evict_and_run_again([kind])

    name = fleet.cluster.api.get(kind.job)["spec"]["runtimeRef"]["name"]
    runtime = fleet.cluster.api.get(f"/apis/{TRAINER}/namespaces/default/trainingruntimes/{name}")
    nodes = runtime["spec"]["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]
    assert nodes["parallelism"] == 2
    assert nodes["template"]["spec"]["tolerations"] == POD["tolerations"]
    fleet.finish([kind])


@pytest.mark.shared
def test_pod_sets_agree_with_kueue(ferry):
    result = ferry.sandbox.run(sys.executable, SHARED / "tools/check-pod-sets", ferry_binary())
    assert "manifests agree with Kueue" in result.stdout


WAIT_FOR = {
    "Job": "condition=Complete",
    "TrainJob": "condition=Complete",
    "JobSet": "condition=Completed",
    "RayJob": "jsonpath={.status.jobDeploymentStatus}=Complete",
    "RayCluster": "jsonpath={.status.state}=ready",
    "Deployment": "condition=Available",
    "Service": "condition=Ready",
}


def test_kubectl_waits_for_each_kind_as_it_would_on_a_cluster(ferry):
    manager = ferry.manager()
    manager.api.create_all([*default_queues(cpu=64, memory="64Gi"), torch_runtime()])
    manager.simulated_agent("east", nodes=4)
    jobs = [kind.job for kind in (*all_kinds(), train_job())]
    manager.kubectl("apply", "-f", ferry.write("jobs.yaml", *jobs))
    for wanted in {"condition=Succeeded", *WAIT_FOR.values()}:
        some = [job for job in jobs if WAIT_FOR.get(job["kind"], "condition=Succeeded") == wanted]
        file = ferry.write("some.yaml", *some)
        result = manager.kubectl("wait", "-f", file, f"--for={wanted}", "--timeout=60s")
        assert result.stdout.count("condition met") == len(some)
