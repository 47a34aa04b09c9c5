"""The parts of the command line that need no manager: help, usage, and `ferry inspect`."""

import json
import re

import pytest
import yaml

from harness import ROOT, batch_job, free_port, pytorch_job

MANIFEST = """\
# Caf\u00e9 training
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: train
spec:
  pytorchReplicaSpecs:
    Master: &role
      replicas: 1
      template:
        spec:
          containers:
          - name: pytorch
            image: example.test/train:1
            resources:
              requests: {cpu: 0.5, memory: 1Gi}
    Worker:
      <<: *role
      replicas: 4
"""
REQUESTS = {"cpu": "500m", "memory": "1Gi"}
SUMMARY = {
    "kind": "PyTorchJob",
    "name": "train",
    "podSets": [
        {"name": "master", "count": 1, "minCount": 1, "requests": REQUESTS},
        {"name": "worker", "count": 4, "minCount": 4, "requests": REQUESTS},
    ],
}
OBJECT = yaml.safe_load(MANIFEST)
FORMS = {
    "plain": MANIFEST.encode(),
    "windows": MANIFEST.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16-le": f"\ufeff{MANIFEST}".encode("utf-16-le"),
    "utf-16-be": f"\ufeff{MANIFEST}".encode("utf-16-be"),
    "empty documents": f"---\n---\n{MANIFEST}---\n# end\n".encode(),
    "json": json.dumps(OBJECT, indent="\t").encode(),
    "list": yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [OBJECT]}).encode(),
}


def inspect(ferry, *arguments, **options):
    result = ferry.run("inspect", "-o", "json", *arguments, **options)
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_every_command_has_help_and_is_in_the_manual(ferry):
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", ferry.run("--help").stdout, re.M)
    assert {"up", "submit", "cluster add", "cluster uncordon"} <= set(commands)
    manual = (ROOT / "docs/cli.md").read_text()
    for command in commands:
        text = ferry.run(*command.split(), "--help").stdout
        assert f"ferry {command}" in text.partition("Examples:")[2]
        assert f"ferry {command}" in manual
        for flag in re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.M):
            assert re.search(rf"{flag}(?![\w-])", manual), f"{command} {flag}"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "Usage: ferry COMMAND"),
        ("sumbit -f x", 'did you mean "submit"?'),
        ("cluster drian a", 'did you mean "cluster drain"?'),
        ("cordon a", 'did you mean "cluster cordon"?'),
        ("submit --folow", "did you mean --follow?"),
        ("submit", "-f FILE is required"),
        ("submit job.yaml", "give a manifest with -f"),
        ("manager --webhook-url https://a.test", "needs --attach"),
        ("logs", "missing argument"),
        ("version now", 'unexpected argument "now"'),
        ("wait a --for ever", "--for takes"),
        ("cluster add a --label b", "KEY=VALUE"),
        ("agent --manager m --backend process", "needs --data-dir"),
        ("agent --manager m --backend simulated -n a", "--namespace does not apply"),
    ],
)
def test_wrong_usage_exits_with_2(ferry, line, complaint):
    result = ferry.run(*line.split(), check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert complaint in result.stderr


def test_version(ferry):
    assert re.fullmatch(r"ferry \d+\.\d+\.\d+\n", ferry.run("version").stdout)
    assert ferry.run("--version").stdout == ferry.run("version").stdout


def test_a_missing_or_dead_manager_is_explained(ferry):
    result = ferry.run("get", env={"KUBECONFIG": ""}, check=False)
    assert result.returncode == 1
    assert f"{ferry.sandbox.home}/.local/share/ferry/admin.kubeconfig" in result.stderr

    server = f"https://127.0.0.1:{free_port()}"
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {"token": "t"}}],
    }
    result = ferry.run("--kubeconfig", ferry.write("dead", config), "get", check=False)
    assert result.returncode == 1
    assert f"no manager answers at {server}" in result.stderr


@pytest.mark.parametrize("form", FORMS)
def test_inspect_reads_a_manifest_however_it_was_saved(ferry, form):
    assert inspect(ferry, "-f", "-", stdin=FORMS[form]) == [SUMMARY]


def test_inspect_prints_requests_in_order_of_name(ferry):
    swapped = MANIFEST.replace("cpu: 0.5, memory: 1Gi", "memory: 1Gi, cpu: 0.5")
    [job] = inspect(ferry, "-f", "-", stdin=swapped.encode())
    assert list(job["podSets"][0]["requests"]) == ["cpu", "memory"]


def test_inspect_reads_folders_and_prints_a_table(ferry):
    ferry.write("jobs/a.yaml", MANIFEST)
    ferry.write("jobs/more/b.yml", batch_job("count", pods=3))
    assert [job["name"] for job in inspect(ferry, "-f", "jobs")] == ["train"]
    rows = [line.split() for line in ferry.run("inspect", "-Rf", "jobs").stdout.splitlines()]
    assert rows[2] == ["PyTorchJob", "train", "worker", "4", "4", "cpu=500m,", "memory=1Gi"]
    assert rows[3][:2] + rows[3][3:] == ["Job", "count", "3", "3", "cpu=100m"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("replicas: 4", "replcas: 4", r'job.yaml:19: unknown field ".*Worker.replcas".*"replicas"'),
        ("replicas: 4", "replicas: -1", r"job.yaml:19: spec.pytorchReplicaSpecs.Worker.replicas"),
        ("1Gi", "1GB", r"job.yaml:16: .*memory.*1GB"),
        ("      replicas: 1", "\treplicas: 1", r"job.yaml:9: invalid YAML: found a tab"),
    ],
)
def test_inspect_gives_the_file_and_line_of_a_fault(ferry, old, new, complaint):
    path = ferry.write("job.yaml", MANIFEST.replace(old, new))
    result = ferry.run("inspect", "-f", path, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.search(complaint, result.stderr), result.stderr


def test_inspect_notices_a_misspelt_kind(ferry):
    path = ferry.write("job.yaml", pytorch_job("train") | {"kind": "PytorchJob"})
    result = ferry.run("inspect", "-f", path, check=False)
    assert result.returncode == 1
    assert "did you mean kubeflow.org/v1 PyTorchJob" in result.stderr


def test_inspect_learns_a_kind_that_the_files_define(ferry):
    spec = {
        "group": "example.test",
        "version": "v1",
        "kind": "Batchlet",
        "plural": "batchlets",
        "podSets": [{"name": "main", "template": "spec.template", "count": "spec.size"}],
        "running": {"condition": "Running"},
        "succeeded": {"condition": "Done"},
        "failed": {"condition": "Failed"},
    }
    definition = {
        "apiVersion": "ferry.dev/v1",
        "kind": "JobKind",
        "metadata": {"name": "batchlets.example.test"},
        "spec": spec,
    }
    job = batch_job("own") | {"apiVersion": "example.test/v1", "kind": "Batchlet"}
    job["spec"] = {"size": 3, "template": job["spec"]["template"]}
    [summary] = inspect(ferry, "-f", ferry.write("all.yaml", job, definition))
    assert summary["podSets"][0]["count"] == 3
