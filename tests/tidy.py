"""Runs clang-tidy on every core, except on files that have passed before as they are.

A pass is remembered under a digest of all that it depends on: the program's version, its
configuration, the compiler's flags, and the text of the file and of each header that it includes.
The text is taken before preprocessing, since some checks read comments, macros and indentation.
"""

import argparse
import functools
import hashlib
import json
import os
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

KEEP_SECONDS = 30 * 86_400


@functools.cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def describe_compilation(entry: dict[str, str]) -> list[str] | None:
    """Its flags, and each file that it reads. None if the compiler cannot tell."""
    words = shlex.split(entry["command"])
    del words[words.index("-o") : words.index("-o") + 2]
    rule = subprocess.run([*words, "-M"], cwd=entry["directory"], capture_output=True, text=True)
    if rule.returncode != 0:
        return None
    names = shlex.split(rule.stdout.replace("\\\n", " "))[1:]
    return words + [f"{name} {digest_of(Path(entry['directory'], name))}" for name in names]


@dataclass
class Tidy:
    command: list[str]
    version: str
    compilations: dict[Path, list[dict[str, str]]]
    passes: Path

    def record_of(self, source: Path) -> Path | None:
        """Where a pass of this file, as it is, would be noted. Checkouts share their passes."""
        configurations = (folder / ".clang-tidy" for folder in source.parents)
        facts = [self.version, *(digest_of(path) for path in configurations if path.exists())]
        if source not in self.compilations:
            return None
        for entry in self.compilations[source]:
            if (description := describe_compilation(entry)) is None:
                return None
            facts += description
        text = "\n".join(facts).replace(str(Path.cwd()), ".")
        return self.passes / hashlib.sha256(text.encode()).hexdigest()

    def check(self, source: Path) -> str:
        """The outcome. A file's findings are printed in one piece, and only if there are any."""
        record = self.record_of(source)
        if record and record.exists():
            record.touch()
            return "unchanged"
        result = subprocess.run([*self.command, source], capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout + result.stderr, flush=True)
            return "failed"
        if record:
            record.touch()
        return "passed"


def forget_unused(passes: Path) -> None:
    for record in passes.iterdir():
        if record.stat().st_mtime < time.time() - KEEP_SECONDS:
            record.unlink(missing_ok=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="clang-tidy")
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("passes", type=Path, help="the folder in which passes are remembered")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()

    compilations: dict[Path, list[dict[str, str]]] = {}
    for entry in json.loads((arguments.build / "compile_commands.json").read_bytes()):
        compilations.setdefault(Path(entry["file"]).resolve(), []).append(entry)
    version = subprocess.check_output([arguments.program, "--version"], text=True)
    command = [arguments.program, "--quiet", "-p", str(arguments.build)]
    tidy = Tidy(command, version, compilations, arguments.passes)

    arguments.passes.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
        outcomes = list(threads.map(tidy.check, (path.resolve() for path in arguments.sources)))
    forget_unused(arguments.passes)
    counts = (f"{outcomes.count(word)} {word}" for word in ("passed", "unchanged", "failed"))
    print(f"clang-tidy: {', '.join(counts)}")
    return int("failed" in outcomes)


if __name__ == "__main__":
    sys.exit(main())
