"""How long others wait while one client asks for a great deal."""

import contextlib
import http.client
import resource
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from builds import on_each_build, sized
from fleet import FEW_SHAPES, Fleet, user
from harness import batch_job, url
from measure import happens
from probe import probing

FAILURES = (OSError, http.client.HTTPException)


def send(api, connection, path):
    connection.request("GET", path, headers={"Authorization": f"Bearer {api.token}"})


def answers(api, path):
    """On a new connection."""
    try:
        return api.request("GET", path, timeout=10).status == 200
    except FAILURES:
        return False


@on_each_build
def log_followers(ferry, scale):
    """One submitter follows a log 4,095 times. Then others come, and another cluster's agent."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    fleet = Fleet(ferry, clusters=2)
    manager, [busy, late] = fleet.manager, fleet.agents
    greedy, tenant = user(manager, "greedy"), user(manager, "tenant")
    late.kill()
    job, late_job = fleet.add_single_on(busy), fleet.add_single_on(late)
    fleet.wait_until_running(job)
    log = f"{url(job)}/log"
    with probing(manager, patience=10) as result, contextlib.ExitStack() as followers:
        for _ in range(sized(4095, scale)):
            with contextlib.suppress(*FAILURES):
                send(greedy, followers.enter_context(greedy.connection(10)), f"{log}?follow=true")
        result["health_check_served"] = answers(tenant.with_token(None), "/healthz")
        result["other_tenant_served"] = answers(tenant, url(job))
        result["other_tenant_gets_log"] = answers(tenant, log)
        late.start()
        result["agent_gets_in"] = happens(lambda: is_seen_running(fleet, late_job), 15, pause=0.2)
    return result


def is_seen_running(fleet, job):
    try:
        return fleet.is_running(job)
    except FAILURES:
        return False


@on_each_build
def lists(ferry, scale):
    """200 lists at once, from 20 users, each for a page of 250 jobs."""
    fleet = Fleet(ferry)
    fleet.add_running(500, shapes=FEW_SHAPES)
    users = [user(fleet.manager, f"reader-{number}") for number in range(20)]
    readers = [users[number % len(users)] for number in range(sized(200, scale))]

    def read(connection):
        with contextlib.closing(connection), connection.getresponse() as response:
            while response.read(1 << 20):
                pass
            return response.status

    connections = [api.connect(120) for api in readers]
    for connection in connections:
        connection.connect()
    with probing(fleet.manager) as result, ThreadPoolExecutor(len(readers)) as threads:
        for api, connection in zip(readers, connections, strict=True):
            send(api, connection, f"{url('PyTorchJob')}?limit=250")
        result["statuses"] = Counter(threads.map(read, connections))
    return result


def watch_pod_burst(fleet, count):
    """A watcher that reads as fast as it can should see each pod of a new job."""
    version = fleet.api.get("Pod")["metadata"]["resourceVersion"]
    seen, errors = set(), []

    def read(events):
        with contextlib.suppress(*FAILURES):
            for event in events:
                if event["type"] == "ERROR":
                    errors.append(event["object"]["code"])
                elif event["type"] == "ADDED":
                    seen.add(event["object"]["metadata"]["name"])
                if errors or len(seen) == count:
                    return

    with (
        probing(fleet.manager) as result,
        fleet.api.watch("Pod", resourceVersion=version) as events,
    ):
        reader = threading.Thread(target=read, args=(events,))
        reader.start()
        fleet.wait_until_running(fleet.add_single(pods=count))
        reader.join()
    return result | {"pods": count, "pods_seen": len(seen), "watch_errors": errors}


def start_gang_after_list(fleet, count):
    with probing(fleet.manager) as result:
        fleet.api.list("Pod", limit=500)
        fleet.wait_until_running(fleet.add_single(pods=count))
    return result


def place_by_affinity(fleet, term_count, node_count):
    """Only the last term matches a node, and that is the last node."""
    names = [f"absent-{number}" for number in range(term_count - 1)] + [f"node-{node_count - 1}"]
    terms = [
        {
            "matchExpressions": [
                {"key": "kubernetes.io/hostname", "operator": "In", "values": [name]}
            ]
        }
        for name in names
    ]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    job = batch_job("choosy", seconds=86_400, affinity={"nodeAffinity": required})
    with probing(fleet.manager) as result:
        fleet.wait_until_running(fleet.api.create(job))
    return result


@on_each_build
def large_jobs(ferry, scale):
    """On one cluster of 5,000 nodes."""
    nodes = sized(5000, scale)
    fleet = Fleet(ferry, clusters=1, nodes=nodes)
    return {
        "pod_burst": watch_pod_burst(fleet, sized(4000, scale)),
        "gang_after_list": start_gang_after_list(fleet, sized(5000, scale)),
        "affinity_terms": place_by_affinity(fleet, sized(1000, scale), nodes),
    }
