"""Runs programs apart from the user's own files, and accounts for all that they leave behind."""

import contextlib
import os
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path

from .waiting import TIMEOUT, wait_until

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|:\d+:\d+: runtime error: ")
INHERITED = ("PATH", "LANG", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def process_status(pid):
    """The state letter and the parent of a process, or None if there is none."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        return fields[0].decode(), int(fields[1])
    except (OSError, IndexError):
        return None


def is_running(pid):
    status = process_status(pid)
    return status is not None and status[0] not in "ZX"


def has_connection(pid, accepted):
    """Whether that process holds the other end of a socket that was accepted on loopback."""
    ports = [f"{port:04X}" for _, port in (accepted.getpeername(), accepted.getsockname())]
    pattern = rf":{ports[0]} \w+:{ports[1]}(?: +\S+){{6}} +(\d+)"
    names = {f"socket:[{n}]" for n in re.findall(pattern, Path("/proc/net/tcp").read_text())}
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                if os.readlink(descriptor) in names:
                    return True
    return False


def kill(pid):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)


class Daemon:
    """A background process. Its stdout and stderr go to one log, which restarts add to."""

    def __init__(self, sandbox, name, command, env=None):
        self.sandbox = sandbox
        self.name = name
        self.command = list(command)
        self.env = env or {}
        self.log_path = sandbox.directory / f"{len(sandbox.daemons)}-{name}.log"
        self.log_path.touch()
        self.process = None
        self.expected_to_run = False
        sandbox.daemons.append(self)

    @property
    def pid(self):
        return self.process.pid

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        assert not self.running, f"{self.name} is already running"
        with self.log_path.open("ab") as log:
            self.process = subprocess.Popen(
                [str(word) for word in self.command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self.sandbox.directory,
                env=self.sandbox.environment(self.env),
                start_new_session=True,
            )
        self.expected_to_run = True
        return self

    def send_signal(self, number):
        self.process.send_signal(number)

    def wait(self, timeout=TIMEOUT):
        """The exit code of a process that is meant to end by itself."""
        code = self.process.wait(timeout)
        self.expected_to_run = False
        return code

    def kill(self):
        """kill -9"""
        self.check_alive()
        self.process.kill()
        self.wait()

    def stop(self):
        """SIGTERM, which must lead to exit code 0."""
        # SIGCONT goes first: later, it could cancel the stop that the leak check at exit waits for.
        self.process.send_signal(signal.SIGCONT)
        self.process.terminate()
        code = self.wait()
        assert code == 0, f"{self.name} exited with {code}:\n{self.log_tail()}"

    def restart(self):
        """kill -9 if it is running, then start."""
        if self.expected_to_run:
            self.kill()
        return self.start()

    def check_alive(self):
        if not self.running:
            raise RuntimeError(f"{self.name} exited with {self.wait()}:\n{self.log_tail()}")

    def log(self):
        return self.log_path.read_text(errors="replace")

    def log_tail(self, lines=40):
        return "\n".join(self.log().splitlines()[-lines:])

    def wait_for_log(self, text):
        wait_until(lambda: text in self.log(), f"{text!r} in {self.log_path}")


class Sandbox:
    """A folder with a private HOME, and the processes that were started in it."""

    def __init__(self, directory):
        self.directory = directory
        self.daemons = []
        self.home = directory / "home"
        self.reports = directory / "sanitizer"
        self.home.mkdir(parents=True, exist_ok=True)
        self.reports.mkdir(exist_ok=True)

    def environment(self, extra=None):
        options = f"log_path={self.reports}/report:exitcode=86"
        return {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            "HOME": str(self.home),
            "KUBECONFIG": str(self.home / "no-kubeconfig"),
            "ASAN_OPTIONS": f"{options}:detect_leaks=1",
            "UBSAN_OPTIONS": f"{options}:print_stacktrace=1",
            "E2E_SANDBOX": str(self.directory),
            **{name: str(value) for name, value in (extra or {}).items()},
        }

    def run(self, *command, check=True, stdin="", env=None, cwd=None, timeout=TIMEOUT):
        """Runs a command to its end. `stdin` is text or bytes; the result's output is text."""
        __tracebackhide__ = True
        words = [str(word) for word in command]
        result = subprocess.run(
            words,
            input=stdin.encode() if isinstance(stdin, str) else stdin,
            capture_output=True,
            cwd=cwd or self.directory,
            env=self.environment(env),
            timeout=timeout,
            check=False,
        )
        result.stdout = result.stdout.decode(errors="replace")
        result.stderr = result.stderr.decode(errors="replace")
        account = f"{shlex.join(words)} exited with {result.returncode}\n"
        account += result.stdout[-4000:] + result.stderr[-4000:]
        if result.returncode < 0 or SANITIZER_REPORT.search(result.stderr):
            raise RuntimeError(account)
        if check and result.returncode != 0:
            raise AssertionError(account + "".join(self.sanitizer_reports()))
        return result

    def owns(self, pid):
        """Jobs leave their parent, session and environment behind, so there are several signs."""
        entry = Path(f"/proc/{pid}")
        inside = f"{self.directory}/"
        with contextlib.suppress(OSError):
            variables = (entry / "environ").read_bytes().split(b"\0")
            if f"E2E_SANDBOX={self.directory}".encode() in variables:
                return True
            if (entry / "exe").readlink().name.startswith("ferry"):
                if inside.encode() in (entry / "cmdline").read_bytes():
                    return True
                if f"{(entry / 'cwd').readlink()}/".startswith(inside):
                    return True
            return str((entry / "fd/1").readlink()).startswith(inside)
        return False

    def processes(self):
        """The IDs of the live processes that were started from here, directly or not."""
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
        parents = {pid: status[1] for pid in pids if (status := process_status(pid))}
        found = {pid for pid in parents if self.owns(pid)}
        while children := {pid for pid, parent in parents.items() if parent in found} - found:
            found |= children
        return {pid for pid in found if is_running(pid)}

    def kill_all(self):
        def none_left():
            pids = self.processes()
            for pid in pids:
                kill(pid)
            return not pids

        wait_until(none_left, f"the processes of {self.directory} to die")
        for daemon in self.daemons:
            if daemon.process:
                daemon.wait()

    def sanitizer_reports(self):
        """GCC's UBSan ignores log_path when ASan is linked too, so logs are searched as well."""
        texts = [path.read_text(errors="replace") for path in sorted(self.reports.iterdir())]
        texts += [daemon.log() for daemon in self.daemons]
        matches = filter(None, map(SANITIZER_REPORT.search, texts))
        return [match.string[max(match.start() - 200, 0) :][:8000] for match in matches]

    def close(self):
        """Stops everything, and returns a list of what went wrong."""
        problems = []
        try:
            for daemon in reversed(self.daemons):
                if daemon.expected_to_run:
                    try:
                        daemon.check_alive()
                        daemon.stop()
                    except (AssertionError, RuntimeError, subprocess.TimeoutExpired) as error:
                        problems.append(str(error))
        finally:
            self.kill_all()
        return problems + self.sanitizer_reports()
