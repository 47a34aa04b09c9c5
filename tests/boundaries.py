"""Holds the source to the table of folders in CONTRIBUTING.md, which explains the rules."""

import argparse
import json
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

TABLE_FILE = "CONTRIBUTING.md"
TABLE_HEAD = "| Folder | Holds | May use |"
PRIVATE_MARK = re.compile(r"private[\s*]+to[\s*]+this[\s*]+folder", re.IGNORECASE)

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


Table = dict[str, set[str]]


@dataclass(frozen=True)
class Use:
    """An include or a call, by the folder `user`, of something in the folder `used`."""

    place: str
    action: str
    user: str
    used: str


def folder_of(path: str) -> str:
    return str(PurePosixPath(path).parent)


def is_within(folder: str, outer: str) -> bool:
    return PurePosixPath(folder).is_relative_to(outer)


def rows_named(name: str, folder: str, rows: Table) -> set[str]:
    """A name is looked for inside `folder`, then beside it, and so on up to the root."""
    for base in (PurePosixPath(folder), *PurePosixPath(folder).parents):
        path = str(base / name.removesuffix("/*"))
        found = {r for r in rows if r == path or (name.endswith("/*") and is_within(r, path))}
        if found:
            return found
    return set()


def read_table(root: Path, faults: list[str]) -> Table:
    """A row can name only rows above it. So uses that keep to the table cannot form a cycle."""
    lines = (root / TABLE_FILE).read_text(encoding="utf-8").splitlines()
    first = lines.index(TABLE_HEAD) + 2
    table: Table = {}
    for number, line in enumerate(lines[first:], first + 1):
        if not line.startswith("|"):
            break
        _, title, _, names, _ = line.split("|")
        folder, allowed = title.strip(" `"), set()
        if folder in table or not (root / folder).is_dir():
            faults.append(f"{TABLE_FILE}:{number}: {folder} is listed twice, or does not exist")
        for name in re.findall(r"`([^`]+)`", names):
            if not (rows := rows_named(name, folder, table)):
                faults.append(f"{TABLE_FILE}:{number}: {name} is not a row above {folder}")
            allowed |= rows
        table[folder] = allowed
    return table


def find_sources(root: Path) -> dict[str, str]:
    """The text of the product's C files, by their path from the root."""
    tops = (top for top in root.iterdir() if not re.match(r"tests$|build|\.", top.name))
    paths = sorted(path for top in tops if top.is_dir() for path in top.rglob("*.[ch]"))
    return {str(path.relative_to(root)): path.read_text(encoding="utf-8") for path in paths}


def is_private(header: str, text: str) -> bool:
    opening_comment = text.partition("*/")[0] if text.startswith("/*") else ""
    return header.endswith("/internal.h") or PRIVATE_MARK.search(opening_comment) is not None


def read_includes(sources: dict[str, str], faults: list[str]) -> Iterator[Use]:
    """Also adds the faults that a file's text shows without the table."""
    tops = {path.split("/")[0] for path in sources}
    for path, text in sources.items():
        folder, line, offset = folder_of(path), 1, 0
        for token in TOKEN.finditer(text):
            line, offset = line + text.count("\n", offset, token.start()), token.start()
            place = f"{path}:{line}"
            if not token["include"]:
                word = token["string"] or token["word"] or ""
                if names_job_kind(word) and not is_within(folder, "adapters"):
                    faults.append(f"{place}: only adapters/ may name a job kind: {token[0]}")
                continue
            quoted, header = token["include"][0] == '"', token["include"][1:]
            if ".." in header.split("/") or (quoted and "/" not in header):
                faults.append(f"{place}: include {header} by its path from the root")
            elif quoted or header.split("/")[0] in tops:
                owner = folder_of(header)
                if is_private(header, sources.get(header, "")) and not is_within(folder, owner):
                    faults.append(f"{place}: {header} is private to its folder")
                yield Use(place, f"include {header}", folder, owner)


def find_objects(root: Path, build: Path) -> dict[str, Path]:
    """The object file of each source. A generated source counts as in the folder that made it."""
    objects = {}
    for entry in json.loads((build / "compile_commands.json").read_text(encoding="utf-8")):
        source, words = Path(entry["file"]).resolve(), shlex.split(entry["command"])
        path = source.relative_to(build if source.is_relative_to(build) else root)
        if path.parts[0] != "tests":
            objects[str(path)] = Path(entry["directory"], words[words.index("-o") + 1])
    return objects


def read_calls(objects: dict[str, Path], faults: list[str]) -> Iterator[Use]:
    """By the linker's symbols, so it does not matter which header declared a function.

    Where two libraries define one name, the linker may silently take either, so that is a fault.
    """
    sources = {str(file): path for path, file in objects.items()}
    command = ["nm", "--extern-only", "--portability", "--print-file-name", *sources]
    homes: dict[str, str] = {}
    wanted = []
    for line in subprocess.check_output(command, text=True).splitlines():
        file, _, entry = line.rpartition(": ")
        symbol, kind = entry.split()[:2]
        if kind in "Uvw":
            wanted.append((sources[file], symbol))
        elif symbol in homes:
            faults.append(f"{sources[file]}: {symbol} is also defined in {homes[symbol]}")
        elif not symbol.startswith("_"):  # such names are the compiler's and the sanitizers'
            homes[symbol] = sources[file]
    for path, symbol in wanted:
        if home := homes.get(symbol):
            yield Use(path, f"call {symbol} in {home}", folder_of(path), folder_of(home))


def group(uses: list[Use]) -> Table:
    actual: Table = {}
    for use in uses:
        actual.setdefault(use.user, set()).add(use.used)
    return actual


def find_route(actual: Table, start: str, goal: str) -> list[str]:
    """The shortest chain of folders by which one uses another, or none."""
    routes, seen = [[start]], {start}
    for route in routes:
        if route[-1] == goal:
            return route
        for folder in sorted(actual.get(route[-1], set()) - seen):
            seen.add(folder)
            routes.append([*route, folder])
    return []


def judge(uses: list[Use], table: Table) -> Iterator[str]:
    actual = group(uses)
    for use in uses:
        if use.user in table and use.used not in table[use.user]:
            route = find_route(actual, use.used, use.user)
            cycle = f", which makes a cycle: {' -> '.join([use.user, *route])}" if route else ""
            yield f"{use.place}: {use.user} may not {use.action}{cycle}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1])
    parser.add_argument("--build", type=Path, help="where ferry is built, to check calls too")
    parser.add_argument("--list", action="store_true", help="print what each folder really uses")
    arguments = parser.parse_args()
    root = arguments.root.resolve()

    faults: list[str] = []
    table, sources = read_table(root, faults), find_sources(root)
    for folder in sorted(set(map(folder_of, sources)) - set(table)):
        faults.append(f"{folder}: this folder has no row in {TABLE_FILE}")
    uses = list(read_includes(sources, faults))
    if arguments.build:
        uses += read_calls(find_objects(root, arguments.build.resolve()), faults)
    uses = [use for use in uses if use.user != use.used]

    if arguments.list:
        for folder, used in sorted(group(uses).items()):
            print(f"{folder}: {' '.join(sorted(used))}")
        return 0
    faults += judge(uses, table)
    for fault in faults:
        print(fault)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
