"""The quick start, `cmake --install` and the .deb, from one optimised build of a copied tree."""

import os
import re
import shlex
import shutil
from types import SimpleNamespace

import pytest

from harness import ROOT, default_queues, is_running, pytorch_job, require_tool, wait_until
from harness.manager import Agent
from harness.processes import Sandbox

BUILD_TIMEOUT = 1200
pytestmark = pytest.mark.timeout(BUILD_TIMEOUT + 300)


def compiler_cache(checkout):
    """The environment in which the quick start compiles through the cache of tests/setup.sh."""
    if "CCACHE_DIR" not in os.environ or not shutil.which("ccache"):
        return {}
    return {
        "CMAKE_C_COMPILER_LAUNCHER": "ccache",
        "CCACHE_DIR": os.environ["CCACHE_DIR"],
        "CCACHE_BASEDIR": checkout,
        "CCACHE_NOHASHDIR": 1,
    }


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Runs the quick start, installs and packages its build, and then deletes the checkout."""
    sandbox = Sandbox(tmp_path_factory.mktemp("install"))
    checkout = sandbox.directory / "a checkout"
    shutil.copytree(
        ROOT,
        checkout,
        ignore=lambda folder, names: [
            name for name in names if folder == str(ROOT) and name.startswith(("build", "."))
        ],
    )
    scratch = sandbox.directory / "tmp"
    scratch.mkdir()
    try:
        env = {"TMPDIR": scratch} | compiler_cache(checkout)
        quickstart = sandbox.run(checkout / "deploy/quickstart.sh", env=env, timeout=BUILD_TIMEOUT)
        left_behind = [*sandbox.processes(), *scratch.iterdir()]
        prefix, unpacked = sandbox.directory / "prefix", sandbox.directory / "unpacked"
        sandbox.run("cmake", "--install", checkout / "build", "--prefix", prefix)
        require_tool("dpkg-shlibdeps")
        sandbox.run("cpack", "-B", sandbox.directory, cwd=checkout / "build", timeout=BUILD_TIMEOUT)
        [package] = sandbox.directory.glob("ferry_*.deb")
        sandbox.run("dpkg-deb", "--raw-extract", package, unpacked)
    finally:
        sandbox.close()
    shutil.rmtree(checkout)
    return SimpleNamespace(
        output=quickstart.stdout, left_behind=left_behind, prefix=prefix, unpacked=unpacked
    )


def test_the_quick_start_runs_a_job_and_leaves_nothing(built):
    assert "rank 0 of 2: the total is 5050" in built.output
    assert "rank 1 of 2: the total is 5050" in built.output
    assert re.search(r"^hello .*Succeeded", built.output, re.MULTILINE)
    assert "build/ferry up --data-dir" in built.output
    assert built.left_behind == []


def test_the_installed_binary_runs_the_installed_examples(ferry, built):
    ferry.binary = built.prefix / "bin/ferry"
    examples = built.prefix / "share/doc/ferry/examples"
    manager = ferry.manager(verb="up")
    wait_until(lambda: manager.api.find("LocalQueue", "default"))
    assert manager.ferry("apply", "-f", examples / "queues.yaml").stderr == ""
    labels = "{kueue.x-k8s.io/queue-name: research, kueue.x-k8s.io/priority-class: urgent}"
    job = (examples / "hello.yaml").read_text()
    job = job.replace("name: hello\n", f"name: hello\n  labels: {labels}\n")
    result = manager.ferry("submit", "-f", "-", "--follow", stdin=job)
    assert result.stdout.count("the total is 5050") == 2
    assert "research" in manager.ferry("get", "pytorchjobs").stdout


def test_the_package_names_its_libraries(built):
    control = (built.unpacked / "DEBIAN/control").read_text()
    [depends] = re.findall(r"^Depends: (.*)", control, re.MULTILINE)
    for library in ("libcurl", "libevent", "libjansson", "libsqlite3", "libssl", "libyaml"):
        assert library in depends


@pytest.mark.parametrize(
    ("path", "command"),
    [
        ("man/man1/ferry.1", "manual"),
        ("bash-completion/completions/ferry", "completion bash"),
        ("zsh/site-functions/_ferry", "completion zsh"),
        ("zsh/vendor-completions/_ferry", "completion zsh"),
        ("fish/vendor_completions.d/ferry.fish", "completion fish"),
    ],
)
def test_the_man_page_and_completion_are_shipped(ferry, built, path, command):
    printed = ferry.sandbox.run(built.prefix / "bin/ferry", *command.split()).stdout
    for root in (built.prefix, built.unpacked / "usr"):
        assert (root / "share" / path).read_text() == printed


def unit(built, name):
    return (built.unpacked / f"usr/lib/systemd/system/ferry-{name}.service").read_text()


def unit_arguments(built, name):
    """What follows `ferry` in the unit's command, with none of its optional arguments."""
    [command] = re.findall(r"^ExecStart=(.*)", unit(built, name).replace("\\\n", ""), re.MULTILINE)
    return shlex.split(command.replace("$FERRY_OPTIONS", ""))[1:]


@pytest.mark.parametrize("name", ["manager", "agent"])
def test_systemd_finds_no_fault_in_a_unit(ferry, built, name):
    text = unit(built, name).replace("ExecStart=", f"ExecStart={built.unpacked}/usr/bin/")
    path = ferry.write(f"ferry-{name}.service", text)
    result = ferry.sandbox.run(require_tool("systemd-analyze"), "verify", path)
    assert path.name not in result.stdout + result.stderr
    [user] = re.findall(r"(?:^User=(?!root$)|--user )(\S+)", text, re.MULTILINE)
    assert f"\nu {user} " in (built.unpacked / "usr/lib/sysusers.d/ferry.conf").read_text()


def test_the_packaged_units_run_a_job_that_outlives_a_restart_of_the_agent(ferry, built):
    ferry.binary = built.unpacked / "usr/bin/ferry"
    assert unit_arguments(built, "manager") == [
        "manager", "--data-dir", "/var/lib/ferry", "--listen", "${FERRY_LISTEN}",
    ]  # fmt: skip
    manager = ferry.manager()
    manager.api.create_all(default_queues())
    verb, flag, _, *arguments = unit_arguments(built, "agent")
    assert (verb, flag) == ("agent", "--manager")
    # The package is only unpacked, so its account is missing; test_process_user.py covers the flag.
    assert arguments[-2:] == ["--user", "ferry-job"]
    arguments = [word.replace("/var/lib", str(ferry.directory)) for word in arguments[:-2]]
    agent = Agent(manager, "here", manager.add_cluster("here"), arguments).start()

    starts, gate = ferry.directory / "starts", ferry.directory / "gate"
    script = f"echo $$$$ >> {starts}; until [ -e {gate} ]; do sleep 0.1; done"
    job = manager.api.create(pytorch_job("long", workers=0, command=["sh", "-c", script]))
    pid = int(wait_until(lambda: starts.exists() and starts.read_text()))

    # Under this setting, a restart of the unit is SIGTERM to the agent alone, and then a start.
    assert "\nKillMode=process\n" in unit(built, "agent")
    agent.stop()
    assert is_running(pid)
    agent.start().wait_until_ready()
    gate.touch()
    manager.wait_for_state(job, "Succeeded")
    assert starts.read_text() == f"{pid}\n"
