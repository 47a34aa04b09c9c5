"""Stands in for Kubeflow's Training Operator 1.9: a job gets pods, and its status from them.

Its defaults live in its memory and are never written to the job. It leaves out gang scheduling,
the HorizontalPodAutoscaler, and the variables that tell ranks about each other.
"""

import collections
from dataclasses import dataclass

from .controller import Operator, controlled_by, from_template, is_dns_label, label, owned
from .objects import condition, present
from .stand_in import is_deleted, seconds_since, timestamp

PREFIX = "training.kubeflow.org"
CONTROLLER = "kubeflow.org/training-operator"
MULTIKUEUE = "kueue.x-k8s.io/multikueue"
COUNTERS = {"Running": "active", "Succeeded": "succeeded", "Failed": "failed"}
WAIT_FOR_MASTER = {
    "name": "init-pytorch",
    "image": "example.test/alpine:3",
    "resources": {
        "requests": {"cpu": "50m", "memory": "10Mi"},
        "limits": {"cpu": "100m", "memory": "20Mi"},
    },
}


@dataclass
class Framework:
    member: str
    container: str
    restart_policy: str
    port: tuple
    leaders: tuple
    followers: tuple = ("Worker",)


FRAMEWORKS = {
    "JAXJob": Framework("jaxReplicaSpecs", "jax", "Never", ("jaxjob-port", 6666), ()),
    "PaddleJob": Framework(
        "paddleReplicaSpecs", "paddle", "OnFailure", ("master", 36543), ("Master",)
    ),
    "PyTorchJob": Framework(
        "pytorchReplicaSpecs", "pytorch", "OnFailure", ("pytorchjob-port", 23456), ("Master",)
    ),
    "TFJob": Framework(
        "tfReplicaSpecs",
        "tensorflow",
        "Never",
        ("tfjob-port", 2222),
        ("Chief", "Master"),
        ("Evaluator", "PS", "Worker"),
    ),
    "XGBoostJob": Framework(
        "xgbReplicaSpecs", "xgboost", "Never", ("xgboostjob-port", 9999), ("Master",)
    ),
}


def record(job, kind, reason, message, holds=True):
    """Moves a changed condition to the end. Nothing changes after a failure."""
    conditions = job["status"].get("conditions", [])
    entry = {"type": kind, "status": str(holds), "reason": job["kind"] + reason}
    if condition(job, "Failed") or any(old.items() >= entry.items() for old in conditions):
        return
    replaced = {"Running", "Restarting"} if kind in ("Running", "Restarting") else {kind}
    conditions = [old for old in conditions if old["type"] not in replaced]
    if kind in ("Succeeded", "Failed"):
        job["status"].setdefault("completionTime", timestamp())
        conditions = [c | {"status": "False"} if c["type"] == "Running" else c for c in conditions]
    entry["message"] = f"{job['kind']} {job['metadata']['name']} {message}."
    entry |= {"lastUpdateTime": timestamp(), "lastTransitionTime": timestamp()}
    job["status"]["conditions"] = [*conditions, entry]


def counter(pod):
    """A running pod that is being deleted counts as failed."""
    phase = pod["status"]["phase"]
    return "failed" if phase == "Running" and is_deleted(pod) else COUNTERS.get(phase)


def restart_count(pod):
    status = pod["status"]
    containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    return sum(each["restartCount"] for each in containers) if status["phase"] == "Running" else 0


class TrainingOperator(Operator):
    def __init__(self, plane, kind):
        super().__init__(plane, kind)
        self.framework = FRAMEWORKS[kind]
        self.component = f"{kind.lower()}-controller"
        mine = f"{PREFIX}/operator-name={self.component}"
        self.selectors = {"Pod": mine, "Service": mine}
        self.validating_webhook = f"validator.{kind.lower()}.training-operator.kubeflow.org"

    def objections(self, job, old):
        framework, spec = self.framework, job["spec"]
        roles = spec.get(framework.member, {})
        if not is_dns_label(job["metadata"]["name"]):
            yield "metadata.name: Invalid value: it is no DNS-1035 label"
        if spec.get("runPolicy", {}).get("managedBy", CONTROLLER) not in (CONTROLLER, MULTIKUEUE):
            yield "spec.runPolicy.managedBy: Unsupported value"
        if "elasticPolicy" in spec and "Worker" not in roles:
            yield f"spec.{framework.member}[Worker]: Required value"
        leaders = len(roles.keys() & framework.leaders)
        if leaders > 1 or (self.kind == "XGBoostJob" and not leaders):
            yield f"spec.{framework.member}: Forbidden: {leaders} roles lead"
        for role, replicas in roles.items():
            path = f"spec.{framework.member}[{role}]"
            containers = replicas["template"]["spec"]["containers"]
            if self.kind != "TFJob" and role not in framework.leaders + framework.followers:
                yield f"{path}: Unsupported value"
            if framework.container not in [each["name"] for each in containers]:
                yield f"{path}: Required value: a container named {framework.container}"
            if not all(each.get("image") for each in containers):
                yield f"{path}: Required value: each container's image"
            single = role == "Master" and self.kind in ("PyTorchJob", "XGBoostJob")
            if single and replicas.get("replicas") != 1:
                yield f"{path}.replicas: Forbidden: must be 1"
            if self.kind == "PyTorchJob" and replicas.get("replicas", 1) < 1:
                yield f"{path}.replicas: Forbidden: must be at least 1"

    def roles(self, job):
        framework = self.framework
        spelling = {role.lower(): role for role in framework.leaders + framework.followers}
        defaults = {"replicas": 1, "restartPolicy": framework.restart_policy}
        return {
            spelling.get(role.lower(), role): defaults | replicas
            for role, replicas in job["spec"][framework.member].items()
        }

    def reconcile(self, job):
        policy, status = job["spec"].get("runPolicy", {}), job["status"]
        if is_deleted(job) or policy.get("managedBy", CONTROLLER) != CONTROLLER:
            return
        self.adopt_orphans(job)
        pods = self.children(job, "Pod")
        status.setdefault("replicaStatuses", {})
        record(job, "Created", "Created", "is created")
        if condition(job, "Succeeded") or condition(job, "Failed"):
            self.clean_up(job, pods, policy.get("cleanPodPolicy", "None"))
            for counts in status["replicaStatuses"].values():
                if condition(job, "Succeeded") and "active" in counts:
                    counts["succeeded"] = counts.get("succeeded", 0) + counts.pop("active")
            ttl = None if policy.get("suspend") else policy.get("ttlSecondsAfterFinished")
            if ttl is not None and seconds_since(status["completionTime"]) >= ttl:
                self.delete(job)
        elif policy.get("suspend"):
            self.clean_up(job, pods, "All")
            for counts in status["replicaStatuses"].values():
                counts.pop("active", None)
            if condition(job, "Running"):
                record(job, "Running", "Suspended", "is suspended", holds=False)
            record(job, "Suspended", "Suspended", "is suspended")
        else:
            if condition(job, "Suspended"):
                record(job, "Suspended", "Resumed", "is resumed", holds=False)
                status["startTime"] = timestamp()
            status.setdefault("startTime", timestamp())
            if limit := self.exceeded_limit(job, pods):
                record(job, "Failed", "Failed", f"has reached its {limit}")
                return
            for role, replicas in self.roles(job).items():
                self.reconcile_role(job, role, replicas, pods)
            self.judge(job, pods)

    def adopt_orphans(self, job):
        for item in self.everything("Pod") + self.everything("Service"):
            metadata = item["metadata"]
            if (
                metadata["namespace"] == job["metadata"]["namespace"]
                and label(item, f"{PREFIX}/job-name") == job["metadata"]["name"]
                and not (metadata.get("ownerReferences") or is_deleted(item))
                and not is_deleted(self.api.get(job))  # which may be what has orphaned it
            ):
                metadata["ownerReferences"] = [controlled_by(job)]
                self.api.replace(item)

    def clean_up(self, job, pods, policy):
        for name, pod in pods.items():
            unfinished = pod["status"]["phase"] in ("Pending", "Running")
            if policy == "All" or (policy == "Running" and unfinished):
                self.delete(pod)
                if service := self.children(job, "Service").get(name):
                    self.delete(service)

    def exceeded_limit(self, job, pods):
        policy, status = job["spec"].get("runPolicy", {}), job["status"]
        if (limit := policy.get("backoffLimit")) is not None:
            failed = sum(pod["status"]["phase"] == "Failed" for pod in pods.values())
            known = sum(counts.get("failed", 0) for counts in status["replicaStatuses"].values())
            # Only restarts in place are counted, so replacing pods never uses up a limit above 0.
            if sum(map(restart_count, pods.values())) >= max(limit, 1):
                return "backoff limit"
            if limit == 0 and failed > known:
                return "backoff limit"
        deadline = policy.get("activeDeadlineSeconds")
        if deadline is not None and seconds_since(status["startTime"]) >= deadline:
            return "deadline"
        return None

    def deciding_role(self, job):
        return next((role for role in self.roles(job) if role in self.framework.leaders), "Worker")

    def marks(self, job, role):
        return {
            f"{PREFIX}/job-name": job["metadata"]["name"],
            f"{PREFIX}/operator-name": self.component,
            f"{PREFIX}/replica-type": role.lower(),
        }

    def new_pod(self, job, role, replicas, index):
        labels = self.marks(job, role) | {f"{PREFIX}/replica-index": str(index)}
        if role == self.deciding_role(job) and index == 0:
            labels[f"{PREFIX}/job-role"] = "master"
        name = f"{job['metadata']['name']}-{role.lower()}-{index}"
        policy = replicas["restartPolicy"].replace("ExitCode", "Never")
        pod = from_template(job, "Pod", name, replicas["template"], labels, restartPolicy=policy)
        if self.kind == "PyTorchJob" and role != self.deciding_role(job):
            pod["spec"].setdefault("initContainers", []).append(WAIT_FOR_MASTER)
        return pod

    def new_service(self, job, pod):
        """It has the operator's port and the container's, so one with no name makes it invalid."""
        main = next(c for c in pod["spec"]["containers"] if c["name"] == self.framework.container)
        ports = dict([self.framework.port])
        ports |= {each.get("name", ""): each["containerPort"] for each in main.get("ports", [])}
        name, labels = pod["metadata"]["name"], pod["metadata"]["labels"]
        spec = {"clusterIP": "None", "selector": labels}
        spec["ports"] = [{"name": key, "port": port} for key, port in ports.items()]
        return owned(job, "Service", name, labels, spec=spec)

    def reconcile_role(self, job, role, replicas, pods):
        for index in range(replicas["replicas"]):
            pod = self.new_pod(job, role, replicas, index)
            self.ensure(job, pod, "FailedCreatePod", "Error creating: ")
            self.ensure(job, self.new_service(job, pod), "FailedCreateService", "Error creating: ")
        pods = [p for p in pods.values() if label(p, f"{PREFIX}/replica-type") == role.lower()]
        for pod in pods:
            if int(label(pod, f"{PREFIX}/replica-index")) >= replicas["replicas"]:
                self.delete(pod)
            if pod["status"]["phase"] == "Failed":
                self.handle_failed_pod(job, role, replicas["restartPolicy"], pod)
        counts = collections.Counter(filter(None, map(counter, pods)))
        selector = ",".join(f"{key}={value}" for key, value in self.marks(job, role).items())
        selects = self.kind in ("JAXJob", "PaddleJob", "PyTorchJob")
        job["status"]["replicaStatuses"][role] = present(
            **counts, selector=selector if selects else None
        )

    def handle_failed_pod(self, job, role, policy, pod):
        by_program = any(
            each["name"] == self.framework.container
            and each["state"].get("terminated", {}).get("exitCode", 128) < 128
            for each in pod["status"].get("containerStatuses", [])
        )
        if policy == "ExitCode" and by_program:
            record(job, "Failed", "Failed", f"has a {role} that failed")
        elif policy != "Never":
            self.delete(pod)
            record(job, "Restarting", "Restarting", f"replaces a {role} that failed")

    def has_succeeded(self, job, role, replicas, pods):
        succeeded = job["status"]["replicaStatuses"][role].get("succeeded", 0)
        if role == "Worker" and "elasticPolicy" in job["spec"] and succeeded:
            return True
        if role == "Worker" and self.kind == "TFJob" and not job["spec"].get("successPolicy"):
            first = pods.get(f"{job['metadata']['name']}-worker-0")
            return bool(first) and first["status"]["phase"] == "Succeeded"
        return succeeded == replicas["replicas"]

    def judge(self, job, pods):
        restarting = condition(job, "Restarting")
        for role, replicas in sorted(self.roles(job).items()):
            counts = job["status"]["replicaStatuses"][role]
            if role == self.deciding_role(job):
                if self.has_succeeded(job, role, replicas, pods):
                    record(job, "Succeeded", "Succeeded", "has succeeded")
                    return
                if counts.get("active"):
                    record(job, "Running", "Running", "is running")
            # So a pod that a shrink has ended is no failure.
            is_whole = counts.get("succeeded", 0) + counts.get("active", 0) >= replicas["replicas"]
            if not counts.get("failed") or (self.kind == "PyTorchJob" and is_whole):
                continue
            retried = {
                "TFJob": restarting,
                "XGBoostJob": replicas["restartPolicy"] == "ExitCode",
            }.get(self.kind, replicas["restartPolicy"] != "Never")
            if retried:
                record(job, "Restarting", "Restarting", f"replaces a {role} that failed")
            elif not (role == "Worker" and job["spec"].get("enableDynamicWorker")):
                record(job, "Failed", "Failed", f"has a {role} that failed")
