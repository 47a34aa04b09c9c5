"""The check behind `tests/lint.sh boundaries`."""

import sys

import pytest

from harness import ROOT


@pytest.mark.parametrize(
    ("path", "source", "fault"),
    [
        ("common/a.c", '#include "adapters/adapter.h"', "may not include"),
        ("manager/api/a.h", "#include <worker-agent/agent.h>", "may not include"),
        ("manager/a.c", '#include "manager/../cli/cli.h"', "from the root"),
        ("manager/a.c", 'strcmp(kind, "Job");', "job kind"),
        ("cli/a.c", "bool is_pytorch_job;", "job kind"),
        ("cli/a.c", r'load("{\"kind\": \"PyTorchJob\"}");', "job kind"),
        ("manager/a.c", '#include "adapters/adapter.h"\n#include <sys/queue.h>', None),
        ("cli/a.c", '/* "Job" */ puts("ferry logs pytorchjob/NAME"); int array_job;', None),
        ("adapters/a.c", 'kind = "PyTorchJob";', None),
    ],
)
def test_boundaries(ferry, path, source, fault):
    ferry.write(path, f"\n{source}\n")
    script = ROOT / "tests/boundaries.py"
    result = ferry.sandbox.run(sys.executable, script, ferry.directory, check=False)
    assert result.returncode == (1 if fault else 0)
    assert not fault or (result.stdout.startswith(f"{path}:2: ") and fault in result.stdout)
