"""What an attached manager writes on its origins, and what it makes of that when it starts."""

import contextlib
import json
import re
import shutil
import signal
from types import SimpleNamespace

import pytest

from attached import event_reasons, set_hold, start_manager, wait_for_origin, wait_for_webhook
from harness import (
    ApiError,
    annotation,
    batch_job,
    default_queues,
    free_port,
    url,
    wait_until,
)

RECORD = "ferry.dev/record"
ADMISSION = "admissionregistration.k8s.io/v1"
LASTING = {"ferry.dev/simulated-seconds": "3600"}


@pytest.fixture(scope="module")
def site(module_ferry):
    home = module_ferry.cluster()
    port = free_port()
    manager = start_manager(
        module_ferry, home, "--webhook-url", f"https://localhost:{port}", port=port
    )
    home.api.create_all(default_queues())
    agent = manager.simulated_agent("east")
    wait_for_webhook(home, batch_job("probe", queue="default"))
    return SimpleNamespace(home=home, manager=manager, agent=agent)


def count_lists_of_jobs(home):
    pattern = r'^apiserver_request_total\{.*resource="jobs",scope="cluster".*verb="LIST".* (\d+)$'
    metrics = home.api.request("GET", "/metrics").text
    return sum(map(int, re.findall(pattern, metrics, re.MULTILINE)))


def test_a_user_can_neither_forge_nor_drop_a_record_or_a_ticket(site):
    forged = {RECORD: "{}", "ferry.dev/ticket": "1"}
    job = site.home.api.create(batch_job("forger", queue="default", annotations=LASTING | forged))
    assert int(annotation(job, "ferry.dev/ticket")) > 1
    assert not annotation(job, RECORD)
    site.manager.wait_for_state(job, "Running")
    before = site.home.api.get(job)["metadata"]["annotations"]
    assert json.loads(before[RECORD])["job"]["attempt"]["cluster"] == "east"
    site.home.api.patch(job, {"metadata": {"annotations": dict.fromkeys(forged)}})
    assert site.home.api.get(job)["metadata"]["annotations"] == before
    site.home.api.delete(job)


def test_no_job_starts_while_the_cluster_refuses_its_record(site):
    api = site.home.api
    rule = {"apiGroups": ["batch"], "apiVersions": ["*"], "resources": ["jobs"]}
    check = {"expression": f"!('{RECORD}' in object.metadata.annotations)", "message": "no records"}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule | {"operations": ["CREATE", "UPDATE"]}]},
            "validations": [check],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": "shy", "validationActions": ["Deny"]},
    }
    policy = [
        {"apiVersion": ADMISSION, "kind": kind, "metadata": {"name": "shy"}, "spec": spec}
        for kind, spec in specs.items()
    ]
    paths = [f"/apis/{ADMISSION}/validatingadmissionpolic{end}" for end in ("ies", "ybindings")]
    for path, item in zip(paths, policy, strict=True):
        api.call("POST", path, item)
    probe = batch_job("probe", annotations={RECORD: ""})
    jobs = url("Job", None, "default")
    wait_until(lambda: "no records" in api.request("POST", jobs, probe, dryRun="All").text)

    job = api.create(batch_job("refused", queue="default"))
    wait_until(lambda: "NotRecorded" in event_reasons(site.home, job))
    why = "the attached cluster refused its record"
    wait_until(lambda: why in site.manager.ferry("why", "refused").stdout)
    site.manager.wait_for_state(job, "Pending")
    assert site.manager.query("SELECT max(created) FROM attempts WHERE name = 'refused'") == [(0,)]
    for path in paths:
        api.request("DELETE", f"{path}/shy")
    wait_for_origin(site.home, job, "Complete")


def test_a_job_whose_annotations_are_full_can_still_be_stopped(site):
    api = site.home.api
    job = api.create(batch_job("full", queue="default", annotations=LASTING))
    site.manager.wait_for_state(job, "Running")
    present = api.get(job)["metadata"]["annotations"] | {"ferry.dev/hold": "true", "filler": ""}
    room = 256 * 1024 - sum(len(key) + len(value) for key, value in present.items())
    api.patch(job, {"metadata": {"annotations": {"ferry.dev/hold": "true", "filler": "x" * room}}})
    wait_until(lambda: "has yet to take this change" in site.manager.ferry("why", "full").stdout)
    site.manager.wait_for_state(job, "Held")
    api.delete(job)


def test_a_large_kind_is_watched_on_and_not_listed_again(site):
    api = site.home.api
    held = {"ferry.dev/hold": "true"} | LASTING
    jobs = [batch_job(f"many-{number}", queue="default", annotations=held) for number in range(205)]
    api.create_all(jobs)
    set_hold(site.home, jobs[0], None)
    site.manager.wait_for_state(jobs[0], "Running")
    site.manager.kill()
    lists = count_lists_of_jobs(site.home)
    for job in (jobs[0], jobs[-1]):
        api.delete(job)

    site.manager.start()
    set_hold(site.home, jobs[1], None)
    site.manager.wait_for_state(jobs[1], "Running")
    assert site.manager.api.find(jobs[0]) is None
    assert site.manager.api.find(jobs[-1]) is None
    wait_until(
        lambda: site.manager.query("SELECT name FROM attempts WHERE charged") == [("many-1",)]
    )
    assert count_lists_of_jobs(site.home) == lists > 0


def test_a_placed_job_that_has_no_record_waits_for_its_cluster_and_is_adopted(site):
    """As release 0.1.0 leaves one, when its data is lost before the upgrade."""
    api = site.home.api
    job = api.create(batch_job("older", queue="default", annotations=LASTING))
    site.manager.wait_for_state(job, "Running")
    attempts = "SELECT id FROM attempts WHERE name = 'older'"
    before = site.manager.query(attempts)
    site.manager.stop()
    site.agent.send_signal(signal.SIGSTOP)
    api.delete(url("MutatingWebhookConfiguration", "ferry"))

    def drop_record():
        with contextlib.suppress(ApiError):
            return api.patch(job, {"metadata": {"annotations": {RECORD: None}}})

    wait_until(drop_record)
    shutil.rmtree(site.manager.data_dir)

    site.manager.start()
    wait_until(lambda: "may still be running" in site.manager.ferry("why", "older").stdout)
    site.agent.send_signal(signal.SIGCONT)
    site.manager.wait_for_state(job, "Running")
    assert site.manager.query(attempts) == before
    wait_until(lambda: annotation(api.get(job), RECORD))
