"""Three replicas on a real API server, under every kind of fault. See docs/chaos-test.md.

CHAOS_JOBS and CHAOS_FAULTS set the size. CHAOS_SEED repeats the choices, though not their timing.
"""

import contextlib
import os
import time
from random import Random
from urllib.parse import urlsplit

import pytest

from attached import wait_for_webhook
from chaos.journal import Journal
from chaos.replica_faults import FIRST_ROUND, ReplicaFaults
from chaos.storm import CLUSTERS, SEED, Storm, create_queues
from chaos.users import ClusterUsers
from harness import batch_job

JOBS = int(os.environ.get("CHAOS_JOBS", 120))
FAULTS = int(os.environ.get("CHAOS_FAULTS", len(FIRST_ROUND)))
# These are small, so that jobs are waiting for whatever charge a new leader forgets.
QUOTAS = {"calm": 8, "contested": 4, "full": len(CLUSTERS)}


@pytest.mark.timeout(600 + JOBS)
def test_jobs_survive_the_loss_of_replicas(ferry):
    print(f"CHAOS_SEED={SEED}, in {ferry.directory}")
    home = ferry.cluster()
    began = time.monotonic()
    journal = Journal(ferry.directory / "journal", QUOTAS)
    replicas = ferry.replicas(home, 3)
    room = ["--node-resources", f"cpu={sum(QUOTAS.values())},nvidia.com/gpu=0"]
    agents = [replicas.process_agent(name, *room, wait=False) for name in CLUSTERS]
    create_queues(home.api, QUOTAS)
    for agent in agents:
        agent.wait_until_ready()
    wait_for_webhook(home, batch_job("probe", queue="calm"))

    users = ClusterUsers(home.api, urlsplit(home.api.server).port, journal, Random(SEED))
    with contextlib.closing(users):
        storm = Storm(users, journal)
        storm.start_marathons("full")
        storm.submit_marathon("waits-throughout", "full")
        storm.stop_one_for_each_cause()
        faults = ReplicaFaults(replicas, agents, journal, Random(SEED), FAULTS, JOBS)
        with contextlib.closing(faults):
            storm.run(faults, JOBS)
        storm.check_quota_is_free(home.api)
        storm.check_no_job_is_lost(home.api)
        storm.check_no_job_is_lost(replicas.api)
        storm.check_nothing_is_left(ferry.sandbox, [*replicas, *agents])

    print(f"{time.monotonic() - began:.0f} s\n{dict(journal.counts)}\n{dict(faults.counts)}")
    assert [kind for kind in FIRST_ROUND if not faults.counts[kind]] == []
    assert journal.counts["fault"] == 2 * FAULTS, "each begins and ends"
