"""What replicas cost an attached cluster in writes, and how soon they get over a lost leader."""

import concurrent.futures
import contextlib
import functools
import itertools
import shutil
import signal
import sys
import time

import manifests
from attached import wait_for_webhook
from builds import TODAY, on_today, sized
from fleet import PLENTY, Fleet
from generator import load
from harness import batch_job, cluster_queue, state, url
from measure import cpu_seconds, falls_idle, metric, succeeded, until
from on_kubernetes import IDLE_SECONDS, lease_writes, quiet_cluster, writes
from pair import Pair

RETRY_SECONDS = 0.25
WRITTEN = {"all": "", "events": 'resource="events"', "statuses": 'subresource="status"'}


class AttachedFleet(Fleet):
    """Its jobs and queues are on a real API server. Its agents log each order."""

    backlog_kinds = ("PyTorchJob", "Job")
    agent_flags = ("--log-level", "debug")

    def start_manager(self, ferry, flags):
        self.home = quiet_cluster(ferry)
        self.manager = Pair(ferry, self.home, "--request-rate", 0, *flags)
        self.api = self.home.api
        wait_for_webhook(self.home, batch_job("probe", queue="default"))

    def load(self, jobs, _connections):
        return load(self.home.kubeconfig, jobs, connections=8)

    def is_running(self, job):
        reply = self.manager.api.find(job)
        return reply and state(reply) == "Running"

    def wait_for_quiet(self):
        def is_quiet():
            before = writes([self.home])
            time.sleep(4)  # longer than any write is put off
            return writes([self.home]) == before

        until(is_quiet, "the writes to end")

    def settle(self):
        self.manager.wait_until_in_step()
        self.wait_for_quiet()
        assert falls_idle(self.manager.leader(), 600)

    def counts(self):
        return [metric(self.manager, f"ferry_queue_{s}_jobs") for s in ("running", "waiting")]

    def orders(self, verb):
        return sum(agent.log().count(f"order: {verb} ") for agent in self.agents)


def submit_until_accepted(api, job):
    """Tries again without waiting for a try that hangs. Returns how many were refused meanwhile."""

    def is_accepted():
        with contextlib.suppress(OSError):
            return api.request("POST", url(job, collection=True), job).status in (201, 409)

    pool, pending, refused = concurrent.futures.ThreadPoolExecutor(100), set(), 0
    for _ in range(int(900 / RETRY_SECONDS)):
        pending.add(pool.submit(is_accepted))
        next_try = time.monotonic() + RETRY_SECONDS
        while pending and (left := next_try - time.monotonic()) > 0:
            done, pending = concurrent.futures.wait(pending, left, "FIRST_COMPLETED")
            if any(each.result() for each in done):
                pool.shutdown(wait=False, cancel_futures=True)
                return refused
            refused += len(done)
        time.sleep(max(next_try - time.monotonic(), 0))
    raise AssertionError("the job was never accepted")


def time_outage(fleet, fault):
    """From the fault until a job that is submitted at that moment has reached a worker."""
    leader, (running, waiting) = fleet.manager.leader(), fleet.counts()
    job = batch_job(next(fleet.names), queue="default", seconds=86_400)
    order, before = f"order: run default/{job['metadata']['name']},", writes([fleet.home])
    with contextlib.ExitStack() as stack:
        logs = {stack.enter_context(agent.log_path.open()): "" for agent in fleet.agents}
        for log in logs:
            log.seek(0, 2)

        def is_ordered():
            for log in logs:
                logs[log] += log.read()
            return any(order in text for text in logs.values())

        start = time.monotonic()
        repair = fault(leader, fleet.manager.members)
        refused = submit_until_accepted(fleet.api, job)
        accepted = time.monotonic()
        until(is_ordered, "the job to reach a worker", pause=0.005)
        placed = time.monotonic()
    repair()
    fleet.settle()
    expected = [running + 1, waiting]
    until(lambda: fleet.counts() == expected, f"{expected} jobs to run and wait", 120, 0.5)
    assert fleet.orders("stop") + fleet.orders("remove") == 0
    result = {
        "accepted_s": round(accepted - start, 2),
        "running_s": round(placed - start, 2),
        "refused_tries": refused,
        "writes": writes([fleet.home]) - before,
    }
    print(fault.__name__, result, file=sys.stderr)
    return result


# Each fault returns what puts it right.


def kill(leader, _members):
    leader.kill()
    return leader.start


def terminate(leader, _members):
    leader.send_signal(signal.SIGTERM)

    def repair():
        assert leader.wait() == 0
        leader.start()

    return repair


def pause(leader, _members):
    leader.send_signal(signal.SIGSTOP)
    return functools.partial(leader.send_signal, signal.SIGCONT)


def lose_disks(_leader, members):
    for member in members:
        member.kill()
    for member in members:
        shutil.rmtree(member.data_dir)
        member.launch()
    return lambda: [member.wait_until_ready() for member in members]


def failover(bench):
    """10,000 jobs, of which 3,000 run. They are submitted once, for all the faults and rounds."""

    def measure(ferry, scale):
        fleet = AttachedFleet(ferry, nodes=sized(500, max(scale, 0.1)))
        fleet.add_full_queue()
        fleet.add_running(sized(3000, scale), sizes=manifests.BACKLOG_SIZES)
        fleet.add_waiting(sized(7000, scale))
        fleet.check_backlog()
        fleet.settle()
        faults = [kill, terminate, pause] * bench.rounds + [lose_disks]
        results = {fault.__name__: [] for fault in faults}
        for fault in faults:
            results[fault.__name__].append(time_outage(fleet, fault))
        longest = {name: max(r["running_s"] for r in rounds) for name, rounds in results.items()}
        return results | {"longest_s": longest}

    return bench.run(TODAY, measure)


@on_today
def attached_writes(ferry, scale):
    """The manager's writes to its own cluster for each job, and then with nothing to do."""
    fleet, count = AttachedFleet(ferry, nodes=100), sized(100, scale)
    home, prefixes = [fleet.home], (f"batch{number}-" for number in itertools.count())
    fleet.add_full_queue()

    def per_job(seconds, queue="default", meanwhile=lambda: None):
        fleet.wait_for_quiet()
        before = {name: writes(home, label) for name, label in WRITTEN.items()}
        before["all"] += count  # the submissions
        expected = succeeded(fleet.manager) + count
        fleet.submit(next(prefixes), count, seconds=seconds, queues=[queue])
        meanwhile()
        until(lambda: succeeded(fleet.manager) == expected, "the jobs to succeed", pause=0.2)
        fleet.wait_for_quiet()
        return {
            name: round((writes(home, label) - before[name]) / count, 2)
            for name, label in WRITTEN.items()
        }

    def make_room():
        fleet.wait_for_quiet()
        roomy = cluster_queue("full", **PLENTY)
        fleet.api.patch(roomy, {"spec": roomy["spec"]})

    result = {
        "short": per_job(0),
        "running": per_job(6),
        "waiting_then_running": per_job(6, "full", make_room),
    }
    members, seconds = fleet.manager.members, sized(IDLE_SECONDS, scale)
    before, leases, cpu = writes(home), lease_writes(home), cpu_seconds(*members)
    time.sleep(seconds)
    return result | {
        "idle_cpu_percent": round(100 * (cpu_seconds(*members) - cpu) / seconds, 2),
        "idle_writes": writes(home) - before,
        "idle_lease_writes_per_s": round((lease_writes(home) - leases) / seconds, 1),
    }
