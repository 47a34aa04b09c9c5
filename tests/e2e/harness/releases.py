"""The releases in tests/releases.txt, which tests/setup.sh builds from git history."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from .tools import ROOT

CACHE = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
TOOLS = os.environ.get("FERRY_TOOLS") or f"{CACHE}/ferry/tools"


@dataclass(frozen=True)
class Release:
    version: str
    commit: str
    format: int
    digest: str

    def __str__(self):
        return self.version

    @property
    def source(self):
        return Path(f"{TOOLS}-releases/{self.commit}")

    @property
    def binary(self):
        return self.source / "ferry"

    def can_be_built(self):
        command = ["git", "-C", ROOT, "cat-file", "-e", f"{self.commit}^{{commit}}"]
        return shutil.which("git") and subprocess.run(command, capture_output=True).returncode == 0

    def require(self):
        if not self.binary.is_file():
            pytest.skip(f"release {self} is not in {self.source} (tests/run.sh builds it)")
        return self


def read_releases():
    lines = (ROOT / "tests/releases.txt").read_text().splitlines()
    rows = (line.split() for line in lines if line and not line.startswith("#"))
    return [Release(version, commit, int(count), digest) for version, commit, count, digest in rows]


RELEASES = read_releases()


def out_of_reach():
    """The versions that are neither built nor in this checkout's history."""
    return [str(r) for r in RELEASES if not r.binary.is_file() and not r.can_be_built()]
