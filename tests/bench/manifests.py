"""Jobs as users write them, which differ in size, resources, selectors and priority.

They are patterns for the load generator: @N@ is a job's number, and @M@ its memory in KiB.
"""

import itertools
import json
import random

from generator import stream
from harness import batch_job, priority_class, pytorch_job
from harness.objects import QUEUE_LABEL, build

PATTERNS = 240
LEAST_MEMORY_KIB = 1 << 20
PRIORITY_LABEL = "kueue.x-k8s.io/priority-class"
PRIORITIES = {"scavenger": 10, "low": 50, "normal": 100, "high": 500, "urgent": 1000}
SETTINGS = "settings"
RUNTIME = "torch"

# Bytes of JSON. A backlog is mostly of small manifests, so that a million fit in time and on disk.
ALL_SIZES = range(2000, 15_001, 500)
BACKLOG_SIZES = [2000] * 57 + [5000, 10_000, 15_000]
LARGEST_SIZE = [15_000]

TOPICS = ("nccl", "torch", "data", "optimizer", "checkpoint", "tokenizer", "eval", "profiler")
OPTIONS = ("timeout", "buffer", "threads", "path", "interval", "level", "shards", "seed", "format")


def priority_classes():
    return [priority_class(name, value) for name, value in PRIORITIES.items()]


def node_labels(cluster):
    """Those of each node in the cluster of this number."""
    return {
        "accelerator": ("h100", "a100")[cluster % 2],
        "topology.kubernetes.io/zone": ("east", "west")[cluster // 2 % 2],
    }


def runtime():
    """What the TrainJobs refer to."""
    pod = {"containers": [{"name": "node", "image": "registry.example.test/ml/base:7"}]}
    step = {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}}
    stage = {"name": "node", "template": {"metadata": step, "spec": {"template": {"spec": pod}}}}
    spec = {
        "mlPolicy": {"numNodes": 1, "torch": {}},
        "template": {"spec": {"replicatedJobs": [stage]}},
    }
    return build("ClusterTrainingRuntime", RUNTIME, spec=spec)


def main_container(name, chance):
    requests = {"cpu": f"{chance.randrange(250, 4001, 250)}m", "memory": "@M@Ki"}
    gpus = {"nvidia.com/gpu": str(count)} if (count := chance.randrange(3)) else {}
    return {
        "name": name,
        "image": f"registry.example.test/ml/train:{chance.randrange(1, 90)}",
        "command": ["python3", "-m", "train"],
        "args": ["--run=@N@"],
        "env": [{"name": "RUN_ID", "value": "run-@N@"}],
        "envFrom": [{"configMapRef": {"name": SETTINGS, "optional": True}}],
        "resources": {"requests": requests | gpus, "limits": {"memory": "@M@Ki"} | gpus},
    }


def selectors(chance, cluster):
    """Members of a pod's spec, which the nodes of the cluster of this number satisfy."""
    accelerator, zone = node_labels(cluster).items()
    members = {}
    if chance.random() < 0.7:
        members["nodeSelector"] = dict([accelerator])
    if chance.random() < 0.4:
        term = {"matchExpressions": [{"key": zone[0], "operator": "In", "values": [zone[1]]}]}
        required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}
        members["affinity"] = {"nodeAffinity": required}
    if chance.random() < 0.5:
        members["tolerations"] = [{"key": f"pool-{chance.randrange(8)}", "operator": "Exists"}]
    return members


def add_detail(container, pod, step, chance):
    """One more variable, argument, volume or sidecar. A TrainJob has no `pod` of its own."""
    topic, option = chance.choice(TOPICS), chance.choice(OPTIONS)
    name = f"{topic}-{option}-{step}"
    variable = name.upper().replace("-", "_")
    if pod and step % 60 == 30:
        sidecar = {
            "name": name,
            "image": f"registry.example.test/tools/{topic}:2",
            "args": [f"--port={9000 + step}"],
            "ports": [{"name": f"port-{step}", "containerPort": 9000 + step}],
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
        }
        pod["containers"].append(sidecar)
    elif pod and step % 8 == 1:
        source = chance.choice(
            ({"emptyDir": {"sizeLimit": "8Gi"}}, {"hostPath": {"path": f"/mnt/{topic}"}})
        )
        pod.setdefault("volumes", []).append({"name": name, **source})
        container.setdefault("volumeMounts", []).append({"name": name, "mountPath": f"/{name}"})
    elif step % 8 == 5:
        source = {"fieldRef": {"fieldPath": chance.choice(("metadata.name", "status.podIP"))}}
        container["env"].append({"name": variable, "valueFrom": source})
    elif step % 3 == 0:
        container["args"].append(f"--{name}={chance.randrange(10**6)}")
    else:
        value = f"/data/{topic}/{option}/{chance.getrandbits(48):012x}"
        container["env"].append({"name": variable, "value": value})


def skeleton(kind, name, chance, cluster, ttl):
    """A job of 1 to 4 pods, its main container, and its pods' spec."""
    pods = chance.randint(1, 4)
    if kind == "TrainJob":
        trainer = main_container("node", chance)
        del trainer["name"], trainer["envFrom"]
        trainer |= {"numNodes": pods, "resourcesPerNode": trainer.pop("resources")}
        spec = {"runtimeRef": {"name": RUNTIME}, "trainer": trainer}
        return build(kind, name, "default", spec=spec), trainer, None
    container = main_container("pytorch" if kind == "PyTorchJob" else "main", chance)
    pod = {"containers": [container], **selectors(chance, cluster)}
    expiry = {} if ttl is None else {"ttlSecondsAfterFinished": ttl}
    if kind == "PyTorchJob":
        job = pytorch_job(name, workers=pods - 1, run_policy=expiry or None)
        for role in job["spec"]["pytorchReplicaSpecs"].values():
            role["template"]["spec"] = pod
    else:
        pod["restartPolicy"] = "Never"
        job = batch_job(name, pods=pods, spec=expiry | {"template": {"spec": pod}})
    return job, container, pod


def patterns(
    prefix, *, kinds=("PyTorchJob", "Job"), sizes=ALL_SIZES, clusters=4,
    queues=("default",), seconds=86_400, ttl=None,
):  # fmt: skip
    """The same on every run. Each fits one of the first `clusters` clusters, if not more."""
    jobs = []
    for number in range(max(PATTERNS, len(queues))):
        chance = random.Random(number)
        kind, cluster = kinds[number % len(kinds)], chance.randrange(clusters)
        job, container, pod = skeleton(kind, f"{prefix}@N@", chance, cluster, ttl)
        job["metadata"]["labels"] = {
            QUEUE_LABEL: queues[number % len(queues)],
            PRIORITY_LABEL: chance.choice(list(PRIORITIES)),
            "team": chance.choice(TOPICS),
        }
        job["metadata"]["annotations"] = {"ferry.dev/simulated-seconds": str(seconds)}
        size = sizes[number % len(sizes)]
        steps = itertools.count()
        while (missing := size - len(json.dumps(job, separators=(",", ":")))) > 0:
            for step in itertools.islice(steps, 1 + missing // 500):
                add_detail(container, pod, step, chance)
        jobs.append(job)
    return jobs


def jobs(prefix, count, *, shapes=None, first=0, **options):
    """A stream of jobs that all differ in what they ask for, or else have this many `shapes`."""
    assert shapes is None or shapes % PATTERNS == 0
    bound = {"modulus": shapes} if shapes else {}
    return stream(patterns(prefix, **options), count, first=first, offset=LEAST_MEMORY_KIB, **bound)


def filled(pattern, number):
    """The job that the load generator would make."""
    text = json.dumps(pattern).replace("@N@", str(number))
    return json.loads(text.replace("@M@", str(LEAST_MEMORY_KIB + number)))
