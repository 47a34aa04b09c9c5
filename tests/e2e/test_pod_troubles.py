"""A real worker control plane's warnings and lost pods, as a user of the manager sees them."""

from types import SimpleNamespace

import pytest

from harness import batch_job, default_queues, local_queue, namespace, url, wait_until
from harness.stand_in import timestamp

NODES = ("node-0", "node-1", "node-2")
STRICT = "strict"


@pytest.fixture(scope="module")
def site(module_ferry):
    worker = module_ferry.cluster()
    strict = f"{worker.namespace}-{STRICT}"
    worker.api.create(namespace(strict, {"pod-security.kubernetes.io/enforce": "restricted"}))
    for name in NODES:
        worker.add_node(name)
    worker.start_scheduler()
    worker.start_job_controller()
    worker.start_kubelet()
    manager = module_ferry.manager()
    manager.api.create_all([*default_queues(), namespace(strict), local_queue(namespace=strict)])
    spaces = ["default", strict]
    rights = worker.chart_kubeconfig("agent", {"namespaces": spaces})
    agent = manager.kubernetes_agent("east", worker, namespaces=spaces, kubeconfig=rights)
    return SimpleNamespace(worker=worker, manager=manager, agent=agent, strict=strict)


def attempt_of(site, job):
    return site.manager.api.get(f"{url(job)}/details")["attempts"][0]


def why(site, job):
    metadata = job["metadata"]
    return site.manager.ferry("why", "-n", metadata["namespace"], metadata["name"]).stdout


def warn(site, about, reason, message):
    metadata = about["metadata"]
    subject = {"apiVersion": about["apiVersion"], "kind": about["kind"]}
    subject |= {key: metadata[key] for key in ("namespace", "name", "uid")}
    event = {"apiVersion": "v1", "kind": "Event", "metadata": {"generateName": "warning-"}}
    event |= {"involvedObject": subject, "type": "Warning", "reason": reason, "message": message}
    site.worker.api.create(event | {"lastTimestamp": timestamp(), "count": 1})


def start(site, name, pods=1, **options):
    job = site.manager.api.create(batch_job(name, pods=pods, **options))
    running = site.worker.wait_for_pods(job, pods)
    site.manager.wait_for_state(job, "Running")
    return job, [pod | {"apiVersion": "v1", "kind": "Pod"} for pod in running]


def test_a_pod_security_denial_is_the_reason_for_a_start_timeout(site):
    east = site.agent.worker_cluster()
    site.manager.api.patch(east, {"spec": {"startTimeout": "8s"}})
    job = site.manager.api.create(batch_job("denied", namespace=site.strict))
    site.manager.wait_for_state(job, "Placed")
    site.manager.api.patch(east, {"spec": {"startTimeout": "10m"}})
    wait_until(lambda: attempt_of(site, job)["reason"] == "StartTimeout")
    message = attempt_of(site, job)["message"]
    assert "violates PodSecurity" in message and "nodes" not in message
    assert "FailedCreate on Job denied" in why(site, job)
    for tool in (site.manager.ferry, site.manager.kubectl):
        assert "FailedCreate" in tool("describe", "job", "denied", "-n", site.strict).stdout
    site.manager.api.delete(job)


def test_warnings_about_a_jobs_pods_and_children_arrive_but_no_strangers(site):
    job, (pod,) = start(site, "warned")
    mirror = site.worker.api.get(job)

    def child_of(owner, name):
        child = batch_job(name, spec={"suspend": True})
        if owner:
            reference = {key: owner["metadata"][key] for key in ("name", "uid")}
            child["metadata"]["ownerReferences"] = [
                reference | {"apiVersion": "batch/v1", "kind": "Job"}
            ]
        return site.worker.api.create(child)

    warn(site, child_of(None, "warned-stranger"), "NotOurs", "of a namesake")
    warn(site, child_of(child_of(mirror, "child"), "grandchild"), "Throttled", "of a descendant")
    warn(site, pod, "FailedMount", "volume data is \x1b[31mgone")
    wait_until(lambda: "of a descendant" in why(site, job) and "FailedMount" in why(site, job))
    described = site.manager.ferry("describe", "warned").stdout
    assert "Job/grandchild" in described and "NotOurs" not in described
    assert "\x1b" not in described + why(site, job)
    assert "FailedMount" in site.manager.kubectl("describe", "pod", pod["metadata"]["name"]).stdout

    for number in range(40):
        warn(site, pod, f"Noise{number}", "x" * 3000)
    wait_until(lambda: "Noise39" in why(site, job))
    warnings = attempt_of(site, job)["warnings"]
    assert len(warnings) == 32 and max(len(warning["message"]) for warning in warnings) < 1024
    site.manager.api.delete(job)


def test_a_pod_that_fails_and_goes_while_the_manager_is_down_is_the_first_failure(site):
    job, (peer, culprit) = start(site, "brittle", pods=2)
    site.manager.stop()
    site.worker.kubelet.finish([culprit], 7)
    site.worker.api.delete(culprit)
    wait_until(lambda: not site.worker.api.find(culprit) and not site.worker.api.find(peer))
    site.manager.start()
    site.manager.wait_for_state(job, "Failed")
    name, node = culprit["metadata"]["name"], culprit["spec"]["nodeName"]
    assert f"pod {name} on node {node} exited with code 7" in why(site, job)


def test_a_pod_on_a_dead_node_is_not_shown_running_and_is_the_first_failure(site):
    job, (peer, lost) = start(site, "stranded", pods=2, cpu=5, spec={"backoffLimit": 1})
    name, node = lost["metadata"]["name"], site.worker.api.get("Node", lost["spec"]["nodeName"])

    def shows(word):
        return site.manager.kubectl("get", "pod", name, "--no-headers").stdout.split()[1:3] == word

    def set_ready(status):
        conditions = [{"type": "Ready", "status": status}]
        site.worker.api.patch(node, {"status": {"conditions": conditions}}, "status")

    site.worker.kubelet.reap_pods = False
    set_ready("Unknown")
    wait_until(lambda: shows(["0/1", "NodeNotReady"]))
    set_ready("True")
    wait_until(lambda: shows(["1/1", "Running"]))
    assert "firstFailure" not in attempt_of(site, job)

    set_ready("Unknown")
    wait_until(lambda: shows(["0/1", "NodeNotReady"]))
    site.worker.kubelet.finish([peer], 1)
    site.worker.api.delete(lost)
    wait_until(lambda: shows(["0/1", "Terminating"]))
    assert "Terminating" in site.manager.ferry("describe", "stranded").stdout

    # What the pod collector does once the node has been deleted.
    site.worker.api.delete(node)
    collected = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
    status = {"phase": "Failed", "conditions": [collected | {"message": "no such node"}]}
    site.worker.api.patch(lost, {"status": status}, "status")
    site.worker.kubelet.reap_pods = True
    site.manager.wait_for_state(job, "Failed")
    expected = f"pod {name} on node {node['metadata']['name']} was ended by its cluster"
    wait_until(lambda: f"{expected} (DeletionByPodGC): no such node" in why(site, job))
