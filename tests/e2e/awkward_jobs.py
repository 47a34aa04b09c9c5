"""A valid job of each kind, written as people write them and unlike the way operators do."""

from dataclasses import dataclass

from harness.objects import build

AMOUNTS = {"cpu": 0.5, "memory": "2048Mi", "ephemeral-storage": "1e6", "nvidia.com/gpu": 1}
STEP = "trainer.kubeflow.org/trainjob-ancestor-step"


@dataclass
class Case:
    """`pods` is how many run at once. A job that serves never ends."""

    kind: str
    spec: dict
    pods: int
    serves: bool = False

    def manifest(self, prefix):
        return build(self.kind, f"{prefix}-{self.kind.lower()}", spec=self.spec)


def template(container="main", **spec):
    divided = {"resourceFieldRef": {"resource": "limits.cpu"}}
    main = {
        "name": container,
        "image": "example.test/train:1",
        "args": [],
        "tty": False,
        "workingDir": "",
        "env": [{"name": "EMPTY", "value": ""}, {"name": "CORES", "valueFrom": divided}],
        "ports": [{"name": "metrics", "containerPort": 8000}],
        "resources": {"requests": {"cpu": "0.250", "memory": "0.5Gi"}, "limits": AMOUNTS},
        "volumeMounts": [{"name": "scratch", "mountPath": "/scratch", "readOnly": False}],
    }
    return {
        "spec": {
            "containers": [main, {"name": "bare", "image": "example.test/bare:1"}],
            "volumes": [{"name": "scratch", "emptyDir": {"sizeLimit": "1024Mi"}}],
            "hostNetwork": False,
            "nodeSelector": {},
            "tolerations": [],
            **spec,
        }
    }


def roles(container, **counts):
    """A count of None is left out, as is each role's restartPolicy."""
    return {
        role: {"template": template(container)} | ({} if count is None else {"replicas": count})
        for role, count in counts.items()
    }


def ray_cluster(**spec):
    groups = [
        {"groupName": "least", "minReplicas": 1, "template": template()},
        {"groupName": "idle", "rayStartParams": {}, "template": template()},
    ]
    return {"headGroupSpec": {"template": template()}, "workerGroupSpecs": groups, **spec}


def runtime():
    job = {"metadata": {"labels": {STEP: "trainer"}}, "spec": {"template": template("node")}}
    stages = [{"name": "node", "template": job}]
    spec = {"mlPolicy": {"torch": {}}, "template": {"spec": {"replicatedJobs": stages}}}
    return build("ClusterTrainingRuntime", "awkward", spec=spec)


STAGES = [
    {"name": "one", "template": {"spec": {"template": template()}}},
    {"name": "two", "replicas": 2, "template": {"spec": {"template": template()}}},
]
SERVED = {"metadata": {"labels": {"app": "awkward"}}} | template()
TRAINER = {"numNodes": 2, "resourcesPerNode": {"limits": AMOUNTS}}
CASES = {
    case.kind: case
    for case in (
        Case("PyTorchJob", {"pytorchReplicaSpecs": roles("pytorch", Master=1, Worker=None)}, 2),
        Case("TFJob", {"tfReplicaSpecs": roles("tensorflow", Chief=None, Worker=None)}, 2),
        Case("XGBoostJob", {"xgbReplicaSpecs": roles("xgboost", Master=1, Worker=None)}, 2),
        Case("PaddleJob", {"paddleReplicaSpecs": roles("paddle", Worker=None), "runPolicy": {}}, 1),
        Case("JAXJob", {"jaxReplicaSpecs": roles("jax", Worker=2)}, 2),
        Case("MPIJob", {"mpiReplicaSpecs": roles("mpi", Launcher=None, Worker=1)}, 2),
        Case("Job", {"template": template(restartPolicy="Never")}, 1),
        Case("JobSet", {"replicatedJobs": STAGES, "failurePolicy": {"maxRestarts": 0}}, 3),
        Case("TrainJob", {"runtimeRef": {"name": "awkward"}, "trainer": TRAINER}, 2),
        Case("RayJob", {"entrypoint": "true", "rayClusterSpec": ray_cluster()}, 3),
        Case("RayCluster", ray_cluster(enableInTreeAutoscaling=True), 2, serves=True),
        Case(
            "Deployment",
            {"selector": {"matchLabels": {"app": "awkward"}}, "template": SERVED},
            1,
            serves=True,
        ),
    )
}
