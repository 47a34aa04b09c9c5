"""What avoiding suspect nodes saves large gangs, on a fleet in which 1% of the nodes are bad."""

import collections
import functools
import json
import random
import time

from builds import TODAY, ratio, sized
from fleet import NODE, PLENTY
from harness import batch_job, default_queues, local_queue, namespace, pytorch_job, url
from measure import metric, stored, until

CLUSTERS, NODES, BAD_PER_CLUSTER = 2, 500, 5
TEAMS = [f"team-{number}" for number in range(12)]
SECONDS = 90
# These ask for about three quarters of the fleet, so that every node is used.
GANGS_PER_SECOND, SMALL_JOBS_PER_SECOND, SWEEPS_PER_SECOND = 3, 60, 0.1
GANG_NODES = (32, 64, 128)
BUGGY_SHARE = 0.05
SWEEP_JOBS = 30
BUG = {"ferry.dev/simulated-exit-code": "3"}


def small_job(chance):
    """Options of batch_job() or pytorch_job(). One in four is a gang of 2 to 4 pods."""
    return {
        "namespace": chance.choice(TEAMS),
        "gpu": chance.choice((1, 1, 2, 4, 8)),
        "cpu": chance.choice((1, 2, 4)),
        "memory": f"{chance.choice((4, 8, 16, 32))}Gi",
        "seconds": round(chance.uniform(1, 5), 2),
        "workers": chance.choice((0,) * 9 + (1, 2, 3)),
    }


def make_job(name, is_buggy, *, workers, seconds, **options):
    """A bug shows early in a run. The name says what the job is, for the count afterwards."""
    options |= {"seconds": seconds / 4 if is_buggy else seconds, "annotations": is_buggy and BUG}
    name = f"{name}-{'buggy' if is_buggy else 'sound'}"
    return pytorch_job(name, workers=workers, **options) if workers else batch_job(name, **options)


def sort_of(name):
    size, *_, soundness = name.split("-")
    return size, soundness


def plan(chance, seconds):
    """Each job, with the time at which it is submitted."""

    def arrivals(rate):
        return enumerate(chance.uniform(0, seconds) for _ in range(round(rate * seconds)))

    jobs = []
    for number, at in arrivals(SMALL_JOBS_PER_SECOND):
        is_buggy = chance.random() < BUGGY_SHARE
        jobs.append((at, make_job(f"small-{number}", is_buggy, **small_job(chance))))
    for number, at in arrivals(GANGS_PER_SECOND):
        size = {"gpu": 8, "workers": chance.choice(GANG_NODES) - 1}
        options = small_job(chance) | size | {"seconds": round(chance.uniform(2, 4), 2)}
        jobs.append((at, make_job(f"gang-{number}", chance.random() < BUGGY_SHARE, **options)))
    for number, at in arrivals(SWEEPS_PER_SECOND):
        options = small_job(chance)
        for trial in range(SWEEP_JOBS):
            jobs.append((at + trial / 10, make_job(f"sweep-{number}-{trial}", True, **options)))
    return sorted(jobs, key=lambda row: row[0])


def start_fleet(ferry, chance, avoids):
    """Returns the manager and the bad nodes. Of those, one in five reports an unhealthy device."""
    manager = ferry.manager("--request-rate", 0, "--log-level", "info")
    manager.api.create_all(default_queues(**PLENTY))
    manager.api.create_all(item for t in TEAMS for item in (namespace(t), local_queue(namespace=t)))
    bad = set()
    for cluster in (f"c{number}" for number in range(CLUSTERS)):
        nodes = [f"node-{number}" for number in chance.sample(range(NODES), BAD_PER_CLUSTER)]
        bad |= {(cluster, node) for node in nodes}
        lines = [f"{n} {'device' if n == nodes[0] else 'crash'} 500ms\n" for n in nodes]
        faults = ferry.write(f"{cluster}.faults", "".join(lines))
        agent = manager.simulated_agent(
            cluster, "--node-faults", faults, nodes=NODES, resources=NODE
        )
        manager.api.patch(agent.worker_cluster(), {"spec": {"avoidSuspectNodes": avoids}})
    return manager, bad


def ever_suspect(manager):
    lines = (line.split() for line in manager.log().splitlines() if line.endswith("now suspect"))
    return {(words[-4], words[-7]) for words in lines}


def run_fleet(seed, avoids, ferry, scale):
    chance = random.Random(seed)
    manager, bad = start_fleet(ferry, chance, avoids)
    jobs = plan(chance, sized(SECONDS, scale))
    start = time.monotonic()
    with manager.api.connection(60) as connection:
        headers = {"Authorization": f"Bearer {manager.api.token}"}
        for at, job in jobs:
            time.sleep(max(0, start + at - time.monotonic()))
            connection.request("POST", url(job, collection=True), json.dumps(job), headers)
            with connection.getresponse() as reply:
                assert reply.status == 201, reply.read()
                reply.read()
    until(
        lambda: metric(manager, "ferry_queue_finished_jobs_total") == len(jobs),
        "the jobs to end",
        pause=0.5,
    )
    seconds = time.monotonic() - start

    attempts = stored(manager, "SELECT name, progress FROM attempts")
    assert len({name for name, _ in attempts}) == len(jobs)
    failed = collections.Counter(sort_of(name) for name, end in attempts if end != "Succeeded")
    submitted = collections.Counter(sort_of(job["metadata"]["name"]) for _, job in jobs)
    suspects = ever_suspect(manager)
    return {
        "jobs": len(jobs),
        "gangs": submitted["gang", "sound"] + submitted["gang", "buggy"],
        "seconds": round(seconds),
        "failed_gang_attempts": failed["gang", "sound"] + failed["gang", "buggy"],
        "failed_attempts_of_sound_gangs": failed["gang", "sound"],
        "failed_attempts_of_sound_small_jobs": failed["small", "sound"],
        "bad_nodes_suspected": len(suspects & bad),
        "sound_nodes_suspected": len(suspects - bad),
    }


def bad_nodes(bench):
    """Each round has bad nodes and jobs of its own, which are the same for both settings."""
    results = {"avoiding": [], "not_avoiding": []}
    for seed in range(bench.rounds):
        for name, runs in results.items():
            runs.append(bench.run(TODAY, functools.partial(run_fleet, seed, name == "avoiding")))
    fewer = ratio(results, "not_avoiding", "avoiding", "failed_gang_attempts")
    return {"times_fewer_failed_gang_attempts": fewer, **results}
