"""Replicas of an attached manager on a real API server, behind a plain TCP balancer.

replicas = ferry.replicas(home, 3)  # used like a manager: .api, .ferry(), .process_agent()
leader = replicas.leader()
leader.wipe()  # or kill(), stop(), pause(); to_cluster, to_peers or to_clients .cut(), .stall()
replicas.wait_for_successor(leader)
leader.start()
"""

import itertools
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

from . import charts
from .api import Api
from .control_plane import MANAGER_LEASE
from .manager import Clients, Manager
from .objects import annotation
from .processes import has_connection
from .proxy import Link, Proxy, Switch
from .waiting import wait_until

NAMESPACE = charts.RELEASES["manager"][1]


def reserve_port(port=0):
    """A socket that keeps others off a port while the server that listens there is down."""
    reservation = socket.socket()
    reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reservation.bind(("127.0.0.1", port))
    return reservation


class Replica(Manager):
    """Its own `api` and `ferry()` reach it directly, whatever links are cut."""

    def __init__(self, group, arguments, **options):
        self.group = group
        self.reservation = reserve_port()
        port = self.reservation.getsockname()[1]
        super().__init__(group.owner, [], port=port, **options)
        self.to_cluster = Proxy(urlsplit(group.account.server).port)
        self.to_peers = Link()
        self.to_clients = Link()
        self.peers_door = Switch(self.route_peer)
        self.url = self.peers_door.url
        account = Api(self.to_cluster.url, group.account.authority, group.account.token)
        kubeconfig = account.write_kubeconfig(self.log_path.with_suffix(".kubeconfig"))
        self.arguments = ["--attach", kubeconfig, "--webhook-url", group.url]
        self.arguments += ["--replica-url", self.url, *arguments]

    def __repr__(self):
        return self.log_path.stem

    def route_peer(self, client):
        """All peers dial one URL, so the process at the other end tells whose link is crossed."""
        others = (other for other in self.group if other is not self and other.running)
        callers = [other for other in others if has_connection(other.pid, client)]
        return [(self.port, [each.to_peers for each in (self, *callers)])]

    @property
    def links(self):
        return self.to_cluster, self.to_peers, self.to_clients

    def pause(self):
        self.send_signal(signal.SIGSTOP)

    def resume(self):
        self.send_signal(signal.SIGCONT)

    def wipe(self):
        """kill -9 if it is running, and the loss of its disk."""
        if self.expected_to_run:
            self.kill()
        shutil.rmtree(self.data_dir)

    def close(self):
        self.peers_door.close()
        self.to_cluster.close()
        self.reservation.close()


class Replicas(Clients):
    """Its clients, its agents and the cluster's webhook calls all go through the balancer.

    That takes the replicas in turn, and passes over one only if it refuses the connection.
    """

    def __init__(self, owner, home, arguments=(), kubeconfig=None):
        self.owner = owner
        self.sandbox = owner.sandbox
        self.home = home
        self.arguments = arguments
        self.account = Api.from_kubeconfig(kubeconfig or home.chart_kubeconfig("manager"))
        self.members = []
        self.turns = itertools.count()
        self.balancer = Switch(self.route_client)
        self.url = self.balancer.url
        self.label = f"replicas-{self.balancer.port}"
        self.kubeconfig = owner.directory / f"{self.label}.kubeconfig"
        self.api = None

    def __iter__(self):
        return iter(self.members)

    def __getitem__(self, index):
        return self.members[index]

    def route_client(self, client):
        routes = [(member.port, [member.to_clients]) for member in self]
        first = next(self.turns) % max(len(routes), 1)
        return routes[first:] + routes[:first]

    def add(self, **options):
        """A further replica, not yet started. Options are a manager's, such as data_dir."""
        self.members.append(Replica(self, self.arguments, **options))
        return self.members[-1]

    def start(self):
        """Starts at one moment all that are not running, and waits until every one is ready."""
        for member in self:
            if not member.expected_to_run:
                member.launch()
        for member in self:
            member.wait_until_ready()
        if not self.api:
            self.api = Api(self.url, self[0].api.authority, self[0].api.token)
            self.api.write_kubeconfig(self.kubeconfig)
        return self

    def lease(self):
        return self.home.api.find("Lease", MANAGER_LEASE, NAMESPACE)

    def holder(self):
        """The replica that the Lease names, which may be dead, or None."""
        lease = self.lease()
        if not lease or not lease["spec"].get("holderIdentity"):
            return None
        url = annotation(lease, "ferry.dev/replica-url")
        return next((member for member in self if member.url == url), None)

    def leader(self, *, other_than=None):
        """Waits until a running replica holds the Lease and is ready."""

        def found():
            holder = self.holder()
            if holder in (None, other_than) or not holder.expected_to_run:
                return None
            return holder.is_ready() and holder

        return wait_until(found, "a leader", explain=self.lease)

    def wait_for_successor(self, leader):
        return self.leader(other_than=leader)

    def standbys(self):
        leader = self.leader()
        return [member for member in self if member is not leader and member.running]

    def mend(self):
        for member in self:
            for link in member.links:
                link.mend()

    def stop(self):
        """All at once, since each takes 2 s. Returns a list of what went wrong."""
        self.mend()
        members = [member for member in self if member.expected_to_run and member.running]
        with ThreadPoolExecutor() as pool:
            stops = [pool.submit(member.stop) for member in members]
        return [str(stop.exception()) for stop in stops if stop.exception()]

    def close(self):
        self.balancer.close()
        for member in self:
            member.close()
