"""A manager and its agents, as a test sees them."""

import sqlite3
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from .api import Api
from .objects import annotation, condition, state
from .processes import Daemon
from .tools import require_tool
from .waiting import TIMEOUT, wait_until


def repeated(flag, values):
    return [word for value in values for word in (flag, value)]


class Clients:
    """Clients and agents of the manager at `api` and `kubeconfig`. `label` names their files."""

    def ferry(self, *arguments, env=None, **options):
        """Runs a client command as the admin."""
        env = {"KUBECONFIG": self.kubeconfig} | (env or {})
        return self.owner.run(*arguments, env=env, **options)

    def spawn_ferry(self, *arguments):
        return self.owner.spawn(*arguments, env={"KUBECONFIG": self.kubeconfig})

    def kubectl(self, *arguments, **options):
        command = [require_tool("kubectl"), "--kubeconfig", self.kubeconfig, *arguments]
        return self.sandbox.run(*command, **options)

    def wait_for_state(self, job, *states, timeout=TIMEOUT):
        """Returns the job once it is in one of these states. Fails at once if it ends otherwise."""
        __tracebackhide__ = True

        def reached():
            current = self.api.get(job)
            if state(current) in states:
                return current
            account = f"it is {state(current)}: {annotation(current, 'ferry.dev/message')}"
            if state(current) in ("Succeeded", "Failed"):
                pytest.fail(f"expected {what}, but {account}\n{current.get('status')}")
            raise AssertionError(account)

        what = f"{job['metadata']['name']} to be {' or '.join(states)}"
        return wait_until(reached, what, timeout=timeout)

    def add_cluster(self, name, labels=None):
        """Registers a worker cluster, and returns the path of its agent's credential."""
        flags = repeated("--label", (f"{key}={value}" for key, value in (labels or {}).items()))
        added = self.ferry("cluster", "add", name, *flags, "-o", "kubeconfig")
        path = self.owner.write(f"{self.label}-{name}.kubeconfig", added.stdout)
        path.chmod(0o600)
        return path

    def agent(self, name, *arguments, labels=None, env=None, wait=True):
        """Registers a cluster, starts its agent and, by default, waits until it is Ready."""
        agent = Agent(self, name, self.add_cluster(name, labels), arguments, env).start()
        return agent.wait_until_ready() if wait else agent

    def simulated_agent(
        self, name, *arguments, nodes=1, resources="cpu=8,memory=32Gi,nvidia.com/gpu=8", **options
    ):
        flags = ["--backend", "simulated", "--nodes", nodes, "--node-resources", resources]
        return self.agent(name, *flags, *arguments, **options)

    def process_agent(self, name, *arguments, **options):
        data_dir = self.owner.directory / f"{self.label}-{name}"
        flags = ["--backend", "process", "--data-dir", data_dir]
        agent = self.agent(name, *flags, *arguments, **options)
        agent.data_dir = data_dir
        return agent

    def kubernetes_agent(
        self, name, cluster, *arguments, namespaces=None, kubeconfig=None, **options
    ):
        flags = ["--backend", "kubernetes", "--kubeconfig", kubeconfig or cluster.kubeconfig]
        flags += repeated("--namespace", namespaces or ["default", cluster.namespace])
        return self.agent(name, *flags, *arguments, **options)


class Manager(Daemon, Clients):
    """Keeps its port and data across stop(), kill(), start() and restart()."""

    def __init__(self, owner, arguments, *, verb="manager", data_dir=None, port=0, env=None):
        super().__init__(owner.sandbox, "manager", [], env)
        self.owner = owner
        self.verb = verb
        self.arguments = list(arguments)
        self.data_dir = data_dir or self.log_path.with_suffix("")
        self.label = self.data_dir.name
        self.kubeconfig = self.data_dir / "admin.kubeconfig"
        self.port = port
        self.api = None

    def start(self):
        return self.launch().wait_until_ready()

    def launch(self):
        place = ["--data-dir", self.data_dir, "--listen", f"127.0.0.1:{self.port}"]
        self.command = self.owner.command(self.verb, *place, *self.arguments)
        # An earlier manager's kubeconfig may name a port that is now someone else's.
        if self.port == 0:
            self.kubeconfig.unlink(missing_ok=True)
        return super().start()

    def wait_until_ready(self):
        wait_until(self.is_ready, "the manager to be ready")
        self.port = urlsplit(self.api.server).port
        return self

    def is_ready(self):
        self.check_alive()
        if not self.kubeconfig.exists():
            return False
        self.api = Api.from_kubeconfig(self.kubeconfig)
        return self.port in (0, urlsplit(self.api.server).port) and self.api.is_ready()

    def query(self, statement):
        """The rows of a statement on the manager's database. Stop the manager before a write."""
        with closing(sqlite3.connect(self.data_dir / "ferry.db")) as database, database:
            return database.execute(statement).fetchall()


class Agent(Daemon):
    def __init__(self, manager, cluster_name, credential, arguments, env=None):
        command = manager.owner.command("agent", "--manager", credential, *arguments)
        super().__init__(manager.sandbox, f"agent-{cluster_name}", command, env)
        self.manager = manager
        self.cluster_name = cluster_name
        self.credential = credential
        self.data_dir = None

    def worker_cluster(self):
        return self.manager.api.get("WorkerCluster", self.cluster_name)

    def wait_until_ready(self):
        def ready():
            self.check_alive()
            return condition(self.worker_cluster(), "Ready")

        wait_until(ready, f"cluster {self.cluster_name} to be Ready", explain=self.worker_cluster)
        return self
