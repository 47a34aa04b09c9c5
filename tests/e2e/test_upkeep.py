"""What a running manager renews and prunes by itself."""

import shutil
import ssl

from harness import Api, batch_job, default_queues, url, wait_until

AUDIT = "/apis/ferry.dev/v1/auditrecords"


def served(manager):
    return ssl.get_server_certificate(("127.0.0.1", manager.port))


def test_its_own_certificate_renews_and_old_audit_records_go(ferry):
    manager = ferry.manager("--tls-lifetime", "14s", "--keep-audit", "3s")
    first = served(manager)
    manager.api.create_all(default_queues())
    agent = manager.simulated_agent("east")
    job = manager.wait_for_state(manager.api.create(batch_job("long", seconds=3600)), "Running")
    with manager.api.watch("Job", sendInitialEvents="false") as events:
        wait_until(lambda: served(manager) != first, "a new certificate")
        wait_until(lambda: manager.api.get(AUDIT)["items"] == [], "the records to be pruned")
        manager.api.patch(job, {"metadata": {"labels": {"seen": "yes"}}})
        assert next(events)["object"]["metadata"]["labels"]["seen"] == "yes"
    assert "disconnected" not in manager.log()

    agent.restart()
    manager.wait_for_state(manager.api.create(batch_job("next")), "Succeeded")
    attempts = manager.api.get(f"{url(job)}/details")["attempts"]
    assert [each["state"] for each in attempts] == ["Running"]


def test_given_files_are_reloaded_once_they_agree(ferry):
    first, second = (ferry.manager() for _ in range(2))
    tls = shutil.copytree(first.data_dir / "tls", ferry.directory / "given")
    manager = ferry.manager(
        "--tls-cert",
        tls / "server.crt",
        "--tls-key",
        tls / "server.key",
        "--tls-ca",
        tls / "ca.crt",
    )
    shutil.copy(second.data_dir / "tls/server.crt", tls)
    manager.wait_for_log("keeping the present certificate")
    assert served(manager) == served(first)

    for name in ("server.key", "ca.crt"):
        shutil.copy(second.data_dir / "tls" / name, tls)
    wait_until(lambda: Api.from_kubeconfig(manager.kubeconfig).authority == second.api.authority)
    assert served(manager) == served(second)
    renewed = Api.from_kubeconfig(manager.kubeconfig)
    assert renewed.token == manager.api.token
    assert renewed.list("Namespace")
