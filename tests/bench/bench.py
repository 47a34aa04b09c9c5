"""Runs the benchmarks, and prints one line of JSON for each. run.sh builds for it."""

import argparse
import contextlib
import json
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import bad_nodes
import cohorts
import failover
import lives
import migration
import million
import on_kubernetes
import scenario
import stalls_by_backlog
import stalls_by_clients
import traces
from builds import RELEASE, TODAY, Bench
from harness import ferry_binary
from harness.control_plane import Pool


def decisions(_bench):
    """The scheduler alone, on 100 clusters of 1,000 nodes. Its scale test prints the times."""
    command = [ferry_binary().parent / "tests/unit/scheduler_scale"]
    lines = subprocess.check_output(command, env={"FERRY_SCALE": "full"}, text=True).splitlines()
    return [line for line in lines if not line.startswith("[")]


GROUPS = {
    "speed": [lives.lives, lives.selector_watches, on_kubernetes.attached],
    "stalls": [
        stalls_by_backlog.edits,
        stalls_by_backlog.differing,
        stalls_by_backlog.busy_cluster,
        stalls_by_clients.log_followers,
        stalls_by_clients.lists,
        stalls_by_clients.large_jobs,
        on_kubernetes.others_jobs,
    ],
    "size": [million.million, migration.migration],
    "replicas": [failover.failover, failover.attached_writes],
    "traces": [traces.waits, traces.replay, cohorts.cohorts],
    "extras": [
        million.restart_alone,
        million.search,
        lives.growth,
        scenario.scenario,
        bad_nodes.bad_nodes,
        decisions,
        on_kubernetes.attached_paced,
        on_kubernetes.agent_memory,
    ],
}
DEFAULT_GROUPS = ["speed", "stalls", "size"]
CHOICES = GROUPS | {each.__name__: [each] for group in GROUPS.values() for each in group}
DISK_GIB = {million.million: 10, migration.migration: 20}


def parse_arguments():
    names = "\n".join(f"{g}: {' '.join(b.__name__ for b in each)}" for g, each in GROUPS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=names, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="a benchmark, or a group of them")
    parser.add_argument("--scale", type=float, default=1, help="a fraction of the full size")
    parser.add_argument("--rounds", type=int, default=2, help="of each build, where rates compare")
    parser.add_argument("--only", choices=(TODAY, RELEASE), help="where both would be measured")
    parser.add_argument("--release", type=Path, required=True, help="the binary to compare with")
    traces.add_arguments(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(CHOICES):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    arguments.chosen = [b for name in arguments.names or DEFAULT_GROUPS for b in CHOICES[name]]
    needed = arguments.scale * max(DISK_GIB.get(each, 2) for each in arguments.chosen)
    if shutil.disk_usage(tempfile.gettempdir()).free < needed * 2**30:
        parser.error(f"this needs {needed:g} GiB free in {tempfile.gettempdir()}; set TMPDIR")
    return arguments


def main():
    arguments = parse_arguments()
    # The daemons have sessions of their own, so only the clean-up ends them.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binaries = {TODAY: ferry_binary(), RELEASE: arguments.release.resolve()}
    builds = [arguments.only] if arguments.only else list(binaries)
    failed = False
    for benchmark in arguments.chosen:
        start = time.monotonic()
        with (
            tempfile.TemporaryDirectory(prefix="ferry-bench-") as folder,
            contextlib.closing(Pool(Path(folder), keep=False)) as planes,
        ):
            bench = Bench(
                binaries, builds, arguments.scale, arguments.rounds, Path(folder), planes, arguments
            )
            print(json.dumps({benchmark.__name__: benchmark(bench)}), flush=True)
        print(f"{benchmark.__name__} took {time.monotonic() - start:.0f} s", file=sys.stderr)
        failed |= bench.failed
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
