"""Starts Ferry's processes and the clusters for a test, and ends them after it."""

import secrets

import pytest
import yaml

from .cluster import Cluster
from .manager import Manager
from .processes import Daemon, Sandbox
from .replicas import Replicas
from .tools import ferry_binary


class Ferry:
    """The `ferry` fixture. Options of run() are those of Sandbox.run()."""

    def __init__(self, directory, control_planes):
        self.directory = directory
        self.sandbox = Sandbox(directory)
        self.control_planes = control_planes
        self.clusters = []
        self.replica_groups = []
        # Besides "default", each cluster() has this namespace, which no other test has used.
        self.namespace = f"test-{secrets.token_hex(4)}"
        self.binary = None  # set it to use another build

    def command(self, *arguments):
        return [self.binary or ferry_binary(), *arguments]

    def run(self, *arguments, **options):
        """Runs `ferry ARGUMENTS` with no kubeconfig."""
        return self.sandbox.run(*self.command(*arguments), **options)

    def spawn(self, *arguments, env=None):
        """Starts `ferry ARGUMENTS`. If it is meant to end by itself, wait() for it."""
        return Daemon(self.sandbox, arguments[0], self.command(*arguments), env).start()

    def write(self, name, *content):
        """Writes text, bytes, or objects as YAML documents, and returns the path."""
        data = content[0] if isinstance(content[0], str | bytes) else yaml.safe_dump_all(content)
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    def manager(self, *arguments, **options):
        """A ready `ferry manager ARGUMENTS`; verb="up" gives `ferry up`."""
        return Manager(self, arguments, **options).start()

    def replicas(self, home, count, *arguments, **options):
        """That many ready replicas of `ferry manager ARGUMENTS`, attached to the cluster `home`."""
        group = Replicas(self, home, arguments, **options)
        self.replica_groups.append(group)
        for _ in range(count):
            group.add()
        return group.start() if count else group

    def cluster(self):
        """An empty real control plane, until this fixture ends. There are three."""
        plane = self.control_planes.take()
        self.clusters.append(Cluster(plane, self.sandbox, self.namespace))
        return self.clusters[-1].prepare()

    def close(self):
        problems = []
        try:
            for cluster in self.clusters:
                problems += cluster.stop_workloads()
        finally:
            for group in self.replica_groups:
                problems += group.stop()
            problems += self.sandbox.close()
            for group in self.replica_groups:
                group.close()
            for cluster in self.clusters:
                self.control_planes.give_back(cluster.plane)
        if problems:
            pytest.fail("\n\n".join(problems), pytrace=False)
