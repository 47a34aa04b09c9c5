"""How long `ferry simulate` takes over two weeks of 20,000 jobs, as queues share in more ways."""

import csv
import dataclasses
import json
import random
import time

import traces
from builds import TODAY
from harness import cluster_queue, local_queue, priority_class, resource_flavor
from measure import HOUR

DAYS = 14
JOBS = 20_000
NODES = 200
URGENT_SHARE = 0.1
MEDIAN_HOURS = {"busy": 1.9, "crowded": 2.0}  # of a job's run; near a full fleet, 5% matters much
PREEMPTION = {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}
CASES = {  # the number of queues, what they may preempt, and the command's flags
    "one_queue": (1, {}, []),
    "cohort": (20, {}, []),
    "preemption": (20, PREEMPTION, []),
    "fair_sharing": (20, PREEMPTION, ["--fair-sharing"]),
}


def write_trace(path, count, hours, queues):
    draw = random.Random(1)
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow([*traces.COLUMNS, "priority_class"])
        for number, job in enumerate(traces.invent_jobs(DAYS, count, median=hours * HOUR)):
            named = dataclasses.replace(job, name=f"job-{number}", queue=f"q{number % queues}")
            urgency = "high" if draw.random() < URGENT_SHARE else ""
            rows.writerow([*dataclasses.astuple(named), urgency])


def objects(queues, preemption):
    yield resource_flavor()
    yield priority_class("high", 9)
    for name in (f"q{number}" for number in range(queues)):
        queue = cluster_queue(name, gpu=NODES * traces.NODE_GPUS // queues)
        queue["spec"] |= {"cohortName": "all", "preemption": preemption}
        yield queue
        yield local_queue(name, name)


def cohorts(bench):
    def simulate(ferry, scale, hours, queues, preemption, flags):
        trace = ferry.directory / "trace.csv"
        write_trace(trace, round(JOBS * scale), hours, queues)
        file = ferry.write("queues.yaml", *objects(queues, preemption))
        flags = [*flags, f"--cluster=all:{NODES}:{traces.NODE}", "-o", "json"]
        start = time.monotonic()
        output = ferry.run("simulate", "--trace", trace, "-f", file, *flags, timeout=HOUR)
        seconds = time.monotonic() - start
        [scenario] = json.loads(output.stdout)["scenarios"]
        assert not scenario["obstacles"], scenario["obstacles"]
        wait = scenario["all"]["waitSeconds"]["perGpu"] / HOUR
        return {"seconds": round(seconds, 1), "wait_hours_per_gpu": round(wait, 1)}

    def measure(ferry, scale):
        return {
            load: {name: simulate(ferry, scale, hours, *case) for name, case in CASES.items()}
            for load, hours in MEDIAN_HOURS.items()
        }

    return bench.run(TODAY, measure)
