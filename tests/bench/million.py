"""A million waiting jobs that all differ, and 100,000 running. One manager serves for each step."""

import functools
import signal
import sys
import time

import manifests
from builds import on_today, sized
from fleet import Fleet
from harness import url
from measure import (
    cpu_seconds,
    falls_idle,
    folder_mib,
    median_ms,
    metric,
    peak_mib,
    ready_clusters,
    stopped,
    until,
)
from probe import probing
from stalls_by_backlog import edit_runtime, fill_with_differing

CLUSTERS = 20


def run_one_on_each(fleet):
    fleet.wait_until_running(*map(fleet.add_single_on, fleet.agents))


def reconnect_agents(fleet):
    """They are frozen until the manager gives up their sessions, so they keep what they know."""
    manager = fleet.manager
    with probing(manager) as result:
        for agent in fleet.agents:
            agent.send_signal(signal.SIGSTOP)
        until(lambda: ready_clusters(manager) == 0, "the agents to be missed", pause=0.5)
        falls_idle(manager, 120)
        start, cpu = time.monotonic(), cpu_seconds(*fleet.agents)
        for agent in fleet.agents:
            agent.send_signal(signal.SIGCONT)
        until(lambda: ready_clusters(manager) == CLUSTERS, "the agents to return", pause=0.2)
        run_one_on_each(fleet)
        result["back_after_s"] = round(time.monotonic() - start, 1)
        result["agent_cpu_s"] = round(cpu_seconds(*fleet.agents) - cpu, 2)
    return result


def restart(fleet):
    """Seconds from kill -9. A job from before it has to wait until every cluster is heard."""
    hold = "ferry.dev/hold"
    old = fleet.add_single(annotations={hold: "true"})
    start = time.monotonic()

    def passed():
        return round(time.monotonic() - start, 2)

    fleet.manager.kill()
    fleet.launch_manager()
    until(fleet.is_serving, "the manager to serve")
    fleet.api.get(old)
    result = {"serving_s": passed()}
    with probing(fleet.manager) as result["recovering"]:
        fleet.api.patch(old, {"metadata": {"annotations": {hold: None}}})
        fleet.wait_until_running(fleet.add_single())
        result["new_job_running_s"] = passed()
        fleet.wait_until_running(old)
        result["old_job_running_s"] = passed()
        run_one_on_each(fleet)
        result["every_cluster_s"] = passed()
    return result | {"manager_peak_mib": peak_mib(fleet.manager)}


def read_one(fleet, job):
    assert fleet.api.get(f"{job}/details")["why"]["verdict"] == "NotNow"
    return {
        "get_ms": median_ms(lambda: fleet.api.get(job)),
        "why_ms": median_ms(lambda: fleet.api.get(f"{job}/details")),
    }


def start_running(fleet, count):
    with probing(fleet.manager) as result:
        fleet.add_running(count, sizes=manifests.BACKLOG_SIZES)
    return result | {"jobs": count, "manager_peak_mib": peak_mib(fleet.manager)}


def check_unharmed(fleet, running):
    fleet.check_backlog()
    assert stopped(fleet.manager) == 0
    assert metric(fleet.manager, "ferry_queue_running_jobs") >= running


def start_fleet(ferry, running):
    return Fleet(ferry, clusters=CLUSTERS, nodes=max(running // 2 // CLUSTERS, 10))


@on_today
def million(ferry, scale):
    running = sized(100_000, scale)
    fleet = start_fleet(ferry, running)
    results = {}

    def note(name, result):
        """The run is long, so each step is also shown as it ends."""
        print(f"million: {name}: {result}", file=sys.stderr, flush=True)
        results[name] = result

    note("waiting", fill_with_differing(fleet, sized(1_000_000, scale), scale))
    [job] = fleet.api.list("Job", limit=1, labelSelector="team")
    note("reading", read_one(fleet, url(job)))
    note("running", start_running(fleet, running))
    for step in (reconnect_agents, edit_runtime):
        note(step.__name__, step(fleet))
        check_unharmed(fleet, running)
    note("manager_peak_mib", peak_mib(fleet.manager))
    note("restart", restart(fleet))
    check_unharmed(fleet, running)
    return results | {"folder_mib": folder_mib(fleet.manager.data_dir)}


@on_today
def restart_alone(ferry, scale):
    """The restart with 100,000 running and none waiting."""
    running = sized(100_000, scale)
    fleet = start_fleet(ferry, running)
    fleet.add_running(running, sizes=manifests.BACKLOG_SIZES)
    result = restart(fleet)
    check_unharmed(fleet, running)
    return result


@on_today
def search(ferry, scale):
    """The dashboard's job search, over 100,000 jobs."""
    fleet = Fleet(ferry)
    fleet.add_full_queue()
    fleet.add_waiting(sized(100_000, scale))
    queries = {
        "first_page_ms": {},
        "missing_name_ms": {"search": "nothing"},
        "missing_queue_ms": {"queue": "nothing"},
    }
    get = functools.partial(fleet.api.call, "GET", "/apis/ferry.dev/v1/jobsummaries")
    return {name: median_ms(functools.partial(get, **query), 5) for name, query in queries.items()}
