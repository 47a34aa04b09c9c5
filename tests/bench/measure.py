"""Readings of processes, of a manager's metrics and of its database."""

import contextlib
import ctypes
import re
import sqlite3
import statistics
import time
from pathlib import Path

HOUR = 3600
IDLE_SHARE = 0.1
LIBC = ctypes.CDLL(None)


def cpu_seconds(*daemons):
    """Of all their threads, by the kernel's exact clock and not by its ticks."""

    def read(daemon):
        clock = ctypes.c_int()
        assert LIBC.clock_getcpuclockid(daemon.pid, ctypes.byref(clock)) == 0, daemon.log_tail()
        return time.clock_gettime(clock.value)

    return sum(map(read, daemons))


def peak_mib(daemon):
    lines = Path(f"/proc/{daemon.pid}/status").read_text().splitlines()
    return round(next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024, 1)


def folder_mib(folder):
    return sum(path.stat().st_size for path in folder.iterdir()) >> 20


def seconds_taken(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def median_ms(action, times=21):
    return round(1000 * statistics.median(seconds_taken(action) for _ in range(times)), 1)


def happens(condition, timeout, pause=0.02):
    """Unlike the tests' wait_until, this never asks less often, since the wait is being timed."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(pause)
    return True


def until(condition, what, timeout=900, pause=0.02):
    assert happens(condition, timeout, pause), f"waited {timeout} s for {what}"


def falls_idle(daemon, timeout):
    """Work that goes in slices outlasts the request that began it, and only the CPU shows that."""

    def idle():
        before = cpu_seconds(daemon)
        time.sleep(1)
        return cpu_seconds(daemon) - before < IDLE_SHARE

    return happens(idle, timeout, pause=0)


def metric(manager, name, label=""):
    """The sum of the series whose labels hold the text `label`."""
    page = manager.api.request("GET", "/metrics").text
    rows = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", page, re.MULTILINE)
    return round(sum(float(value) for labels, value in rows if label in labels))


def waiting(manager):
    return metric(manager, "ferry_queue_waiting_jobs")


def started(manager):
    return metric(manager, "ferry_cluster_start_seconds_count")


def succeeded(manager):
    return metric(manager, "ferry_queue_finished_jobs_total", 'result="Succeeded"')


def stopped(manager):
    return metric(manager, "ferry_cluster_stopped_attempts_total")


def ready_clusters(manager):
    return metric(manager, "ferry_cluster_ready")


def stored(manager, query, *values):
    """Reads the manager's database, for what its API does not show."""
    address = f"file:{manager.data_dir}/ferry.db?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute(query, values).fetchall()
