"""The faults of replicas. They come in episodes: a main fault, with others beside it.

A fault returns only when it has had its effect, such as another replica's taking the Lease, and has
been undone. So one that misses its mark fails the test.
"""

import http.client
import shutil
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timezone
from random import Random

from harness import annotation, wait_until

from .faults import freeze


class Episode:
    """The methods that MAIN and the lists after it name are the kinds of fault."""

    def __init__(self, replicas, agents, random):
        self.replicas = replicas
        self.home = replicas.home
        self.random = random
        cluster = annotation(self.home.api.get("Job", "marathon-0"), "ferry.dev/cluster")
        self.busy_agent = next(agent for agent in agents if agent.cluster_name == cluster)
        self.other_agents = [agent for agent in agents if agent is not self.busy_agent]
        self.leader = replicas.leader()
        self.standby = random.choice([each for each in replicas if each is not self.leader])
        self.lost_api_server = threading.Event()

    def linger(self, longest=1.5):
        time.sleep(self.random.uniform(0.05, longest))

    def await_successor(self, leader):
        def taken():
            try:
                return (holder := self.replicas.holder()) is not leader and holder
            except (OSError, http.client.HTTPException):
                return None

        return wait_until(taken, f"another replica to take the Lease from {leader}")

    def revive(self, *replicas):
        """A manager cannot start without its API server, and a kubelet would start it again."""

        def up(replica):
            if not replica.running and self.lost_api_server.is_set() and replica.wait() == 1:
                replica.launch()
                return False
            return replica.is_ready()

        for replica in replicas:
            replica.launch()
        wait_until(lambda: all([up(replica) for replica in replicas]), f"{replicas} to be ready")  # noqa: C419

    def break_link(self, link, wait):
        """It is cut, or it delivers late what it was given, or it does that with requests only."""
        self.random.choice((link.cut, link.stall, link.replies_pass.clear))()
        try:
            wait()
        finally:
            link.mend()

    def break_a_busy_link(self, name):
        def busy():
            return [link for each in self.replicas if (link := getattr(each, name)).connections]

        link = self.random.choice(wait_until(busy, f"a connection {name}"))
        self.break_link(link, lambda: self.linger(4))

    def outlast_leader(self):
        """It comes back while its successor catches up, or when that is at work."""
        self.await_successor(self.leader)
        self.linger(1)

    def kill_leader(self):
        self.leader.kill()
        self.linger(1)
        self.revive(self.leader)

    def wipe_leader(self):
        self.leader.wipe()
        self.await_successor(self.leader)
        self.revive(self.leader)

    def wipe_all(self):
        for replica in self.replicas:
            replica.kill()
        for replica in self.replicas:
            shutil.rmtree(replica.data_dir)
        self.revive(*self.replicas)

    def pause_leader(self):
        self.leader.pause()
        try:
            self.outlast_leader()
        finally:
            self.leader.resume()

    def cut_leader_from_cluster(self):
        """Its agents and peers still reach it."""
        self.break_link(self.leader.to_cluster, self.outlast_leader)

    def hand_over(self):
        self.leader.stop()
        self.await_successor(self.leader)
        self.revive(self.leader)

    def isolate_leader(self):
        for link in self.leader.links:
            link.stall()
        try:
            self.outlast_leader()
        finally:
            for link in self.leader.links:
                link.mend()

    def wipe_all_in_silence(self):
        """The new leader waits 3 s for a cluster. Then only the records keep its jobs charged."""
        self.busy_agent.send_signal(signal.SIGSTOP)
        try:
            self.wipe_all()
            time.sleep(3 + self.random.uniform(0.5, 1))
        finally:
            self.busy_agent.send_signal(signal.SIGCONT)

    def lose_leaders_replies(self):
        """Its writes are made, and it never learns that."""
        link = self.leader.to_cluster
        link.replies_pass.clear()
        self.linger(3)
        link.cut()
        link.mend()

    def wipe_new_leader(self):
        """The successor is lost as it takes over."""
        self.leader.stop()
        successor = self.await_successor(self.leader)
        self.linger(0.5)
        successor.wipe()
        self.revive(self.leader, successor)

    def restart_api_server(self):
        self.lost_api_server.set()
        self.home.stop_api_server()
        self.home.start_api_server()

    def kill_standby(self):
        self.standby.kill()
        self.linger()
        self.revive(self.standby)

    def wipe_standby(self):
        self.standby.wipe()
        self.linger()
        self.revive(self.standby)

    def pause_standby(self):
        freeze(self.standby, self.random.uniform(0.5, 3))

    def cut_from_peers(self):
        self.break_a_busy_link("to_peers")

    def cut_from_clients(self):
        self.break_a_busy_link("to_clients")

    def pause_agent(self):
        freeze(self.random.choice(self.other_agents), self.random.uniform(1, 7))


MAIN = (
    "kill_leader", "wipe_leader", "wipe_all_in_silence", "pause_leader", "cut_leader_from_cluster",
    "hand_over",
)  # fmt: skip
# The first round, which is all that CI has time for, leaves these out.
FURTHER = (
    "isolate_leader", "wipe_all", "lose_leaders_replies", "wipe_new_leader",
    "restart_api_server",
)  # fmt: skip
SPARE_NO_STANDBY = ("wipe_all", "wipe_all_in_silence", "wipe_new_leader")
ON_STANDBY = ("kill_standby", "wipe_standby", "pause_standby")
BESIDE = ("restart_api_server", "cut_from_peers", "cut_from_clients", "pause_agent")
FIRST_ROUND = (*MAIN, *ON_STANDBY, *BESIDE)


def plan_round(random, mains):
    episodes = [[main] for main in random.sample(mains, len(mains))]
    sparing = [each for each in episodes if each[0] not in SPARE_NO_STANDBY]
    for episode, kind in zip(random.sample(sparing, len(ON_STANDBY)), ON_STANDBY, strict=True):
        episode.append(kind)
    for kind in BESIDE:
        random.choice([episode for episode in episodes if kind not in episode]).append(kind)
    return episodes


def plan(random, count):
    """Episodes with `count` faults in all."""
    episodes = []
    while count:
        for episode in plan_round(random, MAIN + FURTHER if episodes else MAIN):
            if count:
                episodes.append(episode[:count])
                count -= len(episodes[-1])
    return episodes


class ReplicaFaults:
    """Shares the jobs out among the episodes, so that each strikes during a burst of them."""

    def __init__(self, replicas, agents, journal, random, count, jobs):
        self.replicas = replicas
        self.agents = agents
        self.journal = journal
        self.random = random
        self.plan = plan(random, count)
        self.share = jobs / len(self.plan)
        self.started = 0
        self.active = None
        self.starts_before = journal.counts["started"]
        self.counts = Counter()
        self.pool = ThreadPoolExecutor(2 + len(BESIDE) + 1)

    @property
    def over(self):
        return self.started == len(self.plan) and not self.active

    def admits(self, submitted):
        return self.over or submitted < self.share * (self.started + (not self.active))

    def advance(self, submitted, progress):
        if self.active and self.active.done():
            self.active.result()
            self.active = None
            self.starts_before = self.journal.counts["started"]
        if self.active or self.over or submitted < self.share * (self.started + 0.6):
            return
        # Jobs must have started since the last episode, so every leader has been at work.
        if self.journal.counts["started"] > self.starts_before:
            kinds = self.plan[self.started]
            self.started += 1
            self.active = self.pool.submit(self.play, kinds, Random(self.random.random()))

    def play(self, kinds, random):
        episode = Episode(self.replicas, self.agents, random)
        delays = [0, *(random.uniform(0, 1) for _ in kinds[1:])]
        strikes = [
            self.pool.submit(self.strike, episode, *each)
            for each in zip(kinds, delays, strict=True)
        ]
        for strike in strikes:
            strike.result()
        self.counts.update(kinds)
        self.counts["episodes"] += 1
        self.counts["changes of leader"] += self.replicas.leader() is not episode.leader

    def strike(self, episode, kind, delay):
        time.sleep(delay)
        self.note(kind, "begins", f"leader={episode.leader}", f"standby={episode.standby}")
        getattr(episode, kind)()
        self.note(kind, "ends")

    def note(self, *words):
        """With the time, to find the moment in the daemons' logs."""
        self.journal.note("fault", *words, datetime.now(timezone.utc).time().isoformat())

    def close(self):
        self.pool.shutdown()
