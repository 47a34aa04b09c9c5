"""GPU-hour budgets and past use, in a real manager. The rules themselves have unit tests."""

import re

from pytest import approx

from attached import event_reasons, wait_for_origin, wait_for_webhook
from harness import (
    batch_job,
    cluster_queue,
    condition,
    local_queue,
    resource_flavor,
    state,
    wait_until,
)

BUDGET = "ferry.dev/budget-gpu-hours"
# Ten seconds of all these GPUs make a GPU-hour.
NODE = "cpu=8,nvidia.com/gpu=360"
TENTH_OF_A_SECOND = 0.01


def queues(*names):
    mode = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    shared = cluster_queue("shared", cpu=8, gpu=360, spec=mode)
    return [resource_flavor(), shared, *(local_queue(name, "shared") for name in names)]


def whole_node(name, queue, seconds):
    return batch_job(name, queue=queue, gpu=360, seconds=seconds)


def set_budget(api, queue, hours):
    annotations = {BUDGET: str(hours), "ferry.dev/budget-period": "year"}
    api.patch(queue, {"metadata": {"annotations": annotations}})


def wait_for_level(api, queue, level):
    def shown():
        found = api.get(queue)
        return (condition(found, "BudgetLow") or {}).get("reason") == level and found["status"]

    return wait_until(shown, f"the budget to be {level}", explain=lambda: api.get(queue))


def gauge(api, family, name):
    text = api.request("GET", "/metrics").text
    return float(re.search(rf'^{family}{{kind="\w+",name="{name}"}} (.*)', text, re.M)[1])


def used(api, name):
    return gauge(api, "ferry_budget_used_gpu_seconds", name) / 3600


def usage(api):
    return api.call("GET", "/apis/ferry.dev/v1/usage")["total"]["gpuHours"]


def assert_agrees_with_usage(api, name):
    before, counted, after = usage(api), used(api, name), usage(api)
    assert 0 < before - TENTH_OF_A_SECOND <= counted <= after + TENTH_OF_A_SECOND


def test_a_budget_warns_holds_and_outlasts_a_crash(ferry):
    manager = ferry.manager()
    api = manager.api
    _, shared, heavy, light = objects = queues("heavy", "light")
    api.create_all(objects)
    manager.simulated_agent("east", resources=NODE)
    manager.wait_for_state(api.create(whole_node("first", "heavy", 1)), "Succeeded")
    wait_until(lambda: api.get(shared)["status"]["admittedWorkloads"] == 0)

    set_budget(api, heavy, f"{usage(api) / 0.9:.4f}")
    status = wait_for_level(api, heavy, "Low")
    assert float(status["budget"]["usedGpuHours"]) == approx(usage(api), abs=TENTH_OF_A_SECOND)
    assert (
        "nvidia.com/gpu" in status["fairSharing"]["admissionFairSharingStatus"]["consumedResources"]
    )
    assert re.search(r"0\.\d/0\.\d+ a year", manager.ferry("get", "queues", "-o", "wide").stdout)
    assert "default/heavy has used" in manager.ferry("doctor", check=False).stdout
    long = whole_node("long", "heavy", 3600)
    assert "heavy has used" in manager.ferry("apply", "-f", ferry.write("long.yaml", long)).stderr

    wait_for_level(api, heavy, "Spent")
    held = api.create(whole_node("held", "heavy", 3600))
    assert {"BudgetLow", "BudgetSpent"} <= event_reasons(manager, heavy)
    manager.kill()
    manager.start()
    assert_agrees_with_usage(api, "default/heavy")
    assert "heavy has spent its budget" in manager.ferry("why", "held").stdout
    assert state(api.get(long)) == "Running"

    # The held job is older, so only past use can put this one ahead of it.
    fresh = api.create(whole_node("fresh", "light", 3600))
    set_budget(api, heavy, 1000)
    wait_until(lambda: "BudgetAmple" in event_reasons(manager, heavy))
    api.delete(long)
    manager.wait_for_state(fresh, "Running")
    api.delete(fresh)
    manager.wait_for_state(held, "Running")

    # A database of an earlier release has usage, but no totals.
    manager.stop()
    manager.query("DELETE FROM settings WHERE name LIKE 'past use%'")
    manager.start()
    set_budget(api, shared, 1000)
    assert_agrees_with_usage(api, "shared")


def test_attached_replicas_keep_the_count_through_a_failover(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 2)
    api = replicas.api
    _, shared, team = objects = queues("team")
    home.api.create_all(objects)
    set_budget(home.api, shared, 0.05)
    set_budget(home.api, team, 1000)
    replicas.simulated_agent("east", resources=NODE)
    first, long = whole_node("first", "team", 1), whole_node("long", "team", 3600)
    wait_for_webhook(home, first)
    wait_for_origin(home, home.api.create(first), "Complete")
    wait_for_level(home.api, shared, "Spent")
    wait_until(lambda: "BudgetSpent" in event_reasons(home, shared))
    warning = home.api.request("POST", "/apis/batch/v1/namespaces/default/jobs", long).headers
    assert "shared has spent its budget" in warning["Warning"]

    wait_until(lambda: api.get(shared)["status"]["admittedWorkloads"] == 0)
    spent, past_use = used(api, "shared"), gauge(api, "ferry_past_use", "default/team")
    leader = replicas.leader()
    leader.stop()
    replicas.wait_for_successor(leader)
    assert used(api, "shared") == used(api, "default/team") == approx(spent)
    assert gauge(api, "ferry_past_use", "default/team") == approx(past_use, rel=0.01)
    assert "shared has spent its budget" in replicas.ferry("why", "long").stdout
    set_budget(home.api, shared, 1000)
    replicas.wait_for_state(long, "Running")

    # With every disk lost, the count starts again from the attempts that still run.
    wait_until(lambda: used(api, "shared") > spent + 5 * TENTH_OF_A_SECOND)
    assert not replicas.stop()
    for replica in replicas:
        replica.wipe()
    replicas.start()
    wait_until(lambda: usage(api) > 5 * TENTH_OF_A_SECOND)
    assert_agrees_with_usage(api, "shared")
