"""The check behind `tests/lint.sh boundaries`."""

import json
import sys

import pytest

from harness import ROOT, require_tool

TABLE = {
    "common/base": "",
    "common/kube": "`base`",
    "adapters": "`common/*`",
    "manager/store": "`common/*`",
    "manager/jobs/gates": "`store`",
    "manager/jobs": "`gates`, `store`",
    "manager/api": "`jobs`",
    "manager": "`adapters`, `manager/*`",
    "worker-agent": "`adapters`",
    "cli": "`manager`, `worker-agent`",
}
HEADERS = {
    "manager/store/internal.h": "",
    "manager/store/rows.h": "/* Rows. Private to\n * this folder. */",
    "manager/store/store.h": "/* The store. */\n/* Its rows are private to this folder. */",
    "manager/jobs/internal.h": "",
    "worker-agent/agent.h": "",
}


def write_tree(ferry, files, table=TABLE):
    rows = [f"| `{folder}` | Something | {uses} |" for folder, uses in table.items()]
    ferry.write("CONTRIBUTING.md", "\n".join(["| Folder | Holds | May use |", "|-|-|-|", *rows]))
    for folder in TABLE:
        (ferry.directory / folder).mkdir(parents=True, exist_ok=True)
    for path, text in (HEADERS | files).items():
        ferry.write(path, f"{text}\n")


def find_faults(ferry, *flags):
    script = ROOT / "tests/boundaries.py"
    result = ferry.sandbox.run(sys.executable, script, ferry.directory, *flags, check=False)
    assert result.stderr == ""
    assert result.returncode == (1 if result.stdout else 0)
    return result.stdout.splitlines()


def find_faults_in_build(ferry, files):
    write_tree(ferry, files)
    entries = []
    for number, path in enumerate(files):
        file = str(ferry.directory / path)
        command = [require_tool("cc"), "-o", f"{number}.o", "-c", file]
        ferry.sandbox.run(*command)
        directory = str(ferry.directory)
        entries.append({"directory": directory, "file": file, "command": " ".join(command)})
    database = ferry.write("build/compile_commands.json", json.dumps(entries))
    return find_faults(ferry, "--build", database.parent)


@pytest.mark.parametrize(
    ("path", "source", "fault"),
    [
        ("common/base/a.c", '#include "adapters/adapter.h"', "may not include"),
        ("common/base/a.c", '#include "common/kube/names.h"', "may not include"),
        ("manager/api/a.h", "#include <worker-agent/agent.h>", "may not include"),
        ("manager/api/a.c", '#include "manager/store/store.h"', "may not include"),
        ("manager/api/a.c", '#include "manager/jobs/gates/gates.h"', "may not include"),
        ("manager/a.c", '#include "manager/../cli/cli.h"', "from the root"),
        ("manager/jobs/a.c", '#include "manager/store/internal.h"', "private"),
        ("manager/jobs/a.c", '#include "manager/store/rows.h"', "private"),
        ("manager/a.c", 'strcmp(kind, "Job");', "job kind"),
        ("cli/a.c", "bool is_pytorch_job;", "job kind"),
        ("cli/a.c", r'load("{\"kind\": \"PyTorchJob\"}");', "job kind"),
        ("manager/a.c", '#include "adapters/adapter.h"\n#include <sys/queue.h>', None),
        ("manager/a.c", '#include "manager/jobs/gates/gates.h"', None),
        ("manager/jobs/a.c", '#include "manager/store/store.h"', None),
        ("manager/store/a.c", '#include "manager/store/rows.h"', None),
        ("cli/a.c", '/* "Job" */ puts("ferry logs pytorchjob/NAME"); int array_job;', None),
        ("adapters/a.c", 'kind = "PyTorchJob";', None),
    ],
)
def test_boundaries(ferry, path, source, fault):
    write_tree(ferry, {path: f"\n{source}"})
    found = find_faults(ferry)
    assert len(found) == (1 if fault else 0)
    assert not fault or (found[0].startswith(f"{path}:2: ") and fault in found[0])


@pytest.mark.parametrize("folder", ["manager/new", "manager/jobs/new", "new"])
def test_a_folder_needs_a_row(ferry, folder):
    write_tree(ferry, {f"{folder}/a.c": ""})
    assert find_faults(ferry) == [f"{folder}: this folder has no row in CONTRIBUTING.md"]


def test_a_row_needs_a_folder(ferry):
    write_tree(ferry, {}, TABLE | {"manager/gone": ""})
    [fault] = find_faults(ferry)
    assert "manager/gone is listed twice, or does not exist" in fault


def test_the_table_cannot_allow_a_cycle(ferry):
    write_tree(ferry, {}, TABLE | {"manager/store": "`jobs`"})
    assert find_faults(ferry) == ["CONTRIBUTING.md:6: jobs is not a row above manager/store"]


def test_a_cycle_of_includes_is_named(ferry):
    files = {
        "manager/api/a.c": '#include "manager/jobs/jobs.h"',
        "manager/jobs/a.c": '#include "manager/store/store.h"',
        "manager/store/a.c": '#include "manager/api/api.h"',
    }
    write_tree(ferry, files)
    [fault] = find_faults(ferry)
    assert fault.endswith("cycle: manager/store -> manager/api -> manager/jobs -> manager/store")


def test_a_call_counts_without_an_include(ferry):
    files = {
        "manager/jobs/jobs.c": "void save(void); void changed(void) { save(); }",
        "manager/store/store.c": "void changed(void); void save(void) { changed(); }",
    }
    assert find_faults_in_build(ferry, files) == [
        "manager/store/store.c: manager/store may not call changed in manager/jobs/jobs.c, "
        "which makes a cycle: manager/store -> manager/jobs -> manager/store"
    ]


def test_a_callback_is_no_call(ferry):
    files = {
        "manager/jobs/jobs.c": "void save(void (*)(void)); void changed(void) { save(changed); }",
        "manager/store/store.c": "void save(void (*done)(void)) { done(); }",
    }
    assert find_faults_in_build(ferry, files) == []


def test_a_name_has_one_home(ferry):
    files = {"manager/jobs/a.c": "void save(void) {}", "worker-agent/a.c": "void save(void) {}"}
    assert find_faults_in_build(ferry, files) == [
        "worker-agent/a.c: save is also defined in manager/jobs/a.c"
    ]
