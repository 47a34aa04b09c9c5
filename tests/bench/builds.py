"""The binaries that are compared, and a fresh sandbox for each run of one."""

import argparse
import contextlib
import functools
import shutil
import statistics
import sys
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path

from harness import Ferry
from harness.control_plane import Pool

TODAY, RELEASE = "today", "release"


@dataclass
class Bench:
    """What each benchmark is given. `builds` names those of the `binaries` that are measured."""

    binaries: dict[str, Path]
    builds: list[str]
    scale: float
    rounds: int
    folder: Path
    planes: Pool
    options: argparse.Namespace
    failed: bool = False

    @contextlib.contextmanager
    def sandbox(self, build):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        ferry = Ferry(folder, self.planes)
        ferry.binary = self.binaries[build]
        try:
            yield ferry
        finally:
            try:
                # An orderly stop would spend minutes on freeing a large backlog.
                for daemon in ferry.sandbox.daemons:
                    if daemon.running:
                        daemon.kill()
                ferry.close()
            finally:
                shutil.rmtree(folder)

    def run(self, build, measurement):
        """The result of measurement(ferry, scale). A failure does not cost the other results."""
        try:
            with self.sandbox(build) as ferry:
                return measurement(ferry, self.scale)
        except Exception as error:
            print(f"FAILED on the build of {build}:", traceback.format_exc(), file=sys.stderr)
            self.failed |= build == TODAY
            return {"failed": str(error)[:300]}

    def alternate(self, runs):
        """Each of the named functions `rounds` times, in the order A B B A, which cancels drift."""
        results = {name: [] for name in runs}
        for number in range(self.rounds):
            for name in reversed(runs) if number % 2 else runs:
                results[name].append(runs[name]())
        return results


def on_today(measurement):
    """Makes a benchmark of measurement(ferry, scale)."""
    return functools.wraps(measurement)(lambda bench: bench.run(TODAY, measurement))


def on_each_build(measurement):
    """As on_today, with a result for each build."""
    return functools.wraps(measurement)(
        lambda bench: {build: bench.run(build, measurement) for build in bench.builds}
    )


def ratio(results, above, below, key):
    """Between the medians of two lists in the result of alternate(); None if one is not whole."""
    sides = [[run.get(key) for run in results.get(name, [{}])] for name in (above, below)]
    if any(None in side for side in sides):
        return None
    return round(statistics.median(sides[0]) / statistics.median(sides[1]), 2)


def sized(count, scale):
    return max(int(count * scale), 1)
