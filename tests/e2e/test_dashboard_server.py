"""What `ferry dashboard` serves, and to whom."""

import contextlib
import http.client
import json
import socket
import stat
from pathlib import Path

import pytest

from dashboard import Dashboard
from harness import ROOT, free_port, wait_until
from harness.objects import build

NAMESPACES = "/api/v1/namespaces"


@pytest.fixture(scope="module")
def manager(module_ferry):
    return module_ferry.manager()


@pytest.fixture(scope="module")
def dashboard(module_ferry, manager):
    return Dashboard(module_ferry, manager.kubeconfig)


def test_the_page_is_in_the_binary_and_under_a_policy(dashboard):
    page = dashboard.request("GET", "/", secret=None)
    assert page.text == (ROOT / "dashboard/index.html").read_text()
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    assert dashboard.request("GET", "/../files.h", secret=None).status == 401


def test_only_the_page_reaches_the_manager(dashboard):
    def status(**headers):
        return dashboard.request("GET", NAMESPACES, **headers).status

    assert dashboard.request("GET", NAMESPACES).json()["items"][0]["metadata"]["name"] == "default"
    assert status(Host="localhost:8080", Origin="http://localhost:8080") == 200
    for secret in (None, "0" * 64, dashboard.secret[:-1], dashboard.secret + "0"):
        assert status(secret=secret) == 401
    assert dashboard.request("GET", "/session", secret=None).status == 401
    for host in ("example.test", "127.0.0.1.example.test:80", ""):
        assert status(Host=host) == 403
    for origin in ("http://example.test", "http://127.0.0.1:1", "null"):
        assert status(Origin=origin) == 403


def test_the_link_cannot_be_traded_for_a_token(dashboard, manager):
    tokens = "/apis/ferry.dev/v1/tokens"
    body = json.dumps({"name": "lasting", "role": "admin"})
    assert dashboard.request("POST", tokens, body).status == 405
    assert "lasting" not in manager.api.request("GET", tokens).text


def test_clients_that_leave_or_talk_out_of_turn_do_no_harm(ferry, manager):
    own = Dashboard(ferry, manager.kubeconfig)
    host, port = own.address.split(":")

    def send(path, times=1):
        client = socket.create_connection((host, int(port)), timeout=60)
        request = f"GET {path} HTTP/1.1\r\nHost: {host}\r\nFerry-Secret: {own.secret}\r\n\r\n"
        client.sendall(request.encode() * times)
        return client

    send(NAMESPACES).close()
    send(NAMESPACES, times=3).close()
    for stays_to_the_end in (False, True):
        with send(f"{NAMESPACES}?watch=true") as client:
            assert client.recv(4096).startswith(b"HTTP/1.1 200")
            client.sendall(b"more")
            assert own.request("GET", NAMESPACES).status == 200
            if stays_to_the_end:
                own.daemon.stop()


def test_a_slow_reader_gets_all_of_a_long_answer(dashboard, manager):
    data = {"text": "x" * 1_000_000}
    manager.api.create_all(build("ConfigMap", f"big-{n}", "default", data=data) for n in range(8))
    with contextlib.closing(http.client.HTTPConnection(dashboard.address, timeout=60)) as client:
        client.request("GET", "/api/v1/configmaps", headers={"Ferry-Secret": dashboard.secret})
        reply = client.getresponse()
        # While another reader takes the same, the first one's buffers fill.
        whole = dashboard.request("GET", "/api/v1/configmaps").json()
        assert [item["data"] for item in whole["items"]] == [data] * 8
        assert json.load(reply) == whole


def test_the_browser_gets_the_link_in_a_private_file(ferry, manager):
    told = ferry.directory / "told"
    program = ferry.write("browser", f'#!/bin/sh\necho "$@" > {told}.new; mv {told}.new {told}\n')
    program.chmod(0o700)
    port = free_port()
    environment = {"BROWSER": program, "TMPDIR": ferry.directory}
    own = Dashboard(ferry, manager.kubeconfig, "--port", port, env=environment)
    assert own.address == f"127.0.0.1:{port}"
    wait_until(told.exists)
    page = Path(told.read_text().strip())
    assert own.link in page.read_text()
    assert stat.S_IMODE(page.stat().st_mode) == 0o600

    second = manager.ferry("dashboard", "--port", port, check=False)
    assert f"cannot listen on 127.0.0.1:{port}" in second.stderr
    assert manager.ferry("dashboard", "--port", 65536, check=False).returncode == 2
    own.daemon.stop()
    assert not page.parent.exists()
