"""What the end-to-end tests are written on.

    from harness import default_queues, pytorch_job

    def test_a_job_succeeds(ferry):  # or module_ferry, in a fixture that a file shares
        manager = ferry.manager()
        manager.api.create_all(default_queues(cpu=8))
        manager.simulated_agent("east")  # or process_agent, kubernetes_agent
        job = manager.api.create(pytorch_job("train"))
        manager.wait_for_state(job, "Succeeded")
        assert "train" in manager.kubectl("get", "pytorchjobs").stdout
        assert "nope" in manager.ferry("get", "nope", check=False).stderr

    def test_on_kubernetes(ferry):
        cluster = ferry.cluster()  # a real, emptied kube-apiserver
        cluster.add_node("node-0", cpu=4)
        cluster.start_workloads()  # scheduler, Job controller, kubelet and operators
        ...
        manager.kubernetes_agent("east", cluster)
        cluster.kubelet.finish(cluster.wait_for_pods(job, count=2))

replicas.py shows how to run several managers on one cluster.

Afterwards each ferry daemon must exit 0 on SIGTERM, no sanitizer may have spoken, and whatever is
left is killed. Mark a test that reads SHARED with @pytest.mark.shared.
"""

from .api import Api, ApiError, Response, url
from .cluster import Cluster
from .ferry import Ferry
from .manager import Agent, Manager
from .objects import (
    annotation,
    batch_job,
    cluster_queue,
    cluster_set,
    condition,
    default_queues,
    job_set,
    local_queue,
    namespace,
    node,
    pod,
    priority_class,
    python_command,
    pytorch_job,
    resource_flavor,
    stage,
    state,
)
from .processes import free_port, is_running
from .tools import ROOT, SHARED, ferry_binary, require_tool
from .waiting import stays, wait_until

__all__ = [
    "ROOT", "SHARED", "Agent", "Api", "ApiError", "Cluster", "Ferry", "Manager", "Response",
    "annotation", "batch_job", "cluster_queue", "cluster_set", "condition", "default_queues",
    "ferry_binary", "free_port", "is_running", "job_set", "local_queue", "namespace", "node",
    "pod", "priority_class", "python_command", "pytorch_job", "require_tool", "resource_flavor",
    "stage", "state", "stays", "url", "wait_until",
]  # fmt: skip
