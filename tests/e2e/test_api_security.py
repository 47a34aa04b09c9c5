"""Tokens, certificates and the admin's kubeconfig."""

import hashlib
import http.client
import ssl
import stat

import pytest

from harness import Api, url, wait_until

SESSIONS = "/agent/v1/sessions"


@pytest.fixture(scope="module")
def manager(module_ferry):
    return module_ferry.manager()


def add_cluster(api, name):
    api.create({"apiVersion": "ferry.dev/v1", "kind": "WorkerCluster", "metadata": {"name": name}})
    return issue(api, name)


def issue(api, name, **query):
    return api.with_token(api.call("POST", url("WorkerCluster", name) + "/token", **query)["token"])


def open_session(agent):
    return agent.request(
        "POST", SESSIONS, {"instance": "i", "identity": agent.server, "version": "0"}
    )


def test_only_health_checks_need_no_token(manager):
    for token in (None, "wrong", manager.api.token[:-1]):
        stranger = manager.api.with_token(token)
        for path in ("/", "/version", "/apis", "/openapi/v2", "/nothing", url("Job"), SESSIONS):
            assert stranger.request("GET", path).status == 401
        for path in ("/healthz", "/readyz", "/livez"):
            assert stranger.request("GET", path).text == "ok"


def test_an_agents_token_reaches_only_its_own_agent_routes(manager):
    east, west = add_cluster(manager.api, "east"), add_cluster(manager.api, "west")
    for method, path in [
        ("GET", "/apis"),
        ("GET", url("Job")),
        ("DELETE", url("WorkerCluster", "east")),
        ("POST", url("WorkerCluster", "east") + "/token"),
    ]:
        assert east.request(method, path).status == 403
    assert east.request("GET", "/agent/v1/../.." + url("Job")).status == 404
    assert open_session(manager.api).status == 403

    session = open_session(east).json()
    assert session["cluster"] == "east"
    reports = f"{SESSIONS}/{session['session']}/reports"
    assert west.request("POST", reports, {}).status == 404
    assert east.request("POST", reports, {}).status == 200


def test_revoking_tokens(manager):
    first = add_cluster(manager.api, "north")
    second = issue(manager.api, "north")
    session = f"{SESSIONS}/{open_session(first).json()['session']}"
    assert second.request("POST", f"{session}/reports", {}).status == 200

    third = issue(manager.api, "north", revoke="true")
    assert (open_session(first).status, open_session(second).status) == (401, 401)
    assert third.request("POST", f"{session}/reports", {}).status == 404
    assert open_session(third).status < 300

    manager.api.delete("WorkerCluster", "north")
    assert open_session(third).status == 401
    assert manager.api.request("POST", url("WorkerCluster", "north") + "/token").status == 404


def test_tokens_are_stored_only_as_digests(manager):
    tokens = [manager.api.token, add_cluster(manager.api, "south").token]
    stored = b"".join(path.read_bytes() for path in manager.data_dir.glob("ferry.db*"))
    for token in tokens:
        assert hashlib.sha256(token.encode()).hexdigest().encode() in stored
        assert token[-32:].encode() not in stored
        assert token not in manager.log()
    for path in (manager.kubeconfig, *manager.data_dir.glob("tls/*.key")):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_the_certificate_passes_strict_verification(manager):
    tls = ssl.create_default_context(cadata=manager.api.authority)
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    for host in ("127.0.0.1", "localhost"):
        connection = http.client.HTTPSConnection(host, manager.port, context=tls)
        connection.request("GET", "/healthz")
        assert connection.getresponse().read() == b"ok"
        connection.close()


def test_the_admin_credential_outlives_restarts_unless_its_file_is_deleted(ferry):
    manager = ferry.manager()
    original = manager.api
    manager.restart()
    assert (manager.api.token, manager.api.authority) == (original.token, original.authority)

    manager.stop()
    moved = ferry.spawn("manager", "--data-dir", manager.data_dir, "--listen", "localhost:0")
    wait_until(lambda: "https://localhost:" in manager.kubeconfig.read_text())
    assert Api.from_kubeconfig(manager.kubeconfig).token == original.token
    assert "default" in manager.kubectl("get", "namespaces").stdout
    moved.stop()

    manager.kubeconfig.unlink()
    manager.start()
    assert manager.api.authority == original.authority
    assert manager.api.list("Namespace")
    assert original.request("GET", "/apis").status == 401


def test_a_given_certificate(ferry, manager):
    tls = manager.data_dir / "tls"
    flags = ["--tls-cert", tls / "server.crt", "--tls-ca", tls / "ca.crt", "--tls-key"]
    given = ferry.manager(*flags, tls / "server.key")
    assert given.api.authority == manager.api.authority
    assert "default" in given.kubectl("get", "namespaces").stdout
    assert not (given.data_dir / "tls").exists()

    start = ["manager", "--data-dir", ferry.directory / "refused", "--listen", "127.0.0.1:0"]
    for key, cause in ((tls / "ca.key", "does not match"), (tls / "absent.key", "absent.key")):
        assert cause in ferry.run(*start, *flags, key, check=False).stderr


def test_a_port_in_use_is_named(ferry, manager):
    listen = f"127.0.0.1:{manager.port}"
    refused = ferry.run("manager", "--data-dir", "second", "--listen", listen, check=False)
    assert f"cannot listen on {listen}: Address already in use" in refused.stderr
