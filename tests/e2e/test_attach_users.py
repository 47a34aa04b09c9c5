"""People who bring their own cluster's tokens to an attached manager."""

import ssl
from types import SimpleNamespace

import pytest

from attached import set_hold, start_manager, wait_for_webhook
from harness import Api, batch_job, charts, default_queues, url, wait_until
from harness.objects import build

AUDIT = "/apis/ferry.dev/v1/auditrecords"
RBAC = "rbac.authorization.k8s.io"
APPLY = {"Content-Type": "application/apply-patch+yaml"}


def person(site, name, *rules, wide=False):
    """A service account with these (group, resource, verbs), and its clients of both servers."""
    home, space = site.home, site.home.namespace
    prefix, where = ("Cluster", None) if wide else ("", space)
    role = f"{name}-{space}"
    listed = [{"apiGroups": [g], "resources": [r], "verbs": v.split()} for g, r, v in rules]
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": space}]
    reference = {"apiGroup": RBAC, "kind": f"{prefix}Role", "name": role}
    home.api.create_all(
        [
            build("ServiceAccount", name, space),
            build(f"{prefix}Role", role, where, rules=listed),
            build(f"{prefix}RoleBinding", role, where, subjects=subjects, roleRef=reference),
        ]
    )
    direct = Api.from_kubeconfig(home.service_account_kubeconfig(name, space))
    group, resource, verbs = rules[0]
    question = {"group": group, "resource": resource, "verb": verbs.split()[0], "namespace": space}
    review = {"spec": {"resourceAttributes": question}}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    wait_until(lambda: direct.call("POST", path, review)["status"]["allowed"])
    return SimpleNamespace(
        name=f"system:serviceaccount:{space}:{name}",
        direct=direct,
        api=site.manager.api.with_token(direct.token),
        can_i=lambda **asked: site.manager.api.with_token(direct.token).call(
            "POST", path, {"spec": {"resourceAttributes": question | asked}}
        )["status"]["allowed"],
    )


@pytest.fixture(scope="module")
def site(module_ferry):
    home = module_ferry.cluster()
    manager = start_manager(module_ferry, home, "--tls-lifetime", "20s")
    first_certificate = ssl.get_server_certificate(("127.0.0.1", manager.port))
    home.api.create_all(default_queues(namespace=home.namespace))
    wait_for_webhook(home, batch_job("probe", queue="default"))
    site = SimpleNamespace(ferry=module_ferry, home=home, manager=manager)
    site.first_certificate = first_certificate
    site.alice = person(site, "alice", ("batch", "jobs", "create get list watch patch delete"))
    return site


def job_in(site, name):
    return batch_job(name, namespace=site.home.namespace, queue="default")


def authors(site, name):
    records = site.manager.api.call("GET", AUDIT, name=name)["items"]
    return [(record["verb"], record["user"]) for record in reversed(records)]


def test_the_search_shows_the_kinds_that_its_user_may_list(site):
    space = site.home.namespace
    site.home.api.create(job_in(site, "sought"))
    path = f"/apis/ferry.dev/v1/namespaces/{space}/jobsummaries"
    wait_until(lambda: site.alice.api.call("GET", path, search="sought")["items"])
    assert site.alice.api.request("GET", "/apis/ferry.dev/v1/jobsummaries").status == 403
    trainer = person(site, "trainer", ("kubeflow.org", "pytorchjobs", "list"))
    assert trainer.api.call("GET", path)["items"] == []
    holdups = path.replace("jobsummaries", "holdups")
    assert trainer.api.call("GET", holdups)["items"] == []
    assert trainer.api.request("GET", "/apis/ferry.dev/v1/holdups").status == 403
    site.home.api.delete(job_in(site, "sought"))


def test_the_cluster_decides_what_its_user_may_do(site):
    alice, space = site.alice, site.home.namespace
    job = job_in(site, "mine")
    kubeconfig = alice.api.write_kubeconfig(site.ferry.directory / "alice.kubeconfig")
    flags = ["--kubeconfig", kubeconfig, "-n", space]
    site.ferry.run("apply", "-f", site.ferry.write("job.yaml", job), *flags)
    assert "mine" in site.ferry.run("get", *flags).stdout
    assert "mine" in site.ferry.run("get", "mine", *flags).stdout
    for words in (["pytorchjobs"], ["-n", "default"], ["mine", "-n", "default"]):
        assert "forbidden" in site.ferry.run("get", *flags, *words, check=False).stderr
    assert site.home.api.find(job)
    assert alice.api.get(f"{url(job)}/details")["state"] == "Pending"
    who = alice.api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    assert who["status"]["userInfo"]["username"] == alice.name
    assert (alice.can_i(), alice.can_i(namespace="default")) == (True, False)

    elsewhere = batch_job("theirs", queue="default")
    for method, path, body in [
        ("POST", url(elsewhere, collection=True), elsewhere),
        ("PUT", url(job), job),
        ("GET", url("Job", namespace=None), None),
        ("GET", f"{url(job)}/log", None),  # she has no right to pods/log
        ("GET", url("Pod", None, space), None),
        ("DELETE", url("ClusterQueue", "default"), None),
        ("GET", AUDIT, None),
    ]:
        assert alice.api.request(method, path, body).status == 403, path
    assert not site.home.api.find(elsewhere)
    assert alice.api.request("POST", "/agent/v1/sessions", {}).status == 401
    assert alice.api.with_token("not-a-token").request("GET", "/apis").status == 401


def test_ferry_lends_nobody_its_own_rights(site):
    editor = person(site, "editor", ("batch", "jobs", "patch"))
    job = job_in(site, "applied")
    refused = editor.api.request("PATCH", url(job), job, headers=APPLY, fieldManager="test")
    assert (refused.status, "cannot create" in refused.text) == (403, True)
    assert not site.home.api.find(job)

    keeper = person(site, "keeper", ("ferry.dev", "*", "*"), wide=True)
    token = {"name": "more", "role": "admin"}
    assert keeper.api.request("GET", AUDIT).status == 200
    assert keeper.api.request("POST", "/apis/ferry.dev/v1/tokens", token).status == 403
    owner = site.manager.api.with_token(site.home.api.token)
    assert owner.request("POST", "/apis/ferry.dev/v1/tokens", token).status == 201


def test_figures_take_rights_of_their_own(site):
    root = "/apis/ferry.dev/v1"
    own_usage = f"{root}/namespaces/{site.home.namespace}/usage"
    paths = [own_usage, f"{root}/usage", f"{root}/history", "/metrics"]
    accountant = person(site, "accountant", ("ferry.dev", "usage", "list"))
    planner = person(site, "planner", ("kueue.x-k8s.io", "clusterqueues", "list"), wide=True)
    owner = site.manager.api.with_token(site.home.api.token)
    for api, expected in [
        (accountant.api, [200, 403, 403, 403]),
        (planner.api, [403, 403, 200, 403]),
        (owner, [200, 200, 200, 200]),
    ]:
        assert [api.request("GET", path).status for path in paths] == expected


def test_changes_are_recorded_with_their_authors(site):
    alice = site.alice
    job = alice.direct.create(job_in(site, "direct"))
    wait_until(lambda: authors(site, "direct") == [("create", alice.name)])
    alice.direct.patch(job, {"metadata": {"labels": {"a": "trial"}}}, dryRun="All")
    set_hold(site.home, job, "true")
    wait_until(lambda: len(authors(site, "direct")) == 2)
    site.manager.api.patch(job, {"metadata": {"labels": {"a": "b"}}})
    alice.api.delete(job)
    who = site.home.api.call("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    assert authors(site, "direct")[1:] == [
        ("update", who["status"]["userInfo"]["username"]),
        ("update", "admin"),
        ("delete", alice.name),
    ]

    for api in (alice.direct, alice.api):
        nameless = job_in(site, "")
        nameless["metadata"] |= {"generateName": f"made-{api is alice.api:d}-"}
        name = api.create(nameless)["metadata"]["name"]
        wait_until(lambda name=name: authors(site, name) == [("create", alice.name)])


def test_a_withdrawn_right_ends_and_the_webhook_outlives_a_renewal(site):
    reader = person(site, "reader", ("batch", "jobs", "list"))
    path = url("Job", namespace=site.home.namespace)
    assert reader.api.request("GET", path).status == 200
    site.home.api.delete("RoleBinding", f"reader-{site.home.namespace}", site.home.namespace)
    wait_until(lambda: reader.api.request("GET", path).status == 403)

    address = ("127.0.0.1", site.manager.port)
    wait_until(lambda: ssl.get_server_certificate(address) != site.first_certificate)
    taken = site.home.api.create(job_in(site, "later"), dryRun="All")
    assert taken["spec"]["suspend"] is True


def test_a_review_that_fails_lets_nobody_in(site):
    """Without its right to ask, the manager refuses cluster tokens, and still takes its own."""
    role = site.home.api.get("ClusterRole", charts.RELEASES["manager"][0])
    role["rules"] = [rule for rule in role["rules"] if "tokenreviews" not in rule["resources"]]
    site.home.api.replace(role)
    attempts = (site.manager.api.with_token(f"token-{number}") for number in range(10**6))
    stranger = wait_until(
        lambda: (api := next(attempts)).request("GET", "/apis").status == 503 and api
    )
    assert "tokenreviews" not in stranger.request("GET", "/apis").text
    assert "a TokenReview failed on the attached cluster" in site.manager.log()
    assert site.manager.api.list("Namespace")
