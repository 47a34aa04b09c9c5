"""Stands in for the kubelets of all of a cluster's nodes. It runs nothing: it writes statuses."""

import collections
import contextlib
import http.server
import ssl
import threading
from urllib.parse import parse_qsl, urlsplit

from .stand_in import StandIn, timestamp


def key(pod):
    return pod["metadata"]["namespace"], pod["metadata"]["name"]


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


class Kubelet(StandIn):
    """Its switches may be changed at any time.

    run_pods: bound pods become Running. reap_pods: deleted pods end and go; turn it off to have
    them linger. exit_code: running pods end with this at once; None leaves that to finish().
    """

    def __init__(
        self, api, certificate, private_key, run_pods=True, reap_pods=True, exit_code=None
    ):
        super().__init__(api)
        self.run_pods = run_pods
        self.reap_pods = reap_pods
        self.exit_code = exit_code
        self.logs = collections.defaultdict(str)
        self.last_log_query = {}
        self.live = set()
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), LogHandler)
        self.server.kubelet = self
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, private_key)
        self.server.socket = tls.wrap_socket(self.server.socket, server_side=True)
        threading.Thread(target=self.server.serve_forever, args=(0.1,), daemon=True).start()

    def write_log(self, pod, text):
        """Adds to what the API server's log route gives for each of this pod's containers."""
        self.logs[key(pod)] += text

    def run_pod(self, pod):
        self.live.add(key(pod))
        self.write_status(pod, "Running", {"running": {"startedAt": timestamp()}})

    def finish(self, pods, exit_code=0):
        for pod in pods:
            reason = "Error" if exit_code else "Completed"
            ended = {"exitCode": exit_code, "reason": reason, "finishedAt": timestamp()}
            self.write_status(pod, "Failed" if exit_code else "Succeeded", {"terminated": ended})
            self.live.discard(key(pod))

    def reap(self, pod):
        if not has_ended(pod):
            self.finish([pod], 143)
        self.api.delete(pod, gracePeriodSeconds=0, preconditions={"uid": pod["metadata"]["uid"]})

    def write_status(self, pod, phase, state):
        ready = phase == "Running"
        common = {"imageID": "", "ready": ready, "restartCount": 0, "state": state}
        status = {
            "phase": phase,
            "startTime": pod["status"].get("startTime", timestamp()),
            "conditions": [
                {"type": "PodScheduled", "status": "True"},
                {"type": "Ready", "status": str(ready)},
            ],
            "containerStatuses": [
                {"name": container["name"], "image": container["image"], **common}
                for container in pod["spec"]["containers"]
            ],
        }
        # The loop must not overwrite what the test has written since the loop's last look.
        in_loop = threading.current_thread() is self
        guard = {"resourceVersion": pod["metadata"]["resourceVersion"]} if in_loop else {}
        self.api.patch(pod, {"metadata": guard, "status": status}, "status")

    def step(self):
        endpoints = {"kubeletEndpoint": {"Port": self.server.server_port}}
        address = {"type": "InternalIP", "address": "127.0.0.1"}
        pods = self.api.list("Pod", None, fieldSelector="spec.nodeName!=")
        for node in self.api.list("Node"):
            if node["status"].get("daemonEndpoints") != endpoints:
                status = {"addresses": [address], "daemonEndpoints": endpoints}
                self.api.patch(node, {"status": status}, "status")
        for pod in pods:
            phase = pod["status"]["phase"]
            if "deletionTimestamp" in pod["metadata"]:
                if self.reap_pods:
                    self.reap(pod)
            elif phase == "Pending" and self.run_pods:
                self.run_pod(pod)
            elif phase == "Running" and self.exit_code is not None:
                self.finish([pod], self.exit_code)

    def stop(self):
        problems = super().stop()
        self.server.shutdown()
        self.server.server_close()
        return problems


class LogHandler(http.server.BaseHTTPRequestHandler):
    """GET /containerLogs/NAMESPACE/POD/CONTAINER, with follow and tailLines."""

    def do_GET(self):
        kubelet = self.server.kubelet
        target = urlsplit(self.path)
        pod = tuple(target.path.split("/")[2:4])
        query = kubelet.last_log_query = dict(parse_qsl(target.query))
        lines = kubelet.logs[pod].splitlines(keepends=True)
        skipped = max(len(lines) - int(query.get("tailLines", len(lines))), 0)
        offset = sum(map(len, lines[:skipped]))
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError):
            while True:
                more = query.get("follow") == "true" and pod in kubelet.live
                text = kubelet.logs[pod][offset:]
                offset += len(text)
                self.wfile.write(text.encode())
                if not more or kubelet.stopping.wait(0.05):
                    return

    def log_message(self, *_):
        pass
