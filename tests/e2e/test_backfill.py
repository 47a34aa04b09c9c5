"""Promises and backfill through a real manager. The rules have unit tests."""

from attached import wait_for_webhook
from harness import batch_job, default_queues, state, wait_until

EXPECTED = "ferry.dev/expected-run-time"
QUEUE = {"cpu": 100, "gpu": 100}


def check_promise_outlasts(replace_manager, clients, api, namespace="default"):
    """One of two nodes is busy for two hours, and the first waiting job needs both."""

    def submit(name, expected, pods=1, gpu=4):
        options = {"namespace": namespace, "queue": "default", "annotations": {EXPECTED: expected}}
        return api.create(batch_job(name, pods=pods, gpu=gpu, seconds=3600, **options))

    def why(name):
        return clients.ferry("why", "-n", namespace, name, check=False).stdout

    clients.simulated_agent("east", nodes=2)
    first = submit("first", "2h", gpu=8)
    clients.wait_for_state(first, "Running")
    large = submit("large", "1h", pods=2, gpu=8)
    long = submit("long", "6h")
    late = submit("late", "1s")
    clients.wait_for_state(late, "Running")
    assert "it is promised quota and room on cluster east" in why("large")
    wait_until(lambda: "4 more promised to waiting jobs" in clients.ferry("top").stdout)
    assert "(4 promised)" in clients.ferry("node", "list").stdout

    replace_manager()
    wait_until(lambda: "is lent only to jobs that should end within" in why("long"))
    short = submit("short", "30m")
    clients.wait_for_state(short, "Running")
    assert [state(clients.api.get(job)) for job in (late, large, long)] == [
        "Running",
        "Pending",
        "Pending",
    ]

    for job in (late, short, first):
        api.delete(job)
    clients.wait_for_state(large, "Running")
    assert state(clients.api.get(long)) == "Pending"


def test_a_promise_outlasts_a_crash(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(**QUEUE))

    def crash():
        manager.kill()
        manager.start()

    check_promise_outlasts(crash, manager, manager.api)


def test_a_promise_outlasts_a_failover_to_a_leader_without_data(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 1)
    home.api.create_all(default_queues(namespace=home.namespace, **QUEUE))
    wait_for_webhook(home, batch_job("probe", namespace=home.namespace, queue="default"))

    def fail_over():
        leader = replicas.leader()
        leader.stop()
        leader.wipe()
        leader.start()
        replicas.leader()

    check_promise_outlasts(fail_over, replicas, home.api, home.namespace)
