"""Admission, placement and a job's life, on simulated clusters."""

import pytest

from harness import (
    annotation,
    batch_job,
    cluster_queue,
    cluster_set,
    condition,
    default_queues,
    local_queue,
    namespace,
    priority_class,
    pytorch_job,
    resource_flavor,
    state,
    stays,
    url,
    wait_until,
)

LONG = 3600
PRIORITY = "kueue.x-k8s.io/priority-class"


def hold(manager, job, value="true"):
    return manager.api.patch(job, {"metadata": {"annotations": {"ferry.dev/hold": value}}})


def details(manager, job):
    return manager.api.get(f"{url(job)}/details")


def reasons(manager, job):
    selector = f"involvedObject.name={job['metadata']['name']}"
    return [event["reason"] for event in manager.api.list("Event", fieldSelector=selector)]


def cluster_of(manager, job):
    return annotation(manager.wait_for_state(job, "Running"), "ferry.dev/cluster")


@pytest.fixture
def manager(ferry):
    return ferry.manager()


def test_a_job_goes_from_suspended_to_succeeded(manager):
    manager.api.create_all(default_queues(cpu=8))
    job = manager.api.create(pytorch_job("train"))
    assert (state(job), job["spec"]["runPolicy"]["suspend"]) == ("Pending", True)

    manager.simulated_agent("east")
    job = manager.wait_for_state(job, "Succeeded")
    assert condition(job, "Succeeded")
    assert not condition(job, "Suspended")
    assert job["spec"]["runPolicy"]["suspend"] is False
    assert annotation(job, "ferry.dev/cluster") == "east"
    assert [reasons(manager, job)[index] for index in (0, -1)] == ["Placed", "Succeeded"]


def test_quota_goes_by_priority_and_then_age(manager):
    manager.api.create_all([*default_queues(cpu=1), priority_class("high", 100)])
    manager.simulated_agent("east")
    running = manager.api.create(batch_job("first", cpu=1, seconds=LONG))
    manager.wait_for_state(running, "Running")
    old, new, urgent = manager.api.create_all(
        batch_job(name, cpu=1, seconds=LONG, labels=labels)
        for name, labels in (("old", None), ("new", None), ("urgent", {PRIORITY: "high"}))
    )

    def counts():
        status = manager.api.get("ClusterQueue", "default")["status"]
        return status["pendingWorkloads"], status["admittedWorkloads"]

    wait_until(lambda: counts() == (3, 1))
    for following in (urgent, old, new):
        manager.api.delete(running)
        running = manager.wait_for_state(following, "Running")
    manager.api.delete(running)
    wait_until(lambda: counts() == (0, 0))


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [("Spread", ["a", "b", "a", "b"]), ("Pack", ["a", "a", "b", "b"]), ("Ordered", list("bbaa"))],
)
def test_a_set_places_by_its_strategy(manager, strategy, expected):
    members = ["b", "a"] if strategy == "Ordered" else ["a", "b"]
    manager.api.create_all(
        [cluster_set("set", members, strategy=strategy), *default_queues(cluster_set="set")]
    )
    for name in ("a", "b", "outsider"):
        manager.simulated_agent(name, resources="cpu=2")
    jobs = (batch_job(f"job-{number}", cpu=1, seconds=LONG) for number in range(4))
    assert [cluster_of(manager, manager.api.create(job)) for job in jobs] == expected
    extra = manager.api.create(batch_job("extra", cpu=1))
    assert details(manager, extra)["why"]["verdict"] == "NotNow"


def test_a_job_that_fits_nowhere_holds_nothing_and_says_so(manager):
    manager.api.create_all(default_queues(cpu=100, gpu=16))
    manager.simulated_agent("a")
    manager.simulated_agent("b")
    wide = pytorch_job("wide", workers=11, gpu=1)
    response = manager.api.request("POST", url(wide, collection=True), wide)
    assert "the job will wait" in response.headers["Warning"]
    manager.wait_for_state(manager.api.create(batch_job("small", gpu=8)), "Succeeded")
    assert details(manager, wide)["why"]["verdict"] == "Never"


def test_holding_stops_a_job_and_resuming_runs_it_again(manager):
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    job = manager.wait_for_state(manager.api.create(pytorch_job("train", seconds=LONG)), "Running")
    hold(manager, job)
    job = manager.wait_for_state(job, "Held")
    assert job["spec"]["runPolicy"]["suspend"] is True
    assert annotation(job, "ferry.dev/cluster") is None
    assert not any(role.get("active") for role in job["status"]["replicaStatuses"].values())

    hold(manager, job, None)
    manager.wait_for_state(job, "Running")
    attempts = details(manager, job)["attempts"]
    assert [(a["number"], a["state"]) for a in attempts] == [(1, "Stopped"), (2, "Running")]


def test_edits_never_stop_a_placed_job(manager):
    queues = manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    job = manager.wait_for_state(manager.api.create(batch_job("train", seconds=LONG)), "Running")
    merge = {"Content-Type": "application/merge-patch+json"}

    def patch(body):
        return manager.api.request("PATCH", url(job), body, headers=merge)

    assert "ferry suspend" in patch({"spec": {"suspend": True}}).headers["Warning"]
    assert "immutable" in patch({"spec": {"backoffLimit": 3}}).text
    assert patch({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "other"}}}).status == 422
    forged = {"metadata": {"annotations": {"ferry.dev/state": "Failed"}}, "status": {"failed": 9}}
    assert patch(forged).json() == job
    for queue in reversed(queues):
        manager.api.delete(queue)
    assert "drain" in manager.api.request("DELETE", url("WorkerCluster", "east")).text
    stays(lambda: manager.api.get(job) == job)


def test_a_preempted_job_waits_and_then_runs_again(manager):
    preemption = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    manager.api.create_all([*default_queues(cpu=2, spec=preemption), priority_class("high", 1)])
    manager.simulated_agent("east")
    low = manager.api.create(batch_job("low", cpu=2, seconds=LONG))
    manager.wait_for_state(low, "Running")
    high = manager.api.create(batch_job("high", cpu=2, seconds=LONG, labels={PRIORITY: "high"}))
    manager.wait_for_state(high, "Running")
    assert "default/high" in annotation(manager.wait_for_state(low, "Pending"), "ferry.dev/message")
    assert "Preempted" in reasons(manager, low)
    manager.api.delete(high)
    manager.wait_for_state(low, "Running")


def test_cordon_keeps_jobs_and_drain_moves_them(manager):
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    job = manager.api.create(batch_job("train", seconds=LONG))
    assert cluster_of(manager, job) == "east"
    manager.simulated_agent("west")
    manager.ferry("cluster", "cordon", "east")
    selector = {"ferry.dev/cluster-selector": "ferry.dev/name=east"}
    picky = manager.api.create(batch_job("picky", annotations=selector))
    stays(lambda: state(manager.api.get(picky)) == "Pending" and cluster_of(manager, job) == "east")
    manager.ferry("cluster", "drain", "east")
    wait_until(lambda: cluster_of(manager, job) == "west")
    manager.ferry("cluster", "uncordon", "east")
    manager.wait_for_state(picky, "Succeeded")


def test_time_limits_and_ttl_use_the_managers_own_timer(manager):
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    limit = {"kueue.x-k8s.io/max-exec-time-seconds": "1"}
    slow = manager.api.create(batch_job("slow", seconds=LONG, labels=limit))
    brief = manager.api.create(batch_job("brief", spec={"ttlSecondsAfterFinished": 0}))
    assert (
        condition(manager.wait_for_state(slow, "Failed"), "Failed")["reason"] == "DeadlineExceeded"
    )
    wait_until(lambda: manager.api.find(brief) is None)
    assert reasons(manager, brief).count("Placed") == 1
    assert "Succeeded" in reasons(manager, brief)


def test_a_limit_range_changes_what_waiting_jobs_are_charged(manager):
    manager.api.create_all(default_queues(cpu=8))
    job = manager.api.create(batch_job("bare", cpu=None, seconds=LONG))
    limits = [{"type": "Container", "defaultRequest": {"cpu": "3"}}]
    metadata = {"name": "defaults"}
    manager.api.create(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": {"limits": limits}}
    )
    manager.simulated_agent("east")
    manager.wait_for_state(job, "Running")
    assert details(manager, job)["attempts"][0]["placement"]["podSets"][0]["requests"] == {
        "cpu": "3"
    }


def test_deleting_a_namespace_frees_what_its_jobs_held(manager):
    manager.api.create_all(
        [namespace("team"), resource_flavor(), cluster_queue(cpu=1), local_queue()]
    )
    manager.api.create(local_queue(namespace="team"))
    manager.simulated_agent("east")
    theirs = manager.api.create(batch_job("theirs", namespace="team", cpu=1, seconds=LONG))
    manager.wait_for_state(theirs, "Running")
    ours = manager.api.create(batch_job("ours", cpu=1))
    manager.api.delete("Namespace", "team")
    manager.wait_for_state(ours, "Succeeded")
    assert manager.api.find(theirs) is None


def test_a_restart_keeps_the_queue_and_the_charges(ferry, manager):
    manager.api.create_all(default_queues(cpu=2))
    manager.simulated_agent("east")
    jobs = manager.api.create_all(batch_job(f"job-{n}", cpu=1, seconds=LONG) for n in range(4))
    for job in jobs[:2]:
        manager.wait_for_state(job, "Running")
    second = ferry.run("manager", "--data-dir", manager.data_dir, check=False)
    assert second.returncode == 1
    assert "another manager" in second.stderr

    manager.kill()
    manager.start()
    manager.api.delete(jobs[0])
    manager.wait_for_state(jobs[2], "Running")
    assert [state(manager.api.get(job)) for job in jobs[1:]] == ["Running", "Running", "Pending"]
    assert len(details(manager, jobs[1])["attempts"]) == 1
