"""`ferry doctor`: each finding is provoked on a real manager, and its fix is then followed."""

import json
import shutil
from types import SimpleNamespace

import pytest
import yaml

from attached import start_agent, start_manager
from doctor import troubles, wait_for_trouble
from harness import (
    batch_job,
    charts,
    cluster_queue,
    cluster_set,
    crds,
    default_queues,
    free_port,
    local_queue,
    namespace,
    pytorch_job,
    require_tool,
    resource_flavor,
    url,
    wait_until,
)
from harness.objects import build

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def expect(runner, *patterns, flags=()):
    """Waits until there is just one trouble for each pattern, in which "*" stands for any text."""

    def matches(pattern, line):
        for part in pattern.split("*"):
            _, found, line = line.partition(part)
            if not found:
                return False
        return True

    def settled():
        found = troubles(runner, *flags)
        assert len(found) == len(patterns), found
        assert all(any(matches(p, line) for line in found) for p in patterns), found
        return [found]

    return wait_until(settled)[0]


def altered(manager, name, cluster=None, user=None):
    config = yaml.safe_load(manager.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= cluster or {}
    config["users"][0]["user"] |= user or {}
    return ["--kubeconfig", manager.owner.write(name, config)]


@pytest.fixture(scope="module", autouse=True)
def neglected(module_ferry):
    """Its certificate cannot be renewed, and runs out while the other tests run."""
    manager = module_ferry.manager("--tls-lifetime", "10s")
    (manager.data_dir / "tls/ca.key").unlink()
    return manager


def test_from_nothing_to_a_healthy_set_up(ferry):
    expect(ferry, "fault: *no-kubeconfig*Set FERRY_KUBECONFIG")
    manager = ferry.manager()
    expect(manager, "fault: there is no worker cluster", "fault: there is no LocalQueue")
    manager.api.create_all(default_queues())
    expect(manager, "no worker cluster", "fault: ClusterQueue default: there is no cluster in")
    manager.api.create(build("WorkerCluster", "east"))
    unserved = "fault: ClusterQueue default: every cluster in the fleet is disconnected or cordoned"
    expect(manager, "fault: east has no valid token*ferry cluster add east", unserved)
    manager.ferry("token", "create", "east", "--role", "agent", "--expires", "1h")
    expect(manager, "fault: east: its agent is not connected => Start", unserved)

    agent = manager.simulated_agent("east")
    expect(manager)
    report = manager.ferry("doctor").stdout
    assert "  ok       east: simulated agent" in report
    assert report.endswith("\nAll is well.\n")

    manager.ferry("cluster", "cordon", "east")
    expect(manager, "warning: east is cordoned*ferry cluster uncordon east", unserved)
    report = manager.ferry("doctor", check=False).stdout
    assert "Fix: Run `ferry cluster uncordon east`" in report
    assert report.endswith("\n1 fault and 1 warning.\n")
    manager.ferry("cluster", "uncordon", "east")

    agent.stop()
    expect(manager, "fault: east: its agent has been silent since 20", unserved)
    for token in json.loads(manager.ferry("token", "list", "-o", "json").stdout)["items"]:
        if token["role"] == "agent":
            manager.ferry("token", "revoke", token["id"])
    brief = manager.ferry("token", "create", "east", "--role", "agent", "--expires", "1h").stdout
    agent.credential.write_text(brief)
    agent.start()
    expect(manager, "warning: east: its token expires at")


def test_faults_of_the_connection(ferry):
    manager, other = ferry.manager(), ferry.manager()

    def diagnose(pattern, **changes):
        expect(ferry, pattern, flags=altered(manager, "altered", **changes))

    diagnose(
        "fault: *no manager answers*Start the manager",
        cluster={"server": f"https://127.0.0.1:{free_port()}"},
    )
    diagnose("fault: *trusts another CA", cluster={"server": other.api.server})
    diagnose("fault: *--tls-name HOST", cluster={"tls-server-name": "ferry.example.test"})
    diagnose("fault: *ask an admin for a new token", user={"token": "ferry_wrong"})
    viewer = json.loads(
        manager.ferry("token", "create", "v", "--role", "viewer", "-o", "json").stdout
    )
    diagnose("warning: nothing more was checked", user={"token": viewer["token"]})
    assert (
        manager.api.with_token(viewer["token"]).request("GET", "/apis/ferry.dev/v1/checkup").status
        == 403
    )


def test_faults_of_certificates(ferry):
    certificate, key = ferry.directory / "tls.crt", ferry.directory / "tls.key"
    ferry.sandbox.run(
        require_tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
        "ec_paramgen_curve:P-256", "-nodes", "-days", "5", "-subj", "/CN=ferry", "-addext",
        "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate,
    )  # fmt: skip
    manager = ferry.manager("--tls-cert", certificate, "--tls-key", key, "--tls-ca", certificate)
    standing = [
        "no worker cluster",
        "no LocalQueue",
        f"warning: the manager's certificate expires at*Replace {certificate}",
        "warning: the CA that kubeconfigs trust expires at",
    ]
    expect(manager, *standing)
    key.write_text("damaged")
    expect(manager, *standing, "fault: the manager cannot reload its certificate*not in PEM form")


def test_queues_that_nothing_can_serve(ferry):
    manager = ferry.manager()
    manager.simulated_agent("east", "--node-labels", "gpu=a100")
    manager.api.create_all([*default_queues(), namespace("ml")])
    manager.api.create_all(resource_flavor(n, nodeLabels={"gpu": n}) for n in ("a100", "h100"))
    manager.api.create(cluster_set("gone", ["west"]))
    one = {"cpu": 1}
    queues = [
        cluster_queue("flavorless", flavors={"absent": one}),
        cluster_queue("setless", cluster_set="absent"),
        cluster_queue("deserted", cluster_set="gone"),
        cluster_queue("poor", cpu=0),
        cluster_queue("held", spec={"stopPolicy": "Hold"}),
        cluster_queue("picky", spec={"namespaceSelector": {"matchLabels": {"team": "a"}}}),
        cluster_queue("nodeless", flavors={"h100": one}),
        cluster_queue("mixed", flavors={"h100": one, "a100": one}),
        cluster_queue("exotic", flavors={"a100": {"example.com/tpu": 1}}),
    ]
    made = manager.api.create_all(
        [
            *queues,
            *(local_queue(queue["metadata"]["name"], namespace="ml") for queue in queues),
            cluster_queue("unused"),
            local_queue("dangling", "absent"),
            local_queue("paused") | {"spec": {"clusterQueue": "default", "stopPolicy": "Hold"}},
            batch_job("lost", queue="misspelt"),
        ]
    )
    expect(
        manager,
        "fault: ClusterQueue flavorless is inactive: ResourceFlavor absent*=> Create",
        "fault: ClusterQueue setless is inactive: ClusterSet absent does not exist",
        "fault: ClusterQueue deserted: there is no cluster in ClusterSet gone",
        "warning: ClusterSet gone lists cluster west, which does not exist",
        "fault: ClusterQueue poor has no quota",
        "warning: ClusterQueue held is on hold",
        "warning: LocalQueue default/paused is on hold",
        "fault: LocalQueue ml/picky: ClusterQueue picky does not admit namespace ml",
        "fault: ClusterQueue nodeless: no ready node in the fleet is of flavor h100",
        "warning: ClusterQueue mixed: no ready node in the fleet is of flavor h100",
        "warning: ClusterQueue exotic has quota for example.com/tpu",
        "warning: no LocalQueue leads to ClusterQueue unused",
        "fault: LocalQueue default/dangling names ClusterQueue absent",
        "warning: jobs wait for LocalQueue default/misspelt",
    )
    group = {"name": "h", "maxNodes": 1, "allocatable": one, "labels": {"gpu": "h100"}}
    manager.api.patch(url("WorkerCluster", "east"), {"spec": {"autoscaling": [group]}})
    wait_until(lambda: not any("h100" in trouble for trouble in troubles(manager)))
    for item in reversed(made):
        manager.api.delete(item)
    expect(manager)


def test_orphans(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    manager.ferry("backup", ferry.directory / "backup", "--data-dir", manager.data_dir)
    manager.wait_for_state(manager.api.create(batch_job("later", seconds=3600)), "Running")
    manager.stop()
    shutil.rmtree(manager.data_dir)
    ferry.run("restore", ferry.directory / "backup", "--data-dir", manager.data_dir)
    manager.start()
    expect(manager, "warning: east holds copies of jobs (1)*ferry cluster orphans east")


@pytest.fixture(scope="module")
def site(module_ferry):
    """One API server is both the attached cluster and the worker, which runs nothing."""
    home = module_ferry.cluster()
    manager = start_manager(module_ferry, home)
    home.api.create_all(default_queues())
    start_agent(manager, "east", home)
    expect(manager, "fault: east has no ready node", "fault: *no ready node in the fleet")
    home.add_node("node-0")
    return SimpleNamespace(ferry=module_ferry, home=home, manager=manager)


def test_a_healthy_attached_set_up(site):
    expect(site.manager)
    report = site.manager.ferry("doctor").stdout
    assert f"the cluster reaches the webhook at {site.manager.api.server}\n" in report
    assert "PyTorchJob" in report
    assert site.home.api.list("Job", "default") == []
    flags = ["--kubeconfig", site.home.kubeconfig]
    expect(site.ferry, "fault: *is not a Ferry manager*Set FERRY_KUBECONFIG", flags=flags)


def test_a_worker_that_lacks_a_namespace_or_a_crd(ferry, site):
    manager = ferry.manager()
    manager.api.create_all([*default_queues(), namespace("ml"), namespace("audio")])
    manager.api.create_all(local_queue(namespace=name) for name in ("ml", "audio"))
    manager.kubernetes_agent("west", site.home, namespaces=["default", "ml"])
    job = pytorch_job("ring") | {"kind": "TFJob"}
    job["spec"] = {"tfReplicaSpecs": {"Worker": job["spec"]["pytorchReplicaSpecs"]["Worker"]}}
    job["spec"]["tfReplicaSpecs"]["Worker"]["template"]["spec"]["containers"][0]["name"] = (
        "tensorflow"
    )
    manager.api.call("POST", "/apis/kubeflow.org/v1/namespaces/default/tfjobs", job)
    standing = [
        "fault: LocalQueue audio/default: no agent in the fleet may use namespace audio",
        "fault: jobs of kind kubeflow.org/v1/TFJob wait*missing on west => Install its CRD",
    ]
    expect(manager, *standing, "fault: west has no namespace ml*kubectl create namespace ml")
    manager.api.delete(local_queue(namespace="ml"))
    expect(manager, *standing)

    manager.simulated_agent("tiny", resources="cpu=10m,memory=1Gi")
    expect(manager, "warning: jobs of kind kubeflow.org/v1/TFJob wait*missing on west =>")


def test_a_webhook_that_is_not_called_or_cannot_be(site):
    def unregistered():
        site.home.api.request("DELETE", f"{WEBHOOKS}/ferry")
        return any(
            "fault: the cluster does not call the webhook" in t for t in troubles(site.manager)
        )

    wait_until(unregistered)
    address = f"https://127.0.0.1:{free_port()}"
    site.manager.arguments += ["--webhook-url", address]
    site.manager.restart()
    [line] = expect(
        site.manager, f"fault: the cluster cannot call the webhook at {address}*refused"
    )
    assert "/webhook/" not in line
    del site.manager.arguments[-2:]
    site.manager.restart()
    expect(site.manager)


def test_a_kind_that_only_a_worker_has(ferry, site):
    worker = ferry.cluster()
    worker.add_node("node-0")
    crds.install(worker.api, crds.job_kind("kubeflow.org", "v1", "JAXJob"))
    agent = site.manager.kubernetes_agent("north", worker)
    expect(
        site.manager, "warning: north runs kubeflow.org/v1/JAXJob, but the attached cluster lacks"
    )
    agent.stop()
    site.manager.ferry("cluster", "forget", "north")


def test_missing_rights_and_a_missing_crd(site):
    site.home.chart_kubeconfig("manager", {"jobKinds": {"kubeflow.org": None}})
    site.manager.restart()
    wait_for_trouble(site.manager, "warning: the manager may not watch pytorchjobs.kubeflow.org")
    site.home.api.delete("ClusterRoleBinding", "ferry-agent")
    site.home.api.call("DELETE", f"{DEFINITIONS}/clustersets.ferry.dev")
    wait_for_trouble(site.manager, "fault: the CRD clustersets.ferry.dev is missing => Restart")
    site.home.api.delete("ClusterRoleBinding", charts.RELEASES["manager"][0])
    wait_for_trouble(site.manager, "warning: the webhook could not be tried")
    wait_for_trouble(site.manager, "fault: east: its agent is connected, but says: cannot")
    wait_for_trouble(site.manager, "fault: looking for Kueue: leases")


def test_an_expired_certificate(neglected):
    expect(neglected, "fault: *expired*Check both machines' clocks")
