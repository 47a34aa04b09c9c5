"""Another client, which asks for /version every 5 ms and keeps its longest wait.

The wait is taken twice: on the wall clock, and as the CPU time that the manager's loop, its first
thread, used meanwhile. The second leaves out waits for the disk and for a core. The kernel brings
it up to date only at its ticks, so it can be a few milliseconds out.
"""

import contextlib
import http.client
import multiprocessing
import os
import time

from fleet import user
from measure import cpu_seconds, falls_idle

PAUSE = 0.005
TIMEOUT = 120


def ask(connection, token):
    try:
        connection.request("GET", "/version", headers={"Authorization": f"Bearer {token}"})
        with connection.getresponse() as response:
            response.read()
            return response.status == 200
    except (OSError, http.client.HTTPException):
        connection.close()
        return False


def keep_asking(api, pid, pipe):
    """Runs in a process of its own, so that it never waits for the benchmark's interpreter."""
    statistics = os.open(f"/proc/{pid}/task/{pid}/schedstat", os.O_RDONLY)

    def clocks():
        return int(os.pread(statistics, 100, 0).split()[0]) / 1e6, 1000 * time.monotonic()

    connection = api.connect(TIMEOUT)
    pipe.send(ask(connection, api.token))
    longest, failures = [0, 0], 0
    while not pipe.poll(PAUSE):
        before = clocks()
        failures += not ask(connection, api.token)
        waits = [end - start for start, end in zip(before, clocks(), strict=True)]
        longest = list(map(max, longest, waits))
    in_manager, on_wall = (round(wait, 1) for wait in longest)
    pipe.send({"wait_manager_ms": in_manager, "wait_wall_ms": on_wall, "probes_failed": failures})


@contextlib.contextmanager
def probing(manager, patience=300):
    """Probes during the block, and after it until the manager is idle or `patience` seconds pass.

    It gives a dict for the block to add to, which afterwards has the findings.
    """
    ours, theirs = multiprocessing.Pipe()
    arguments = (user(manager, "probe", "viewer"), manager.pid, theirs)
    process = multiprocessing.get_context("fork").Process(target=keep_asking, args=arguments)
    process.start()
    theirs.close()
    try:
        assert ours.recv(), "the probe got no answer before the load began"
        result, cpu = {}, cpu_seconds(manager)
        yield result
        result["fell_idle"] = falls_idle(manager, patience)
        result["manager_cpu_s"] = round(cpu_seconds(manager) - cpu, 2)
        ours.send(None)
        result |= ours.recv()
    finally:
        process.kill()
        process.join()


def probed(manager, action):
    with probing(manager) as result:
        action()
    return result
