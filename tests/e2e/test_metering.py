"""/metrics and its alert rules, `ferry usage`, and the queues' history."""

import contextlib
import csv
import json
import re
import shutil
import sqlite3
import time
import urllib.request
from datetime import datetime, timezone
from types import SimpleNamespace

import pytest
import yaml

from harness import (
    ROOT,
    Api,
    batch_job,
    charts,
    cluster_queue,
    default_queues,
    free_port,
    local_queue,
    namespace,
    priority_class,
    require_tool,
    resource_flavor,
    wait_until,
)
from harness.processes import Daemon

HISTORY = "/apis/ferry.dev/v1/history"
USAGE = "/apis/ferry.dev/v1/usage"
PROMETHEUS = ROOT / "deploy/prometheus"
ALERT_CASES = ROOT / "tests/e2e/alert_cases.yaml"
HOUR = 3_600_000


def person(manager, name, *flags):
    printed = manager.ferry("token", "create", name, *flags).stdout
    return Api.from_kubeconfig(manager.owner.write(f"{name}.kubeconfig", printed))


@pytest.fixture(scope="module")
def site(module_ferry):
    """In vision, one job succeeded, and one was preempted and waits. In speech, one runs."""
    manager = module_ferry.manager()
    api = manager.api
    policy = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    queue = cluster_queue("team", flavors={"h100": {"cpu": 16, "gpu": 8}}, spec=policy)
    queue["metadata"]["annotations"] = {"ferry.dev/budget-gpu-hours": "1000"}
    api.create_all([resource_flavor("h100"), queue, priority_class("urgent", 100)])
    for name in ("vision", "speech"):
        api.create_all([namespace(name), local_queue("default", "team", namespace=name)])
    manager.simulated_agent("east")
    manager.wait_for_state(api.create(batch_job("brief", namespace="vision")), "Succeeded")
    victim = api.create(batch_job("victim", namespace="vision", cpu=2, gpu=8, seconds=3600))
    manager.wait_for_state(victim, "Running")
    labels = {"kueue.x-k8s.io/priority-class": "urgent"}
    urgent = batch_job("urgent", namespace="speech", cpu="500m", gpu=4, seconds=3600, labels=labels)
    manager.wait_for_state(api.create(urgent), "Running")

    def settled():
        status = api.get("ClusterQueue", "team")["status"]
        used = {r["name"]: r["total"] for r in status["flavorsUsage"][0]["resources"]}
        return status["pendingWorkloads"] == 1 and used["cpu"] == "500m"

    wait_until(settled)
    return SimpleNamespace(
        manager=manager,
        api=api,
        viewer=person(manager, "viewer", "--role", "viewer"),
        alice=person(manager, "alice", "--role", "submitter", "-n", "vision"),
    )


def test_history_ends_with_the_present_and_is_open_to_whoever_reads_queues(site):
    for api in (site.api, site.viewer, site.alice):
        history = api.call("GET", HISTORY, sinceSeconds=600)
        [queue] = history["queues"]
        rows = [queue["waiting"], queue["running"], *queue["usage"].values()]
        assert (queue["name"], list(queue["usage"])) == ("team", ["nvidia.com/gpu", "cpu"])
        assert [row[-1] for row in rows] == [1, 1, 4, 0.5]
        assert {len(row) for row in rows} == {len(history["times"])}
    assert site.api.with_token(None).request("GET", HISTORY).status == 401
    assert "sinceSeconds" in site.api.request("GET", HISTORY, sinceSeconds="-1").json()["message"]


def scrape(api):
    response = api.request("GET", "/metrics")
    assert response.status == 200, response.text
    lines = [line.rpartition(" ") for line in response.text.splitlines() if line[0] != "#"]
    return {series: float(value) for series, _, value in lines}


def promtool(sandbox, *arguments, **options):
    return sandbox.run(require_tool("promtool"), *arguments, **options)


def test_metrics_tell_what_happened(site):
    gpus = '{queue="team",flavor="h100",resource="nvidia.com/gpu"}'
    expected = {
        'ferry_queue_active{queue="team"}': 1,
        'ferry_queue_waiting_jobs{queue="team"}': 1,
        'ferry_queue_running_jobs{queue="team"}': 1,
        "ferry_queue_quota" + gpus: 8,
        "ferry_queue_usage" + gpus: 4,
        "ferry_queue_borrowed" + gpus: 0,
        'ferry_queue_usage{queue="team",flavor="h100",resource="cpu"}': 0.5,
        'ferry_queue_wait_seconds_count{queue="team"}': 3,
        'ferry_queue_preemptions_total{queue="team"}': 1,
        'ferry_queue_finished_jobs_total{queue="team",result="Succeeded"}': 1,
        'ferry_queue_finished_jobs_total{queue="team",result="Failed"}': 0,
        'ferry_cluster_ready{cluster="east"}': 1,
        'ferry_cluster_ready_nodes{cluster="east"}': 1,
        'ferry_cluster_allocatable{cluster="east",resource="memory"}': 32 * 2**30,
        'ferry_cluster_free{cluster="east",resource="nvidia.com/gpu"}': 4,
        'ferry_cluster_start_seconds_count{cluster="east"}': 3,
        'ferry_cluster_stopped_attempts_total{cluster="east",reason="Preempted"}': 1,
        "ferry_commit_failures_total": 0,
    }
    served = scrape(site.viewer)
    assert {series: served.get(series) for series in expected} == expected
    assert served["ferry_commit_seconds_count"] > 0 < served["ferry_commit_seconds_sum"]
    assert served['ferry_request_seconds_sum{method="POST",code="201"}'] > 0
    assert not re.search("vision|speech|victim", " ".join(served))
    text = site.viewer.request("GET", "/metrics").text
    promtool(site.manager.sandbox, "check", "metrics", stdin=text)


def test_metrics_are_for_viewers_and_refusals_are_counted(site):
    series = 'ferry_request_seconds_count{method="GET",code="401"}'
    before = scrape(site.api).get(series, 0)
    assert site.api.with_token(None).request("GET", "/metrics").status == 401
    assert site.alice.request("GET", "/metrics").status == 403
    assert site.api.request("POST", "/metrics", {}).status == 405
    assert scrape(site.api)[series] == before + 1


def test_what_is_deleted_leaves_the_metrics_and_the_history(site):
    queue = site.api.create(cluster_queue("passing"))
    site.manager.add_cluster("passing")
    served = scrape(site.api)
    assert served['ferry_cluster_ready{cluster="passing"}'] == 0
    assert served['ferry_queue_preemptions_total{queue="passing"}'] == 0
    assert "passing" in site.api.request("GET", HISTORY).text
    site.api.delete(queue)
    site.api.delete("WorkerCluster", "passing")
    assert "passing" not in " ".join(scrape(site.api))
    assert "passing" not in site.api.request("GET", HISTORY).text


def test_each_alert_is_valid_and_is_seen_to_fire(ferry):
    promtool(ferry.sandbox, "check", "rules", PROMETHEUS / "alerts.yaml")
    promtool(ferry.sandbox, "test", "rules", ALERT_CASES)
    cases = yaml.safe_load(ALERT_CASES.read_text())["tests"]
    fired = {t["alertname"] for case in cases for t in case["alert_rule_test"] if t["exp_alerts"]}
    assert fired == set(re.findall(r"alert: (\w+)", (PROMETHEUS / "alerts.yaml").read_text()))


def scrape_with_a_stop_held_up(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=8))
    faults = ferry.write("faults", "")
    manager.simulated_agent("east", "--node-faults", faults)
    job = manager.wait_for_state(manager.api.create(batch_job("train", seconds=3600)), "Running")
    faults.write_text("node-0 lost\n")
    wait_until(lambda: scrape(manager.api)['ferry_cluster_broken_gangs{cluster="east"}'])
    manager.api.delete(job)
    return scrape(manager.api)


def scrape_with_a_standby(ferry):
    replicas = ferry.replicas(ferry.cluster(), 2)
    wait_until(lambda: scrape(replicas.api)["ferry_standbys"])
    return scrape(replicas.api)


def test_the_alerts_and_the_manual_name_what_is_served(site, ferry):
    served = scrape(site.api) | scrape_with_a_stop_held_up(ferry) | scrape_with_a_standby(ferry)
    names = {series.partition("{")[0] for series in served}
    assert set(re.findall(r"ferry_\w+", (PROMETHEUS / "alerts.yaml").read_text())) <= names

    def shape(series):
        return series.partition("{")[0], frozenset(re.findall(r'(\w+)="', series))

    tried = re.findall(r"series: '(ferry_.*)'", ALERT_CASES.read_text())
    assert set(map(shape, tried)) <= set(map(shape, served))
    [reasons] = re.findall(r'reason=~"(.*?)"', (PROMETHEUS / "alerts.yaml").read_text())
    assert set(reasons.split("|")) <= set(re.findall(r'reason="(\w+)"', " ".join(served)))
    families = re.findall(r"# TYPE (\w+)", site.api.request("GET", "/metrics").text)
    manual = (ROOT / "docs/metrics.md").read_text()
    assert set(re.findall(r"`((?:ferry|process)_\w+)`", manual)) == set(families)


def test_prometheus_scrapes_with_the_example_configuration(site, ferry):
    folder = shutil.copytree(PROMETHEUS, ferry.directory / "prometheus")
    shutil.copy(site.manager.data_dir / "tls/ca.crt", folder)
    (folder / "token").write_text(site.viewer.token + "\n")
    configuration = folder / "prometheus.yaml"
    text = configuration.read_text().replace("localhost:7443", f"127.0.0.1:{site.manager.port}")
    configuration.write_text(text.replace("15s", "1s"))
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={configuration}", f"--storage.tsdb.path={folder}/data"]
    command = [require_tool("prometheus"), *flags, f"--web.listen-address={address}"]
    prometheus = Daemon(ferry.sandbox, "prometheus", command).start()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def waiting():
        prometheus.check_alive()
        query = f"http://{address}/api/v1/query?query=ferry_queue_waiting_jobs"
        with contextlib.suppress(OSError), direct.open(query) as response:
            return json.load(response)["data"]["result"]

    [found] = wait_until(waiting)
    assert (found["metric"]["job"], found["value"][1]) == ("ferry", "1")


def test_the_charts_monitor_finds_the_service_under_a_name_that_its_certificate_has(ferry):
    monitoring = {"enabled": True, "secret": "scrape", "labels": {"release": "watch"}}
    values = {"serviceMonitor": monitoring, "attach": {"enabled": False}}
    objects = {item["kind"]: item for item in charts.render(ferry.sandbox, "manager", values)}
    monitor, service = objects["ServiceMonitor"], objects["Service"]
    [endpoint] = monitor["spec"]["endpoints"]
    [container] = objects["StatefulSet"]["spec"]["template"]["spec"]["containers"]
    assert monitor["metadata"]["labels"]["release"] == "watch"
    assert monitor["spec"]["selector"]["matchLabels"] == service["metadata"]["labels"]
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    assert endpoint["tlsConfig"]["serverName"] in container["args"]
    with pytest.raises(AssertionError, match=r"serviceMonitor\.secret must be set"):
        charts.render(ferry.sandbox, "manager", {"serviceMonitor": {"enabled": True}})


def usage(manager, *flags):
    return json.loads(manager.ferry("usage", "-o", "json", *flags).stdout)


@contextlib.contextmanager
def database(manager):
    with contextlib.closing(sqlite3.connect(manager.data_dir / "ferry.db")) as opened, opened:
        yield opened


def test_usage_counts_finished_preempted_and_running_attempts(site):
    with database(site.manager) as stored:
        held = dict(stored.execute("SELECT name, ended_at - placed_at FROM attempts"))
        [[placed]] = stored.execute("SELECT placed_at FROM attempts WHERE name = 'urgent'")
    before = time.time() * 1000 - 1
    items = usage(site.manager, "--by", "namespace,queue", "--by", "cluster,flavor")["items"]
    after = time.time() * 1000
    speech, vision = sorted(items, key=lambda item: item["namespace"])
    assert vision == {
        "namespace": "vision", "queue": "team", "cluster": "east", "flavor": "h100",
        "gpuHours": pytest.approx(8 * held["victim"] / HOUR),
        "cpuHours": pytest.approx((2 * held["victim"] + 0.1 * held["brief"]) / HOUR),
        "preemptedGpuHours": pytest.approx(8 * held["victim"] / HOUR),
        "preemptedCpuHours": pytest.approx(2 * held["victim"] / HOUR),
    }  # fmt: skip
    assert before - placed <= speech["gpuHours"] * HOUR / 4 <= after - placed
    assert speech["preemptedGpuHours"] == 0
    assert len(usage(site.manager, "--until", "2999-01-01")["items"]) == 2


def test_a_submitter_sees_only_the_usage_of_their_namespaces(site):
    def seen(api, path=USAGE):
        return {item["namespace"] for item in api.call("GET", path)["items"]}

    speech = "/apis/ferry.dev/v1/namespaces/speech/usage"
    assert seen(site.viewer) == {"vision", "speech"}
    assert seen(site.viewer, speech) == {"speech"}
    assert seen(site.alice) == seen(site.alice, speech.replace("speech", "vision")) == {"vision"}
    assert site.alice.request("GET", speech).status == 403
    own = usage(site.manager, "-n", "vision")["total"]
    assert site.alice.call("GET", USAGE, by="cluster")["total"] == own


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--by user", 'by: "user" is not one of'),
        ("--by queue,queue", "by: queue is given twice"),
        ("--by job,queue", "by: job goes with nothing else"),
        ("--by job --until 2026-03-01T10:20:00Z", "until: usage is kept by the quarter"),
        ("--since yesterday", 'since: "yesterday" is not a date'),
        ("--since 2026-02-30", 'since: "2026-02-30" is not a date'),
        ("--since 2026-03-01T00:00", "is not a date"),
        ("-n Vision", 'namespace: "Vision"'),
        ("--since 1960-01-01", "since: must not be before 1970"),
        ("--until 2026-03-01T10:20:00Z", "use 2026-03-01T10:15:00Z or 2026-03-01T10:30:00Z"),
        ("--since 2026-03-02 --until 2026-03-01", "until: must be later than since"),
    ],
)
def test_a_bad_usage_query_names_its_fault(site, flags, complaint):
    result = site.manager.ferry("usage", *flags.split(), check=False)
    assert (result.returncode, result.stdout) == (2, "") and complaint in result.stderr


def test_usage_outlives_a_crash_the_job_and_its_queue_until_it_is_pruned(ferry):
    manager = ferry.manager("--keep-usage", "0")
    queues = manager.api.create_all(default_queues(cpu=8, gpu=8))
    manager.simulated_agent("east")
    job = manager.api.create(batch_job("train", cpu=1, gpu=8, seconds=3600))
    manager.wait_for_state(job, "Running")
    manager.kill()
    # As if it had run since 22:00 on a day long past, in a flavor named like a formula.
    start = datetime(2020, 2, 28, 22, tzinfo=timezone.utc).timestamp() * 1000
    formula = '=SUM(1,"2")'
    with database(manager) as stored:
        [[placement]] = stored.execute("SELECT placement FROM attempts")
        placement = json.loads(placement)
        placement["podSets"][0]["flavors"] = {"cpu": formula, "nvidia.com/gpu": formula}
        stored.execute(
            "UPDATE attempts SET placed_at = ?1, charged_since = ?1, placement = ?2",
            (int(start), json.dumps(placement)),
        )
    manager.start()

    def check():
        def hours(*flags):
            return usage(manager, *flags)["total"]["gpuHours"]

        assert hours("--until", "2020-02-29") == 8 * 2
        assert hours("--since", "2020-02-29", "--until", "2020-03-01") == 8 * 24
        assert hours("--until", "2020-02-29T06:00:00+05:45") == 8 * 2.25
        assert hours("--since", "2d", "--until", "1d") in (8 * 24, 8 * 23.75)

    check()
    manager.api.delete(job)

    def attempts():
        with database(manager) as stored:
            return stored.execute("SELECT id FROM attempts").fetchall()

    wait_until(lambda: not attempts())
    for item in queues:
        manager.api.delete(item)
    manager.kill()
    manager.start()
    check()

    flags = ["usage", "--by", "queue,flavor", "--until", "2020-02-29"]
    assert list(csv.reader(manager.ferry(*flags, "-o", "csv").stdout.splitlines())) == [
        ["queue", "flavor", "gpuHours", "cpuHours", "preemptedGpuHours", "preemptedCpuHours"],
        ["default", "'" + formula, "16.000000", "2.000000", "0.000000", "0.000000"],
    ]
    table = manager.ferry(*flags).stdout.splitlines()
    assert [line.split()[:4] for line in table] == [
        ["QUEUE", "FLAVOR", "GPU-HOURS", "CPU-HOURS"],
        ["default", formula, "16.00", "2.00"],
        ["TOTAL", "16.00", "2.00", "0.00"],
    ]

    manager.stop()
    with database(manager) as stored:
        stored.execute("UPDATE usage SET last_period = first_period + 96")
    manager.arguments = []
    manager.start()
    wait_until(lambda: "is incomplete" in manager.ferry(*flags).stderr)
    assert usage(manager, "--since", "2020-01-01")["items"] == []
