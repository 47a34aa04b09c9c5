"""What a stop keeps on a Kubernetes worker, and what a worker's denials come to."""

import re

import pytest

from harness import (
    ApiError,
    batch_job,
    condition,
    default_queues,
    job_set,
    pytorch_job,
    stage,
    state,
    stays,
    url,
    wait_until,
)

INDEX = "batch.kubernetes.io/job-completion-index"
STAGE = "jobset.sigs.k8s.io/replicatedjob-name"
AGENT = "system:serviceaccount:ferry-agent:ferry-agent"
INDEXED = {"completionMode": "Indexed", "parallelism": 2, "completions": 4}


class Site:
    def __init__(self, ferry):
        self.manager = ferry.manager("--keep-mirrors", "1s")
        self.manager.api.create_all(default_queues())
        self.cluster = ferry.cluster()
        self.cluster.add_node("node-0")
        self.cluster.start_workloads("JobSet", stop_exit_code=0, last_words="saved\n")
        self.cluster.start_storage()
        self.kubelet = self.cluster.kubelet
        kubeconfig = self.cluster.chart_kubeconfig("agent")
        self.agent = self.manager.kubernetes_agent("east", self.cluster, kubeconfig=kubeconfig)

    def attempts(self, job):
        return self.manager.api.get(f"{url(job)}/details")["attempts"]

    def hold(self, job):
        self.manager.ferry("suspend", job["metadata"]["name"])
        self.manager.wait_for_state(job, "Held")

    def resume(self, job):
        """Returns a function that lists a label of each pod that has been started since."""
        before = len(self.kubelet.started)
        self.manager.ferry("resume", job["metadata"]["name"])
        return lambda label: sorted(
            pod["metadata"]["labels"][label] for pod in self.kubelet.started[before:]
        )

    def finish(self, job, count, index=None):
        """Waits until `count` pods run, and ends them all, or those with this index."""
        pods = self.cluster.wait_for_pods(job, count)
        self.kubelet.finish(p for p in pods if index in (None, p["metadata"]["labels"].get(INDEX)))

    def claim(self, name):
        claim = self.cluster.api.find("PersistentVolumeClaim", name, "default")
        return claim and "deletionTimestamp" not in claim["metadata"] and claim["metadata"]["uid"]


@pytest.fixture(scope="module")
def shared_site(module_ferry):
    return Site(module_ferry)


@pytest.fixture
def site(shared_site):
    yield shared_site
    for kind in ("Job", "JobSet", "PyTorchJob"):
        for job in shared_site.manager.api.list(kind):
            shared_site.manager.api.delete(job)


def test_the_end_of_each_pods_log_outlives_a_stop(site):
    job = site.manager.api.create(batch_job("talker", pods=20, cpu="10m"))
    pods = site.cluster.wait_for_pods(job, 20)
    for pod in pods:
        steps = "".join(f"step {number}\n" for number in range(300))
        site.kubelet.write_log(pod, f"{steps}{pod['metadata']['name']} ✓\n")
    site.manager.wait_for_state(job, "Running")
    site.hold(job)
    assert not site.cluster.pods(job)
    site.manager.restart()
    site.agent.wait_until_ready()

    log = site.manager.ferry("logs", "talker", "--attempt", "1", "--no-prefix").stdout
    assert all(f"step 299\n{pod['metadata']['name']} ✓\nsaved\n" in log for pod in pods)
    name = pods[0]["metadata"]["name"]
    assert site.manager.kubectl("logs", name, "--tail", "1").stdout == "saved\n"


def test_the_logs_of_pods_that_the_workers_own_deadline_deletes_are_kept(site):
    """More pods than the manager would read as failed ones."""
    job = site.manager.api.create(batch_job("overdue", pods=18, cpu="10m"))
    pods = site.cluster.wait_for_pods(job, 18)
    site.kubelet.stop_seconds = 2
    try:
        site.cluster.api.patch(job, {"spec": {"activeDeadlineSeconds": 1}})
        site.manager.wait_for_state(job, "Failed")
        wait_until(lambda: "endedAt" in site.attempts(job)[0])
    finally:
        site.kubelet.stop_seconds = 0
    log = site.manager.ferry("logs", "overdue").stdout
    assert all(re.search(f"{pod['metadata']['name'][-5:]}.*saved", log) for pod in pods), log


def test_a_stop_keeps_the_log_of_the_training_container_wherever_it_is_listed(site):
    job = pytorch_job("second", workers=0)
    containers = job["spec"]["pytorchReplicaSpecs"]["Master"]["template"]["spec"]["containers"]
    containers.insert(0, {"name": "proxy", "image": "example.test/proxy:1"})
    (pod,) = site.cluster.wait_for_pods(site.manager.api.create(job), 1)
    site.kubelet.write_log(pod, "loss 0.1\n", "pytorch")
    site.manager.wait_for_state(job, "Running")
    site.hold(job)
    assert "loss 0.1" in site.manager.ferry("logs", "second", "--attempt", "1").stdout


def test_the_logs_of_a_failed_jobs_other_ranks_stay(site):
    job = site.manager.api.create(pytorch_job("crashed", workers=2))
    *_, culprit = site.cluster.wait_for_pods(job, 3)
    site.manager.wait_for_state(job, "Running")
    site.kubelet.stop_seconds, site.kubelet.stop_exit_code = 1, 143
    try:
        site.kubelet.finish([culprit], 3)
        wait_until(lambda: "endedAt" in site.attempts(job)[0])
    finally:
        site.kubelet.stop_seconds, site.kubelet.stop_exit_code = 0, 0
    # Longer than the manager goes on trying to read them itself.
    stays(lambda: site.manager.ferry("logs", "crashed").stdout.count("saved") == 2, seconds=6)


def test_a_clean_pod_policy_of_all_costs_no_log(site):
    job = site.manager.api.create(pytorch_job("tidy", run_policy={"cleanPodPolicy": "All"}))
    master, worker = site.cluster.wait_for_pods(job, 2)
    site.agent.kill()
    site.kubelet.finish([master])
    wait_until(lambda: not site.cluster.api.find(worker))
    assert site.cluster.api.find(master)
    site.agent.start().wait_until_ready()
    site.manager.wait_for_state(job, "Succeeded")


def test_a_rank_that_is_still_starting_when_its_master_succeeds_gets_to_finish(site):
    site.kubelet.run_pods = False
    try:
        job = site.manager.api.create(pytorch_job("late"))
        wait_until(lambda: sum("nodeName" in pod["spec"] for pod in site.cluster.pods(job)) == 2)
        master, worker = site.cluster.pods(job)
        site.kubelet.run_pod(master)
        site.kubelet.finish([master])
        site.manager.wait_for_state(job, "Succeeded")
        stays(lambda: len(site.cluster.pods(job)) == 2, seconds=2)
    finally:
        site.kubelet.run_pods = True
    assert worker["metadata"]["name"] in site.manager.ferry("why", "late").stdout
    site.kubelet.run_pod(worker)
    site.kubelet.finish([worker])
    wait_until(lambda: "endedAt" in site.attempts(job)[0])
    assert [pod["state"] for pod in site.attempts(job)[0]["pods"]] == ["Succeeded"] * 2


def test_a_stop_that_arrives_after_the_success_spares_the_late_rank(site):
    job = site.manager.api.create(pytorch_job("raced"))
    master, worker = site.cluster.wait_for_pods(job, 2)
    site.manager.wait_for_state(job, "Running")
    site.agent.kill()
    site.manager.ferry("suspend", "raced")
    site.kubelet.finish([master])
    wait_until(lambda: condition(site.cluster.api.get(job), "Succeeded"))
    site.agent.start().wait_until_ready()
    site.manager.wait_for_state(job, "Succeeded")
    stays(lambda: site.cluster.api.find(worker), seconds=2)
    site.kubelet.finish([worker])
    wait_until(lambda: "endedAt" in site.attempts(job)[0])


def test_an_indexed_job_runs_only_its_unfinished_indexes_again(site):
    job = site.manager.api.create(batch_job("sweep", spec=INDEXED))
    site.finish(job, 2, index="1")
    site.cluster.wait_for_pods(job, 1, "Succeeded")
    site.cluster.wait_for_pods(job, 2)
    site.hold(job)

    started = site.resume(job)
    site.finish(job, 2)
    wait_until(lambda: "3" in started(INDEX))
    site.finish(job, 1)
    status = site.manager.wait_for_state(job, "Succeeded")["status"]
    assert started(INDEX) == ["0", "2", "3"]
    assert (status["succeeded"], status["completedIndexes"]) == (4, "0-3")
    assert len(site.attempts(job)) == 2


def test_a_job_that_is_not_indexed_makes_up_only_its_missing_completions(site):
    job = site.manager.api.create(batch_job("counted", spec={"completions": 2}))
    site.finish(job, 1)
    wait_until(lambda: site.manager.api.get(job)["status"].get("succeeded") == 1)
    site.hold(job)
    started = site.resume(job)
    site.finish(job, 1)
    site.manager.wait_for_state(job, "Succeeded")
    assert started("job-name") == ["counted"]


def test_a_job_set_runs_only_its_unfinished_stages_and_indexes_again(site):
    """Without dependsOn, which older JobSet controllers lack."""
    job = site.manager.api.create(job_set("side", stage("fetch"), stage("train", pods=2)))
    site.finish(job, 3, index="0")
    site.cluster.wait_for_pods(job, 2, "Succeeded")
    site.hold(job)
    started = site.resume(job)
    site.finish(job, 1)
    site.manager.wait_for_state(job, "Succeeded")
    assert (started(STAGE), started(INDEX)) == (["train"], ["1"])


def test_an_agent_whose_role_lacks_the_right_runs_all_again_and_says_so(site):
    job = site.manager.api.create(batch_job("unmarked", spec=INDEXED))
    site.finish(job, 2, index="0")
    site.cluster.wait_for_pods(job, 1, "Succeeded")
    site.hold(job)
    role = site.cluster.api.get("Role", "ferry-agent", "default")
    fewer = [rule for rule in role["rules"] if rule["resources"] != ["jobs/status"]]
    site.cluster.api.patch(role, {"rules": fewer})
    question = "auth", "can-i", "patch", "jobs", "--subresource=status", "--as", AGENT
    wait_until(lambda: site.cluster.kubectl(*question, check=False).returncode)
    try:
        started = site.resume(job)
        wait_until(lambda: started(INDEX) == ["0", "1"])
        assert "indexes and stages run again" in site.manager.ferry("why", "unmarked").stdout
    finally:
        site.cluster.api.patch(role, {"rules": role["rules"]})
        wait_until(lambda: not site.cluster.kubectl(*question, check=False).returncode)


def with_claim(name, policy):
    wanted = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = {
        "templates": [{"metadata": {"name": "out"}, "spec": wanted}],
        "retentionPolicy": {"whenDeleted": policy},
    }
    stages = stage("fetch", mounts=["out"]), stage("train", after="fetch", mounts=["out"])
    return job_set(name, *stages, spec={"volumeClaimPolicies": [claims]})


@pytest.fixture
def depends_on(site):
    definition = site.cluster.api.get("CustomResourceDefinition", "jobsets.jobset.x-k8s.io")
    # The stand-in's CRD has no schema, and so drops nothing.
    if "replicatedJobs" in str(definition) and "dependsOn" not in str(definition):
        pytest.skip("the JobSet in FERRY_OPERATORS has no dependsOn")


@pytest.mark.usefixtures("depends_on")
@pytest.mark.parametrize("policy", ["Delete", "Retain"])
def test_a_job_sets_claim_and_first_stage_outlive_a_stop_and_the_mirror(site, policy):
    name = policy.lower()
    job = site.manager.api.create(with_claim(name, policy))
    site.finish(job, 1)
    wait_until(lambda: site.kubelet.started[-1]["metadata"]["labels"][STAGE] == "train")
    claim = site.claim(f"out-{name}")
    assert claim
    site.hold(job)

    started = site.resume(job)
    site.finish(job, 1)
    site.manager.wait_for_state(job, "Succeeded")
    assert started(STAGE) == ["train"]
    volumes = site.kubelet.started[-1]["spec"]["volumes"]
    assert {"name": "out", "persistentVolumeClaim": {"claimName": f"out-{name}"}} in volumes
    wait_until(lambda: not site.cluster.api.find(job))
    stays(lambda: site.claim(f"out-{name}") == claim)

    site.agent.restart()
    site.manager.api.delete(job)
    wait_until(lambda: not site.manager.query(f"SELECT 1 FROM attempts WHERE name = '{name}'"))
    if policy == "Retain":
        stays(lambda: site.claim(f"out-{name}") == claim)
    else:
        wait_until(lambda: not site.claim(f"out-{name}"))


@pytest.mark.usefixtures("depends_on")
def test_a_stage_whose_claim_was_deleted_runs_again_and_delete_cannot_become_retain(site):
    job = site.manager.api.create(with_claim("emptied", "Delete"))
    site.finish(job, 1)
    wait_until(lambda: site.kubelet.started[-1]["metadata"]["labels"][STAGE] == "train")
    site.hold(job)
    retained = with_claim("emptied", "Retain")["spec"]["volumeClaimPolicies"]
    with pytest.raises(ApiError, match="out-emptied was made to go with the job"):
        site.manager.api.patch(job, {"spec": {"volumeClaimPolicies": retained}})

    site.cluster.api.delete("PersistentVolumeClaim", "out-emptied", "default")
    started = site.resume(job)
    site.cluster.wait_for_pods(job, 1)
    assert started(STAGE) == ["fetch"]
    _, refused, afresh = site.attempts(job)
    assert "out-emptied has gone" in refused["message"] and "skipped" not in afresh["placement"]


@pytest.mark.usefixtures("depends_on")
def test_a_claim_that_is_added_for_a_later_stage_costs_no_finished_one(site):
    job = site.manager.api.create(with_claim("grown", "Delete"))
    site.finish(job, 1)
    wait_until(lambda: site.kubelet.started[-1]["metadata"]["labels"][STAGE] == "train")
    site.hold(job)
    spec = with_claim("grown", "Delete")["spec"]
    templates = spec["volumeClaimPolicies"][0]["templates"]
    templates.append(templates[0] | {"metadata": {"name": "scratch"}})
    spec["replicatedJobs"][1] = stage("train", after="fetch", mounts=["out", "scratch"])
    site.manager.api.patch(job, {"spec": spec})
    started = site.resume(job)
    site.cluster.wait_for_pods(job, 1)
    assert started(STAGE) == ["train"] and site.claim("scratch-grown")


def test_a_strangers_claim_is_neither_used_nor_deleted(site):
    job = with_claim("clash", "Delete")
    template = job["spec"]["volumeClaimPolicies"][0]["templates"][0]
    metadata = {"name": "out-clash", "namespace": "default"}
    site.cluster.api.create(
        template | {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata}
    )
    job = site.manager.api.create(job)
    wait_until(lambda: "out-clash: it exists already" in site.manager.ferry("why", "clash").stdout)
    site.manager.api.delete(job)
    wait_until(lambda: not site.manager.query("SELECT 1 FROM attempts WHERE name = 'clash'"))
    assert site.claim("out-clash")


@pytest.fixture
def freeze(site, request):
    """A policy that denies new Jobs with the reason given. Returns a function that lifts it."""
    version = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["batch"], "apiVersions": ["*"], "operations": ["CREATE"]}
    specs = {
        "ValidatingAdmissionPolicy": {
            "matchConstraints": {"resourceRules": [rule | {"resources": ["jobs"]}]},
            "validations": [{"expression": "false", "message": "frozen", "reason": request.param}],
        },
        "ValidatingAdmissionPolicyBinding": {"policyName": "freeze", "validationActions": ["Deny"]},
    }
    paths = [f"/apis/{version}/validatingadmissionpolic{end}" for end in ("ies", "ybindings")]
    api = site.cluster.api
    for path, (kind, spec) in zip(paths, specs.items(), strict=True):
        item = {"apiVersion": version, "kind": kind, "metadata": {"name": "freeze"}, "spec": spec}
        api.call("POST", path, item)

    def is_frozen():
        probe = api.request("POST", url("Job", None, "default"), batch_job("probe"), dryRun="All")
        return "frozen" in probe.text

    def lift():
        for path in paths:
            api.request("DELETE", f"{path}/freeze")
        wait_until(lambda: not is_frozen())

    wait_until(is_frozen)
    yield lift
    lift()


@pytest.mark.parametrize("freeze", ["Invalid"], indirect=True)
def test_a_policys_passing_denial_does_not_fail_the_job(site, freeze):
    job = site.manager.api.create(batch_job("patient"))
    wait_until(lambda: "frozen (denial 1 of 10)" in site.manager.ferry("why", "patient").stdout)
    freeze()
    site.manager.wait_for_state(job, "Running")


@pytest.mark.parametrize("freeze", ["Forbidden"], indirect=True)
def test_a_lasting_denial_is_tried_ten_times_and_then_when_asked(site, freeze):
    manager = site.manager
    job = manager.api.create(batch_job("barred"))
    wait_until(lambda: "frozen" in manager.ferry("why", "barred").stdout)
    manager.stop()
    manager.query(
        "UPDATE jobs SET avoided = json_set(avoided, '$.east.denials', 9, '$.east.until', 0)"
    )
    manager.start()
    wait_until(lambda: "denied 10 times in a row" in manager.ferry("why", "barred").stdout)
    assert manager.api.get(f"{url(job)}/details")["why"]["verdict"] == "Never"
    assert state(manager.api.get(job)) == "Pending"

    freeze()
    site.hold(job)
    site.resume(job)
    manager.wait_for_state(job, "Running")


def test_a_schema_error_is_final(site):
    job = batch_job("wrong", spec={"backoffLimitPerIndex": 1})
    failed = site.manager.wait_for_state(site.manager.api.create(job), "Failed")
    assert "invalid on every cluster" in failed["metadata"]["annotations"]["ferry.dev/message"]
