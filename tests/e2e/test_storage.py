"""Full disks, damaged databases, and keeping the database from growing."""

import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest

from counted import counted_job, history
from harness import (
    annotation,
    batch_job,
    default_queues,
    state,
    stays,
    url,
    wait_until,
)

PAGE = 4096


@contextmanager
def full_disk(daemon, size):
    """No write of the daemon's may reach past `size` bytes of any file."""
    before = resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, before)


def query(manager, text):
    with closing(sqlite3.connect(f"file:{manager.data_dir}/ferry.db?mode=ro", uri=True)) as reader:
        return reader.execute(text).fetchone()[0]


def names(manager, kind="Job"):
    return {item["metadata"]["name"] for item in manager.api.list(kind)}


def test_a_manager_with_a_full_disk_refuses_writes_stops_nothing_and_recovers(ferry):
    folder = ferry.directory
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    manager.process_agent("a")
    steady, ending = manager.api.create_all(counted_job(n, folder) for n in ("steady", "ending"))
    for job in (steady, ending):
        manager.wait_for_state(job, "Running")
    wait_until(lambda: history(folder, "steady") and history(folder, "ending"))

    with full_disk(manager, (manager.data_dir / "ferry.db-wal").stat().st_size):
        refused = manager.api.request("POST", url("Job"), batch_job("refused"))
        assert refused.status == 503
        assert f"not stored: {manager.data_dir}/ferry.db" in refused.json()["message"]
        assert manager.api.request("DELETE", url(steady)).status == 503
        (folder / "finish-ending").touch()
        stays(lambda: manager.running and history(folder, "steady") == ["started 1"])
        assert wait_until(lambda: names(manager)) == {"steady", "ending"}
        metrics = manager.api.request("GET", "/metrics").text
        assert int(metrics.partition("\nferry_commit_failures_total ")[2].split()[0]) >= 2
        wait_until(lambda: "cannot store changes" in manager.ferry("doctor", check=False).stdout)

    manager.wait_for_state(ending, "Succeeded")
    assert "cannot store" not in manager.ferry("doctor", check=False).stdout
    manager.wait_for_state(manager.api.create(batch_job("later")), "Succeeded")
    manager.restart()
    assert names(manager) == {"steady", "ending", "later"}
    assert state(manager.api.get(steady)) == "Running"
    assert history(folder, "steady") == history(folder, "ending") == ["started 1"]


def test_an_agent_with_a_full_disk_refuses_jobs_stops_nothing_and_recovers(ferry):
    folder = ferry.directory
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    # The variable makes a pod's plan the largest file that the agent writes.
    agent = manager.process_agent("a", "--pass-env", "LARGE", env={"LARGE": "x" * 100_000})
    steady, ending = manager.api.create_all(counted_job(n, folder) for n in ("steady", "ending"))
    wait_until(lambda: history(folder, "steady") and history(folder, "ending"))

    def message(job):
        return annotation(manager.api.get(job), "ferry.dev/message") or ""

    with full_disk(agent, 0):
        late = manager.api.create(batch_job("late"))
        wait_until(lambda: "File too large" in message(late))
        (folder / "finish-ending").touch()
        manager.wait_for_state(ending, "Succeeded")
        with full_disk(agent, 50_000):
            agent.wait_for_log("plan.json: File too large")

    manager.wait_for_state(late, "Succeeded")
    assert state(manager.api.get(steady)) == "Running"
    assert history(folder, "steady") == history(folder, "ending") == ["started 1"]


@pytest.fixture(scope="module")
def stopped_manager(module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all(batch_job(f"job-{number}") for number in range(20))
    manager.stop()
    return manager


def truncate(path):
    path.write_bytes(path.read_bytes()[: -3 * PAGE])


def overwrite_a_manifest(path):
    """A page that a start would otherwise never read."""
    data = bytearray(path.read_bytes())
    start = data.index(b'"name":"job-10"') // PAGE * PAGE
    data[start : start + PAGE] = b"\xa5" * PAGE
    path.write_bytes(data)


def remove(path):
    path.unlink()


@pytest.mark.parametrize("damage", [truncate, overwrite_a_manifest, remove])
def test_a_damaged_database_is_refused_by_name_and_left_as_it_is(ferry, stopped_manager, damage):
    folder = shutil.copytree(stopped_manager.data_dir, ferry.directory / "data")
    path = folder / "ferry.db"
    damage(path)
    before = path.exists() and path.read_bytes()
    started = ferry.run("manager", "--data-dir", folder, "--listen", "127.0.0.1:0", check=False)
    copied = ferry.run("backup", ferry.directory / "copy", "--data-dir", folder, check=False)
    assert (started.returncode, copied.returncode) == (1, 1)
    assert f"{path} is {'damaged' if before else 'missing'}" in started.stderr
    assert str(path) in copied.stderr
    assert (path.exists() and path.read_bytes()) == before
    assert not (ferry.directory / "copy").exists()


def test_retention_applies_to_what_is_stored_and_the_database_stops_growing(ferry):
    manager = ferry.manager("--keep-jobs", "0", "--keep-events", "0")
    manager.api.create_all(default_queues())
    manager.simulated_agent("a")
    manager.api.create(batch_job("running", seconds=3600))
    manager.api.create(batch_job("waiting", queue="absent"))

    def submit(prefix):
        return manager.api.create_all(batch_job(f"{prefix}-{n}") for n in range(30))

    def wait_until_cleared():
        wait_until(lambda: names(manager) == {"running", "waiting"} and not names(manager, "Event"))
        wait_until(lambda: query(manager, "SELECT count(*) FROM attempts") == 1)

    empty = query(manager, "PRAGMA page_count")
    for job in submit("kept"):
        manager.wait_for_state(job, "Succeeded")
    one_round = query(manager, "PRAGMA page_count")
    assert one_round > empty + 10
    manager.arguments = ["--keep-jobs", "100ms", "--keep-events", "100ms"]
    manager.arguments += ["--watch-history", "64Ki"]
    manager.restart()
    wait_until_cleared()
    version = manager.api.get("Job")["metadata"]["resourceVersion"]
    for number in range(3):
        submit(f"round-{number}")
        wait_until_cleared()
    assert query(manager, "PRAGMA page_count") < one_round + (one_round - empty) // 2
    with manager.api.watch("Job", resourceVersion=version) as events:
        assert next(events)["object"]["code"] == 410
