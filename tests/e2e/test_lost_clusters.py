"""A cluster that goes silent, and a manager that has lost track."""

import shutil

import pytest

from counted import counted_job, history
from harness import (
    annotation,
    batch_job,
    cluster_set,
    default_queues,
    state,
    stays,
    url,
    wait_until,
)


def start(ferry, policy):
    manager = ferry.manager()
    members = cluster_set(
        "set", ["a", "b"], strategy="Ordered", onClusterLost=policy, lostAfter="1s"
    )
    manager.api.create_all([members, *default_queues(cpu="100m", cluster_set="set")])
    first = manager.process_agent("a")
    manager.process_agent("b")
    job = manager.api.create(counted_job("train", ferry.directory))
    manager.wait_for_state(job, "Running")
    wait_until(lambda: history(ferry.directory, "train") == ["started 1"])
    return manager, first, job


def stale_since(manager, job):
    return annotation(manager.api.get(job), "ferry.dev/stale-since")


def test_wait_marks_the_job_stale_until_the_cluster_returns(ferry):
    manager, agent, job = start(ferry, "Wait")
    agent.kill()
    wait_until(lambda: stale_since(manager, job))
    stays(lambda: state(manager.api.get(job)) == "Running")
    agent.start()
    wait_until(lambda: not stale_since(manager, job))
    (ferry.directory / "finish").touch()
    manager.wait_for_state(job, "Succeeded")
    assert history(ferry.directory, "train") == ["started 1"]


@pytest.mark.parametrize("how", ["Requeue", "forget"])
def test_a_job_that_moves_on_has_its_old_copy_stopped_on_return(ferry, how):
    manager, agent, job = start(ferry, "Requeue" if how == "Requeue" else "Wait")
    agent.kill()
    if how == "forget":
        wait_until(lambda: manager.ferry("cluster", "forget", "a"))  # once it is seen to be gone
    wait_until(lambda: history(ferry.directory, "train") == ["started 1", "started 2"])
    if how == "forget":
        manager.add_cluster("a")
    agent.start()
    wait_until(lambda: history(ferry.directory, "train")[2:] == ["stopped 1"])
    (ferry.directory / "finish").touch()
    assert annotation(manager.wait_for_state(job, "Succeeded"), "ferry.dev/cluster") == "b"


def test_a_deletion_reaches_a_cluster_that_was_away_across_a_restart(ferry):
    manager, agent, job = start(ferry, "Wait")
    agent.kill()
    manager.api.delete(job)
    manager.kill()
    manager.start()
    follower = manager.api.create(batch_job("follower"))
    stays(lambda: state(manager.api.get(follower)) == "Pending", "the quota stays charged")
    agent.start()
    manager.wait_for_state(follower, "Succeeded")
    assert history(ferry.directory, "train") == ["started 1", "stopped 1"]


def test_a_manager_restored_to_an_earlier_day_adopts_or_lists_what_runs(ferry):
    manager = ferry.manager()
    agent = manager.process_agent("a")
    known = manager.api.create(counted_job("known", ferry.directory))
    manager.ferry("cluster", "drain", "a")
    manager.stop()
    earlier = shutil.copytree(manager.data_dir, ferry.directory / "earlier")
    manager.start()
    manager.ferry("cluster", "uncordon", "a")
    manager.api.create_all(default_queues())
    manager.api.create(counted_job("later", ferry.directory))
    wait_until(lambda: history(ferry.directory, "known") and history(ferry.directory, "later"))

    manager.kill()
    shutil.rmtree(manager.data_dir)
    shutil.copytree(earlier, manager.data_dir)
    manager.start()
    manager.api.create_all(default_queues())
    manager.wait_for_state(known, "Running")
    orphans = wait_until(lambda: agent.worker_cluster()["status"].get("orphans"))
    assert [orphan["name"] for orphan in orphans] == ["later"]
    (ferry.directory / "finish").touch()
    manager.wait_for_state(known, "Succeeded")
    assert len(manager.api.get(f"{url(known)}/details")["attempts"]) == 1
    for name in ("known", "later"):
        assert history(ferry.directory, name) == ["started 1"]


def test_a_name_stays_with_the_cluster_that_first_used_it(ferry):
    manager = ferry.manager()
    agent = manager.process_agent("a")
    agent.stop()
    flags = ["--backend", "process", "--data-dir", ferry.directory / "other"]
    other = ferry.spawn("agent", "--manager", agent.credential, *flags)
    wait_until(lambda: "ferry cluster forget a" in other.log_tail())
