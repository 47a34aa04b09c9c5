"""An attached manager when it, or its cluster, goes away or changes."""

import contextlib
import http.client
import shutil
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from attached import (
    event_reasons,
    start_manager,
    wait_for_origin,
    wait_for_placement,
    wait_for_webhook,
)
from doctor import wait_for_trouble
from harness import (
    SHARED,
    Api,
    ApiError,
    annotation,
    batch_job,
    condition,
    crds,
    default_queues,
    free_port,
    local_queue,
    python_command,
    pytorch_job,
    stays,
    url,
    wait_until,
)
from harness.stand_in import timestamp

FLOW_CONTROL = "/apis/flowcontrol.apiserver.k8s.io/v1"


@pytest.fixture(scope="module")
def site(module_ferry):
    """Here the manager installs its own small CRDs for Kueue's kinds."""
    home = module_ferry.cluster()
    port = free_port()
    manager = start_manager(
        module_ferry, home, "--webhook-url", f"https://localhost:{port}", port=port
    )
    home.api.create_all(default_queues())
    agent = manager.process_agent("east", "--node-resources", "cpu=100")
    wait_for_webhook(home, batch_job("probe", queue="default"))
    return SimpleNamespace(ferry=module_ferry, home=home, manager=manager, agent=agent)


class Run:
    """A job that notes each start and stop, and runs until it is told to finish."""

    def __init__(self, site, name):
        self.site = site
        self.log = site.ferry.directory / f"{name}.log"
        self.flag = site.ferry.directory / f"{name}.finish"
        source = f"""
            import pathlib, signal, sys, time
            def note(word):
                with open("{self.log}", "a") as log:
                    print(word, file=log)
            signal.signal(signal.SIGTERM, lambda *_: (note("stopped"), sys.exit(143)))
            note("started")
            while not pathlib.Path("{self.flag}").exists():
                time.sleep(0.05)
        """
        self.job = batch_job(name, queue="default", command=python_command(source))
        site.home.api.create(self.job)
        self.expect("started")
        wait_for_placement(site.home, self.job, "east")

    def expect(self, *history):
        wait_until(lambda: self.log.exists() and self.log.read_text().split() == list(history))

    def complete(self):
        self.flag.touch()
        wait_for_origin(self.site.home, self.job, "Complete")
        self.expect("started")


def test_what_happened_while_the_manager_was_down_is_found(site):
    api = site.home.api
    kept, deleted, replaced = (Run(site, name) for name in ("kept", "deleted", "replaced"))
    site.manager.kill()
    with pytest.raises(ApiError, match="webhook"):
        api.create(batch_job("ours", queue="default"))
    api.delete(deleted.job)
    api.delete(replaced.job)
    api.create(batch_job("replaced", spec={"suspend": True}))

    site.manager.start()
    deleted.expect("started", "stopped")
    replaced.expect("started", "stopped")
    assert site.manager.api.find(replaced.job) is None
    kept.complete()


def test_a_queue_made_again_while_the_manager_was_down_may_differ_in_any_field(site):
    before, after = local_queue("moved", "default"), local_queue("moved", "other")
    site.home.api.create(before)
    wait_until(lambda: site.manager.api.find(before))
    site.manager.stop()
    site.home.api.delete(before)
    site.home.api.create(after)
    site.manager.start()
    wait_until(lambda: site.manager.api.get(after)["spec"]["clusterQueue"] == "other")
    site.home.api.delete(after)


def test_a_restart_of_the_api_server_loses_nothing(site):
    run = Run(site, "through-restart")
    site.home.stop_api_server()
    run.flag.touch()
    site.manager.wait_for_state(run.job, "Succeeded")
    wait_for_trouble(site.manager, "fault: the manager has lost its cluster")
    site.home.start_api_server()
    run.complete()
    Run(site, "after-restart").complete()


@contextlib.contextmanager
def throttled(home):
    """The API server answers every request of the manager's with 429."""
    limited = {"nominalConcurrencyShares": 0, "borrowingLimitPercent": 0}
    level = {"type": "Limited", "limited": limited | {"limitResponse": {"type": "Reject"}}}
    account = {
        "kind": "ServiceAccount",
        "serviceAccount": {"name": "*", "namespace": "ferry-system"},
    }
    everything = dict.fromkeys(("verbs", "apiGroups", "resources", "namespaces"), ["*"])
    schema = {
        "matchingPrecedence": 5,
        "priorityLevelConfiguration": {"name": "none"},
        "rules": [{"subjects": [account], "resourceRules": [everything | {"clusterScope": True}]}],
    }
    specs = {"prioritylevelconfigurations": level, "flowschemas": schema}
    for plural, spec in specs.items():
        home.api.call(
            "POST", f"{FLOW_CONTROL}/{plural}", {"metadata": {"name": "none"}, "spec": spec}
        )
    account = Api.from_kubeconfig(home.service_account_kubeconfig("ferry", "ferry-system"))
    # Even an empty level serves one request at a time, so one that never ends takes that place.
    holders = []

    def rejected():
        holder = http.client.HTTPSConnection(urlsplit(account.server).netloc, context=account.tls)
        holders.append(holder)
        headers = {"Authorization": f"Bearer {account.token}", "Content-Length": "100"}
        holder.request("POST", url("Event"), headers=headers | {"Content-Type": "application/json"})
        return account.request("GET", url("Namespace", "default")).status == 429

    try:
        wait_until(rejected)
        yield
    finally:
        for holder in holders:
            holder.close()
        for plural in specs:
            home.api.delete(f"{FLOW_CONTROL}/{plural}/none")


def test_a_throttled_write_back_is_made_later(site):
    run = Run(site, "throttled")
    with throttled(site.home):
        run.flag.touch()
        site.manager.wait_for_state(run.job, "Succeeded")
        stays(lambda: not condition(site.home.api.get(run.job), "Complete"))
    run.complete()


def test_a_kind_whose_crd_comes_later_is_dispatched(site):
    crds.install(site.home.api, crds.job_kind("kubeflow.org", "v1", "JAXJob"))
    job = pytorch_job("late", queue="default", annotations={"ferry.dev/hold": "true"})
    role = job["spec"]["pytorchReplicaSpecs"]["Worker"]
    role["template"]["spec"]["containers"][0]["name"] = "jax"
    job |= {"kind": "JAXJob", "spec": {"jaxReplicaSpecs": {"Worker": role}}}
    site.home.api.create(job)
    wait_for_origin(site.home, job, "Suspended")


def test_a_removed_webhook_is_registered_again(site):
    path = url("MutatingWebhookConfiguration", "ferry")
    before = site.home.api.get(path)["webhooks"]
    site.home.api.patch(path, [{"op": "remove", "path": "/webhooks/1"}])
    wait_until(lambda: site.home.api.get(path)["webhooks"] == before)
    wait_for_webhook(site.home, batch_job("probe", queue="default"))


def test_bad_configuration_is_refused_or_else_named(site):
    queue = default_queues()[1] | {"metadata": {"name": "bad"}}
    queue["spec"]["queueingStrategy"] = "Random"
    with pytest.raises(ApiError, match="queueingStrategy"):
        site.home.api.create(queue)
    site.manager.stop()
    site.home.api.create(queue)
    site.manager.start()
    wait_until(lambda: "Invalid" in event_reasons(site.home, queue))
    site.home.api.delete(queue)


@pytest.mark.shared
def test_multikueues_configuration_applies_unchanged(site):
    site.home.kubectl("apply", "-f", SHARED / "upstream/multikueue-setup.yaml")
    member = url("MultiKueueCluster", "multikueue-test-worker1")
    wait_until(lambda: "ferry cluster add" in str(site.home.api.get(member).get("status")))
    agent = site.manager.simulated_agent("multikueue-test-worker1")
    wait_until(lambda: condition(site.home.api.get(member), "Active"))
    job = site.home.api.create(pytorch_job("sample", queue="user-queue"))
    origin = wait_for_origin(site.home, job, "Succeeded")
    assert annotation(origin, "ferry.dev/cluster") == "multikueue-test-worker1"
    agent.stop()
    site.home.api.delete("WorkerCluster", "multikueue-test-worker1")


def test_a_manager_that_lost_its_data_runs_nothing_again(site):
    finished, running = Run(site, "finished"), Run(site, "running")
    finished.complete()
    site.manager.kill()
    shutil.rmtree(site.manager.data_dir)
    site.manager.start()
    site.manager.wait_for_state(finished.job, "Succeeded")
    assert annotation(site.home.api.get(running.job), "ferry.dev/cluster") == "east"
    site.manager.wait_for_state(running.job, "Running")
    running.complete()
    finished.expect("started")


def test_the_data_stays_with_its_cluster(site):
    site.manager.stop()
    other = site.ferry.cluster()
    command = ["manager", "--data-dir", site.manager.data_dir, "--listen", "127.0.0.1:0"]
    assert "--attach" in site.ferry.run(*command, check=False).stderr
    elsewhere = site.ferry.run(*command, "--attach", other.kubeconfig, check=False)
    assert elsewhere.returncode == 1
    assert "different cluster" in elsewhere.stderr
    assert not other.api.list("MutatingWebhookConfiguration")
    site.manager.start()


def test_a_live_kueue_is_named_as_a_conflict(site):
    spec = {"holderIdentity": "kueue", "leaseDurationSeconds": 600}
    lease = {
        "apiVersion": "coordination.k8s.io/v1",
        "kind": "Lease",
        "metadata": {"name": "c1f6bfd2.kueue.x-k8s.io", "namespace": site.home.namespace},
        "spec": spec | {"renewTime": timestamp().replace("Z", ".000000Z")},
    }
    site.home.api.create(lease)
    try:
        site.manager.wait_for_log("Kueue is live")
        wait_for_trouble(site.manager, "fault: conflict: Kueue is live")
        with pytest.raises(ApiError, match="Kueue is live"):
            site.home.api.create(batch_job("contested", queue="default"))
        site.manager.stop()
        refused = site.ferry.sandbox.run(*site.manager.command, check=False)
        assert refused.returncode == 1
        assert "Kueue is live" in refused.stderr
    finally:
        site.home.api.delete(lease)
