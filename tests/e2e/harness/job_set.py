"""Stands in for JobSet 0.12: a JobSet gets real Jobs, for the real Job controller, and claims.

It leaves out exclusive placement and whatever is behind a feature gate.
"""

import copy
import hashlib
import re

from .api import url
from .controller import (
    Operator,
    from_template,
    has_condition,
    is_dns_label,
    label,
    owned,
    set_condition,
)
from .go_types import round_trip
from .objects import condition
from .stand_in import is_deleted, seconds_since

PREFIX = "jobset.sigs.k8s.io"
CONTROLLER = f"{PREFIX}/jobset-controller"
STAGE = f"{PREFIX}/replicatedjob-name"
RESTARTS = f"{PREFIX}/restart-attempt"
# What may change in a pod template while the JobSet is suspended.
STEERING = {
    "metadata": ("labels", "annotations"),
    "spec": ("nodeSelector", "tolerations", "schedulingGates"),
}


def pod_template(stage):
    return stage["template"]["spec"]["template"]


def mounts(stage, volume):
    spec = pod_template(stage)["spec"]
    containers = spec["containers"] + spec.get("initContainers", [])
    return any(m["name"] == volume for each in containers for m in each.get("volumeMounts", []))


def claims(job_set):
    """Yields the name of each claim, its template, and whether it outlives the JobSet."""
    for policy in job_set["spec"].get("volumeClaimPolicies", []):
        retained = policy["retentionPolicy"].get("whenDeleted") == "Retain"
        for template in policy.get("templates", []):
            name = f"{template['metadata']['name']}-{job_set['metadata']['name']}"
            yield name, template, retained


def subdomain(job_set):
    network = job_set["spec"]["network"]
    return network["enableDNSHostnames"] and (
        network.get("subdomain") or job_set["metadata"]["name"]
    )


def child_job(job_set, stage, index):
    metadata, stages = job_set["metadata"], job_set["spec"]["replicatedJobs"]
    name = f"{metadata['name']}-{stage['name']}-{index}"
    marks = {
        "jobset-name": metadata["name"],
        "jobset-uid": metadata["uid"],
        "replicatedjob-name": stage["name"],
        "replicatedjob-replicas": stage["replicas"],
        "restart-attempt": job_set["status"].get("restarts", 0),
        "global-replicas": sum(each["replicas"] for each in stages),
        "job-index": index,
        "job-global-index": index + sum(e["replicas"] for e in stages[: stages.index(stage)]),
        "job-key": hashlib.sha1(f"{metadata['namespace']}/{name}".encode()).hexdigest(),
    }
    marks = {f"{PREFIX}/{key}": str(value) for key, value in marks.items()}
    suspend = job_set["spec"].get("suspend", False)
    job = from_template(job_set, "Job", name, stage["template"], {}, suspend=suspend)
    pod = job["spec"]["template"]
    for marked in (job["metadata"], pod["metadata"]):
        for member in ("labels", "annotations"):
            marked[member] = marked.get(member, {}) | marks
    if subdomain(job_set):
        pod["spec"]["subdomain"] = subdomain(job_set)
    for claim, template, _ in claims(job_set):
        if mounts(stage, volume := template["metadata"]["name"]):
            source = {"name": volume, "persistentVolumeClaim": {"claimName": claim}}
            pod["spec"].setdefault("volumes", []).append(source)
    return job


def is_active(job):
    return not condition(job, "Complete") and not condition(job, "Failed")


def is_ready(job):
    spec, status = job["spec"], job["status"]
    needed = min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
    return status.get("succeeded", 0) + status.get("ready", 0) >= needed


def tally(stage, jobs):
    jobs = [job for job in jobs if label(job, STAGE) == stage["name"]]
    active = list(filter(is_active, jobs))
    return {
        "name": stage["name"],
        "active": sum(job["status"].get("active", 0) > 0 for job in active),
        "ready": sum(map(is_ready, active)),
        "suspended": sum(job["spec"]["suspend"] for job in active),
        "succeeded": sum(bool(condition(job, "Complete")) for job in jobs),
        "failed": sum(bool(condition(job, "Failed")) for job in jobs),
    }


def has_reached(job_set, name, milestone):
    """Whether all of a stage's Jobs are "Ready", or "Complete"."""
    stage = next(each for each in job_set["spec"]["replicatedJobs"] if each["name"] == name)
    counts = next(e for e in job_set["status"]["replicatedJobsStatus"] if e["name"] == name)
    counted = ("succeeded",) if milestone == "Complete" else ("succeeded", "failed", "ready")
    return sum(counts[each] for each in counted) == stage["replicas"]


def clear(job_set, kind, reason, message):
    """A condition that was never true is not written."""
    if has_condition(job_set, kind):
        set_condition(job_set, kind, False, reason, message)


def conclude(job_set, outcome, reason, message):
    set_condition(job_set, outcome, True, reason, message)
    clear(job_set, "RestartingJobSet", f"JobSet{outcome}", message)
    job_set["status"]["terminalState"] = outcome


def applies(rule, job):
    failure = condition(job, "Failed")
    patterns = rule.get("onJobFailureMessagePatterns") or [""]
    return (
        failure["reason"] in (rule.get("onJobFailureReasons") or [failure["reason"]])
        and label(job, STAGE) in (rule.get("targetReplicatedJobs") or [label(job, STAGE)])
        and any(re.search(pattern, failure["message"]) for pattern in patterns)
    )


def handle_failure(job_set, failed):
    policy, status = job_set["spec"].get("failurePolicy"), job_set["status"]
    failed.sort(key=lambda job: condition(job, "Failed")["lastTransitionTime"])
    rules = [*(policy or {}).get("rules", []), {"action": "RestartJobSet"}]
    rule, job = next((rule, job) for rule in rules for job in failed if applies(rule, job))
    culprit = f"(first failed job: {job['metadata']['name']})"
    counts, counted = rule["action"] == "RestartJobSet", status.get("restartsCountTowardsMax", 0)
    if policy is None:
        conclude(job_set, "Failed", "FailedJobs", f"a Job failed {culprit}")
    elif rule["action"] == "FailJobSet":
        conclude(job_set, "Failed", "FailJobSetFailurePolicyAction", f"a rule applies {culprit}")
    elif counts and counted >= policy.get("maxRestarts", 0):
        conclude(job_set, "Failed", "ReachedMaxRestarts", f"no restart is left {culprit}")
    else:
        status["restarts"] += 1
        if counts:
            status["restartsCountTowardsMax"] = counted + 1
        reason = f"FailurePolicy_{rule['name']}" if "name" in rule else "DefaultFailurePolicy"
        set_condition(job_set, "RestartingJobSet", True, reason, f"restarting {culprit}")


def has_succeeded(job_set, jobs):
    policy, stages = job_set["spec"]["successPolicy"], job_set["spec"]["replicatedJobs"]
    targets = policy.get("targetReplicatedJobs") or [stage["name"] for stage in stages]
    complete = [label(job, STAGE) for job in jobs if condition(job, "Complete")]
    everything = sum(stage["replicas"] for stage in stages if stage["name"] in targets)
    needed = 1 if policy["operator"] == "Any" else everything
    return bool(complete) and sum(name in targets for name in complete) >= needed


def fixed_part(job_set, suspended):
    stages = round_trip(job_set["spec"]["replicatedJobs"])
    for stage in stages if suspended else ():
        for part, members in STEERING.items():
            for member in members:
                pod_template(stage)[part].pop(member, None)
    return stages


class JobSetController(Operator):
    component = "jobset"
    mutating_webhook = "mjobset.kb.io"
    validating_webhook = "vjobset.kb.io"

    def with_defaults(self, job_set):
        job_set = round_trip(job_set, omit=False)
        spec = job_set["spec"]
        spec.setdefault("successPolicy", {"operator": "All"})
        spec.setdefault("startupPolicy", {"startupPolicyOrder": "AnyOrder"})
        network = {"enableDNSHostnames": True, "publishNotReadyAddresses": True}
        spec["network"] = network | spec.get("network", {})
        for stage in spec["replicatedJobs"]:
            stage.setdefault("replicas", 1)
            stage.setdefault("groupName", "default")
            stage["template"]["spec"].setdefault("completionMode", "Indexed")
            pod_template(stage)["spec"].setdefault("restartPolicy", "OnFailure")
        for index, rule in enumerate(spec.get("failurePolicy", {}).get("rules", [])):
            rule["name"] = rule.get("name") or f"failurePolicyRule{index}"
        for policy in spec.get("volumeClaimPolicies", []):
            policy.setdefault("retentionPolicy", {}).setdefault("whenDeleted", "Delete")
        return job_set

    def denial(self, job_set, objections):
        name = job_set["metadata"]["name"]
        message = f'JobSet.jobset.x-k8s.io "{name}" is invalid: {objections}'
        details = {"name": name, "group": "jobset.x-k8s.io", "kind": "JobSet"}
        details["causes"] = [{"reason": "FieldValueInvalid", "message": objections}]
        return {"code": 422, "reason": "Invalid", "message": message, "details": details}

    def objections(self, job_set, old):
        spec = job_set["spec"]
        if old:
            suspended = spec.get("suspend") or old["spec"].get("suspend")
            if fixed_part(job_set, suspended) != fixed_part(old, suspended):
                yield "spec.replicatedJobs: Invalid value: field is immutable"
            if spec.get("managedBy") != old["spec"].get("managedBy"):
                yield "spec.managedBy: Invalid value: field is immutable"
            return
        earlier = []
        for index, stage in enumerate(spec["replicatedJobs"]):
            name = f"{job_set['metadata']['name']}-{stage['name']}-{stage['replicas'] - 1}"
            job = stage["template"]["spec"]
            if job["completionMode"] == "Indexed" and "completions" in job:
                name += f"-{job['completions'] - 1}-xxxxx"
            if not is_dns_label(name):
                yield f"spec.replicatedJobs[{index}].name: Invalid value: {name} is no DNS label"
            for dependency in stage.get("dependsOn", []):
                if dependency["name"] not in earlier:
                    yield f"{stage['name']} depends on {dependency['name']}, which is not before it"
            earlier.append(stage["name"])
        for policy in (spec["successPolicy"], *spec.get("failurePolicy", {}).get("rules", [])):
            for name in set(policy.get("targetReplicatedJobs", [])) - set(earlier):
                yield f"a policy names {name}, which is not in spec.replicatedJobs"
        yield from self.objections_to_claims(job_set)

    def objections_to_claims(self, job_set):
        stages, namespace = job_set["spec"]["replicatedJobs"], job_set["metadata"]["namespace"]
        volumes = [v["name"] for s in stages for v in pod_template(s)["spec"].get("volumes", [])]
        for name, template, retained in claims(job_set):
            volume = template["metadata"]["name"]
            if volume in volumes:
                yield f"spec.replicatedJobs: the volume {volume} has a claim template's name"
            if not any(mounts(stage, volume) for stage in stages):
                yield f"spec.replicatedJobs: no container mounts {volume}"
            existing = self.api.find("PersistentVolumeClaim", name, namespace)
            # Defaults and binding add to a claim's spec, so it differs from its own template.
            if existing and existing["spec"] != round_trip(template["spec"]):
                yield f"spec.volumeClaimPolicies: the spec differs from the existing PVC {name}"
            if existing and not retained:
                yield f"spec.volumeClaimPolicies: the existing PVC {name} needs the policy Retain"

    def reconcile(self, job_set):
        spec, status = job_set["spec"], job_set["status"]
        if is_deleted(job_set) or spec.get("managedBy", CONTROLLER) != CONTROLLER:
            return
        restarts = status.setdefault("restarts", 0)
        everything = self.children(job_set, "Job").values()
        jobs = [job for job in everything if int(label(job, RESTARTS)) == restarts]
        outdated = [job for job in everything if job not in jobs]
        status["replicatedJobsStatus"] = [tally(stage, jobs) for stage in spec["replicatedJobs"]]
        ending = condition(job_set, "Completed") or condition(job_set, "Failed")
        for job in filter(is_active, jobs) if ending else outdated:
            self.delete(job, propagationPolicy="Foreground")
        if ending:
            ttl = spec.get("ttlSecondsAfterFinished")
            if ttl is not None and seconds_since(ending["lastTransitionTime"]) >= ttl:
                self.delete(job_set, propagationPolicy="Foreground")
        elif failed := [job for job in jobs if condition(job, "Failed")]:
            handle_failure(job_set, failed)
        elif has_succeeded(job_set, jobs):
            conclude(job_set, "Completed", "AllJobsCompleted", "the Jobs have completed")
        else:
            self.create_service_and_claims(job_set)
            blocking = spec.get("failurePolicy", {}).get("restartStrategy") == "BlockingRecreate"
            if not (blocking and outdated):
                self.start_stages(job_set)
            self.follow_suspension(job_set, jobs)

    def create_service_and_claims(self, job_set):
        namespace = job_set["metadata"]["namespace"]
        mark = {f"{PREFIX}/jobset-name": job_set["metadata"]["name"]}
        if (name := subdomain(job_set)) and not self.api.find("Service", name, namespace):
            service = owned(job_set, "Service", name, spec={"clusterIP": "None", "selector": mark})
            self.create(job_set, service, "HeadlessServiceCreationFailed")
        for name, template, retained in claims(job_set):
            if not self.api.find("PersistentVolumeClaim", name, namespace):
                claim = from_template(job_set, "PersistentVolumeClaim", name, template, mark)
                if retained:
                    del claim["metadata"]["ownerReferences"]
                self.create(job_set, claim, "PVCCreationFailed")

    def start_stages(self, job_set):
        """A suspended JobSet gets its Jobs too, suspended, and regardless of the startup order."""
        spec = job_set["spec"]
        suspended = spec.get("suspend", False)
        in_order = spec["startupPolicy"]["startupPolicyOrder"] == "InOrder" and not suspended
        for stage in spec["replicatedJobs"]:
            if not all(
                has_reached(job_set, d["name"], d["status"]) for d in stage.get("dependsOn", [])
            ):
                continue
            if in_order and has_reached(job_set, stage["name"], "Ready"):
                continue
            for index in range(stage["replicas"]):
                job = self.ensure(job_set, child_job(job_set, stage, index), "JobCreationFailed")
                if job["spec"]["suspend"] and not suspended and is_active(job):
                    self.resume(job, stage)
            if in_order:
                set_condition(
                    job_set, "StartupPolicyInProgress", True, "InOrderStartupPolicyInProgress"
                )
                clear(job_set, "StartupPolicyCompleted", "InOrderStartupPolicyCompleted", "")
                return
        if in_order:
            clear(job_set, "StartupPolicyInProgress", "InOrderStartupPolicyInProgress", "")
            set_condition(job_set, "StartupPolicyCompleted", True, "InOrderStartupPolicyCompleted")

    def resume(self, job, stage):
        if "startTime" in job["status"]:
            del job["status"]["startTime"]
            job = self.api.call("PUT", f"{url(job)}/status", job)
        template = copy.deepcopy(job["spec"]["template"])
        for part, members in STEERING.items():
            for member in pod_template(stage)[part].keys() & members:
                wanted = pod_template(stage)[part][member]
                present = template[part].get(member, type(wanted)())
                if isinstance(wanted, dict):
                    template[part][member] = present | wanted
                else:
                    template[part][member] = present + [e for e in wanted if e not in present]
        self.api.replace(job | {"spec": job["spec"] | {"suspend": False, "template": template}})

    def follow_suspension(self, job_set, jobs):
        stages = job_set["spec"]["replicatedJobs"]
        if job_set["spec"].get("suspend"):
            for job in filter(is_active, jobs):
                if not job["spec"]["suspend"]:
                    self.api.replace(job | {"spec": job["spec"] | {"suspend": True}})
            set_condition(job_set, "Suspended", True, "SuspendedJobs", "the Jobs are suspended")
            clear(job_set, "RestartingJobSet", "JobSetSuspended", "the Jobs are suspended")
        else:
            clear(job_set, "Suspended", "ResumeJobs", "the Jobs are resumed")
            if all(has_reached(job_set, stage["name"], "Ready") for stage in stages):
                clear(job_set, "RestartingJobSet", "JobsReady", "the Jobs are ready")
