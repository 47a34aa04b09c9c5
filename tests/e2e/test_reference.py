"""docs/objects.md names every field, label, annotation and variable that the source does."""

import re

import pytest
import yaml

from harness import ROOT

PAGE = (ROOT / "docs/objects.md").read_text()
FOLDERS = ("adapters", "cli", "common", "manager", "worker-agent")
KEY = r'"((?:[a-z0-9-]+\.)+(?:dev|io|org|scheduler)/(?!v\d)[A-Za-z][\w.-]*)"'
VARIABLE = r'(?:getenv\(|_set_variable\(\w+,\s*)"(\w+)"|"([A-Z]+(?:_[A-Z]+)+)"'
NOT_VARIABLES = {"CAP_SETGID"}


def quoted(text):
    """What stands in backticks. The star of a prefix is left out."""
    return {code.removesuffix("*") for code in re.findall(r"`([^`\n]+)`", text)}


@pytest.fixture(scope="module")
def source():
    """All the C, with each file's prefix macro joined to the literals that follow it."""
    texts = []
    for folder in FOLDERS:
        for file in (ROOT / folder).rglob("*.[ch]"):
            text = file.read_text()
            for macro, prefix in re.findall(r'#define (\w+) "(\S+/)"', text):
                text = re.sub(rf'(?<!#define ){macro}\s+"', f'"{prefix}', text)
            texts.append(text)
    return "\n".join(texts)


def test_every_label_and_annotation_is_listed(source):
    keys = set(re.findall(KEY, source))
    assert {"ferry.dev/hold", "training.kubeflow.org/job-role"} <= keys
    assert sorted(keys - quoted(PAGE)) == []


def test_every_mark_of_ferrys_that_is_listed_exists(source):
    listed = {key for key in quoted(PAGE) if re.fullmatch(r"ferry\.dev/[a-z-]+", key)}
    assert sorted(listed - set(re.findall(KEY, source))) == []


def test_every_variable_is_listed(source):
    names = {called or named for called, named in re.findall(VARIABLE, source)}
    assert {"HOME", "RANK", "FERRY_ATTEMPT"} <= names
    assert sorted(names - NOT_VARIABLES - quoted(PAGE)) == []


def field_names(schema):
    for name, member in schema.get("items", schema).get("properties", {}).items():
        yield name
        yield from field_names(member)


@pytest.mark.parametrize(
    "file", sorted((ROOT / "schema/crds").glob("ferry-*.yaml")), ids=lambda file: file.stem
)
def test_every_field_is_listed_under_its_kind(file):
    definition = yaml.safe_load(file.read_text())["spec"]
    sections = dict(re.findall(r"^## ([^\n]+)\n(.*?)(?=^## |\Z)", PAGE, re.M | re.S))
    text = sections[definition["names"]["kind"]]
    if "(#overrides)" in text:
        text += sections["Overrides"]
    listed = {word for code in quoted(text) for word in re.findall(r"\w+", code)}
    fields = set(field_names(definition["versions"][0]["schema"]["openAPIV3Schema"]))
    assert len(fields) > 3
    assert sorted(fields - listed) == []
