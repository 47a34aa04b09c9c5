"""Waits on a trace: in `ferry simulate`, and through a real manager in compressed time.

All of the trace's jobs share one ClusterQueue, which has quota for the whole fleet.
"""

import csv
import dataclasses
import json
import math
import random
import statistics
import time
from pathlib import Path

from builds import TODAY
from harness import batch_job, cluster_queue, local_queue, resource_flavor
from measure import HOUR, started, stored, until

NODE_GPUS = 8
NODE = f"nvidia.com/gpu={NODE_GPUS}"
LOAD = 0.95
CLUSTERS = 4
RESERVE_AFTER = 1800
AGREEMENT = 0.15
DELAYED_RUNS = 9
COLUMNS = ["name", "submit_s", "duration_s", "pods", "gpus_per_pod", "queue", "expected_s"]
MODES = {  # whether jobs keep their estimates, and the queue's annotations
    "no-estimates": (False, {}),
    "estimates": (True, {}),
    "shortest-first": (True, {"ferry.dev/order": "ShortestFirst"}),
}


@dataclasses.dataclass
class Job:
    name: str
    submit: float
    duration: float
    pods: int
    gpus_per_pod: int
    queue: str
    expected: float | None

    @property
    def gpus(self):
        return self.pods * self.gpus_per_pod


def add_arguments(parser):
    group = parser.add_argument_group("waits and replay")
    group.add_argument("--trace", type=Path, help="plain CSV (default: a made-up week)")
    group.add_argument("--nodes", help="in each cluster, with commas (default: for a load of 95%%)")
    group.add_argument("--mode", choices=MODES, default="estimates", help="of the replay")
    group.add_argument("--seconds", type=float, default=240, help="that the submissions take")


def invent_jobs(days=7, count=3000, median=HOUR):
    draw = random.Random(1)
    sizes = {(1, 1): 50, (1, 2): 12, (1, 4): 12, (1, 8): 18, (2, 8): 4, (4, 8): 3, (8, 8): 1}
    for submit in sorted(draw.randrange(days * 24 * HOUR) for _ in range(count)):
        [size] = draw.choices(list(sizes), list(sizes.values()))
        duration = round(min(draw.lognormvariate(math.log(median), 1.5), 48 * HOUR))
        yield Job("", submit, duration, *size, "default", round(duration * draw.uniform(1, 3)))


def read_jobs(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file):
            _, submit, duration, pods, gpus, queue, expected = (row[key] for key in COLUMNS)
            estimate = float(expected) if expected else None
            yield Job("", float(submit), float(duration), int(pods), int(gpus), queue, estimate)


def load_trace(options):
    """The jobs in order, from time 0 and under names that Kubernetes allows; and the fleet."""
    given = read_jobs(options.trace) if options.trace else invent_jobs()
    jobs = sorted(given, key=lambda job: job.submit)
    jobs = [
        dataclasses.replace(job, name=f"job-{number}", submit=job.submit - jobs[0].submit)
        for number, job in enumerate(jobs)
    ]
    if options.nodes:
        return jobs, [int(count) for count in options.nodes.split(",")]
    end = jobs[-1].submit
    busy = sum(job.gpus * min(job.duration, end - job.submit) for job in jobs) / end
    each = max(round(busy / LOAD / NODE_GPUS / CLUSTERS), *(job.pods for job in jobs))
    return jobs, [each] * CLUSTERS


def scaled(jobs, mode, speed):
    """A manager takes no estimate below a second."""

    def shorten(seconds, least=0.001):
        return max(round(seconds / speed, 3), least)

    return [
        dataclasses.replace(
            job,
            submit=round(job.submit / speed, 3),
            duration=shorten(job.duration),
            expected=shorten(job.expected, 1) if job.expected and MODES[mode][0] else None,
        )
        for job in jobs
    ]


def queues(jobs, nodes, mode, speed=None):
    """With a speed, even of 1, the queue states its delay, since a default cannot be compressed."""
    queue = cluster_queue("all", gpu=sum(nodes) * NODE_GPUS)
    delay = {"ferry.dev/reserve-after": f"{round(1000 * RESERVE_AFTER / speed)}ms"} if speed else {}
    queue["metadata"]["annotations"] = MODES[mode][1] | delay
    names = sorted({job.queue for job in jobs})
    return [queue, resource_flavor(), *(local_queue(name, "all") for name in names)]


def simulate(ferry, jobs, nodes, mode, objects):
    file = ferry.write("queues.yaml", *objects)
    trace = ferry.directory / "trace.csv"
    with trace.open("w", newline="") as rows:
        csv.writer(rows).writerows([COLUMNS, *map(dataclasses.astuple, scaled(jobs, mode, 1))])
    fleet = [f"--cluster=c{number}:{count}:{NODE}" for number, count in enumerate(nodes)]
    start = time.monotonic()
    output = ferry.run("simulate", "--trace", trace, "-f", file, *fleet, "-o", "json")
    seconds = time.monotonic() - start
    [scenario] = json.loads(output.stdout)["scenarios"]
    assert not scenario["obstacles"], scenario["obstacles"]
    hours = {k: round(v / HOUR, 2) for k, v in scenario["all"]["waitSeconds"].items()}
    use = round(100 * scenario["all"]["use"], 1)
    return {"wait_hours": hours, "use_percent": use, "seconds": round(seconds, 2)}


def waits(bench):
    jobs, nodes = load_trace(bench.options)

    def measure(ferry, _scale):
        modes = {
            mode: simulate(ferry, jobs, nodes, mode, queues(jobs, nodes, mode)) for mode in MODES
        }
        return {"jobs": len(jobs), "nodes": nodes, **modes}

    return bench.run(TODAY, measure)


def manifest(job):
    estimate = job.expected and {"ferry.dev/expected-run-time": f"{job.expected}s"}
    return batch_job(
        job.name, queue=job.queue, pods=job.pods, gpu=job.gpus_per_pod, cpu=None,
        seconds=job.duration, annotations=estimate,
    )  # fmt: skip


def play(ferry, jobs, nodes, objects):
    """When each job was placed and when it ended, if it did. The first ones wait behind a hold."""
    manager = ferry.manager("--request-rate", 0)
    queue = objects[0]
    queue["spec"]["stopPolicy"] = "Hold"
    manager.api.create_all(objects)
    for number, count in enumerate(nodes):
        manager.simulated_agent(f"c{number}", nodes=count, resources=NODE)
    manager.api.create_all(manifest(job) for job in jobs if job.submit == 0)
    start = time.time()
    manager.api.patch(queue, {"spec": {"stopPolicy": "None"}})
    for job in jobs:
        if job.submit > 0:
            time.sleep(max(start + job.submit - time.time(), 0))
            manager.api.create(manifest(job))
    until(lambda: started(manager) >= len(jobs), "every job to start", pause=1)
    rows = stored(manager, "SELECT name, placed_at, ended_at FROM attempts")
    times = {name: [at and at / 1000 - start for at in instants] for name, *instants in rows}
    return [times[job.name] for job in jobs]


def delayed(jobs, mean, seed):
    """Each job holds its nodes for a random while longer, as it does under a real manager."""
    draw = random.Random(seed)
    return [
        dataclasses.replace(job, duration=job.duration + draw.uniform(0, 2 * mean)) for job in jobs
    ]


def replay(bench):
    """The range of the simulations with delays shows how much of a difference is chance."""
    jobs, nodes = load_trace(bench.options)
    mode = bench.options.mode

    def measure(ferry, scale):
        def simulated(these):
            return simulate(ferry, these, nodes, mode, queues(jobs, nodes, mode, 1))["wait_hours"][
                "perGpu"
            ]

        speed = round(jobs[-1].submit / (bench.options.seconds * scale))
        fast = scaled(jobs, mode, speed)
        times = play(ferry, fast, nodes, queues(jobs, nodes, mode, speed))
        runs = list(zip(fast, times, strict=True))
        weighted = sum(job.gpus * (placed - job.submit) for job, (placed, _) in runs)
        real = weighted / sum(job.gpus for job in jobs) * speed / HOUR
        delay = statistics.mean(end - placed - job.duration for job, (placed, end) in runs if end)
        plain = simulated(jobs)
        others = [simulated(delayed(jobs, delay * speed, seed)) for seed in range(DELAYED_RUNS)]
        bench.failed |= abs(real / plain - 1) > AGREEMENT
        return {
            "jobs": len(jobs),
            "nodes": nodes,
            "mode": mode,
            "speed": speed,
            "delay_ms": round(1000 * delay, 1),
            "wait_hours_per_gpu": {
                "manager": round(real, 2),
                "simulate": plain,
                "simulate_with_delays": [min(others), statistics.median(others), max(others)],
            },
            "manager_to_simulate": round(real / plain, 3),
        }

    return bench.run(TODAY, measure)
