"""Runs the round-trip tool of ../shared with jobs that differ, in place of its one small job."""

import runpy
import sys

import manifests
from harness import SHARED

QUEUE = "user-queue"


def main():
    patterns = manifests.patterns("", kinds=["PyTorchJob"], clusters=2, queues=[QUEUE])

    def manifest(name, _queue):
        number = int(name.rpartition("-")[2])
        job = manifests.filled(patterns[number % len(patterns)], number)
        job["metadata"]["name"] = name
        del job["metadata"]["annotations"]
        return job

    tool = runpy.run_path(str(SHARED / "tools/round-trip"))["main"]
    tool.__globals__["manifest"] = manifest
    return tool()


if __name__ == "__main__":
    sys.exit(main())
