"""One agent and one real kube-apiserver: credentials, outages, and what goes with a mirror."""

import json
import sys

import pytest
import yaml

from harness import (
    batch_job,
    condition,
    crds,
    default_queues,
    pytorch_job,
    state,
    stays,
    wait_until,
)


@pytest.fixture(scope="module")
def cluster(module_ferry):
    cluster = module_ferry.cluster()
    cluster.add_node("node-0")
    return cluster


@pytest.fixture
def manager(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    return manager


def kubeconfig(ferry, cluster, user, **cluster_members):
    config = yaml.safe_load(cluster.kubeconfig.read_text())
    config["users"][0]["user"] = user
    config["clusters"][0]["cluster"] |= cluster_members
    return ferry.write("worker/kubeconfig", config)


def is_ready(agent):
    agent.check_alive()
    return condition(agent.worker_cluster(), "Ready")


def place(manager, cluster, name):
    job = manager.api.create(batch_job(name))
    return job, wait_until(lambda: cluster.api.find(job))


def client_certificate(_, cluster):
    folder = cluster.plane.directory
    return {
        "client-certificate": str(folder / "client.crt"),
        "client-key": str(folder / "accounts.key"),
    }


def plugin(ferry, status):
    credential = {"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential"}
    source = f"""#!{sys.executable}
import json, os
assert json.loads(os.environ["KUBERNETES_EXEC_INFO"])["kind"] == "ExecCredential"
print({json.dumps(credential | {"status": status})!r})
"""
    ferry.write("worker/login", source).chmod(0o700)
    return {"exec": {"apiVersion": credential["apiVersion"], "command": "./login"}}


def token_plugin(ferry, cluster):
    return plugin(ferry, {"token": cluster.api.token})


def certificate_plugin(ferry, cluster):
    certificate, key = (cluster.plane.directory / name for name in ("client.crt", "accounts.key"))
    status = {"clientCertificateData": certificate.read_text(), "clientKeyData": key.read_text()}
    return plugin(ferry, status)


@pytest.mark.parametrize("user", [client_certificate, token_plugin, certificate_plugin])
def test_each_form_of_credential_creates_a_mirror(ferry, manager, cluster, user):
    path = kubeconfig(ferry, cluster, user(ferry, cluster), **{"tls-server-name": "kubernetes"})
    manager.kubernetes_agent("east", cluster, kubeconfig=path)
    _, mirror = place(manager, cluster, user.__name__.replace("_", "-"))
    assert mirror["metadata"]["managedFields"][0]["manager"] == "ferry"


def test_a_token_file_is_read_again_and_a_bad_token_shows_as_a_lost_cluster(
    ferry, manager, cluster
):
    ferry.write("worker/token", cluster.api.token + "\n")
    path = kubeconfig(ferry, cluster, {"tokenFile": "token"})
    agent = manager.kubernetes_agent("east", cluster, kubeconfig=path)
    job, mirror = place(manager, cluster, "rotated")

    ferry.write("worker/token", "revoked")
    wait_until(lambda: not is_ready(agent))
    assert "Unauthorized" in json.dumps(agent.worker_cluster()["status"])
    ferry.write("worker/token", cluster.api.token)
    agent.wait_until_ready()
    assert state(manager.api.get(job)) == "Placed"
    assert cluster.api.get(job)["metadata"]["uid"] == mirror["metadata"]["uid"]


def test_a_token_that_is_replaced_in_the_kubeconfig_is_picked_up(ferry, manager, cluster):
    path = kubeconfig(ferry, cluster, {"token": "expired"})
    agent = manager.kubernetes_agent("east", cluster, kubeconfig=path, wait=False)
    agent.wait_for_log("Unauthorized")
    kubeconfig(ferry, cluster, {"token": cluster.api.token})
    agent.wait_until_ready()


def test_certificates_are_checked_unless_a_flag_says_otherwise(ferry, manager, cluster):
    user = {"token": cluster.api.token}
    wrong_name = {"tls-server-name": "other.test"}
    path = kubeconfig(ferry, cluster, user, **wrong_name)
    agent = manager.kubernetes_agent("east", cluster, kubeconfig=path, wait=False)
    agent.wait_for_log("other.test")
    assert not is_ready(agent)
    agent.stop()

    kubeconfig(ferry, cluster, user, **wrong_name, **{"insecure-skip-tls-verify": True})
    assert agent.start().wait() != 0
    assert "insecure-skip-tls-verify" in agent.log()
    agent.command.append("--allow-insecure-tls")
    agent.start().wait_until_ready()


def test_a_local_queue_may_hold_a_mirror_back_until_it_has_run(manager, cluster):
    manager.kubernetes_agent("east", cluster, "--local-queue", "guests")
    job, mirror = place(manager, cluster, "queued")
    assert mirror["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "guests"

    cluster.api.patch(mirror, {"spec": {"suspend": True}})
    wait_until(lambda: "LocalQueue guests" in json.dumps(manager.api.get(job)["metadata"]))
    assert state(manager.api.get(job)) == "Placed"
    cluster.api.patch(mirror, {"spec": {"suspend": False}})
    cluster.api.patch(mirror, {"status": {"active": 1, "ready": 1}}, "status")
    manager.wait_for_state(job, "Running")
    cluster.api.patch(mirror, {"spec": {"suspend": True}})
    wait_until(lambda: "was suspended" in json.dumps(manager.api.get(job)["metadata"]))


def test_an_outage_of_the_api_server_moves_nothing_and_an_owed_stop_follows(manager, cluster):
    agent = manager.kubernetes_agent("east", cluster)
    kept, mirror = place(manager, cluster, "kept")
    dropped, _ = place(manager, cluster, "dropped")

    cluster.stop_api_server()
    try:
        wait_until(lambda: not is_ready(agent))
        manager.api.delete(dropped)
        stays(lambda: state(manager.api.get(kept)) == "Placed")
    finally:
        cluster.start_api_server()
    agent.wait_until_ready()
    wait_until(lambda: not cluster.api.find(dropped))
    assert cluster.api.get(kept)["metadata"]["uid"] == mirror["metadata"]["uid"]
    cluster.api.patch(mirror, {"status": {"active": 1, "ready": 1}}, "status")
    manager.wait_for_state(kept, "Running")


def test_a_train_job_has_its_runtime_for_as_long_as_its_mirror(manager, cluster):
    group, version = "trainer.kubeflow.org", "v1alpha1"
    kinds = ("TrainJob", "TrainingRuntime")
    crds.install(cluster.api, *(crds.job_kind(group, version, kind) for kind in kinds))
    template = pytorch_job("x")["spec"]["pytorchReplicaSpecs"]["Master"]["template"]
    template["spec"]["containers"][0]["name"] = "node"
    step = {"labels": {f"{group}/trainjob-ancestor-step": "trainer"}}
    node = {"name": "node", "template": {"metadata": step, "spec": {"template": template}}}
    head = {"apiVersion": f"{group}/{version}", "metadata": {"name": "train"}}
    runtime = {"mlPolicy": {"numNodes": 1}, "template": {"spec": {"replicatedJobs": [node]}}}
    manager.api.create(head | {"kind": "ClusterTrainingRuntime", "spec": runtime})
    manager.kubernetes_agent("east", cluster)

    job = manager.api.create(head | {"kind": "TrainJob", "spec": {"runtimeRef": {"name": "train"}}})
    name = wait_until(lambda: cluster.api.find(job))["spec"]["runtimeRef"]["name"]
    path = f"/apis/{group}/{version}/namespaces/default/trainingruntimes/{name}"
    assert cluster.api.get(path)["spec"]["mlPolicy"]["numNodes"] == 1
    manager.api.delete(job)
    wait_until(lambda: not cluster.api.find(job) and not cluster.api.find(path))
