"""Checks that each folder includes only what it may use, and that only adapters/ names a job kind.

Usage: boundaries.py [ROOT]
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_USE: dict[str, set[str]] = {
    "common": set(),
    "schema": set(),
    "dashboard": set(),
    "adapters": {"common"},
    "manager": {"adapters", "schema", "common"},
    "worker-agent": {"adapters", "schema", "common"},
    "cli": {"manager", "worker-agent", "dashboard", "adapters", "schema", "common"},
}

TOKEN = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | '(?:\\.|[^'\\])*'
      | \#\s*include\s*(?P<include>["<][^">]+)[">]
      | "(?P<string>(?:\\.|[^"\\])*)"
      | (?P<word>\w+)""",
    re.VERBOSE | re.DOTALL,
)
JOB_KIND = re.compile(
    r"(?i:(pytorch|xgboost|paddle|jax|(?<![a-z])(tf|mpi|ray|train))_?job|raycluster|jobset"
    r"|kubeflow\.org|batch/v1)|^Job$"
)


def names_job_kind(text: str) -> bool:
    """Prose, such as help text, may mention a kind, but JSON in a string may not."""
    if " " in text:
        return any(JOB_KIND.search(quoted) for quoted in re.findall(r'\\"(\S*?)\\"', text))
    return JOB_KIND.search(text) is not None


def faults(folder: str, source: str) -> Iterator[tuple[int, str]]:
    """Yields the offset and the description of each."""
    for token in TOKEN.finditer(source):
        if token["include"]:
            quoted, path = token["include"][0] == '"', token["include"][1:]
            top = path.split("/")[0]
            if ".." in path.split("/") or (quoted and "/" not in path):
                yield token.start(), f"include {path} by its path from the root"
            elif (quoted or top in MAY_USE) and top not in MAY_USE[folder] | {folder}:
                yield token.start(), f"{folder}/ may not include {path}"
        elif folder != "adapters" and names_job_kind(token["string"] or token["word"] or ""):
            yield token.start(), f"only adapters/ may name a job kind: {token[0]}"


def main(root: Path) -> int:
    status = 0
    for folder in MAY_USE:
        for path in sorted((root / folder).rglob("*.[ch]")):
            source = path.read_text(encoding="utf-8")
            for offset, fault in faults(folder, source):
                line = source.count("\n", 0, offset) + 1
                print(f"{path.relative_to(root)}:{line}: {fault}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1]))
