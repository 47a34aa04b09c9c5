"""Stands in for MPI Operator 0.8: an MPIJob gets worker pods and a real Job for its launcher.

It has no webhook: an invalid job gets an Event and nothing else. It never replaces a failed worker.
"""

import collections

from .controller import Operator, from_template, is_dns_label, owned
from .objects import condition, present
from .stand_in import is_deleted, timestamp
from .training_operator import COUNTERS, PREFIX, record

CONTROLLER = "kubeflow.org/mpi-operator"
DEFAULTS = {
    "Launcher": {"replicas": 1, "restartPolicy": "OnFailure"},
    "Worker": {"replicas": 0, "restartPolicy": "Never"},
}
LAUNCHER_LIMITS = ("activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished")


def roles(job):
    return {role: DEFAULTS[role] | each for role, each in job["spec"]["mpiReplicaSpecs"].items()}


def faults(job):
    last_worker = max(roles(job).get("Worker", {}).get("replicas", 1) - 1, 0)
    if not is_dns_label(f"{job['metadata']['name']}-worker-{last_worker}"):
        yield "metadata.name: Invalid value: it gives no DNS label"
    if roles(job).get("Launcher", {}).get("replicas") != 1:
        yield "spec.mpiReplicaSpecs[Launcher].replicas: Invalid value: must be 1"
    for role, replicas in roles(job).items():
        if replicas["replicas"] < 1:
            yield f"spec.mpiReplicaSpecs[{role}].replicas: Invalid value: must be at least 1"
        if replicas["restartPolicy"] not in ("Never", "OnFailure"):
            yield f"spec.mpiReplicaSpecs[{role}].restartPolicy: Unsupported value"


def marks(job):
    name = job["metadata"]["name"]
    return {f"{PREFIX}/job-name": name, f"{PREFIX}/operator-name": "mpi-operator"}


def new_pod(job, role, name, labels):
    replicas = roles(job)[role]
    labels = marks(job) | {f"{PREFIX}/job-role": role.lower()} | labels
    spec = {"hostname": name, "subdomain": job["metadata"]["name"]}
    spec["restartPolicy"] = replicas["restartPolicy"]
    return from_template(job, "Pod", name, replicas["template"], labels, **spec)


def new_launcher(job):
    name, policy = f"{job['metadata']['name']}-launcher", job["spec"].get("runPolicy", {})
    pod = new_pod(job, "Launcher", name, {})
    metadata = {member: pod["metadata"].get(member, {}) for member in ("labels", "annotations")}
    spec = {member: policy[member] for member in LAUNCHER_LIMITS if member in policy}
    spec |= {"suspend": policy.get("suspend", False)}
    spec |= {"template": {"metadata": metadata, "spec": pod["spec"]}}
    return owned(job, "Job", name, {"app": job["metadata"]["name"]}, spec=spec)


class MpiOperator(Operator):
    component = "mpi-job-controller"
    selectors = {"Pod": f"{PREFIX}/operator-name=mpi-operator"}

    def reconcile(self, job):
        policy, status = job["spec"].get("runPolicy", {}), job["status"]
        if is_deleted(job) or policy.get("managedBy", CONTROLLER) != CONTROLLER:
            return
        if problems := list(faults(job)):
            self.warn(job, "ValidationError", f"Found validation errors: {', '.join(problems)}")
            return
        record(job, "Created", "Created", "is created")
        if "completionTime" in status:
            self.remove_workers(job, policy.get("cleanPodPolicy", "None"))
            return
        suspended = policy.get("suspend", False)
        launcher = next(iter(self.children(job, "Job").values()), None)
        workers = []
        if not (launcher and (condition(launcher, "Complete") or condition(launcher, "Failed"))):
            self.ensure_companions(job)
            workers = [] if suspended else self.ensure_workers(job)
            waits = job["spec"].get("launcherCreationPolicy") == "WaitForWorkersReady"
            if not waits or all(condition(worker, "Ready") for worker in workers):
                refusal = "MPIJobFailed", "launcher pod created failed: "
                launcher = self.ensure(job, new_launcher(job), *refusal)
        if launcher and launcher["spec"]["suspend"] != suspended:
            self.api.replace(launcher | {"spec": launcher["spec"] | {"suspend": suspended}})
        if suspended:
            self.remove_workers(job, "All")
            record(job, "Suspended", "Suspended", "is suspended")
            record(job, "Running", "Suspended", "is suspended", holds=False)
        elif condition(job, "Suspended"):
            record(job, "Suspended", "Resumed", "is resumed", holds=False)
            status["startTime"] = timestamp()
        else:
            status.setdefault("startTime", timestamp())
        self.judge(job, launcher, workers, suspended)

    def ensure_companions(self, job):
        name = job["metadata"]["name"]
        for companion in (
            owned(job, "Service", name, spec={"clusterIP": "None", "selector": marks(job)}),
            owned(job, "ConfigMap", f"{name}-config"),
            owned(job, "Secret", f"{name}-ssh"),
        ):
            self.ensure(job, companion, "ErrResourceExists")

    def ensure_workers(self, job):
        workers = []
        for index in range(roles(job).get("Worker", {}).get("replicas", 0)):
            name = f"{job['metadata']['name']}-worker-{index}"
            pod = new_pod(job, "Worker", name, {f"{PREFIX}/replica-index": str(index)})
            workers.append(self.ensure(job, pod, "MPIJobFailed", "worker pod created failed: "))
        return workers

    def remove_workers(self, job, policy):
        for pod in self.children(job, "Pod").values():
            unfinished = pod["status"]["phase"] in ("Pending", "Running")
            if policy == "All" or (policy == "Running" and unfinished):
                self.delete(pod)

    def judge(self, job, launcher, workers, suspended):
        phases = [worker["status"]["phase"] for worker in workers]
        counts = dict(collections.Counter(filter(None, map(COUNTERS.get, phases))))
        job["status"]["replicaStatuses"] = {"Worker": counts}
        if not launcher:
            return
        pods = self.children(launcher, "Pod").values()
        running = sum(pod["status"]["phase"] == "Running" for pod in pods)
        done = {name: launcher["status"].get(name) for name in ("succeeded", "failed")}
        job["status"]["replicaStatuses"]["Launcher"] = present(active=running or None, **done)
        if condition(launcher, "Complete"):
            record(job, "Succeeded", "Succeeded", "has succeeded")
        elif failure := condition(launcher, "Failed"):
            record(job, "Failed", "Failed", f"has a launcher that failed: {failure['reason']}")
        elif any(worker["status"].get("reason") == "Evicted" for worker in workers):
            record(job, "Failed", "Evicted", "has a worker that was evicted")
        elif running and not suspended and set(phases) <= {"Running"}:
            record(job, "Running", "Running", "is running")
