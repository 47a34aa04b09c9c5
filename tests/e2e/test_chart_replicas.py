"""What the manager's chart does for replicas, and `helm upgrade` on a real API server."""

import contextlib
import json
import socket
import urllib.request
from urllib.parse import urlsplit

import pytest
import yaml

from harness import ROOT, charts, free_port, require_tool, wait_until
from harness.objects import build
from harness.processes import Daemon
from harness.releases import RELEASES

CHART = "deploy/helm/ferry-manager"
HELD = "keeps to one replica"


def of_kind(objects, kind):
    return {item["metadata"]["name"]: item for item in objects if item["kind"] == kind}


@pytest.mark.parametrize(("values", "count"), [({}, 2), ({"replicas": 1}, 1), ({"replicas": 3}, 3)])
def test_each_pod_has_a_url_that_leads_to_it_alone(ferry, values, count):
    objects = charts.render(ferry.sandbox, "manager", values)
    spec = of_kind(objects, "StatefulSet")["ferry"]["spec"]
    [container] = spec["template"]["spec"]["containers"]
    [variable] = [each["name"] for each in container["env"] if "metadata.name" in str(each)]
    template = container["args"][container["args"].index("--replica-url") + 1]
    assert spec["replicas"] == count
    assert bool(of_kind(objects, "PodDisruptionBudget")) == (count > 1)
    for pod in (f"ferry-{number}" for number in range(count)):
        url = urlsplit(template.replace(f"$({variable})", pod))
        name, namespace, _ = url.hostname.split(".")
        service = of_kind(objects, "Service")[name]
        own = spec["template"]["metadata"]["labels"] | {"statefulset.kubernetes.io/pod-name": pod}
        assert (service["metadata"]["namespace"], service["spec"]["selector"]) == (namespace, own)
        assert service["spec"]["publishNotReadyAddresses"]
        [port] = service["spec"]["ports"]
        assert (port["port"], port["targetPort"]) == (url.port, container["ports"][0]["name"])


def test_a_stand_alone_manager_is_one_pod(ferry):
    objects = charts.render(ferry.sandbox, "manager", {"attach": {"enabled": False}})
    assert [item["kind"] for item in objects[1:]] == ["ServiceAccount", "Service", "StatefulSet"]
    assert objects[-1]["spec"]["replicas"] == 1 and "--replica-url" not in str(objects)


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"attach": {"enabled": False}, "replicas": 2}, "attach.enabled=false there can be only 1"),
        ({"replicas": "two"}, "replicas must be a whole number"),
        ({"replicas": -1}, "replicas must be a whole number"),
        ({"antiAffinity": "hard"}, "antiAffinity must be preferred or required"),
    ],
)
def test_values_that_cannot_work_are_refused(ferry, values, complaint):
    with pytest.raises(AssertionError, match=complaint):
        charts.render(ferry.sandbox, "manager", values)


class Installation:
    """A release in the test's own namespace. The real controller makes its pods, and none runs."""

    def __init__(self, ferry):
        self.cluster, self.name = ferry.cluster(), ferry.namespace
        self.cluster.plane.launch_controllers("sets", "statefulset-controller")

    def helm(self, verb, *arguments):
        place = ["--kubeconfig", self.cluster.kubeconfig, "-n", self.name]
        command = [require_tool("helm"), verb, self.name, *arguments, *place]
        return self.cluster.sandbox.run(*command).stdout

    def upgrade(self, *flags):
        """Returns how many pods it then wants, and whether its notes say that it was held."""
        notes = self.helm("upgrade", ROOT / CHART, *flags)
        return self.cluster.api.get(self.set)["spec"]["replicas"], HELD in notes

    @property
    def set(self):
        metadata = {"name": self.name, "namespace": self.name}
        return {"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata}

    def pods(self):
        """Whether each takes part in elections."""
        pods = self.cluster.api.list("Pod", self.name)
        return [("--replica-url" in pod["spec"]["containers"][0]["args"]) for pod in pods]

    def publish_identity(self):
        return self.cluster.api.create(build("Secret", "ferry-manager-identity", self.name))


@pytest.fixture
def installation(ferry):
    made = Installation(ferry)
    yield made
    made.helm("uninstall")


def test_a_new_installation_starts_both_pods_at_once(installation):
    assert HELD not in installation.helm("install", ROOT / CHART)
    wait_until(lambda: installation.pods() == [True, True])
    assert installation.upgrade("--set", "image=corrected") == (2, False)

    # The claim for a restore must be the one that the first pod would have made.
    text = (ROOT / "deploy/helm/restore-pod.yaml").read_text()
    text = text.replace("-ferry-", f"-{installation.name}-").replace(
        ": ferry\n", f": {installation.name}\n"
    )
    claim, pod = yaml.safe_load_all(text)
    made = installation.cluster.api.get(claim, namespace=installation.name)
    assert made["metadata"]["labels"] == claim["metadata"]["labels"]
    assert claim["spec"].items() <= made["spec"].items()
    assert installation.cluster.apply([pod]) == []


def test_the_keys_on_a_volume_that_was_left_behind_are_published_first(installation):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    name = installation.name
    installation.cluster.api.create(
        build("PersistentVolumeClaim", f"data-{name}-0", name, spec=spec)
    )
    assert HELD in installation.helm("install", ROOT / CHART)
    installation.publish_identity()
    assert installation.upgrade() == (2, False)


def test_no_pod_starts_beside_one_of_the_first_release(installation):
    api = installation.cluster.api
    installation.helm("install", RELEASES[0].require().source / CHART)
    wait_until(lambda: installation.pods() == [False])
    # The Secret may be left from an upgrade that was rolled back.
    identity = installation.publish_identity()
    [old] = api.list("Pod", installation.name)
    api.patch(old, {"metadata": {"finalizers": ["example.test/slow-to-stop"]}})
    assert installation.upgrade("--reuse-values") == (1, True)
    assert installation.upgrade() == (1, True) and installation.pods() == [False]

    api.delete(identity)
    api.delete(old)
    api.patch(old, {"metadata": {"finalizers": None}})
    wait_until(lambda: installation.pods() == [True])
    assert installation.upgrade() == (1, True)

    installation.publish_identity()
    template = api.get(installation.set)["spec"]["template"]
    assert installation.upgrade("--reuse-values") == (2, False)
    wait_until(lambda: installation.pods() == [True, True])
    assert api.get(installation.set)["spec"]["template"] == template, "the first pod goes on"
    assert installation.upgrade("--set", "replicas=0") == (0, False)


def test_a_pods_arguments_give_a_leader_whose_certificate_has_both_its_names(ferry):
    account = ferry.cluster().chart_kubeconfig("manager")
    spec = of_kind(charts.render(ferry.sandbox, "manager"), "StatefulSet")["ferry"]["spec"]
    [container] = spec["template"]["spec"]["containers"]
    words = [word.replace("$(POD_NAME)", "ferry-0") for word in container["args"][5:]]
    manager = ferry.manager(*(account if word == "in-cluster" else word for word in words))
    assert manager.api.call("GET", "/apis/ferry.dev/v1/replicas")["mode"] == "Elected"
    for name in ("ferry-0.ferry-system.svc", "ferry.ferry-system.svc"):
        with socket.create_connection(("127.0.0.1", manager.port)) as connection:
            manager.api.tls.wrap_socket(connection, server_hostname=name).close()


def test_the_manuals_restore_brings_back_history_from_a_standbys_backup(ferry):
    replicas = ferry.replicas(ferry.cluster(), 2)
    [standby], backup = replicas.standbys(), ferry.directory / "backup"
    replicas.ferry("token", "create", "early", "--role", "viewer")
    wait_until(lambda: standby.query("SELECT 1 FROM audit WHERE detail LIKE '%early%'"))
    ferry.run("backup", backup, "--data-dir", standby.data_dir)
    later = replicas.ferry("token", "create", "later", "--role", "viewer").stdout
    first, second = replicas
    for member in replicas:
        member.wipe()

    ferry.run("restore", backup, "--data-dir", first.data_dir)
    first.start()
    second.start()
    first.stop()
    audit = replicas.wait_for_successor(first).ferry("audit").stdout
    assert "early" in audit and "later" not in audit
    ferry.run("get", "clusterqueues", "--kubeconfig", ferry.write("later", later))


def test_the_monitor_makes_one_target_of_all_the_pods(ferry):
    """Prometheus gets the labels that its operator gives a pod, and then the monitor's rules."""
    values = {"serviceMonitor": {"enabled": True, "secret": "scrape"}}
    objects = charts.render(ferry.sandbox, "manager", values)
    [endpoint] = of_kind(objects, "ServiceMonitor")["ferry"]["spec"]["endpoints"]
    services = of_kind(objects, "Service").items()
    assert [n for n, s in services if s["spec"]["ports"][0]["name"] == endpoint["port"]] == [
        "ferry"
    ]

    here = f"127.0.0.1:{free_port()}"  # for the Service, where nothing listens
    rules = json.dumps(endpoint["relabelings"]).replace("targetLabel", "target_label")
    assert rules.count("ferry.ferry-system.svc:443") == 1
    common = {"namespace": "ferry-system", "service": "ferry", "container": "manager"}
    pods = [
        {"targets": [f"127.0.0.1:{free_port()}"], "labels": common | {"pod": f"ferry-{number}"}}
        for number in range(2)
    ]
    relabelling = json.loads(rules.replace("ferry.ferry-system.svc:443", here))
    job = {"job_name": "monitor", "static_configs": pods, "relabel_configs": relabelling}
    configuration = ferry.write("prometheus.yaml", {"scrape_configs": [job]})
    address = f"127.0.0.1:{free_port()}"
    flags = [f"--config.file={configuration}", f"--storage.tsdb.path={ferry.directory}/data"]
    command = [require_tool("prometheus"), *flags, f"--web.listen-address={address}"]
    prometheus = Daemon(ferry.sandbox, "prometheus", command).start()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def targets():
        prometheus.check_alive()
        with contextlib.suppress(OSError), direct.open(f"http://{address}/api/v1/targets") as reply:
            return json.load(reply)["data"]["activeTargets"]

    [target] = wait_until(targets)
    assert (target["labels"]["job"], target["labels"]["instance"]) == ("ferry", here)
