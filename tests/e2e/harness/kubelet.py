"""Stands in for the kubelets of all of a cluster's nodes. It runs nothing: it writes statuses."""

import collections
import contextlib
import threading
import time
from datetime import datetime, timezone
from urllib.parse import parse_qsl, urlsplit

from . import pod_status
from .api import ApiError, url
from .control_plane import ignoring
from .pod_status import KILLED, has_ended
from .stand_in import Handler, StandIn, is_deleted, passing_refusals, timestamp

UNREACHABLE = "node.kubernetes.io/unreachable"
GPU = "nvidia.com/gpu"


def uid(pod):
    return pod["metadata"]["uid"]


class Kubelet(StandIn):
    """Its switches may be changed at any time.

    run_pods: bound pods become Running.
    exit_code: running pods that can end do so with this at once; None leaves that to finish().
    reap_pods: deleted pods end and go; turn it off to have them linger.
    stop_seconds: how long a deleted pod takes to exit. Past its grace period it is killed, and
        as with a real kubelet, a later deletion does not shorten that.
    stop_exit_code: what it exits with; a program that handles SIGTERM gives 0.
    last_words: what it logs just before that.
    """

    component = "kubelet"

    def __init__(
        self, plane, *, run_pods=True, exit_code=None, reap_pods=True,
        stop_seconds=0, stop_exit_code=143, last_words="",
    ):  # fmt: skip
        super().__init__(plane)
        self.run_pods = run_pods
        self.exit_code = exit_code
        self.reap_pods = reap_pods
        self.stop_seconds = stop_seconds
        self.stop_exit_code = stop_exit_code
        self.last_words = last_words
        self.started = []  # every pod that it has run, in order
        self.dead_nodes = set()
        self.rejecting_nodes = set()  # whose device plugin fails each pod that is bound there
        self.heartbeats = None  # set if the real node controllers run
        self.log_requests = 0
        self.logs = collections.defaultdict(list)
        self.last_log_query = {}
        self.live = set()
        self.signalled = {}
        self.lock = threading.RLock()
        self.port = self.serve(LogHandler)

    def write_log(self, pod, text, container=None):
        """Adds to the log of one container, or of each. A later pod of that name starts afresh."""
        now = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%f000Z")
        self.logs[uid(pod)].append((container, now, text))

    def stop(self):
        return (self.heartbeats.stop() if self.heartbeats else []) + super().stop()

    def update(self, pod, change):
        """Applies `change` to the pod as it is now, unless it has ended or gone."""
        while True:
            current = self.api.find(pod)
            if not current or uid(current) != uid(pod) or has_ended(current):
                self.live.discard(uid(pod))
                return
            change(current)
            try:
                self.api.call("PUT", f"{url(current)}/status", current)
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
            else:
                if has_ended(current):
                    self.live.discard(uid(pod))
                return

    def run_pod(self, pod):
        self.live.add(uid(pod))
        self.started.append(pod)
        self.update(pod, pod_status.start)

    def finish(self, pods, exit_code=0, reason=None):
        """Their containers exit, and are started again where the pod's restartPolicy says so."""

        def exit_containers(pod):
            if not pod["status"].get("containerStatuses"):
                pod_status.start(pod)
            policy = "Never" if is_deleted(pod) else pod["spec"]["restartPolicy"]
            again = policy == "Always" or (policy == "OnFailure" and exit_code)
            (pod_status.restart if again else pod_status.end)(pod, exit_code, reason)

        for pod in pods:
            self.update(pod, exit_containers)

    def evict(self, pod, message="The node was low on resource: memory."):
        """As under pressure on the node: the pod fails and stays. For a drain, delete the pod."""

        def evicted(pod):
            pod_status.kill(pod, KILLED)
            pod["status"] |= {"reason": "Evicted", "message": message}
            words = {"reason": "TerminationByKubelet", "message": message}
            pod_status.set_condition(pod, "DisruptionTarget", True, **words)

        self.warn(pod, "Evicted", message)
        self.update(pod, evicted)

    def reject(self, pod):
        """It fails with no container, as a pod does that the kubelet will not admit."""
        reason = "UnexpectedAdmissionError"
        cause = "Allocate failed due to no healthy devices present, which is unexpected"
        rejected = {"phase": "Failed", "reason": reason, "message": f"Pod was rejected: {cause}"}
        self.warn(pod, reason, cause)
        self.update(pod, lambda pod: pod["status"].update(rejected))

    def set_unhealthy_gpus(self, name, count):
        """They stay in the node's capacity, but are not allocatable."""
        node = self.api.get("Node", name)
        healthy = int(node["status"]["capacity"][GPU]) - count
        self.api.patch(node, {"status": {"allocatable": {GPU: str(healthy)}}}, "status")

    def set_pods_ready(self, node, ready):
        for pod in self.pods_on(node):
            if pod["status"]["phase"] == "Running":
                self.update(pod, lambda pod: pod_status.set_condition(pod, "Ready", ready))

    def pods_on(self, node):
        return self.api.list("Pod", None, fieldSelector=f"spec.nodeName={node}")

    def set_reachable(self, name, reachable):
        """Writes what the node lifecycle controller would, without its wait."""
        node = self.api.get("Node", name)
        ready = {"type": "Ready", "lastTransitionTime": timestamp()}
        ready |= {"status": "True", "reason": "KubeletReady"}
        taints = [each for each in node["spec"].get("taints", []) if each["key"] != UNREACHABLE]
        if not reachable:
            ready |= {"status": "Unknown", "reason": "NodeStatusUnknown"}
            taints += [{"key": UNREACHABLE, "effect": e} for e in ("NoSchedule", "NoExecute")]
        self.api.patch(node, {"status": {"conditions": [ready]}}, "status")
        self.api.patch(node, {"spec": {"taints": taints}})
        self.set_pods_ready(name, reachable)

    def die(self, node):
        """Its pods keep their phase, give no logs, and stay Terminating when they are deleted."""
        with self.lock:
            self.dead_nodes.add(node)
        if not self.heartbeats:
            self.set_reachable(node, False)

    def revive(self, node):
        if not self.heartbeats:
            self.set_reachable(node, True)
        self.dead_nodes.discard(node)

    def remove_node(self, node):
        """The machine is gone. The pod garbage collector takes its pods, with no exit code."""

        def orphaned(pod):
            pod["status"]["phase"] = "Failed"
            words = {"reason": "DeletionByPodGC", "message": "PodGC: node no longer exists"}
            pod_status.set_condition(pod, "DisruptionTarget", True, **words)

        with self.lock:
            self.dead_nodes.add(node)
        self.api.delete("Node", node)
        for pod in [] if self.heartbeats else self.pods_on(node):
            self.update(pod, orphaned)
            self.remove(pod)

    def remove(self, pod):
        with ignoring(404, 409):
            self.api.delete(pod, gracePeriodSeconds=0, preconditions={"uid": uid(pod)})

    def reap(self, pod):
        if not has_ended(pod):
            signal = time.monotonic(), pod["metadata"]["deletionGracePeriodSeconds"]
            since, grace = self.signalled.setdefault(uid(pod), signal)
            waited = time.monotonic() - since
            running = pod["status"]["phase"] == "Running"
            exited = not running or waited >= self.stop_seconds
            if not exited and waited < grace:
                return
            if running and exited:
                self.write_log(pod, self.last_words)
            exit_code = self.stop_exit_code if exited else KILLED
            self.update(pod, lambda pod: pod_status.kill(pod, exit_code))
        self.remove(pod)

    def tend(self, pod):
        phase, can_end = pod["status"]["phase"], pod["spec"]["restartPolicy"] != "Always"
        if is_deleted(pod):
            if self.reap_pods:
                self.reap(pod)
        elif phase == "Pending" and pod["spec"]["nodeName"] in self.rejecting_nodes:
            self.reject(pod)
        elif phase == "Pending" and self.run_pods:
            self.run_pod(pod)
        elif phase == "Running" and can_end and self.exit_code is not None:
            self.finish([pod], self.exit_code)

    def step(self):
        endpoints = {"kubeletEndpoint": {"Port": self.port}}
        address = {"type": "InternalIP", "address": "127.0.0.1"}
        pods = self.api.list("Pod", None, fieldSelector="spec.nodeName!=")
        for node in self.api.list("Node"):
            if node["status"].get("daemonEndpoints") != endpoints:
                status = {"addresses": [address], "daemonEndpoints": endpoints}
                self.api.patch(node, {"status": status}, "status")
        for pod in pods:
            with self.lock, passing_refusals():
                if pod["spec"]["nodeName"] not in self.dead_nodes:
                    self.tend(pod)


def has_run(pod, container):
    statuses = pod["status"].get("initContainerStatuses", [])
    statuses = statuses + pod["status"].get("containerStatuses", [])
    return any(
        each["name"] == container and ("waiting" not in each["state"] or each.get("lastState"))
        for each in statuses
    )


class LogHandler(Handler):
    """GET /containerLogs/NAMESPACE/POD/CONTAINER, with follow, timestamps and the limits."""

    def do_GET(self):
        kubelet = self.server.stand_in
        target = urlsplit(self.path)
        namespace, name, container = target.path.split("/")[2:5]
        query = kubelet.last_log_query = dict(parse_qsl(target.query))
        kubelet.log_requests += 1
        pod = kubelet.api.find("Pod", name, namespace)
        if not pod:
            self.refuse(404, f'pod "{name}" does not exist')
        elif pod["spec"]["nodeName"] in kubelet.dead_nodes:
            self.close_connection = True
        elif not has_run(pod, container):
            self.refuse(400, f'container "{container}" in pod "{name}" is waiting to start')
        else:
            self.send_response(200)
            self.end_headers()
            with contextlib.suppress(OSError):
                self.send_log(kubelet, pod, container, query)

    def refuse(self, status, text):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(text.encode())

    def send_log(self, kubelet, pod, container, query):
        def whole():
            stamped = query.get("timestamps") == "true"
            return "".join(
                f"{moment} {line}" if stamped else line
                for only, moment, text in kubelet.logs[uid(pod)]
                if only in (None, container)
                for line in text.splitlines(keepends=True)
            ).encode()

        lines = whole().splitlines(keepends=True)
        skipped = max(len(lines) - int(query.get("tailLines", len(lines))), 0)
        offset = sum(map(len, lines[:skipped]))
        end = offset + int(query["limitBytes"]) if "limitBytes" in query else None
        while offset != end and pod["spec"]["nodeName"] not in kubelet.dead_nodes:
            more = query.get("follow") == "true" and uid(pod) in kubelet.live
            data = whole()[offset:end]
            offset += len(data)
            self.wfile.write(data)
            if not more or kubelet.stopping.wait(0.05):
                return
