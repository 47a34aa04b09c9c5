"""Where things are."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[3]
SHARED = ROOT.parent / "shared"


def ferry_binary():
    path = Path(os.environ.get("FERRY_BINARY", ROOT / "build/ferry")).resolve()
    if not path.is_file():
        pytest.fail(f"{path} does not exist: build it, or set FERRY_BINARY", pytrace=False)
    return path


def require_tool(name):
    """The path of a program. Without it the test is skipped."""
    for folders in (os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH")):
        if folders and (path := shutil.which(name, path=folders)):
            return path
    pytest.skip(f"{name} is in neither KUBEBUILDER_ASSETS nor PATH (tests/run.sh installs it)")
