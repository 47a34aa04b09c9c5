"""The built-in API at the level of HTTP: paging, watches, limits and bad input."""

import contextlib
import http.client
import itertools
import json
import socket

import pytest
import yaml

from harness import batch_job, default_queues, namespace, url

JOBS = url("Job")
MERGE = {"Content-Type": "application/merge-patch+json"}


@pytest.fixture(scope="module")
def manager(module_ferry):
    started = module_ferry.manager()
    started.api.create_all([*default_queues(), batch_job("standing")])
    return started


@pytest.fixture
def api(manager):
    return manager.api


@pytest.fixture
def space(api):
    made = api.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": "n-"}})
    return made["metadata"]["name"]


def name_of(item):
    return item["metadata"]["name"]


def revision(item):
    return int(item["metadata"]["resourceVersion"])


def heavy_jobs(api, space, count):
    """Each is about one step's worth of a list."""
    padding = {"padding": "x" * 200_000}
    jobs = (batch_job(f"j-{i:03}", namespace=space, annotations=padding) for i in range(count))
    return api.create_all(jobs)


def connect(manager, receive_buffer=None):
    plain = socket.socket()
    plain.settimeout(90)
    if receive_buffer:
        plain.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
    plain.connect(("127.0.0.1", manager.port))
    return manager.api.tls.wrap_socket(plain, server_hostname="127.0.0.1")


def request_text(manager, path, extra=""):
    token = manager.api.token
    return (
        f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {token}\r\n{extra}\r\n".encode()
    )


def test_a_large_list_is_streamed_and_pages_agree_with_it(api, space):
    names = [name_of(job) for job in heavy_jobs(api, space, 7)]
    whole = api.request("GET", url("Job", None, space))
    assert whole.headers["Transfer-Encoding"] == "chunked"
    assert [name_of(job) for job in whole.json()["items"]] == names

    first = api.get("Job", None, space, limit=4)
    api.delete("Job", names[3], space)
    second = api.get("Job", None, space, limit=3, **{"continue": first["metadata"]["continue"]})
    assert [name_of(job) for job in first["items"] + second["items"]] == names
    assert second["metadata"] == {"resourceVersion": first["metadata"]["resourceVersion"]}


def test_a_watch_follows_labels_in_and_out(api, space):
    job = api.create(batch_job("a", namespace=space))
    since = revision(job)
    for labels in ({"x": "1"}, {"pick": "yes"}, {"x": "2"}, {"pick": None}, {"pick": "yes"}):
        api.patch(job, {"metadata": {"labels": labels}})
    api.create(batch_job("elsewhere", labels={"pick": "yes"}))
    api.delete(job)
    query = {"resourceVersion": since, "timeoutSeconds": 1, "allowWatchBookmarks": "true"}
    with api.watch("Job", space, labelSelector="pick=yes", **query) as watch:
        events = list(watch)
    types = [event["type"] for event in events]
    assert types == ["ADDED", "MODIFIED", "DELETED", "ADDED", "DELETED", "BOOKMARK"]
    revisions = [revision(event["object"]) for event in events]
    assert revisions == sorted(revisions)


def test_a_slow_watcher_sees_every_object_once_and_never_goes_back(manager, api, space):
    jobs = heavy_jobs(api, space, 40)
    path = url("Job", None, space) + "?watch=true&sendInitialEvents=true"
    with connect(manager, receive_buffer=4096) as reader:
        reader.sendall(request_text(manager, path))
        response = http.client.HTTPResponse(reader)
        response.begin()
        # The walk cannot finish while nobody reads, so these fall on both sides of it.
        for job, step in itertools.product((jobs[0], jobs[-2]), "12"):
            api.patch(job, {"metadata": {"labels": {"step": step}}})
        api.delete(jobs[-1])
        api.delete(jobs[1])
        seen = {}
        with response:
            for event in map(json.loads, response):
                item = event["object"]
                if event["type"] == "BOOKMARK":
                    break
                assert (event["type"] == "ADDED") == (name_of(item) not in seen)
                assert revision(item) > seen.pop(name_of(item), 0)
                if event["type"] != "DELETED":
                    seen[name_of(item)] = revision(item)
    assert item["metadata"]["annotations"] == {"k8s.io/initial-events-end": "true"}
    assert seen == {name_of(job): revision(job) for job in api.list("Job", space)}


def test_a_watch_from_before_a_restart_or_from_the_future_expires(ferry):
    manager = ferry.manager()
    first, last = manager.api.create_all([namespace("a"), namespace("b")])
    manager.restart()
    for since in (revision(first), revision(last) + 1000):
        with manager.api.watch("Namespace", resourceVersion=since) as events:
            assert [(e["type"], e["object"]["code"]) for e in events] == [("ERROR", 410)]
    with manager.api.watch("Namespace", resourceVersion=revision(last)) as events:
        manager.api.create(namespace("c"))
        assert name_of(next(events)["object"]) == "c"
        manager.stop()  # with a watch open, which must leak nothing


def test_clients_that_leave_or_misbehave_harm_nobody(manager, api, space):
    heavy_jobs(api, space, 3)
    listing = request_text(manager, url("Job", None, space))
    watch = request_text(manager, JOBS + "?watch=true")
    for sent in (b"", b"GET /ap", b"\0\1\2\r\n\r\n", listing, listing * 2, watch + b"junk" * 999):
        with connect(manager) as client:
            client.sendall(sent)
    with socket.create_connection(("127.0.0.1", manager.port), timeout=90) as plain:
        plain.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        with contextlib.suppress(ConnectionResetError):
            assert b"HTTP" not in plain.recv(1024)

    with connect(manager) as client, client.makefile("rb") as replies:
        client.sendall(listing + request_text(manager, "/version", "Connection: close\r\n"))
        assert replies.read().count(b"HTTP/1.1 200 OK") == 2


def test_delete_collection(api, space):
    api.create_all(
        batch_job(f"j-{index}", namespace=space, labels={"keep": str(index == 7)})
        for index in range(120)
    )
    path = url("Job", None, space)
    api.call("DELETE", path, {"dryRun": ["All"]})
    assert len(api.list("Job", space)) == 120
    api.call("DELETE", path, labelSelector="keep=False")
    assert [name_of(job) for job in api.list("Job", space)] == ["j-7"]


def test_yaml_bodies_and_the_routes_that_ferry_adds(api, space):
    job = batch_job("extra", namespace=space)
    path = url(job, collection=True)
    assert api.call("POST", path, job, dryRun="All", forecast="true")["summary"]
    assert api.find(job) is None
    headers = {"Content-Type": "application/yaml; charset=utf-8"}
    assert api.request("POST", path, yaml.safe_dump(job), headers=headers).status == 201
    assert api.get(url(job) + "/details")["state"] == "Pending"


BAD_REQUESTS = [
    ("POST", JOBS, "{", None, 400, "request body"),
    ("POST", JOBS, "[]", None, 400, "must be an object"),
    ("POST", JOBS, "[" * 5000, None, 400, "request body"),
    ("POST", JOBS, '{"metadata": 1}', None, 422, "metadata"),
    ("POST", JOBS, '{"kind": "Pod"}', None, 400, "kind"),
    ("POST", JOBS, batch_job("a", namespace="other"), None, 400, "namespace"),
    ("POST", JOBS, batch_job("Not/A/Name"), None, 422, "metadata.name"),
    ("POST", JOBS, " " * (4 << 20), None, 413, "limit"),
    ("POST", JOBS, "a=b", {"Content-Type": "text/plain"}, 415, "text/plain"),
    ("POST", JOBS, "k8s", {"Content-Type": "application/vnd.kubernetes.protobuf"}, 400, "protobuf"),
    ("POST", JOBS + "?dryRun=true", batch_job("a"), None, 400, "dryRun"),
    ("POST", JOBS + "?forecast=true", batch_job("a"), None, 400, "dryRun"),
    ("POST", JOBS + "?fieldValidation=strict", batch_job("a"), None, 400, "fieldValidation"),
    ("POST", url("Job", namespace=None), batch_job("a"), None, 405, "not allowed"),
    ("PUT", JOBS + "/standing", batch_job("other"), None, 400, "name"),
    ("PUT", JOBS + "/absent", batch_job("absent"), None, 404, "not found"),
    ("PATCH", JOBS + "/standing", {}, None, 415, "Content-Type"),
    ("PATCH", JOBS + "/standing", {"metadata": {"name": "b"}}, MERGE, 400, "name"),
    ("PATCH", JOBS + "/standing", "null", MERGE, 400, "object"),
    ("PATCH", JOBS + "/standing/status", {"status": {"succeeded": 1}}, MERGE, 405, "manager"),
    ("DELETE", JOBS + "/standing", {"preconditions": {"uid": "other"}}, None, 409, "UID"),
    ("DELETE", JOBS + "/standing", {"dryRun": "All"}, None, 400, "dryRun"),
    ("DELETE", JOBS + "/", None, None, 400, "empty"),
    ("DELETE", JOBS + "?limit=1", None, None, 400, "limit"),
    ("DELETE", JOBS + "?fieldSelector=metadata.nmae!%3Da", None, None, 400, "metadata.nmae"),
    ("DELETE", url("Job", namespace=None), None, None, 405, "not allowed"),
    ("DELETE", "/api/v1/namespaces", None, None, 405, "one at a time"),
    ("DELETE", "/api/v1/namespaces//default", None, None, 400, "empty"),
    ("DELETE", JOBS + "/standing%00x", None, None, 400, "UTF-8"),
    ("GET", JOBS + "?labelSelector=a+in+(", None, None, 400, "selector"),
    ("GET", JOBS + "?limit=-1", None, None, 400, "limit"),
    ("GET", JOBS + "?continue=zz", None, None, 400, "continue"),
    ("GET", JOBS + "?watch=1&resourceVersion=x", None, None, 400, "resourceVersion"),
    ("GET", JOBS + "/standing/status/more", None, None, 404, "could not find"),
    ("GET", JOBS + "/standing/token", None, None, 404, "could not find"),
    ("GET", "/apis/batch/v2/jobs", None, None, 404, "could not find"),
    ("GET", "/apis/nothing", None, None, 404, "could not find"),
]


def test_bad_requests_are_explained_and_change_nothing(api):
    before = api.list("Job")
    for method, path, body, headers, code, cause in BAD_REQUESTS:
        response = api.request(method, path, body, headers=headers)
        status = response.json()
        assert (response.status, status["code"]) == (code, code), (method, path, status)
        assert cause in status["message"], (method, path)
    assert api.request("POST", JOBS, " " * (17 << 20)).status == 413
    assert api.list("Job") == before


def test_a_field_name_cannot_forge_a_header(api):
    job = batch_job("forged", spec={'a"\r\nX-Forged: 1': 1})
    response = api.request("POST", JOBS, job, dryRun="All")
    assert "X-Forged" not in response.headers
    assert 'a\\"  X-Forged' in response.headers["Warning"]
