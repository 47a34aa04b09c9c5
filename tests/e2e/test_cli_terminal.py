"""The command line as a person meets it: on a terminal, in a shell, and with slips of the hand."""

import contextlib
import fcntl
import os
import pty
import re
import select
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness import (
    batch_job,
    cluster_queue,
    default_queues,
    ferry_binary,
    local_queue,
    namespace,
    pytorch_job,
    require_tool,
    wait_until,
)

LONG = 3600
ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


@pytest.fixture(scope="module")
def manager(module_ferry):
    manager = module_ferry.manager()
    cohort = {"cohortName": "all"}
    manager.api.create_all(default_queues(cpu=8, gpu=4, spec=cohort))
    manager.api.create_all([cluster_queue("spare", cpu=8, gpu=4, spec=cohort), namespace("vision")])
    manager.api.create(local_queue("default", namespace="vision"))
    manager.simulated_agent("east")
    manager.api.create(batch_job("segment", namespace="vision", queue="nowhere"))
    job = manager.api.create(pytorch_job("train", gpu=3, seconds=LONG))
    manager.wait_for_state(job, "Running")
    wait_until(lambda: manager.api.get("WorkerCluster", "east")["status"]["jobs"])
    wait_until(lambda: manager.api.get("ClusterQueue", "default")["status"]["admittedWorkloads"])
    return manager


class Terminal:
    def __init__(self, descriptor, process):
        self.descriptor = descriptor
        self.process = process
        self.received = b""

    def text(self):
        with contextlib.suppress(OSError):  # the program has ended
            while select.select([self.descriptor], [], [], 0)[0]:
                self.received += os.read(self.descriptor, 65536)
        return self.received.decode(errors="replace").replace("\r", "")

    def frame(self):
        """The lines of the last whole redrawing."""
        frames = re.findall(r"\x1b\[H(.*?)\x1b\[J", self.text(), re.S)
        return ESCAPE.sub("", frames[-1]).splitlines() if frames else []

    def wait_for_frame(self, test):
        return wait_until(lambda: test(frame := self.frame()) and frame, explain=self.frame)


@contextlib.contextmanager
def terminal(manager, *command, rows=24, columns=200, **env):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))
    defaults = {"KUBECONFIG": manager.kubeconfig, "TERM": "xterm", "LANG": "C.UTF-8"}
    process = subprocess.Popen(
        ["setsid", "--ctty", *map(str, command)],
        stdin=theirs,
        stdout=theirs,
        stderr=theirs,
        cwd=manager.sandbox.directory,
        env=manager.sandbox.environment(defaults | env),
    )
    os.close(theirs)
    try:
        yield Terminal(ours, process)
    finally:
        process.kill()
        process.wait()
        os.close(ours)


def seen(manager, *arguments, **env):
    with terminal(manager, ferry_binary(), *arguments, **env) as screen:
        wait_until(lambda: screen.text() and screen.process.poll() is not None)
        return screen.text()


def test_colour_is_only_for_a_terminal_and_moves_no_column(manager):
    def ageless(text):
        return [line[: text.index(" AGE")] for line in text.splitlines()]

    coloured, piped = seen(manager, "get", "-A"), manager.ferry("get", "-A").stdout
    assert "\x1b[36mRunning\x1b[0m" in coloured
    assert "\x1b" not in piped
    assert ageless(ESCAPE.sub("", coloured)) == ageless(piped)
    assert ageless(seen(manager, "get", "-A", NO_COLOR="1")) == ageless(piped)
    assert ageless(seen(manager, "get", "-A", TERM="dumb")) == ageless(piped)
    assert "\x1b" not in seen(manager, "get", "train", "-o", "yaml")
    assert seen(manager, "get", "absent").startswith("\x1b[31merror: \x1b[0m")


def test_bars_show_use_and_borrowing(manager):
    top = manager.ferry("top", env={"LANG": "C"}).stdout
    assert re.search(r"^east +Ready +1 +1 +nvidia.com/gpu +#{15}\.{5} +75% +6 of 8$", top, re.M)
    assert re.search(r"^ +cpu +#\.{19} +3% +0.2 of 8$", top, re.M)
    assert re.search(r"^default .*gpu \(default\) +#{20} >100% +6 of 4 +2 over its own", top, re.M)
    assert re.search(r"^ +memory +\.{20} +0% +0 of 32Gi$", top, re.M)
    assert re.search(r"^spare .*gpu \(default\) +\.{20} +0% +0 of 4$", top, re.M)
    assert "█" * 8 + "░" * 2 + "   75% gpu" in seen(manager, "get", "clusters")
    assert "%" not in manager.ferry("get", "clusters").stdout
    assert "6 of 4" in manager.ferry("describe", "cq", "default").stdout.partition("Capacity:")[2]
    with terminal(manager, ferry_binary(), "top", "-w") as screen:
        screen.wait_for_frame(lambda lines: any("6 of 8" in line for line in lines))
        screen.process.send_signal(signal.SIGINT)
        assert screen.process.wait() == 130


def test_a_submitter_sees_the_queues_alone(manager):
    token = manager.ferry("token", "create", "ann", "--role", "submitter", "-n", "vision").stdout
    top = manager.ferry("top", "--kubeconfig", manager.owner.write("ann", token)).stdout
    assert top.startswith("QUEUE")
    assert "east" not in top


def test_a_watch_changes_rows_in_place(ferry):
    manager = ferry.manager()

    def cells(lines, column=1):
        return [line.split()[column] for line in lines[1:]]

    with terminal(manager, ferry_binary(), "get", "-w", rows=6, columns=50) as screen:
        screen.wait_for_frame(lambda lines: lines == ["Nothing yet."])
        first = manager.api.create(batch_job("first"))
        screen.wait_for_frame(lambda lines: cells(lines, 2) == ["Pending"])
        manager.ferry("suspend", "first")
        held = screen.wait_for_frame(lambda lines: cells(lines, 2) == ["Held"])
        screen.wait_for_frame(lambda lines: lines != held)  # its age goes up

        more = manager.api.create_all([batch_job(f"more-{i}-of-the-jobs") for i in range(4)])
        lines = screen.wait_for_frame(lambda lines: lines[-1] == "The 3 that changed last, of 5.")
        assert cells(lines[:-1]) == [job["metadata"]["name"] for job in more[1:]]
        assert max(map(len, lines)) == 50

        # What is deleted while the watch is away must not stay on the screen.
        manager.stop()
        screen.wait_for_frame(lambda lines: lines[-1].startswith("Lost the manager"))
        screen.process.send_signal(signal.SIGSTOP)
        manager.start()
        for job in more:
            manager.api.delete(job)
        manager.restart()
        screen.process.send_signal(signal.SIGCONT)
        screen.wait_for_frame(lambda lines: cells(lines) == ["first"])
        manager.api.delete(first)
        screen.wait_for_frame(lambda lines: lines == ["Nothing yet."])
        screen.process.send_signal(signal.SIGINT)
        assert screen.process.wait() == 130


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("logs trian", 'did you mean "train"?'),
        ("describe clusterqueue spaer", 'did you mean "spare"?'),
        ("cluster cordon eats", 'did you mean "east"?'),
        ("submit --queue defalt --image x --dry-run", 'did you mean "default"?'),
        ("cluster list", 'did you mean "get clusters"?'),
        ("why segment", "did you mean -n vision?"),
        ("get -n visoin", 'no such namespace; did you mean "vision"?'),
        ("why g", 'not found in namespace "default"\n'),
        ("describe g h", 'not found in namespace "default"\n'),
        ("describe clusterqeue spare", 'did you mean "clusterqueue"?'),
        ("delete unheard-of", 'not found in namespace "default"\n'),
    ],
)
def test_a_slip_in_a_name_draws_a_hint(manager, line, hint):
    assert hint in manager.ferry(*line.split(), check=False).stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cl", "cluster"),
        ("help token ", "create list revoke"),
        ("-n vision logs ", "segment"),
        ("logs --t", "--tail --timestamps"),
        ("logs train --pod ", "train-master-0 train-worker-0"),
        ("wait train --for f", "failed finished"),
        ("get -Ao ", "json yaml wide name"),
        ("get --namespace=v", "--namespace=vision"),
        ("get cq,workerc", "cq,workerclusters"),
        ("describe cq ", "default spare"),
        ("delete cq/s", "cq/spare"),
        ("cluster drain ", "east"),
        ("cluster drain east ", ""),
        ("apply -f ", ":files"),
        ("agent --namespace ", ""),
        ("logs --kubeconfig absent ", ""),
    ],
)
def test_completion_follows_the_line(manager, line, expected):
    result = manager.ferry("__complete", *line.split(" "))
    assert [row.split("\t")[0] for row in result.stdout.splitlines()] == expected.split()


SHELLS = {
    "bash": (["--norc", "--noprofile"], "source <(ferry completion bash)"),
    "zsh": (["-f"], "autoload compinit; compinit -u -D; source <(ferry completion zsh)"),
    "fish": (["--no-config"], "ferry completion fish | source"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_the_tab_key_completes_in_a_real_shell(manager, shell):
    flags, setup = SHELLS[shell]
    manager.owner.write("a-manifest.yaml", "")
    path = f"{Path(ferry_binary()).parent}:{os.environ['PATH']}"
    with terminal(manager, require_tool(shell), *flags, "-i", PATH=path, TERM="vt100") as screen:
        os.write(screen.descriptor, f"{setup}; echo SET''UP\n".encode())
        wait_until(lambda: "SETUP" in screen.text(), explain=screen.text)
        for typed, whole in [
            ("desc\t--namespace=vi\tseg\t", "describe --namespace=vision segment"),
            ("apply --dry\t-f a-man\t", "apply --dry-run -f a-manifest.yaml"),
        ]:
            # Ctrl-A goes to the start, so that the finished line is echoed and not run.
            os.write(screen.descriptor, f"ferry {typed}\x01echo GOT \n".encode())
            wait_until(lambda w=whole: f"GOT ferry {w}\n" in screen.text(), explain=screen.text)


def test_the_man_page_has_every_command_and_flag(manager):
    source = manager.ferry("manual").stdout
    groff = [require_tool("groff"), "-man", "-Tascii", "-ww", "-P-cbou", "-rLL=200n"]
    page = manager.sandbox.run(*groff, stdin=source)
    assert page.stderr == ""
    commands = re.findall(r"^  (\w+(?: \w+)?)  ", manager.ferry("--help").stdout, re.M)
    assert re.findall(r"^   ferry (.*)", page.stdout, re.M) == commands
    section = page.stdout.partition("\n   ferry logs\n")[2].partition("\n   ferry wait\n")[0]
    assert "-c, --container NAME" in section
    assert "ferry logs train --pod worker-0 --tail 50" in section
