"""Pods and logs from a real worker control plane, through an attached manager."""

from types import SimpleNamespace

import pytest

from attached import start_agent, start_manager, wait_for_webhook
from harness import batch_job, default_queues, url, wait_until


@pytest.fixture(scope="module")
def site(module_ferry):
    home, worker = module_ferry.cluster(), module_ferry.cluster()
    worker.add_node("node-0")
    worker.start_scheduler()
    worker.start_job_controller()
    worker.start_kubelet(run_pods=False)
    manager = start_manager(module_ferry, home)
    home.api.create_all(default_queues())
    start_agent(manager, "east", worker)
    wait_for_webhook(home, batch_job("probe", queue="default"))
    return SimpleNamespace(home=home, worker=worker, manager=manager)


def bound_pod(site, job):
    site.home.api.create(job)
    return wait_until(lambda: [p for p in site.worker.pods(job) if p["spec"].get("nodeName")])[0]


def report(site, pod, phase, *, init=None, **main):
    """Writes what a kubelet would. `main` and `init` are members of a container's status."""
    base = {"image": "example.test/train:1", "imageID": "", "ready": False, "restartCount": 0}
    status = {"phase": phase, "containerStatuses": [base | {"name": "main"} | main]}
    if init:
        status["initContainerStatuses"] = [base | {"name": "fetch"} | init]
    site.worker.api.patch(pod, {"status": status | {"podIP": "10.0.0.7"}}, "status")


def wait_for_row(site, pod, *cells):
    """Waits for READY, STATUS and RESTARTS, and returns the whole line of `-o wide`."""
    name = pod["metadata"]["name"]

    def shown():
        line = site.manager.kubectl("get", "pod", name, "-o", "wide", "--no-headers").stdout
        assert tuple(line.split()[1:4]) == cells, line
        return line

    return wait_until(shown, f"{name} to show {cells}")


def test_the_workers_warnings_are_shown(site):
    pod = bound_pod(site, batch_job("troubled", queue="default"))
    name = pod["metadata"]["name"]
    pulling = {"reason": "ImagePullBackOff", "message": "no such image"}
    report(site, pod, "Pending", state={"waiting": pulling})
    line = wait_for_row(site, pod, "0/1", "ImagePullBackOff", "0")
    assert line.split(None, 8)[5:] == ["east", "10.0.0.7", "node-0", "no such image\n"]
    event = site.manager.kubectl("describe", "pod", name).stdout.splitlines()[-1].split()
    assert (event[:2], event[-3:]) == (["Warning", "ImagePullBackOff"], ["no", "such", "image"])

    killed = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
    backing_off = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}}
    report(site, pod, "Running", state=backing_off, lastState=killed, restartCount=1)
    assert "code 137 (OOMKilled)" in wait_for_row(site, pod, "0/1", "CrashLoopBackOff", "1")
    running = {"state": {"running": {}}, "lastState": killed, "restartCount": 2}
    report(site, pod, "Running", **running)
    wait_for_row(site, pod, "0/1", "Running", "2")
    report(site, pod, "Running", ready=True, **running)
    assert "OOMKilled" in wait_for_row(site, pod, "1/1", "Running", "2")

    site.worker.kubelet.write_log(pod, "one\ntwo\n")
    assert site.manager.kubectl("logs", "job/troubled", "--tail=1").stdout == "two\n"
    site.manager.kubectl("logs", name, "-p", "--timestamps", "--since-time=2030-01-01T00:00:00Z")
    wanted = {"previous": "true", "timestamps": "true", "sinceTime": "2030-01-01T00:00:00Z"}
    assert site.worker.kubelet.last_log_query.items() >= wanted.items()
    assert "job-troubled-" in site.manager.kubectl("get", "workloads").stdout


def test_the_log_of_a_failed_init_container_outlives_its_pod(site):
    fetch = {"name": "fetch", "image": "example.test/fetch:1"}
    long_name = "n" * 63  # so the Job controller's name for the pod does not start with it
    job = batch_job(long_name, queue="default", initContainers=[fetch])
    pod = bound_pod(site, job)
    site.worker.kubelet.write_log(pod, "no such bucket\n")
    failed = {"state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
    report(site, pod, "Failed", init=failed, state={"waiting": {"reason": "PodInitializing"}})
    details = f"{url(job)}/details"
    wait_until(lambda: site.manager.api.get(details)["attempts"][0]["pods"][0].get("logKept"))
    site.manager.wait_for_state(job, "Failed")
    site.worker.api.delete(pod)
    wait_until(lambda: not site.worker.api.find(pod))

    (served,) = site.manager.api.list("Pod", labelSelector=f"job-name={long_name}")
    assert served["metadata"]["annotations"]["ferry.dev/remote-name"] == pod["metadata"]["name"]
    wait_for_row(site, served, "0/1", "Init:OOMKilled", "0")
    name = served["metadata"]["name"]
    assert site.manager.kubectl("logs", name, "-c", "fetch").stdout == "no such bucket\n"
    assert site.manager.ferry("logs", long_name, "--no-prefix").stdout == "no such bucket\n"


def test_a_pod_that_finds_no_node_says_why(site):
    rule = {"labelSelector": {"matchLabels": {"no": "such"}}, "topologyKey": "zone"}
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}
    site.home.api.create(batch_job("lonely", queue="default", affinity=affinity))

    def warning():
        described = site.manager.kubectl("describe", "pods", "-l", "job-name=lonely").stdout
        return "FailedScheduling" in described and "pod affinity rules" in described

    wait_until(warning)


def test_a_crash_loops_log_outlives_the_pod_that_its_controller_deletes(site):
    job = batch_job(
        "looping", queue="default", restart_policy="OnFailure", spec={"backoffLimit": 2}
    )
    pod = bound_pod(site, job)
    site.worker.kubelet.write_log(pod, "bad checkpoint\n")
    crashed = {"lastState": {"terminated": {"exitCode": 1, "reason": "Error"}}}
    waiting = {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 10s"}}
    report(site, pod, "Running", state=waiting, restartCount=1, **crashed)
    kept = "SELECT 1 FROM log_tails WHERE text GLOB '2*Z bad checkpoint' || char(10)"
    wait_until(lambda: site.manager.query(kept))

    site.worker.kubelet.reap_pods = False
    report(site, pod, "Running", state={"running": {}}, restartCount=2, **crashed)
    wait_until(lambda: "deletionTimestamp" in site.worker.api.get(pod)["metadata"])
    site.worker.api.delete(pod, gracePeriodSeconds=0)
    site.worker.kubelet.reap_pods = True
    site.manager.wait_for_state(job, "Failed")
    wait_for_row(site, pod, "0/1", "Error", "1")
    assert site.manager.kubectl("logs", "job/looping").stdout == "bad checkpoint\n"
