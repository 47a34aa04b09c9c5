"""Stands in for the part of each kubelet that tells the node controllers that its node is alive."""

import time
from datetime import datetime, timezone

from .api import url
from .control_plane import ignoring
from .objects import build, condition
from .stand_in import StandIn, reference, timestamp

# How long the node lifecycle controller waits for a heartbeat. It allows for a busy machine.
GRACE_SECONDS = 8
RENEWAL_SECONDS = 1
LEASES = "kube-node-lease"
HEALTHY = {
    "Ready": ("True", "KubeletReady"),
    "MemoryPressure": ("False", "KubeletHasSufficientMemory"),
    "DiskPressure": ("False", "KubeletHasNoDiskPressure"),
    "PIDPressure": ("False", "KubeletHasSufficientPID"),
}


class Heartbeats(StandIn):
    """It has a thread of its own, so that no node dies because the kubelet is busy with pods."""

    def __init__(self, kubelet):
        super().__init__(kubelet.plane)
        self.kubelet = kubelet
        self.renewed_at = 0

    def renew(self, node):
        name = node["metadata"]["name"]
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": name, "leaseDurationSeconds": GRACE_SECONDS, "renewTime": now}
        lease = build("Lease", name, LEASES, spec=spec)
        lease["metadata"]["ownerReferences"] = [reference(node)]
        headers = {"Content-Type": "application/apply-patch+yaml"}
        self.api.call("PATCH", url(lease), lease, headers=headers, fieldManager="kubelet")

    def report_ready(self, node):
        """The controller has marked the node's pods as not ready too, and leaves them so."""
        times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), timestamp())
        conditions = [each for each in node["status"]["conditions"] if each["type"] not in HEALTHY]
        for kind, (status, reason) in HEALTHY.items():
            conditions.append({"type": kind, "status": status, "reason": reason, **times})
        self.api.patch(node, {"status": {"conditions": conditions}}, "status")
        self.kubelet.set_pods_ready(node["metadata"]["name"], True)

    def step(self):
        if time.monotonic() - self.renewed_at < RENEWAL_SECONDS:
            return
        self.renewed_at = time.monotonic()
        for node in self.api.list("Node"):
            if node["metadata"]["name"] not in self.kubelet.dead_nodes:
                with ignoring(404):
                    self.renew(node)
                    if not condition(node, "Ready"):
                        self.report_ready(node)
