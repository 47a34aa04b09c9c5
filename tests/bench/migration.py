"""Today's manager opens a folder in which the release left a million waiting jobs."""

import contextlib
import shutil
import sqlite3
import time

from builds import RELEASE, TODAY, sized
from fleet import BACKLOG_KINDS, FEW_SHAPES, Fleet
from harness import annotation, state, url
from measure import (
    cpu_seconds,
    falls_idle,
    folder_mib,
    metric,
    peak_mib,
    ready_clusters,
    stopped,
    until,
)

COPIES = 20

# These statements are for the release's format, which never changes.
COPY_OBJECTS = """
    INSERT INTO objects (id, resource, namespace, name, body)
    SELECT id + :shift, resource, namespace, name || :suffix, json_set(
        body,
        '$.metadata.name', name || :suffix,
        '$.metadata.resourceVersion', CAST(id + :shift AS TEXT),
        '$.metadata.uid', printf('%08x', id + :shift)
            || substr(json_extract(body, '$.metadata.uid'), 9))
    FROM objects WHERE id IN (SELECT id FROM jobs WHERE id <= :last AND attempts = 0)
"""
COPY_JOBS = """
    INSERT INTO jobs
    SELECT id + :shift, state, shape, since, hold, attempts, retries, time_used, avoided
    FROM jobs WHERE id <= :last AND attempts = 0
"""


def multiply_backlog(fleet):
    """The release would take ten minutes over a million submits, so its rows are copied instead.

    It then opens the folder again, which shows that it takes the copies for its own.
    """
    fleet.manager.stop()
    path = fleet.manager.data_dir / "ferry.db"
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        [(last,)] = database.execute("SELECT value + 0 FROM settings WHERE name = 'revision'")
        for number in range(1, COPIES):
            values = {"last": last, "shift": number * last, "suffix": f"-{number}"}
            database.execute(COPY_OBJECTS, values)
            database.execute(COPY_JOBS, values)
        database.execute("UPDATE settings SET value = ? WHERE name = 'revision'", [COPIES * last])
    fleet.backlog *= COPIES
    fleet.launch_manager()
    until(fleet.is_serving, "the release to open its folder")


def sample_paths(written, running):
    paths = [url("Job", f"running-{number}") for number in range(0, running, 19)]
    for index, number in enumerate(range(0, written, written // 500 | 1)):
        suffix = f"-{index % COPIES}" if index % COPIES else ""
        paths.append(url(BACKLOG_KINDS[number % len(BACKLOG_KINDS)], f"waiting-{number}{suffix}"))
    return paths


def read_sample(fleet, paths):
    """What must come through unchanged."""
    return [
        (job["metadata"]["uid"], job["spec"], state(job), annotation(job, "ferry.dev/cluster"))
        for job in map(fleet.api.get, paths)
    ]


def census(fleet, paths):
    """The release's agents stay up throughout, and must find their jobs unharmed."""
    manager = fleet.manager
    until(lambda: ready_clusters(manager) == len(fleet.agents), "the agents", pause=0.2)
    fleet.check_backlog()
    assert stopped(manager) == metric(manager, "ferry_cluster_orphans") == 0
    return metric(manager, "ferry_queue_running_jobs"), read_sample(fleet, paths)


def migrate(fleet):
    folder, start, sizes = fleet.manager.data_dir, time.monotonic(), []

    def serving():
        sizes.append(folder_mib(folder))
        return fleet.is_serving()

    fleet.launch_manager()
    until(serving, "the migration", pause=0.1)
    seconds = time.monotonic() - start
    assert falls_idle(fleet.manager, 300)
    return {
        "seconds": round(seconds, 1),
        "cpu_s_until_idle": round(cpu_seconds(fleet.manager), 1),
        "manager_peak_mib": peak_mib(fleet.manager),
        "folder_peak_mib": max(*sizes, folder_mib(folder)),
    }


def kill_after(fleet, seconds):
    """True if the manager had yet to serve."""
    fleet.launch_manager()
    time.sleep(seconds)
    served = answers_at_once(fleet)
    fleet.manager.kill()
    return not served


def answers_at_once(fleet):
    try:
        return fleet.api.request("GET", "/readyz", timeout=0.05).status == 200
    except OSError:
        return False


def migration(bench):
    def measurement(ferry, scale):
        written, running = sized(1_000_000 // COPIES, scale), sized(2000, scale)
        ferry.binary = bench.binaries[RELEASE]
        fleet = Fleet(ferry)
        fleet.add_full_queue()
        fleet.add_running(running, kinds=["Job"], shapes=FEW_SHAPES)
        fleet.add_waiting(written, shapes=FEW_SHAPES)
        multiply_backlog(fleet)
        paths = sample_paths(written, running)
        before = census(fleet, paths)
        fleet.manager.stop()
        folder, copy = fleet.manager.data_dir, ferry.directory / "copy"
        shutil.copytree(folder, copy)
        result = {"waiting": fleet.backlog, "folder_mib": folder_mib(folder)}

        ferry.binary = bench.binaries[TODAY]
        result["whole"] = migrate(fleet)
        assert census(fleet, paths) == before, "the migration changed the jobs"

        fleet.manager.kill()
        shutil.rmtree(folder)
        copy.rename(folder)
        result["killed_before_serving"] = kill_after(fleet, result["whole"]["seconds"] / 2)
        result["after_the_kill"] = migrate(fleet)
        assert census(fleet, paths) == before, "the kill changed the jobs"
        fleet.wait_until_running(*map(fleet.add_single_on, fleet.agents))
        return result

    return bench.run(TODAY, measurement)
