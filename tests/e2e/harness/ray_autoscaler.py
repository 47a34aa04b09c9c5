"""Stands in for Ray's autoscaler, which runs in a head pod and edits its own RayCluster.

It leaves out the idle timeout, the limit on the speed of growth, and groups of several hosts.
"""

from .controller import label
from .kuberay import GROUP_DEFAULTS
from .stand_in import StandIn, is_deleted


class RayAutoscaler(StandIn):
    """`demand` says, by the name of a group, how many workers the program could keep busy."""

    def __init__(self, plane):
        super().__init__(plane)
        self.demand = {}

    def changes(self, group, pods):
        """A worker that is to go is named, and nothing else is done until it has gone."""
        group = GROUP_DEFAULTS | group
        members = [pod for pod in pods if label(pod, "ray.io/group") == group["groupName"]]
        workers = [pod["metadata"]["name"] for pod in members if not is_deleted(pod)]
        if doomed := group.get("scaleStrategy", {}).get("workersToDelete"):
            return {} if set(doomed) & set(workers) else {"scaleStrategy": {"workersToDelete": []}}
        wanted = self.demand.get(group["groupName"], 0)
        wanted = min(max(wanted, group["minReplicas"]), group["maxReplicas"])
        if wanted < len(workers):
            return {"replicas": wanted, "scaleStrategy": {"workersToDelete": workers[wanted:]}}
        return {} if wanted in (len(workers), group["replicas"]) else {"replicas": wanted}

    def step(self):
        for cluster in self.api.list("RayCluster", None):
            name, namespace = cluster["metadata"]["name"], cluster["metadata"]["namespace"]
            pods = self.api.list("Pod", namespace, labelSelector=f"ray.io/cluster={name}")
            heads = [pod for pod in pods if label(pod, "ray.io/node-type") == "head"]
            is_up = any(pod["status"]["phase"] == "Running" for pod in heads)
            if not (is_up and cluster["spec"].get("enableInTreeAutoscaling")):
                continue
            patch = [
                {"op": "add", "path": f"/spec/workerGroupSpecs/{index}/{member}", "value": value}
                for index, group in enumerate(cluster["spec"].get("workerGroupSpecs", []))
                for member, value in self.changes(group, pods).items()
            ]
            if patch:
                self.api.patch(cluster, patch)
