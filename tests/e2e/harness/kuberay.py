"""Stands in for KubeRay 1.6: a RayJob gets a RayCluster, and a RayCluster gets pods.

No Ray runs, so a RayJob's program ends as its submitter does, or when the test calls finish().
It leaves out the sidecar and interactive modes, deletion strategies and Redis.
"""

import copy
import secrets

from .controller import (
    CreationRefused,
    Operator,
    from_template,
    is_dns_label,
    label,
    owned,
    set_condition,
)
from .go_types import round_trip
from .objects import condition, present
from .pod_status import has_ended
from .stand_in import is_deleted, seconds_since, timestamp

CONTROLLER = "ray.io/kuberay-operator"
FINALIZER = "ray.io/rayjob-finalizer"
LONGEST_JOB_NAME = 47
JOB_DEFAULTS = {"backoffLimit": 0, "submissionMode": "K8sJobMode", "ttlSecondsAfterFinished": 0}
GROUP_DEFAULTS = {"replicas": 0, "minReplicas": 0, "maxReplicas": 2**31 - 1, "numOfHosts": 1}
PLAIN = ("suspend", "entrypointNumCpus", "entrypointNumGpus", "numOfHosts")
AUTOSCALER = dict.fromkeys(("requests", "limits"), {"cpu": "500m", "memory": "512Mi"})
SUBMITTER = {
    "requests": {"cpu": "500m", "memory": "200Mi"},
    "limits": {"cpu": "1", "memory": "1Gi"},
}
# What one run of a RayJob adds to its status.
RUN = ("jobId", "rayClusterName", "rayClusterStatus", "dashboardURL", "jobStatus", "reason")


def is_ours(item):
    return item["spec"].get("managedBy", CONTROLLER) == CONTROLLER


def random_suffix():
    return secrets.token_hex(3)[:5]


def head_image(cluster_spec):
    return cluster_spec["headGroupSpec"]["template"]["spec"]["containers"][0]["image"]


def group_size(group):
    group = GROUP_DEFAULTS | group
    replicas = min(max(group["replicas"], group["minReplicas"]), group["maxReplicas"])
    return 0 if group.get("suspend") else replicas * group["numOfHosts"]


def new_pod(cluster, group):
    spec, name = cluster["spec"], cluster["metadata"]["name"]
    is_head = "groupName" not in group
    labels = {"ray.io/cluster": name, "ray.io/is-ray-node": "yes"}
    labels["ray.io/node-type"] = "head" if is_head else "worker"
    labels["ray.io/group"] = group.get("groupName", "headgroup")
    role = "head" if is_head else f"{group['groupName']}-worker"
    pod = from_template(
        cluster, "Pod", f"{name}-{role}-{random_suffix()}", group["template"], labels
    )
    if not is_head:
        main = pod["spec"]["containers"][0]
        waiting = {"name": "wait-gcs-ready", "image": main["image"]}
        waiting["resources"] = dict.fromkeys(
            ("requests", "limits"), {"cpu": "200m", "memory": "256Mi"}
        )
        pod["spec"].setdefault("initContainers", []).append(waiting)
    elif spec.get("enableInTreeAutoscaling"):
        resources = spec.get("autoscalerOptions", {}).get("resources", AUTOSCALER)
        sidecar = {"name": "autoscaler", "image": head_image(spec), "resources": resources}
        pod["spec"]["containers"].append(sidecar)
    return pod


class RayClusterController(Operator):
    component = "raycluster-controller"
    selectors = {"Pod": "ray.io/cluster"}

    def reconcile(self, cluster):
        if is_deleted(cluster) or not is_ours(cluster):
            return
        status, pods = cluster["status"], list(self.children(cluster, "Pod").values())
        suspending = cluster["spec"].get("suspend") or condition(cluster, "RayClusterSuspending")
        if suspending:
            for pod in pods:
                self.delete(pod)
        else:
            self.keep_pods(cluster, pods)
        ready = [pod for pod in pods if condition(pod, "Ready")]
        workers = sum(label(pod, "ray.io/node-type") == "worker" for pod in ready)
        desired = sum(map(group_size, cluster["spec"].get("workerGroupSpecs", [])))
        for member, count in (("ready", workers), ("available", workers), ("desired", desired)):
            status.pop(f"{member}WorkerReplicas", None)
            status |= present(**{f"{member}WorkerReplicas": count or None})
        status["observedGeneration"] = cluster["metadata"]["generation"]
        has_head = len(ready) > workers
        reason = "HeadPodRunningAndReady" if has_head else "HeadPodNotFound"
        set_condition(cluster, "HeadPodReady", has_head, reason)
        # Once ready, it stays so until it is suspended, whatever becomes of its pods.
        if suspending and not pods:
            status["state"] = "suspended"
        elif len(ready) == len(pods) == desired + 1:
            status["state"] = "ready"
        provisioned = status.get("state") == "ready"
        reason = "AllPodRunningAndReadyFirstTime" if provisioned else "RayClusterPodsProvisioning"
        set_condition(cluster, "RayClusterProvisioned", provisioned, reason)
        for kind, holds in (("RayClusterSuspending", pods), ("RayClusterSuspended", not pods)):
            set_condition(cluster, kind, bool(suspending and holds), kind)

    def keep_pods(self, cluster, pods):
        """A pod that has ended is deleted, and replaced once it has gone."""
        spec, status = cluster["spec"], cluster["status"]
        for pod in filter(has_ended, pods):
            self.delete(pod)
        for group in (spec["headGroupSpec"], *spec.get("workerGroupSpecs", [])):
            name = group.get("groupName", "headgroup")
            size, role = (group_size(group), "Worker") if "groupName" in group else (1, "Head")
            members = [pod for pod in pods if label(pod, "ray.io/group") == name]
            named = group.get("scaleStrategy", {}).get("workersToDelete", [])
            doomed = [pod for pod in members if pod["metadata"]["name"] in named]
            members = [pod for pod in members if pod not in doomed]
            # With an autoscaler, it never chooses among the workers itself.
            chooses = group.get("suspend") or not spec.get("enableInTreeAutoscaling")
            for pod in doomed + (members[size:] if chooses else []):
                self.delete(pod)
            try:
                for _ in range(size - len(members)):
                    self.create(cluster, new_pod(cluster, group), f"FailedToCreate{role}Pod")
            except CreationRefused as refusal:
                reason = f"FailedCreate{role}Pod"
                set_condition(cluster, "ReplicaFailure", True, reason, str(refusal))
                return
        conditions = status.get("conditions", [])
        status["conditions"] = [each for each in conditions if each["type"] != "ReplicaFailure"]


def as_written_back(job):
    """After the trip through KubeRay's types, and the schema's defaults."""
    spec = JOB_DEFAULTS | round_trip(job["spec"], plain=PLAIN)
    groups = spec.get("rayClusterSpec", {}).get("workerGroupSpecs", [])
    groups[:] = [GROUP_DEFAULTS | {"scaleStrategy": {}} | group for group in groups]
    return copy.deepcopy(job) | {"spec": spec}


def fault(job):
    name, spec = job["metadata"]["name"], job["spec"]
    if len(name) > LONGEST_JOB_NAME or not is_dns_label(name):
        return f"the name must be a DNS label of at most {LONGEST_JOB_NAME} characters"
    if not spec.get("shutdownAfterJobFinishes"):
        if spec.get("suspend"):
            return "suspend needs shutdownAfterJobFinishes"
        if spec.get("ttlSecondsAfterFinished"):
            return "ttlSecondsAfterFinished needs shutdownAfterJobFinishes"
    if "rayClusterSpec" not in spec:
        return "it needs a rayClusterSpec"
    return None


def new_submitter(job):
    spec = job["spec"]
    container = {"name": "ray-job-submitter", "image": head_image(spec["rayClusterSpec"])}
    default = {
        "spec": {"containers": [container | {"resources": SUBMITTER}], "restartPolicy": "Never"}
    }
    template = spec.get("submitterPodTemplate", default)
    retries = spec.get("submitterConfig", {}).get("backoffLimit", 2)
    members = {"backoffLimit": retries, "template": template}
    return owned(job, "Job", job["metadata"]["name"], origin(job), spec=members)


def origin(job):
    name = job["metadata"]["name"]
    return {"ray.io/originated-from-cr-name": name, "ray.io/originated-from-crd": "RayJob"}


class RayJobController(Operator):
    """delete_finished is the operator's setting DELETE_RAYJOB_CR_AFTER_JOB_FINISHES."""

    component = "rayjob-controller"
    selectors = {"Job": "ray.io/originated-from-crd=RayJob"}

    def __init__(self, plane, kind, delete_finished=False):
        super().__init__(plane, kind)
        self.delete_finished = delete_finished
        self.outcomes = {}

    def finish(self, job, outcome="SUCCEEDED"):
        """Ends the program of a RayJob that has no submitter."""
        self.outcomes[self.api.get(job)["status"]["jobId"]] = outcome

    def set_finalizers(self, job, finalizers):
        changed = as_written_back(job)
        changed["metadata"]["finalizers"] = finalizers
        self.api.replace(changed)

    def reconcile(self, job):
        if not is_ours(job):
            return
        status, finalizers = job["status"], job["metadata"].get("finalizers", [])
        stage = status.get("jobDeploymentStatus")
        if is_deleted(job):
            if FINALIZER in finalizers:
                self.set_finalizers(job, [each for each in finalizers if each != FINALIZER])
        elif message := fault(job):
            self.warn(job, "InvalidRayJobSpec", message)
            status |= dict.fromkeys(("jobDeploymentStatus", "reason"), "ValidationFailed")
            status["message"] = message
        elif not stage and FINALIZER not in finalizers:
            self.set_finalizers(job, [*finalizers, FINALIZER])
        elif not stage:
            name = job["metadata"]["name"]
            status["jobId"] = job["spec"].get("jobId") or f"{name}-{random_suffix()}"
            status["rayClusterName"] = f"{name}-{random_suffix()}"
            status |= {"jobDeploymentStatus": "Initializing", "startTime": timestamp()}
            status |= {count: status.get(count, 0) for count in ("succeeded", "failed")}
        elif stage in ("Initializing", "Running"):
            self.advance(job)
        elif stage in ("Suspending", "Retrying"):
            self.dismantle(job)
        elif stage == "Suspended" and not job["spec"].get("suspend"):
            del status["jobDeploymentStatus"]
        elif stage in ("Complete", "Failed"):
            self.shut_down(job)

    def advance(self, job):
        spec, status, metadata = JOB_DEFAULTS | job["spec"], job["status"], job["metadata"]
        if spec.get("suspend"):
            status["jobDeploymentStatus"] = "Suspending"
            return
        if seconds_since(status["startTime"]) >= spec.get("activeDeadlineSeconds", float("inf")):
            self.conclude(job, "DeadlineExceeded")
            return
        marks = metadata.get("labels", {}) | origin(job), metadata.get("annotations")
        wanted = owned(
            job, "RayCluster", status["rayClusterName"], *marks, spec=spec["rayClusterSpec"]
        )
        cluster = self.ensure(job, wanted, "FailedToCreateRayCluster")
        status["rayClusterStatus"] = cluster.get("status", {})
        starting = status["jobDeploymentStatus"] == "Initializing"
        if starting and status["rayClusterStatus"].get("state") != "ready":
            return
        outcome = self.outcomes.get(status["jobId"])
        if spec["submissionMode"] == "K8sJobMode":
            submitter = self.ensure(job, new_submitter(job), "FailedToCreateRayJobSubmitter")
            if condition(submitter, "Complete") or condition(submitter, "Failed"):
                outcome = "SUCCEEDED" if condition(submitter, "Complete") else "FAILED"
        if starting:
            status["jobDeploymentStatus"] = "Running"
            status["dashboardURL"] = f"{status['rayClusterName']}-head-svc.example.test:8265"
            return
        status["jobStatus"] = outcome or "RUNNING"
        if outcome:
            self.conclude(job, "AppFailed" if outcome == "FAILED" else None)

    def conclude(self, job, failure):
        status = job["status"]
        status["failed" if failure else "succeeded"] += 1
        status |= present(reason=failure)
        if failure == "AppFailed" and status["failed"] <= job["spec"].get("backoffLimit", 0):
            status["jobDeploymentStatus"] = "Retrying"
        else:
            status["jobDeploymentStatus"] = "Failed" if failure else "Complete"
            status["endTime"] = timestamp()

    def dismantle(self, job):
        """It waits for the RayCluster and the Job to go, but not for their pods."""
        status = job["status"]
        parts = [*self.children(job, "RayCluster").values(), *self.children(job, "Job").values()]
        for part in parts:
            self.delete(part)
        if not parts:
            for member in RUN:
                status.pop(member, None)
            if status.pop("jobDeploymentStatus") == "Suspending":
                status["jobDeploymentStatus"] = "Suspended"

    def shut_down(self, job):
        spec = JOB_DEFAULTS | job["spec"]
        due = seconds_since(job["status"]["endTime"]) >= spec["ttlSecondsAfterFinished"]
        if spec.get("shutdownAfterJobFinishes") and due:
            for item in (
                [job] if self.delete_finished else self.children(job, "RayCluster").values()
            ):
                self.delete(item)
