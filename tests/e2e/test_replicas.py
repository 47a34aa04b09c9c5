"""Replicas of an attached manager, on a real API server and with real processes for jobs."""

import itertools
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from attached import HOLD, set_hold, wait_for_origin
from counted import history
from harness import (
    Agent,
    ApiError,
    annotation,
    batch_job,
    condition,
    state,
    stays,
    url,
    wait_until,
)
from harness.api import Api
from harness.releases import RELEASES
from replica_site import ONCE, RESTARTED, ROOM, STOPPED, Site, name_of, on

OWN = "/apis/ferry.dev/v1"


@pytest.mark.history
def test_the_first_releases_manager_upgrades_in_place_and_gains_replicas(ferry):
    release = RELEASES[0].require()
    home = ferry.cluster()
    role = home.chart_kubeconfig("manager", root=release.source)
    replicas = ferry.replicas(home, 0, kubeconfig=role)
    first = replicas.add()
    as_replica = first.arguments
    first.arguments = as_replica[: as_replica.index("--replica-url")]
    ferry.binary = release.binary
    site = Site(replicas.start())
    site.add_queue("narrow")
    running, held, finished = site.run("running", "narrow"), site.run("held"), site.run("finished")
    waiting = site.submit("waiting", "narrow")
    site.hold(held)
    site.finish(finished)

    ferry.binary = None
    first.restart()
    site.finish(site.run("under-the-old-role"))
    assert replicas.lease() is None

    home.chart_kubeconfig("manager")
    first.stop()
    first.arguments = as_replica
    first.start()
    second = replicas.add().start()
    site.wait_for_standbys()
    first.stop()
    assert replicas.leader() is second
    assert [attempt["reason"] for attempt in site.attempts(held)] == ["Held"]

    # The release wrote no records, so the cluster knows of its jobs only if the upgrade told it.
    site.agents["east"].stop()
    first.wipe()
    second.stop()
    second.wipe()
    replicas.start()
    replicas.wait_for_state(finished, "Succeeded")
    wait_until(lambda: site.usage("narrow") == "100m")
    assert site.agents["east"].start().command[0] == release.binary
    set_hold(home, held, None)
    site.expect(held, RESTARTED)
    assert site.history(waiting) == []
    site.finish(running)
    site.finish(waiting)
    site.finish(held, RESTARTED)
    assert site.history(finished) == ONCE


@pytest.fixture(scope="module")
def shared_site(module_ferry):
    return Site(module_ferry.replicas(module_ferry.cluster(), 3))


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.replicas.mend()


def test_a_standby_takes_every_sort_of_request(site):
    replicas = site.replicas
    leader, (standby, other) = replicas.leader(), replicas.standbys()
    leader.to_clients.cut()
    other.to_clients.cut()

    agent = replicas.simulated_agent("far")
    with pytest.raises(ApiError, match="ferry.dev/stall-timeout"):
        site.submit_script("bad", "", annotations={"ferry.dev/stall-timeout": "soon"})
    with standby.api.watch("Job", fieldSelector="metadata.name=talks") as events:
        script = "echo first; until [ -e go-on ]; do sleep 0.05; done; echo second"
        job = site.submit_script("talks", script)
        next(event for event in events if state(event["object"]) == "Running")
        with standby.api.stream("GET", f"{url(job)}/log", follow="true") as log:
            assert log.readline() == b"first\n"
            (site.folder / "go-on").touch()
            assert log.read() == b"second\n"
        next(event for event in events if state(event["object"]) == "Succeeded")

    written = standby.api.create(batch_job("written", annotations=on("far"), seconds=0))
    assert annotation(wait_for_origin(site.home, written, "Complete"), "ferry.dev/cluster") == "far"
    standby.ferry("delete", "written")
    assert site.home.api.find(written) is None
    assert standby.api.with_token("wrong").request("GET", url("Job")).status == 401
    assert standby.api.with_token(site.home.api.token).get(job)
    assert replicas.leader() is leader and not leader.to_clients.connections
    agent.stop()
    wait_until(lambda: replicas.ferry("cluster", "forget", "far"))


def test_replicas_refuse_a_stranger(site):
    for replica in site.replicas:
        for token, headers in itertools.product(
            (None, replica.api.token), ({}, {"Ferry-Replica": "0" * 64})
        ):
            stranger = replica.api.with_token(token)
            for method, route in ("GET", "history"), ("POST", "history"), ("POST", "leader"):
                reply = stranger.request(method, f"/replica/v1/{route}", {}, headers=headers)
                assert reply.status == 401, (replica, route, reply.text)


def test_a_rolling_restart_refuses_no_submission(site):
    replicas, over = site.replicas, threading.Event()
    made = {"cluster": [], "ferry": []}

    def submit(way, api):
        while not over.wait(0.02):
            name = f"rolling-{way}-{len(made[way])}"
            job = batch_job(name, queue="default", labels={"rolling": ""})
            job["metadata"]["annotations"] = {HOLD: "true"}
            made[way].append(api.create(job)["metadata"]["uid"])

    with ThreadPoolExecutor() as pool:
        streams = [pool.submit(submit, "cluster", site.home.api)]
        streams += [pool.submit(submit, "ferry", replicas.api)]

        def wait_for_more():
            counts = {way: len(uids) for way, uids in made.items()}
            wait_until(
                lambda: (
                    any(stream.done() for stream in streams)
                    or all(len(made[way]) > count + 2 for way, count in counts.items())
                )
            )

        try:
            # The leader goes first, so that a later restart meets its successor too.
            for replica in (replicas.leader(), *replicas.standbys()):
                wait_for_more()
                replica.stop()
                wait_for_more()
                replica.start()
            wait_for_more()
        finally:
            over.set()
        for stream in streams:
            stream.result()

    def known():
        return {job["metadata"]["uid"] for job in replicas.api.list("Job", labelSelector="rolling")}

    wait_until(lambda: known() == {*made["cluster"], *made["ferry"]})
    site.home.api.call("DELETE", url("Job"), labelSelector="rolling")
    wait_until(lambda: not known())


def test_a_leader_that_comes_back_from_a_pause_writes_nothing_and_nor_does_an_idle_one(site):
    """It wakes to a report that frees the quota for a job which has since been deleted."""
    replicas = site.replicas
    old, standbys = replicas.leader(), replicas.standbys()
    for standby in standbys:
        standby.to_clients.cut()
    site.add_queue("tempting")
    ahead, tempter = site.run("ahead", "tempting"), site.submit("tempter", "tempting")
    replicas.wait_for_state(tempter, "Pending")

    old.pause()
    old.to_cluster.replies_pass.clear()
    old.to_peers.stall()
    old.to_clients.refusing = True  # The agent's session with it stays.
    for standby in standbys:
        standby.to_clients.mend()
    site.home.api.delete(tempter)
    (site.folder / "finish-ahead").touch()
    site.agents["east"].wait_for_log("ahead: Succeeded")
    stays(lambda: not condition(site.home.api.get(ahead), "Complete"), seconds=1)
    old.to_clients.stall()  # It has the report, and will not see the agent hang up.
    site.finish(ahead)
    new = replicas.wait_for_successor(old)
    before, renewed = site.wait_for_quiet(), replicas.lease()["spec"]["renewTime"]

    old.resume()
    stays(lambda: site.writes() == before, "it to write nothing while it hears nothing")
    replicas.mend()
    wait_until(lambda: old.api.find(tempter) is None)
    site.wait_for_standbys()
    assert site.writes() == before
    assert replicas.leader() is new and replicas.lease()["spec"]["renewTime"] > renewed
    assert site.history(tempter) == []


def test_a_refusal_just_after_an_outage_does_not_end_the_catching_up(site):
    """An API server that has just started refuses all for a moment. Here both last until undone."""
    replicas, api = site.replicas, site.home.api
    old, services = replicas.leader(), "/apis/apiregistration.k8s.io/v1/apiservices"
    spec = {"group": "trainer.kubeflow.org", "version": "v1alpha1", "insecureSkipTLSVerify": True}
    spec |= {"groupPriorityMinimum": 1, "versionPriority": 1}
    spec["service"] = {"namespace": "default", "name": "absent"}
    role = url("ClusterRole", "ferry")
    rules = api.get(role)["rules"]
    logged = {replica: len(replica.log()) for replica in replicas}

    def wait_for_log(pattern):
        wait_until(lambda: re.search(pattern, new.log()[logged[new] :]), pattern)

    api.call(
        "POST", services, {"metadata": {"name": "v1alpha1.trainer.kubeflow.org"}, "spec": spec}
    )
    try:
        api.patch(role, {"rules": [rule for rule in rules if rule["apiGroups"] != ["batch"]]})
        old.stop()
        new = wait_until(lambda: (holder := replicas.holder()) is not old and holder)
        wait_for_log("watching .*trainingruntimes")
    finally:
        api.delete(f"{services}/v1alpha1.trainer.kubeflow.org")
    try:
        wait_for_log("watching jobs.batch .* forbidden")
        stays(lambda: "caught up" not in new.log()[logged[new] :], seconds=1)
    finally:
        api.patch(role, {"rules": rules})
        old.start()
    site.finish(site.run("after-refusal"))


class Commitments:
    """One of each thing that must outlast a leader. The cluster "west" is silent."""

    def __init__(self, site):
        self.site = site
        api, home = site.replicas.api, site.home
        self.west = site.replicas.process_agent("west", *ROOM)
        for queue in ("line", "shared"):
            site.add_queue(queue)

        marks = {"ferry.dev/stall-timeout": "1s"}
        script = "echo $FERRY_ATTEMPT >> hangs.log; exec sleep 3600"
        self.hangs = site.submit_script("hangs", script, annotations=marks)
        self.timed = site.run("timed", labels={"kueue.x-k8s.io/max-exec-time-seconds": "3600"})
        self.blocker = site.run("blocker", "line")
        self.line = []
        for letter in "zyxwv":
            self.line.append(site.submit_script(letter, f"echo {letter} >> line.log", "line"))
        assert len({job["metadata"]["creationTimestamp"] for job in self.line}) < len(self.line)
        self.distant = site.run("distant", "shared", "west")
        self.behind = site.submit("behind", "shared")
        self.owed = site.run("owed", cluster="west")
        self.stopping = site.run("stopping", terminationGracePeriodSeconds=3600)

        self.west.kill()
        (site.folder / "linger-stopping").touch()
        # With their holds lifted, nothing but the stops themselves says that these must end.
        for job in (self.owed, self.stopping):
            set_hold(home, job, "true")
            site.replicas.wait_for_state(job, "Stopping")
            set_hold(home, job, None)

        request = {"role": "viewer"}
        self.token = api.call("POST", f"{OWN}/tokens", request | {"name": "ada"})
        self.revoked = api.call("POST", f"{OWN}/tokens", request | {"name": "gone"})
        api.delete(f"{OWN}/tokens/{self.revoked['id']}")

        wait_until(lambda: len(site.history(self.hangs)) >= 3)
        site.hold(self.hangs)
        reasons = [attempt["reason"] for attempt in site.attempts(self.hangs)]
        self.retries, self.tries = reasons.count("Stalled"), len(reasons)
        site.hold(self.timed)
        self.time_used = self.read_time_used()
        assert self.retries >= 2 and self.time_used > 0

    def read_time_used(self):
        """No route shows it."""
        select = "SELECT time_used FROM jobs JOIN objects USING (id) WHERE name = 'timed'"
        return self.site.replicas.leader().query(select)[0][0]

    def check_kept(self, word):
        site, api = self.site, self.site.replicas.api
        site.finish(site.run(f"bystander-{word}"))
        states = {"Held": (self.hangs, self.timed), "Stopping": (self.owed, self.stopping)}
        states["Pending"] = (self.behind, *self.line)
        for expected, jobs in states.items():
            assert [state(api.get(job)) for job in jobs] == [expected] * len(jobs)
        for job in (self.blocker, self.distant, self.owed, self.stopping):
            assert site.history(job) == ONCE
        assert [site.usage(queue) for queue in ("line", "shared")] == ["100m", "100m"]
        assert self.read_time_used() == self.time_used
        for issued, status in (self.token, 200), (self.revoked, 401):
            assert api.with_token(issued["token"]).request("GET", url("Job")).status == status

        flags = ["--backend", "process", "--data-dir", site.folder / f"impostor-{word}"]
        impostor = Agent(site.replicas, "west", self.west.credential, flags).start()
        impostor.wait_for_log("the name west belongs to the cluster with identity")
        impostor.stop()

    def check_they_are_met(self):
        site = self.site
        for job in (self.hangs, self.timed):
            set_hold(site.home, job, None)
        (site.folder / "linger-stopping").unlink()
        site.finish(self.blocker)
        self.west.start()
        for job in (self.stopping, self.owed, self.timed):
            site.expect(job, RESTARTED)
            site.finish(job, RESTARTED)
        assert site.history(self.behind) == []
        site.finish(self.distant)
        site.finish(self.behind)
        for job in self.line:
            wait_for_origin(site.home, job, "Complete")
        assert history(site.folder, "line") == [name_of(job) for job in self.line]
        origin = wait_for_origin(site.home, self.hangs, "Failed")
        assert "gave up after 5 retries" in condition(origin, "Failed")["message"]
        assert site.history(self.hangs)[-1] == str(self.tries + 6 - self.retries)


def read_history(site, job):
    api = site.replicas.api
    usage = api.get(f"{OWN}/usage", by="queue")["items"]
    return {
        "usage": next(row for row in usage if row["queue"] == "past"),
        "audit": api.get(f"{OWN}/auditrecords", resource="tokens.ferry.dev")["items"],
        "attempts": [(each["id"], each["state"], each["placedAt"]) for each in site.attempts(job)],
    }


def test_all_carries_over_the_loss_of_the_leader_and_then_of_every_disk(site):
    replicas, home = site.replicas, site.home
    commitments = Commitments(site)
    site.add_queue("past")
    past = site.run("past", "past")
    site.hold(past)
    set_hold(home, past, None)
    site.expect(past, RESTARTED)
    site.finish(past, RESTARTED)
    wait_until(lambda: site.usage("past") == "0")
    before = read_history(site, past)
    assert before["usage"]["cpuHours"] > 0 and before["audit"] and len(before["attempts"]) == 2
    first, second = site.run("deleted-first"), site.run("deleted-second")
    site.wait_for_standbys()

    leader = replicas.leader()
    leader.wipe()
    home.api.delete(first)
    replicas.wait_for_successor(leader)
    site.expect(first, STOPPED)
    commitments.check_kept("one")
    assert read_history(site, past) == before

    leader.start()
    for replica in replicas:
        replica.kill()
    for replica in replicas:
        replica.wipe()
    home.api.delete(second)
    replicas.start()
    site.expect(second, STOPPED)
    commitments.check_kept("all")
    commitments.check_they_are_met()
    assert site.history(past) == RESTARTED


def test_a_backup_starts_offline_and_disturbs_nothing(site):
    ferry, replicas = site.ferry, site.replicas
    running = site.run("drilled")
    leader = replicas.leader()

    def hours(api, by):
        return sum(row["cpuHours"] for row in api.get(f"{OWN}/usage", by=by)["items"])

    least = hours(leader.api, "queue")
    ferry.run("backup", site.folder / "backup", "--data-dir", leader.data_dir)
    most = hours(leader.api, "queue")
    wait_until(lambda: hours(leader.api, "queue") > most)
    ferry.run("restore", site.folder / "backup", "--data-dir", site.folder / "drill")
    own = site.folder / "drill" / "offline.kubeconfig"
    taken = ["--data-dir", own.parent, "--listen", f"127.0.0.1:{leader.port}"]
    assert ferry.run("manager", "--offline", *taken, check=False).returncode == 1
    assert not own.exists()
    drill = ferry.manager("--offline", data_dir=own.parent)

    offline = Api.from_kubeconfig(own)
    assert offline.server == drill.api.server
    assert leader.api.with_token(offline.token).request("GET", f"{OWN}/usage").status == 401
    counted = hours(offline, "queue"), hours(offline, "job")
    assert least <= counted[0] <= most
    drill.restart()
    offline = Api.from_kubeconfig(own)
    assert (hours(offline, "queue"), hours(offline, "job")) == counted
    assert drill.api.get(running)["metadata"]["uid"] == running["metadata"]["uid"]
    assert "east" in drill.ferry("describe", "drilled").stdout
    refused = drill.ferry("delete", "drilled", check=False)
    assert refused.returncode == 1 and "offline" in refused.stderr
    drill.stop()
    assert not own.exists()
    assert replicas.leader() is leader
    site.finish(running)
