"""Two real control planes as workers, whose agents have only the rights that the chart grants."""

import json
import re
import shutil
from dataclasses import dataclass

import pytest
import yaml

from harness import (
    SHARED,
    Manager,
    annotation,
    batch_job,
    cluster_queue,
    cluster_set,
    condition,
    crds,
    local_queue,
    namespace,
    pod,
    priority_class,
    pytorch_job,
    resource_flavor,
    state,
    stays,
    url,
    wait_until,
)

SAMPLE = SHARED / "upstream/manifests/kueue-jobs-sample-pytorchjob.yaml"
ATTEMPT = "ferry.dev/attempt"
RACK = "example.com/rack"
ONLY_EAST = {"ferry.dev/cluster-selector": "ferry.dev/name=east"}


@dataclass
class Fleet:
    """The queue "default" tries east (4 CPUs) before west (8). "user-queue" has 2 CPUs of quota."""

    manager: Manager
    clusters: dict
    agents: dict

    def __getattr__(self, name):
        return self.clusters[name]

    def mirrors(self, job):
        found = {name: cluster.api.find(job) for name, cluster in self.clusters.items()}
        return {n: m for n, m in found.items() if m and ATTEMPT in m["metadata"].get("labels", {})}

    def run(self, job, on, pods=2):
        """Submits the job, and returns it with its pods once it is running on that cluster."""
        job = self.manager.api.create(job)
        return job, self.wait_for_run(job, on, pods)

    def wait_for_run(self, job, on, pods=2):
        def running():
            origin = self.manager.api.get(job)
            assert state(origin) == "Running", origin["metadata"]
            return annotation(origin, "ferry.dev/cluster") == on

        wait_until(running)
        return self.clusters[on].wait_for_pods(job, pods)

    def attempts(self, job):
        return self.manager.api.get(f"{url(job)}/details")["attempts"]

    def wait_for_message(self, job, text):
        def said():
            assert text in (annotation(self.manager.api.get(job), "ferry.dev/message") or "")
            return True

        wait_until(said, f"the job's message to say {text!r}")

    def wait_for_free_cpu(self, name, amount):
        def free():
            return self.agents[name].worker_cluster()["status"]["free"]

        wait_until(lambda: free().get("cpu", "0") == str(amount), explain=free)

    def empty(self):
        for cluster in self.clusters.values():
            cluster.kubelet.reap_pods = True
            cluster.operator.paused = False
        for kind in ("PyTorchJob", "Job"):
            for job in self.manager.api.list(kind, None):
                self.manager.api.delete(job)
                wait_until(lambda job=job: not self.mirrors(job))
        for cluster in self.clusters.values():
            for kind in ("PyTorchJob", "Pod"):
                cluster.plane.purge(kind)
        self.wait_for_free_cpu("east", 4)
        self.wait_for_free_cpu("west", 8)


@pytest.fixture(scope="module")
def shared_fleet(module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all(
        [
            resource_flavor(),
            cluster_set("ordered", ["east", "west"], strategy="Ordered"),
            cluster_queue(cluster_set="ordered"),
            cluster_queue("user-queue", cluster_set="ordered", cpu=2, memory="1Gi"),
            local_queue(),
            local_queue("user-queue"),
        ]
    )
    fleet = Fleet(manager, {}, {})
    for name, nodes in (("east", 2), ("west", 4)):
        cluster = fleet.clusters[name] = module_ferry.cluster()
        for index in range(nodes):
            cluster.add_node(f"{name}-{index}", cpu=2, labels={RACK: str(index)})
        cluster.start_workloads()
        # "absent" is allowed, but does not exist on the worker and so grants nothing.
        fleet.agents[name] = manager.kubernetes_agent(
            name,
            cluster,
            kubeconfig=cluster.chart_kubeconfig("agent"),
            namespaces=["default", "absent"],
        )
    return fleet


@pytest.fixture
def fleet(shared_fleet):
    yield shared_fleet
    shared_fleet.empty()


def uids(items):
    return sorted(item["metadata"]["uid"] for item in items)


def writes_to_pytorch_jobs(cluster):
    """As the API server counted them. The operator writes only to the status subresource."""
    pattern = (
        r'^apiserver_request_total\{.*resource="pytorchjobs",.*subresource="",'
        r'verb="(?:POST|PUT|PATCH|APPLY|DELETE)".* (\d+)$'
    )
    metrics = cluster.api.request("GET", "/metrics").text
    return sum(map(int, re.findall(pattern, metrics, re.MULTILINE)))


def test_the_sample_runs_once_where_there_is_room_and_the_next_job_follows(fleet, module_ferry):
    manager = fleet.manager
    for index in range(2):
        fleet.east.api.create(pod(f"foreign-{index}", cpu="1500m", nodeName=f"east-{index}"))
    fleet.wait_for_free_cpu("east", 1)
    writes = writes_to_pytorch_jobs(fleet.west)
    equivalent = pytorch_job("pytorch-simple", queue="user-queue", cpu=1, memory="200Mi")
    manifest = SAMPLE if SAMPLE.exists() else module_ferry.write("sample.yaml", equivalent)

    manager.kubectl("apply", "-f", manifest)
    job = yaml.safe_load(manifest.read_text())
    pods = fleet.wait_for_run(job, "west")
    assert list(fleet.mirrors(job)) == ["west"]
    wait_until(lambda: manager.api.get(job)["status"]["replicaStatuses"]["Worker"].get("active"))
    assert condition(manager.api.get(job), "Running")
    follower = manager.api.create(pytorch_job("follower", queue="user-queue", cpu=1))
    stays(lambda: state(manager.api.get(follower)) == "Pending" and not fleet.mirrors(follower))

    fleet.west.kubelet.finish(pods)
    manager.kubectl(
        "wait", "--for=condition=Succeeded", "pytorchjob/pytorch-simple", "--timeout=80s"
    )
    fleet.wait_for_run(follower, "west")
    assert list(fleet.mirrors(job)) == ["west"]
    assert writes_to_pytorch_jobs(fleet.west) - writes == 2


def test_a_batch_job_completes_and_its_ttl_stays_with_the_origin(fleet):
    manager = fleet.manager
    spec = {"ttlSecondsAfterFinished": 3600}
    job, pods = fleet.run(batch_job("first", pods=2, cpu=1, queue="user-queue", spec=spec), "east")
    assert "ttlSecondsAfterFinished" not in fleet.mirrors(job)["east"]["spec"]
    follower = manager.api.create(batch_job("second", pods=2, cpu=1, queue="user-queue"))
    stays(lambda: state(manager.api.get(follower)) == "Pending")

    fleet.east.kubelet.finish(pods)
    manager.kubectl("wait", "--for=condition=Complete", "job/first", "--timeout=80s")
    assert manager.api.get(job)["status"]["succeeded"] == 2

    fleet.wait_for_run(follower, "east")
    manager.kubectl("delete", "job/second")
    wait_until(lambda: not fleet.mirrors(follower) and not fleet.east.pods(follower))


def test_pods_that_ferry_said_would_fit_are_bound(fleet):
    """Each cluster is filled to the last millicore, around a pod that is not Ferry's."""
    fleet.east.api.create(pod("foreign", cpu=1, nodeName="east-0"))
    fleet.wait_for_free_cpu("east", 3)
    fleet.run(pytorch_job("large", cpu=2), "west")
    fleet.run(pytorch_job("small", cpu=1, workers=2), "east", pods=3)
    fleet.run(batch_job("rest", cpu=1, pods=4), "west", pods=4)
    extra = fleet.manager.api.create(batch_job("extra", cpu="100m"))
    stays(lambda: state(fleet.manager.api.get(extra)) == "Pending")
    fleet.east.api.delete("Pod", "foreign")
    fleet.wait_for_run(extra, "east", pods=1)


def repelling(labels, key="kubernetes.io/hostname"):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": labels}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def nodes_of(pods):
    return sorted(each["spec"]["nodeName"] for each in pods)


def test_pods_that_ferry_keeps_apart_are_bound_at_the_first_try(fleet):
    """East has the CPU for all of these, but only two nodes."""
    own = repelling({"training.kubeflow.org/job-name": "three"})
    three, pods = fleet.run(pytorch_job("three", workers=2, affinity=own), "west", pods=3)
    assert len(set(nodes_of(pods))) == 3
    assert len(fleet.attempts(three)) == 1

    for name, cluster in (("web-1", "east"), ("web-2", "west")):
        job = batch_job(name, pods=2, affinity=repelling({"app": "web"}))
        job["spec"]["template"]["metadata"] = {"labels": {"app": "web"}}
        job, pods = fleet.run(job, cluster)
        assert len(set(nodes_of(pods))) == 2
        assert len(fleet.attempts(job)) == 1


def test_a_host_port_is_shared_with_neither_a_job_nor_the_workers_own_pod(fleet):
    def listening(name):
        job = batch_job(name, annotations=ONLY_EAST, hostNetwork=True)
        job["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 80}]
        return job

    foreign = pod("foreign", cpu=1, nodeName="east-0")
    foreign["spec"]["containers"][0]["ports"] = [{"containerPort": 8080, "hostPort": 80}]
    fleet.east.api.create(foreign)
    fleet.wait_for_free_cpu("east", 3)
    assert nodes_of(fleet.run(listening("first"), "east", pods=1)[1]) == ["east-1"]

    second = fleet.manager.api.create(listening("second"))
    fleet.manager.restart()
    wait_until(
        lambda: (
            "host port 80/TCP is in use on 2 nodes" in fleet.manager.ferry("why", "second").stdout
        )
    )
    fleet.east.api.delete("Pod", "foreign")
    assert nodes_of(fleet.wait_for_run(second, "east", pods=1)) == ["east-0"]
    assert len(fleet.attempts(second)) == 1


def test_a_gang_that_cannot_bind_is_withdrawn_and_runs_elsewhere(fleet):
    """Ferry leaves anti-affinity by rack to the worker's scheduler, and east has too few racks."""
    east = url("WorkerCluster", "east")
    fleet.manager.api.patch(east, {"spec": {"startTimeout": "3s"}})
    apart = repelling({"training.kubeflow.org/job-name": "gang"}, RACK)
    job = pytorch_job("gang", workers=2, affinity=apart)
    try:
        job, _ = fleet.run(job, "west", pods=3)
    finally:
        fleet.manager.api.patch(east, {"spec": {"startTimeout": "10m"}})
    assert [(a["cluster"], a["reason"]) for a in fleet.attempts(job)][0] == ("east", "StartTimeout")
    assert list(fleet.mirrors(job)) == ["west"]
    wait_until(lambda: not fleet.east.pods(job))


def test_killing_the_agent_and_the_manager_stops_nothing_and_repeats_nothing(fleet):
    manager, agent = fleet.manager, fleet.agents["east"]
    steady, steady_pods = fleet.run(pytorch_job("steady"), "east")
    ending, ending_pods = fleet.run(pytorch_job("ending"), "east")
    doomed, _ = fleet.run(pytorch_job("doomed"), "east")
    mirror = fleet.mirrors(steady)["east"]

    agent.kill()
    fleet.east.kubelet.finish(ending_pods)
    manager.api.delete(doomed)
    accepted = manager.api.create(pytorch_job("accepted", annotations=ONLY_EAST))
    manager.restart()
    agent.start()

    manager.wait_for_state(ending, "Succeeded")
    wait_until(lambda: not fleet.mirrors(doomed) and not fleet.east.pods(doomed))
    fleet.wait_for_run(accepted, "east")
    assert uids(fleet.mirrors(steady).values()) == uids([mirror])
    assert uids(fleet.east.wait_for_pods(steady, 2)) == uids(steady_pods)
    fleet.east.kubelet.finish(steady_pods)
    manager.wait_for_state(steady, "Succeeded")
    assert [len(fleet.attempts(job)) for job in (steady, ending, accepted)] == [1, 1, 1]
    fleet.agents["west"].wait_until_ready()


def test_a_restored_manager_adopts_a_later_mirror_of_the_same_name_and_lists_orphans(fleet):
    manager, api = fleet.manager, fleet.manager.api
    job, _ = fleet.run(pytorch_job("again", annotations=ONLY_EAST), "east")
    backup = manager.owner.directory / "backup"
    manager.owner.run("backup", backup, "--data-dir", manager.data_dir)
    manager.ferry("suspend", "again")
    manager.wait_for_state(job, "Held")
    manager.ferry("resume", "again")
    pods = fleet.wait_for_run(job, "east")
    later, _ = fleet.run(batch_job("later"), "east", pods=1)

    manager.kill()
    shutil.rmtree(manager.data_dir)
    manager.owner.run("restore", backup, "--data-dir", manager.data_dir)
    manager.start().wait_for_log("the restore is complete")
    wait_until(lambda: [a["state"] for a in fleet.attempts(job)] == ["Stopped", "Running"])
    assert not annotation(api.get(job), "ferry.dev/hold")
    assert "later" in manager.ferry("cluster", "orphans", "--remove").stdout
    wait_until(lambda: not fleet.mirrors(later) and not fleet.east.pods(later))
    assert uids(fleet.east.wait_for_pods(job, 2)) == uids(pods)


def test_preemption_ends_when_the_pods_have_gone_whatever_the_operator_says(fleet):
    api = fleet.manager.api
    policy = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    queue = cluster_queue("tight", cluster_set="ordered", cpu=2, spec=policy)
    api.create_all([queue, local_queue("tight"), priority_class("urgent", 1)])
    ttl = {"ttlSecondsAfterFinished": 0}
    victim, _ = fleet.run(pytorch_job("victim", queue="tight", cpu=1, run_policy=ttl), "east")
    fleet.east.operator.paused = True
    urgent = {"kueue.x-k8s.io/priority-class": "urgent"}
    fleet.run(batch_job("urgent", queue="tight", cpu=2, labels=urgent), "east", pods=1)
    assert not fleet.east.pods(victim)
    origin = api.get(victim)
    assert state(origin) == "Pending"
    assert not condition(origin, "Running")


def test_a_refused_namespace_is_explained(fleet):
    api = fleet.manager.api
    for name in ("absent", "private"):
        api.create_all([namespace(name), local_queue(namespace=name)])
    refused = api.create(pytorch_job("train", namespace="absent"))
    fleet.wait_for_message(refused, "cannot create resource")

    fleet.east.apply([namespace("private")])
    barred = api.create(pytorch_job("train", namespace="private"))
    assert "namespace" in fleet.manager.ferry("describe", "train", "-n", "private").stdout
    why = json.dumps(api.get(f"{url(barred)}/details"))
    assert re.search(r"namespace \W*private", why), why
    assert not fleet.attempts(barred)
    assert not fleet.east.api.list("PyTorchJob", "private")


def test_a_foreign_job_that_holds_the_name_is_left_alone(fleet):
    foreign = fleet.east.api.create(pytorch_job("taken"))
    foreign_pods = fleet.east.wait_for_pods(foreign, 2)
    job, pods = fleet.run(pytorch_job("taken"), "west")
    assert "already exists" in fleet.attempts(job)[0]["message"]
    fleet.west.kubelet.finish(pods)
    fleet.manager.wait_for_state(job, "Succeeded")
    fleet.manager.api.delete(job)
    wait_until(lambda: not fleet.mirrors(job))
    assert fleet.east.api.get(foreign)["metadata"]["generation"] == 1
    assert uids(fleet.east.wait_for_pods(foreign, 2)) == uids(foreign_pods)


def vanish(api, mirror):
    api.delete(mirror, propagationPolicy="Orphan")


def suspend(api, mirror):
    api.patch(mirror, {"spec": {"runPolicy": {"suspend": True}}})


def enlarge(api, mirror):
    path = "/spec/pytorchReplicaSpecs/Worker/template/spec/containers/0/resources/requests/cpu"
    api.patch(mirror, [{"op": "replace", "path": path, "value": "2"}])


@pytest.mark.parametrize(
    ("interfere", "words"),
    [(vanish, "disappeared|being deleted"), (suspend, "suspended"), (enlarge, "containers")],
)
def test_a_mirror_that_is_interfered_with_is_replaced_once_its_pods_are_gone(
    fleet, interfere, words
):
    job, pods = fleet.run(pytorch_job("victim"), "east")
    fleet.east.kubelet.reap_pods = False
    interfere(fleet.east.api, fleet.mirrors(job)["east"])
    fleet.manager.wait_for_state(job, "Stopping")
    wait_until(lambda: all("deletionTimestamp" in fleet.east.api.get(p)["metadata"] for p in pods))
    stays(lambda: len(fleet.attempts(job)) == 1)

    fleet.east.kubelet.reap_pods = True
    fleet.wait_for_run(job, "west")
    assert re.search(words, fleet.attempts(job)[0]["message"])
    assert list(fleet.mirrors(job)) == ["west"]


@pytest.mark.parametrize(("role", "code", "outcome"), [(0, 0, "Succeeded"), (1, 3, "Failed")])
def test_leftover_pods_are_stopped_and_hold_their_quota_until_then(fleet, role, code, outcome):
    job, pods = fleet.run(pytorch_job("early", queue="user-queue", cpu=1), "east")
    follower = fleet.manager.api.create(pytorch_job("next", queue="user-queue", cpu=1))
    fleet.manager.api.patch(url("WorkerCluster", "east"), {"spec": {"finishTimeout": "1s"}})
    fleet.east.kubelet.reap_pods = False
    fleet.east.kubelet.finish([pods[role]], code)
    fleet.manager.wait_for_state(job, outcome)
    wait_until(lambda: "deletionTimestamp" in fleet.east.api.get(pods[1 - role])["metadata"])
    stays(lambda: state(fleet.manager.api.get(follower)) == "Pending")

    fleet.east.kubelet.reap_pods = True
    fleet.wait_for_run(follower, "east")
    assert uids(fleet.east.pods(job)) == uids([pods[role]])
    assert list(fleet.mirrors(job)) == ["east"]


def test_logs_are_read_followed_and_kept(fleet):
    manager, kubelet = fleet.manager, fleet.east.kubelet
    job, pods = fleet.run(pytorch_job("talker", workers=0), "east", pods=1)
    bulk = "".join(f"line {number}\n" for number in range(200_000))
    kubelet.write_log(pods[0], bulk)
    received = manager.ferry("logs", "talker", "--no-prefix").stdout
    # Compared in brief, since pytest would take minutes to show where two such texts differ.
    assert (received[:40], len(received), hash(received)) == (bulk[:40], len(bulk), hash(bulk))
    assert manager.ferry("logs", "talker", "--no-prefix", "--tail", "1").stdout == "line 199999\n"

    follower = manager.spawn_ferry("logs", "talker", "--no-prefix", "-f", "--tail", "1")
    follower.wait_for_log("line 199999")
    kubelet.write_log(pods[0], "the end\n")
    follower.wait_for_log("the end")
    kubelet.finish(pods)
    assert follower.wait() == 0
    manager.wait_for_state(job, "Succeeded")
    assert manager.ferry("logs", "talker", "--no-prefix", "--tail", "1").stdout == "the end\n"


def test_a_kind_is_served_only_while_its_definition_is_installed(fleet):
    def serves():
        return (
            "kubeflow.org/v1/PyTorchJob" in fleet.agents["east"].worker_cluster()["status"]["kinds"]
        )

    fleet.east.api.delete("CustomResourceDefinition", crds.PYTORCH_JOBS)
    try:
        wait_until(lambda: not serves())
        job = fleet.manager.api.create(pytorch_job("late", annotations=ONLY_EAST))
        stays(lambda: not fleet.attempts(job))
    finally:
        wait_until(lambda: not fleet.east.api.find("CustomResourceDefinition", crds.PYTORCH_JOBS))
        crds.install(fleet.east.api, crds.pytorch_jobs())
    fleet.wait_for_run(job, "east")
