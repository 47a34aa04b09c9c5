"""The commands that write and show objects, against a manager with simulated clusters."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import (
    annotation,
    batch_job,
    cluster_queue,
    default_queues,
    local_queue,
    namespace,
    pytorch_job,
    resource_flavor,
    wait_until,
)

LONG = 3600


@pytest.fixture(scope="module")
def manager(module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all(default_queues(cpu=100))
    manager.simulated_agent("east")
    return manager


def given(manager, verb, objects, *flags, **options):
    return manager.ferry(verb, "-f", "-", *flags, stdin=yaml.safe_dump_all(objects), **options)


def refused(result, code=1):
    assert result.returncode == code, result.stdout + result.stderr
    return result.stderr


def test_apply_creates_keeps_and_removes_fields(manager):
    flavor = resource_flavor("spot", nodeLabels={"a": "1", "b": "2"})
    flavor["metadata"]["labels"] = {"mine": "x"}
    reference = "resourceflavor.kueue.x-k8s.io/spot"
    assert given(manager, "apply", [flavor], "--dry-run").stdout.endswith("created (dry run)\n")
    assert manager.api.find(flavor) is None
    assert given(manager, "apply", [flavor]).stdout == f"{reference} created\n"
    assert given(manager, "apply", [flavor]).stdout == f"{reference} unchanged\n"

    manager.api.patch(flavor, {"metadata": {"labels": {"theirs": "y"}}})
    smaller = resource_flavor("spot", nodeLabels={"a": "1"})
    assert given(manager, "apply", [smaller]).stdout == f"{reference} configured\n"
    stored = manager.api.get(flavor)
    assert stored["spec"]["nodeLabels"] == {"a": "1"}
    assert stored["metadata"]["labels"] == {"theirs": "y"}

    exported = manager.ferry("get", reference, "-o", "yaml").stdout
    assert manager.ferry("apply", "-f", "-", stdin=exported).stdout == f"{reference} unchanged\n"


def test_apply_takes_over_from_kubectl(manager):
    first = resource_flavor("shared", nodeLabels={"a": "1", "b": "2"})
    manager.kubectl("apply", "-f", "-", stdin=yaml.safe_dump(first))
    given(manager, "apply", [resource_flavor("shared", nodeLabels={"b": "2"})])
    assert manager.api.get(first)["spec"]["nodeLabels"] == {"b": "2"}


def test_one_bad_object_applies_nothing(manager):
    good = [local_queue("q", "default", namespace="fresh"), namespace("fresh")]
    job = batch_job("typo", namespace="fresh", spec={"paralelism": 2})
    path = manager.owner.write("bad.yaml", *good, job, good[0])
    line = path.read_text().splitlines().index("  paralelism: 2") + 1
    complaint = refused(manager.ferry("apply", "-f", path, check=False))
    assert f"bad.yaml:{line}: " in complaint
    assert 'unknown field "spec.paralelism"' in complaint
    assert "is also defined at" in complaint
    assert manager.api.find(good[1]) is None

    given(manager, "apply", good)
    assert manager.api.find(good[0])
    assert "--namespace" in refused(given(manager, "apply", good, "-n", "other", check=False))
    given(manager, "delete", good[:1])
    assert manager.api.find(good[0]) is None


def test_applying_a_running_job_again_leaves_it_running(manager):
    job = pytorch_job("steady", cpu=0.5, seconds=LONG, run_policy={"suspend": True})
    given(manager, "apply", [job])
    manager.wait_for_state(job, "Running")
    assert given(manager, "apply", [job]).stdout.endswith(" unchanged\n")
    assert "already exists" in refused(given(manager, "submit", [job], check=False))
    details = json.loads(manager.ferry("why", "steady", "-o", "json").stdout)
    assert [attempt["state"] for attempt in details["attempts"]] == ["Running"]


def test_submit_with_generate_name_and_wait(manager):
    job = batch_job(None)
    job["metadata"]["generateName"] = "sweep-"
    names = given(manager, "submit", [job, job], "-o", "name").stdout.split()
    assert len(set(names)) == 2
    assert all(name.startswith("job.batch/sweep-") for name in names)
    assert manager.ferry("wait", *names).stdout.count("Succeeded") == 2
    assert "Succeeded" in refused(manager.ferry("wait", names[0], "--for=failed", check=False))
    assert "ferry submit" in refused(given(manager, "apply", [job], check=False))


def test_submit_flags_outrank_the_manifest(manager):
    job = batch_job("old", env={"KEPT": "1"})
    flags = ["--name", "new", "--queue", "q", "--env", "NEW=2", "--dry-run", "-o", "yaml"]
    result = yaml.safe_load(given(manager, "submit", [job], *flags, "--", "run").stdout)
    container = result["spec"]["template"]["spec"]["containers"][0]
    assert result["metadata"]["name"] == "new"
    assert result["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "q"
    assert [variable["name"] for variable in container["env"]] == ["KEPT", "NEW"]
    assert container["command"] == ["run"]


def test_dry_run_why_and_a_time_out(manager):
    small, huge = batch_job("small"), batch_job("huge", cpu=50)
    forecast = given(manager, "submit", [small, huge], "--dry-run").stdout
    assert "job.batch/small would start now on cluster east" in forecast
    assert "job.batch/huge would wait" in forecast
    assert manager.api.find(small) is None

    assert "the job will wait" in given(manager, "submit", [huge]).stderr
    why = manager.ferry("why", "job", "huge").stdout
    assert "Never, as configured" in why
    assert "cluster east: " in why
    timed_out = manager.ferry("wait", "huge", "--timeout", "100ms", check=False)
    assert "which is Pending" in refused(timed_out, 3)


def test_get_lists_every_kind_of_job_in_every_form(manager):
    manager.api.create(namespace("lists"))
    one = batch_job("one", namespace="lists", labels={"pick": "me"})
    manager.api.create_all([one, pytorch_job("two", namespace="lists")])

    def get(*words):
        return manager.ferry("-n", "lists", "get", *words).stdout

    rows = [line.split() for line in get().splitlines()]
    assert rows[0][:2] == ["KIND", "NAME"]
    assert sorted(row[:2] for row in rows[1:]) == [["Job", "one"], ["PyTorchJob", "two"]]
    assert get("jobs", "-l", "pick=me", "-o", "name") == "job.batch/one\n"
    assert get("jobs", "two", "-oname") == "pytorchjob.kubeflow.org/two\n"
    [listed] = manager.api.list("Job", "lists")
    assert json.loads(get("one", "-o", "json"))["spec"] == listed["spec"]
    assert [job["kind"] for job in yaml.safe_load(get("PyTorchJob", "-oyaml"))["items"]] == [
        "PyTorchJob"
    ]
    assert "pick=me" in get("-o", "wide", "--show-labels")
    assert ["lists", "Job", "one"] in [line.split()[:3] for line in get("-A").splitlines()]
    assert get("workerclusters", "--no-headers").startswith("east ")
    assert "clusterqueues" in refused(manager.ferry("get", "clusterqeues", check=False))


def test_get_follows_pages(manager):
    manager.api.create(namespace("many"))
    queues = [local_queue(f"q{i}", "default", namespace="many") for i in range(501)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(manager.api.create, queues))
    assert len(manager.ferry("get", "localqueues", "-n", "many").stdout.splitlines()) == 502


def test_get_watches(manager):
    watch = manager.spawn_ferry("get", "-w", "-l", "watched")
    job = manager.api.create(batch_job("seen", labels={"watched": "yes"}))
    watch.wait_for_log("Succeeded")
    manager.api.delete(job)
    watch.wait_for_log("(deleted)")
    watch.send_signal(signal.SIGINT)
    assert watch.wait() == 130
    assert watch.log().count("NAME") == 1


def test_suspend_resume_describe_and_delete(manager):
    note = {"note": "\x1b[2Jgone"}
    job = manager.api.create(pytorch_job("life", workers=2, seconds=LONG, annotations=note))
    manager.ferry("wait", "life", "--for", "running")
    manager.ferry("suspend", "life")
    manager.ferry("wait", "life", "--for", "held")
    assert "ferry resume" in manager.ferry("why", "life").stdout
    manager.ferry("resume", "pytorchjob/life")
    manager.ferry("wait", "life", "--for", "condition=Running")

    text = manager.ferry("describe", "life").stdout
    rows = [line.split() for line in text.splitlines()]
    assert ["worker", "2", "2", "cpu=100m", "2"] in rows
    assert [row[:3] for row in rows if row[1:2] == ["east"]] == [
        ["1", "east", "Stopped"],
        ["2", "east", "Running"],
    ]
    assert "Pods:" in text
    assert "Normal" in text.partition("Events:")[2]
    assert "note=\\x1b[2Jgone" in text
    assert "nominalQuota" in manager.ferry("describe", "clusterqueue", "default").stdout

    waiter = manager.spawn_ferry("wait", "life", "--for", "deleted")
    assert manager.ferry("delete", "life").stdout == "pytorchjob.kubeflow.org/life deleted\n"
    assert waiter.wait() == 0
    assert manager.api.find(job) is None


def test_a_doubtful_name_deletes_nothing(manager):
    jobs = manager.api.create_all([batch_job("twin"), pytorch_job("twin"), pytorch_job("solo")])
    for words, complaint in [
        (["solo", "twin"], "ambiguous"),
        (["solo", "absent"], '"absent" not found'),
        (["job", "solo"], "did you mean pytorchjob.kubeflow.org/solo"),
        (["pytorchjob/"], "is not a name"),
    ]:
        assert complaint in refused(manager.ferry("delete", *words, check=False))
    refused(manager.ferry("delete", "-l", " ", check=False), 2)
    manager.ferry("delete", "solo", "--dry-run")
    manager.ferry("delete", "job/twin", "absent", "--ignore-not-found")
    assert [bool(manager.api.find(job)) for job in jobs] == [False, True, True]


def test_cluster_add_is_safe_to_repeat(manager):
    def add(*flags):
        return manager.ferry("cluster", "add", "far", *flags).stdout

    add("--label", "a=1")
    config = yaml.safe_load(add("--label", "b=2", "--server", "https://ferry.example.test"))
    assert config["clusters"][0]["cluster"]["server"] == "https://ferry.example.test"
    assert "certificate-authority-data" in config["clusters"][0]["cluster"]
    assert "certificate-authority" not in add("--system-authority")
    labels = manager.api.get("WorkerCluster", "far")["metadata"]["labels"]
    assert (labels["a"], labels["b"]) == ("1", "2")
    objects = yaml.safe_load_all(add("-o", "manifest", "--worker-namespace", "ml"))
    assert {"Secret", "Deployment"} <= {item["kind"] for item in objects}


def test_cordon_drain_and_forget(ferry):
    manager = ferry.manager()
    manager.api.create_all([resource_flavor(), cluster_queue(), local_queue()])
    manager.simulated_agent("a")
    second = manager.simulated_agent("b")

    def runs_on(cluster):
        wait_until(lambda: annotation(manager.api.get(job), "ferry.dev/cluster") == cluster)
        manager.wait_for_state(job, "Running")

    manager.ferry("cluster", "cordon", "b")
    job = manager.api.create(batch_job("nomad", seconds=LONG))
    runs_on("a")
    manager.ferry("cluster", "drain", "a")
    manager.wait_for_state(job, "Pending")
    manager.ferry("cluster", "uncordon", "b")
    runs_on("b")
    manager.ferry("cluster", "uncordon", "a")
    refused(manager.ferry("cluster", "forget", "b", check=False))
    second.stop()
    manager.ferry("wait", "workercluster/b", "--for", "condition=Ready=False")
    manager.ferry("cluster", "forget", "b")
    runs_on("a")


def test_the_kubeconfig_flag_outranks_the_variables(manager):
    missing = {"KUBECONFIG": "absent", "FERRY_KUBECONFIG": "absent"}
    manager.ferry("get", "--kubeconfig", manager.kubeconfig, env=missing)
    manager.ferry("get", env=missing | {"FERRY_KUBECONFIG": manager.kubeconfig})
    assert "absent" in refused(manager.ferry("get", env=missing, check=False))


def test_a_kubernetes_cluster_is_not_taken_for_a_manager(ferry):
    cluster = ferry.cluster()
    job = batch_job("stray")
    path = ferry.write("job.yaml", job)
    result = ferry.run("submit", "-f", path, "--kubeconfig", cluster.kubeconfig, check=False)
    assert "is not a Ferry manager" in refused(result)
    assert cluster.api.find(job) is None
