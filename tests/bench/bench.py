"""Runs the benchmarks, and prints one line of JSON for each. run.sh builds for it."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import built_in
import on_kubernetes
from harness import Ferry, ferry_binary
from harness.control_plane import Pool


def decisions(_ferry, _scale):
    """The scheduler alone, on 100 clusters of 1,000 nodes. Its scale test prints the times."""
    command = [ferry_binary().parent / "tests/unit/scheduler_scale"]
    lines = subprocess.check_output(command, env={"FERRY_SCALE": "full"}, text=True).splitlines()
    return [line for line in lines if not line.startswith("[")]


BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        built_in.lives,
        built_in.scenario,
        built_in.growth,
        built_in.search,
        decisions,
        on_kubernetes.attached,
        on_kubernetes.agent_memory,
        built_in.million,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--scale", type=float, default=1, help="a fraction of the full size")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark named {unknown.pop()}")
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="ferry-bench-") as folder:
            planes = Pool(Path(folder), keep=False)
            ferry = Ferry(Path(folder) / "run", planes)
            try:
                print(json.dumps({name: BENCHMARKS[name](ferry, arguments.scale)}), flush=True)
            finally:
                try:
                    ferry.close()
                finally:
                    planes.close()


if __name__ == "__main__":
    main()
