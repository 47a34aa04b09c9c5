"""Two replicas behind balancer.c, with nothing else between them or before their cluster."""

from harness import Api, Manager, ferry_binary
from harness.manager import Clients
from harness.processes import Daemon
from harness.replicas import reserve_port
from measure import until

REPLICAS = "/apis/ferry.dev/v1/replicas"


class Pair(Clients):
    """Used like a manager. Clients, agents and the webhook's calls go through the balancer."""

    def __init__(self, ferry, home, *flags):
        self.owner, self.sandbox, self.label = ferry, ferry.sandbox, "pair"
        self.reservations = [reserve_port() for _ in range(3)]
        front, *ports = (each.getsockname()[1] for each in self.reservations)
        command = [ferry_binary().parent / "tests/bench/bench_balancer", front, *ports]
        Daemon(self.sandbox, "balancer", command).start()
        url = f"https://127.0.0.1:{front}"
        flags = ["--attach", home.chart_kubeconfig("manager"), "--webhook-url", url, *flags]
        self.members = [
            Manager(
                ferry, [*flags, "--replica-url", f"https://127.0.0.1:{port}"], port=port
            ).start()
            for port in ports
        ]
        self.api = Api(url, self.members[0].api.authority, self.members[0].api.token)
        self.kubeconfig = self.api.write_kubeconfig(ferry.directory / "pair.kubeconfig")
        self.wait_until_in_step()

    def wait_until_in_step(self):
        def in_step():
            reply = self.api.request("GET", REPLICAS)
            standbys = reply.json()["standbys"] if reply.status == 200 else []
            return any(s["state"] == "InStep" and s["lagCommits"] == 0 for s in standbys)

        until(in_step, "the standby to have everything", pause=0.2)

    def leader(self):
        url = self.api.call("GET", REPLICAS)["leader"]["url"]
        return next(member for member in self.members if url in member.arguments)
