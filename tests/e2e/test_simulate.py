"""`ferry simulate`, on files and on a manager's history. The unit tests have the rules."""

import csv
import io
import json
import sys
from xml.etree import ElementTree

import pytest

from attached import start_manager, wait_for_webhook
from harness import (
    ROOT,
    SHARED,
    Api,
    batch_job,
    cluster_queue,
    default_queues,
    ferry_binary,
    local_queue,
    namespace,
    priority_class,
    resource_flavor,
    wait_until,
)

HEADER = "name,submit_s,duration_s,pods,gpus_per_pod,queue,expected_s\n"
NODE = "nvidia.com/gpu=8"
EXAMPLE = [
    *("--trace", ROOT / "deploy/examples/two-teams.csv"),
    *("-f", ROOT / "deploy/examples/two-teams.yaml"),
    *("--cluster", f"east:2:{NODE}"),
]


def simulate(ferry, rows, objects, *flags, **options):
    files = [
        "--trace",
        ferry.write("jobs.csv", HEADER + rows),
        "-f",
        ferry.write("q.yaml", *objects),
    ]
    return ferry.run("simulate", *files, *flags, **options)


def scenarios(result):
    return {each["name"]: each for each in json.loads(result.stdout)["scenarios"]}


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_csv_gives_each_start_and_end_and_keeps_text_as_text(ferry):
    rows = 'a,0,100,1,8,default,\n"=1+1, ""b""",10,0.5,1,8,default,60\nhuge,20,5,3,8,default,\n'
    result = simulate(ferry, rows, default_queues(gpu=8), "--cluster", f"c:1:{NODE}", "-o", "csv")
    assert result.stdout == (
        'name,start_s,end_s,cluster\na,0,100,c\n"\'=1+1, ""b""",100,100.5,c\nhuge,,,\n'
    )
    assert "huge never ran" in result.stderr
    assert "nvidia.com/gpu" in result.stderr


def test_flavors_find_their_nodes_by_label_and_taint(ferry):
    tolerations = [{"key": "dear", "operator": "Exists"}]
    objects = [
        resource_flavor("old", nodeLabels={"gpu": "old"}),
        resource_flavor("new", nodeLabels={"gpu": "new"}, tolerations=tolerations),
        cluster_queue(flavors={"new": {"gpu": 8}, "old": {"gpu": 16}}),
        local_queue(),
    ]
    fleet = [f"a:1:{NODE}:gpu=old", f"a:1:{NODE}:gpu=old:dear:NoSchedule"]
    fleet += [f"b:1:{NODE},cpu=4:gpu=new:dear:NoSchedule"]
    flags = [word for pool in fleet for word in ("--cluster", pool)]
    rows = "".join(f"j{number},0,10,1,8,default,\n" for number in range(3))
    result = simulate(ferry, rows, objects, *flags, "-o", "csv")
    placed = [(row["start_s"], row["cluster"]) for row in table(result.stdout)]
    assert placed == [("0", "b"), ("0", "a"), ("10", "b")]


def test_the_example_shows_that_nodes_help_only_with_quota(ferry):
    plain = ferry.run("simulate", *EXAMPLE, "--add-nodes", "east:1")
    assert "changed fleet has 1 cluster, 3 nodes and 24 GPUs, with quota for 16" in plain.stdout
    assert all(word in plain.stdout for word in ("vision/default", "5-8 GPUs", "PER GPU"))
    assert "--scale-quota" in plain.stderr

    plot = ferry.directory / "waits.svg"
    flags = ["--add-nodes", "east:1", "--scale-quota", "--plot", plot, "-o", "json"]
    scaled = ferry.run("simulate", *EXAMPLE, *flags)
    before, after = scenarios(scaled).values()
    assert scaled.stderr == ""
    assert after["fleet"] == {"clusters": 1, "nodes": 3, "gpus": 24, "gpuQuota": 24}
    assert after["all"]["waitSeconds"]["perGpu"] < before["all"]["waitSeconds"]["perGpu"] / 2
    drawing = ElementTree.parse(plot)
    assert len(drawing.findall(".//{*}polyline")) == 4
    assert "speech/default" in [text.text for text in drawing.findall(".//{*}text")]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cluster", "c:2"], "--cluster c:2: a node's resources must follow"),
        (["--cluster", "c:many:cpu=1"], "a number of nodes"),
        (["--cluster", "c:1:cpu=x"], "--cluster c:1:cpu=x: cpu=x: "),
        (["--cluster", "c:999999999999:cpu=1"], "at most 200000 nodes"),
        (["--add-nodes", "eats:1"], 'did you mean "east"'),
        (["--remove-nodes", "east:3"], "only 2 nodes"),
        (["--start", "2026-02-30"], "is not a date"),
        (["--history", "7d"], "either --trace FILE or --history WHEN"),
        (["--plot", "waits.png"], "must end in .svg"),
    ],
)
def test_a_bad_flag_is_named(ferry, flags, cause):
    result = ferry.run("simulate", *EXAMPLE, *flags, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr


def test_objects_are_checked_as_apply_checks_them(ferry):
    objects = default_queues(gpu=8)
    objects[1]["apiVersion"] = "kueue.x-k8s.io/v1beta1"
    objects[1]["spec"] |= {"cohort": "lab", "queueingStrategi": "StrictFIFO"}
    arguments = [ferry, "a,0,1,1,8,default,\n", objects, "--cluster", f"c:1:{NODE}", "-o", "csv"]
    refusal = simulate(*arguments, check=False)
    assert refusal.returncode == 1
    assert "q.yaml:" in refusal.stderr
    assert 'unknown field "spec.queueingStrategi"' in refusal.stderr
    assert "a,0,1,c" in simulate(*arguments, "--validate", "ignore").stdout


def set_up(manager, api):
    """Gives two jobs that must take turns on the one node."""
    objects = [
        resource_flavor(nodeLabels={"gpu": "new"}),
        cluster_queue("pool", gpu=8, cpu=8),
        local_queue("lab", "pool"),
        priority_class("high", 100),
    ]
    api.create_all(objects)
    manager.simulated_agent("east", "--node-labels", "gpu=new")
    marks = {
        "labels": {"kueue.x-k8s.io/priority-class": "high"},
        "annotations": {"ferry.dev/expected-run-time": "10m"},
    }
    jobs = [
        batch_job("first", queue="lab", pods=2, gpu=4, cpu="1500m", seconds=2, **marks),
        batch_job("second", queue="lab", gpu=8, seconds=0.1),
    ]
    return jobs


def run_and_delete(manager, api, jobs):
    for job in jobs:
        api.create(job)

    def ended():
        items = manager.api.call("GET", "/apis/ferry.dev/v1/usage?by=job")["items"]
        return sum("endedAt" in item for item in items) == len(jobs)

    wait_until(ended, "the jobs to end")
    for job in jobs:
        api.delete(job)


def check_history(ferry, manager):
    saved = ferry.directory / "saved.csv"
    flags = ["--add-nodes", "east:1", "--scale-quota", "--save-trace", saved, "-o", "json"]
    result = manager.ferry("simulate", "--history", "1d", *flags)
    played = scenarios(result)
    assert list(played) == ["real", "unchanged", "changed"]
    assert [each["all"]["neverRan"] for each in played.values()] == [0, 0, 0]
    assert [each["fleet"]["gpuQuota"] for each in played.values()] == [8, 8, 16]
    real, unchanged, changed = (each["all"]["waitSeconds"]["worst"] for each in played.values())
    assert real > 0
    assert unchanged > 0
    assert changed == 0

    first, second = table(saved.read_text())
    asked = ["name", "pods", "gpus_per_pod", "cpu_per_pod", "queue", "priority_class", "expected_s"]
    assert [first[key] for key in asked] == ["first", "2", "4", "1.5", "lab", "high", "600"]
    assert [second[key] for key in asked] == ["second", "1", "8", "0.1", "lab", "", ""]
    assert float(first["duration_s"]) >= 2
    return saved


def test_a_managers_history_outlives_its_jobs_and_a_restart(ferry):
    manager = ferry.manager()
    jobs = set_up(manager, manager.api)
    assert "no job ran" in manager.ferry("simulate", "--history", "1d", check=False).stderr
    run_and_delete(manager, manager.api, jobs)
    manager.restart()
    wait_until(lambda: "Ready" in manager.ferry("node", "list", "east").stdout, "the node")
    saved = check_history(ferry, manager)

    from_history = manager.ferry("simulate", "--history", "1d", "-o", "csv").stdout
    from_file = manager.ferry("simulate", "--trace", saved, "--live", "-o", "csv").stdout
    spans = [
        [
            (row["name"], round(float(row["end_s"]) - float(row["start_s"]), 3))
            for row in table(text)
        ]
        for text in (from_history, from_file)
    ]
    assert spans[0] == spans[1]

    smaller = ferry.write("smaller.yaml", cluster_queue("pool", gpu=4, cpu=8))
    result = manager.ferry("simulate", "--history", "1d", "-f", smaller, "-o", "json")
    assert scenarios(result)["changed"]["all"]["neverRan"] == 2
    assert manager.api.get("ClusterQueue", "pool")["metadata"]["generation"] == 1
    without = manager.ferry("simulate", "--history", "1d", "--remove-cluster", "east")
    assert "[east: has no nodes]" in without.stdout + without.stderr

    def as_user(name, *flags):
        kubeconfig = ferry.write(name, manager.ferry("token", "create", name, *flags).stdout)
        result = ferry.run("simulate", "--history", "1d", "--kubeconfig", kubeconfig, check=False)
        return result, Api.from_kubeconfig(kubeconfig)

    manager.api.create(namespace("other"))
    path = "/apis/ferry.dev/v1/usage?by=job&requests=true"
    result, api = as_user("outsider", "--role", "submitter", "--namespace", "other")
    assert (result.returncode, result.stdout) == (1, "")
    assert "forbidden" in result.stderr
    assert api.call("GET", path)["shapes"] == {}
    result, api = as_user("viewer", "--role", "viewer")
    assert result.stdout.startswith("2 jobs")
    page = api.call("GET", path + "&limit=1")
    assert list(page["shapes"]) == [page["items"][0]["shape"]]
    assert page["metadata"]["continue"]


def test_an_attached_manager_has_a_history_too(ferry):
    home = ferry.cluster()
    manager = start_manager(ferry, home)
    jobs = set_up(manager, home.api)
    wait_for_webhook(home, jobs[0])
    run_and_delete(manager, home.api, jobs)
    check_history(ferry, manager)


@pytest.mark.shared
def test_a_real_trace_gives_a_possible_schedule_near_the_textbooks(ferry):
    """The tool checks the schedule. Its bounds are meant for longer slices than this one."""
    flags = ["--from-day", 14, "--days", 3, "--mean-bound", 1.5, "--worst-bound", 3]
    tool = SHARED / "tools/traces/compare"
    assert (
        "times the baseline"
        in ferry.sandbox.run(sys.executable, tool, ferry_binary(), *flags).stdout
    )
