"""The Python `kubernetes` client against the built-in API."""

import pytest

from harness import default_queues, pytorch_job

kubernetes = pytest.importorskip("kubernetes")
models = kubernetes.client
PYTORCH = ("kubeflow.org", "v1", "default", "pytorchjobs")


@pytest.fixture(scope="module")
def client(module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    with kubernetes.config.new_client_from_config(str(manager.kubeconfig)) as connection:
        yield connection


def watch_until(done, function, *arguments):
    """The types of the events up to the first whose object is done."""
    types = []
    for event in kubernetes.watch.Watch().stream(function, *arguments, timeout_seconds=90):
        types.append(event["type"])
        if done(event["object"]):
            return types
    raise AssertionError(f"the watch ended after {types}")


def test_typed_job(client):
    batch = models.BatchV1Api(client)
    containers = [models.V1Container(name="main", image="busybox", command=["true"])]
    pod = models.V1PodSpec(restart_policy="Never", containers=containers)
    job = models.V1Job(
        metadata=models.V1ObjectMeta(generate_name="typed-"),
        spec=models.V1JobSpec(template=models.V1PodTemplateSpec(spec=pod)),
    )
    name = batch.create_namespaced_job("default", job).metadata.name
    assert name.startswith("typed-")
    types = watch_until(
        lambda job: job.status and job.status.succeeded, batch.list_namespaced_job, "default"
    )
    assert types[0] == "ADDED"
    assert batch.read_namespaced_job_status(name, "default").status.completion_time

    batch.patch_namespaced_job(name, "default", {"metadata": {"labels": {"a": "1"}}})
    operations = [{"op": "add", "path": "/metadata/labels/b", "value": "2"}]
    patched = batch.patch_namespaced_job(name, "default", operations)
    patched.metadata.labels["c"] = "3"
    batch.replace_namespaced_job(name, "default", patched)
    assert len(batch.list_job_for_all_namespaces(label_selector="a=1,b=2,c=3").items) == 1
    events = models.CoreV1Api(client).list_namespaced_event("default").items
    assert name in {event.involved_object.name for event in events}

    assert batch.delete_namespaced_job(name, "default").status == "Success"
    with pytest.raises(models.ApiException) as refusal:
        batch.read_namespaced_job(name, "default")
    assert refusal.value.status == 404


def test_custom_objects(client):
    custom = models.CustomObjectsApi(client)
    custom.create_namespaced_custom_object(*PYTORCH, pytorch_job("train"))

    def succeeded(job):
        conditions = job.get("status", {}).get("conditions", [])
        return any(c["type"] == "Succeeded" and c["status"] == "True" for c in conditions)

    watch_until(succeeded, custom.list_namespaced_custom_object, *PYTORCH)
    assert succeeded(custom.get_namespaced_custom_object_status(*PYTORCH, "train"))
    custom.patch_namespaced_custom_object(*PYTORCH, "train", {"metadata": {"labels": {"a": "1"}}})
    operations = [{"op": "replace", "path": "/metadata/labels/a", "value": "2"}]
    patched = custom.patch_namespaced_custom_object(*PYTORCH, "train", operations)
    assert patched["metadata"]["labels"] == {"a": "2"}
    custom.delete_collection_namespaced_custom_object(*PYTORCH, label_selector="a=2")
    assert custom.list_namespaced_custom_object(*PYTORCH)["items"] == []


def test_discovery_and_the_dynamic_client(client, tmp_path):
    assert models.VersionApi(client).get_code().major == "1"
    assert models.CoreApi(client).get_api_versions().versions == ["v1"]
    assert "batch" in {group.name for group in models.ApisApi(client).get_api_versions().groups}
    assert "jobs" in {row.name for row in models.BatchV1Api(client).get_api_resources().resources}

    dynamic = kubernetes.dynamic.DynamicClient(client, cache_file=str(tmp_path / "discovery"))
    namespaces = dynamic.resources.get(api_version="v1", kind="Namespace")
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "team"}}
    namespaces.server_side_apply(body=body, field_manager="test")
    assert models.CoreV1Api(client).read_namespace("team").status.phase == "Active"


def test_pods_fit_the_typed_models(client):
    job = pytorch_job("typed-pods", seconds=3600)
    models.CustomObjectsApi(client).create_namespaced_custom_object(*PYTORCH, job)
    core = models.CoreV1Api(client)
    watch_until(
        lambda pod: pod.metadata.name == "typed-pods-worker-0", core.list_namespaced_pod, "default"
    )
    pod = core.read_namespaced_pod_status("typed-pods-worker-0", "default")
    assert (pod.spec.node_name, pod.status.container_statuses[0].ready) == ("node-0", True)
    assert "started" in core.read_namespaced_pod_log("typed-pods-worker-0", "default")
