"""A real worker control plane's warnings and lost pods, as a user of the manager sees them."""

from types import SimpleNamespace

import pytest

from harness import (
    batch_job,
    default_queues,
    local_queue,
    namespace,
    pod,
    pod_status,
    url,
    wait_until,
)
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
    return job, running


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


def table_row(kubectl, running):
    return kubectl("get", "pod", running["metadata"]["name"], "--no-headers").stdout.split()[1:3]


@pytest.mark.parametrize(("code", "reason"), [(0, None), (1, None), (137, "OOMKilled")])
def test_a_sidecar_that_is_killed_with_its_pod_is_not_blamed(site, code, reason):
    sidecar = {"name": "proxy", "image": "example.test/proxy:1", "restartPolicy": "Always"}
    job, (running,) = start(site, f"escorted-{code}", initContainers=[sidecar])
    wait_until(lambda: table_row(site.manager.kubectl, running) == ["2/2", "Running"])
    site.worker.kubelet.write_log(running, "Traceback\n", "main")

    def end(current):
        """The sidecar ends in the same second, or later."""
        lists = "initContainerStatuses", "containerStatuses"
        pod_status.end_container(current["status"]["initContainerStatuses"][0], 2)
        pod_status.end(current, code, reason)
        proxy, main = (current["status"][each][0]["state"]["terminated"] for each in lists)
        proxy["finishedAt"] = "2099-01-01T00:00:00Z" if reason else main["finishedAt"]

    site.worker.kubelet.update(running, end)
    site.manager.wait_for_state(job, "Failed" if code else "Succeeded")
    assert table_row(site.manager.kubectl, running) == table_row(site.worker.kubectl, running)
    attempt = attempt_of(site, job)
    assert attempt["pods"][0]["exitCode"] == code
    assert attempt.get("firstFailure", {}).get("exitCode", 0) == code
    if code:
        wait_until(lambda: attempt_of(site, job)["pods"][0].get("logKept"))
        site.worker.kubelet.remove(running)
        wait_until(lambda: not site.worker.pods(job))
        assert "Traceback" in site.manager.ferry("logs", job["metadata"]["name"]).stdout
    site.manager.api.delete(job)


def test_a_field_that_the_worker_drops_is_told_of(site):
    job, _ = start(site, "novel", spec={"fromALaterRelease": True})
    wait_until(lambda: 'unknown field "spec.fromALaterRelease"' in why(site, job))
    site.manager.api.delete(job)


def test_warnings_about_a_jobs_pods_and_children_arrive_but_no_strangers(site):
    job, (own,) = start(site, "warned")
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
    warn(site, own, "FailedMount", "volume data is \x1b[31mgone")
    wait_until(lambda: "of a descendant" in why(site, job) and "FailedMount" in why(site, job))
    described = site.manager.ferry("describe", "warned").stdout
    assert "Job/grandchild" in described and "NotOurs" not in described
    assert "\x1b" not in described + why(site, job)
    assert "FailedMount" in site.manager.kubectl("describe", "pod", own["metadata"]["name"]).stdout

    for number in range(40):
        warn(site, own, f"Noise{number}", "x" * 3000)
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


def test_placeholders_give_way_only_to_pods_that_may_preempt_them(site):
    def priority_class(name, value, **members):
        kind = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"}
        return kind | {"metadata": {"name": name}, "value": value} | members

    classes = [priority_class("filler", -10), priority_class("meek", 5, preemptionPolicy="Never")]
    site.worker.apply(classes)
    site.manager.api.create_all(classes)
    fillers = [
        site.worker.api.create(pod(f"filler-{n}", nodeName=n, cpu=7, priorityClassName="filler"))
        for n in NODES
    ]
    # The agent has seen the placeholders once it has seen a later pod.
    fillers.append(site.worker.api.create(pod("marker", nodeName=NODES[0], memory="1Gi")))
    wait_until(lambda: site.agent.worker_cluster()["status"]["free"]["memory"] == "95Gi")
    job, _ = start(site, "bold", cpu=4)
    meek = site.manager.api.create(batch_job("meek", cpu=5, priorityClassName="meek"))
    assert "Not now" in why(site, meek)
    for item in filter(site.worker.api.find, fillers):
        site.worker.api.delete(item)
    site.manager.wait_for_state(meek, "Running")
    for item in (job, meek):
        site.manager.api.delete(item)


def test_an_agent_that_may_not_list_events_still_runs_jobs(site):
    def set_events_verbs(verbs):
        role = site.worker.api.list("Role", "default")[0]
        for rule in role["rules"]:
            if rule["resources"] == ["events"]:
                rule["verbs"] = verbs
        site.worker.api.patch(role, {"rules": role["rules"]})

    set_events_verbs(["get"])
    site.agent.restart()
    wait_until(lambda: "not shown this cluster's warnings" in site.agent.log_path.read_text())
    job, pods = start(site, "unwarned")
    site.worker.kubelet.finish(pods)
    site.manager.wait_for_state(job, "Succeeded")
    set_events_verbs(["list", "watch"])


def test_a_pod_on_a_dead_node_is_not_shown_running_and_is_the_first_failure(site):
    final = {"spec": {"backoffLimit": 1}, "annotations": {"ferry.dev/max-recoveries": "0"}}
    job, (peer, lost) = start(site, "stranded", pods=2, cpu=5, **final)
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

    # What the pod collector does for a deleted node. It goes first, or the agent might beat it.
    collected = {"type": "DisruptionTarget", "status": "True", "reason": "DeletionByPodGC"}
    status = {"phase": "Failed", "conditions": [collected | {"message": "no such node"}]}
    site.worker.api.patch(lost, {"status": status}, "status")
    site.worker.api.delete(node)
    site.worker.kubelet.reap_pods = True
    site.manager.wait_for_state(job, "Failed")
    expected = f"pod {name} on node {node['metadata']['name']} was ended by its cluster"
    wait_until(lambda: f"{expected} (DeletionByPodGC): no such node" in why(site, job))
