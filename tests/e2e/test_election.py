"""Who gets the Lease, who is refused a start, and what a replica does when it cannot lead."""

import resource

import pytest

from attached import start_manager
from doctor import troubles, wait_for_trouble
from harness import annotation, default_queues, stays, wait_until
from harness.control_plane import MANAGER_LEASE
from harness.replicas import NAMESPACE

EPOCH = "ferry.dev/epoch"


def refusal(ferry, *arguments, data_dir=None):
    place = ["--data-dir", data_dir or ferry.directory / "refused", "--listen", "127.0.0.1:0"]
    result = ferry.run("manager", *place, *arguments, check=False)
    assert result.returncode != 0
    return result.stderr


def without_lease_rights(home):
    """The kubeconfig of an account that has the chart's ClusterRole, and not its Role."""
    home.chart_kubeconfig("manager")
    account = {"kind": "ServiceAccount", "name": "solo", "namespace": home.namespace}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "ferry"}
    home.apply(
        [
            {
                "apiVersion": "v1",
                "kind": "ServiceAccount",
                "metadata": {"name": "solo", "namespace": home.namespace},
            },
            {
                "apiVersion": "rbac.authorization.k8s.io/v1",
                "kind": "ClusterRoleBinding",
                "metadata": {"name": "solo"},
                "roleRef": role,
                "subjects": [account],
            },
        ]
    )
    return home.service_account_kubeconfig("solo", home.namespace)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--replica-url", "https://a:1"], "--replica-url needs --attach"),
        (["--replica-namespace", "a"], "--replica-namespace needs --attach"),
        (["--attach", "none", "--replica-url", "http://a:1"], "is not of the form https://HOST"),
        (["--attach", "none", "--replica-url", "https://a/b"], "is not of the form https://HOST"),
        (["--attach", "none", "--replica-url", "https://0.0.0.0:1"], "is no address"),
        (["--attach", "none", "--replica-namespace", "A_"], '--replica-namespace: "A_" must'),
        (["--attach", "none", "--offline"], "only one of --offline and --attach"),
        (["--offline"], "give --data-dir a backup"),
    ],
)
def test_bad_flags_are_named(ferry, arguments, complaint):
    assert complaint in refusal(ferry, *arguments)
    assert not (ferry.directory / "refused").exists()


def test_only_an_attached_managers_data_starts_offline(ferry):
    manager = ferry.manager()
    manager.stop()
    assert "without --offline" in refusal(ferry, "--offline", data_dir=manager.data_dir)


def test_a_manager_with_no_peers_keeps_every_other_away(ferry):
    home = ferry.cluster()
    solo = ["--attach", without_lease_rights(home)]
    manager = start_manager(ferry, home)
    attach = manager.arguments[:2]
    replica = ["--replica-url", "https://127.0.0.1:1"]

    def lease():
        return home.api.find("Lease", MANAGER_LEASE, NAMESPACE)

    epoch = annotation(lease(), EPOCH)
    assert "start each with a --replica-url" in refusal(ferry, *attach)
    assert "start that one again with a --replica-url" in refusal(ferry, *attach, *replica)
    assert "another Ferry manager is live" in refusal(ferry, *solo)
    assert "--replica-url needs the rights" in refusal(ferry, *solo, *replica)
    admin = ["--attach", home.kubeconfig]
    assert f"holds the Lease {NAMESPACE}/{MANAGER_LEASE}" in refusal(ferry, *admin)
    assert '"absent" not found' in refusal(ferry, *admin, "--replica-namespace", "absent")

    home.api.delete(lease())
    assert annotation(wait_until(lease), EPOCH) == epoch

    manager.kill()
    manager.start()
    assert "all of the last leader's data" in manager.log().split("leading")[-1]
    assert int(annotation(lease(), EPOCH)) > int(epoch)
    manager.stop()
    assert not lease()["spec"].get("holderIdentity")

    assert any("Lease" in trouble for trouble in troubles(ferry.manager(*solo)))


def test_replicas_that_are_cut_off_from_the_cluster_find_the_leader(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 3)
    first = replicas.leader()
    second, third = replicas.standbys()
    wait_until(lambda: third.url in annotation(replicas.lease(), "ferry.dev/standbys"))

    for member in replicas:
        member.to_cluster.cut()
    first.wait_for_log("has not been renewed in time")
    stays(lambda: all(member.api.list("ClusterQueue") == [] for member in replicas))

    second.to_cluster.mend()
    assert replicas.wait_for_successor(first) is second
    first.wait_for_log("steps down")
    queue = default_queues()[0]
    for member in (first, third):
        member.api.create(queue)
        member.api.delete(queue)
        assert member.is_ready()


def test_a_standby_that_would_lead_badly_is_found_before_a_failover(ferry):
    replicas = ferry.replicas(ferry.cluster(), 1)
    leader, odd = replicas[0], replicas.add()
    odd.arguments = [*odd.arguments[:2], "--replica-url", odd.url, "--keep-audit", "1s"]
    odd.peers_door.routes = lambda client: []
    odd.start()

    def standby():
        return leader.api.call("GET", "/apis/ferry.dev/v1/replicas")["standbys"][0]

    flags = f"--webhook-url is not given (on the leader, {replicas.url}); "
    flags += "--keep-audit is 1s (on the leader, 90d)"
    wait_for_trouble(leader, f"would apply them if it led: {flags} =>")
    assert flags in odd.log()
    name = odd.url.removeprefix("https://")
    wait_for_trouble(leader, f"fault: standby {name} cannot be reached at its --replica-url")
    assert standby()["state"] == "Unreachable"
    metrics = leader.api.request("GET", "/metrics").text
    assert f'ferry_standby_connected{{standby="{name}"}} 0' in metrics
    odd.wait_for_log("the leader cannot reach this replica")

    odd.peers_door.routes = odd.route_peer
    wait_until(lambda: standby()["state"] == "InStep")
    odd.peers_door.routes = lambda client: [(leader.port, [])]
    wait_until(lambda: "another replica" in standby().get("problem", ""))


def test_a_leader_whose_disk_is_full_gives_way_and_keeps_its_data(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 2)
    leader = replicas.leader()
    resource.prlimit(leader.pid, resource.RLIMIT_FSIZE, (32 * 1024, resource.RLIM_INFINITY))
    home.api.create_all(default_queues())
    replicas.wait_for_successor(leader)
    wait_until(lambda: leader.api.find("ClusterQueue", "default"))
    assert "cannot lead" in leader.log()
    assert not list(leader.data_dir.glob("ferry.db.replaced-*"))


def test_a_replica_that_cannot_open_its_database_rebuilds_it(ferry):
    home = ferry.cluster()
    replicas = ferry.replicas(home, 1)
    home.api.create_all(default_queues())
    replica = replicas[0]
    replica.stop()
    replica.query("PRAGMA user_version = 1000")
    replica.start()
    assert "newer version of Ferry" in replica.log()
    assert list(replica.data_dir.glob("ferry.db.replaced-*"))
    assert replica.api.get("ClusterQueue", "default")

    taken = [*replica.arguments[:2], "--replica-url", replica.url]
    assert "each replica needs its own" in refusal(ferry, *taken)
