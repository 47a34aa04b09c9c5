"""What users and admins are shown of jobs that heal: holdups, goodput, recoveries and resizes."""

import contextlib
import csv
import json
import re
import sqlite3
from types import SimpleNamespace

import pytest
import yaml

from attached import event_reasons, start_manager, wait_for_webhook
from dashboard import Browser, Dashboard
from doctor import troubles
from harness import (
    ROOT,
    Api,
    annotation,
    batch_job,
    cluster_set,
    condition,
    default_queues,
    job_set,
    local_queue,
    namespace,
    priority_class,
    pytorch_job,
    stage,
    url,
    wait_until,
)

FERRY = "/apis/ferry.dev/v1"
WORKLOADS = "/apis/kueue.x-k8s.io/v1beta2/namespaces/default/workloads"
PARTS = ("waitingSeconds", "startingSeconds", "runningSeconds", "lostSeconds")
HELD_UP = "ferry_cluster_held_up_stop_seconds"
ON_A_NODE = {"cpu": 1, "gpu": 8, "seconds": 3600}


class Site:
    """A manager, and the simulated cluster "east", whose nodes have 8 GPUs and can be broken."""

    def __init__(self, ferry, nodes, manager=None):
        self.ferry = ferry
        self.manager = manager or ferry.manager()
        self.api = self.manager.api
        self.faults = ferry.write("faults", "")
        self.manager.simulated_agent("east", "--node-faults", self.faults, nodes=nodes)

    def with_queues(self, gpu, **options):
        self.api.create_all(default_queues(cpu=100, gpu=gpu, **options))
        return self

    def set(self, **spec):
        self.api.patch(self.api.get("WorkerCluster", "east"), {"spec": spec})

    def run(self, job):
        return self.manager.wait_for_state(self.api.create(job), "Running")

    def say(self, *words):
        return self.manager.ferry(*words).stdout

    def details(self, job):
        return self.api.get(f"{url(job)}/details")

    def break_node(self, job, fault="lost"):
        """That of the job's last pod, which it returns."""
        pod = self.details(job)["attempts"][-1]["pods"][-1]
        self.faults.write_text(self.faults.read_text() + f"{pod['node']} {fault}\n")
        return SimpleNamespace(**pod)

    def holdups(self, **query):
        return self.api.call("GET", f"{FERRY}/holdups", **query)["items"]

    def wait_for_holdup(self, name, **members):
        def found():
            return next((i for i in self.holdups(name=name) if members.items() <= i.items()), None)

        return wait_until(found, f"a holdup with {members}", explain=self.holdups)

    def metrics(self):
        lines = self.api.request("GET", "/metrics").text.splitlines()
        pairs = [line.rpartition(" ") for line in lines if line[0] != "#"]
        return {series: float(value) for series, _, value in pairs}

    def events(self, job):
        selector = f"involvedObject.name={job['metadata']['name']}"
        events = self.api.list("Event", fieldSelector=selector)
        return {event["reason"]: event["message"] for event in events}

    def usage(self, by="job"):
        return json.loads(self.say("usage", "--by", by, "-o", "json"))["items"]

    def person(self, name, *flags):
        kubeconfig = self.ferry.write(name, self.say("token", "create", name, *flags))
        kubeconfig.chmod(0o600)
        return Api.from_kubeconfig(kubeconfig)


def assert_adds_up(goodput):
    assert sum(goodput[part] for part in PARTS) == pytest.approx(goodput["ageSeconds"])


def pick(item, *members):
    return {member: item[member] for member in members}


@pytest.fixture(scope="module")
def site(module_ferry):
    """The gang `short` lacks a pod. `gone`, in vision, was deleted with a pod on a lost node, and
    `next` waits for the GPUs of that pod."""
    site = Site(module_ferry, nodes=6).with_queues(gpu=32)
    site.api.create_all([namespace("vision"), local_queue(namespace="vision")])
    site.short = site.run(pytorch_job("short", **ON_A_NODE))
    gone = site.run(pytorch_job("gone", namespace="vision", **ON_A_NODE))
    site.missing, site.stranded = site.break_node(site.short), site.break_node(gone)
    site.wait_for_holdup("short", reason="MissingPod")
    site.wait_for_holdup("gone", reason="MissingPod")
    site.api.delete(gone)
    site.wait_for_holdup("gone", reason="LostNode", charged={"cpu": "1", "nvidia.com/gpu": "8"})
    site.next = site.api.create(pytorch_job("next", **ON_A_NODE))
    return site


def test_a_deleted_job_is_listed_with_what_it_still_holds(site):
    [item] = site.holdups(name="gone")
    assert pick(item, "kind", "namespace", "deleted", "queue", "cluster", "pod", "node") == {
        "kind": "PyTorchJob", "namespace": "vision", "deleted": True, "queue": "default",
        "cluster": "east", "pod": site.stranded.name, "node": site.stranded.node,
    }  # fmt: skip
    assert "until" not in item and "until" in site.holdups(name="short")[0]
    [row] = site.say("holdups", "-n", "vision", "-o", "wide").splitlines()[1:]
    assert " ".join(row.split()[:6]) == "vision PyTorchJob/gone (deleted) default east LostNode"
    assert "nvidia.com/gpu=8" in row and f"`ferry node forget east {site.stranded.node}`" in row
    assert (
        len(yaml.safe_load(site.say("holdups", "--queue", "default", "-o", "yaml"))["items"]) == 2
    )
    for flag in ("--cluster", "--queue"):
        assert site.manager.ferry("holdups", flag, "other").stderr == "Nothing is held up.\n"


def test_the_list_is_paged_and_keeps_to_the_callers_namespaces(site):
    first = site.api.call("GET", f"{FERRY}/holdups", limit=1)
    rest = site.api.call("GET", f"{FERRY}/holdups", limit=1, **first["metadata"])
    assert sorted(page["items"][0]["name"] for page in (first, rest)) == ["gone", "short"]
    assert rest["metadata"] == {}
    for query in ({"limit": "-1"}, {"continue": "x" * 99}):
        refusal = site.api.request("GET", f"{FERRY}/holdups", **query)
        assert refusal.status == 400 and next(iter(query)) in refusal.json()["message"]

    viewer = site.person("viewer", "--role", "viewer")
    alice = site.person("alice", "--role", "submitter", "-n", "default")
    assert len(viewer.call("GET", f"{FERRY}/holdups")["items"]) == 2
    assert [item["name"] for item in alice.call("GET", f"{FERRY}/holdups")["items"]] == ["short"]
    assert alice.request("GET", f"{FERRY}/namespaces/vision/holdups").status == 403
    assert [item["job"] for item in alice.call("GET", f"{FERRY}/usage", by="job")["items"]] == [
        "short"
    ]
    told = json.dumps(alice.get(f"{url(site.next)}/details")["why"])
    assert "a job in another namespace still holds cpu=1, nvidia.com/gpu=8" in told
    assert "vision/gone" not in told and site.stranded.name not in told


def test_why_and_describe_name_the_pod_and_the_node(site):
    until = site.holdups(name="short")[0]["until"]
    assert site.details(site.short)["attempts"][0]["pods"][-1]["lostAt"] < until
    for verb in ("why", "describe"):
        [line] = [line for line in site.say(verb, "short").splitlines() if "MissingPod" in line]
        assert site.missing.name in line and site.missing.node in line and until in line
        waits = site.say(verb, "next")
        assert "PyTorchJob vision/gone, which was deleted, still holds" in waits
        assert site.stranded.name in waits and site.missing.name not in waits

    for words in (["gone"], ["pytorchjob/gone"], ["pytorchjobs", "gone"]):
        told = site.say("why", "-n", "vision", *words)
        assert "PyTorchJob gone was deleted" in told and "charged cpu=1, nvidia.com/gpu=8" in told
        assert site.stranded.name in told and site.stranded.node in told
    assert json.loads(site.say("why", "-n", "vision", "gone", "-o", "json"))["state"] == "Deleted"
    for words in (["gone"], ["-n", "vision", "jobset/gone"]):
        assert "not found" in site.manager.ferry("why", *words, check=False).stderr


def test_the_doctor_and_the_metrics_name_them_too(site):
    [fault] = [finding for finding in troubles(site.manager) if finding.startswith("fault")]
    assert "the deleted PyTorchJob vision/gone waits on a lost node" in fault
    assert site.stranded.name in fault
    assert f"`ferry node forget east {site.stranded.node}`" in fault.partition("=>")[2]
    assert any("default/short lacks a pod" in finding for finding in troubles(site.manager))

    served = site.metrics()
    for gauge in ("broken_gangs", "ending_attempts", "stranded_stops"):
        assert served[f'ferry_cluster_{gauge}{{cluster="east"}}'] == 1
    usage = 'ferry_queue_usage{queue="default",flavor="default",resource="nvidia.com/gpu"}'
    wait_until(lambda: site.metrics()[usage] == 16 + 8)
    [queue] = site.api.call("GET", f"{FERRY}/history")["queues"]
    assert queue["usage"]["nvidia.com/gpu"][-1] == 16 + 8
    [series] = [series for series in served if series.startswith(HELD_UP)]
    assert served[series] > 0 and dict(re.findall(r'(\w+)="(.*?)"', series)) == {
        "cluster": "east", "reason": "LostNode", "namespace": "vision",
        "pod": site.stranded.name, "node": site.stranded.node,
    }  # fmt: skip


def test_a_sets_policy_for_lost_nodes_follows_that_for_clusters_unless_it_is_given(site):
    site.api.create(cluster_set("bold", ["east"], onClusterLost="Requeue"))
    site.api.create(cluster_set("mixed", ["east"], onNodeLost="Requeue"))
    titles, bold, mixed = site.say("get", "clustersets", "-o", "wide").splitlines()
    columns = slice(titles.index("ON LOST"), titles.index("PROMISED GPUS"))
    assert [row[columns].split() for row in (bold, mixed)] == [
        ["Requeue", "Requeue"],
        ["Wait", "Requeue"],
    ]


def test_the_dashboard_shows_them(site, ferry):
    with contextlib.closing(Browser(ferry)) as browser:
        browser.open(Dashboard(ferry, site.manager.kubeconfig))
        rows = '[aria-label="Held up"] tbody tr'
        stranded = (site.stranded.name, site.stranded.node)
        browser.shows(f"{rows}:first-child", "vision/gone (deleted)", "LostNode", *stranded)
        browser.click(f"{rows} a", "vision/gone")
        browser.shows(".callout", "A lost node holds up its stop", "8 GPUs", *stranded)
        browser.go("job/kubeflow.org/v1/default/pytorchjobs/short")
        browser.shows(".callout", "It lacks a pod", site.missing.name, site.missing.node)
        browser.shows('[aria-label="Goodput"]', "% of", "Running", "Waiting", "Starting", "Lost")
        browser.go("job/kubeflow.org/v1/default/pytorchjobs/next")
        browser.shows(".callout", "Why it waits", "vision/gone", *stranded)
        assert browser.complaints() == []


def test_a_gang_recovers_until_it_may_not_and_its_goodput_outlives_it(ferry):
    site = Site(ferry, nodes=4).with_queues(gpu=16)
    site.set(recoveryTimeout="1s")
    job = site.run(pytorch_job("train", annotations={"ferry.dev/max-recoveries": "1"}, **ON_A_NODE))

    def lose_a_node(then):
        pod = site.break_node(job)
        site.wait_for_holdup("train", reason="LostNode")
        site.say("node", "forget", "east", pod.node)
        return site.manager.wait_for_state(job, then)

    assert annotation(lose_a_node("Running"), "ferry.dev/recoveries") == "1"
    assert re.search(r"^Recoveries: +1\nGoodput: +\d+% of ", site.say("describe", "train"), re.M)
    assert_adds_up(site.details(job)["goodput"])
    assert annotation(lose_a_node("Failed"), "ferry.dev/recoveries") == "1"
    events = site.events(job)
    assert "below its minimum" in events["BrokenGang"]
    assert events["Failed"].startswith("gave up after 1 recovery: it was below its minimum")
    assert site.metrics()['ferry_cluster_recoveries_total{cluster="east",reason="BrokenGang"}'] == 1

    goodput = site.details(job)["goodput"]
    assert_adds_up(goodput)
    assert goodput["lostSeconds"] >= 2 and goodput["runningSeconds"] > 0
    site.api.delete(job)
    site.manager.kill()
    site.manager.start()
    [item] = site.usage()
    assert pick(item, *goodput) == goodput
    assert (item["job"], item["state"], item["attempts"]) == ("train", "Failed", 2)
    assert item["gpuHours"] == pytest.approx(site.usage("queue")[0]["gpuHours"])
    # While only the stranded pod was left, only that was charged.
    assert 0 < item["gpuHours"] * 3600 < 16 * (goodput["ageSeconds"] - goodput["waitingSeconds"])

    [row] = csv.DictReader(site.say("usage", "--by", "job", "-o", "csv").splitlines())
    assert row.keys() == item.keys() and float(row["lostSeconds"]) == goodput["lostSeconds"]
    assert yaml.safe_load(site.say("usage", "--by", "job", "-o", "yaml"))["items"] == [item]
    titles, line, total = (line.split() for line in site.say("usage", "--by", "job").splitlines())
    assert titles[-5:] == ["WAITING", "STARTING", "RUNNING", "LOST", "GOODPUT"]
    assert line[:5] == ["default", "train", "PyTorchJob", "Failed", "2"] and total[1:] == line[5:]
    for edge in (["--until", "2020-01-01"], ["--since", "2999-01-01"]):
        assert "Nothing was used" in site.manager.ferry("usage", "--by", "job", *edge).stderr


def test_stalls_and_failed_devices_are_told_of_and_counted(ferry):
    site = Site(ferry, nodes=2).with_queues(gpu=16)
    marks = {"ferry.dev/stall-timeout": "1s", "ferry.dev/simulated-stalls": "1"}
    hung = site.api.create(batch_job("hung", annotations=marks))
    site.manager.wait_for_state(hung, "Succeeded")
    assert "Stalled" in site.events(hung) and site.details(hung)["goodput"]["lostSeconds"] > 0.5

    job = site.run(batch_job("train", **ON_A_NODE))
    pod = site.break_node(job, "device")
    wait_until(lambda: annotation(site.api.get(job), "ferry.dev/recoveries") == "1")
    assert pod.node in site.events(job)["NodeFailure"]
    assert not condition(site.api.get(job), "Failed")
    served = site.metrics()
    assert served['ferry_cluster_stopped_attempts_total{cluster="east",reason="Stalled"}'] == 1
    assert served['ferry_cluster_recoveries_total{cluster="east",reason="NodeFailure"}'] == 1


def elastic_job(name):
    policy = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 3}}
    marks = {"ferry.dev/resize-interval": "0s"}
    job = pytorch_job(name, spec=policy, annotations=marks, restart_policy="OnFailure", **ON_A_NODE)
    del job["spec"]["pytorchReplicaSpecs"]["Master"]
    return job


def test_an_elastic_job_shows_its_present_size_everywhere(ferry):
    site = Site(ferry, nodes=3)
    queues = default_queues(cpu=100, gpu=24)
    queues[1]["spec"]["preemption"] = {"withinClusterQueue": "LowerPriority"}
    site.api.create_all([*queues, priority_class("urgent", 100)])
    job = site.run(elastic_job("train"))

    def wait_for_size(pods):
        def shown():
            [summary] = site.api.call("GET", f"{FERRY}/jobsummaries", search="train")["items"]
            return summary["size"], summary["charged"]["nvidia.com/gpu"]

        wait_until(lambda: shown() == (f"{pods} (1-3)", str(8 * pods)), explain=shown)
        assert f" {pods} (1-3) " in site.say("get", "train", "-o", "wide")
        assert re.search(rf"^Size: +{pods} \(1-3\)$", site.say("describe", "train"), re.M)

    def counts(workload):
        return [each["count"] for each in workload["status"]["admission"]["podSetAssignments"]]

    wait_for_size(3)
    selector = "ferry.dev/job=train"
    with site.api.watch(WORKLOADS, labelSelector=selector) as changes:
        assert counts(next(changes)["object"]) == [3]
        labels = {"kueue.x-k8s.io/priority-class": "urgent"}
        site.run(batch_job("urgent", labels=labels, **ON_A_NODE))
        assert any(counts(change["object"]) == [2] for change in changes)
    wait_for_size(2)
    with contextlib.closing(Browser(ferry)) as browser:
        browser.open(Dashboard(ferry, site.manager.kubeconfig), "jobs")
        browser.shows("tbody tr", "train", "16 GPUs", "2 (1\N{EN DASH}3) pods")
        browser.click("a.row-link", "train")
        browser.shows(".facts", "Pods 2 (1\N{EN DASH}3)")
        browser.shows(".steps li", "Shrunk", "from 3 to 2 pods")
    events = site.events(job)
    assert "to 3 pods" in events["Grown"] and "from 3 to 2 pods" in events["Shrunk"]
    served = site.metrics()
    assert served['ferry_cluster_resizes_total{cluster="east",reason="Grown"}'] >= 1
    assert served['ferry_cluster_resizes_total{cluster="east",reason="Shrunk"}'] == 1
    site.say("suspend", "train")
    assert not annotation(site.manager.wait_for_state(job, "Held"), "ferry.dev/size")


def test_a_job_with_stages_counts_at_its_fullest(ferry):
    site = Site(ferry, nodes=2).with_queues(gpu=16)
    stages = stage("prepare", cpu=6), stage("train", after="prepare", cpu=2, gpu=8)
    job = site.api.create(job_set("steps", *stages, seconds=3600))
    site.manager.wait_for_state(job, "Running")
    [summary] = site.api.call("GET", f"{FERRY}/jobsummaries")["items"]
    assert summary["requests"] == summary["charged"] == {"cpu": "6", "nvidia.com/gpu": "8"}
    assert re.search(
        r"STAGES.*\n +prepare +1 +1 +1 .*\n +train +1 +1 +2 ", site.say("describe", "steps")
    )
    [item] = site.usage()
    assert item["cpuHours"] / item["gpuHours"] == pytest.approx(6 / 8)


def test_an_upgrade_works_out_the_usage_of_jobs_that_are_under_way(ferry):
    site = Site(ferry, nodes=2).with_queues(gpu=16)
    site.manager.wait_for_state(site.api.create(batch_job("done")), "Succeeded")
    job = site.run(batch_job("train", pods=2, cpu="1500m", gpu=4, seconds=3600))
    site.say("suspend", "train")
    site.manager.wait_for_state(job, "Held")
    site.say("resume", "train")
    site.manager.wait_for_state(job, "Running")
    site.manager.stop()
    query = """SELECT name, queue, submitted_at, outcome, attempt, attempts, starting,
        running + lost, gpu, cpu FROM job_usage ORDER BY job_id"""
    with contextlib.closing(sqlite3.connect(site.manager.data_dir / "ferry.db")) as stored:
        _, kept = stored.execute(query)
        stored.execute("DROP TABLE job_usage")
        stored.executescript((ROOT / "schema/migrations/008-job-usage.sql").read_text())
        assert list(stored.execute(query)) == [pytest.approx(kept, rel=0, abs=1e-6)]
    assert kept[-1] > 0


def test_an_attached_origin_hears_of_a_failed_node_and_does_not_fail(ferry):
    home = ferry.cluster()
    manager = start_manager(ferry, home)
    home.api.create_all(default_queues(cpu=100, gpu=16, namespace=home.namespace))
    where = {"namespace": home.namespace, "queue": "default"}
    wait_for_webhook(home, batch_job("probe", **where))
    site = Site(ferry, nodes=2, manager=manager)
    job = home.api.create(batch_job("train", **ON_A_NODE, **where))
    wait_until(lambda: site.api.find(job))
    manager.wait_for_state(job, "Running")
    site.break_node(job, "device")
    wait_until(lambda: "NodeFailure" in event_reasons(home, job))
    wait_until(lambda: annotation(site.api.get(job), "ferry.dev/recoveries") == "1")
    manager.wait_for_state(job, "Running")
    assert not condition(home.api.get(job), "Failed")

    pod = site.break_node(job)
    site.wait_for_holdup("train", reason="MissingPod")
    home.api.delete(job, propagationPolicy="Background")
    site.wait_for_holdup("train", reason="LostNode", deleted=True)
    assert pod.node in site.say("why", "-n", home.namespace, "train")
    [item] = site.usage()
    assert (item["state"], item["attempts"], "endedAt" in item) == ("Deleted", 2, False)
    assert_adds_up(item)
