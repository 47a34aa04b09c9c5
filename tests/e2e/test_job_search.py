"""The search over jobs of every kind."""

from types import SimpleNamespace

import pytest

from harness import batch_job, default_queues, local_queue, namespace, pytorch_job

FERRY = "/apis/ferry.dev/v1"
SEARCH = f"{FERRY}/jobsummaries"
NEWEST_FIRST = ["lost", "held", "sweep-2", "llama-eval", "llama-train", "sweep-1"]


@pytest.fixture(scope="module")
def site(module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all([namespace("vision"), namespace("speech")])
    manager.api.create_all(default_queues(cpu=100, gpu=100))
    manager.api.create(local_queue("gpus", "default", namespace="vision"))
    manager.simulated_agent("east")
    vision = {"namespace": "vision", "queue": "gpus", "seconds": 3600}
    for job, state in [
        (batch_job("sweep-1"), "Succeeded"),
        (pytorch_job("llama-train", workers=2, cpu="500m", gpu=2, **vision), "Running"),
        (batch_job("llama-eval", gpu=8, **vision), "Pending"),
        (pytorch_job("sweep-2"), "Succeeded"),
        (batch_job("held", annotations={"ferry.dev/hold": "true"}), "Held"),
        (batch_job("lost", namespace="speech", queue="nowhere"), "Pending"),
    ]:
        manager.wait_for_state(manager.api.create(job), state)

    def as_role(role, **more):
        issued = manager.api.call("POST", f"{FERRY}/tokens", {"name": role, "role": role} | more)
        return manager.api.with_token(issued["token"])

    return SimpleNamespace(manager=manager, api=manager.api, as_role=as_role)


def names(api, path=SEARCH, **query):
    return [item["name"] for item in api.call("GET", path, **query)["items"]]


def test_a_summary_has_the_whole_request(site):
    job = site.api.get("PyTorchJob", "llama-train", "vision")["metadata"]
    assert site.api.call("GET", SEARCH, search="train")["items"] == [
        {
            "apiVersion": "kubeflow.org/v1",
            "kind": "PyTorchJob",
            "resource": "pytorchjobs",
            "namespace": "vision",
            "name": "llama-train",
            "uid": job["uid"],
            "createdAt": job["creationTimestamp"],
            "state": "Running",
            "queue": "gpus",
            "cluster": "east",
            "pods": 3,
            "requests": {"cpu": "1500m", "nvidia.com/gpu": "6"},
            "charged": {"cpu": "1500m", "nvidia.com/gpu": "6"},
        }
    ]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({}, NEWEST_FIRST),
        ({"search": "LLaMA-"}, ["llama-eval", "llama-train"]),
        ({"search": "%"}, []),
        ({"search": "' OR 1 --"}, []),
        ({"state": "Pending"}, ["lost", "llama-eval"]),
        ({"state": "Held,Running"}, ["held", "llama-train"]),
        ({"state": "Succeeded,Held"}, ["held", "sweep-2", "sweep-1"]),
        ({"queue": "default"}, ["held", "sweep-2", "sweep-1"]),
        ({"queue": "gpus", "state": "Pending"}, ["llama-eval"]),
        ({"cluster": "east"}, ["sweep-2", "llama-train", "sweep-1"]),
        ({"cluster": "east", "search": "sweep", "state": "Running"}, []),
    ],
)
def test_filters(site, query, expected):
    assert names(site.api, **query) == expected


@pytest.mark.parametrize("query", [{}, {"state": "Pending,Held,Running"}])
def test_pages_join_up(site, query):
    seen, token = [], {}
    for _ in NEWEST_FIRST:
        page = site.api.call("GET", SEARCH, limit=2, **query, **token)
        assert len(page["items"]) <= 2
        seen += [item["name"] for item in page["items"]]
        if not (token := page["metadata"]):
            break
    assert not token
    assert seen == names(site.api, **query)


def test_each_role_sees_what_it_could_list(site):
    assert names(site.as_role("viewer")) == NEWEST_FIRST
    submitter = site.as_role("submitter", namespaces=["vision", "speech"])
    assert names(submitter) == ["lost", "llama-eval", "llama-train"]
    assert names(submitter, search="sweep") == []
    assert names(submitter, f"{FERRY}/namespaces/speech/jobsummaries") == ["lost"]
    refused = submitter.request("GET", f"{FERRY}/namespaces/default/jobsummaries")
    assert refused.status == 403
    assert 'in the namespace "default"' in refused.json()["message"]
    assert site.api.with_token(None).request("GET", SEARCH).status == 401


@pytest.mark.parametrize("name", ["state", "limit", "continue"])
def test_a_bad_parameter_is_named(site, name):
    refused = site.api.request("GET", SEARCH, **{name: "soon"})
    assert refused.status == 400
    assert refused.json()["message"].startswith(f'{name}: "soon" is not')
