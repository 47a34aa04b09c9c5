"""What each release wrote opens whole today, and its programs work with today's manager."""

import hashlib
import json
import re

import pytest

from attached import set_hold, wait_for_origin, wait_for_webhook
from counted import counted_job, history
from harness import (
    ROOT,
    batch_job,
    cluster_queue,
    cluster_set,
    default_queues,
    ferry_binary,
    local_queue,
    priority_class,
    python_command,
    pytorch_job,
    state,
    stays,
    url,
    wait_until,
)
from harness.releases import RELEASES

OWN = "/apis/ferry.dev/v1"
TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
KINDS = (
    "Namespace", "Job", "PyTorchJob", "Event", "ResourceFlavor", "ClusterQueue", "LocalQueue",
    "ClusterSet", "WorkloadPriorityClass",
)  # fmt: skip
SECRET = {
    "apiVersion": "v1",
    "kind": "Secret",
    "metadata": {"name": "key", "labels": {"ferry.dev/copy": "true"}},
    "stringData": {"KEY": "sesame"},
}


@pytest.fixture(params=[pytest.param(r, marks=pytest.mark.history) for r in RELEASES], ids=str)
def release(request):
    return request.param.require()


def migrations(root):
    return sorted((root / "schema/migrations").iterdir())


def digest(paths):
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@pytest.mark.parametrize("listed", RELEASES, ids=str)
def test_a_released_migration_never_changes(listed):
    released = migrations(ROOT)[: listed.format]
    assert digest(released) == listed.digest, "put the change in a new migration, at the end"


def test_the_list_has_the_releases_own_migrations(release):
    found = migrations(release.source)
    assert (len(found), digest(found)) == (release.format, release.digest)


def losses(before, after, path=""):
    """What `after` lacks or has changed of `before`. It may have more members."""
    if isinstance(before, dict) and isinstance(after, dict):
        pairs = [(key, value, after.get(key)) for key, value in before.items()]
    elif isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        pairs = list(zip(range(len(before)), before, after, strict=True))
    else:
        return [] if before == after else [f"{path}: {before!r} became {after!r}"]
    return [loss for key, old, new in pairs for loss in losses(old, new, f"{path}/{key}")]


def attempts(manager, job):
    return manager.api.get(f"{url(job)}/details")["attempts"]


def read_attempts(manager, job):
    """Release 0.1.0 showed a stopped attempt's pods as live, so only their places must stay."""
    found = attempts(manager, job)
    for attempt in found:
        if attempt["state"] == "Stopped":
            attempt["pods"] = [(pod["name"], pod.get("node")) for pod in attempt["pods"]]
    return found


def read_records(manager):
    """All that the manager has stored, as its API gives it."""
    api = manager.api
    records = {url(item): item for kind in KINDS for item in api.list(kind, None)}
    for path, item in list(records.items()):
        # An object may be written again as it was, and a queue's status is worked out afresh.
        for counter in ("resourceVersion", "generation"):
            item["metadata"].pop(counter, None)
        if item["kind"] in ("ClusterQueue", "LocalQueue", "ClusterSet"):
            item.pop("status", None)
        if state(item):
            records[f"{path}/details"] = read_attempts(manager, item)
    for route in ("tokens", "auditrecords"):
        records[route] = {item["id"]: item for item in api.get(f"{OWN}/{route}")["items"]}
    return records


def check_records(manager, before):
    def whole():
        lost = losses(before, read_records(manager))
        assert not lost, "\n".join(lost)
        return True

    wait_until(whole, "the records to be as they were", timeout=20)
    stays(whole, seconds=0.5)
    assert manager.query("PRAGMA user_version") == [(len(migrations(ROOT)),)]


def upgrade_manager(manager):
    """After kill -9, so that the database's log is the release's too."""
    manager.owner.binary = None
    manager.restart()


def upgrade_agent(agent):
    agent.stop()
    agent.command[0] = ferry_binary()
    connections = agent.log().count("connected to")
    agent.start()
    wait_until(lambda: agent.log().count("connected to") > connections)
    agent.wait_until_ready()


class Site:
    """A release's manager and process worker, with a job in each state."""

    RUNNING = ("running", "timed", "stopped-later", "ends-unseen")

    def __init__(self, ferry, release):
        ferry.binary = release.binary
        self.folder = ferry.directory
        self.manager = manager = ferry.manager()
        self.api = api = manager.api
        self.jobs = {}
        api.create_all([cluster_set("set", ["lab"]), *default_queues(cluster_set="set")])
        api.create_all([cluster_queue("small", cpu="1m"), local_queue("small")])
        api.create_all([priority_class("high", 10), SECRET])
        self.agent = manager.process_agent("lab", "--node-resources", "cpu=64")
        self.tokens = {name: self.issue_token(name) for name in ("ada", "revoked")}
        api.delete(f"{OWN}/tokens/{self.tokens['revoked']['id']}")

        self.submit(batch_job("finished", command=["echo", "all done"]), "Succeeded")
        failing = python_command("print('out of memory'); exit(3)")
        self.submit(batch_job("failed", command=failing), "Failed")
        self.submit(counted_job("waiting", self.folder, queue="small"), "Pending")
        ranks = python_command(f"""
            import os, time
            print("rank", os.environ["RANK"], flush=True)
            while not os.path.exists("{self.folder}/finish"):
                time.sleep(0.05)
        """)
        self.submit(pytorch_job("ranks", command=ranks), "Running")
        for name in (*self.RUNNING, "held", "stopping"):
            labels = {TIME_LIMIT: "3600"} if name == "timed" else None
            self.submit(counted_job(name, self.folder, labels=labels), "Running")
            wait_until(lambda name=name: history(self.folder, name))
        (self.folder / "linger-stopping").touch()
        self.hold("stopping", "Stopping")
        self.hold("held", "Held")
        wait_until(lambda: len(list(self.agent.data_dir.glob("attempts/*"))) == 8)
        wait_until(lambda: attempts(manager, self.jobs["failed"])[0]["pods"][0].get("logKept"))

    def issue_token(self, name):
        request = {"name": name, "role": "submitter", "namespaces": ["default"]}
        return self.api.call("POST", f"{OWN}/tokens", request)

    def submit(self, job, expected):
        self.jobs[job["metadata"]["name"]] = self.api.create(job)
        self.manager.wait_for_state(job, expected)

    def hold(self, name, expected, value="true"):
        self.api.patch(self.jobs[name], {"metadata": {"annotations": {"ferry.dev/hold": value}}})
        self.manager.wait_for_state(self.jobs[name], expected)

    def cpu_hours(self):
        return self.api.get(f"{OWN}/usage")["total"]["cpuHours"]

    def check_secrets_and_logs(self):
        assert self.api.get(SECRET)["data"] == {"KEY": "c2VzYW1l"}
        answers = {
            name: self.api.with_token(issued["token"]).request("GET", url("Job")).status
            for name, issued in self.tokens.items()
        }
        assert answers == {"ada": 200, "revoked": 401}
        lines = {"finished": "all done", "failed": "out of memory", "ranks": "rank 1"}
        for name, text in lines.items():
            assert text in self.manager.ferry("logs", name).stdout

    def run_to_the_end(self):
        """Each job goes on from where the release left it, and none has run twice."""
        (self.folder / "linger-stopping").unlink()
        self.manager.wait_for_state(self.jobs["stopping"], "Held")
        self.hold("stopped-later", "Held")
        self.hold("held", "Running", None)
        self.api.patch(url("ClusterQueue", "small"), {"spec": cluster_queue(cpu=1)["spec"]})
        reader = batch_job("reader", command=["sh", "-c", 'test "$KEY" = sesame'])
        reader["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [
            {"secretRef": {"name": "key"}}
        ]
        self.submit(reader, "Succeeded")
        (self.folder / "finish").touch()
        once, stopped = ["started 1"], ["started 1", "stopped 1"]
        expected = dict.fromkeys(("waiting", "running", "timed", "ends-unseen"), once)
        expected |= {"stopping": stopped, "stopped-later": stopped, "held": [*stopped, "started 2"]}
        for name in ("waiting", "running", "timed", "ends-unseen", "held", "ranks"):
            self.manager.wait_for_state(self.jobs[name], "Succeeded")
        assert {name: history(self.folder, name) for name in expected} == expected
        assert len(attempts(self.manager, self.jobs["ranks"])) == 1
        for job in self.jobs.values():
            self.api.delete(job)
        wait_until(lambda: not list(self.agent.data_dir.glob("attempts/*")))


def test_the_data_folders_open_whole_and_jobs_go_on(ferry, release):
    site = Site(ferry, release)
    manager, agent = site.manager, site.agent
    before, hours = read_records(manager), site.cpu_hours()
    ended_usage = manager.query("SELECT count(*), sum(cpu_first + cpu_last) FROM usage")
    metrics = set(re.findall(r"# TYPE .*", site.api.request("GET", "/metrics").text))
    assert ended_usage[0][1] > 0 and metrics

    upgrade_manager(manager)
    agent.wait_until_ready()
    check_records(manager, before)
    site.check_secrets_and_logs()
    assert manager.query("SELECT count(*), sum(cpu_first + cpu_last) FROM usage") == ended_usage
    assert site.cpu_hours() >= hours

    upgrade_agent(agent)
    check_records(manager, before)
    site.check_secrets_and_logs()

    # The release's supervisor records this end, and today's agent finds it.
    agent.stop()
    (site.folder / "finish-ends-unseen").touch()
    agent.start()
    site.run_to_the_end()
    assert metrics <= set(re.findall(r"# TYPE .*", site.api.request("GET", "/metrics").text))

    manager.stop()
    if release.format < len(migrations(ROOT)):
        ferry.binary = release.binary
        place = ["--data-dir", manager.data_dir, "--listen", "127.0.0.1:0"]
        assert "newer version" in ferry.run("manager", *place, check=False).stderr


def test_a_backup_restores_whole_and_the_releases_process_agent_carries_on(ferry, release):
    site = Site(ferry, release)
    manager = site.manager
    before = read_records(manager)
    ferry.run("backup", site.folder / "backup", "--data-dir", manager.data_dir)
    manager.kill()
    manager.data_dir.rename(site.folder / "lost")

    ferry.binary = None
    ferry.run("restore", site.folder / "backup", "--data-dir", manager.data_dir)
    manager.start()
    manager.wait_for_log("restore is complete")
    check_records(manager, before)
    site.check_secrets_and_logs()
    site.run_to_the_end()


def test_the_releases_command_line_and_simulated_agent_work_with_todays_manager(ferry, release):
    manager = ferry.manager()
    ferry.binary = release.binary

    def run(*arguments, **options):
        return manager.ferry(*arguments, **options).stdout

    assert "created" in run("apply", "-f", ferry.write("queues.yaml", *default_queues(cpu=4)))
    agent = manager.simulated_agent("sim")
    short = ferry.write("short.yaml", pytorch_job("short", seconds=0.2))
    assert "sim" in run("submit", "--dry-run", "-f", short)
    assert "short-worker-0" in run("submit", "--follow", "-f", short)
    assert "short-master-0" in run("logs", "short")

    long, large = batch_job("long", cpu=3, seconds=3600), batch_job("large", cpu=3, seconds=3600)
    run("submit", "-f", ferry.write("jobs.yaml", long, large))
    run("wait", "long", "--for", "running")
    assert "quota" in run("why", "large")
    assert re.search(r"long .*Running", run("get"))
    assert "long-main-0" in run("get", "pods")
    assert re.search(r"sim +Ready", run("top"))
    run("suspend", "long")
    run("wait", "large", "--for", "running")
    run("resume", "long")
    run("delete", "large")
    run("wait", "long", "--for", "running")
    assert "Held" in run("describe", "long")
    run("cluster", "drain", "sim")
    run("wait", "long", "--for", "pending")
    run("cluster", "uncordon", "sim")
    run("wait", "long", "--for", "running")
    assert json.loads(run("cluster", "orphans", "-o", "json")) == []

    token = json.loads(run("token", "create", "ada", "--role", "viewer", "-o", "json"))
    assert token["id"] in run("token", "list")
    run("token", "revoke", token["id"])
    assert "large" in run("audit", "--name", "large")
    assert json.loads(run("usage", "-o", "json"))["total"]["cpuHours"] > 0
    assert "certificate" in run("doctor")
    agent.stop()
    run("cluster", "forget", "sim", "--force")
    run("wait", "long", "--for", "pending")


def test_the_releases_commands_and_flags_remain(ferry, release):
    def flags(binary, command):
        text = ferry.sandbox.run(binary, *command.split(), "--help").stdout
        return set(re.findall(r"^ +(?:-\w, )?--[\w-]+", text, re.MULTILINE))

    listing = ferry.sandbox.run(release.binary, "--help").stdout
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", listing, re.MULTILINE)
    assert {"submit", "cluster add"} <= set(commands) and flags(release.binary, "submit")
    for command in commands:
        assert flags(release.binary, command) <= flags(ferry_binary(), command), command


def test_an_attached_manager_and_a_kubernetes_agent_upgrade_under_the_releases_roles(
    ferry, release
):
    ferry.binary = release.binary
    home, worker = ferry.cluster(), ferry.cluster()
    worker.add_node("node-0")
    worker.start_workloads()
    reads = {"attach": {"enabled": True, "readConfigMapsAndSecrets": True}}
    manager = ferry.manager("--attach", home.chart_kubeconfig("manager", reads, release.source))
    role = worker.chart_kubeconfig("agent", root=release.source)
    agent = manager.kubernetes_agent("east", worker, kubeconfig=role)
    home.api.create_all([*default_queues(), cluster_queue("small", cpu="1m"), local_queue("small")])
    home.api.create(SECRET)
    wait_for_webhook(home, batch_job("probe", queue="default"))

    def start(name, **options):
        job = home.api.create(pytorch_job(name, queue="default", **options))
        worker.wait_for_pods(job, 2)
        manager.wait_for_state(job, "Running")
        return job

    def end(job, exit_code=0):
        worker.kubelet.finish(worker.wait_for_pods(job, 2), exit_code)
        wait_for_origin(home, job, "Failed" if exit_code else "Succeeded")

    def hold(job):
        set_hold(home, job, "true")
        manager.wait_for_state(job, "Held")

    def pod_ids():
        return {pod["metadata"]["uid"] for pod in worker.wait_for_pods(running, 2)}

    running = start("running", volumes=[{"name": "key", "secret": {"secretName": "key"}}])
    worker.kubelet.write_log(worker.pods(running)[0], "step 1\n")
    waiting = home.api.create(pytorch_job("waiting", queue="small"))
    held = start("held")
    hold(held)
    end(start("finished"))
    end(start("failed"), 3)
    wait_until(lambda: not worker.api.find(held))
    before, pods = read_records(manager), pod_ids()

    def check_undisturbed():
        check_records(manager, before)
        assert pod_ids() == pods
        assert worker.api.find(SECRET)
        assert "step 1" in manager.ferry("logs", "running").stdout

    def run_a_job(name):
        job = start(name)
        hold(job)
        set_hold(home, job, None)
        manager.wait_for_state(job, "Running")
        end(job)

    upgrade_manager(manager)
    agent.wait_until_ready()
    check_undisturbed()
    wait_for_webhook(home, batch_job("probe", queue="default"))
    run_a_job("by-the-releases-agent")

    upgrade_agent(agent)
    check_undisturbed()
    run_a_job("by-todays-agent")
    set_hold(home, held, None)
    home.api.patch(url("ClusterQueue", "small"), {"spec": cluster_queue(cpu=1)["spec"]})
    for job, count in (running, 1), (waiting, 1), (held, 2):
        end(job)
        assert len(attempts(manager, job)) == count
