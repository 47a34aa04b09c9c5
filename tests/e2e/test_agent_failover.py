"""What an agent does about a manager's replicas: their epochs, their silence and their absence."""

import itertools

import pytest

from harness import batch_job, wait_until
from harness.tools import require_tool
from scripted_manager import ScriptedManager


@pytest.fixture
def manager(ferry):
    with ScriptedManager(ferry) as scripted:
        yield scripted


def take_over(manager, /, **greeting):
    """Ends the session, and waits until the agent has synced with the next."""
    manager.greeting, opened = greeting, len(manager.sessions)
    manager.end_session()
    manager.wait_for_sync(opened + 1)


def last_hello(manager):
    return manager.sessions[-1].get("manager"), manager.sessions[-1].get("epoch")


def test_a_replaced_leader_gets_no_order_through(manager):
    manager.greeting = {"manager": "m", "epoch": 7}
    agent = manager.start_agent()
    assert last_hello(manager) == (None, None)
    manager.run("train", batch_job("train", seconds=600))
    manager.wait_for("train", state="Running")
    take_over(manager, manager="m", epoch=8)
    assert last_hello(manager) == ("m", 7)

    manager.greeting = {"manager": "m", "epoch": 7}
    streams, opened = manager.streams, len(manager.sessions)
    manager.end_session()
    wait_until(lambda: len(manager.sessions) >= opened + 3)
    assert manager.streams == streams and not manager.reports
    assert last_hello(manager) == ("m", 8)
    assert agent.log().count("has been replaced as the leader") == 1

    take_over(manager, manager="m", epoch=8)
    manager.wait_for("train", state="Running")


def test_an_epoch_binds_only_the_manager_that_gave_it(manager):
    manager.greeting = {"manager": "m", "epoch": 8}
    agent = manager.start_agent()
    take_over(manager)
    take_over(manager, manager="m", epoch=0)
    take_over(manager, manager="other", epoch=2)
    assert last_hello(manager) == ("m", 8)
    take_over(manager, manager="other", epoch=2)
    assert last_hello(manager) == ("other", 2)

    manager.greeting = {"manager": "m", "epoch": 7}
    manager.end_session()
    agent.wait_for_log("its epoch is 7, and 8 has begun")


def test_a_session_is_given_up_after_the_silence_that_the_manager_names(manager):
    manager.greeting = {"silence": 2000}
    agent = manager.start_agent()
    agent.wait_for_log("nothing heard for 2s")
    manager.wait_for_sync(2)


def test_an_agent_gets_past_hung_and_dead_replicas_without_losing_its_session(ferry, manager):
    key, certificate = ferry.directory / "key", ferry.directory / "certificate"
    ferry.sandbox.run(
        require_tool("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt",
        "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=manager", "-addext",
        "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate,
    )  # fmt: skip
    manager.serve_tls(certificate, key)
    manager.greeting = {"silence": 19000}
    agent = manager.start_agent()

    # As a balancer would that takes turns, and checks nobody's health.
    turns, hung, accept = itertools.cycle(["hung", "dead", "well"]), [], manager.get_request

    def balance():
        if (turn := next(turns)) == "well":
            return accept()
        hung.append(manager.socket.accept()[0])
        if turn == "dead":
            hung.pop().close()
        raise OSError(turn)

    manager.get_request = balance
    take_over(manager, silence=19000)
    assert len(manager.sessions) == 2 and len(hung) >= 3
    assert "cannot connect" not in agent.log()
    for connection in hung:
        connection.close()
