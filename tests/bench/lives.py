"""Whole lives through the built-in API: submitted, placed, Running, Succeeded and cleaned up."""

import contextlib
import functools
import time

import manifests
from builds import RELEASE, TODAY, on_each_build, on_today, ratio, sized
from fleet import PLENTY, Fleet, user
from generator import load, stream
from harness import cluster_queue, local_queue
from measure import cpu_seconds, metric, peak_mib, stopped, stored, succeeded, until
from probe import probing

KINDS = ("PyTorchJob", "Job")


def tally(manager, seconds):
    """How many jobs succeeded, and how many were reported as started within `seconds`.

    Jobs run for a little longer than that, so such a report said Running. An agent sends its next
    report only once the last is on disk, so the manager also stored it.
    """
    seen_running = metric(manager, "ferry_cluster_start_seconds_bucket", f'le="{seconds}"')
    return succeeded(manager), seen_running


def is_cleaned_up(fleet, kinds):
    """A deleted job's attempt is kept until its agent reports that the mirror has gone.

    The database is asked first, since that costs the manager nothing, and last, since a job that
    was waiting may have run in between.
    """

    def has_attempts():
        return stored(fleet.manager, "SELECT 1 FROM attempts LIMIT 1")

    return not (has_attempts() or any(fleet.api.list(k, limit=1) for k in kinds) or has_attempts())


def run_lives(fleet, count, prefix="life-", kinds=KINDS, queues=("default",), seconds=1):
    """The fleet must have no other jobs. `seconds` must be a bucket of the start times."""
    manager, clusters = fleet.manager, len(fleet.agents)
    jobs = manifests.jobs(
        prefix, count, kinds=kinds, queues=queues, clusters=clusters, seconds=seconds + 0.01, ttl=0
    )
    succeeded_before, seen_before = tally(manager, seconds)
    manager_cpu, agent_cpu = cpu_seconds(manager), cpu_seconds(*fleet.agents)
    start = time.monotonic()

    generator = load(manager.kubeconfig, jobs)
    until(lambda: is_cleaned_up(fleet, kinds), "the origins and mirrors to be deleted")

    taken = time.monotonic() - start
    cpu = {
        "manager": cpu_seconds(manager) - manager_cpu,
        "agent": cpu_seconds(*fleet.agents) - agent_cpu,
        "load": generator["cpuSeconds"],
    }
    succeeded_after, seen_after = tally(manager, seconds)
    assert succeeded_after == succeeded_before + count, "not every job succeeded"
    unproven = seen_before + count - seen_after
    assert unproven == 0, f"{unproven} of {count} jobs may have ended before they were seen Running"
    assert stopped(manager) == 0, "some jobs took more than one attempt"
    return {
        "jobs": count,
        "seconds": round(taken, 2),
        "jobs_per_s": round(count / taken),
        **{f"{name}_cpu_ms_per_job": round(1000 * used / count, 3) for name, used in cpu.items()},
        "manager_peak_mib": peak_mib(manager),
    }


def lives(bench):
    def measurement(ferry, scale):
        return run_lives(Fleet(ferry), sized(30_000, scale))

    results = bench.alternate(
        {build: functools.partial(bench.run, build, measurement) for build in bench.builds}
    )
    return {
        "times_the_release": ratio(results, TODAY, RELEASE, "jobs_per_s"),
        "manager_cpu_against_the_release": ratio(results, TODAY, RELEASE, "manager_cpu_ms_per_job"),
        **results,
    }


@on_each_build
def selector_watches(ferry, scale):
    """Lives with and without 200 watches whose selectors match nothing, ten to a user."""
    fleet = Fleet(ferry)
    users = [user(fleet.manager, f"watcher-{number}") for number in range(20)]

    def cost(prefix, watch_count):
        with contextlib.ExitStack() as watches, probing(fleet.manager) as result:
            for number in range(watch_count):
                api, selector = users[number % len(users)], f"team=nobody-{number}"
                watches.enter_context(api.watch("PyTorchJob", labelSelector=selector))
            run = run_lives(fleet, sized(3000, scale), prefix, kinds=["PyTorchJob"], seconds=5)
        return {"manager_cpu_ms_per_job": run["manager_cpu_ms_per_job"], **result}

    before, watched, after = cost("before-", 0), cost("watched-", 200), cost("after-", 0)
    results = {"watched": [watched], "unwatched": [before, after]}
    return {
        "cpu_ratio": ratio(results, "watched", "unwatched", "manager_cpu_ms_per_job"),
        **results,
    }


@on_today
def growth(ferry, scale):
    """The same lives on a base set-up, and with ten times as much of one thing."""

    def run(jobs=3000, queues=100, clusters=4, nodes=500):
        fleet = Fleet(ferry, clusters=clusters, nodes=nodes)
        objects = cluster_queue("q@N@", **PLENTY), local_queue("q@N@")
        load(fleet.manager.kubeconfig, *(stream([item], queues) for item in objects))
        result = run_lives(
            fleet, sized(jobs, scale), queues=[f"q{n}" for n in range(queues)], seconds=5
        )
        for daemon in (*fleet.agents, fleet.manager):
            daemon.stop()
        return {key: result[key] for key in ("manager_cpu_ms_per_job", "manager_peak_mib")}

    tenfold = {"jobs": 30_000, "queues": 1000, "clusters": 40, "nodes": 5000}
    return {"base": run()} | {name: run(**{name: size}) for name, size in tenfold.items()}
