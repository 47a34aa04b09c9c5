"""What the benchmarks share: the load generator, and readings of processes."""

import contextlib
import json
import os
import sqlite3
import statistics
import subprocess
import time
from pathlib import Path

from harness import ferry_binary, url, wait_until

HOUR = 3600


def stream(item, count, **options):
    """`count` copies of an object whose name holds @N@; see load.c."""
    return {"path": url(item, collection=True), "body": item, "count": count, **options}


def load(kubeconfig, *streams, connections=64):
    command = [ferry_binary().parent / "tests/bench/bench_load", kubeconfig, str(connections)]
    result = subprocess.run(
        command, input=json.dumps(streams).encode(), stdout=subprocess.PIPE, check=True
    )
    return json.loads(result.stdout)


def cpu_seconds(*daemons):
    fields = (Path(f"/proc/{d.pid}/stat").read_text().rsplit(")", 1)[1].split() for d in daemons)
    return sum(int(f[11]) + int(f[12]) for f in fields) / os.sysconf("SC_CLK_TCK")


def peak_mib(daemon):
    lines = Path(f"/proc/{daemon.pid}/status").read_text().splitlines()
    return round(next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024, 1)


def seconds_taken(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def median_ms(action, times=21):
    return round(1000 * statistics.median(seconds_taken(action) for _ in range(times)), 1)


def stored(manager, query, *values):
    """Reads the manager's database, to check what a run left without loading the manager."""
    address = f"file:{manager.data_dir}/ferry.db?mode=ro"
    with contextlib.closing(sqlite3.connect(address, uri=True)) as database:
        return database.execute(query, values).fetchall()


def wait_until_unfinished(manager, count):
    """Until only `count` jobs, the oldest, are unfinished."""
    newest = "SELECT id FROM jobs ORDER BY id LIMIT 1 OFFSET ?"
    rows = stored(manager, newest, count - 1) if count else [(0,)]
    later = "SELECT 1 FROM jobs WHERE id > ? LIMIT 1"
    wait_until(lambda: not stored(manager, later, rows[0][0]), timeout=HOUR)
