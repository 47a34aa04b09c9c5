"""A worker that refuses a job must cost neither that job nor, again and again, others."""

from harness import (
    annotation,
    batch_job,
    cluster_queue,
    default_queues,
    priority_class,
    state,
    url,
    wait_until,
)

MOUNT = {"name": "*", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}


def test_a_job_that_an_override_makes_invalid_waits_and_stops_preempting(ferry):
    manager = ferry.manager()
    # A borrower has no setbacks in hand, so one refusal is enough to make it pause.
    preemption = {
        "withinClusterQueue": "LowerPriority",
        "reclaimWithinCohort": "Any",
        "borrowWithinCohort": {"policy": "LowerPriority"},
    }
    spec = {"cohortName": "all", "preemption": preemption}
    lender = cluster_queue("lender", cpu=1, spec={"cohortName": "all"})
    manager.api.create_all([*default_queues(cpu=0, spec=spec), lender, priority_class("high", 1)])
    cluster = ferry.cluster()
    cluster.add_node("node-0", cpu=4)
    cluster.start_workloads()
    worker = manager.kubernetes_agent("east", cluster).worker_cluster()
    overrides = [{"template": {"spec": {"containers": [MOUNT]}}}]
    manager.api.patch(worker, {"spec": {"overrides": overrides}})

    low = manager.api.create(batch_job("low", cpu=1, volumes=[{"name": "data", "emptyDir": {}}]))
    manager.wait_for_state(low, "Running")
    labels = {"kueue.x-k8s.io/priority-class": "high"}
    high = manager.api.create(batch_job("high", cpu=1, labels=labels))

    def details(job):
        return manager.api.get(f"{url(job)}/details")

    wait_until(lambda: "may not preempt again" in str(details(high).get("why")))
    assert [len(details(job)["attempts"]) for job in (low, high)] == [2, 1]
    high = manager.api.get(high)
    assert state(high) == "Pending"
    assert "volumeMounts" in annotation(high, "ferry.dev/message")

    manager.api.patch(worker, {"spec": {"overrides": None}})
    manager.api.delete(low)
    manager.wait_for_state(high, "Running")
