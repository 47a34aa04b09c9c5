"""Trouble in a clock is never charged to a job. libfaketime steps the clocks."""

import re
import sqlite3
import ssl
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from harness import batch_job, default_queues, state, stays, url, wait_until

OWN = "/apis/ferry.dev/v1"
TIME_LIMIT = "kueue.x-k8s.io/max-exec-time-seconds"
HOUR = 3600
YEAR_AND_MORE = 400 * 24 * HOUR


class Clock:
    """The system's clock, as a process with `env` sees it. Its other clocks are left alone."""

    def __init__(self, ferry, offset=0):
        library = next(Path("/usr/lib").glob("**/faketime/libfaketime.so.1"), None)
        if not library:
            pytest.skip("libfaketime is not installed (tests/run.sh installs it)")
        self.path = ferry.directory / "clock"
        self.set(offset)
        sanitizer = ferry.sandbox.environment()["ASAN_OPTIONS"]
        self.env = {
            "LD_PRELOAD": library,
            "FAKETIME_TIMESTAMP_FILE": self.path,
            "FAKETIME_NO_CACHE": 1,
            "FAKETIME_DONT_FAKE_MONOTONIC": 1,
            "NO_FAKE_STAT": 1,
            "ASAN_OPTIONS": f"{sanitizer}:verify_asan_link_order=0",
        }

    def set(self, offset):
        draft = self.path.with_suffix(".new")
        draft.write_text(f"{offset:+d}\n")
        draft.replace(self.path)


def seconds_ahead(date):
    return datetime.fromisoformat(date.replace("Z", "+00:00")).timestamp() - time.time()


def attempts(manager, job):
    members = ("id", "state", "placedAt", "startedAt", "endedAt")
    found = manager.api.get(f"{url(job)}/details")["attempts"]
    return [{member: attempt.get(member) for member in members} for attempt in found]


def boot_again(manager):
    """Restarts the manager as if its machine had been restarted too."""
    manager.kill()
    with closing(sqlite3.connect(manager.data_dir / "ferry.db")) as database, database:
        database.execute(
            "UPDATE settings SET value = json_set(value, '$.boot', 'an earlier one')"
            " WHERE name = 'clock'"
        )
    manager.start()


class Site:
    """Has something of each sort that time could take away."""

    def __init__(self, ferry):
        self.clock = Clock(ferry)
        self.manager = manager = ferry.manager(env=self.clock.env)
        api = manager.api
        api.create_all(default_queues())
        self.agent = manager.simulated_agent("east")
        limited = batch_job("limited", seconds=HOUR, labels={TIME_LIMIT: str(HOUR)})
        deadline = batch_job("deadline", seconds=HOUR, spec={"activeDeadlineSeconds": HOUR})
        self.running = [
            manager.wait_for_state(api.create(j), "Running") for j in (limited, deadline)
        ]
        brief = batch_job("brief", spec={"ttlSecondsAfterFinished": HOUR})
        self.finished = [
            manager.wait_for_state(api.create(j), "Succeeded") for j in (batch_job("kept"), brief)
        ]
        request = {"name": "ada", "role": "viewer", "expiresIn": "1h"}
        self.token = api.call("POST", f"{OWN}/tokens", request)
        self.history = [attempts(manager, job) for job in self.running + self.finished]
        self.records = self.read_records()

    def read_records(self):
        api = self.manager.api
        return (
            {event["metadata"]["name"] for event in api.list("Event")}
            | {record["id"] for record in api.get(f"{OWN}/auditrecords")["items"]}
            | {token["id"] for token in api.get(f"{OWN}/tokens")["items"]}
            | set(self.manager.query("SELECT first_period, last_period FROM usage"))
        )

    def check_unharmed(self):
        """Each look is a new connection, and so also checks the certificate by the true date."""
        manager = self.manager
        # These make the manager look at its deadlines, and at its expired tokens.
        probe = manager.api.create(batch_job(f"probe-{time.monotonic_ns()}"))
        manager.api.call("POST", f"{OWN}/tokens", {"name": "probe", "role": "viewer"})

        def unharmed():
            assert [state(manager.api.get(job)) for job in self.running] == ["Running"] * 2
            assert [attempts(manager, job) for job in self.running + self.finished] == self.history
            assert self.records <= self.read_records()
            return True

        stays(unharmed, seconds=2.5)  # long enough for the certificate to be looked at
        manager.wait_for_state(probe, "Succeeded")
        assert manager.api.get(f"{OWN}/usage")["total"]["cpuHours"] < 0.1
        return probe

    def check_time_used(self):
        """The attempt's length counts against the next one's limit."""
        job = self.running[0]
        for hold, expected in ("true", "Held"), (None, "Running"):
            self.manager.api.patch(job, {"metadata": {"annotations": {"ferry.dev/hold": hold}}})
            self.manager.wait_for_state(job, expected)
        [(used,)] = self.manager.query("SELECT max(time_used) FROM jobs")
        assert 0 < used < HOUR / 4 * 1000


def test_brief_steps_and_a_restart_during_one_change_nothing(ferry):
    site = Site(ferry)
    manager = site.manager
    for offset in 2 * HOUR, YEAR_AND_MORE, -YEAR_AND_MORE, YEAR_AND_MORE:
        site.clock.set(offset)
        if offset > 0 and "stepped back" in manager.log():
            manager.restart()
        probe = site.check_unharmed()
        assert abs(seconds_ahead(probe["metadata"]["creationTimestamp"])) < HOUR / 4
        assert manager.api.with_token(site.token["token"]).list("Job")
    assert "clock has stepped forward by 120m" in manager.log()
    site.check_time_used()

    def certificate_days():
        served = ssl.get_server_certificate(("127.0.0.1", manager.port))
        text = ferry.sandbox.run("openssl", "x509", "-noout", "-dates", stdin=served).stdout
        start, end = map(ssl.cert_time_to_seconds, re.findall(r"=(.*)", text))
        return (end - start) // (24 * HOUR)

    site.clock.set(0)
    wait_until(lambda: certificate_days() == 731, "the certificate to have its usual length")


@pytest.mark.parametrize("offset", [YEAR_AND_MORE, -YEAR_AND_MORE])
def test_a_boot_with_the_wrong_date_and_its_correction_harm_nothing(ferry, offset):
    site = Site(ferry)
    manager = site.manager
    for now in offset, 0:
        site.clock.set(now)
        boot_again(manager)
        probe = site.check_unharmed()
        [attempt] = attempts(manager, probe)
        for date in probe["metadata"]["creationTimestamp"], attempt["endedAt"]:
            assert abs(seconds_ahead(date) - now) < HOUR / 4
    site.check_time_used()


@pytest.mark.parametrize("offset", [YEAR_AND_MORE, -YEAR_AND_MORE])
def test_limits_still_end_on_time_after_the_date_has_changed(ferry, offset):
    clock = Clock(ferry)
    manager = ferry.manager("--keep-events", "2s", env=clock.env)
    manager.api.create_all(default_queues())
    manager.simulated_agent("east")
    clock.set(offset)
    boot_again(manager)
    limited = manager.api.create(batch_job("limited", seconds=HOUR, labels={TIME_LIMIT: "2"}))
    brief = manager.api.create(batch_job("brief", spec={"ttlSecondsAfterFinished": 2}))
    manager.wait_for_state(brief, "Succeeded")
    assert attempts(manager, limited)
    manager.wait_for_state(limited, "Failed")
    assert 0 < manager.api.get(f"{OWN}/usage")["total"]["cpuHours"] < 0.1
    wait_until(lambda: not manager.api.find(brief) and not manager.api.list("Event"))


def test_a_manager_that_first_started_with_the_wrong_date_serves_once_that_is_corrected(ferry):
    clock = Clock(ferry, YEAR_AND_MORE)
    data_dir = ferry.directory / "data"
    place = ["--data-dir", data_dir, "--listen", "127.0.0.1:0"]
    ferry.spawn("manager", *place, env=clock.env)
    wait_until((data_dir / "admin.kubeconfig").exists)
    clock.set(0)
    as_admin = ["--kubeconfig", data_dir / "admin.kubeconfig"]
    wait_until(lambda: ferry.run("get", *as_admin), timeout=30)


def test_a_process_agent_that_restarts_after_its_clock_was_corrected_fails_no_job(ferry):
    clock = Clock(ferry, -2 * HOUR)
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    agent = manager.process_agent("lab", env=clock.env)
    job = batch_job("long", command=["sleep", "600"], spec={"activeDeadlineSeconds": HOUR})
    manager.wait_for_state(manager.api.create(job), "Running")
    clock.set(0)
    agent.restart()
    manager.wait_for_state(manager.api.create(batch_job("next", command=["true"])), "Succeeded")
    stays(lambda: state(manager.api.get(job)) == "Running")
