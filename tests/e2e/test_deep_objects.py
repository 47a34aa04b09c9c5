"""No write stores an object too deep to read, and those that a release stored do no harm."""

import json

import pytest

from harness import ApiError, batch_job, default_queues, url, wait_until
from harness.releases import RELEASES

LIMIT = 96


def deep_job(name, levels):
    """The whole has this many levels. An unknown field of a pod is passed on to the worker."""
    inner = levels - 4
    future = json.loads('{"a":' * inner + "1" + "}" * inner)
    return batch_job(name, labels={"team": "a"}, seconds=1000, future=future)


def send(api, job, form, body=None):
    headers = {"Content-Type": f"application/{form}"}
    return api.call("PATCH", url(job), body or job, headers=headers, fieldManager="test")


def apply(api, job):
    return send(api, job, "apply-patch+yaml")


def json_patch(api, job):
    value = job["spec"]["template"]["spec"]["future"]
    return api.patch(job, [{"op": "add", "path": "/spec/template/spec/future", "value": value}])


WRITES = {
    "apply": apply,
    "replace": lambda api, job: api.replace(job),
    "merge": lambda api, job: api.patch(job, job),
    "strategic": lambda api, job: send(api, job, "strategic-merge-patch+json"),
    "json": json_patch,
}


@pytest.fixture(scope="module")
def manager(module_ferry):
    return module_ferry.manager()


@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_judged_with_the_managed_fields_that_it_brings(manager, write):
    before = apply(manager.api, batch_job(write))
    for levels in (LIMIT - 4, 100):
        with pytest.raises(ApiError, match=f"nested deeper than {LIMIT} levels") as refusal:
            WRITES[write](manager.api, deep_job(write, levels))
        assert refusal.value.status == 422
    assert manager.api.get(before) == before
    stored = WRITES[write](manager.api, deep_job(write, LIMIT - 5))
    assert manager.api.replace(stored) == stored


def check_that_it_is_served(manager, job):
    name = job["metadata"]["name"]
    listed = manager.api.list("Job", labelSelector="team=a")
    assert [item["metadata"]["name"] for item in listed] == [name]
    assert name in manager.ferry("get", "jobs", "-l", "team=a").stdout
    assert "future" in manager.ferry("get", "job", name, "-o", "yaml").stdout
    assert name in manager.kubectl("get", "jobs").stdout
    version = listed[0]["metadata"]["resourceVersion"]
    with manager.api.watch("Job", labelSelector="team=a", resourceVersion=version) as events:
        manager.api.patch(job, {"metadata": {"labels": {"seen": "yes"}}})
        assert any("seen" in event["object"]["metadata"]["labels"] for event in events)


def test_the_deepest_job_is_ordered_and_served(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    with pytest.raises(ApiError, match=r"spec.template.spec.future.a.a.*nested deeper"):
        manager.api.create(deep_job("deeper", LIMIT + 1))
    job = manager.api.create(deep_job("deepest", LIMIT))
    manager.wait_for_state(job, "Running")
    check_that_it_is_served(manager, job)


@pytest.mark.history
def test_what_the_first_release_stored_runs_is_served_and_can_be_deleted(ferry):
    ferry.binary = RELEASES[0].require().binary
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    job = apply(manager.api, deep_job("deep", 100))
    manager.stop()
    ferry.binary = None
    manager.start()

    manager.simulated_agent("east")
    check_that_it_is_served(manager, job)
    manager.wait_for_state(job, "Running")
    manager.ferry("suspend", "deep")
    manager.wait_for_state(job, "Held")
    manager.ferry("delete", "job", "deep")
    wait_until(lambda: not manager.api.list("Job"))
