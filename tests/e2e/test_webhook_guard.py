"""The webhook fails closed on a real API server, and shows a submitter none of its secrets."""

import json
import re
from types import SimpleNamespace

import pytest

from attached import HOLD, start_manager, wait_for_origin, wait_for_webhook
from harness import (
    ApiError,
    batch_job,
    default_queues,
    free_port,
    pytorch_job,
    url,
    wait_until,
)

CONFIGURATION = url("MutatingWebhookConfiguration", "ferry")
MANAGED = "ferry.dev/managed"
KINDS = batch_job, pytorch_job


@pytest.fixture(scope="module")
def site(module_ferry):
    home = module_ferry.cluster()
    opted_in = {"name": "opted-in", "labels": {MANAGED: "true"}}
    home.api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": opted_in})
    manager = start_manager(module_ferry, home, port=free_port())
    home.api.create_all(default_queues())
    wait_for_webhook(home, batch_job("probe", queue="default"))
    hooks = json.dumps(home.api.get(CONFIGURATION)["webhooks"])
    (secret,) = set(re.findall(r"/webhook/([0-9a-f]{32,})", hooks))
    (proof,) = set(re.findall(r"generation != (\d+)", hooks))
    return SimpleNamespace(home=home, manager=manager, secret=secret, proof=proof)


def held(kind, name):
    return kind(name, queue="default", annotations={HOLD: "true"})


def changed(job, **metadata):
    return job | {"metadata": job["metadata"] | metadata}


def apply(api, job, **query):
    headers = {"Content-Type": "application/apply-patch+yaml"}
    return api.call("PATCH", url(job), job, headers=headers, fieldManager="user", **query)


def test_the_proof_of_a_review_is_neither_stored_nor_shown(site):
    api = site.home.api
    for kind in KINDS:
        job = held(kind, "shown")
        replies = [api.create(job, dryRun="All"), apply(api, job, dryRun="All"), apply(api, job)]
        wait_for_origin(site.home, job, "Suspended")
        note = {"metadata": {"annotations": {"note": "1"}}}
        replies += [api.patch(job, note, dryRun="All"), api.patch(job, note), api.get(job)]
        for reply in replies:
            assert reply["metadata"]["labels"][MANAGED] == "true"
            assert reply["metadata"]["generation"] == 1
            assert site.proof not in json.dumps(reply)


def test_a_caller_without_the_secret_gets_no_review(site):
    stranger = site.manager.api.with_token(None)
    review = {"request": {"uid": "1", "object": {}}}
    assert stranger.request("POST", f"/webhook/{site.secret}", review).status == 200
    assert stranger.request("POST", f"/webhook/{'0' * len(site.secret)}", review).status == 401
    refusal = stranger.request("POST", "/webhook/ferry-manager-is-not-answering", review)
    assert refusal.status == 503 and "could not review the job" in refusal.text


def test_the_probes_label_takes_nobody_else_past_the_review(site):
    job = changed(held(batch_job, "sly"), labels={MANAGED: "true", "ferry.dev/probe": "true"})
    with pytest.raises(ApiError, match="marked.ferry.dev.*could not review the job"):
        site.home.api.create(
            changed(job, generation=int(site.proof)), fieldManager="ferry-dispatcher"
        )


def test_a_failed_call_is_tried_once_more(site):
    api = site.home.api

    def failures():
        pattern = r'fail_open_count\{name="review\.queued\.ferry\.dev".* (\d+)'
        return sum(map(int, re.findall(pattern, api.request("GET", "/metrics").text)))

    def admitted_after_a_failure():
        names = [hook["name"] for hook in api.get(CONFIGURATION)["webhooks"]]
        path = f"/webhooks/{names.index('review.queued.ferry.dev')}/clientConfig/url"
        wrong = f"{site.manager.api.server}/webhook/wrong"
        api.patch(CONFIGURATION, [{"op": "replace", "path": path, "value": wrong}])
        before = failures()
        job = api.create(held(batch_job, "again"), dryRun="All")
        return failures() > before and job

    assert wait_until(admitted_after_a_failure)["metadata"]["labels"][MANAGED] == "true"


def test_with_the_manager_down_every_write_is_refused_and_no_secret_shown(site):
    api = site.home.api
    for kind in KINDS:
        api.create(held(kind, "old"))
        wait_for_origin(site.home, held(kind, "old"), "Suspended")
    site.manager.kill()

    def refused(write, *arguments):
        for query in ({}, {"dryRun": "All"}):
            with pytest.raises(ApiError, match="failed calling webhook.*not-answering") as refusal:
                write(*arguments, **query)
            assert site.secret not in refusal.value.response.text
            assert site.proof not in refusal.value.response.text

    for kind in KINDS:
        new, old = held(kind, "new"), api.get(held(kind, "old"))
        for job in (
            new,
            changed(new, generation=7),
            changed(new, labels={MANAGED: "true"}),
            changed(new, labels={}, namespace="opted-in"),
        ):
            refused(api.create, job)
            refused(lambda job, **query: apply(api, job, **query), job)
        refused(api.replace, changed(old, annotations={}))
        refused(api.patch, old, {"metadata": {"annotations": {HOLD: None}, "generation": 7}})
        refused(api.patch, old, {"metadata": {"labels": None, "generation": None}})
        assert api.find(new) is None and api.get(old) == old
        assert MANAGED not in api.create(kind("not-ours"))["metadata"].get("labels", {})
    site.manager.start()
