"""The Helm charts and `ferry cluster add -o manifest`, against a real API server."""

import base64
import contextlib
import http.client
import itertools

import pytest
import yaml

from harness import Api, batch_job, charts, default_queues, free_port, pytorch_job, wait_until

EVERY_MANAGER_OPTION = {
    "image": "example.test/ferry:1",
    "imagePullSecrets": [{"name": "pull"}],
    "attach": {"readConfigMapsAndSecrets": True},
    "replicas": 3,
    "antiAffinity": "required",
    "hosts": ["ferry.example.test"],
    "service": {"type": "LoadBalancer", "annotations": {"a": "b"}},
    "ingress": {"enabled": True, "host": "in.example.test", "className": "x", "tlsSecret": "tls"},
    "storage": {"className": "fast"},
    "extraArgs": ["--log-format=json"],
    "env": [{"name": "A", "value": "1"}],
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"operator": "Exists"}],
}


def only(objects, kind):
    [found] = [item for item in objects if item["kind"] == kind]
    return found


def pod_spec(objects):
    [workload] = [item for item in objects if item["kind"] in ("Deployment", "StatefulSet")]
    return workload["spec"]["template"]["spec"]


def grants(objects):
    """Each (namespace, group, resource, name, verb) that the roles among these objects allow."""
    return {
        (role["metadata"].get("namespace"), *grant)
        for role in objects
        for rule in role.get("rules", [])
        for grant in itertools.product(
            rule["apiGroups"], rule["resources"], rule.get("resourceNames", [None]), rule["verbs"]
        )
    }


def without_blanks(value):
    """Helm writes an empty value where the manifest leaves a member out."""
    if isinstance(value, dict):
        return {key: without_blanks(v) for key, v in value.items() if v not in ("", [], {})}
    return [without_blanks(item) for item in value] if isinstance(value, list) else value


def allows(kubeconfig, verb, resource, **attributes):
    review = {"spec": {"resourceAttributes": {"verb": verb, "resource": resource, **attributes}}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return Api.from_kubeconfig(kubeconfig).call("POST", path, review)["status"]["allowed"]


@pytest.mark.parametrize(
    ("chart", "values"),
    [
        ("manager", {}),
        ("manager", {"attach": {"enabled": False}}),
        ("manager", EVERY_MANAGER_OPTION),
        ("agent", {"credential": "text"}),
        ("agent", {"existingSecret": "mine", "namespaces": ["*"]}),
    ],
)
def test_a_chart_is_accepted_under_the_restricted_pod_security_standard(ferry, chart, values):
    cluster = ferry.cluster()
    objects = charts.render(ferry.sandbox, chart, values)
    objects[0]["metadata"]["labels"] = {"pod-security.kubernetes.io/warn": "restricted"}
    for item in objects:
        if item["kind"] == "StatefulSet" and cluster.api.find(item):
            cluster.api.delete(item)  # An earlier case's; its claim template cannot change.
    assert cluster.apply(objects) == []
    assert pod_spec(objects)["containers"][0]["securityContext"]["readOnlyRootFilesystem"]


def test_the_agent_chart_asks_for_a_credential(ferry):
    with pytest.raises(AssertionError, match="--set-file credential=FILE"):
        charts.render(ferry.sandbox, "agent")


def test_the_managers_account_is_confined(ferry):
    cluster = ferry.cluster()
    account = cluster.chart_kubeconfig("manager")
    wait_until(lambda: allows(account, "patch", "jobs", group="batch", subresource="status"))
    webhooks = {
        "resource": "mutatingwebhookconfigurations",
        "group": "admissionregistration.k8s.io",
    }
    assert allows(account, "update", name="ferry", **webhooks)
    assert not allows(account, "update", name="other", **webhooks)
    assert not allows(account, "list", "secrets")
    home = {"namespace": charts.RELEASES["manager"][1]}
    leases = {"resource": "leases", "group": "coordination.k8s.io", "name": "ferry-manager"}
    wait_until(lambda: allows(account, "update", **leases, **home))
    assert not allows(account, "update", **leases, namespace="kube-system")
    assert not allows(account, "update", **leases | {"name": "other"}, **home)
    assert allows(account, "get", "secrets", name="ferry-manager-identity", **home)
    assert not allows(account, "get", "secrets", name="other", **home)
    assert not allows(account, "create", "secrets", namespace="default")
    cluster.chart_kubeconfig("manager", {"attach": {"readConfigMapsAndSecrets": True}})
    wait_until(lambda: allows(account, "list", "secrets"))
    assert not grants(charts.render(ferry.sandbox, "manager", {"attach": {"enabled": False}}))


def test_the_manager_starts_with_the_charts_arguments_and_answers_its_probes(ferry):
    values = {"attach": {"enabled": False}, "hosts": ["ferry.example.test"]}
    [container] = pod_spec(charts.render(ferry.sandbox, "manager", values))["containers"]
    assert container["args"][:5] == ["manager", "--data-dir", "/data", "--listen", "0.0.0.0:7443"]
    anonymous = ferry.manager(*container["args"][5:]).api.with_token(None)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert anonymous.request("GET", container[probe]["httpGet"]["path"]).status == 200


@pytest.fixture(scope="module")
def manager(module_ferry):
    return module_ferry.manager()


def manifest(manager, name, namespaces):
    flags = [word for namespace in namespaces for word in ("--worker-namespace", namespace)]
    printed = manager.ferry("cluster", "add", name, "-o", "manifest", *flags).stdout
    objects = list(filter(None, yaml.safe_load_all(printed)))
    return (
        printed,
        objects,
        base64.b64decode(only(objects, "Secret")["data"]["kubeconfig"]).decode(),
    )


@pytest.mark.parametrize(
    ("name", "namespaces"), [("plain", []), ("some", ["a", "123", "a"]), ("all", ["a", "*"])]
)
def test_the_manifest_equals_the_chart(manager, name, namespaces):
    _, objects, credential = manifest(manager, name, namespaces)
    values = {"credential": credential} | ({"namespaces": namespaces} if namespaces else {})
    rendered = charts.render(manager.sandbox, "agent", values)

    def all_but_rules(items):
        rest = [item | {"rules": []} for item in items if item["kind"] != "Namespace"]
        return sorted(yaml.safe_dump(without_blanks(item)) for item in rest)

    assert grants(objects) == grants(rendered)
    assert all_but_rules(objects) == all_but_rules(rendered)

    # The manifest's kinds are the adapters', so this keeps the manager's chart up with them too.
    kinds = {grant[1:] for grant in grants(objects) if grant[1] and grant[-1] == "watch"}
    kinds.remove(("node.k8s.io", "runtimeclasses", None, "watch"))  # only a worker's matter
    assert kinds <= {grant[1:] for grant in grants(charts.render(manager.sandbox, "manager"))}


@pytest.mark.parametrize("flag", ["--worker-namespace", "--image"])
def test_a_bad_manifest_option_registers_nothing(manager, flag):
    result = manager.ferry("cluster", "add", "bad", "-o", "manifest", flag, "no good", check=False)
    assert result.returncode != 0 and flag in result.stderr and not result.stdout
    assert not manager.api.find("WorkerCluster", "bad")


def test_an_agent_runs_jobs_with_no_more_than_the_manifest_gives_it(ferry):
    cluster = ferry.cluster()
    cluster.add_node("node-0")
    cluster.start_workloads()
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    printed, objects, credential = manifest(manager, "east", [])
    cluster.kubectl("apply", "-f", "-", stdin=printed)

    account = cluster.service_account_kubeconfig(*charts.RELEASES["agent"])
    assert not allows(account, "get", "secrets", namespace="kube-system")
    assert not allows(account, "list", "secrets", namespace="kube-system")
    assert not allows(account, "delete", "persistentvolumeclaims", namespace="default")
    assert not allows(account, "create", "serviceaccounts", namespace="default")
    assert not allows(account, "create", "jobs", group="batch", namespace=cluster.namespace)
    [container] = pod_spec(objects)["containers"]
    probe, health = container["livenessProbe"]["httpGet"], f"127.0.0.1:{free_port()}"
    local = {
        "/etc/ferry/kubeconfig": ferry.write("credential", credential),
        f"0.0.0.0:{probe['port']}": health,
    }
    assert set(local) <= set(container["args"])
    ferry.spawn(*(local.get(word, word) for word in container["args"]), "--kubeconfig", account)

    for job in manager.api.create_all([pytorch_job("train"), batch_job("sweep", pods=2)]):
        name = job["metadata"]["name"]
        pods = cluster.wait_for_pods(job, 2)
        cluster.kubelet.write_log(pods[0], f"{name} says hello\n")
        cluster.kubelet.finish(pods)
        manager.wait_for_state(job, "Succeeded")
        assert f"{name} says hello" in manager.ferry("logs", name).stdout
        manager.api.delete(job)
        wait_until(lambda job=job: not cluster.api.find(job) and not cluster.pods(job))

    with contextlib.closing(http.client.HTTPConnection(health)) as connection:
        connection.request("GET", probe["path"])
        assert connection.getresponse().status == 200
