"""Stands in for Kubeflow Trainer: a TrainJob and its runtime give a JobSet.

Of the job's settings it applies `trainer` and the torch policy. It leaves out overrides, the
initializers' settings and the other policies.
"""

import time

from . import crds
from .controller import Operator, from_template, has_condition, set_condition
from .go_types import round_trip
from .objects import condition, present
from .stand_in import is_deleted

GROUP = "trainer.kubeflow.org"
CONTROLLER = f"{GROUP}/trainjob-controller"
IN_USE = f"{GROUP}/resource-in-use"
STEP = f"{GROUP}/trainjob-ancestor-step"
KINDS = ("TrainJob", "TrainingRuntime", "ClusterTrainingRuntime")


def runtime_kind(job):
    return job["spec"]["runtimeRef"].get("kind", "ClusterTrainingRuntime")


def apply_trainer(job, policy, stage):
    trainer, spec = job["spec"].get("trainer", {}), stage["template"]["spec"]
    nodes = trainer.get("numNodes", policy.get("numNodes", 1))
    stage["replicas"] = 1
    spec |= {"parallelism": nodes, "completions": nodes}
    for container in spec["template"]["spec"]["containers"]:
        if container["name"] == "node":
            container |= {
                key: trainer[key] for key in ("image", "command", "args") if key in trainer
            }
            container |= present(resources=trainer.get("resourcesPerNode") or None)
            variables = container.get("env", []) + trainer.get("env", [])
            if "torch" in policy and trainer:
                variables.append({"name": "PET_NNODES", "value": str(nodes)})
            container["env"] = list({each["name"]: each for each in variables}.values())


def new_job_set(job, runtime):
    name, suspend = job["metadata"]["name"], job["spec"].get("suspend", False)
    job_set = from_template(job, "JobSet", name, runtime["spec"]["template"], {}, suspend=suspend)
    for stage in job_set["spec"]["replicatedJobs"]:
        if stage["template"].get("metadata", {}).get("labels", {}).get(STEP) == "trainer":
            apply_trainer(job, runtime["spec"].get("mlPolicy", {}), stage)
    return round_trip(job_set)


class Trainer(Operator):
    """Its switches may be changed at any time.

    release: "2.0" writes no jobsStatus, and before "2.3" it ignores managedBy.
    cache_seconds: how long a new runtime stays unknown to the webhook and the controller.
    """

    component = "trainer-trainjob-controller"
    validating_webhook = f"validator.trainjob.{GROUP}"

    def __init__(self, plane, kind, release="2.3", cache_seconds=0):
        super().__init__(plane, kind)
        self.release = release
        self.cache_seconds = cache_seconds
        self.first_sought = {}
        self.stale_denials = 0

    def definitions(self):
        if crds.UPSTREAM.exists():
            return crds.upstream(f"trainer-v{self.release}")
        return [crds.job_kind(GROUP, "v1alpha1", kind) for kind in KINDS]

    def runtime(self, job):
        name, namespace = job["spec"]["runtimeRef"]["name"], job["metadata"]["namespace"]
        return self.api.find(runtime_kind(job), name, namespace)

    def is_cached(self, runtime):
        since = self.first_sought.setdefault(runtime["metadata"]["uid"], time.monotonic())
        return time.monotonic() - since >= self.cache_seconds

    def objections(self, job, old):
        """An update needs the runtime as much as a creation does."""
        runtime = self.runtime(job)
        if not runtime or not self.is_cached(runtime):
            self.stale_denials += bool(runtime)
            name = job["spec"]["runtimeRef"]["name"]
            yield f'spec.runtimeRef: Invalid value: {runtime_kind(job)}.{GROUP} "{name}" not found'

    def step(self):
        super().step()
        used = {
            (job["metadata"]["namespace"], job["spec"]["runtimeRef"]["name"])
            for job in self.everything("TrainJob")
            if runtime_kind(job) == "TrainingRuntime"
        }
        for runtime in self.everything("TrainingRuntime"):
            metadata = runtime["metadata"]
            finalizers = set(metadata.get("finalizers", []))
            if (metadata["namespace"], metadata["name"]) in used:
                wanted = finalizers if is_deleted(runtime) else finalizers | {IN_USE}
            else:
                wanted = finalizers - {IN_USE} if is_deleted(runtime) else finalizers
            if wanted != finalizers:
                self.api.patch(runtime, {"metadata": {"finalizers": sorted(wanted)}})

    def reconcile(self, job):
        foreign = job["spec"].get("managedBy", CONTROLLER) != CONTROLLER
        if is_deleted(job) or (foreign and self.release >= "2.3"):
            return
        suspend = job["spec"].get("suspend", False)
        job_set = self.children(job, "JobSet").get(job["metadata"]["name"])
        if not condition(job, "Complete") and not condition(job, "Failed"):
            if not job_set and (runtime := self.runtime(job)):
                self.create(job, new_job_set(job, runtime), "TrainJobResourcesCreationFailed")
            elif job_set and job_set["spec"].get("suspend", False) != suspend:
                self.api.patch(job_set, {"spec": {"suspend": suspend}})
        if suspend or has_condition(job, "Suspended"):
            set_condition(job, "Suspended", suspend, "Suspended" if suspend else "Resumed")
        if not job_set:
            return
        for theirs, ours in (("Completed", "Complete"), ("Failed", "Failed")):
            if ending := condition(job_set, theirs):
                set_condition(job, ours, True, ending["reason"], ending["message"])
        counters = ("name", "ready", "succeeded", "failed", "active", "suspended")
        if self.release != "2.0" and (
            stages := job_set.get("status", {}).get("replicatedJobsStatus")
        ):
            job["status"]["jobsStatus"] = [{key: each[key] for key in counters} for each in stages]
