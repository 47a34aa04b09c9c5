"""deploy/examples as docs/submitting.md describes them, and what the manager keeps of Secrets."""

import base64
import os
import stat
import sys
from pathlib import Path

import pytest
import yaml

from harness import ROOT, annotation, batch_job, default_queues, state, url, wait_until

EXAMPLES = ROOT / "deploy/examples"
TOKEN = b"not-a-real-token"
COPY = {"ferry.dev/copy": "true"}
KINDS = "/apis/ferry.dev/v1/jobkinds"
ENDLESS = ("deployment", "knative-service", "ray-cluster")


def example(name):
    return list(yaml.safe_load_all((EXAMPLES / name).read_text()))


def files_with_token(folder):
    forms = (TOKEN, base64.b64encode(TOKEN))
    files = [path for path in folder.rglob("*") if path.is_file()]
    return [path for path in files if any(form in path.read_bytes() for form in forms)]


@pytest.fixture(scope="module")
def manager(module_ferry):
    """Has one process worker, named as the first of `ferry up` is, with this Python's torchrun."""
    manager = module_ferry.manager()
    manager.api.create_all(default_queues())
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    manager.worker = manager.process_agent("local-1", env={"PATH": path})
    return manager


def follow(manager, name, *flags):
    return manager.ferry("submit", "-f", EXAMPLES / name, "--follow", *flags, timeout=300).stdout


def test_a_flag_outranks_the_manifest_which_outranks_the_defaults(manager):
    assert (
        "image" in manager.ferry("submit", "-f", EXAMPLES / "partial-job.yaml", check=False).stderr
    )
    manager.ferry("apply", "-f", EXAMPLES / "job-defaults.yaml")
    flags = ["--env", "EPOCHS=9", "--memory", "32Mi"]
    shown = manager.ferry(
        "submit", "-f", EXAMPLES / "partial-job.yaml", *flags, "--dry-run", "-o", "yaml"
    )
    job = yaml.safe_load(shown.stdout)
    container = job["spec"]["template"]["spec"]["containers"][0]
    assert container["image"] == "busybox:1.36"
    assert container["resources"]["requests"] == {"cpu": "100m", "memory": "32Mi"}
    assert job["metadata"]["labels"]["team"] == "vision"
    assert not manager.api.find(job)

    assert "epochs=9 rate=0.5 seed=7" in follow(manager, "partial-job.yaml", *flags)
    manager.ferry("delete", "-f", EXAMPLES / "job-defaults.yaml")


@pytest.mark.parametrize(
    "words",
    [
        ["-f", EXAMPLES / "train-job.yaml"],
        ["--nodes=2", "--cpu=1", "--image=any", "--", "torchrun", "--nproc-per-node=1", "train.py"],
    ],
    ids=["train-job", "flags"],
)
def test_a_shipped_script_runs_under_torchrun(manager, words):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    flags = ["--file", EXAMPLES / "train.py", "--follow"]
    output = manager.ferry("submit", *flags, *words, timeout=300).stdout
    assert output.count("of 2: the total is 3") == 2


def test_copies_reach_a_process_and_leave_no_value_on_any_disk(manager):
    assert "birds has a token of 16 characters" in follow(manager, "copied-secret.yaml")
    folder = manager.owner.directory
    wait_until(lambda: not files_with_token(folder), explain=lambda: files_with_token(folder))
    assert base64.b64decode(manager.api.get("Secret", "tracker")["data"]["token"]) == TOKEN


def test_a_job_starts_when_its_secret_is_labelled_and_has_the_key(manager):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "late"}}
    manager.api.create(secret | {"stringData": {"other": "1"}})
    job = batch_job(
        "late",
        command=["sh", "-c", "echo $X_other $A"],
        serviceAccountName="ignored",
        imagePullSecrets=[{"name": "ignored"}],
    )
    job["spec"]["template"]["spec"]["containers"][0] |= {
        "envFrom": [
            {"prefix": "X_", "secretRef": {"name": "late"}},
            {"configMapRef": {"name": "none", "optional": True}},
        ],
        "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "late", "key": "a"}}}],
    }
    manager.api.create(job)
    why = manager.ferry("why", "late").stdout
    assert "has no Secret default/late" in why
    assert "ignored" not in why

    manager.api.patch(secret, {"metadata": {"labels": COPY}})
    wait_until(
        lambda: "has no key a" in (annotation(manager.api.get(job), "ferry.dev/message") or "")
    )
    manager.api.patch(secret, {"stringData": {"a": "$(X_other)"}})
    manager.wait_for_state(job, "Succeeded")
    assert manager.ferry("logs", "late").stdout.endswith("1 $(X_other)\n")


def test_overrides_stand_in_for_a_claim(manager):
    job = manager.api.create(example("data-claim.yaml")[0])
    assert "has no PersistentVolumeClaim default/images" in manager.ferry("why", "reader").stdout
    manager.ferry("apply", "-f", EXAMPLES / "cluster-overrides.yaml")
    origin = manager.wait_for_state(job, "Succeeded")
    assert "read at on-premises" in manager.ferry("logs", "reader").stdout
    assert origin["spec"]["template"] == job["spec"]["template"]


@pytest.mark.parametrize("name", ["jax-job", "xgboost-job", "job-set"])
def test_the_kinds_that_say_so_run_as_processes(manager, name):
    assert follow(manager, f"kinds/{name}.yaml")


def test_every_kind_runs_on_a_simulated_cluster(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    manager.simulated_agent("east", nodes=4)
    result = manager.ferry("submit", "-f", EXAMPLES / "kinds")
    assert "warning" not in result.stderr.lower()
    for path in (EXAMPLES / "kinds").iterdir():
        [job] = example(path)
        manager.wait_for_state(job, "Running" if path.stem in ENDLESS else "Succeeded")


def test_a_job_kind_lasts_as_long_as_its_jobs(ferry):
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    agent = manager.simulated_agent("east")
    [kind], [job] = example("custom-kind.yaml"), example("custom-kind-job.yaml")
    kind_url = f"{KINDS}/jobs.batch.volcano.sh"
    manager.ferry("apply", "-f", EXAMPLES / "custom-kind.yaml")
    manager.ferry("submit", "-f", EXAMPLES / "custom-kind-job.yaml", "--nodes", "3")
    assert manager.wait_for_state(job, "Succeeded")["spec"]["tasks"][0]["replicas"] == 3

    agent.stop()
    job["metadata"]["name"] = "later"
    manager.api.create(job)
    manager.restart()
    assert state(manager.api.get(job)) == "Pending"
    edited = kind | {"spec": kind["spec"] | {"suspend": "spec.x"}}
    refused = manager.api.request("PUT", kind_url, edited)
    assert "spec.suspend: cannot change while there are unfinished" in refused.text
    twin = {"metadata": {"name": "a.batch.volcano.sh"}, "spec": kind["spec"] | {"plural": "a"}}
    assert "is a job kind already" in manager.api.request("POST", KINDS, kind | twin).text
    assert "delete them first" in manager.api.request("DELETE", kind_url).text
    agent.start()
    manager.wait_for_state(job, "Succeeded")

    job["metadata"] |= {"name": "long", "annotations": {"ferry.dev/simulated-seconds": "3600"}}
    manager.wait_for_state(manager.api.create(job), "Running")
    manager.restart()
    assert manager.api.request("PUT", kind_url, edited).status == 422

    manager.kubectl("delete", "jobs.batch.volcano.sh", "--all")
    wait_until(lambda: manager.api.request("DELETE", kind_url).status == 200)
    assert manager.api.request("GET", url(job, collection=True)).status == 404


def test_secrets_need_their_own_key(ferry):
    manager = ferry.manager()
    secret = manager.api.create(example("copied-secret.yaml")[1])
    manager.stop()
    key = manager.data_dir / "secrets.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert not files_with_token(ferry.directory)

    def complaint():
        words = ["manager", "--data-dir", manager.data_dir, "--listen", "127.0.0.1:0"]
        return ferry.run(*words, check=False).stderr

    original = key.read_bytes()
    key.unlink()
    assert f"{key} is missing" in complaint()
    key.write_bytes(base64.b64encode(bytes(32)))
    assert f"{key} is not its key" in complaint()
    key.write_bytes(original[:20])
    assert f"{key} is damaged" in complaint()
    key.write_bytes(original)
    manager.start()
    assert manager.api.get(secret) == secret
