"""An attached cluster that drops managedBy, or whose controller ignores it, runs no second copy."""

import contextlib
import functools
import itertools
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml

from attached import event_reasons, start_manager, wait_for_origin, wait_for_placement
from doctor import troubles, wait_for_trouble
from harness import (
    ROOT,
    Api,
    ApiError,
    batch_job,
    condition,
    crds,
    default_queues,
    pytorch_job,
    url,
    wait_until,
)

QUEUE = {"kueue.x-k8s.io/queue-name": "default"}
TRAINER = ("trainer.kubeflow.org", "v1alpha1")
OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def example(path, name, seconds=1000):
    """The documents of an example, of which the last is a job."""
    *others, job = yaml.safe_load_all((ROOT / "deploy/examples" / path).read_text())
    annotations = {"ferry.dev/simulated-seconds": str(seconds)}
    job["metadata"] = {"name": name, "labels": dict(QUEUE), "annotations": annotations}
    return [*others, job]


def definition(group, version, kind, spec=OPEN):
    schema = {"type": "object", "properties": {"spec": spec, "status": OPEN}}
    found = crds.job_kind(group, version, kind)
    [served] = (v for v in found["spec"]["versions"] if v["name"] == version)
    served = served | {"storage": True, "schema": {"openAPIV3Schema": schema}}
    scope = "Cluster" if kind.startswith("Cluster") else "Namespaced"
    return found | {"spec": found["spec"] | {"scope": scope, "versions": [served]}}


def having(**properties):
    return {"type": "object", "properties": properties}


def mpi_jobs(**more):
    policy = having(suspend={"type": "boolean"}, **more)
    spec = having(mpiReplicaSpecs=OPEN, slotsPerWorker={"type": "integer"}, runPolicy=policy)
    return definition("kubeflow.org", "v2beta1", "MPIJob", spec)


@pytest.fixture(scope="module")
def site(module_ferry):
    home = module_ferry.cluster()
    crds.install(
        home.api,
        definition(*TRAINER, "TrainJob"),
        definition(*TRAINER, "ClusterTrainingRuntime"),
        definition("kubeflow.org", "v1", "JAXJob"),
        mpi_jobs(),
    )
    manager = start_manager(module_ferry, home)
    home.api.create_all([*default_queues(), example("train-job.yaml", "unused")[0]])
    manager.simulated_agent("east", resources="cpu=100,memory=1Ti")
    wait_until(lambda: is_taken(home, batch_job("probe", queue="default")))
    return SimpleNamespace(home=home, manager=manager)


def is_taken(home, job):
    return "multikueue" in str(home.api.create(job, dryRun="All")["spec"])


def refusal(home, job):
    def refused():
        try:
            home.api.create(job, dryRun="All")
        except ApiError as error:
            return error.status == 403 and error.response.json()["message"]
        return None

    return wait_until(refused, "a refusal")


def is_suspended(job):
    return job["spec"].get("runPolicy", job["spec"]).get("suspend")


@pytest.mark.parametrize(
    ("path", "end"), [("train-job.yaml", "Complete"), ("kinds/jax-job.yaml", "Succeeded")]
)
def test_an_origin_whose_controller_may_ignore_the_field_is_never_unsuspended(site, path, end):
    api = site.home.api
    job = api.create(example(path, "once", seconds=2)[-1])
    version = job["metadata"]["resourceVersion"]
    with api.watch(url(job, collection=True), resourceVersion=version) as events:
        wait_for_placement(site.home, job, "east")
        resume = {"suspend": False}
        api.patch(job, {"spec": {"runPolicy": resume} if "runPolicy" in job["spec"] else resume})
        for event in events:
            assert is_suspended(event["object"])
            if condition(event["object"], end):
                break

    # Such a controller also writes its own status.
    theirs = {"type": "Suspended", "status": "True", "reason": "Suspended"}
    api.patch(job, {"status": {"conditions": [theirs]}}, "status")
    assert is_suspended(wait_for_origin(site.home, job, end))


def test_an_origin_whose_status_a_controller_keeps_writing_is_suspended(site):
    """As an operator does that is older than its CRD."""
    api = site.home.api
    job = api.create(pytorch_job("contested", queue="default", seconds=1000))
    assert not is_suspended(wait_for_origin(site.home, job, "Running"))
    counts = itertools.count(10)

    def overwrite():
        theirs = {"replicaStatuses": {"Worker": {"active": next(counts)}}}
        return is_suspended(api.patch(job, {"status": theirs}, "status"))

    wait_until(overwrite)
    wait_until(lambda: "Contested" in event_reasons(site.home, job))
    site.manager.wait_for_state(job, "Running")


def test_a_crd_without_the_field_is_refused_and_named_until_it_is_upgraded(site):
    home, [job] = site.home, example("kinds/mpi-job.yaml", "mpi")
    message = refusal(home, job)
    assert "drops spec.runPolicy.managedBy from every MPIJob" in message
    assert "MPI Operator 0.6" in message
    path = site.manager.owner.write("mpi.yaml", job)
    assert "MPI Operator 0.6" in site.manager.ferry("submit", "-f", path, check=False).stderr
    [trouble] = troubles(site.manager)
    assert trouble.startswith("fault: the cluster drops spec.runPolicy.managedBy from every MPIJob")

    upgraded = mpi_jobs(managedBy={"type": "string"})
    home.api.patch(upgraded, {"spec": upgraded["spec"]})
    wait_until(lambda: is_taken(home, job))
    assert not troubles(site.manager)
    home.api.create(job)
    wait_until(lambda: not is_suspended(home.api.get(job)))

    # After a downgrade, only `suspend` keeps the operator from a job that runs on a worker.
    home.api.patch(upgraded, {"spec": mpi_jobs()["spec"]})
    wait_until(lambda: is_suspended(home.api.get(job)))
    site.manager.wait_for_state(job, "Running")


def test_a_job_that_lost_the_field_is_told_so(site):
    """It stands for one that was created before the probe had noticed, or by the first release."""
    api = site.home.api
    labels = QUEUE | {"ferry.dev/managed": "true", "ferry.dev/probe": "true"}
    job = batch_job("lost", labels=labels, spec={"suspend": True})
    # The manager's own writes pass by the webhook.
    manager_account = Api.from_kubeconfig(site.home.chart_kubeconfig("manager"))
    manager_account.create(job, fieldManager="ferry-dispatcher")
    [event] = wait_until(lambda: api.list("Event", fieldSelector="involvedObject.name=lost"))
    assert "spec.managedBy" in event["message"]
    assert "Kubernetes 1.32" in event["message"]
    assert "webhook" not in event["message"]


@contextlib.contextmanager
def without_job_managed_by(home):
    def launch(original, *command):
        original(*command, "--feature-gates=JobManagedBy=false")

    home.stop_api_server()
    try:
        with mock.patch.object(home.plane, "launch", functools.partial(launch, home.plane.launch)):
            home.start_api_server()
        yield
    finally:
        home.stop_api_server()
        home.start_api_server()


def test_a_server_without_the_feature_gate_has_its_jobs_refused_and_no_other_kind(site):
    home, job = site.home, batch_job("gated", queue="default")
    with without_job_managed_by(home):
        assert "drops spec.managedBy from every Job" in refusal(home, job)
        wait_for_trouble(
            site.manager, "Kubernetes 1.32 or later, with the feature gate JobManagedBy"
        )
        assert is_taken(home, example("kinds/jax-job.yaml", "other")[-1])
    wait_until(lambda: is_taken(home, job))
