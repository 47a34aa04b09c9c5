"""Kueue's baseline scheduler scenario: 5 cohorts of 6 queues, with borrowing and preemption."""

import time

from builds import on_today
from fleet import NODE
from generator import load, stream
from harness import batch_job, cluster_queue, local_queue, priority_class, resource_flavor
from manifests import PRIORITY_LABEL
from measure import stored, succeeded, until

CLASSES = {
    # count, CPUs, seconds, priority, milliseconds between submissions
    "small": (350, 1, 0.2, 50, 100),
    "medium": (100, 5, 0.5, 100, 500),
    "large": (50, 20, 1, 200, 1200),
}


@on_today
def scenario(ferry, scale):
    manager = ferry.manager()
    manager.api.create(resource_flavor())
    manager.api.create_all(priority_class(name, row[3]) for name, row in CLASSES.items())
    preemption = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
    streams = []
    for number in range(30):
        name = f"queue-{number}"
        queue = cluster_queue(
            name, cpu=20, spec={"cohortName": f"cohort-{number // 6}", "preemption": preemption}
        )
        queue["spec"]["resourceGroups"][0]["flavors"][0]["resources"][0]["borrowingLimit"] = "100"
        manager.api.create_all([queue, local_queue(name)])
        for size, (count, cpu, seconds, _, gap) in CLASSES.items():
            job = batch_job(
                f"{size}-{number}-@N@",
                queue=name,
                cpu=cpu,
                seconds=seconds,
                labels={PRIORITY_LABEL: size},
            )
            streams.append(stream([job], max(int(count * scale), 1), intervalMs=gap))
    manager.simulated_agent("plenty", nodes=100, resources=NODE)

    began, start = time.time(), time.monotonic()
    load(manager.kubeconfig, *streams)
    count = sum(row["count"] for row in streams)
    until(lambda: succeeded(manager) == count, "the jobs to succeed", pause=0.1)
    seconds = time.monotonic() - start
    rows = stored(manager, "SELECT name, progress, placed_at, ended_at FROM attempts")
    waits, charged, useful = {size: [] for size in CLASSES}, 0, 0
    for name, progress, placed, ended in rows:
        size, _, index = name.split("-")
        _, cpu, duration, _, gap = CLASSES[size]
        charged += cpu * (ended - placed) / 1000
        if progress == "Succeeded":
            useful += cpu * duration
            waits[size].append(placed / 1000 - began - int(index) * gap / 1000)
    jobs = sum(map(len, waits.values()))
    assert jobs == count
    return {
        "jobs": jobs,
        "seconds": round(seconds, 1),
        "preemptions": len(rows) - jobs,
        "quota_charged_percent": round(100 * charged / (600 * seconds), 1),
        "quota_useful_percent": round(100 * useful / (600 * seconds), 1),
        "mean_wait_s": {size: round(sum(each) / len(each), 2) for size, each in waits.items()},
    }
