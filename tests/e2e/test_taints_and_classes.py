"""Jobs start on a real cluster whose taints and priority classes would let their pods in."""

import pytest

from harness import batch_job, default_queues, pytorch_job, url, wait_until


@pytest.fixture(scope="module")
def site(module_ferry):
    worker = module_ferry.cluster()
    taint = {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"}
    worker.add_node("gpu-0", gpu=8, taints=[taint])
    worker.start_workloads()
    manager = module_ferry.manager()
    manager.api.create_all(default_queues(cpu=100, gpu=100))
    manager.kubernetes_agent("east", worker, kubeconfig=worker.chart_kubeconfig("agent"))
    return manager, worker


def why(manager, job):
    return manager.api.get(f"{url(job)}/details")["why"]


def test_only_pods_that_ask_for_a_gpu_are_bound_to_a_node_with_its_taint(site):
    manager, worker = site
    job = manager.api.create(pytorch_job("train", gpu=1))
    manager.wait_for_state(job, "Running")
    assert {pod["spec"]["nodeName"] for pod in worker.wait_for_pods(job, 2)} == {"gpu-0"}
    assert "tolerations" not in str(manager.api.get(job)["spec"])
    plain = manager.api.create(batch_job("plain"))
    assert "taint that is not tolerated" in why(manager, plain)["summary"]


def test_a_built_in_priority_class_needs_no_object(site):
    manager, worker = site
    job = batch_job("critical", gpu=1, priorityClassName="system-cluster-critical")
    [pod] = worker.wait_for_pods(manager.api.create(job), 1)
    [attempt] = manager.api.get(f"{url(job)}/details")["attempts"]
    assert attempt["placement"]["priority"] == pod["spec"]["priority"]


def test_a_pod_that_names_its_node_passes_its_taint(site):
    manager, _ = site
    manager.wait_for_state(manager.api.create(batch_job("pinned", nodeName="gpu-0")), "Running")


def test_a_runtime_class_brings_its_tolerations_and_its_node_selector(site):
    manager, worker = site
    name = worker.namespace
    job = manager.api.create(batch_job("sandboxed", runtimeClassName=name))
    assert "taint that is not tolerated" in why(manager, job)["summary"]
    scheduling = {"tolerations": [{"operator": "Exists"}], "nodeSelector": {"sandbox": "yes"}}
    own = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": name}}
    own |= {"handler": "runsc", "scheduling": scheduling}
    worker.api.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", own)
    wait_until(lambda: "outside the node selector" in str(why(manager, job)))
    worker.api.patch(url("Node", "gpu-0"), {"metadata": {"labels": {"sandbox": "yes"}}})
    manager.wait_for_state(job, "Running")


def test_a_priority_class_that_only_a_worker_has_takes_the_job_there(site):
    manager, worker = site
    name = worker.namespace
    job = manager.api.create(batch_job("local-class", gpu=1, priorityClassName=name))
    assert f"PriorityClass {name} does not exist" in why(manager, job)["summary"]
    manager.simulated_agent("other")
    assert why(manager, job)["verdict"] == "Never"

    own = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": 7}
    worker.api.create(own | {"metadata": {"name": name}})
    [pod] = worker.wait_for_pods(job, 1)
    assert pod["spec"]["priority"] == 7
    [attempt] = wait_until(lambda: manager.api.get(f"{url(job)}/details")["attempts"])
    assert (attempt["cluster"], attempt["placement"]["priority"]) == ("east", 0)
