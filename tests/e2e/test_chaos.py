"""Real processes under kill -9, SIGSTOP and broken connections. See docs/chaos-test.md.

CHAOS_JOBS and CHAOS_FAULTS set the size. CHAOS_SEED repeats the choices, though not their timing.
"""

import contextlib
import os
import time
from random import Random

import pytest

from chaos.faults import Faults
from chaos.journal import Journal
from chaos.storm import CLUSTERS, SEED, Storm, create_queues
from chaos.users import Users
from harness import Agent
from harness.proxy import Proxy

JOBS = int(os.environ.get("CHAOS_JOBS", 100))
FAULTS = int(os.environ.get("CHAOS_FAULTS", 14))
QUOTAS = {"calm": 30, "contested": 8}


def start_agent(manager, name, link):
    credential = manager.add_cluster(name)
    credential.write_text(credential.read_text().replace(f":{manager.port}", f":{link.port}"))
    flags = ["--backend", "process", "--data-dir", manager.owner.directory / name]
    flags += ["--node-resources", f"cpu={max(QUOTAS.values())},nvidia.com/gpu=0"]
    return Agent(manager, name, credential, flags).start()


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
        create_queues(manager.api, QUOTAS)
        for agent in agents:
            agent.wait_until_ready()
        users = Users(manager.api, links[-1].port, journal, Random(SEED))
        stack.callback(users.close)
        faults = Faults(manager, agents, links, journal, Random(SEED), FAULTS)
        stack.callback(faults.close)

        storm = Storm(users, journal)
        storm.start_marathons("calm")
        storm.stop_one_for_each_cause()
        storm.run(faults, JOBS)
        storm.check_quota_is_free(manager.api)
        storm.check_no_job_is_lost(manager.api)
        storm.check_nothing_is_left(ferry.sandbox, [manager, *agents])
    print(f"{time.monotonic() - began:.0f} s\n{dict(journal.counts)}\n{dict(faults.counts)}")
