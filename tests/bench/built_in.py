"""Benchmarks of the built-in API with simulated agents."""

import functools
import itertools
import time

from harness import (
    batch_job,
    cluster_queue,
    default_queues,
    local_queue,
    priority_class,
    pytorch_job,
    resource_flavor,
    url,
)
from measure import (
    cpu_seconds,
    load,
    median_ms,
    peak_mib,
    seconds_taken,
    stored,
    stream,
    wait_until_unfinished,
)

PRIORITY = "kueue.x-k8s.io/priority-class"
NODE = "cpu=64,memory=512Gi,nvidia.com/gpu=8"


def start_fleet(ferry, clusters=2, nodes=50):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=100_000, memory="1Pi"))
    agents = [
        manager.simulated_agent(f"c{n}", nodes=nodes, resources=NODE) for n in range(clusters)
    ]
    return manager, agents


def run_lives(manager, count, waiting=0, **stream_options):
    """Submits PyTorchJobs of two pods, and waits until each has succeeded, on its first attempt."""
    prefix = f"run{time.monotonic_ns()}-"
    job = pytorch_job(
        prefix + "@N@", cpu=1, memory="200Mi", queue=stream_options.pop("queue", None)
    )
    cpu, start = cpu_seconds(manager), time.monotonic()
    generator = load(manager.kubeconfig, stream(job, count, **stream_options))
    wait_until_unfinished(manager, waiting)
    seconds = time.monotonic() - start
    outcomes = "SELECT progress, count(*) FROM attempts WHERE name LIKE ? GROUP BY 1"
    assert stored(manager, outcomes, prefix + "%") == [("Succeeded", count)]
    return {
        "jobs": count,
        "seconds": round(seconds, 2),
        "jobs_per_s": round(count / seconds),
        "manager_cpu_ms_per_job": round(1000 * (cpu_seconds(manager) - cpu) / count, 3),
        "generator_cpu_s": generator["cpuSeconds"],
        "manager_peak_mib": peak_mib(manager),
    }


def lives(ferry, scale):
    manager, _ = start_fleet(ferry)
    result = run_lives(manager, int(100_000 * scale))
    ends = [end for (end,) in stored(manager, "SELECT ended_at FROM attempts ORDER BY 1")]
    tenth = (len(ends) - 1) // 10
    spans = (last - first for first, last in itertools.pairwise(ends[::tenth][:11]))
    return result | {
        "jobs_per_s_by_tenth": [round(1000 * tenth / span) for span in spans],
        "database_mib": (manager.data_dir / "ferry.db").stat().st_size >> 20,
    }


def fill_queue(manager, count):
    """Submits jobs to a queue with room for one of them, which runs for a day."""
    manager.api.create_all([cluster_queue("full", cpu=2, memory="1Ti"), local_queue("full")])
    job = pytorch_job("waiting-@N@", queue="full", cpu=1, memory="200Mi", seconds=86400)
    return load(manager.kubeconfig, stream(job, count))


def million(ferry, scale):
    count = int(1_000_000 * scale)
    manager, agents = start_fleet(ferry)
    submitted = fill_queue(manager, count)
    peak = peak_mib(manager)

    manager.kill()
    middle = url("PyTorchJob", f"waiting-{count // 2}")
    restart = seconds_taken(lambda: manager.start().api.get(middle))
    for agent in agents:
        agent.wait_until_ready()
    assert manager.api.get(f"{middle}/details")["why"]["verdict"] == "NotNow"
    return {
        "waiting": count,
        "submitted_per_s": round(count / submitted["seconds"]),
        "restart_s": round(restart, 2),
        "get_ms": median_ms(lambda: manager.api.get(middle)),
        "why_ms": median_ms(lambda: manager.api.get(f"{middle}/details")),
        "other_queue_jobs_per_s": run_lives(manager, int(20_000 * scale), count)["jobs_per_s"],
        "manager_peak_mib": max(peak, peak_mib(manager)),
        "database_mib": (manager.data_dir / "ferry.db").stat().st_size >> 20,
    }


def search(ferry, scale):
    """The dashboard's job search, over 100,000 jobs of which a fifth have finished."""
    manager, _ = start_fleet(ferry)
    run_lives(manager, int(20_000 * scale))
    fill_queue(manager, int(80_000 * scale))
    queries = {
        "first_page_ms": {},
        "missing_name_ms": {"search": "nothing"},
        "missing_queue_ms": {"queue": "nothing"},
    }
    get = functools.partial(manager.api.call, "GET", "/apis/ferry.dev/v1/jobsummaries")
    return {name: median_ms(functools.partial(get, **query), 5) for name, query in queries.items()}


CLASSES = {
    # count, CPUs, seconds, priority, milliseconds between submissions
    "small": (350, 1, 0.2, 50, 100),
    "medium": (100, 5, 0.5, 100, 500),
    "large": (50, 20, 1, 200, 1200),
}


def scenario(ferry, scale):
    """Kueue's baseline scheduler scenario: 5 cohorts of 6 queues, with borrowing and preemption."""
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
                labels={PRIORITY: size},
            )
            streams.append(stream(job, max(int(count * scale), 1), intervalMs=gap))
    manager.simulated_agent("plenty", nodes=100, resources=NODE)

    began, start = time.time(), time.monotonic()
    load(manager.kubeconfig, *streams)
    wait_until_unfinished(manager, 0)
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
    assert jobs == sum(row["count"] for row in streams)
    return {
        "jobs": jobs,
        "seconds": round(seconds, 1),
        "preemptions": len(rows) - jobs,
        "quota_charged_percent": round(100 * charged / (600 * seconds), 1),
        "quota_useful_percent": round(100 * useful / (600 * seconds), 1),
        "mean_wait_s": {size: round(sum(each) / len(each), 2) for size, each in waits.items()},
    }


def growth(ferry, scale):
    """The same work on a base set-up, and with ten times as much of one thing."""

    def run(jobs=3000, queues=100, clusters=4, nodes=500):
        manager, agents = start_fleet(ferry, clusters, nodes)
        queue = cluster_queue("q@N@", cpu=1000, memory="1Pi")
        load(manager.kubeconfig, stream(queue, queues), stream(local_queue("q@N@"), queues))
        result = run_lives(manager, int(jobs * scale), queue="q@M@", modulus=queues)
        for daemon in (*agents, manager):
            daemon.stop()
        return {key: result[key] for key in ("seconds", "manager_peak_mib")}

    tenfold = {"jobs": 30_000, "queues": 1000, "clusters": 40, "nodes": 5000}
    return {"base": run()} | {name: run(**{name: size}) for name, size in tenfold.items()}
