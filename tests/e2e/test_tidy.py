"""`tests/lint.sh tidy` skips a file only if nothing that bears on its findings has changed."""

import json
import shutil
import sys

import pytest

from harness import ROOT, require_tool

CONFIGURATION = "{Checks: '-*,%s', WarningsAsErrors: '*', HeaderFilterRegex: '.*'}"
FILES = {
    ".clang-tidy": CONFIGURATION % "bugprone-macro-parentheses",
    "a.h": "#define TWICE(x) x * 2 /* NOLINT */\n#ifdef MORE\n#define HALF(x) x / 2\n#endif\n",
    "a.c": '#include "a.h"\nint one(int unused) { return 1; }\n',
}


def run_tidy(ferry, files, flags=""):
    for name, text in files.items():
        ferry.write(name, text)
    source, program = ferry.directory / "a.c", shutil.which("clang-tidy-14")
    command = f"{require_tool('cc')} {flags} -o a.o -c {source}"
    entry = {"directory": str(ferry.directory), "file": str(source), "command": command}
    ferry.write("compile_commands.json", json.dumps([entry]))
    arguments = program or require_tool("clang-tidy"), ".", "passes", "a.c"
    result = ferry.sandbox.run(sys.executable, ROOT / "tests/tidy.py", *arguments, check=False)
    return result.returncode, result.stdout.splitlines()[-1]


@pytest.mark.parametrize(
    ("edits", "flags"),
    [
        ({"a.c": FILES["a.c"] + "#define NEXT(x) x + 1\n"}, ""),
        ({"a.h": FILES["a.h"].replace("NOLINT", "")}, ""),
        ({".clang-tidy": CONFIGURATION % "misc-unused-parameters"}, ""),
        ({}, "-DMORE"),
    ],
    ids=["source", "comment-in-header", "configuration", "flags"],
)
def test_a_pass_lasts_until_something_changes(ferry, edits, flags):
    assert run_tidy(ferry, FILES) == (0, "clang-tidy: 1 passed, 0 unchanged, 0 failed")
    assert run_tidy(ferry, FILES) == (0, "clang-tidy: 0 passed, 1 unchanged, 0 failed")
    for _ in range(2):
        assert run_tidy(ferry, edits, flags) == (1, "clang-tidy: 0 passed, 0 unchanged, 1 failed")
