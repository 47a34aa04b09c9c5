"""Pods, Workloads and logs as kubectl sees them, from process and simulated workers."""

import re
from datetime import datetime, timedelta, timezone

import pytest

from harness import (
    batch_job,
    condition,
    default_queues,
    local_queue,
    namespace,
    pod,
    pytorch_job,
    require_tool,
    url,
    wait_until,
)
from harness.processes import Daemon

WORKLOADS = "/apis/kueue.x-k8s.io/v1beta2/namespaces/default/workloads"
HOUR = 3600


@pytest.fixture(scope="module")
def manager(module_ferry):
    manager = module_ferry.manager("--keep-mirrors", "1h")
    manager.api.create_all(default_queues())
    manager.api.create_all([namespace("other"), local_queue(namespace="other")])
    manager.simulated_agent("made-up", nodes=4, resources="cpu=100,memory=1Ti")
    manager.process_agent("real", "--node-resources", "cpu=16,memory=64Gi")
    return manager


def simulated(build, name, seconds=HOUR, **options):
    where = {"ferry.dev/cluster-selector": "ferry.dev/name=made-up"}
    return build(name, seconds=seconds, annotations=where, **options)


def script(name, text, build=batch_job, **options):
    where = {"ferry.dev/cluster-selector": "ferry.dev/name=real"}
    return build(name, command=["sh", "-c", text], annotations=where, **options)


def start(manager, job, state="Running"):
    return manager.wait_for_state(manager.api.create(job), state)


def rows(manager, *arguments):
    """A kubectl table as a list of dicts. Its columns are aligned, and a cell may hold spaces."""
    head, *lines = manager.kubectl("get", *arguments).stdout.splitlines()
    columns = list(re.finditer(r"\S+( \S+)*", head))
    ends = [column.start() for column in columns[1:]] + [None]
    spans = list(zip(columns, ends, strict=True))
    return [{c.group(): line[c.start() : end].strip() for c, end in spans} for line in lines]


def pods_of(manager, name):
    return manager.api.list("Pod", labelSelector=f"ferry.dev/job={name}")


def names(items):
    return [item["metadata"]["name"] for item in items]


def spawn_kubectl(manager, *arguments):
    command = [require_tool("kubectl"), "--kubeconfig", manager.kubeconfig, *arguments]
    return Daemon(manager.sandbox, "kubectl", command).start()


def hold(manager, job):
    manager.api.patch(job, {"metadata": {"annotations": {"ferry.dev/hold": "true"}}})


def test_get_and_describe_show_where_a_pod_runs(manager):
    job = start(manager, simulated(pytorch_job, "table", workers=2))
    start(manager, simulated(batch_job, "table", namespace="other"))
    table = rows(manager, "pods", "-o", "wide", "-l", "training.kubeflow.org/job-name=table")
    assert [row["NAME"] for row in table] == ["table-master-0", "table-worker-0", "table-worker-1"]
    for row in table:
        assert (row["READY"], row["STATUS"], row["RESTARTS"]) == ("1/1", "Running", "0")
        assert (row["CLUSTER"], row["NODE"][:5]) == ("made-up", "node-")

    everywhere = rows(manager, "po", "-A", "-l", "ferry.dev/job=table")
    assert [row["NAMESPACE"] for row in everywhere] == ["default"] * 3 + ["other"]
    one = "training.kubeflow.org/job-name=table,training.kubeflow.org/replica-index=1"
    assert names(manager.api.list("Pod", labelSelector=one)) == ["table-worker-1"]
    there = f"spec.nodeName={table[0]['NODE']},status.phase=Running"
    assert "table-master-0" in names(manager.api.list("Pod", fieldSelector=there))
    assert manager.api.list("Pod", fieldSelector="spec.nodeName=nowhere") == []

    described = manager.kubectl("describe", "pod", "table-worker-1").stdout
    for text in ("ferry.dev/cluster=made-up", "PyTorchJob/table", "example.test/train:1"):
        assert text in described
    missing = manager.kubectl("get", "pod", "table-worker-2", check=False)
    assert 'pods "table-worker-2" not found' in missing.stderr
    assert "table-master-0" in manager.ferry("get", "pods").stdout

    manager.api.delete(job)
    assert pods_of(manager, "table") == []


def test_pages_hold_each_object_once_and_in_order(manager):
    manager.api.create_all([namespace("paged"), local_queue(namespace="paged")])
    for index in range(270):  # more than one batch of names, and none has pods
        build = batch_job if index % 9 else pytorch_job
        manager.api.create(build(f"m{index}", namespace="paged", queue="missing"))
    for name, build in (("a", pytorch_job), ("a", batch_job), ("a-b", batch_job), ("z", batch_job)):
        options = {"workers": 3} if build is pytorch_job else {"pods": 2}
        start(manager, simulated(build, name, namespace="paged", **options))
    expected = ["a-main-0", "a-main-1", "a-master-0", "a-worker-0", "a-worker-1", "a-worker-2"]
    expected += ["a-b-main-0", "a-b-main-1", "z-main-0", "z-main-1"]
    assert names(manager.api.list("Pod", "paged")) == expected
    assert len(manager.api.get("Pod", None, "paged", limit=3)["items"]) == 3
    for size in (1, 3):
        table = rows(manager, "pods", "-n", "paged", f"--chunk-size={size}")
        assert [row["NAME"] for row in table] == expected
    table = rows(manager, "workloads", "-A", "--chunk-size=100")
    paged = [row["NAME"] for row in table if row["NAMESPACE"] == "paged"]
    assert len(paged) == len(set(paged)) == 274


def test_a_later_page_shows_a_job_that_changed_as_it_now_is(manager):
    job = start(manager, simulated(batch_job, "turned", pods=3))
    query = {"labelSelector": "ferry.dev/job=turned", "limit": 1}
    first = manager.api.get("Pod", **query)
    query["continue"] = first["metadata"]["continue"]
    assert names(manager.api.list("Pod", **query)) == ["turned-main-1"]
    hold(manager, job)
    manager.wait_for_state(job, "Held")
    assert [item["status"]["reason"] for item in manager.api.list("Pod", **query)] == ["Stopped"]


def test_a_watch_from_a_list_misses_nothing(manager):
    job = start(manager, simulated(batch_job, "watched", pods=2))
    query = {"labelSelector": "ferry.dev/job=watched"}
    listed = manager.api.get("Pod", **query)
    hold(manager, job)
    manager.wait_for_state(job, "Held")
    version = listed["metadata"]["resourceVersion"]
    with manager.api.watch("Pod", resourceVersion=version, **query) as events:
        manager.ferry("resume", "watched")
        seen = [next(events) for _ in range(8)]
    assert [event["type"] for event in seen] == ["MODIFIED"] * 4 + ["DELETED"] * 2 + ["ADDED"] * 2
    reasons = [event["object"]["status"]["reason"] for event in seen[:4]]
    assert reasons == ["Terminating"] * 2 + ["Stopped"] * 2
    uids = [event["object"]["metadata"]["uid"] for event in seen]
    assert uids[4:6] == [item["metadata"]["uid"] for item in listed["items"]]
    assert len(set(uids)) == 4


def test_a_watch_from_before_changes_were_recorded_is_refused(ferry):
    manager = ferry.manager()
    version = manager.api.get("Pod")["metadata"]["resourceVersion"]

    def first_event(space):
        with manager.api.watch("Pod", space, resourceVersion=version) as events:
            return next(events)["object"]

    assert first_event("unlisted")["code"] == 410
    manager.restart()
    assert first_event("default")["code"] == 410


def test_kubectl_watches_waits_and_follows(manager):
    signal = manager.owner.directory / "go-on"
    watcher = spawn_kubectl(manager, "get", "pods", "-w", "-l", "job-name=followed")
    text = f"echo first; until [ -e {signal} ]; do sleep 0.05; done; echo last"
    job = start(manager, script("followed", text))
    (name,) = names(pods_of(manager, "followed"))
    watcher.wait_for_log("Running")
    manager.kubectl("wait", "--for=condition=Ready", f"pod/{name}")
    follower = spawn_kubectl(manager, "logs", "-f", name)
    follower.wait_for_log("first")

    with manager.api.watch("Pod", fieldSelector=f"metadata.name={name},status.phase=Running") as it:
        assert next(it)["type"] == "ADDED"
        signal.touch()
        assert next(it)["type"] == "DELETED"
    assert (follower.wait(), follower.log()) == (0, "first\nlast\n")
    watcher.wait_for_log("Completed")
    watcher.kill()
    manager.api.delete(job)
    manager.kubectl("wait", "--for=delete", f"pod/{name}")


def test_logs_by_pod_job_and_label(manager):
    start(manager, script("other-job", "echo wrong"), "Succeeded")
    start(manager, script("counter", "seq 20"), "Succeeded")
    start(manager, script("ranks", "echo rank $RANK", pytorch_job), "Succeeded")
    (name,) = names(pods_of(manager, "counter"))

    def logs(*arguments):
        return manager.kubectl("logs", *arguments).stdout

    assert logs("job/counter").split() == [str(number) for number in range(1, 21)]
    assert logs(name, "--tail=2") == "19\n20\n"
    assert logs(name, "--limit-bytes=3") == "1\n2"
    assert re.fullmatch(r"\d{4}-\S+Z 20\n", logs(name, "--tail=1", "--timestamps"))
    assert logs(name, "--since=1h") == logs(name)
    soon = datetime.now(timezone.utc) + timedelta(minutes=1)
    assert logs(name, f"--since-time={soon:%Y-%m-%dT%H:%M:%SZ}") == ""
    by_label = ["-l", "training.kubeflow.org/job-name=ranks", "--prefix"]
    both = "[pod/ranks-master-0/pytorch] rank 0\n[pod/ranks-worker-0/pytorch] rank 1\n"
    wait_until(lambda: logs(*by_label) == both, explain=lambda: logs(*by_label))
    assert "one log across restarts" in manager.kubectl("logs", "-p", name, check=False).stderr

    start(manager, simulated(pytorch_job, "pretend"))
    assert logs("pretend-worker-0") == "simulated pod pretend-worker-0 started\n"
    for query in ("tailLines=-1", "limitBytes=0", "sinceTime=noon", "sinceSeconds=x"):
        refused = manager.api.request("GET", f"{url('Pod', name)}/log?{query}")
        assert (refused.status, query.split("=")[0] in refused.text) == (400, True)


def test_the_served_selector_can_be_sent_back(manager):
    manifest = simulated(batch_job, "round-trip")
    path = manager.owner.write("round-trip.yaml", manifest)
    manager.kubectl("apply", "-f", path)
    served = manager.wait_for_state(manifest, "Running")
    assert served["spec"]["selector"]["matchLabels"]["ferry.dev/job"] == "round-trip"
    served["metadata"]["labels"] = {"edited": "yes"}
    assert manager.api.replace(served)["spec"] == served["spec"]

    served["metadata"] = {"name": "copy", "annotations": manifest["metadata"]["annotations"]}
    start(manager, served)
    assert manager.kubectl("logs", "job/copy").stdout == "simulated pod copy-main-0 started\n"


def test_workloads_follow_their_jobs(manager):
    def workload(job):
        selector = f"kueue.x-k8s.io/job-uid={job['metadata']['uid']}"
        (row,) = rows(manager, "workloads", "-o", "wide", "-l", selector)
        return row

    def cells(row):
        return [row[name] for name in ("QUEUE", "RESERVED IN", "ADMITTED", "FINISHED", "CLUSTER")]

    done = start(manager, simulated(batch_job, "done", seconds=0), "Succeeded")
    assert cells(workload(done)) == ["default", "default", "True", "True", "made-up"]
    waiting = workload(manager.api.create(batch_job("queued", queue="missing")))
    assert re.fullmatch("job-queued-[0-9a-f]{5}", waiting["NAME"])
    assert cells(waiting) == ["missing"] + ["<none>"] * 4
    assert "LocalQueue" in manager.kubectl("describe", "workload", waiting["NAME"]).stdout

    job = start(manager, simulated(pytorch_job, "evicted", workers=3))
    name = workload(job)["NAME"]
    with manager.api.watch(WORKLOADS, fieldSelector=f"metadata.name={name}") as events:
        admitted = next(events)["object"]
        hold(manager, job)
        held = next(e["object"] for e in events if "admission" not in e["object"]["status"])
        manager.api.delete(job)
        assert next(events)["type"] == "DELETED"
    workers = admitted["status"]["admission"]["podSetAssignments"][1]
    assert (workers["count"], workers["resourceUsage"]) == (3, {"cpu": "300m"})
    assert (held["spec"]["active"], condition(held, "Evicted")["reason"]) == (False, "Held")
    older = manager.api.get(WORKLOADS.replace("v1beta2", "v1beta1"))["items"]
    assert {item["apiVersion"] for item in older} == {"kueue.x-k8s.io/v1beta1"}


def test_writes_are_refused_and_roles_apply(manager):
    start(manager, simulated(batch_job, "guarded"))
    start(manager, simulated(batch_job, "theirs", namespace="other"))
    for words in (
        ["delete", "pod", "guarded-main-0"],
        ["label", "pod", "guarded-main-0", "a=b"],
        ["apply", "-f", manager.owner.write("pod.yaml", pod("bare"))],
        ["delete", "workloads", "-l", "ferry.dev/job=guarded"],
    ):
        assert "are read-only here" in manager.kubectl(*words, check=False).stderr
    refused = manager.kubectl("exec", "guarded-main-0", "--", "true", check=False)
    assert "exec is not served" in refused.stderr

    def token(**body):
        issued = manager.api.call("POST", "/apis/ferry.dev/v1/tokens", body)
        return manager.api.with_token(issued["token"])

    submitter = token(name="submitter", role="submitter", namespaces=["default"])
    viewer = token(name="viewer", role="viewer")
    mine, theirs = url("Pod", "guarded-main-0"), url("Pod", "theirs-main-0", "other")
    for path in (mine, f"{mine}/log", url("Pod"), WORKLOADS):
        assert submitter.request("GET", path).status == 200, path
    other_workloads = WORKLOADS.replace("default", "other")
    for path in (theirs, f"{theirs}/log", url("Pod", namespace=None), other_workloads):
        statuses = [user.request("GET", path).status for user in (submitter, viewer)]
        assert statuses == [403, 200], path
    assert submitter.list("Pod", fieldSelector="metadata.namespace=other") == []
    assert submitter.request("DELETE", mine).status == 403


def test_a_failed_pods_last_lines_outlive_its_mirror(ferry):
    manager = ferry.manager("--keep-mirrors", "0")
    manager.api.create_all(default_queues())
    agent = manager.process_agent("real", "--node-resources", "cpu=16,memory=64Gi")
    text = f"mkdir {ferry.directory}/first && exit; seq 500; echo out of memory >&2; exit 3"
    job = start(manager, script("crash", text, spec={"completions": 2}), "Failed")
    start(manager, script("fine", "echo fine"), "Succeeded")
    wait_until(
        lambda: not list((agent.data_dir / "attempts").iterdir()) and pods_of(manager, "crash")
    )
    agent.stop()
    manager.restart()

    (row,) = rows(manager, "pods", "-o", "wide")
    assert (row["STATUS"], row["MESSAGE"]) == ("Error", "container main exited with code 3")
    (pod,) = pods_of(manager, "crash")
    ended = pod["status"]["containerStatuses"][0]["state"]["terminated"]
    assert pod["metadata"]["creationTimestamp"] <= ended["startedAt"] <= ended["finishedAt"]
    kept = manager.kubectl("logs", "job/crash")
    assert kept.stdout == "".join(f"{number}\n" for number in range(302, 501)) + "out of memory\n"
    assert "as kept when the pod ended" in kept.stderr
    last = manager.kubectl("logs", "-f", row["NAME"], "--tail=1", "--timestamps").stdout
    assert re.fullmatch(r"\S+Z out of memory\n", last)
    printed = manager.ferry("logs", "crash", "--tail", "1")
    assert printed.stdout == f"[{row['NAME']}] out of memory\n"
    assert "the last lines of the failed pods were kept" in printed.stderr
    assert manager.ferry("logs", "crash", "--tail", "1", "-f", check=False).stdout == printed.stdout
    assert "has been removed" in manager.ferry("logs", "fine", check=False).stderr

    assert manager.query("SELECT pod FROM log_tails") == [(row["NAME"],)]
    manager.api.delete(job)
    assert manager.query("SELECT pod FROM log_tails") == []


def test_tails_are_fetched_after_an_outage_and_are_bounded(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    agent = manager.process_agent("real", "--node-resources", "cpu=16,memory=64Gi")
    signal = ferry.directory / "fail-now"
    text = f"""
        [ $JOB_COMPLETION_INDEX = 17 ] || exec sleep 1000
        until [ -e {signal} ]; do sleep 0.05; done; head -c 99999 /dev/zero | tr '\\0' x; exit 1"""
    job = start(manager, script("gang", text, pods=18, spec={"completionMode": "Indexed"}))
    wait_until(lambda: len(manager.api.list("Pod", fieldSelector="status.phase=Running")) == 18)
    manager.stop()
    signal.touch()
    states = agent.data_dir.glob
    wait_until(
        lambda: all('"phase":"Failed"' in f.read_text() for f in states("attempts/*/*/state.json"))
    )
    manager.start()

    def kept():
        (attempt,) = manager.api.get(f"{url(job)}/details")["attempts"]
        return "endedAt" in attempt and [p["name"] for p in attempt["pods"] if p.get("logKept")]

    wait_until(lambda: len(kept() or []) == 16, explain=kept)
    assert len(manager.api.list("Pod", fieldSelector="status.phase=Failed")) == 18
    agent.stop()
    (culprit,) = (name for name in kept() if name.startswith("gang-17-"))
    assert manager.kubectl("logs", culprit).stdout == "x" * 32 * 1024
    assert len(kept()) == 16


def test_a_fast_watcher_sees_the_whole_of_a_large_gang(ferry):
    """As text, these changes would fill the history many times over."""
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=4000, memory="100Ti"))
    manager.simulated_agent("east", nodes=40, resources="cpu=100,memory=10Ti")
    version = manager.api.get("Pod")["metadata"]["resourceVersion"]
    with manager.api.watch("Pod", resourceVersion=version) as events:
        job = manager.api.create(batch_job("gang", pods=4000, seconds=HOUR, env={"A": "x" * 8000}))
        present = set()
        while len(present) < 4000:
            event = next(events)
            assert event["type"] in ("ADDED", "MODIFIED"), event
            present.add(event["object"]["metadata"]["name"])
        manager.api.delete(job)
        while present:
            event = next(events)
            assert event["type"] in ("MODIFIED", "DELETED"), event
            if event["type"] == "DELETED":
                present.remove(event["object"]["metadata"]["name"])


def test_a_watch_that_begins_amid_a_gangs_changes_repeats_none_of_them(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues(cpu=4000, memory="100Ti"))
    manager.simulated_agent("east", nodes=40, resources="cpu=100,memory=10Ti")
    with manager.api.watch("Pod"):
        start(manager, batch_job("gang", pods=2000, seconds=HOUR))
        with manager.api.watch("Pod") as walked:
            listed = manager.api.get("Pod", limit=1)["metadata"]["resourceVersion"]
            assert len({next(walked)["object"]["metadata"]["name"] for _ in range(2000)}) == 2000
            start(manager, batch_job("next", seconds=HOUR))
            assert next(walked)["object"]["metadata"]["name"] == "next-main-0"
        with manager.api.watch("Pod", resourceVersion=listed) as following:
            assert next(following)["object"]["metadata"]["name"] == "next-main-0"


def test_a_watch_follows_a_pod_out_of_its_field_selector(manager):
    query = {"labelSelector": "job-name", "fieldSelector": "status.phase=Running"}
    manager.api.create_all([namespace("fields"), local_queue(namespace="fields")])
    with manager.api.watch("Pod", "fields", **query) as events:
        job = start(manager, simulated(batch_job, "selected", namespace="fields"))
        assert next(events)["type"] == "ADDED"
        hold(manager, job)
        left = next(event for event in events if event["type"] == "DELETED")
    assert left["object"]["status"]["phase"] != "Running"
