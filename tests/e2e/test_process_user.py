"""A process worker whose jobs run as another user."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import batch_job, default_queues, is_running, url, wait_until
from harness.manager import Agent

pytestmark = pytest.mark.root
NOBODY = pwd.getpwnam("nobody")


@pytest.fixture(scope="module")
def place():
    """A folder that anyone can reach, which pytest's own are not."""
    path = Path(tempfile.mkdtemp(dir="/tmp"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module")
def worker(place, module_ferry):
    manager = module_ferry.manager()
    manager.api.create_all(default_queues())
    credential = Path(shutil.copy(manager.add_cluster("lab"), place / "agent.kubeconfig"))
    flags = ["--backend", "process", "--data-dir", place / "data", "--user", "nobody"]
    return Agent(manager, "lab", credential, flags).start().wait_until_ready()


def submit(worker, name, script, **options):
    job = batch_job(name, command=["sh", "-c", script.replace("$", "$$")], **options)
    return worker.manager.api.create(job)


def log(worker, job):
    return worker.manager.api.request("GET", f"{url(job)}/log").text


def run(worker, name, script, **options):
    return log(
        worker, worker.manager.wait_for_state(submit(worker, name, script, **options), "Succeeded")
    )


def test_a_job_has_the_account_and_a_working_directory(worker):
    script = """id -u; id -G; echo $USER $HOME; grep CapEff /proc/self/status
    echo written > "$(pwd -P)/file" && cat file > /dev/stdout"""
    groups = " ".join(map(str, os.getgrouplist("nobody", NOBODY.pw_gid)))
    assert run(worker, "who", script).splitlines() == [
        str(NOBODY.pw_uid), groups, f"nobody {NOBODY.pw_dir}", "CapEff:\t" + "0" * 16, "written",
    ]  # fmt: skip


def test_a_job_can_use_the_files_that_it_brings(worker, module_ferry):
    script = module_ferry.write("brought.sh", "echo more >> $0 && echo mine to edit\n")
    followed = worker.manager.ferry(
        "submit", "--name", "brought", "--image", "unused", "--file", script, "--follow",
        "--", "sh", "brought.sh",
    )  # fmt: skip
    assert "mine to edit" in followed.stdout


def test_a_job_cannot_read_or_change_the_agents_credential_and_state(worker, place):
    run(worker, "earlier", "echo private output")
    own = [path for path in place.rglob("*") if "work" not in path.relative_to(place).parts]
    assert {"agent.kubeconfig", "order.json", "main.log", "control"} <= {p.name for p in own}
    script = f"""for path in {" ".join(map(str, own))} ../*.json ../plan.json .. /dev/null; do
        if test -r $path || test -w $path; then echo $path; fi
    done
    kill -0 {worker.pid} $PPID 2>/dev/null || echo no signals"""
    assert run(worker, "curious", script).splitlines() == ["/dev/null", "no signals"]


def test_a_job_outlives_the_agent_and_is_stopped_and_cleared_away(worker, place):
    job = submit(worker, "long", "pwd -P; echo $$; exec sleep 600")
    worker.manager.wait_for_state(job, "Running")
    folder, pid = wait_until(lambda: len(words := log(worker, job).split()) == 2 and words)
    worker.restart()
    assert is_running(int(pid))
    worker.manager.api.delete(job)
    wait_until(lambda: not is_running(int(pid)) and not Path(folder).exists())


def test_a_working_directory_is_entered_with_the_jobs_rights(worker, place):
    job = batch_job("closed")
    job["spec"]["template"]["spec"]["containers"][0]["workingDir"] = str(place / "data/trash")
    failed = worker.manager.wait_for_state(worker.manager.api.create(job), "Failed")
    assert "Permission denied" in log(worker, failed)


def test_a_setup_that_would_not_separate_them_is_refused(worker, place, module_ferry):
    readable = Path(shutil.copy(worker.credential, place / "readable.kubeconfig"))
    readable.chmod(0o644)
    for user, credential, data, cause in [
        ("no-such-account", worker.credential, place / "other", "no such account"),
        ("root", worker.credential, place / "other", "that is root"),
        ("nobody", readable, place / "other", f"{readable}: jobs could read it"),
        ("nobody", worker.credential, module_ferry.directory / "hidden", "could not reach it"),
    ]:
        flags = ["--manager", credential, "--backend", "process", "--data-dir", data]
        refused = module_ferry.run("agent", *flags, "--user", user, check=False)
        assert refused.returncode == 1
        assert cause in refused.stderr
    readable.unlink()
    shutil.rmtree(place / "other")
