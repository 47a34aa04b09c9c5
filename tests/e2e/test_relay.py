"""A user who comes through a standby is treated as if they had come to the leader."""

import http.client
import json
from types import SimpleNamespace

import pytest

from attached import wait_for_webhook
from harness import Api, batch_job, default_queues, python_command, url


@pytest.fixture(scope="module")
def site(module_ferry):
    home = module_ferry.cluster()
    replicas = module_ferry.replicas(home, 2)
    home.api.create_all(default_queues())
    wait_for_webhook(home, batch_job("probe", queue="default"))
    (standby,) = replicas.standbys()
    return SimpleNamespace(ferry=module_ferry, home=home, replicas=replicas, standby=standby)


def test_rights_and_revocation_reach_through_a_standby(site):
    standby = site.standby
    issued = standby.ferry("token", "create", "alice", "--role", "submitter", "-n", "default")
    alice = Api.from_kubeconfig(site.ferry.write("alice.kubeconfig", issued.stdout))
    alice = standby.api.with_token(alice.token)
    assert alice.request("GET", url("Job", namespace="other")).status == 403
    refusal = alice.with_token(None).request("GET", url("Job"))
    assert (refusal.status, refusal.headers["WWW-Authenticate"]) == (401, "Bearer")

    with alice.stream("GET", url("Job"), watch="true") as watch:
        alice.create(batch_job("hers", queue="default", annotations={"ferry.dev/hold": "true"}))
        assert json.loads(watch.readline())["object"]["metadata"]["name"] == "hers"
        tokens = standby.api.get("/apis/ferry.dev/v1/tokens")["items"]
        (token,) = (token for token in tokens if "alice" in json.dumps(token))
        standby.ferry("token", "revoke", token["id"])
        with pytest.raises(http.client.IncompleteRead):
            watch.read()
    assert alice.request("GET", url("Job")).status == 401


def test_a_long_log_comes_whole_through_a_standby_both_ways(site):
    agent = site.standby.process_agent("east", "--node-resources", "cpu=4")
    source = "for number in range(40000): print(f'{number:099}')"
    job = batch_job("talker", queue="default", command=python_command(source))
    site.standby.api.create(job)
    site.standby.wait_for_state(job, "Succeeded")
    lines = site.standby.ferry("logs", "talker").stdout.split()[1::2]
    assert lines == [f"{number:099}" for number in range(40000)]
    agent.stop()
