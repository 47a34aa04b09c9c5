"""Suspect, excluded and forgotten nodes, on a simulated cluster with faults."""

import itertools
import json
from types import SimpleNamespace

import pytest

from attached import start_manager
from dashboard import Browser, Dashboard
from doctor import troubles
from harness import (
    batch_job,
    default_queues,
    local_queue,
    namespace,
    state,
    stays,
    url,
    wait_until,
)
from test_attach_users import person

NODES = "/apis/ferry.dev/v1/workernodes"
EAST = "/apis/ferry.dev/v1/workerclusters/east"
TEAMS = ("vision", "speech", "text")
MARKUP = '<img src=x onerror="alert(1)">'
names = (f"job-{number}" for number in itertools.count())


def make_site(ferry, manager, home=None, teams=TEAMS):
    """Four nodes of 8 GPUs. `home` takes the objects, if the manager does not."""
    home = home or manager.api
    home.create_all(default_queues(cpu=100, gpu=100))
    home.create_all(item for t in teams for item in (namespace(t), local_queue(namespace=t)))
    faults = ferry.write(f"faults-{manager.port}", "node-0 crash\n")
    agent = manager.simulated_agent("east", "--node-faults", faults, nodes=4)
    return SimpleNamespace(
        ferry=ferry, manager=manager, api=manager.api, home=home, faults=faults, agent=agent
    )


@pytest.fixture
def site(ferry):
    return make_site(ferry, ferry.manager())


def listed(site, *words):
    items = json.loads(site.manager.ferry("node", "list", "-o", "json", *words).stdout)["items"]
    return {item["name"]: item for item in items}


def wait_for_standing(site, node, standing):
    def reached():
        [item] = site.api.call("GET", NODES, search=node)["items"]
        return item["standing"] == standing and item

    return wait_until(reached, explain=lambda: listed(site))


def submit(site, team="default", *, on=None, **options):
    pin = {"nodeSelector": {"kubernetes.io/hostname": on}} if on else {}
    options = {"gpu": 8, "seconds": 0.05, "queue": "default"} | pin | options
    job = site.home.create(batch_job(next(names), namespace=team, **options))
    return wait_until(lambda: site.api.find(job))


def condemn(site, teams=TEAMS):
    jobs = [submit(site, team, on="node-0") for team in teams]
    for job in jobs:
        site.manager.wait_for_state(job, "Failed")
    wait_for_standing(site, "node-0", "Suspect")
    return [job["metadata"]["name"] for job in jobs]


def nodes_of(site, job):
    pods = site.api.get(f"{url(job)}/details")["attempts"][-1]["pods"]
    return {pod["node"] for pod in pods if "node" in pod}


def user(site, role):
    scope = {"namespaces": ["vision"]} if role == "submitter" else {}
    request = {"name": role, "role": role, **scope}
    return site.api.with_token(site.api.call("POST", "/apis/ferry.dev/v1/tokens", request)["token"])


def test_a_node_on_which_different_jobs_fail_is_avoided_until_it_is_included(site):
    manager = site.manager
    failed = condemn(site)
    shown = manager.ferry("node", "list", "--troubled").stdout
    assert all(
        word in shown for word in ("Suspect", "lapses in 23h", "exited with code 1", *failed)
    )
    assert "node-1" not in shown
    assert any("east has 1 suspect node" in trouble for trouble in troubles(manager))
    assert (
        'ferry_cluster_suspect_nodes{cluster="east"} 1' in site.api.request("GET", "/metrics").text
    )

    manager.restart()
    site.agent.wait_until_ready()
    assert [piece["points"] for piece in listed(site)["node-0"]["evidence"]] == [2, 2, 2]
    jobs = [submit(site, seconds=3600) for _ in range(4)]
    used = set().union(*(nodes_of(site, manager.wait_for_state(j, "Running")) for j in jobs[:3]))
    assert used == {"node-1", "node-2", "node-3"}
    stays(lambda: state(site.api.get(jobs[3])) == "Pending")

    site.faults.write_text("node-1 lost\n")
    wait_until(lambda: listed(site)["node-1"]["state"] == "Unavailable")
    manager.ferry("node", "include", "east", "node-0")
    assert nodes_of(site, manager.wait_for_state(jobs[3], "Running")) == {"node-0"}
    assert set(listed(site, "--troubled")) == {"node-1"}


def test_a_sweep_of_buggy_jobs_condemns_no_node(site):
    buggy = {"annotations": {"ferry.dev/simulated-exit-code": "3"}}
    for gpus in (1, 1, 2, 2, 3, 4, 5, 8):
        site.manager.wait_for_state(submit(site, on="node-1", gpu=gpus, **buggy), "Failed")
    assert listed(site)["node-1"]["points"] == 2
    site.manager.wait_for_state(submit(site, on="node-1"), "Succeeded")
    assert listed(site, "--troubled") == {}


def test_an_unhealthy_device_is_evidence_though_its_jobs_recover(site):
    site.faults.write_text("node-0 device\nnode-3 lost\n")
    wait_until(lambda: listed(site)["node-3"]["state"] == "Unavailable")
    blockers = [submit(site, on=node, seconds=3600) for node in ("node-1", "node-2")]
    for job in blockers:
        site.manager.wait_for_state(job, "Running")
    jobs = [submit(site, gpu=gpus) for gpus in (3, 4)]
    evidence = wait_for_standing(site, "node-0", "Suspect")["evidence"]
    assert [piece["type"] for piece in evidence] == ["Device", "Device"]
    site.api.delete(blockers[0])
    for job in jobs:
        assert nodes_of(site, site.manager.wait_for_state(job, "Succeeded")) == {"node-1"}


def test_an_exclusion_has_no_cap_and_comes_back_from_a_backup(site, ferry):
    manager = site.manager
    manager.ferry("node", "exclude", "east", "node-0", "node-1", "node-3", "--reason", "fans")
    assert "by admin" in manager.ferry("node", "list", "east").stdout
    audited = manager.ferry("audit").stdout
    assert all(f"excluded node-{number}" in audited for number in (0, 1, 3))
    job = manager.wait_for_state(submit(site), "Succeeded")
    assert nodes_of(site, job) == {"node-2"}

    backup, restored = ferry.directory / "backup", ferry.directory / "restored"
    ferry.run("backup", "--data-dir", manager.data_dir, backup)
    manager.ferry("cluster", "forget", "east", "--force")
    assert manager.query("SELECT count(*) FROM standings") == [(0,)]
    ferry.run("restore", "--data-dir", restored, backup)
    items = ferry.manager(data_dir=restored).api.call("GET", NODES)["items"]
    assert [(item["name"], item["state"], item["reason"]) for item in items] == [
        (name, "Unknown", "fans") for name in ("node-0", "node-1", "node-3")
    ]


def test_forgetting_a_lost_node_lets_its_job_go_on(site):
    manager = site.manager
    manager.ferry("node", "exclude", "east", "node-0")
    job = manager.wait_for_state(submit(site, seconds=3600), "Running")
    [node] = nodes_of(site, job)
    refusal = manager.ferry("node", "forget", "east", node, check=False)
    assert refusal.returncode == 1
    assert "no pod is stranded" in refusal.stderr

    site.faults.write_text(f"{node} lost\n")

    def forget():
        result = manager.ferry("node", "forget", "east", node, check=False)
        return result.returncode == 0 and result

    forgotten = wait_until(forget)
    assert "1 job" in forgotten.stdout
    assert "run twice" in forgotten.stderr
    wait_until(lambda: nodes_of(site, job) - {node})
    assert [piece["type"] for piece in listed(site)[node]["evidence"]] == ["NodeLoss"]
    assert f"forgot {node}" in manager.ferry("audit").stdout


def test_bad_requests_are_refused_whole(site):
    for line, complaint in [
        ("exclude east node-1 node-9", 'has no node "node-9"; `--force`'),
        ("include east node-9", 'has no node "node-9"'),
        ("forget east node-9", 'has no node "node-9"'),
        ("exclude eats node-1", 'did you mean "east"'),
        ("list eats", 'did you mean "east"'),
        ("exclude east a/b --force", "nodes[0]"),
        (f"exclude east node-1 --reason {'x' * 257}", "reason: must be at most 256 bytes"),
        ("exclude east", "missing argument"),
    ]:
        assert complaint in site.manager.ferry("node", *line.split(), check=False).stderr
    good = {"nodes": ["node-1"], "excluded": True}
    for body, complaint in [
        ([], "must be an object"),
        ({"nodes": ["node-1"]}, "excluded"),
        (good | {"nodes": []}, "nodes"),
        (good | {"nodes": ["node-1"] * 101}, "at most 100"),
        (good | {"reasons": "x"}, "reasons: there is no such field"),
    ]:
        assert complaint in site.api.request("PATCH", f"{EAST}/nodes", body).json()["message"]
    assert site.api.request("PATCH", f"{EAST}/nodes", good, dryRun="All").status == 400
    assert site.api.request("GET", NODES, **{"continue": "east"}).status == 400

    viewer, submitter = user(site, "viewer"), user(site, "submitter")
    assert [api.request("GET", NODES).status for api in (viewer, submitter)] == [200, 403]
    for api in (viewer, submitter):
        assert api.request("PATCH", f"{EAST}/nodes", good).status == 403
        assert api.request("POST", f"{EAST}/forgottennodes", {"node": "node-1"}).status == 403
    assert listed(site, "--troubled") == {}


def test_a_large_fleet_is_listed_in_pages_and_completed(site):
    site.manager.simulated_agent("west", nodes=2500)
    site.manager.ferry("node", "exclude", "west", "node-7", "Spare_1", "--force")
    first = site.api.call("GET", NODES)
    assert len(first["items"]) < 500
    assert first["metadata"]["continue"]
    west = listed(site, "west")
    assert set(west) == {"Spare_1", *(f"node-{number}" for number in range(2500))}
    assert (west["Spare_1"]["state"], west["node-7"]["state"]) == ("Absent", "Ready")

    found, token = [], ""
    while token is not None:
        page = site.api.call("GET", NODES, search="node-7", limit=1, **{"continue": token})
        found += [item["name"] for item in page["items"]]
        token = page["metadata"].get("continue")
    assert sorted(found) == sorted(name for name in west if "node-7" in name)

    def offered(*words):
        return site.manager.ferry("__complete", "node", "exclude", *words).stdout.split()

    assert offered("") == ["east", "west"]
    assert offered("east", "node-") == [f"node-{number}" for number in range(4)]


def test_an_attached_clusters_user_sees_jobs_only_with_the_right_to(ferry):
    home = ferry.cluster()
    teams = [f"{home.namespace}-{team}" for team in TEAMS]
    site = make_site(ferry, start_manager(ferry, home), home.api, teams)
    wait_until(
        lambda: (
            "ferry.dev/managed"
            in home.api.create(batch_job("probe", queue="default"), dryRun="All")["metadata"][
                "labels"
            ]
        )
    )
    failed = condemn(site, teams)
    people = SimpleNamespace(home=home, manager=site.manager)
    clusters = ("ferry.dev", "workerclusters", "list")
    watcher = person(people, "watcher", clusters, wide=True)
    rights = [("", "pods", "list"), clusters, ("ferry.dev", "workerclusters/nodes", "patch")]
    operator = person(people, "operator", *rights, wide=True)

    hidden = watcher.api.request("GET", NODES, troubled="true")
    assert len(hidden.json()["items"][0]["evidence"]) == 3
    assert not any(word in hidden.text for word in (*failed, *teams))
    assert all(name in operator.api.request("GET", NODES).text for name in failed)
    change = {"nodes": ["node-1"], "excluded": True}
    assert watcher.api.request("PATCH", f"{EAST}/nodes", change).status == 403
    operator.api.call("PATCH", f"{EAST}/nodes", change)
    assert listed(site)["node-1"]["excludedBy"] == operator.name


def test_the_dashboard_shows_and_changes_standings(site, ferry):
    failed = condemn(site)
    browser = Browser(ferry)
    try:
        browser.open(Dashboard(ferry, site.manager.kubeconfig), "nodes")
        browser.shows(".nodes tbody tr", "node-0", "Suspect", "exited with code 1", *failed)
        browser.click(".nodes button", "Include")
        browser.click("dialog button", "Include")
        browser.shows(".empty", "No troubled nodes")

        browser.run("document.querySelector('.search input').focus()")
        browser.press("node-2")
        browser.lists(".nodes td.name", ["node-2 east"])
        browser.click(".nodes button", "Exclude")
        browser.run("document.querySelector('dialog input').focus()")
        browser.press(MARKUP)
        browser.click("dialog button", "Exclude")
        browser.shows(".nodes tbody tr", "Excluded", "by admin", MARKUP)
        assert listed(site)["node-2"]["reason"] == MARKUP

        for role, shown in (("viewer", "Excluded"), ("submitter", "does not show nodes")):
            kubeconfig = user(site, role).write_kubeconfig(ferry.directory / f"{role}.kubeconfig")
            browser.open(Dashboard(ferry, kubeconfig), "nodes")
            browser.shows("#page", shown)
            assert browser.texts(".nodes button") == []
        assert browser.complaints() == []
    finally:
        browser.close()
