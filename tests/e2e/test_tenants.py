"""Roles, tokens, the audit record, and what users and agents cannot reach or forge."""

import base64
import contextlib
import http.client
import json
from types import SimpleNamespace

import pytest

from harness import (
    Api,
    batch_job,
    cluster_queue,
    local_queue,
    namespace,
    priority_class,
    require_tool,
    resource_flavor,
    state,
    url,
    wait_until,
)

TOKENS = "/apis/ferry.dev/v1/tokens"
AUDIT = "/apis/ferry.dev/v1/auditrecords"
SESSIONS = "/agent/v1/sessions"


class Person:
    def __init__(self, manager, name, *flags):
        self.manager = manager
        created = manager.ferry("token", "create", name, *flags)
        self.id = created.stderr.split()[1]
        self.kubeconfig = manager.owner.write(f"{name}.kubeconfig", created.stdout)
        self.api = Api.from_kubeconfig(self.kubeconfig)

    def ferry(self, *arguments, **options):
        return self.manager.ferry(*arguments, env={"KUBECONFIG": self.kubeconfig}, **options)

    def kubectl(self, *arguments, **options):
        command = [require_tool("kubectl"), "--kubeconfig", self.kubeconfig, *arguments]
        return self.manager.sandbox.run(*command, **options)


@pytest.fixture(scope="module")
def site(module_ferry):
    manager = module_ferry.manager()
    preemption = {"preemption": {"withinClusterQueue": "LowerPriority"}}
    manager.api.create_all([resource_flavor(), cluster_queue(cpu=16, gpu=8, spec=preemption)])
    manager.api.create(priority_class("urgent", 100))
    for name in ("vision", "speech"):
        manager.api.create_all([namespace(name), local_queue(namespace=name)])
    agent = manager.process_agent("lab", "--node-resources", "cpu=16")
    return SimpleNamespace(
        ferry=module_ferry,
        manager=manager,
        agent=agent,
        alice=Person(manager, "alice", "--role", "submitter", "-n", "vision"),
        bob=Person(manager, "bob", "--role", "submitter", "-n", "speech"),
        vera=Person(manager, "vera", "--role", "viewer"),
    )


def sleeper(name, space, **options):
    command = ["sh", "-c", "echo started; exec sleep 600"]
    return batch_job(name, namespace=space, command=command, **options)


@pytest.fixture(scope="module")
def bobs_job(site):
    job = site.bob.api.create(sleeper("bobs-secret-plan", "speech"))
    return site.manager.wait_for_state(job, "Running")


def secret(name, space):
    data = {"key": base64.b64encode(b"hunter2").decode()}
    metadata = {"name": name, "namespace": space}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}


def issue(manager, **body):
    token = manager.api.call("POST", TOKENS, body)
    return token["id"], manager.api.with_token(token["token"])


def assert_ends(stream):
    """A stream that stays open times out, which is an error of another type."""
    with contextlib.suppress(http.client.IncompleteRead, ConnectionError):
        stream.read()


def test_a_submitter_works_in_their_namespace(site):
    alice = site.alice
    path = site.ferry.write("job.yaml", batch_job("hello", namespace=None, command=["echo", "hi!"]))
    assert "hi!" in alice.ferry("submit", "-f", path, "--follow").stdout
    assert "hi!" in alice.ferry("logs", "hello").stdout
    assert "hello" in alice.ferry("get", "jobs").stdout
    assert "Placed" in alice.ferry("describe", "hello").stdout

    path = site.ferry.write(
        "big.yaml", batch_job("big", namespace=None, cpu=99), secret("s", "vision")
    )
    alice.ferry("apply", "-f", path)
    assert "quota" in alice.ferry("why", "big").stdout
    assert "quota" in alice.kubectl("describe", "job", "big").stdout
    alice.ferry("delete", "big")


def test_a_submitter_sees_nothing_of_another_namespace(site, bobs_job):
    api = site.alice.api
    everywhere = [url(kind, namespace=None) for kind in ("Job", "Event", "Secret", "Namespace")]
    theirs = [url(kind, namespace="speech") for kind in ("Job", "Event", "Secret", "LocalQueue")]
    for path in (*everywhere, *theirs, url("WorkerCluster"), TOKENS, AUDIT):
        assert api.request("GET", path).status == 403, path
        assert api.request("GET", path, watch="true").status == 403, path
    for end in ("", "/status", "/details", "/log", "-absent"):
        assert api.request("GET", url(bobs_job) + end).status == 403
    assert api.request("DELETE", url(bobs_job)).status == 403
    job = batch_job("a", namespace="speech")
    trial = {"dryRun": "All", "forecast": "true"}
    assert api.request("POST", url("Job", namespace="speech"), job, **trial).status == 403
    assert api.request("POST", url("Job", namespace="vision"), job).status == 400

    # Neither a selector nor a page token leads out of the namespace in the path.
    about = "involvedObject.namespace=speech,involvedObject.name=bobs-secret-plan"
    for kind, query in [
        ("Job", {"fieldSelector": "metadata.namespace=speech"}),
        ("Job", {"continue": b"1/a/a".hex()}),
        ("Event", {"fieldSelector": about}),
    ]:
        assert "bobs" in json.dumps(site.manager.api.list(kind, "speech", **query))
        assert "bobs" not in json.dumps(api.list(kind, "vision", **query))
    with api.watch("Job", "vision", sendInitialEvents="false") as events:
        site.bob.api.patch(bobs_job, {"metadata": {"labels": {"a": "b"}}})
        api.create(batch_job("watched", namespace="vision"))
        assert next(events)["object"]["metadata"]["name"] == "watched"


def test_a_submitter_changes_no_setting(site):
    api, merge = site.alice.api, {"Content-Type": "application/merge-patch+json"}
    for path in (
        url("ClusterQueue", "default"),
        url("LocalQueue", "default", "vision"),
        url("Namespace", "vision"),
    ):
        assert api.request("GET", path).status == 200
        assert (
            api.request("PATCH", path, {"metadata": {"labels": {"a": "b"}}}, headers=merge).status
            == 403
        )
        assert api.request("DELETE", path).status == 403
    defaults = "/apis/ferry.dev/v1/namespaces/vision/jobdefaults"
    for path in (
        url("LimitRange", namespace="vision"),
        defaults,
        TOKENS,
        url("WorkerCluster", "lab") + "/token",
    ):
        assert api.request("POST", path, {}).status == 403


def test_a_submitter_who_lists_every_namespace_is_told_to_name_one(site):
    refused = site.bob.ferry("get", "-A", check=False)
    assert refused.returncode == 1
    assert "name one with -n" in refused.stderr


def test_a_viewer_reads_all_but_secrets(site, bobs_job):
    api = site.vera.api
    site.bob.api.create(secret("password", "speech"))
    assert "bobs-secret-plan" in site.vera.ferry("get", "jobs", "-A").stdout
    wait_until(lambda: api.request("GET", f"{url(bobs_job)}/log").text == "started\n")
    for path in (url("Secret", "password", "speech"), url("Secret", namespace=None), TOKENS, AUDIT):
        assert api.request("GET", path).status == 403
        assert api.request("GET", path, watch="true").status == 403
    assert api.request("DELETE", url(bobs_job)).status == 403


def test_kubectl_auth(site):
    alice = site.alice
    who = json.loads(alice.kubectl("auth", "whoami", "-o", "json").stdout)["status"]["userInfo"]
    assert (who["username"], who["groups"][0]) == ("alice", "ferry:submitter")
    assert alice.kubectl("auth", "can-i", "create", "pytorchjobs").stdout == "yes\n"
    refused = alice.kubectl("auth", "can-i", "create", "jobs", "-n", "speech", check=False)
    assert refused.stdout.startswith("no")
    rows = alice.kubectl("auth", "can-i", "--list").stdout.splitlines()
    verbs = {row.split()[0]: row.rpartition("[")[2] for row in rows}
    assert "create" in verbs["jobs.batch"]
    assert verbs["localqueues.kueue.x-k8s.io"] == "get list watch]"
    assert "workerclusters.ferry.dev" not in verbs


def test_explanations_name_no_job_of_another_namespace(site, bobs_job):
    alice, manager = site.alice.api, site.manager
    victim = manager.wait_for_state(alice.create(sleeper("victim", "vision", cpu=15)), "Running")
    urgent = {"kueue.x-k8s.io/priority-class": "urgent"}
    preemptor = site.bob.api.create(sleeper("bobs-rush", "speech", cpu=15, labels=urgent))
    manager.wait_for_state(preemptor, "Running")
    other = batch_job("other", namespace="vision", cpu=15)
    shown = json.dumps(
        [
            alice.get(victim),
            alice.get(f"{url(victim)}/details"),
            alice.list("Event", "vision", fieldSelector="involvedObject.name=victim"),
            alice.create(other, dryRun="All", forecast="true"),
            alice.get("ClusterQueue", "default"),
        ]
    )
    assert "for a job in another namespace" in shown
    assert "is held by" in shown
    assert "bobs" not in shown
    assert "preempting vision/victim for speech/bobs-rush" in manager.log()
    alice.delete(victim)
    site.bob.api.delete(preemptor)


def test_status_and_marks_cannot_be_forged(site, bobs_job):
    api = site.alice.api
    attempt = site.manager.api.get(f"{url(bobs_job)}/details")["attempts"][0]["id"]
    marks = {
        "labels": {"ferry.dev/attempt": attempt, "ferry.dev/pod-set": "forged", "mine": "kept"},
        "annotations": {"ferry.dev/state": "Succeeded", "ferry.dev/cluster": "forged"},
    }
    job = batch_job("forger", namespace="vision", cpu=99)
    job["metadata"] |= marks
    job["spec"]["template"]["metadata"] = marks
    job["status"] = {"succeeded": 7, "conditions": [{"type": "Complete", "status": "True"}]}
    edit = {"metadata": marks, "spec": {"template": {"metadata": marks}}, "status": job["status"]}
    for stored in (api.create(job), api.patch(job, edit), api.replace(job)):
        assert state(stored) == "Pending"
        assert stored["spec"]["template"]["metadata"]["labels"] == {"mine": "kept"}
        for trace in (attempt, "forged", "Complete", "Succeeded"):
            assert trace not in json.dumps(stored)
    assert api.request("PUT", f"{url(job)}/status", job).status == 403
    assert site.manager.api.request("PUT", f"{url(job)}/status", job).status == 405
    api.delete(job)


def test_an_agent_cannot_read_or_report_on_another_clusters_job(site, bobs_job):
    manager = site.manager
    attempt = manager.api.get(f"{url(bobs_job)}/details")["attempts"][0]["id"]
    other = Api.from_kubeconfig(manager.add_cluster("other"))
    assert other.request("GET", url(bobs_job)).status == 403
    assert other.request("GET", f"{url(bobs_job)}/log").status == 403

    hello = {"instance": "i", "identity": "other", "version": "0", "cluster": "lab"}
    session = f"{SESSIONS}/{other.call('POST', SESSIONS, hello)['session']}"
    with other.stream("GET", f"{session}/orders") as orders:
        claims = [
            {"id": attempt, "mirror": "present", "state": "Failed", "quiet": True, "pods": []},
            {"id": attempt, "mirror": "absent", "quiet": True, "pods": []},
        ]
        other.call("POST", f"{session}/reports", {"synced": True, "attempts": claims})
        assert json.loads(orders.readline()) == {"type": "heartbeat"}
    details = manager.api.get(f"{url(bobs_job)}/details")
    assert [(each["cluster"], each["state"]) for each in details["attempts"]] == [
        ("lab", "Running")
    ]
    manager.api.delete("WorkerCluster", "other")


@pytest.mark.parametrize("ending", ["revoked", "expired"])
def test_the_end_of_a_token_ends_its_streams(site, bobs_job, ending):
    manager = site.manager
    manager.api.create(
        {"apiVersion": "ferry.dev/v1", "kind": "WorkerCluster", "metadata": {"name": ending}}
    )
    # Opening the streams races with the expiry, so a slow machine gets a longer try.
    for lifetime in ("2s", "8s", "30s") if ending == "expired" else ("1h",):
        user_id, user = issue(manager, name="temp", role="viewer", expiresIn=lifetime)
        agent_id, agent = issue(manager, name=ending, role="agent", expiresIn=lifetime)
        with contextlib.ExitStack() as stack:
            hello = {"instance": "i", "identity": ending, "version": "0"}
            session = agent.request("POST", SESSIONS, hello).json().get("session")
            others = stack.enter_context(
                site.vera.api.watch("ResourceFlavor", sendInitialEvents="false")
            )
            streams = [
                stack.enter_context(opening)
                for opening in (
                    agent.stream("GET", f"{SESSIONS}/{session}/orders"),
                    user.stream("GET", url("Job"), watch="true"),
                    user.stream("GET", f"{url(bobs_job)}/log", follow="true"),
                )
            ]
            if any(stream.status != 200 for stream in streams):
                continue
            if ending == "revoked":
                assert "of viewer temp revoked" in manager.ferry("token", "revoke", user_id).stdout
                manager.api.call("DELETE", f"{TOKENS}/{agent_id}")
            for stream in streams:
                assert_ends(stream)
            manager.wait_for_log(f"cluster {ending} disconnected: its agent closed")
            assert ending in user.request("GET", "/apis").json()["message"]
            assert agent.request("POST", SESSIONS, hello).status == 401
            manager.api.create(resource_flavor(ending))
            assert next(others)["object"]["metadata"]["name"] == ending
            return
    pytest.fail("the streams could not be opened")


def test_tokens_are_listed_and_bad_requests_refused(site):
    manager = site.manager
    listed = manager.ferry("token", "list").stdout
    [row] = [line.split() for line in listed.splitlines() if line.startswith(site.alice.id)]
    assert row[1:4] == ["alice", "submitter", "vision"]
    assert site.alice.api.token[-32:] not in listed
    before = manager.api.get(TOKENS)
    for field, body in [
        ("role", {"role": "owner"}),
        ("role", {"role": "cluster"}),
        ("name", {"name": "a\nb"}),
        ("name", {"name": "admin"}),
        ("namespaces", {"role": "submitter"}),
        ("namespaces", {"role": "submitter", "namespaces": ["a,b"]}),
        ("namespaces", {"role": "submitter", "namespaces": ["a"] * 33}),
        ("namespaces", {"namespaces": ["vision"]}),
        ("expiresIn", {"expiresIn": "soon"}),
        ("expiresIn", {"expiresIn": 60}),
        ("expires", {"expires": "1h"}),
    ]:
        refused = manager.api.request("POST", TOKENS, {"name": "x", "role": "viewer"} | body)
        assert (refused.status, refused.json()["message"].split(":")[0]) == (422, field)
    assert manager.api.request("POST", TOKENS, {"name": "nowhere", "role": "agent"}).status == 404
    for path, status in ((f"{TOKENS}/{site.alice.id[:4]}", 404), (TOKENS, 405)):
        assert manager.api.request("DELETE", path).status == status
    assert manager.api.get(TOKENS) == before


def test_the_agents_and_the_admins_tokens_rotate_under_a_running_job(site, bobs_job):
    manager = site.manager
    old = {token["name"]: token["id"] for token in manager.api.get(TOKENS)["items"]}
    old_agent, old_admin = Api.from_kubeconfig(site.agent.credential), manager.api
    connections = manager.log().count("cluster lab connected")
    site.agent.credential.write_text(
        manager.ferry("token", "create", "lab", "--role", "agent").stdout
    )
    manager.ferry("token", "revoke", old["lab"])
    manager.ferry("token", "revoke", old["admin"])
    manager.api = Api.from_kubeconfig(manager.kubeconfig)
    assert old_admin.request("GET", "/apis").status == 401
    assert old_agent.request("POST", SESSIONS, {}).status == 401

    wait_until(lambda: manager.log().count("cluster lab connected") > connections)
    assert manager.api.request("GET", f"{url(bobs_job)}/log").text == "started\n"
    attempts = manager.api.get(f"{url(bobs_job)}/details")["attempts"]
    assert [each["state"] for each in attempts] == ["Running"]


def test_each_change_is_recorded_with_its_author(site):
    manager, alice = site.manager, site.alice
    job = batch_job("audited", namespace="vision")
    alice.api.create(job, dryRun="All")
    manager.wait_for_state(alice.api.create(job), "Succeeded")
    assert alice.api.request("POST", url(job, collection=True), job).status == 409
    for _ in range(2):  # the second changes nothing
        manager.api.patch(job, {"metadata": {"labels": {"team": "private-value"}}})
    alice.api.delete(job)

    shown = manager.ferry("audit", "-n", "vision", "--name", "audited", "-o", "json").stdout
    records = json.loads(shown)["items"]
    assert [(r["user"], r["verb"], r.get("detail")) for r in records] == [
        ("alice", "create", None),
        ("admin", "update", "metadata.labels.team"),
        ("alice", "delete", None),
    ]
    assert (records[0]["token"], records[0]["resource"]) == (alice.id, "jobs.batch")
    table = manager.ferry("audit", "--resource", "tokens.ferry.dev", "--since", "1h").stdout
    assert "submitter alice in vision" in table

    whole = manager.api.get(AUDIT)["items"]
    assert "private-value" not in json.dumps(whole)
    first = manager.api.get(AUDIT, limit=3)
    rest = manager.api.get(AUDIT, **{"continue": first["metadata"]["continue"]})
    assert (first["items"] + rest["items"], rest["metadata"]) == (whole, {})


def test_a_namespaces_deletion_ends_its_record(site):
    api = site.manager.api
    api.create_all([namespace("brief"), secret("gone", "brief")])
    api.delete("Namespace", "brief")
    last = api.call("GET", AUDIT, namespace="brief")["items"][0]
    assert (last["user"], last["verb"], last["name"]) == ("admin", "delete", "brief")
