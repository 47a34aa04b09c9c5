"""Backups, what a restored manager does to running jobs, and orphans."""

import json
import shutil
import signal
import sqlite3
import stat
import threading

from counted import counted_job, history
from harness import (
    annotation,
    batch_job,
    cluster_queue,
    cluster_set,
    default_queues,
    local_queue,
    state,
    stays,
    url,
    wait_until,
)

TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"


def back_up(manager):
    folder = manager.owner.directory / "backup"
    manager.owner.run("backup", folder, "--data-dir", manager.data_dir)
    return folder


def restore(manager, backup):
    manager.kill()
    shutil.rmtree(manager.data_dir)
    manager.owner.run("restore", backup, "--data-dir", manager.data_dir)
    manager.start()


def hold(manager, job, value="true"):
    manager.api.patch(job, {"metadata": {"annotations": {"ferry.dev/hold": value}}})


def orphans(manager, *arguments):
    return json.loads(manager.ferry("cluster", "orphans", "-o", "json", *arguments).stdout)


def test_a_backup_under_load_has_all_that_was_acknowledged_and_the_keys(ferry):
    manager = ferry.manager()
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "s"},
        "data": {"k": "dg=="},
    }
    manager.api.create(secret)
    acknowledged, done = [], threading.Event()

    def submit():
        while not done.is_set():
            job = manager.api.create(batch_job(f"job-{len(acknowledged)}"))
            acknowledged.append(job["metadata"]["name"])

    writer = threading.Thread(target=submit)
    writer.start()
    try:
        wait_until(lambda: len(acknowledged) > 5)
        before = set(acknowledged)
        backup = back_up(manager)
        count = len(acknowledged)
        wait_until(lambda: len(acknowledged) > count + 2)
    finally:
        done.set()
        writer.join()
    seen = manager.api.get("Job")["metadata"]["resourceVersion"]

    files = [path for path in backup.rglob("*") if path.is_file()]
    assert {"ferry.db", "admin.kubeconfig", "ca.key", "secrets.key"} <= {
        path.name for path in files
    }
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    for verb in ("backup", "restore"):
        refused = ferry.run(verb, backup, "--data-dir", manager.data_dir, check=False)
        assert refused.returncode == 1
        assert "is not empty" in refused.stderr

    old_client = manager.api
    restore(manager, backup)
    assert before <= {job["metadata"]["name"] for job in old_client.list("Job")}
    assert old_client.get(secret)["data"] == secret["data"]
    # However far the new manager counts, a version from the lost time is never taken for its own.
    fresh = [manager.api.create(batch_job(f"new-{n}")) for n in range(len(acknowledged) - 5)]
    assert int(fresh[0]["metadata"]["resourceVersion"]) > int(seen)
    with old_client.watch("Job", resourceVersion=seen) as events:
        assert next(events)["object"]["code"] == 410


def test_whatever_the_backup_remembers_no_run_is_stopped_or_repeated(ferry):
    folder = ferry.directory
    manager = ferry.manager()
    api = manager.api
    ordered = cluster_set("set", ["a", "b"], strategy="Ordered")
    api.create_all([ordered, *default_queues(cluster_set="set")])
    api.create_all([cluster_queue("drained", spec={"stopPolicy": "HoldAndDrain"})])
    api.create(local_queue("drained"))
    first, second = manager.process_agent("a"), manager.process_agent("b")
    jobs = {}

    def submit(name, **options):
        jobs[name] = api.create(counted_job(name, folder, cpu="10m", **options))

    def wait_for_start(name, number):
        wait_until(lambda: f"started {number}" in history(folder, name))
        manager.wait_for_state(jobs[name], "Running")

    for name in ("steady", "moved", "stopping", "held", "finished", "cleaned"):
        submit(name)
    submit("timed", labels={TIME_LIMIT: "3600"})
    for name in jobs:
        wait_for_start(name, 1)
    (folder / "linger-stopping").touch()
    hold(manager, jobs["stopping"])
    hold(manager, jobs["held"])
    manager.wait_for_state(jobs["held"], "Held")
    submit("waiting", queue="drained")
    api.patch(url("WorkerCluster", "b"), {"spec": {"drain": True}})
    first.send_signal(signal.SIGSTOP)
    submit("unconfirmed")
    manager.wait_for_state(jobs["unconfirmed"], "Placed")
    assert state(api.get(jobs["stopping"])) == "Stopping"
    backup = back_up(manager)
    first.send_signal(signal.SIGCONT)

    (folder / "linger-stopping").unlink()
    wait_for_start("unconfirmed", 1)
    api.patch(url("WorkerCluster", "b"), {"spec": {"drain": False}})
    api.patch(url("WorkerCluster", "a"), {"spec": {"unschedulable": True}})
    api.patch(url("ClusterQueue", "drained"), {"spec": {"stopPolicy": "None"}})
    wait_for_start("waiting", 1)
    again = ("moved", "stopping", "held", "timed", "unconfirmed")
    for name in again:
        hold(manager, jobs[name])
    for name in again:
        manager.wait_for_state(jobs[name], "Held")
        hold(manager, jobs[name], None)
    for name in again:
        wait_for_start(name, 2)
    for name in ("finished", "cleaned"):
        (folder / f"finish-{name}").touch()
        manager.wait_for_state(jobs[name], "Succeeded")
    api.delete(jobs["cleaned"])
    kept = ("steady", "finished", *again)
    wait_until(lambda: len(list((first.data_dir / "attempts").iterdir())) == len(kept))
    histories = {name: history(folder, name) for name in jobs}

    # The backup is made two hours old, so that the deadlines in it have passed.
    database = sqlite3.connect(backup / "ferry.db")
    columns = ("placed_at", "started_at", "start_deadline", "end_deadline", "due_at")
    with database:
        database.execute(
            f"UPDATE attempts SET {', '.join(f'{c} = {c} - 7200000' for c in columns)}"
        )
    database.close()
    second.stop()
    restore(manager, backup)
    first.wait_until_ready()
    manager.wait_for_state(jobs["finished"], "Succeeded")
    manager.wait_for_state(jobs["moved"], "Held")
    stays(lambda: state(api.get(jobs["waiting"])) == "Pending", seconds=0.5)

    second.start()
    running = ("steady", "waiting", *again)
    for name in running:
        manager.wait_for_state(jobs[name], "Running")
    stays(lambda: all(state(api.get(jobs[name])) == "Running" for name in running))
    cleaned = manager.wait_for_state(jobs["cleaned"], "Held")
    assert "restored from a backup" in annotation(cleaned, "ferry.dev/message")
    assert orphans(manager) == []
    (folder / "finish").touch()
    for name in running:
        manager.wait_for_state(jobs[name], "Succeeded")
    assert {name: history(folder, name) for name in jobs} == histories


def test_a_job_that_was_being_stopped_in_the_backup_and_left_no_trace_is_held(ferry):
    folder = ferry.directory
    manager = ferry.manager("--keep-mirrors", "1s")
    manager.api.create_all(default_queues())
    agent = manager.process_agent("a")
    job = manager.api.create(counted_job("train", folder))
    wait_until(lambda: history(folder, "train"))
    (folder / "linger-train").touch()
    hold(manager, job)
    hold(manager, job, None)
    assert state(manager.api.get(job)) == "Stopping"
    backup = back_up(manager)
    (folder / "linger-train").unlink()
    wait_until(lambda: "started 2" in history(folder, "train"))
    (folder / "finish").touch()
    manager.wait_for_state(job, "Succeeded")
    wait_until(lambda: not any((agent.data_dir / "attempts").iterdir()))
    before = history(folder, "train")

    restore(manager, backup)
    manager.wait_for_state(job, "Held")
    assert "Restored" in {event["reason"] for event in manager.api.list("Event")}
    assert history(folder, "train") == before


def test_older_jobs_wait_for_a_silent_cluster_until_it_is_forgotten(ferry):
    manager = ferry.manager()
    manager.simulated_agent("here")
    manager.add_cluster("away")
    old = manager.api.create(batch_job("old"))
    restore(manager, back_up(manager))
    manager.api.create_all(default_queues())
    manager.wait_for_state(manager.api.create(batch_job("new")), "Succeeded")
    manager.restart()
    manager.wait_for_state(manager.api.create(batch_job("newer")), "Succeeded")
    assert state(manager.api.get(old)) == "Pending"
    manager.ferry("cluster", "forget", "away")
    manager.wait_for_state(old, "Succeeded")


def test_orphans_are_removed_on_request_and_another_managers_only_by_name(ferry):
    folder = ferry.directory
    other = ferry.manager()
    other.api.create_all(default_queues())
    earlier = other.process_agent("a")
    other.api.create(counted_job("theirs", folder))
    wait_until(lambda: history(folder, "theirs"))
    earlier.stop()
    other.stop()

    manager = ferry.manager()
    manager.api.create_all(default_queues())
    manager.agent("a", "--backend", "process", "--data-dir", earlier.data_dir)
    backup = back_up(manager)
    for name in ("first", "second"):
        manager.api.create(counted_job(name, folder))
        wait_until(lambda name=name: history(folder, name))
    restore(manager, backup)
    wait_until(lambda: "restore is complete" in manager.log())
    found = {orphan["name"]: orphan for orphan in orphans(manager)}
    assert {name: orphan["foreign"] for name, orphan in found.items()} == {
        "theirs": True,
        "first": False,
        "second": False,
    }
    assert f"another ({found['theirs']['manager']})" in manager.ferry("cluster", "orphans").stdout

    route = f"{url('WorkerCluster', 'a')}/orphans"
    both = {"attempts": [found["second"]["attempt"], found["theirs"]["attempt"]]}
    assert manager.api.request("POST", route, both).status == 409
    orphans(manager, "a", "--remove", "--attempt", found["first"]["attempt"])
    wait_until(lambda: len(orphans(manager)) == 2)
    assert history(folder, "second") == ["started 1"]
    orphans(manager, "--remove")
    wait_until(lambda: [orphan["name"] for orphan in orphans(manager)] == ["theirs"])
    assert history(folder, "theirs") == ["started 1"]
    orphans(manager, "--remove", "--of-manager", found["theirs"]["manager"])
    wait_until(lambda: orphans(manager) == [])
    for name in found:
        assert history(folder, name) == ["started 1", "stopped 1"]
