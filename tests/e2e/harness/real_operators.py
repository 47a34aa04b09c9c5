"""Runs real operators in place of stand-ins, if FERRY_OPERATORS names a folder that has them.

Each is a program NAME beside NAME.yaml, of which the CRDs and webhook configurations are used.
"""

import functools
import http.client
import os
import signal
from pathlib import Path

import pytest
import yaml

from . import webhooks
from .api import TRAINING_KINDS
from .control_plane import ignoring
from .objects import build, namespace
from .processes import free_port
from .waiting import wait_until

# Where controller-runtime looks for a webhook server's certificate, under TMPDIR.
CERTIFICATES = "k8s-webhook-server/serving-certs"


@functools.cache
def documents(path):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    return list(filter(None, yaml.load_all(path.read_bytes(), Loader=loader)))


def answers_ready(port):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", "/readyz")
        return connection.getresponse().status == 200
    except OSError:
        return False
    finally:
        connection.close()


class RealOperator:
    """To a test it is as an Operator, except that no webhook is called while it is paused."""

    program = None

    def __init__(self, plane, kind, folder):
        self.plane = plane
        self.kind = kind
        self.path = folder / self.program
        self.manifests = documents(folder / f"{self.program}.yaml")
        self.name = f"{self.program}-{kind.lower()}"
        self.home = plane.directory / self.name
        self.webhook_port = free_port()
        self.probe_port = free_port()
        self.configurations = []
        self.is_paused = False

    def prepare(self):
        """Returns the program's arguments."""
        raise NotImplementedError

    def serves(self, resource):
        return True

    def definitions(self):
        found = [each for each in self.manifests if each["kind"] == "CustomResourceDefinition"]
        return [each for each in found if self.serves(each["spec"]["names"]["plural"])]

    def register_webhooks(self):
        for each in self.manifests:
            if each["kind"] in (webhooks.MUTATING, webhooks.VALIDATING):
                hooks = [h for h in each["webhooks"] if self.serves(h["rules"][0]["resources"][0])]
                created = webhooks.register(self.plane, each["kind"], hooks, self.webhook_port)
                self.configurations.append(created)

    def problems(self):
        if self.plane.pid(self.name):
            return []
        log = (self.plane.directory / f"{self.name}.log").read_text()
        return [f"{self.path} has exited:\n{log[-3000:]}"]

    def start(self):
        certificates = self.home / CERTIFICATES
        certificates.mkdir(parents=True, exist_ok=True)
        (certificates / "tls.crt").write_bytes(self.plane.certificate.read_bytes())
        (certificates / "tls.key").write_bytes(self.plane.key.read_bytes())
        arguments = [f"--kubeconfig={self.plane.kubeconfig}", *self.prepare()]
        self.plane.launch(self.name, str(self.path), *arguments, env={"TMPDIR": self.home})

        def ready():
            if problems := self.problems():
                raise RuntimeError(problems[0])
            return answers_ready(self.probe_port)

        wait_until(ready, f"{self.path} to be ready")
        self.register_webhooks()

    @property
    def paused(self):
        return self.is_paused

    @paused.setter
    def paused(self, paused):
        if paused and not self.is_paused:
            webhooks.unregister(self.plane, self.configurations)
            os.kill(self.plane.pid(self.name), signal.SIGSTOP)
        elif self.is_paused and not paused:
            os.kill(self.plane.pid(self.name), signal.SIGCONT)
            self.register_webhooks()
        self.is_paused = paused

    def stop(self):
        problems = self.problems()
        webhooks.unregister(self.plane, self.configurations)
        self.plane.halt(self.name)
        return problems

    def configuration(self, api_version, **members):
        """The arguments for an operator that reads a Configuration file."""
        content = {
            "apiVersion": api_version,
            "kind": "Configuration",
            "leaderElection": {"leaderElect": False},
            "metrics": {"bindAddress": "0"},
            "health": {"healthProbeBindAddress": f"127.0.0.1:{self.probe_port}"},
            "webhook": {"host": "127.0.0.1", "port": self.webhook_port},
        }
        (self.home / "config.yaml").write_text(yaml.safe_dump(content | members))
        return [f"--config={self.home}/config.yaml"]


class RealTrainingOperator(RealOperator):
    """One process for each kind."""

    program = "training-operator"

    def serves(self, resource):
        return resource == f"{self.kind.lower()}s"

    def prepare(self):
        # It does not start until it has filled this Secret and sees this file, and uses neither.
        for item in namespace("kubeflow"), build("Secret", self.name, "kubeflow"):
            with ignoring(409):
                self.plane.api.create(item)
        mounted = Path("/tmp", CERTIFICATES, "tls.crt")
        mounted.parent.mkdir(parents=True, exist_ok=True)
        mounted.touch()
        return [
            f"--enable-scheme={self.kind}",
            "--metrics-bind-address=0",
            f"--health-probe-bind-address=127.0.0.1:{self.probe_port}",
            f"--webhook-server-port={self.webhook_port}",
            f"--webhook-secret-name={self.name}",
        ]


class RealJobSet(RealOperator):
    program = "jobset"

    def prepare(self):
        own_certificates = {"internalCertManagement": {"enable": False}}
        arguments = self.configuration("config.jobset.x-k8s.io/v1alpha1", **own_certificates)
        return [*arguments, "--metrics-bind-address=0"]


class RealTrainer(RealOperator):
    program = "trainer"

    def prepare(self):
        version = "config.trainer.kubeflow.org/v1alpha1"
        return self.configuration(version, certManagement={"enable": False})


PROGRAMS = {
    **dict.fromkeys(TRAINING_KINDS, RealTrainingOperator),
    "JobSet": RealJobSet,
    "TrainJob": RealTrainer,
}


def available():
    """The folder, and the kinds that have a real operator in it."""
    if not os.environ.get("FERRY_OPERATORS"):
        return None, []
    folder = Path(os.environ["FERRY_OPERATORS"]).resolve()
    kinds = [kind for kind, real in PROGRAMS.items() if (folder / real.program).is_file()]
    if not kinds:
        names = ", ".join(sorted({real.program for real in PROGRAMS.values()}))
        raise pytest.UsageError(f"FERRY_OPERATORS: {folder} has none of {names}")
    return folder, kinds
