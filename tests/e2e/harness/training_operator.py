"""Stands in for Kubeflow's training operator: a PyTorchJob gets pods, and its status from them.

Any failed pod fails the job, as under restartPolicy Never, and pods outlive a finished job.
"""

import collections

from .api import url
from .objects import build, condition
from .stand_in import StandIn, timestamp

PREFIX = "training.kubeflow.org"
OPERATOR = "kubeflow.org/training-operator"
COUNTERS = {"Running": "active", "Succeeded": "succeeded", "Failed": "failed"}


def wanted_pods(job):
    """Yields each role with one of its pods."""
    name = job["metadata"]["name"]
    owner = {"apiVersion": job["apiVersion"], "kind": job["kind"], "name": name}
    owner |= {"uid": job["metadata"]["uid"], "controller": True, "blockOwnerDeletion": True}
    for role, replicas in job["spec"]["pytorchReplicaSpecs"].items():
        template = replicas["template"]
        metadata = template.get("metadata", {})
        for index in range(replicas.get("replicas", 1)):
            labels = metadata.get("labels", {}) | {
                f"{PREFIX}/job-name": name,
                f"{PREFIX}/operator-name": "pytorchjob-controller",
                f"{PREFIX}/replica-type": role.lower(),
                f"{PREFIX}/replica-index": str(index),
            }
            pod = build(
                "Pod",
                f"{name}-{role.lower()}-{index}",
                job["metadata"]["namespace"],
                labels,
                metadata.get("annotations"),
                spec=template["spec"] | {"restartPolicy": "Never"},
            )
            pod["metadata"]["ownerReferences"] = [owner]
            yield role, pod


def with_conditions(job, changes):
    """The job's conditions, with each changed one moved to the end."""
    conditions = list(job.get("status", {}).get("conditions", []))
    for kind, wanted in changes.items():
        if bool(condition(job, kind)) != wanted:
            conditions = [old for old in conditions if old["type"] != kind]
            conditions.append(
                {
                    "type": kind,
                    "status": str(wanted),
                    "reason": f"PyTorchJob{kind}",
                    "message": f"PyTorchJob {job['metadata']['name']}: {kind} is {wanted}.",
                    "lastUpdateTime": timestamp(),
                    "lastTransitionTime": timestamp(),
                }
            )
    return conditions


def next_status(job, phases, suspended):
    """`phases` has the list of its pods' phases for each role."""
    deciding = phases.get("Master") or phases["Worker"]
    failed = any("Failed" in each for each in phases.values())
    succeeded = not failed and set(deciding) == {"Succeeded"}
    running = "Running" in deciding and not (failed or suspended)
    changes = {"Created": True, "Suspended": suspended, "Running": running}
    changes |= {"Succeeded": succeeded, "Failed": failed}
    status = {"startTime": timestamp()} | job.get("status", {})
    status["conditions"] = with_conditions(job, changes)
    status["replicaStatuses"] = {
        role: dict(collections.Counter(COUNTERS[phase] for phase in each if phase in COUNTERS))
        for role, each in phases.items()
    }
    if succeeded or failed:
        status["completionTime"] = timestamp()
    return status


class TrainingOperator(StandIn):
    def step(self):
        pods = {
            (owner["uid"], pod["metadata"]["name"]): pod
            for pod in self.api.list("Pod", None, labelSelector=f"{PREFIX}/job-name")
            for owner in pod["metadata"].get("ownerReferences", [])
        }
        for job in self.api.list("PyTorchJob", None):
            ours = job["spec"].get("runPolicy", {}).get("managedBy", OPERATOR) == OPERATOR
            ended = condition(job, "Succeeded") or condition(job, "Failed")
            if ours and not ended and "deletionTimestamp" not in job["metadata"]:
                self.reconcile(job, pods)

    def reconcile(self, job, pods):
        suspended = job["spec"].get("runPolicy", {}).get("suspend", False)
        phases = collections.defaultdict(list)
        for role, wanted in wanted_pods(job):
            pod = pods.get((job["metadata"]["uid"], wanted["metadata"]["name"]))
            live = pod and "deletionTimestamp" not in pod["metadata"]
            if suspended and live:
                self.api.delete(pod)
            elif not suspended and not pod:
                self.api.create(wanted)
            phases[role].append(pod["status"]["phase"] if live and not suspended else "Pending")
        status = next_status(job, phases, suspended)
        if status != job.get("status"):
            path = f"{url(job)}/status"
            self.api.call("PUT", path, job | {"status": status})
