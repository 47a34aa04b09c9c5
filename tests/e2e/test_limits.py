"""The limits in docs/limits.md: clear refusals, bounded memory, and service for everyone else."""

import contextlib
import http.client
import json
import os
import re
import resource
import signal
import socket
import ssl
from pathlib import Path

import pytest

from harness import batch_job, cluster_queue, default_queues, namespace, url, wait_until

JOBS = url("Job")
TOKENS = "/apis/ferry.dev/v1/tokens"
MIB = 1024 * 1024
YAML = {"Content-Type": "application/yaml"}
# Without this, ASan holds on to 256 MiB of freed memory, which would hide what is in use.
LEAN = "quarantine_size_mb=4:malloc_context_size=5"


def start(ferry, *arguments):
    options = ferry.sandbox.environment()["ASAN_OPTIONS"]
    return ferry.manager(*arguments, env={"ASAN_OPTIONS": f"{options}:{LEAN}"})


@pytest.fixture(scope="module")
def manager(module_ferry):
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 8192), hard))
    return start(module_ferry)


@contextlib.contextmanager
def memory_cap(manager, mebibytes):
    """The manager's peak may rise by this much. Limiting its address space would stop ASan."""
    folder = Path(f"/proc/{manager.pid}")

    def read(field):
        return int(re.search(rf"{field}:\s*(\d+) kB", (folder / "status").read_text())[1]) // 1024

    before = read("VmRSS")
    earlier_peak = read("VmHWM")
    yield
    peak = read("VmHWM")
    print(f"from {before} MiB to a peak of {peak} MiB")
    assert peak <= max(before + mebibytes, earlier_peak)


def connect(manager):
    plain = socket.create_connection(("127.0.0.1", manager.port), timeout=120)
    return manager.api.tls.wrap_socket(plain, server_hostname="127.0.0.1")


def is_closed(client):
    client.setblocking(False)
    try:
        return client.recv(1) == b""
    except OSError as error:
        return "did not complete" not in str(error) and not isinstance(error, BlockingIOError)


def other_user(manager, name, role="viewer", **members):
    body = {"name": name, "role": role, **members}
    return manager.api.with_token(manager.api.call("POST", TOKENS, body)["token"])


def agent_session(manager, name):
    """A function that sends a report in a new session of a new cluster, and gives the status."""
    cluster = {"apiVersion": "ferry.dev/v1", "kind": "WorkerCluster", "metadata": {"name": name}}
    manager.api.create(cluster)
    agent = manager.api.with_token(manager.api.call("POST", url(cluster) + "/token")["token"])

    def report(body):
        hello = {"instance": "i", "identity": name}
        session = agent.call("POST", "/agent/v1/sessions", hello)["session"]
        return agent.request("POST", f"/agent/v1/sessions/{session}/reports", body).status

    return report


def doubling_aliases(padding):
    levels = "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
    return f"#{'x' * padding}\na0: &a0 {{}}\n{levels}"


REFUSED = {
    "object": (batch_job("j", env={"A": "x" * 2 * MIB}), None, 413, "limit"),
    "body": (" " * (3 * MIB + 1), None, 413, "the limit is 3145728"),
    "huge body": (" " * 17 * MIB, None, 413, "Too Large"),
    "header": ("{}", {"Padding": "x" * 65536}, 400, "Bad Request"),
    "nested JSON": ("[" * 101 + "]" * 101, None, 400, "deeper than 100 levels"),
    "endless JSON": ("[" * MIB, None, 400, "dep"),
    "nested YAML": ("[" * MIB, YAML, 400, "deeper than 100 levels"),
    "aliases": (doubling_aliases(0), YAML, 400, "aliases expand to too much"),
    "padded aliases": (doubling_aliases(2 * MIB), YAML, 400, "aliases expand to too much"),
    "replicas": (batch_job("j", pods=100_001), None, 422, "100000"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_request_past_a_limit_is_refused(manager, case):
    body, headers, status, cause = REFUSED[case]
    with memory_cap(manager, 128):
        reply = manager.api.request("POST", JOBS, body, headers=headers)
    assert (reply.status, cause in reply.text) == (status, True), reply.text
    assert manager.api.list("Job") == []


def test_what_is_just_within_the_limits_is_accepted(manager):
    job = batch_job("largest", pods=100_000, env={"A": "x" * MIB})
    body = json.dumps(job).ljust(3 * MIB)
    manager.api.call("POST", JOBS, body, headers={"Padding": "x" * 60_000}, dryRun="All")


UPLOAD = b"POST /api HTTP/1.1\r\nHost: x\r\nContent-Length: 16000000\r\n\r\n"
STALLS = {
    "bodies": (100, UPLOAD + b"x" * 6 * MIB),
    "short headers": (120, b"GET /api HTTP/1.1\r\n" + b"a:\n" * 30_000),
}


@pytest.mark.parametrize("case", STALLS)
def test_strangers_with_half_sent_requests_cost_bounded_memory_and_hold_nobody_up(ferry, case):
    """Were all of it kept, either case would take over 400 MiB."""
    count, sent = STALLS[case]
    manager = start(ferry)
    report = agent_session(manager, "east")
    with memory_cap(manager, 300), contextlib.ExitStack() as stack:
        strangers = []
        for _ in range(count):
            strangers.append(stack.enter_context(connect(manager)))
            strangers[-1].sendall(sent)
        assert report({"padding": "x" * 2 * MIB}) == 200
        manager.api.create(batch_job("large", env={"A": "x" * MIB}))
        wait_until(lambda: is_closed(strangers[0]))


def test_silent_connections_make_way_and_a_watch_is_left_alone(manager):
    def dial():
        return socket.create_connection(("127.0.0.1", manager.port), timeout=120)

    with (
        manager.api.stream("GET", url("Namespace"), watch="true") as watch,
        memory_cap(manager, 400),
        contextlib.ExitStack() as stack,
    ):
        silent = [stack.enter_context(dial()) for _ in range(4200)]
        manager.api.create(namespace("served"))
        assert is_closed(silent[0])
        assert not is_closed(silent[-1])
        assert any(json.loads(line)["object"]["metadata"]["name"] == "served" for line in watch)


def test_watches_are_limited_and_a_user_who_takes_them_all_leaves_room_for_others(manager):
    path = url("Namespace") + "?watch=true"
    request = f"GET {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {manager.api.token}\r\n\r\n"
    viewer = other_user(manager, "viewer")
    with memory_cap(manager, 200), contextlib.ExitStack() as stack:
        for _ in range(1000):
            watcher = stack.enter_context(connect(manager))
            watcher.sendall(request.encode())
            assert watcher.recv(1024).startswith(b"HTTP/1.1 200")
        refusal = manager.api.request("GET", path)
        assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
        assert manager.api.list("Namespace")
        watcher.close()
        wait_until(lambda: manager.api.request("GET", path, timeoutSeconds=1).status == 200)

        wait_until(lambda: stack.enter_context(manager.api.stream("GET", path)).status == 200)
        statuses = [stack.enter_context(viewer.stream("GET", path)).status for _ in range(21)]
        assert statuses == [200] * 20 + [429]


def test_the_request_rate_is_per_token_and_spares_agents_and_health_checks(ferry):
    manager = start(ferry, "--request-rate", "2")
    report = agent_session(manager, "east")
    viewer = wait_until(lambda: other_user(manager, "viewer"))
    request = f"GET /api HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {manager.api.token}\r\n"
    with connect(manager) as client, client.makefile("rb") as replies:
        client.sendall(
            f"{request}\r\n".encode() * 199 + f"{request}Connection: close\r\n\r\n".encode()
        )
        text = replies.read().decode()
    assert text.count("HTTP/1.1 429") == text.count("Retry-After: 1\r\n") > 0
    assert "over the limit of 2 requests a second" in text

    assert viewer.request("GET", "/api").status == 200
    for _ in range(15):
        assert report({}) == 200
        assert manager.api.request("GET", "/healthz").status == 200
    # The command waits as it is told to, and tries again.
    assert "default" in manager.ferry("get", "namespaces").stdout


def request_text(api, method, path, body=""):
    head = f"{method} {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {api.token}\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()


def status_of(client):
    return int(client.recv(65536).split()[1])


def send_all(manager, stack, requests):
    """Each on a connection of its own, and all while the manager cannot read them."""
    clients = [stack.enter_context(connect(manager)) for _ in requests]
    os.kill(manager.pid, signal.SIGSTOP)
    try:
        for client, request in zip(clients, requests, strict=True):
            client.sendall(request)
    finally:
        os.kill(manager.pid, signal.SIGCONT)
    return clients


def test_one_users_flood_of_submits_does_not_go_before_anothers(ferry):
    manager = start(ferry)
    other = other_user(manager, "other", role="submitter", namespaces=["default"])
    flood = [
        request_text(manager.api, "POST", JOBS, json.dumps(batch_job(f"flood-{index}")))
        for index in range(500)
    ]
    last = request_text(other, "POST", JOBS, json.dumps(batch_job("last")))
    with contextlib.ExitStack() as stack:
        clients = send_all(manager, stack, [*flood, last])
        assert {status_of(client) for client in clients} == {201}
    jobs = sorted(manager.api.list("Job"), key=lambda job: int(job["metadata"]["resourceVersion"]))
    assert [job["metadata"]["name"] for job in jobs].index("last") < 250


def test_a_request_that_waited_is_refused_if_its_token_was_revoked_meanwhile(ferry):
    manager = start(ferry)
    body = {"name": "leaver", "role": "submitter", "namespaces": ["default"]}
    token = manager.api.call("POST", TOKENS, body)
    leaver = manager.api.with_token(token["token"])
    flood = [
        request_text(leaver, "POST", JOBS, json.dumps(batch_job(f"flood-{index}")))
        for index in range(500)
    ]
    with contextlib.ExitStack() as stack:
        revocation = request_text(manager.api, "DELETE", f"{TOKENS}/{token['id']}")
        assert status_of(send_all(manager, stack, [*flood, revocation])[-1]) == 200
        created = len(manager.api.list("Job"))
        manager.api.create(batch_job("later"))
        assert len(manager.api.list("Job")) == created + 1 < 500


def test_one_users_many_lists_do_not_go_before_anothers(ferry):
    manager = start(ferry)
    viewer = other_user(manager, "viewer")
    env = {f"NAME_{index}": "value" for index in range(100)}
    manager.api.create_all(batch_job(f"job-{index}", env=env) for index in range(10))
    path = JOBS + "?labelSelector=app%3Dnone"
    lists = [request_text(manager.api, "GET", path)] * 200 + [request_text(viewer, "GET", path)]
    with contextlib.ExitStack() as stack:
        *greedy, modest = send_all(manager, stack, lists)
        assert status_of(modest) == 200
        os.kill(manager.pid, signal.SIGSTOP)
        answered = [client for client in greedy if has_reply(client)]
        os.kill(manager.pid, signal.SIGCONT)
        assert len(answered) < 200
        assert {status_of(client) for client in greedy if client not in answered} == {200}


def has_reply(client):
    client.setblocking(False)
    try:
        return bool(client.recv(1))
    except ssl.SSLWantReadError:
        return False
    finally:
        client.settimeout(120)


def follow_until_refused(manager, stack, api, job):
    """How many followers were let in. They ask together, since a silent log is slow to start."""
    request = request_text(api, "GET", f"{url(job)}/log?follow=true&pod=followed-main-0")
    admitted = 0
    while True:
        statuses = [status_of(client) for client in send_all(manager, stack, [request] * 100)]
        admitted += statuses.count(200)
        if statuses.count(200) < 100:
            assert set(statuses) <= {200, 429}
            return admitted


def followed_job(manager):
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    return manager.wait_for_state(
        manager.api.create(batch_job("followed", seconds=3600)), "Running"
    )


def test_each_user_gets_a_share_of_a_clusters_logs(ferry):
    manager = start(ferry)
    job = followed_job(manager)
    users = [manager.api, *(other_user(manager, f"user-{index}") for index in range(3))]
    with contextlib.ExitStack() as stack:
        shares = [follow_until_refused(manager, stack, user, job) for user in users]
    assert shares == [640, 64, 52, 41]
    path = f"{url(job)}/log?pod=followed-main-0"
    wait_until(lambda: manager.api.request("GET", path).status == 200)


def test_a_user_who_takes_every_connection_they_can_shuts_nobody_out(ferry, monkeypatch):
    command = ferry.command
    with monkeypatch.context() as patch:
        patch.setattr(ferry, "command", lambda *a: ["prlimit", "--nofile=384:384", *command(*a)])
        manager = start(ferry)
    job = followed_job(manager)
    viewer = other_user(manager, "viewer")
    report = agent_session(manager, "west")
    watch = request_text(manager.api, "GET", url("Namespace") + "?watch=true")
    with contextlib.ExitStack() as stack:
        assert 0 < follow_until_refused(manager, stack, manager.api, job) < 100
        for _ in range(400):
            client = stack.enter_context(connect(manager))
            client.sendall(watch)
            assert status_of(client) in (200, 429)
        assert manager.api.request("GET", "/healthz").status == 200
        assert viewer.list("Namespace")
        assert viewer.request("GET", f"{url(job)}/log?pod=followed-main-0").status == 200
        assert report({}) == 200


def test_a_scrape_of_many_queues_goes_in_steps_and_keeps_each_family_whole(ferry):
    manager = start(ferry)
    manager.api.create_all(cluster_queue(f"queue-{index:03}") for index in range(400))
    viewer = other_user(manager, "viewer")
    lines = viewer.request("GET", "/metrics").text.splitlines()
    first = lines.index("# TYPE ferry_queue_waiting_jobs gauge") + 1
    expected = [f'ferry_queue_waiting_jobs{{queue="queue-{index:03}"}} 0' for index in range(400)]
    assert lines[first : first + 400] == expected

    # The last queue is deleted just after the scrape begins, and long before it gets that far.
    deletion = request_text(manager.api, "DELETE", url(cluster_queue("queue-399")))
    with contextlib.ExitStack() as stack:
        scrape = request_text(viewer, "GET", "/metrics")
        scraper, deleter = send_all(manager, stack, [scrape, deletion])
        assert status_of(deleter) == 200
        reply = http.client.HTTPResponse(scraper)
        reply.begin()
        text = reply.read().decode()
    assert "queue-398" in text
    assert "queue-399" not in text


def test_a_clusters_many_orphans_are_each_listed_once(ferry):
    manager = start(ferry)
    identifiers = {"east": [f"{number:024x}" for number in range(1200)], "west": ["f" * 24]}
    origin = {"apiVersion": "batch/v1", "kind": "Job", "namespace": "default", "manager": "other"}
    for cluster, listed in identifiers.items():
        attempts = [
            {"id": each, "mirror": "present", "state": "Running", "origin": origin | {"name": each}}
            for each in listed
        ]
        assert agent_session(manager, cluster)({"attempts": attempts}) == 200
    for cluster, listed in identifiers.items():
        reply = manager.api.call("GET", url("WorkerCluster", cluster) + "/orphans")
        assert [orphan["attempt"] for orphan in reply["orphans"]] == listed
