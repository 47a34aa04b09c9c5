"""Stock kubectl against the built-in API. No cluster is registered, so every job stays Pending."""

import json

import pytest
import yaml

from harness import (
    batch_job,
    cluster_set,
    default_queues,
    priority_class,
    pytorch_job,
    require_tool,
    wait_until,
)
from harness.processes import Daemon

both_kinds = pytest.mark.parametrize("make", [pytorch_job, batch_job])
both_watch_modes = pytest.mark.parametrize("watch_list", ["false", "true"])


@pytest.fixture(scope="module")
def manager(module_ferry):
    started = module_ferry.manager()
    started.api.create_all(default_queues())
    return started


def send(manager, item, *arguments, **options):
    return manager.kubectl(*arguments, "-f", "-", stdin=yaml.safe_dump(item), **options)


def reference(job):
    return f"{job['kind'].lower()}/{job['metadata']['name']}"


def container(job):
    spec = job["spec"]
    role = spec["pytorchReplicaSpecs"]["Master"] if job["kind"] == "PyTorchJob" else spec
    return role["template"]["spec"]["containers"][0]


def spawn_kubectl(manager, *arguments, env):
    command = [require_tool("kubectl"), "--kubeconfig", manager.kubeconfig, *arguments]
    return Daemon(manager.sandbox, "kubectl", command, env).start()


@both_kinds
def test_client_side_apply_and_diff(manager, make):
    job = make("applied", env={"A": 1, "B": 2}, labels={"old": "yes"})
    assert "created (server dry run)" in send(manager, job, "apply", "--dry-run=server").stdout
    assert manager.api.find(job) is None
    created = send(manager, job, "apply")
    assert "created" in created.stdout
    assert "Warning: the job will wait" in created.stderr
    assert "unchanged" in send(manager, job, "apply").stdout
    assert send(manager, job, "diff").stdout == ""

    changed = make("applied", env={"B": 3}, labels={"new": "yes"})
    difference = send(manager, changed, "diff", check=False)
    assert difference.returncode == 1
    assert '+    new: "yes"' in difference.stdout
    assert "new" not in manager.api.get(job)["metadata"]["labels"]
    configured = send(manager, changed, "apply")
    assert "configured" in configured.stdout
    assert "openapi" not in configured.stderr.lower()
    stored = manager.api.get(job)
    assert container(stored)["env"] == [{"name": "B", "value": "3"}]
    assert "old" not in stored["metadata"]["labels"]


@both_kinds
def test_server_side_apply(manager, make):
    job = make("served", labels={"team": "a", "old": "yes"})
    send(manager, job, "apply", "--server-side")
    send(manager, make("served", labels={"team": "a"}), "apply", "--server-side")
    assert "old" not in manager.api.get(job)["metadata"]["labels"]

    rival = make("served", labels={"team": "b"}), "apply", "--server-side", "--field-manager=rival"
    assert "conflict" in send(manager, *rival, check=False).stderr
    send(manager, *rival, "--force-conflicts")
    assert manager.api.get(job)["metadata"]["labels"]["team"] == "b"


@both_kinds
def test_moving_from_client_side_to_server_side_apply_keeps_the_spec(manager, make):
    job = make("moved")
    send(manager, job, "apply")
    before = manager.api.get(job)["spec"]
    send(manager, job, "apply", "--server-side")
    assert manager.api.get(job)["spec"] == before


@both_kinds
def test_label_annotate_patch_edit_replace_and_delete(manager, make):
    job = make("edited")
    name = reference(job)
    send(manager, job, "create")
    assert "AlreadyExists" in send(manager, job, "create", check=False).stderr
    manager.kubectl("label", name, "a=1")
    manager.kubectl("annotate", name, "note=héllo")
    manager.kubectl("patch", name, "-p", '{"metadata":{"labels":{"b":"2"}}}')
    manager.kubectl("patch", name, "--type=merge", "-p", '{"metadata":{"labels":{"c":"3"}}}')
    operations = '[{"op":"remove","path":"/metadata/labels/a"}]'
    manager.kubectl("patch", name, "--type=json", "-p", operations)
    manager.kubectl("edit", name, env={"KUBE_EDITOR": "sed -i s/train:1/train:2/"})
    stored = manager.api.get(job)
    assert stored["metadata"]["labels"] == {"b": "2", "c": "3"}
    assert stored["metadata"]["annotations"]["note"] == "héllo"
    assert container(stored)["image"] == "example.test/train:2"

    stored["metadata"]["labels"] = {"d": "4"}
    send(manager, stored, "replace")
    assert "Conflict" in send(manager, stored, "replace", check=False).stderr

    manager.kubectl("delete", name, "--dry-run=server")
    assert manager.api.get(job)["metadata"]["labels"] == {"d": "4"}
    assert "deleted" in manager.kubectl("delete", name).stdout
    assert '"edited" not found' in manager.kubectl("get", name, check=False).stderr


def test_create_job_and_namespace(manager):
    manager.kubectl("create", "job", "made", "--image=busybox", "--", "echo", "two words")
    made = container(manager.api.get("Job", "made"))
    assert (made["image"], made["command"]) == ("busybox", ["echo", "two words"])
    manager.kubectl("create", "namespace", "fresh")
    assert "Active" in manager.kubectl("get", "ns", "fresh").stdout
    assert "Active" in manager.kubectl("describe", "ns", "fresh").stdout
    manager.kubectl("delete", "ns", "fresh")
    missing = manager.kubectl("create", "job", "x", "--image=i", "-n", "fresh", check=False)
    assert 'namespaces "fresh" not found' in missing.stderr


@both_kinds
def test_get(manager, make):
    kind = make("x")["kind"].lower()
    space = f"get-{kind}"
    manager.kubectl("create", "namespace", space)
    names = [f"job-{index}" for index in range(5)]
    manager.api.create_all(
        make(name, namespace=space, labels={"odd": str(index % 2)})
        for index, name in enumerate(names)
    )

    def rows(*arguments):
        return [line.split() for line in manager.kubectl("get", *arguments).stdout.splitlines()]

    header, *table = rows(kind, "-n", space, "--chunk-size=2", "--show-labels")
    assert {"NAME", "AGE", "LABELS"} < set(header)
    assert [row[0] for row in table] == names
    assert {"Pending", "odd=1"} < set(table[1])
    odd = rows(kind, "-A", "-l", "odd in (1)", "--chunk-size=1", "--no-headers", "-o", "wide")
    assert [row[:2] for row in odd] == [[space, "job-1"], [space, "job-3"]]
    assert rows(kind, "-n", space, "--sort-by=.metadata.labels.odd")[-1][0] == "job-3"
    assert len(rows("all", "-n", space, "--field-selector=metadata.name!=job-0", "-o=name")) == 4
    listed = json.loads(manager.kubectl("get", kind, "-n", space, "-o", "json").stdout)
    assert listed["items"] == manager.api.list(make("x")["kind"], space)

    manager.kubectl("delete", kind, "-n", space, "--all")
    assert "No resources found" in manager.kubectl("get", kind, "-n", space).stderr


@both_kinds
def test_describe_says_why_a_job_waits(manager, make):
    job = manager.api.create(make("described", queue="no-such-queue"))
    events = manager.kubectl("describe", reference(job)).stdout.split("Events:")[1]
    assert any("Waiting" in line and "no-such-queue" in line for line in events.splitlines())
    assert "no-such-queue" in manager.kubectl("events", "--for", reference(job)).stdout


@both_kinds
@both_watch_modes
def test_watch_and_wait(manager, make, watch_list):
    env = {"KUBE_FEATURE_WatchListClient": watch_list}
    job = manager.api.create(make(f"watched-{watch_list}"))
    name = reference(job)
    watcher = spawn_kubectl(manager, "get", name, "-w", "--show-labels", env=env)
    waiters = [
        spawn_kubectl(manager, "wait", name, f"--for={goal}", "--timeout=90s", "-v=6", env=env)
        for goal in ("jsonpath={.metadata.labels.step}=2", "delete")
    ]
    watcher.wait_for_log("Pending")
    for waiter in waiters:
        waiter.wait_for_log("watch=true")

    manager.api.patch(job, {"metadata": {"labels": {"step": "2"}}})
    watcher.wait_for_log("step=2")
    assert waiters[0].wait() == 0
    assert waiters[1].running
    manager.api.delete(job)
    assert waiters[1].wait() == 0
    watcher.kill()


def test_wait_for_a_condition_of_a_job_that_runs(ferry):
    manager = ferry.manager()
    manager.api.create_all([*default_queues(), pytorch_job("a"), batch_job("b")])
    manager.simulated_agent("east")
    manager.kubectl("wait", "pytorchjob/a", "--for=condition=Succeeded", "--timeout=90s")
    env = {"KUBE_FEATURE_WatchListClient": "true"}
    manager.kubectl("wait", "job/b", "--for=condition=Complete", "--timeout=90s", env=env)
    wait_until(lambda: "east" in manager.kubectl("describe", "job/b").stdout.split("Events:")[1])


def test_a_list_of_every_configuration_kind(manager):
    items = [priority_class("high", 10), cluster_set("all", ["east"])]
    send(manager, {"apiVersion": "v1", "kind": "List", "items": items}, "apply")
    kinds = "resourceflavors,clusterqueues,localqueues,workloadpriorityclasses,clustersets"
    assert len(manager.kubectl("get", kinds, "-o", "name").stdout.split()) == 5
    older = manager.kubectl("get", "clusterqueues.v1beta1.kueue.x-k8s.io", "-o", "json").stdout
    assert json.loads(older)["items"][0]["apiVersion"] == "kueue.x-k8s.io/v1beta1"


@both_kinds
def test_mistakes_are_named(manager, make):
    job = make("mistaken")
    container(job)["resorces"] = container(job).pop("resources")
    assert "resorces" in send(manager, job, "create", check=False).stderr
    warned = send(manager, job, "create", "--validate=warn", "--dry-run=server").stderr
    assert "Warning: unknown field" in warned
    quiet = send(manager, job, "create", "--validate=false", "--dry-run=server").stderr
    assert "unknown field" not in quiet

    refusal = send(manager, make("mistaken", cpu="lots"), "create", check=False).stderr
    assert f'The {job["kind"]} "mistaken" is invalid' in refusal
    assert refusal.count("resources.requests") == 1
    assert manager.api.find(job) is None


def test_questions_about_the_server_and_oneself(manager):
    assert "ferry" in manager.kubectl("version").stdout
    assert "pytorchjobs" in manager.kubectl("api-resources").stdout
    assert "strategy" in manager.kubectl("explain", "clusterset.spec").stdout
    assert "does not list" in manager.kubectl("explain", "job").stdout
    assert manager.kubectl("auth", "can-i", "create", "jobs").stdout == "yes\n"
    assert manager.kubectl("auth", "can-i", "get", "/agent/v1/x", check=False).returncode == 1
    assert "ferry:admin" in manager.kubectl("auth", "whoami").stdout
    assert "impersonation" in manager.kubectl("get", "ns", "--as=x", check=False).stderr
