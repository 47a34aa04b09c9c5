"""Reservations, on a stand-alone manager and on attached replicas. The rules have unit tests."""

from datetime import UTC, datetime, timedelta

import pytest
import yaml

from doctor import troubles, wait_for_trouble
from harness import (
    ROOT,
    ApiError,
    batch_job,
    charts,
    cluster_queue,
    condition,
    default_queues,
    local_queue,
    state,
    url,
    wait_until,
)
from harness.objects import build

HOUR = 3600
DEFINITION = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/reservations.ferry.dev"


def date(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%SZ")


def reservation(name, start=HOUR, end=2 * HOUR, **spec):
    return build("Reservation", name, spec={"start": date(start), "end": date(end), **spec})


def queues(namespace="default"):
    return [
        *default_queues(namespace=namespace, cpu=99, gpu=99),
        cluster_queue("guest", cpu=99, gpu=99),
        local_queue("guest", namespace=namespace),
    ]


def whole_node(name, expect=None, queue="default", **options):
    annotations = {"ferry.dev/expected-run-time": expect} if expect else None
    return batch_job(name, gpu=8, seconds=HOUR, queue=queue, annotations=annotations, **options)


def ready_status(api, item):
    wait_until(lambda: condition(api.get(item), "Ready"), explain=lambda: api.get(item))
    return api.get(item)["status"]


def test_maintenance_keeps_long_jobs_off_until_it_ends(ferry):
    manager = ferry.manager()
    manager.api.create_all(queues())
    manager.simulated_agent("east", nodes=3)
    manager.wait_for_state(manager.api.create(whole_node("early", "5h")), "Running")
    work = reservation("work", clusters=["east"])
    manager.ferry("apply", "-f", "-", stdin=yaml.safe_dump(work))
    assert ready_status(manager.api, work)["overrunningJobs"] == 1

    long = manager.api.create(whole_node("long", "3h"))
    manager.wait_for_state(manager.api.create(whole_node("short", "10m")), "Running")
    assert state(manager.api.get(long)) == "Pending"
    why = manager.ferry("why", "long").stdout
    assert f"Reservation work is in the way until {work['spec']['end']}" in why
    assert "run time under 59m it would start now" in why

    row = manager.ferry("get", "reservations").stdout.splitlines()[1].split()
    dates = [work["spec"]["start"], work["spec"]["end"]]
    assert row[:7] == ["work", "Pending", *dates, "(maintenance)", "3", "24"]
    assert "It closes 3 nodes" in manager.ferry("describe", "resv", "work").stdout
    wait_for_trouble(manager, "warning: 1 running job is expected to run into Reservation work")
    metrics = manager.api.request("GET", "/metrics").text
    assert 'ferry_reservation_overrunning_jobs{reservation="work"} 1' in metrics

    manager.api.patch(work, {"spec": {"start": date(-HOUR), "end": date(2)}})
    manager.wait_for_state(long, "Running")
    assert datetime.now(UTC) >= datetime.fromisoformat(manager.api.get(work)["spec"]["end"])
    wait_until(lambda: manager.api.get(work)["status"]["phase"] == "Ended")
    assert state(manager.api.get(whole_node("early"))) == "Running"
    manager.ferry("delete", "reservation", "work")
    assert manager.api.list("Reservation") == []


def keep_the_second_node(manager, api, namespace):
    """Leaves both nodes idle, and kept the one that a fresh choice would not take."""
    blocker = api.create(whole_node("blocker", "5h", namespace=namespace))
    wait_until(lambda: state(api.get(blocker)) == "Running")
    demo = api.create(reservation("demo", queues=["guest"], resources={"nvidia.com/gpu": 8}))
    kept = ready_status(api, demo)["clusters"]
    api.delete(blocker)
    wait_until(lambda: manager.api.get(url("WorkerCluster", "east"))["status"]["jobs"] == 0)
    return demo, kept


def check_who_gets_it(manager, api, namespace, demo, kept):
    first, second = (api.create(whole_node(n, namespace=namespace)) for n in ("first", "second"))
    wait_until(lambda: state(api.get(first)) == "Running")
    guest = api.create(whole_node("guest", queue="guest", namespace=namespace))
    wait_until(lambda: state(api.get(guest)) == "Running")
    assert state(api.get(second)) == "Pending"
    assert ready_status(api, demo)["clusters"] == kept
    (attempt,) = manager.api.get(f"{url(guest)}/details")["attempts"]
    assert list(attempt["placement"]["podSets"][0]["nodes"]) == kept[0]["nodes"]


def test_the_same_nodes_are_kept_after_a_restart(ferry):
    manager = ferry.manager()
    manager.api.create_all(queues())
    manager.simulated_agent("east", nodes=2)
    demo, kept = keep_the_second_node(manager, manager.api, "default")
    manager.restart()
    check_who_gets_it(manager, manager.api, "default", demo, kept)


def test_the_example_the_limit_and_the_roles(ferry):
    manager = ferry.manager()
    manager.ferry("apply", "-f", ROOT / "deploy/examples/reservations.yaml")
    wait_for_trouble(manager, "Reservation power-work is not ready: WorkerCluster onprem does not")
    flags = ["--role", "submitter", "--namespace", "default"]
    kubeconfig = yaml.safe_load(manager.ferry("token", "create", "user", *flags).stdout)
    submitter = manager.api.with_token(kubeconfig["users"][0]["user"]["token"])
    assert len(submitter.list("Reservation")) == 3
    with pytest.raises(ApiError, match="a submitter changes only"):
        submitter.create(reservation("mine", nodeCount=1))

    manager.api.create_all(reservation(f"r{number}", nodeCount=1) for number in range(97))
    with pytest.raises(ApiError, match="100 Reservations, which is the limit"):
        manager.api.create(reservation("more", nodeCount=1))
    manager.api.patch(url("Reservation", "r0"), {"spec": {"nodeCount": 2}})


def test_a_leader_without_data_keeps_the_nodes_that_the_last_one_chose(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 1)
    home.api.create_all(queues(home.namespace))
    replicas.simulated_agent("east", nodes=2)
    with pytest.raises(ApiError, match="must be after"):
        home.api.create(reservation("backwards", end=60, nodeCount=1))
    demo, kept = keep_the_second_node(replicas, replicas.api, home.namespace)
    assert ready_status(home.api, demo)["clusters"] == kept
    assert "Pending" in home.kubectl("get", "reservations").stdout

    leader = replicas.leader()
    leader.stop()
    leader.wipe()
    leader.start()
    replicas.leader()
    check_who_gets_it(replicas, replicas.api, home.namespace, demo, kept)


def test_a_manager_that_may_not_install_the_definition_does_without(ferry):
    home = ferry.cluster()
    kubeconfig = home.chart_kubeconfig("manager")
    ferry.manager("--attach", kubeconfig, data_dir=ferry.directory / "data").stop()
    role = home.api.get(url("ClusterRole", charts.RELEASES["manager"][0]))
    for rule in role["rules"]:
        if "customresourcedefinitions" in rule["resources"]:
            rule["verbs"] = ["get"]
    home.api.patch(role, {"rules": role["rules"]})
    home.api.call("DELETE", DEFINITION)
    wait_until(lambda: home.api.request("GET", DEFINITION).status == 404)

    manager = ferry.manager("--attach", kubeconfig, data_dir=ferry.directory / "data")
    home.api.create_all(queues(home.namespace))
    manager.simulated_agent("east")
    job = manager.api.create(whole_node("plain", namespace=home.namespace))
    manager.wait_for_state(job, "Running")
    (trouble,) = (text for text in troubles(manager) if "reservations.ferry.dev" in text)
    assert trouble.startswith("warning: the manager may not install the CRD")
