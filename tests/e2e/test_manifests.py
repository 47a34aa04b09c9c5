"""The manager reads a manifest as its operator and Kubernetes would."""

import copy
import json

import pytest

from harness import ApiError, batch_job, default_queues, pytorch_job, url, wait_until
from harness.releases import RELEASES

HOLD = "ferry.dev/hold"
TRAINER = "trainer.kubeflow.org/v1alpha1"


def start_manager(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=64, memory="64Gi", gpu=8))
    return manager


@pytest.fixture(scope="module")
def manager(module_ferry):
    manager = start_manager(module_ferry)
    manager.simulated_agent("east", nodes=4)
    return manager


def template(container="main", **spec):
    main = {"name": container, "image": "example", "resources": {"requests": {"cpu": 1}}}
    return {"spec": {"containers": [main], **spec}}


def job_of(api_version, kind, name, **spec):
    metadata = {"name": name, "annotations": {"ferry.dev/simulated-seconds": "600"}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def mpi_job(name, **worker):
    roles = {"Launcher": {"template": template()}, "Worker": {"template": template(), **worker}}
    return job_of("kubeflow.org/v2beta1", "MPIJob", name, mpiReplicaSpecs=roles)


def ray_spec(**spec):
    group = {"groupName": "small", "template": template()}
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": [group], **spec}


def interactive_ray_job(name):
    spec = {"submissionMode": "InteractiveMode", "rayClusterSpec": ray_spec()}
    return job_of("ray.io/v1", "RayJob", name, **spec)


def pod_sets(ferry, job):
    result = ferry.run("inspect", "-f", ferry.write("job.yaml", job), "-o", "json")
    return {found["name"]: found for found in json.loads(result.stdout)["podSets"]}


def test_a_running_job_may_come_back_from_a_client_in_another_spelling(manager):
    def main_of(job):
        return job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"][0]

    job = pytorch_job("respelt", workers=0, seconds=600)
    main_of(job)["resources"] = {"limits": {"nvidia.com/gpu": 1, "memory": "2048Mi"}}
    running = manager.wait_for_state(manager.api.create(job), "Running")

    returned = copy.deepcopy(running)
    del returned["metadata"]["resourceVersion"]
    returned["metadata"]["labels"] = {"team": "a"}
    returned["spec"]["runPolicy"]["cleanPodPolicy"] = "None"
    main_of(returned).update(
        args=[], resources={"limits": {"nvidia.com/gpu": "1", "memory": "2Gi"}}
    )
    stored = manager.api.replace(returned)
    assert stored["metadata"]["labels"] == {"team": "a"}
    assert stored["spec"] == running["spec"]
    assert stored["metadata"]["generation"] == running["metadata"]["generation"]

    main_of(returned)["resources"]["limits"]["memory"] = "2G"
    with pytest.raises(ApiError, match="is immutable while the job is Running"):
        manager.api.replace(returned)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        (mpi_job("a", replicas=1, restartPolicy="ExitCode"), "Worker.restartPolicy: must be Never"),
        (mpi_job("b", replicas=1, restartPolicy="Always"), "Worker.restartPolicy: must be Never"),
        (mpi_job("c"), "Worker.replicas: is required"),
        (interactive_ray_job("d"), "InteractiveMode is not supported"),
    ],
    ids=["exit-code", "always", "no-count", "interactive"],
)
def test_a_job_that_its_operator_could_not_run_is_refused(manager, job, cause):
    with pytest.raises(ApiError, match=cause):
        manager.api.create(job)


def unmergeable_cluster(name):
    container = {"name": "*", "ports": [{"name": "metrics"}]}
    spec = {"overrides": [{"template": {"spec": {"containers": [container]}}}]}
    head = {"apiVersion": "ferry.dev/v1", "kind": "WorkerCluster"}
    return head | {"metadata": {"name": name}, "spec": spec}


def test_an_override_that_cannot_be_merged_is_refused(manager):
    with pytest.raises(ApiError, match=r"spec.overrides\[0\].template: .*containerPort"):
        manager.api.create(unmergeable_cluster("west"))


@pytest.mark.history
def test_what_the_first_release_accepted_still_runs(ferry):
    ferry.binary = RELEASES[0].require().binary
    manager = start_manager(ferry)
    ray = job_of("ray.io/v1", "RayCluster", "ray", **ray_spec(enableInTreeAutoscaling=True))
    jobs = [mpi_job("mpi", restartPolicy="ExitCode"), interactive_ray_job("session"), ray]
    manager.api.create_all(jobs)
    cluster = manager.api.create(unmergeable_cluster("west"))
    ferry.binary = None
    manager.restart()

    manager.api.patch(cluster, {"spec": {"unschedulable": True}})
    manager.simulated_agent("east", nodes=4)
    for job in jobs:
        manager.wait_for_state(job, "Running")
        manager.api.patch(job, {"metadata": {"annotations": {HOLD: "true"}}})
        manager.wait_for_state(job, "Held")


def test_a_ray_group_has_no_replicas_unless_it_says_so(ferry):
    assert (
        pod_sets(ferry, job_of("ray.io/v1", "RayCluster", "a", **ray_spec()))["small"]["count"] == 0
    )


def test_the_autoscaler_is_charged_to_the_head(ferry):
    job = job_of("ray.io/v1", "RayCluster", "a", **ray_spec(enableInTreeAutoscaling=True))
    assert pod_sets(ferry, job)["head"]["requests"] == {"cpu": "1500m", "memory": "512Mi"}


def test_a_pod_level_limit_counts_only_where_no_container_asks(ferry):
    job = batch_job("a", cpu=1, resources={"limits": {"cpu": 100, "memory": "1Gi"}})
    assert pod_sets(ferry, job)["main"]["requests"] == {"cpu": "1", "memory": "1Gi"}


def test_a_pull_secret_may_lack_a_name(manager):
    job = batch_job("public", seconds=600, imagePullSecrets=[{"name": ""}])
    manager.wait_for_state(manager.api.create(job), "Running")


def test_a_running_train_job_has_no_condition_as_its_sdk_expects(manager):
    labels = {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}
    nodes = {"metadata": {"labels": labels}, "spec": {"template": template("node")}}
    job_set = {"spec": {"replicatedJobs": [{"name": "node", "template": nodes}]}}
    runtime = job_of(TRAINER, "ClusterTrainingRuntime", "torch", template=job_set)
    manager.api.create(runtime)
    job = manager.api.create(job_of(TRAINER, "TrainJob", "tune", runtimeRef={"name": "torch"}))
    assert "conditions" not in manager.wait_for_state(job, "Running")["status"]

    selector = "jobset.sigs.k8s.io/jobset-name=tune,jobset.sigs.k8s.io/replicatedjob-name in (node)"
    (pod,) = wait_until(lambda: manager.api.list("Pod", labelSelector=selector))
    assert pod["status"]["phase"] == "Running"
    assert pod["metadata"]["labels"]["batch.kubernetes.io/job-completion-index"] == "0"


def test_flags_reach_each_stage_of_a_job_set(ferry):
    manager = start_manager(ferry)
    manager.process_agent("east")

    def stage(name, **members):
        pod = template(restartPolicy="Never")
        pod["spec"]["containers"][0]["command"] = ["sh", "-c", f"echo {name} $SEED $(cat note.txt)"]
        return {"name": name, "template": {"spec": {"backoffLimit": 0, "template": pod}}, **members}

    stages = [stage("fetch"), stage("train", dependsOn=[{"name": "fetch", "status": "Complete"}])]
    job = job_of("jobset.x-k8s.io/v1alpha2", "JobSet", "stages", replicatedJobs=stages)
    flags = ["--env", "SEED=7", "--image", "other", "--cpu", "100m"]
    flags += ["--file", ferry.write("note.txt", "shipped")]
    manager.ferry("submit", "-f", ferry.write("job.yaml", job), *flags)
    for each in manager.wait_for_state(job, "Succeeded")["spec"]["replicatedJobs"]:
        (main,) = each["template"]["spec"]["template"]["spec"]["containers"]
        assert (main["image"], main["resources"]["requests"]["cpu"]) == ("other", "100m")
    logs = "".join(
        manager.api.request("GET", f"{url('Pod', pod['metadata']['name'])}/log").text
        for pod in manager.api.list("Pod")
    )
    assert sorted(logs.splitlines()) == ["fetch 7 shipped", "train 7 shipped"]


def test_a_deployment_is_described_without_replicas_and_refused_if_paused(manager):
    labels = {"app": "web"}
    template = batch_job("web")["spec"]["template"] | {"metadata": {"labels": labels}}
    del template["spec"]["restartPolicy"]
    spec = {"selector": {"matchLabels": labels}, "template": template}
    web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
    with pytest.raises(ApiError, match="makes no pods"):
        manager.api.create(web | {"spec": spec | {"paused": True}})
    manager.api.create(web | {"spec": spec})
    assert "1 desired" in manager.kubectl("describe", "deployment", "web").stdout
