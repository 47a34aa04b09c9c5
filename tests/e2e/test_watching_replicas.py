"""What the route, the metrics, `ferry doctor` and the dashboard say of an attached manager."""

import re

from attached import start_manager, wait_for_webhook
from dashboard import Browser, Dashboard
from doctor import troubles, wait_for_trouble
from harness import batch_job, default_queues, wait_until
from harness.objects import build
from harness.releases import RELEASES

ROUTE = "/apis/ferry.dev/v1/replicas"


def gauges(manager):
    page = manager.api.request("GET", "/metrics").text
    rows = re.findall(r"^(ferry_(?:leader|standby|unrecorded)\S*) (\S+)$", page, re.MULTILINE)
    return {series: float(value) for series, value in rows}


def states(manager):
    return [standby["state"] for standby in manager.api.call("GET", ROUTE)["standbys"]]


def with_role(manager, role, **scope):
    request = {"name": role, "role": role, **scope}
    token = manager.api.call("POST", "/apis/ferry.dev/v1/tokens", request)["token"]
    return manager.api.with_token(token)


def test_a_stand_alone_manager_has_no_leader(ferry):
    manager = ferry.manager()
    expected = {"mode": "StandAlone", "standbys": [], "findings": []}
    assert with_role(manager, "viewer").call("GET", ROUTE) == expected
    submitter = with_role(manager, "submitter", namespaces=["default"])
    assert submitter.request("GET", ROUTE).status == 403
    assert gauges(manager) == {}


def test_the_leader_and_its_standby_are_shown_through_their_troubles(ferry):
    replicas = ferry.replicas(ferry.cluster(), 2)
    leader, [standby] = replicas.leader(), replicas.standbys()
    leading, following = (each.url.removeprefix("https://") for each in (leader, standby))
    wait_until(lambda: states(standby) == ["InStep"])
    shown, figures = standby.api.call("GET", ROUTE), gauges(standby)
    assert (shown["leader"]["url"], shown["standbys"][0]["url"]) == (leader.url, standby.url)
    assert {finding["level"] for finding in shown["findings"]} == {"ok"}
    assert figures["ferry_leader_epoch"] == shown["leader"]["epoch"] > 0
    assert figures[f'ferry_leader_info{{leader="{leading}"}}'] == figures["ferry_standbys"] == 1
    report = standby.ferry("doctor", check=False).stdout
    assert f"{leading} has been the leader" in report and f"{following} is in step" in report

    browser = Browser(ferry)
    browser.open(Dashboard(ferry, leader.kubeconfig))
    browser.shows("[aria-label=Manager] tr", leading, "Leader")
    browser.shows("[aria-label=Manager] tr", following, "Standby", "s behind")
    assert not browser.texts(".callout")

    standby.kill()
    wait_until(lambda: states(leader) == ["Gone"])
    with_role(leader, "viewer")
    wait_until(lambda: gauges(leader)[f'ferry_standby_lag_seconds{{standby="{following}"}}'] > 0)
    figures = gauges(leader)
    assert figures[f'ferry_standby_lag_commits{{standby="{following}"}}'] > 0
    assert figures[f'ferry_standby_connected{{standby="{following}"}}'] == 0
    assert figures["ferry_standbys"] == 0
    wait_for_trouble(leader, f"warning: standby {following} has not been heard")
    wait_for_trouble(leader, "warning: no standby is connected")
    browser.shows("[aria-label=Manager] tr", following, "Gone")
    browser.shows(".callout.wary", "No standby is connected", leader.url)

    leader.to_cluster.cut()
    wait_until(lambda: gauges(leader)["ferry_leader_lapsed"] == 1)
    wait_for_trouble(leader, f"fault: the leader, {leading}, cannot renew its Lease")
    wait_for_trouble(leader, "warning: the manager lets no agent in")
    assert "is in step with https" not in leader.ferry("doctor", check=False).stdout
    browser.shows("[aria-label=Manager] tr", leading, "Lapsed")
    browser.shows(".callout.bad", "cannot renew its Lease")
    assert browser.complaints() == []
    browser.close()


def test_frequent_changes_of_leader_draw_a_warning_and_restart_the_counters(ferry):
    replicas = ferry.replicas(ferry.cluster(), 2)
    steady = replicas.leader()
    [other] = replicas.standbys()

    def posts():
        page = steady.api.request("GET", "/metrics").text
        return re.findall(r'^ferry_request_seconds_count\{method="POST",code="201"', page, re.M)

    with_role(steady, "viewer")
    assert posts()
    assert "in the last hour" not in str(troubles(steady))
    for _ in range(4):
        if replicas.leader() is steady:
            steady.to_cluster.cut()
            replicas.wait_for_successor(steady)
            steady.to_cluster.mend()
        wait_until(lambda: states(other) == ["InStep"])
        other.restart()  # it begins a new term at once, unless it is too slow to start
    other.stop()
    replicas.wait_for_successor(other)
    wait_for_trouble(steady, "times in the last hour")
    assert not posts()


def test_a_manager_without_the_rights_is_shown_as_solo(ferry):
    home = ferry.cluster()
    account = home.chart_kubeconfig("manager", root=RELEASES[0].require().source)
    manager = ferry.manager("--attach", account)
    assert manager.api.call("GET", ROUTE)["mode"] == "Solo"
    assert gauges(manager)["ferry_leader_solo"] == 1 and "ferry_leader_epoch" not in gauges(manager)
    wait_for_trouble(manager, "warning: the manager runs solo")


def test_a_decision_that_the_cluster_refuses_is_shown(ferry):
    home = ferry.cluster()
    manager = start_manager(ferry, home)
    assert gauges(manager)["ferry_leader_solo"] == 0 and "ferry_standbys" not in gauges(manager)
    home.api.create_all(default_queues())
    wait_for_webhook(home, batch_job("probe", queue="default"))
    job = home.api.create(batch_job("train", queue="default", seconds=600))
    rule = {"apiGroups": ["batch"], "apiVersions": ["*"], "resources": ["jobs"]}
    spec = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["UPDATE"]}]},
        "validations": [{"expression": "false", "message": "jobs are frozen"}],
    }
    home.api.create(build("ValidatingAdmissionPolicy", "freeze", spec=spec))
    binding = {"policyName": "freeze", "validationActions": ["Deny"]}
    binding = home.api.create(build("ValidatingAdmissionPolicyBinding", "freeze", spec=binding))

    def is_frozen():
        change = {"metadata": {"labels": {"a": "b"}}}
        try:
            home.api.patch(job, change, dryRun="All")
        except AssertionError as refusal:
            return "jobs are frozen" in str(refusal)

    wait_until(is_frozen)
    manager.simulated_agent("east")
    wait_for_trouble(manager, "fault: 1 decision has not been written to the cluster")
    figures = gauges(manager)
    assert figures["ferry_unrecorded_decisions"] == 1 and figures["ferry_unrecorded_seconds"] > 10

    home.api.delete(binding)
    manager.wait_for_state(job, "Running")
    wait_until(lambda: manager.api.call("GET", ROUTE)["unrecorded"]["count"] == 0)
