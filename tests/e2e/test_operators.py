"""Every kind of job, from the manager through a real API server and the kind's operator."""

from dataclasses import dataclass

import pytest

from awkward_jobs import CASES, runtime
from harness import Agent, Cluster, Manager, default_queues, state, url, wait_until

ATTEMPT = "ferry.dev/attempt"
PLENTY = {"cpu": 100, "memory": "1Ti", "gpu": 100, "ephemeral-storage": "1Ti"}


@dataclass
class Site:
    manager: Manager
    cluster: Cluster
    agent: Agent

    def attempts(self, job):
        return self.manager.api.get(f"{url(job)}/details")["attempts"]

    def attempt_id(self, job):
        return self.cluster.api.get(job)["metadata"]["labels"][ATTEMPT]

    def pods(self, attempt):
        return self.cluster.api.list("Pod", labelSelector=f"{ATTEMPT}={attempt}")

    def live_pods(self, attempt):
        return [p for p in self.pods(attempt) if p["status"]["phase"] in ("Pending", "Running")]

    def pods_started(self, job):
        """Of all attempts. Each operator's pods have the job's name in front."""
        names = [pod["metadata"]["name"] for pod in self.cluster.kubelet.started]
        return sum(name.startswith(f"{job['metadata']['name']}-") for name in names)

    def list_starts(self):
        """For the message of a failure: it tells a replaced pod from an attempt too many."""
        facts = [pod["metadata"] for pod in self.cluster.kubelet.started]
        return "\n".join(
            f"{each['creationTimestamp']} {each['name']} {each['labels'].get(ATTEMPT)}"
            for each in facts
        )

    def wait_for_run(self, job):
        """Returns the attempt's ID once the job shows Running and all of its pods run."""
        self.manager.wait_for_state(job, "Running")
        attempt, wanted = self.attempt_id(job), ["Running"] * CASES[job["kind"]].pods
        wait_until(
            lambda: [pod["status"]["phase"] for pod in self.pods(attempt)] == wanted,
            f"the pods of {job['metadata']['name']}",
            explain=lambda: self.attempts(job),
        )
        return attempt

    def finish(self, attempt):
        pods = self.pods(attempt)
        self.cluster.kubelet.finish(p for p in pods if p["spec"]["restartPolicy"] != "Always")

    def end(self, jobs, attempts):
        """Lets each job succeed, deletes those that serve, and waits until nothing runs."""
        for job, attempt in zip(jobs, attempts, strict=True):
            if CASES[job["kind"]].serves:
                assert state(self.manager.api.get(job)) == "Running"
            else:
                self.finish(attempt)
        for job in jobs:
            if not CASES[job["kind"]].serves:
                self.manager.wait_for_state(job, "Succeeded")
        history = {job["kind"]: [each["state"] for each in self.attempts(job)] for job in jobs}
        for job in jobs:
            if CASES[job["kind"]].serves:
                self.manager.api.delete(job)
        for job, attempt in zip(jobs, attempts, strict=True):
            wait_until(lambda a=attempt: not self.live_pods(a), f"{job['kind']}'s pods to end")
        return history

    def hold(self, jobs, value):
        for job in jobs:
            self.manager.api.patch(job, {"metadata": {"annotations": {"ferry.dev/hold": value}}})

    def restart_operator(self, kind, **options):
        self.cluster.stop_operator(kind)
        self.cluster.start_operators(kind, **options)
        return self.cluster.operators[kind]


@pytest.fixture(scope="module")
def site(module_ferry):
    cluster = module_ferry.cluster()
    cluster.add_node("node-0", **PLENTY)
    cluster.start_deployment_controller()
    cluster.start_workloads(*(kind for kind in CASES if kind not in ("Job", "Deployment")))
    manager = module_ferry.manager()
    manager.api.create_all([*default_queues(**PLENTY), runtime()])
    agent = manager.kubernetes_agent("east", cluster, kubeconfig=cluster.chart_kubeconfig("agent"))
    return Site(manager, cluster, agent)


def last_state(kind):
    return "Running" if CASES[kind].serves else "Succeeded"


def test_an_awkward_job_of_each_kind_runs_once_to_its_end(site):
    jobs = site.manager.api.create_all(case.manifest("once") for case in CASES.values())
    history = site.end(jobs, [site.wait_for_run(job) for job in jobs])
    assert history == {kind: [last_state(kind)] for kind in CASES}
    started = {job["kind"]: site.pods_started(job) for job in jobs}
    assert started == {kind: case.pods for kind, case in CASES.items()}, site.list_starts()


def test_an_awkward_job_of_each_kind_is_held_and_resumed(site):
    jobs = site.manager.api.create_all(case.manifest("held") for case in CASES.values())
    attempts = [site.wait_for_run(job) for job in jobs]
    site.hold(jobs, "true")
    for job, attempt in zip(jobs, attempts, strict=True):
        site.manager.wait_for_state(job, "Held")
        assert not site.live_pods(attempt), job["kind"]
    site.hold(jobs, None)
    history = site.end(jobs, [site.wait_for_run(job) for job in jobs])
    assert history == {kind: ["Stopped", last_state(kind)] for kind in CASES}
    started = {job["kind"]: site.pods_started(job) for job in jobs}
    assert started == {kind: 2 * case.pods for kind, case in CASES.items()}, site.list_starts()


@pytest.mark.parametrize(("child", "kind"), [("JobSet", "TrainJob"), ("Job", "RayJob")])
def test_a_job_does_not_take_the_outcome_of_a_finished_namesake_of_its_child(site, child, kind):
    manifest = CASES[kind].manifest("twin")
    earlier = CASES[child].manifest("twin")
    earlier["metadata"]["name"] = manifest["metadata"]["name"]
    earlier = site.manager.api.create(earlier)
    site.end([earlier], [site.wait_for_run(earlier)])
    job = site.manager.api.create(manifest)
    wait_until(lambda: "would take it for its own" in str(site.attempts(job)))
    site.manager.api.delete(earlier)
    assert site.end([job], [site.wait_for_run(job)])[kind][-1] == "Succeeded"


def copy_mirror(site, job, name):
    """As someone on the worker might, to debug it. Its stamp stays."""
    mirror = site.cluster.api.get(job)
    if job["kind"] == "Job":
        del mirror["spec"]["selector"]
        for holder in (mirror, mirror["spec"]["template"]):
            labels = holder["metadata"]["labels"]
            holder["metadata"]["labels"] = {k: v for k, v in labels.items() if "ferry.dev" in k}
    metadata = {key: mirror["metadata"][key] for key in ("namespace", "labels", "annotations")}
    return site.cluster.api.create(mirror | {"metadata": metadata | {"name": name}, "status": {}})


def test_the_pods_of_a_renamed_copy_of_a_mirror_are_left_alone(site):
    # Kubernetes itself mixes up the pods of two Deployments with one selector.
    kinds = [kind for kind in CASES if kind != "Deployment"]
    jobs = site.manager.api.create_all(CASES[kind].manifest("own") for kind in kinds)
    attempts = [site.wait_for_run(job) for job in jobs]
    own = [{pod["metadata"]["name"] for pod in site.pods(attempt)} for attempt in attempts]
    copies = [copy_mirror(site, job, f"{job['metadata']['name']}-2") for job in jobs]

    def others():
        return [
            {pod["metadata"]["uid"] for pod in site.live_pods(attempt) if is_other(pod, names)}
            for attempt, names in zip(attempts, own, strict=True)
        ]

    def is_other(pod, names):
        return pod["metadata"]["name"] not in names and pod["status"]["phase"] == "Running"

    wait_until(lambda: list(map(len, others())) == [CASES[kind].pods for kind in kinds])
    theirs = others()
    site.hold(jobs, "true")
    for job, names in zip(jobs, own, strict=True):
        site.manager.wait_for_state(job, "Held")
        uid = job["metadata"]["uid"]
        shown = site.manager.api.list("Pod", labelSelector=f"ferry.dev/origin-uid={uid}")
        assert {pod["metadata"]["name"] for pod in shown} == names, job["kind"]
    assert others() == theirs
    for job, copy in zip(jobs, copies, strict=True):
        site.cluster.api.delete(copy, propagationPolicy="Background")
        site.manager.api.delete(job)


def test_a_ray_job_that_ends_unseen_is_not_run_again_though_its_operator_deletes_such_jobs(site):
    site.restart_operator("RayJob", delete_finished=True)
    manifest = CASES["RayJob"].manifest("unseen")
    # Nothing here is respelt, so that this shows one fault and no other.
    plain = {"containers": [{"name": "ray", "image": "ray", "resources": {"limits": {"cpu": "1"}}}]}
    groups = [{"groupName": "w", "replicas": 1, "template": {"spec": plain}}]
    ray = {"headGroupSpec": {"template": {"spec": plain}}, "workerGroupSpecs": groups}
    spec = {"entrypoint": "true", "shutdownAfterJobFinishes": True, "rayClusterSpec": ray}
    job = site.manager.api.create(manifest | {"spec": spec})
    attempt = site.wait_for_run(job)

    site.agent.kill()
    site.finish(attempt)
    # A job that is not Ferry's, and ends later, shows that the operator has had its chance.
    witness = site.cluster.api.create(CASES["RayJob"].manifest("witness") | {"spec": spec})
    site.cluster.kubelet.finish(site.cluster.wait_for_pods(witness, 1))
    wait_until(lambda: not site.cluster.api.find(witness))
    site.agent.start()

    wait_until(lambda: site.attempts(job)[0]["state"] not in ("Running", "Stopping"))
    assert [each["state"] for each in site.attempts(job)] == ["Succeeded"]
    wait_until(lambda: not site.live_pods(attempt))
    assert site.pods_started(job) == 3


def test_a_train_job_outlasts_a_denial_from_a_stale_cache_of_runtimes(site):
    trainer = site.restart_operator("TrainJob", cache_seconds=0.5)
    job = site.manager.api.create(CASES["TrainJob"].manifest("stale"))
    assert site.end([job], [site.wait_for_run(job)]) == {"TrainJob": ["Succeeded"]}
    assert trainer.stale_denials > 0


def test_a_train_job_shows_running_though_trainer_counts_no_jobs(site):
    site.restart_operator("TrainJob", release="2.0")
    job = site.manager.api.create(CASES["TrainJob"].manifest("uncounted"))
    attempt = site.wait_for_run(job)
    assert "jobsStatus" not in site.cluster.api.get(job).get("status", {})
    assert site.end([job], [attempt]) == {"TrainJob": ["Succeeded"]}
