"""Real processes under kill -9, SIGSTOP and broken connections. See docs/chaos-test.md.

CHAOS_JOBS and CHAOS_FAULTS set the size. CHAOS_SEED repeats the choices, though not their timing.
"""

import contextlib
import os
import secrets
import time
from random import Random

import pytest

from chaos.faults import Faults
from chaos.journal import Journal
from chaos.users import BACKLOG, Users
from harness import (
    Agent,
    cluster_queue,
    cluster_set,
    local_queue,
    priority_class,
    resource_flavor,
    state,
    wait_until,
)
from harness.proxy import Proxy

JOBS = int(os.environ.get("CHAOS_JOBS", 100))
FAULTS = int(os.environ.get("CHAOS_FAULTS", 14))
SEED = int(os.environ.get("CHAOS_SEED", secrets.randbelow(10**9)))

CLUSTERS = ("east", "west", "north")
QUOTAS = {"calm": 30, "contested": 8}  # in CPUs, of which a job takes at least one
PATIENCE = 180  # seconds in which something must happen


def create_queues(api):
    preemption = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    api.create_all([resource_flavor(), priority_class("low", 1), priority_class("high", 2)])
    api.create(cluster_set("all", list(CLUSTERS), onClusterLost="Wait", lostAfter="1s"))
    for name, quota in QUOTAS.items():
        queue = cluster_queue(name, cpu=quota, cluster_set="all", spec=preemption)
        api.create_all([queue, local_queue(name)])


def start_agent(manager, name, link):
    credential = manager.add_cluster(name)
    credential.write_text(credential.read_text().replace(f":{manager.port}", f":{link.port}"))
    flags = ["--backend", "process", "--data-dir", manager.owner.directory / name]
    flags += ["--node-resources", f"cpu={max(QUOTAS.values())},nvidia.com/gpu=0"]
    return Agent(manager, name, credential, flags).start()


def wait_for(journal, probe, what):
    def check():
        journal.read()
        return journal.violations or probe()

    wait_until(check, what, timeout=PATIENCE, explain=lambda: sorted(journal.open)[:20])
    assert not journal.violations


def run_storm(users, faults, journal, spared):
    submitted = 0
    last_change = time.monotonic()
    while journal.open - spared or submitted < JOBS or users.resumptions or not faults.over:
        position = journal.position
        journal.read()
        assert not journal.violations
        if journal.position != position:
            last_change = time.monotonic()
        assert time.monotonic() - last_change < PATIENCE, f"stuck: {sorted(journal.open)[:20]}"

        waiting = len(journal.open - spared)
        faults.advance((submitted - waiting) / JOBS)
        users.resume_due()
        if submitted < JOBS and waiting < min(BACKLOG, JOBS // 4):
            submitted += 1
            users.submit_any(f"job-{submitted}")
            if users.random.random() < 0.1:
                users.meddle(spared)
            journal.read()
        else:
            time.sleep(0.02)


def stop_one_for_each_cause(users, journal):
    """Chance may leave a cause out of a short run, so each also strikes a job that waits for it."""
    gate = journal.path.with_name("first-gate")
    work = f"until [ -e '{gate}' ]; do sleep 0.2 & wait; done"
    users.submit("to-hold", "calm", work)
    users.submit("to-delete", "calm", work)
    users.submit("to-preempt", "contested", work, priority="low")
    names = {"to-hold", "to-delete", "to-preempt"}
    wait_for(journal, lambda: names <= journal.running, "the first jobs to start")
    users.hold("to-hold")
    users.delete("to-delete")
    users.submit("preemptor", "contested", priority="high", cpu=QUOTAS["contested"])
    wait_for(journal, lambda: journal.counts["signalled"] == len(names), "them to be stopped")
    gate.touch()


def check_no_job_is_lost(api, journal):
    def settled():
        jobs = api.list("Job")
        unfinished = {job["metadata"]["name"]: state(job) for job in jobs}
        unfinished = {name: value for name, value in unfinished.items() if value != "Succeeded"}
        assert not unfinished
        return jobs

    stored = {job["metadata"]["name"]: job["metadata"]["uid"] for job in wait_until(settled)}
    journal.read()
    kept = {name: job for name, job in journal.jobs.items() if not job.deleted}
    assert stored == {name: job.uid for name, job in kept.items()}
    assert [name for name, job in kept.items() if not job.finished] == []


def check_quota_is_free(api, users, journal):
    """A job that needs all of a queue's quota can run only if none has leaked."""
    for name, quota in QUOTAS.items():
        users.submit(f"all-of-{name}", name, cpu=quota)
    wait_for(journal, lambda: not journal.open and not journal.running, "all quota to be free")

    def usage():
        statuses = [queue["status"] for queue in api.list("ClusterQueue")]
        flavors = [flavor for status in statuses for flavor in status["flavorsUsage"]]
        return {resource["total"] for flavor in flavors for resource in flavor["resources"]}

    wait_until(lambda: usage() == {"0"}, explain=usage)


@pytest.mark.timeout(600 + JOBS)
def test_jobs_survive_chaos(ferry):
    print(f"CHAOS_SEED={SEED}, in {ferry.directory}")
    began = time.monotonic()
    journal = Journal(ferry.directory / "journal", QUOTAS)
    manager = ferry.manager()
    with contextlib.ExitStack() as stack:
        links = [
            stack.enter_context(contextlib.closing(Proxy(manager.port)))
            for _ in (*CLUSTERS, "users")
        ]
        agents = [start_agent(manager, *pair) for pair in zip(CLUSTERS, links, strict=False)]
        create_queues(manager.api)
        for agent in agents:
            agent.wait_until_ready()
        users = Users(manager.api, links[-1].port, journal, Random(SEED))
        stack.callback(users.connection.close)
        faults = Faults(manager, agents, links, journal, Random(SEED), FAULTS)
        stack.callback(faults.close)

        # These run through every fault, and nothing gives cause to stop them.
        gate = ferry.directory / "last-gate"
        marathons = {f"marathon-{number}" for number in range(len(CLUSTERS))}
        for name in sorted(marathons):
            users.submit(name, "calm", f"until [ -e '{gate}' ]; do sleep 1 & wait; done")
        wait_for(journal, lambda: marathons <= journal.running, "the marathons to start")
        stop_one_for_each_cause(users, journal)
        run_storm(users, faults, journal, marathons)
        gate.touch()

        check_quota_is_free(manager.api, users, journal)
        check_no_job_is_lost(manager.api, journal)
        daemons = {daemon.pid for daemon in (manager, *agents)}
        wait_until(lambda: ferry.sandbox.processes() == daemons, "every job's processes to end")
    journal.read()
    assert not journal.violations
    # That excuse is for a gap of microseconds, and must not hide outcomes that were thrown away.
    assert journal.counts["stopped while exiting"] <= 2 + journal.counts["signalled"] // 50
    print(f"{time.monotonic() - began:.0f} s\n{dict(journal.counts)}\n{dict(faults.counts)}")
