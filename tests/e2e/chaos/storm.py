"""What both chaos tests do and check, whatever their faults."""

import os
import random
import secrets
import time

from harness import (
    cluster_queue,
    cluster_set,
    condition,
    local_queue,
    priority_class,
    resource_flavor,
    wait_until,
)

SEED = int(os.environ.get("CHAOS_SEED", secrets.randbelow(10**9)))
CLUSTERS = ("east", "west", "north")
BACKLOG = 120
PATIENCE = 180  # seconds in which some job must finish


def create_queues(api, quotas):
    """`quotas` are in CPUs, of which a job takes at least one."""
    preemption = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    api.create_all([resource_flavor(), priority_class("low", 1), priority_class("high", 2)])
    api.create(cluster_set("all", list(CLUSTERS), onClusterLost="Wait", lostAfter="1s"))
    for name, quota in quotas.items():
        queue = cluster_queue(name, cpu=quota, cluster_set="all", spec=preemption)
        api.create_all([queue, local_queue(name)])


class Storm:
    def __init__(self, users, journal):
        self.users = users
        self.journal = journal
        self.last_gate = journal.path.with_name("last-gate")
        self.spared = set()  # Nothing gives cause to stop these, and they end after the faults.

    def look(self):
        self.users.follow_up()
        self.journal.read()
        if self.journal.violations:
            raise RuntimeError("\n".join(self.journal.violations))

    def wait_for(self, probe, what):
        def check():
            try:
                self.look()
            except AssertionError as refusal:  # wait_until() would take it for "not yet".
                raise RuntimeError(refusal) from refusal
            return probe()

        wait_until(check, what, timeout=PATIENCE, explain=lambda: sorted(self.journal.open)[:20])

    def submit_marathon(self, name, queue):
        self.users.submit(name, queue, f"until [ -e '{self.last_gate}' ]; do sleep 1 & wait; done")
        self.spared.add(name)

    def start_marathons(self, queue):
        for number in range(len(CLUSTERS)):
            self.submit_marathon(f"marathon-{number}", queue)
        self.wait_for(lambda: self.spared <= self.journal.running, "the marathons to start")

    def stop_one_for_each_cause(self):
        """Chance may leave a cause out of a short run, so each strikes a job that waits for it."""
        users, journal = self.users, self.journal
        gate = journal.path.with_name("first-gate")
        work = f"until [ -e '{gate}' ]; do sleep 0.2 & wait; done"
        users.submit("to-hold", "calm", work)
        users.submit("to-delete", "calm", work)
        users.submit("to-preempt", "contested", work, priority="low")
        names = {"to-hold", "to-delete", "to-preempt"}
        self.wait_for(lambda: names <= journal.running, "the first jobs to start")
        users.hold("to-hold")
        del users.resumptions["to-hold"]
        users.delete("to-delete")
        users.submit("preemptor", "contested", priority="high", cpu=journal.quotas["contested"])
        self.wait_for(lambda: journal.counts["signalled"] == len(names), "them to be stopped")
        users.resumptions["to-hold"] = 0
        gate.touch()

    def run(self, faults, jobs):
        users, journal, chance = self.users, self.journal, self.users.random.random
        submitted = finished = 0
        last_finish = time.monotonic()
        while journal.open - self.spared or submitted < jobs or not users.done or not faults.over:
            if journal.counts["finished"] != finished:
                finished, last_finish = journal.counts["finished"], time.monotonic()
            assert time.monotonic() - last_finish < PATIENCE, f"stuck: {sorted(journal.open)[:20]}"

            waiting = len(journal.open - self.spared)
            faults.advance(submitted, (submitted - waiting) / jobs)
            room = submitted < jobs and waiting < min(BACKLOG, jobs // 4)
            if room and users.can_submit and faults.admits(submitted):
                submitted += 1
                users.submit_any(f"job-{submitted}")
                if chance() < 0.1:
                    users.meddle(
                        (journal.running if chance() < 0.7 else journal.open) - self.spared
                    )
            else:
                # Users do not leave their running jobs alone because submissions hang.
                if faults.active and random.random() < 0.01:
                    users.meddle(journal.running - self.spared)
                time.sleep(0.01)
            self.look()
        self.last_gate.touch()

    def check_quota_is_free(self, api):
        """A job that needs all of a queue's quota can run only if none has leaked."""
        journal = self.journal
        for name, quota in journal.quotas.items():
            self.users.submit(f"all-of-{name}", name, cpu=quota)
        self.wait_for(
            lambda: self.users.done and not journal.open and not journal.running,
            "all quota to be free",
        )

        def usage():
            statuses = [queue["status"] for queue in api.list("ClusterQueue")]
            flavors = [flavor for status in statuses for flavor in status["flavorsUsage"]]
            return {resource["total"] for flavor in flavors for resource in flavor["resources"]}

        wait_until(lambda: usage() == {"0"}, explain=usage)

    def check_no_job_is_lost(self, api):
        def settled():
            jobs = api.list("Job")
            assert not [job["metadata"] for job in jobs if not condition(job, "Complete")]
            return jobs

        stored = {job["metadata"]["name"]: job["metadata"]["uid"] for job in wait_until(settled)}
        self.look()
        kept = {name: job for name, job in self.journal.jobs.items() if not job.deleted}
        assert stored == {name: job.uid for name, job in kept.items()}
        assert [name for name, job in kept.items() if not job.finished] == []

    def check_nothing_is_left(self, sandbox, daemons):
        pids = {daemon.pid for daemon in daemons}
        wait_until(lambda: sandbox.processes() == pids, "every job's processes to end")
        self.look()
        # That excuse is for a gap of microseconds, and must not hide discarded outcomes.
        counts = self.journal.counts
        assert counts["stopped while exiting"] <= 2 + counts["signalled"] // 50
