"""A stand-alone manager's faults. Each lasts a while, and those on different targets overlap."""

import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

AT_ONCE = 3
PAST_SILENCE_LIMIT = 23  # seconds; both sides give a silent peer up after 20


def kill(daemon, seconds):
    daemon.kill()
    time.sleep(seconds)
    daemon.start()


def freeze(daemon, seconds):
    daemon.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    daemon.send_signal(signal.SIGCONT)


def cut(proxy, seconds):
    proxy.cut()
    time.sleep(seconds)
    proxy.mend()


def stall(proxy, seconds):
    proxy.stall()
    time.sleep(seconds)
    proxy.mend()


def lose_replies(proxy, seconds):
    """The manager hears and acts, but its answers and orders never arrive."""
    proxy.replies_pass.clear()
    time.sleep(seconds)
    cut(proxy, 0)


class Faults:
    def __init__(self, manager, agents, links, journal, random, count):
        self.journal = journal
        self.random = random
        kinds = [
            ("kill manager", kill, [manager]),
            ("kill agent", kill, agents),
            ("freeze manager", freeze, [manager]),
            ("freeze agent", freeze, agents),
            ("cut", cut, links),
            ("stall", stall, links),
            ("lose replies", lose_replies, links),
        ]
        # Every kind has its turn before any has another.
        self.plan = []
        while len(self.plan) < count:
            self.plan += random.sample(kinds, len(kinds))
        del self.plan[count:]
        self.moments = sorted(random.uniform(0, 0.9) for _ in self.plan)
        self.started = 0
        self.active = {}
        self.counts = Counter()
        self.pool = ThreadPoolExecutor(AT_ONCE)

    @property
    def over(self):
        return self.started == len(self.plan) and not self.active

    def admits(self, submitted):
        return True

    def advance(self, submitted, progress):
        """Starts the faults that are due when the fraction `progress` of the jobs has ended."""
        for target, fault in list(self.active.items()):
            if fault.done():
                self.active.pop(target).result()
        while self.started < len(self.plan) and self.moments[self.started] <= progress:
            name, action, targets = self.plan[self.started]
            free = [target for target in targets if target not in self.active]
            if not free or len(self.active) == AT_ONCE:
                return
            self.started += 1
            long = self.started % 20 == 0
            seconds = PAST_SILENCE_LIMIT if long else self.random.uniform(0.05, 1.5)
            self.counts.update([name, *["overlapping"] * bool(self.active), *["long"] * long])
            target = self.random.choice(free)
            self.journal.note("fault", name.replace(" ", "-"), f"{seconds:.2f}")
            self.active[target] = self.pool.submit(action, target, seconds)

    def close(self):
        self.pool.shutdown()
