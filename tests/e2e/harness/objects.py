"""Builds objects as plain dicts, and reads them. `gpu=` stands for nvidia.com/gpu."""

import sys
import textwrap

from .api import API_VERSIONS

QUEUE_LABEL = "kueue.x-k8s.io/queue-name"


def annotation(item, name):
    return item["metadata"].get("annotations", {}).get(name)


def state(job):
    return annotation(job, "ferry.dev/state")


def condition(item, kind):
    """The condition of this type if it is true, else None."""
    conditions = item.get("status", {}).get("conditions") or []
    return next((c for c in conditions if c["type"] == kind and c["status"] == "True"), None)


def present(**members):
    return {name: value for name, value in members.items() if value is not None}


def quantities(amounts):
    return {
        "nvidia.com/gpu" if name == "gpu" else name: str(amount)
        for name, amount in amounts.items()
        if amount is not None
    }


def build(kind, name, namespace=None, labels=None, annotations=None, **members):
    metadata = present(name=name, namespace=namespace, labels=labels, annotations=annotations)
    return {"apiVersion": API_VERSIONS[kind], "kind": kind, "metadata": metadata, **members}


def namespace(name, labels=None):
    return build("Namespace", name, labels=labels)


def resource_flavor(name="default", **spec):
    return build("ResourceFlavor", name, spec=spec)


def cluster_queue(name="default", *, flavors=None, cluster_set=None, spec=None, **quota):
    """cluster_queue(cpu=8) has the flavor "default"; or give flavors={"a100": {"gpu": 8}, ..}."""
    flavors = flavors or {"default": quota or {"cpu": 1000, "memory": "1Ti"}}
    rows = [
        {
            "name": flavor,
            "resources": [{"name": r, "nominalQuota": q} for r, q in quantities(amounts).items()],
        }
        for flavor, amounts in flavors.items()
    ]
    group = {"coveredResources": [r["name"] for r in rows[0]["resources"]], "flavors": rows}
    return build(
        "ClusterQueue",
        name,
        annotations={"ferry.dev/cluster-set": cluster_set} if cluster_set else None,
        spec={"namespaceSelector": {}, "resourceGroups": [group], **(spec or {})},
    )


def local_queue(name="default", cluster_queue=None, *, namespace="default"):
    return build("LocalQueue", name, namespace, spec={"clusterQueue": cluster_queue or name})


def default_queues(*, namespace="default", **options):
    """A flavor, a ClusterQueue and a LocalQueue named "default", which take unlabelled jobs."""
    return [resource_flavor(), cluster_queue(**options), local_queue(namespace=namespace)]


def priority_class(name, value):
    return build("WorkloadPriorityClass", name, value=value)


def cluster_set(name, clusters=None, **spec):
    return build("ClusterSet", name, spec=present(clusters=clusters, **spec))


def python_command(source):
    return [sys.executable, "-c", textwrap.dedent(source)]


def pod_spec(container, *, command=("true",), env=None, cpu="100m", memory=None, gpu=None, **spec):
    resources = {"requests": quantities({"cpu": cpu, "memory": memory, "gpu": gpu})}
    if gpu is not None:
        resources["limits"] = quantities({"gpu": gpu})
    variables = [{"name": name, "value": str(value)} for name, value in (env or {}).items()]
    main = present(
        name=container,
        image="example.test/train:1",
        command=[str(word) for word in command],
        env=variables or None,
        resources=resources,
    )
    return {"containers": [main], **spec}


def job(kind, name, spec, namespace, queue, labels, annotations, seconds):
    labels = (labels or {}) | ({QUEUE_LABEL: queue} if queue else {})
    duration = {} if seconds is None else {"ferry.dev/simulated-seconds": str(seconds)}
    annotations = (annotations or {}) | duration
    return build(kind, name, namespace, labels or None, annotations or None, spec=spec)


def pytorch_job(
    name, *, workers=1, restart_policy="Never", run_policy=None, spec=None,
    namespace="default", queue=None, labels=None, annotations=None, seconds=None, **pod,
):  # fmt: skip
    """A master and `workers` workers. `seconds` is the simulated run time.

    `pod` takes command, env, cpu (default 100m), memory, gpu, and any member of a pod's spec.
    """
    roles = {
        role: {
            "replicas": count,
            "restartPolicy": restart_policy,
            "template": {"spec": pod_spec("pytorch", **pod)},
        }
        for role, count in (("Master", 1), ("Worker", workers))
        if count
    }
    spec = present(pytorchReplicaSpecs=roles, runPolicy=run_policy) | (spec or {})
    return job("PyTorchJob", name, spec, namespace, queue, labels, annotations, seconds)


def batch_job(
    name, *, pods=1, restart_policy="Never", spec=None,
    namespace="default", queue=None, labels=None, annotations=None, seconds=None, **pod,
):  # fmt: skip
    """`pods` pods at once, with no retries. Otherwise as pytorch_job()."""
    template = {"spec": pod_spec("main", restartPolicy=restart_policy, **pod)}
    base = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template}
    return job("Job", name, base | (spec or {}), namespace, queue, labels, annotations, seconds)


def stage(name, *, replicas=1, pods=1, after=None, mounts=(), **options):
    """One of a JobSet's replicatedJobs. It waits for the stage `after` to complete.

    `mounts` names volumes. Otherwise as batch_job().
    """
    spec = batch_job(name, pods=pods, **options)["spec"]
    if mounts:
        volumes = [{"name": volume, "mountPath": f"/{volume}"} for volume in mounts]
        spec["template"]["spec"]["containers"][0]["volumeMounts"] = volumes
    dependencies = [{"name": after, "status": "Complete"}] if after else None
    return present(name=name, replicas=replicas, dependsOn=dependencies, template={"spec": spec})


def job_set(
    name, *stages, spec=None,
    namespace="default", queue=None, labels=None, annotations=None, seconds=None,
):  # fmt: skip
    spec = {"replicatedJobs": list(stages)} | (spec or {})
    return job("JobSet", name, spec, namespace, queue, labels, annotations, seconds)


def pod(name, *, namespace="default", labels=None, **spec):
    """A bare pod; nodeName= binds it."""
    return build("Pod", name, namespace, labels, spec=pod_spec("main", **spec))


def node(name, *, labels=None, taints=None, ready=True, **resources):
    amounts = quantities({"cpu": 8, "memory": "32Gi", "pods": 110} | resources)
    return build(
        "Node",
        name,
        labels={"kubernetes.io/hostname": name} | (labels or {}),
        spec=present(taints=taints),
        status={
            "capacity": amounts,
            "allocatable": dict(amounts),
            "conditions": [{"type": "Ready", "status": str(ready)}],
        },
    )
