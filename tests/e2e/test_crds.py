"""The definitions in schema/crds, on a real API server."""

import pytest
import yaml

from harness import ROOT, SHARED, ApiError, crds, url

WORKER = """
apiVersion: ferry.dev/v1
kind: WorkerCluster
metadata: {name: cloud}
spec:
  unschedulable: true
  drain: false
  startTimeout: 1h30m
  autoscaling:
    - name: h100
      maxNodes: 16
      allocatable: {cpu: 96, memory: 1Ti, nvidia.com/gpu: 8}
      labels: {gpu: h100}
      taints: [{key: gpu, value: "yes", effect: NoSchedule}]
  overrides:
    - podSets: [worker]
      imageRegistry: registry.example.com/mirror
      template: {spec: {containers: [{name: "*", env: [{name: SITE, value: cloud}]}]}}
"""
SET = """
apiVersion: ferry.dev/v1
kind: ClusterSet
metadata: {name: training}
spec:
  clusterSelector:
    matchLabels: {tier: gpu}
    matchExpressions: [{key: region, operator: In, values: [east]}]
"""
RESERVATION = """
apiVersion: ferry.dev/v1
kind: Reservation
metadata: {name: demo}
spec:
  start: "2030-01-01T09:00:00Z"
  end: "2030-01-01T18:00:00+02:00"
  queues: [vision]
  clusters: [cloud]
  nodeSelector: {gpu: h100}
  resources: {nvidia.com/gpu: 16, memory: 1Ti}
"""
DEFAULTS = """
apiVersion: ferry.dev/v1
kind: JobDefaults
metadata: {name: default, namespace: default}
spec:
  labels: {kueue.x-k8s.io/queue-name: research}
  annotations: {team: vision}
  overrides: [{template: {spec: {serviceAccountName: trainer}}}]
"""
KIND = """
apiVersion: ferry.dev/v1
kind: JobKind
metadata: {name: runs.example.com}
spec:
  group: example.com
  version: v1
  kind: Run
  plural: runs
  podSets:
    - {name: driver, template: spec.driver, count: spec.drivers}
    - {forEach: spec.groups, nameFrom: id, template: template, count: size}
  suspend: spec.suspend
  managedBy: spec.managedBy
  ttlSecondsAfterFinished: spec.ttl
  activeDeadlineSeconds: spec.deadline
  running: {path: status.phase, values: [Running]}
  succeeded: {condition: Done}
  failed: {condition: Broken}
"""


@pytest.fixture(scope="module")
def cluster(module_ferry):
    cluster = module_ferry.cluster()
    files = sorted((ROOT / "schema/crds").glob("*.yaml"))
    definitions = [yaml.safe_load(file.read_text()) for file in files]
    for definition in definitions:
        cluster.api.create(definition, dryRun="All", fieldValidation="Strict")
    crds.install(cluster.api, *definitions)
    return cluster


@pytest.fixture(scope="module")
def manager(module_ferry):
    return module_ferry.manager()


@pytest.mark.parametrize(
    "text",
    [WORKER, SET, RESERVATION, DEFAULTS, KIND],
    ids=["worker", "set", "reservation", "defaults", "kind"],
)
def test_the_server_and_the_manager_store_the_same_spec(cluster, manager, text):
    def stored_by(server):
        output = server.kubectl("create", "-f", "-", "--dry-run=server", "-o", "yaml", stdin=text)
        return yaml.safe_load(output.stdout)["spec"]

    spec = stored_by(cluster)
    assert spec.items() >= yaml.safe_load(text)["spec"].items()
    assert stored_by(manager) == spec


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"clusters": ["a"]}, "not both"),
        ({"strategy": "Random"}, "spec.strategy"),
        ({"lostAfter": "soon"}, "spec.lostAfter"),
    ],
)
def test_a_bad_cluster_set_is_refused(cluster, change, cause):
    item = yaml.safe_load(SET)
    item["spec"] |= change
    with pytest.raises(ApiError, match=cause):
        cluster.api.create(item)


def test_status_is_printed(cluster):
    worker = cluster.api.create(yaml.safe_load(WORKER))
    status = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "backend": "kubernetes",
        "readyNodes": 3,
        "jobs": 2,
        "free": {"nvidia.com/gpu": "5"},
    }
    cluster.api.patch(worker, {"status": status}, "status")
    row = cluster.kubectl("get", "workerclusters", "--no-headers").stdout.split()
    assert row[:-1] == ["cloud", "True", "true", "kubernetes", "3", "2", "5"]


def test_the_older_version_is_served_unconverted(cluster):
    queue = {"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "ClusterQueue"}
    cluster.api.create(queue | {"metadata": {"name": "old"}, "spec": {"cohort": "all"}})
    stored = cluster.api.patch(url("ClusterQueue", "old"), {"status": {"a": 1}}, "status")
    assert (stored["spec"], stored["status"]) == ({"cohort": "all"}, {"a": 1})


@pytest.mark.shared
def test_the_multikueue_setup_applies(cluster):
    path = SHARED / "upstream/multikueue-setup.yaml"
    cluster.kubectl("apply", "-f", path)
    items = list(yaml.safe_load_all(path.read_text()))
    assert [cluster.api.get(item).get("spec") for item in items] == [i.get("spec") for i in items]
