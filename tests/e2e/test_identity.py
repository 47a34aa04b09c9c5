"""The two Secrets that replicas share, and moving a stand-alone manager to a cluster."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor

from attached import HOLD, start_manager, wait_for_origin
from harness import (
    Api,
    batch_job,
    cluster_queue,
    cluster_set,
    default_queues,
    job_set,
    local_queue,
    namespace,
    priority_class,
    pytorch_job,
    require_tool,
    resource_flavor,
    stage,
    state,
    url,
    wait_until,
)
from harness.objects import build
from harness.replicas import NAMESPACE

IDENTITY = url("Secret", "ferry-manager-identity", NAMESPACE)
LEDGER = url("Secret", "ferry-manager-ledger", NAMESPACE)
REGISTRATION = url("MutatingWebhookConfiguration", "ferry")
TOKENS = "/apis/ferry.dev/v1/tokens"


def issue(manager, name):
    return manager.api.call("POST", TOKENS, {"name": name, "role": "viewer"})


def accepts(manager, token):
    return manager.api.with_token(token).request("GET", url("LocalQueue")).status == 200


def token_ids(manager):
    return {token["name"]: token["id"] for token in manager.api.call("GET", TOKENS)["items"]}


def excluded(manager):
    listed = json.loads(manager.ferry("node", "list", "-o", "json").stdout)["items"]
    return {node["name"] for node in listed if node["standing"] == "Excluded"}


def sessions(agent):
    return agent.log().count("connected to")


def encode(text):
    return base64.b64encode(text.encode()).decode()


def test_credentials_outlive_every_disk_and_revoked_ones_stay_dead(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 2)
    agent = replicas.simulated_agent("east", nodes=2)
    kept, revoked = issue(replicas, "kept"), issue(replicas, "revoked")
    replicas.ferry("node", "exclude", "east", "east-0", "--force")
    leader, standby = replicas.leader(), *replicas.standbys()
    backup = ferry.directory / "backup"
    ferry.run("backup", backup, "--data-dir", leader.data_dir)
    replicas.ferry("token", "revoke", revoked["id"])

    first_admin = replicas.api.token
    replicas.ferry("token", "revoke", token_ids(replicas)["admin"])
    admin = Api.from_kubeconfig(leader.kubeconfig).token
    assert admin != first_admin
    wait_until(lambda: Api.from_kubeconfig(standby.kubeconfig).token == admin)
    replicas.api = replicas.api.with_token(admin)
    replicas.api.write_kubeconfig(replicas.kubeconfig)

    def start_and_check(replica):
        before = sessions(agent)
        replica.start()
        wait_until(lambda: sessions(agent) > before, explain=agent.log)
        assert replica.api.token == admin
        assert accepts(replicas, kept["token"])
        assert not accepts(replicas, revoked["token"])
        assert not accepts(replicas, first_admin)
        assert excluded(replicas) == {"east-0"}

    standby.stop()
    leader.stop()
    leader.wipe()
    standby.wipe()
    start_and_check(standby)

    standby.stop()
    ferry.run("restore", backup, "--data-dir", leader.data_dir)
    start_and_check(leader)


def test_a_change_that_the_ledger_refuses_is_undone_and_lost_secrets_are_put_back(ferry):
    home = ferry.cluster()
    manager = start_manager(ferry, home)
    agent = manager.simulated_agent("east")
    token = issue(manager, "alice")
    before = token_ids(manager)
    home.api.patch(LEDGER, {"immutable": True})
    commands = [
        ("token", "create", "bob", "--role", "viewer"),
        ("token", "revoke", token["id"]),
        ("node", "exclude", "east", "east-0", "--force"),
    ]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda words: manager.ferry(*words, check=False), commands))
    for result in results:
        assert "has not stored it" in result.stderr
        assert "immutable" in result.stderr
    assert token_ids(manager) == before
    assert accepts(manager, token["token"])
    assert excluded(manager) == set()
    assert manager.ferry("audit").stdout.count("undo") == 3
    assert "cannot write the Secret" in manager.ferry("doctor", check=False).stdout

    before = sessions(agent)
    agent.restart()
    wait_until(lambda: sessions(agent) > before, explain=agent.log)

    keys = home.api.get(IDENTITY)["data"]
    home.api.delete(IDENTITY)
    home.api.delete(LEDGER)
    issue(manager, "bob")
    assert wait_until(lambda: home.api.find(IDENTITY))["data"] == keys
    ledger = json.loads(base64.b64decode(home.api.get(LEDGER)["data"]["ledger.json"]))
    names = {entry["name"] for entry in ledger["entries"]["tokens"].values()}
    assert names == {"admin", "east", "alice", "bob"}


def test_a_replica_founds_no_second_identity_and_takes_a_new_ca(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 1)
    first = replicas[0]
    token = issue(replicas, "alice")["token"]
    first.stop()
    home.api.delete(IDENTITY)
    second = replicas.add().launch()
    wait_until(lambda: "Upgrade that one first" in second.log())
    assert not home.api.find(IDENTITY)
    replicas.start()
    assert second.api.authority == first.api.authority
    assert accepts(second, token)

    second.stop()
    first.stop()
    home.api.patch(IDENTITY, {"data": {"ca.crt": encode("junk")}})
    refused = ferry.run("manager", "--data-dir", first.data_dir, "--listen", "127.0.0.1:0",
                        *first.arguments, check=False)  # fmt: skip
    assert "ferry-manager-identity is damaged: ca.crt" in refused.stderr

    ferry.sandbox.run(
        require_tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
        "ec_paramgen_curve:P-256", "-nodes", "-days", "7300", "-subj", "/CN=ferry-ca",
        "-addext", "keyUsage=critical,keyCertSign",
        "-keyout", ferry.directory / "ca.key", "-out", ferry.directory / "ca.crt",
    )  # fmt: skip
    pair = {name: (ferry.directory / name).read_text() for name in ("ca.crt", "ca.key")}
    home.api.patch(IDENTITY, {"data": {name: encode(text) for name, text in pair.items()}})
    first.start()
    assert first.api.authority == pair["ca.crt"]
    assert accepts(first, token)
    assert list((first.data_dir / "tls").glob("ca.key.replaced-*"))


def limit_jobs(home, space, count):
    """A dry run uses no quota, so a move fails only when it is under way."""
    hard = {"count/jobs.batch": str(count)}
    metadata = {"name": "few", "namespace": space}
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata}
    home.api.create(quota | {"spec": {"hard": hard}})
    home.api.patch(quota, {"status": {"hard": hard, "used": {"count/jobs.batch": "0"}}}, "status")
    return quota


def test_a_stand_alone_manager_moves_to_a_cluster(ferry):
    home = ferry.cluster()
    space = home.namespace
    manager = ferry.manager()
    api = manager.api
    api.create_all([namespace(space), resource_flavor(), cluster_queue(cpu=1)])
    api.create(local_queue("team", "default", namespace=space))
    others = [cluster_set("some", ["east"]), priority_class("high", 9)]
    dates = {"start": "2999-01-01T00:00:00Z", "end": "2999-01-02T00:00:00Z"}
    others.append(build("Reservation", "later", spec=dates | {"clusters": ["east"]}))
    others.append(build("Secret", "password", space, data={"word": encode("sesame")}))
    api.create_all(others)
    agent = manager.process_agent("east")
    viewer = issue(manager, "vera")["token"]
    runs, gate = ferry.directory / "runs", ferry.directory / "gate"

    def submit(name, **options):
        script = f"echo {name} >> {runs}; until [ -e {gate} ]; do sleep 0.05; done"
        command = ["sh", "-c", script]
        job = batch_job(name, namespace=space, queue="team", cpu=1, command=command, **options)
        api.create(job)
        return job

    def move(*flags):
        place = ["--attach", home.kubeconfig, "--data-dir", manager.data_dir]
        return ferry.run("move", *place, *flags, check=False)

    def usage():
        return json.loads(manager.ferry("usage", "-o", "json").stdout)["items"]

    def attempt_folder(name):
        ((attempt,),) = manager.query(f"SELECT id FROM attempts WHERE name = '{name}'")
        return agent.data_dir / "attempts" / attempt

    held = submit("held")
    wait_until(runs.exists)
    manager.ferry("suspend", "held", "-n", space)
    running = submit("running")
    manager.wait_for_state(running, "Running")
    manager.ferry("cluster", "cordon", "east")
    waiting = [submit(name) for name in ("c", "a", "b")]
    training = api.create(pytorch_job("train", namespace=space, annotations={HOLD: "true"}))
    template = batch_job("server")["spec"]["template"] | {"metadata": {"labels": {"a": "b"}}}
    template["spec"]["restartPolicy"] = "Always"
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    server = api.create(build("Deployment", "server", space, spec=spec))
    assert "another manager is already running" in move().stderr
    manager.stop()
    obstacles = move().stderr
    assert f"Job {space}/running is on cluster east" in obstacles
    assert f"Deployment {space}/server has no managedBy" in obstacles
    manager.start()
    gate.touch()
    manager.wait_for_state(running, "Succeeded")
    used = usage()
    assert used[0]["cpuHours"] > 0
    api.delete(server)
    manager.stop()

    folders = [attempt_folder(name) for name in ("held", "running")]
    files = {path for folder in folders for path in folder.rglob("*.log")}
    assert len(files) == 2

    quota = limit_jobs(home, space, 2)
    assert "the move is unfinished" in move().stderr
    assert len(home.api.list("Job", space)) == 2
    start = ferry.run("manager", "--data-dir", manager.data_dir, "--listen", "127.0.0.1:0",
                      check=False)  # fmt: skip
    assert "is being moved" in start.stderr
    assert "took back 2 jobs" in move("--undo").stdout
    assert home.api.list("Job", space) == home.api.list("ClusterQueue", None) == []
    assert not home.api.find(REGISTRATION)
    home.api.patch(quota, {"status": {"used": {"count/jobs.batch": "0"}}}, "status")
    assert "the move is unfinished" in move().stderr
    home.api.delete(quota)
    manager.query("INSERT INTO finished_work SELECT min(id), '', '{}' FROM jobs")
    assert f"Job {space}/held would lose its finished work" in move().stderr
    moved = move("--start-over")
    assert "moved 5 jobs" in moved.stdout
    assert f"attempts/{folders[0].name}" in moved.stderr

    assert all(home.api.find(item) for item in others)
    assert home.api.get(others[-1])["data"] == others[-1]["data"]

    manager.arguments = ["--attach", home.chart_kubeconfig("manager")]
    early = ferry.replicas(home, 0).add().launch()
    wait_until(lambda: "has reserved this cluster" in early.log(), explain=early.log)
    assert not home.api.find(IDENTITY)
    early.kill()
    manager.start()
    agent.wait_until_ready()
    assert manager.api.token == api.token
    assert accepts(manager, viewer)
    assert usage() == used
    assert "vera" in manager.ferry("audit").stdout
    assert manager.ferry("cluster", "uncordon", "east").stderr == ""
    for item in (cluster_queue(), held):
        assert manager.kubectl(
            "label", item["kind"], item["metadata"]["name"], "a=b", "-n", space
        ).stderr == ""  # fmt: skip
    for job in waiting:
        wait_for_origin(home, job, "Complete")
    assert runs.read_text().split() == ["held", "running", "c", "a", "b"]
    assert state(api.get(held)) == state(api.get(training)) == "Held"
    assert not agent.worker_cluster()["status"].get("orphans")

    assert all(path.exists() for path in files)
    manager.stop()
    manager.query("UPDATE attempts SET remove_at = 1, due_at = 1 WHERE job_id = 0")
    manager.start()
    wait_until(lambda: not any(folder.exists() for folder in folders))


def test_a_move_deletes_claims_and_mirrors_on_kubernetes_only_if_told_to(ferry):
    home, worker, manager = ferry.cluster(), ferry.cluster(), ferry.manager()
    manager.api.create_all(default_queues())
    home.start_operators("JobSet")
    worker.add_node("node-0")
    worker.start_workloads("JobSet")
    worker.start_storage()
    manager.kubernetes_agent("east", worker)
    wanted = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    spec = {"volumeClaimPolicies": [{"templates": [{"metadata": {"name": "out"}, "spec": wanted}]}]}
    job = manager.api.create(job_set("done", stage("train", mounts=["out"]), spec=spec))
    worker.kubelet.finish(worker.wait_for_pods(job, 1))
    manager.wait_for_state(job, "Succeeded")
    wait_until(lambda: not manager.query("SELECT 1 FROM attempts WHERE charged"))
    manager.stop()

    def has_claim():
        claim = worker.api.find("PersistentVolumeClaim", "out-done", "default")
        return claim and "deletionTimestamp" not in claim["metadata"]

    move = ["move", "--attach", home.kubeconfig, "--data-dir", manager.data_dir]
    assert (
        "JobSet default/done would lose its mirror and logs on cluster east, "
        "and its own volume claims on cluster east"
    ) in ferry.run(*move, check=False).stderr
    ferry.run(*move, "--start-over")
    assert has_claim()
    assert worker.api.find(job)
    manager.arguments = ["--attach", home.chart_kubeconfig("manager")]
    manager.start()
    wait_until(lambda: not has_claim() and not worker.api.find(job))
